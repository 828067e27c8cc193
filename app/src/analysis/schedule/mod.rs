//! Whether every task will always meet its deadline, if the worst that was measured is the worst.
//! `docs/sign-off.md` has the model.

mod arrivals;
mod observations;
mod response;
mod solving;
mod system;
#[cfg(test)]
mod tests;
mod what_if;

use std::collections::BTreeSet;

use swoscope_decoder::Cycles;

pub(crate) use self::arrivals::Pattern;
pub(crate) use self::observations::Observations;
pub(crate) use self::system::{ModelledTask, Place, System};
pub(crate) use self::what_if::{Key, WhatIf};
use super::budgets::Verdict;
use super::{Confidence, Quality, TraceFacts};
use crate::base::text::{counted, grouped};
use crate::base::units::Scale;
use crate::model::{Figure, TaskId, Wording};

const ASSUMPTIONS: [&str; 5] = [
    "Measured maxima are not proofs. A path, a burst or a critical section that the trace does not have is in no bound.",
    "Priorities are fixed, and all tasks can become ready at once. Those of one priority can run in any order.",
    "A periodic task keeps its period and its jitter. Any other can come at its shortest interval without end.",
    "A deadline is a max_response budget, or else the period. It counts from when the task became ready.",
    "Entering and leaving a handler takes 24 cycles, or what was measured. A dispatcher's time and two switches of threads count for each run.",
];

/// A part of a bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    pub(crate) label: String,
    pub(crate) cycles: Cycles,
    pub(crate) task: Option<TaskId>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bound {
    pub(crate) response: Cycles,
    /// They add up to the response and the head start.
    pub(crate) terms: Vec<Term>,
    /// For how long the core had been busy when the worst run became ready.
    pub(crate) head_start: Cycles,
}

impl Bound {
    /// Its largest terms, and the sum of the rest.
    pub(crate) fn in_words(&self, scale: Scale) -> String {
        const MAX_NAMED: usize = 6;
        let (named, rest) = self.terms.split_at(self.terms.len().min(MAX_NAMED));
        let mut words: Vec<_> = named
            .iter()
            .map(|term| format!("{} {}", term.label, scale.length(term.cycles)))
            .collect();
        if !rest.is_empty() {
            words.push(format!(
                "{} {}",
                counted(rest.len() as u64, "other"),
                scale.length(rest.iter().map(|term| term.cycles).sum())
            ));
        }
        if self.head_start.0 > 0 {
            words.push(format!("less {} before it was ready", scale.length(self.head_start)));
        }
        words.join(", ")
    }
}

/// How far one task's figures can go, while those of the others stay, and it and all beneath it meet their deadlines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Margins {
    pub(crate) longest_execution: Option<Cycles>,
    pub(crate) shortest_period: Option<Cycles>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prospect {
    pub(crate) task: ModelledTask,
    pub(crate) blocking: Cycles,
    /// `None` if it is unbounded, or lacks a figure of its own.
    pub(crate) bound: Option<Bound>,
    pub(crate) verdict: Verdict,
    /// For one that is unbounded, who asks the most of the core.
    pub(crate) overload: Option<String>,
    /// Why it cannot be told.
    pub(crate) doubt: Option<String>,
    pub(crate) margins: Margins,
}

impl Prospect {
    pub(crate) fn response_in_words(&self, wording: Wording, scale: Scale) -> String {
        match &self.bound {
            Some(bound) => {
                Figure::seen(bound.response, self.doubt.is_some()).length(wording, scale)
            }
            None if self.verdict == Verdict::Broken => "unbounded".into(),
            None => Figure::<Cycles>::Unknown.length(wording, scale),
        }
    }

    /// It is less than nothing for one that can miss its deadline.
    pub(crate) fn slack(&self) -> Option<i64> {
        if self.verdict == Verdict::Unsure {
            return None;
        }
        let response = self.bound.as_ref()?.response;
        self.task.deadline()?.0.checked_signed_diff(response.0)
    }

    pub(crate) fn slack_in_words(&self, scale: Scale) -> Option<String> {
        let slack = self.slack()?;
        Some(format!(
            "{}{}",
            if slack < 0 { "−" } else { "" },
            scale.length(Cycles(slack.unsigned_abs()))
        ))
    }

    pub(crate) fn verdict_in_words(&self) -> &'static str {
        match self.verdict {
            Verdict::Held => "meets",
            Verdict::Unsure => "cannot tell",
            Verdict::Broken => "can miss",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Schedule {
    pub(crate) prospects: Vec<Prospect>,
    /// What all tasks ask of a core at their worst.
    pub(crate) utilisation: f64,
    pub(crate) assumptions: Vec<String>,
}

impl Schedule {
    pub(crate) fn of(system: &System, facts: TraceFacts<'_>) -> Self {
        let quality = Quality::of(facts);
        let is_weak = quality.confidence == Confidence::Low || facts.counts.may_hide_damage();
        let mut schedule = system.solve();
        if is_weak {
            for prospect in &mut schedule.prospects {
                prospect.verdict = Verdict::Unsure;
                prospect.doubt.get_or_insert("the trace is too poor to rely on".into());
                prospect.margins = Margins::default();
            }
        }
        if !system.sections.is_empty() {
            schedule.assumptions.push("A run is blocked by one lock or critical section, and once for each mutex with inheritance, each for as long as was seen.".into());
        }
        if facts.statistics.untraced().handlers.0 > 0.0 {
            schedule.assumptions.push("Interrupts were not always traced, and then count only as a part of what they preempted.".into());
        }
        if facts.statistics.gap_count() > 0 {
            let gaps = counted(facts.statistics.gap_count(), "gap");
            schedule.assumptions.push(format!("Nothing worse happened in the trace's {gaps}."));
        }
        schedule
    }

    pub(crate) fn verdict(&self) -> Verdict {
        self.prospects.iter().map(|prospect| prospect.verdict).max().unwrap_or(Verdict::Unsure)
    }

    /// Each once.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let doubts: BTreeSet<_> =
            self.prospects.iter().filter_map(|prospect| prospect.doubt.as_ref()).collect();
        doubts.into_iter().map(|doubt| format!("{doubt}.")).collect()
    }

    pub(crate) fn summary(&self) -> String {
        if self.prospects.is_empty() {
            return "Cannot tell: the trace has no tasks.".into();
        }
        let count = |verdict| {
            grouped(self.prospects.iter().filter(|it| it.verdict == verdict).count() as u64)
        };
        let [misses, unsure, meets] = [Verdict::Broken, Verdict::Unsure, Verdict::Held].map(count);
        let load = self.utilisation * 100.0;
        let at_least = if self.prospects.iter().any(|it| it.task.execution.is_none()) {
            "at least "
        } else {
            ""
        };
        format!(
            "Deadlines: {meets} met, {misses} can be missed, {unsure} undecided. At their worst the tasks ask for {at_least}{load:.1}% of the core."
        )
    }
}
