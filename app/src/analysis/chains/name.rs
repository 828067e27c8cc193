//! A chain as it is written, and what its steps are in a trace.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Step;
use crate::analysis::budgets::find_task;
use crate::base::text::{escape_controls, suggestion};
use crate::model::{SignalOrigin, Signals, Timeline};

const MAX_STEPS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ChainError {
    #[error("a chain is 2 to {MAX_STEPS} names with commas between them, such as adc,control")]
    Shape,
    #[error("the trace has no task, span or watched variable {name:?}.{suggestion}")]
    NoSuchStep { name: String, suggestion: String },
    #[error("{0} is never activated, so it cannot be a step. Mark a span in it instead")]
    Background(String),
}

/// Its steps, with commas between them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ChainName(String);

impl ChainName {
    pub(crate) fn parse(text: &str) -> Result<Self, ChainError> {
        let name = Self(text.into());
        let is_sound = name.is_whole() && name.steps().all(|step| !step.is_empty());
        if is_sound { Ok(name) } else { Err(ChainError::Shape) }
    }

    /// One that is yet to get its other steps.
    pub(crate) fn starting_with(step: &str) -> Self {
        Self(step.into())
    }

    pub(crate) fn then(&self, step: &str) -> Self {
        Self(format!("{},{step}", self.0))
    }

    pub(crate) fn is_whole(&self) -> bool {
        (2..=MAX_STEPS).contains(&self.steps().count())
    }

    pub(crate) fn as_given(&self) -> &str {
        &self.0
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &str> {
        self.0.split(',').map(str::trim)
    }

    /// However they are spaced.
    pub(crate) fn has_steps_of(&self, other: &Self) -> bool {
        self.steps().eq(other.steps())
    }

    /// Each of `names` once.
    pub(crate) fn distinct(names: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut distinct: Vec<Self> = Vec::new();
        for name in names {
            if !distinct.iter().any(|known| known.has_steps_of(&name)) {
                distinct.push(name);
            }
        }
        distinct
    }
}

impl fmt::Display for ChainName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_controls(&self.steps().collect::<Vec<_>>().join(" → ")))
    }
}

impl Step {
    pub(crate) fn name(self, timeline: &Timeline) -> String {
        match self {
            Self::Task(task) => timeline.tasks.full_name(task),
            Self::Write(signal) => timeline.signals[signal].name(),
        }
    }

    /// All that a trace has.
    pub(crate) fn all(timeline: &Timeline) -> impl Iterator<Item = Self> {
        let tasks = timeline.tasks.by_priority().into_iter();
        let tasks = tasks.filter(|&id| !timeline.tasks[id].kind.is_background());
        tasks.map(Self::Task).chain(variables(&timeline.signals))
    }

    /// `None` for a task that the firmware has but that has not run.
    pub(super) fn find(name: &str, timeline: &Timeline) -> Result<Option<Self>, ChainError> {
        match find_task(name, &timeline.tasks) {
            Ok(Some(task)) if timeline.tasks[task].kind.is_background() => {
                Err(ChainError::Background(name.into()))
            }
            Ok(task) => Ok(task.map(Self::Task)),
            Err(_) => {
                let variable =
                    variables(&timeline.signals).filter(|step| step.name(timeline) == name).last();
                variable.map(Some).ok_or_else(|| {
                    let known: Vec<_> =
                        Self::all(timeline).map(|step| step.name(timeline)).collect();
                    let known = known.iter().map(String::as_str).chain(timeline.tasks.declared());
                    ChainError::NoSuchStep {
                        name: name.into(),
                        suggestion: suggestion(name, known),
                    }
                })
            }
        }
    }
}

fn variables(signals: &Signals) -> impl Iterator<Item = Step> {
    let written = signals.iter().filter(|(_, signal)| {
        matches!(signal.origin, SignalOrigin::Watch(_) | SignalOrigin::Mark(_))
    });
    written.map(|(id, _)| Step::Write(id))
}
