//! Timing budgets: the file, and the verdict on a trace.

mod error;
mod file;
mod judge;
mod violations;

pub(crate) use self::error::{BudgetError, BudgetProblem};
pub(crate) use self::judge::{Judgement, Outcome, Verdict, find_task};
pub(crate) use self::violations::{FoundViolations, RunLimit, Violation, Violations};
use crate::model::Metric;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Max(Metric),
    MinPeriod,
    MinRuns,
    MaxLoad,
}

impl Rule {
    /// Each rule with its key in the file.
    pub(crate) const ALL: [(&str, Self); 9] = [
        ("max_execution", Self::Max(Metric::Execution)),
        ("max_elapsed", Self::Max(Metric::Elapsed)),
        ("max_period", Self::Max(Metric::Period)),
        ("max_jitter", Self::Max(Metric::Jitter)),
        ("max_latency", Self::Max(Metric::Latency)),
        ("max_response", Self::Max(Metric::Response)),
        ("min_period", Self::MinPeriod),
        ("min_runs", Self::MinRuns),
        ("max_load", Self::MaxLoad),
    ];

    pub(crate) fn key(self) -> &'static str {
        Self::ALL.iter().find(|(_, rule)| *rule == self).map_or("", |(key, _)| key)
    }
}

/// Where a file names a budget's task, and its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BudgetLines {
    task: usize,
    key: usize,
}

/// One limit on one task, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Budget {
    pub(crate) task: String,
    pub(crate) rule: Rule,
    pub(crate) limit: String,
    /// If it is from a file.
    pub(crate) lines: Option<BudgetLines>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Budgets {
    pub(crate) list: Vec<Budget>,
    /// The share of the trace that may lie in gaps, such as `1%`. Empty means none.
    pub(crate) accept_unobserved: String,
}

impl Budgets {
    /// Lines mean nothing once budgets have left their file.
    pub(crate) fn forget_lines(&mut self) {
        for budget in &mut self.list {
            budget.lines = None;
        }
    }
}
