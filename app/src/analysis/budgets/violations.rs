//! The single runs that are proved to break a budget.

use std::sync::Arc;

use swoscope_decoder::{Cycles, Hz};

use super::judge::{Limit, find_task, in_cycles};
use super::{Budget, Rule};
use crate::timeline::{Metric, Past, Question, Run, RunId, Sink, Span, TaskId, Tasks};

/// For each budget. It is more than anyone will go through.
const MOST_VIOLATIONS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Violation {
    pub(crate) run: RunId,
    pub(crate) span: Span,
    pub(crate) rule: Rule,
    pub(crate) value: Cycles,
}

/// A budget that each run of a task keeps or breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RunLimit {
    pub(crate) task: TaskId,
    pub(crate) rule: Rule,
    pub(crate) limit: Cycles,
}

impl Budget {
    /// Refuses a limit that is not on single runs, or is not well written.
    pub(crate) fn check_for_runs(&self) -> Result<(), String> {
        self.time().map(drop)
    }

    fn time(&self) -> Result<crate::units::Time, String> {
        match Limit::parse(self)? {
            Limit::Time(time) => Ok(time),
            _ => Err(format!(
                "{} is about a whole trace, so no single run breaks it",
                self.rule.key()
            )),
        }
    }
}

impl RunLimit {
    /// `None` for a task that the firmware has, but that has not run.
    pub(crate) fn of(
        budget: &Budget,
        tasks: &Tasks,
        clock: Option<Hz>,
    ) -> Result<Option<Self>, String> {
        let (rule, limit) = (budget.rule, in_cycles(budget.time()?, budget.rule, clock)?);
        Ok(find_task(&budget.task, tasks)?.map(|task| Self { task, rule, limit }))
    }

    /// How `run`, which is one of its task's, breaks it.
    pub(crate) fn violation(&self, run: &Run, past: Option<&Past>) -> Option<Violation> {
        let value = match self.rule {
            Rule::Max(metric) => {
                Some(run.evidence(metric, past)?.least).filter(|&value| value > self.limit)
            }
            _ => Some(run.measure(Metric::Period, past)?.most).filter(|&value| value < self.limit),
        }?;
        let id = RunId { task: self.task, at: run.span.start };
        Some(Violation { run: id, span: run.span, rule: self.rule, value })
    }
}

/// Finds the first violations of each limit, and gives them in order of time.
#[derive(Clone)]
pub(crate) struct Violations(Vec<(RunLimit, Option<Past>, Vec<Violation>)>);

impl Violations {
    pub(crate) fn of(limits: &[RunLimit]) -> Self {
        Self(limits.iter().map(|&limit| (limit, None, Vec::new())).collect())
    }
}

impl Sink for Violations {
    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        for (limit, past, found) in self.0.iter_mut().filter(|(limit, ..)| limit.task == task) {
            found.extend(
                limit.violation(run, past.as_ref()).filter(|_| found.len() < MOST_VIOLATIONS),
            );
            *past = Some(run.past(past.as_ref()));
        }
    }
}

impl Question for Violations {
    type Value = Arc<[Violation]>;

    fn answer(self) -> Self::Value {
        let mut found: Vec<_> = self.0.into_iter().flat_map(|(.., found)| found).collect();
        found.sort_by_key(|violation| violation.span.start);
        found.into()
    }
}
