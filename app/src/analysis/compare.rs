//! Two traces, task by task.

use std::sync::Arc;

use swoscope_decoder::{Cycles, Hz};

use super::chains::Chain;
use super::{Distribution, Figures, Quality, Statistics, TraceFacts};
use crate::base::units::Scale;
use crate::model::{Figure, Metric, TaskId, TaskKind, Tasks, Wording};

/// One side of a comparison.
#[derive(Clone, Debug)]
pub(crate) struct ComparedTrace {
    pub(crate) name: String,
    pub(crate) tasks: Tasks,
    pub(crate) statistics: Statistics,
    pub(crate) quality: Quality,
    pub(crate) clock: Option<Hz>,
    pub(crate) is_simulated: bool,
    pub(crate) chains: Arc<[Chain]>,
    pub(super) may_hide_damage: bool,
    pub(super) entered_faults: Vec<TaskId>,
}

impl ComparedTrace {
    pub(crate) fn of(name: String, facts: TraceFacts<'_>) -> Self {
        Self {
            name,
            tasks: facts.timeline.tasks.clone(),
            statistics: facts.statistics.clone(),
            quality: Quality::of(facts),
            clock: facts.setup.clock,
            is_simulated: facts.setup.simulated,
            chains: Arc::clone(facts.chains),
            may_hide_damage: facts.counts.may_hide_damage(),
            entered_faults: facts.timeline.entered_faults.clone(),
        }
    }

    pub(crate) fn distribution(
        &self,
        task: Option<TaskId>,
        metric: Metric,
    ) -> Option<&Distribution> {
        task.map(|task| self.statistics.task(task).distribution(metric))
    }
}

/// A task, and what it is on the old and on the new side.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pair {
    pub(crate) name: String,
    pub(crate) ids: [Option<TaskId>; 2],
}

/// One figure on both sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Change {
    pub(crate) values: [Option<Cycles>; 2],
    /// By what share the new one is greater: in time when both clocks are known, else in cycles.
    pub(crate) share: Option<f64>,
}

impl Change {
    pub(crate) fn label(&self) -> String {
        match self.share.map(|share| share * 100.0) {
            None => "-".into(),
            Some(0.0) => "same".into(),
            Some(-0.05..0.05) => "≈ same".into(),
            Some(percent) => format!("{percent:+.1}%"),
        }
    }
}

/// Takes one of the figures.
type Pick = fn(&Figures) -> Cycles;

pub(crate) struct Comparison<'a>(pub(crate) [&'a ComparedTrace; 2]);

impl Comparison<'_> {
    pub(crate) const FIGURES: [(&'static str, Pick); 3] = [
        ("mean", Figures::rounded_mean),
        ("p99", |figures| figures.p99),
        ("max", |figures| figures.max),
    ];

    /// Tasks are matched by name, and by exception number where one side has no name for it.
    pub(crate) fn pairs(&self) -> Vec<Pair> {
        let [old, new] = self.0.map(|side| &side.tasks);
        let mut unmatched = old.by_priority();
        let mut pairs = Vec::new();
        for id in new.by_priority() {
            let same_name =
                unmatched.iter().position(|&other| old.full_name(other) == new.full_name(id));
            let same_handler = || {
                unmatched.iter().position(|&other| {
                    let tasks = [&old[other], &new[id]];
                    let has_no_name = tasks.iter().any(|task| {
                        task.exception.is_some_and(|number| number.to_string() == task.name)
                    });
                    has_no_name
                        && tasks[0].exception == tasks[1].exception
                        && tasks.iter().all(|task| task.kind != TaskKind::Software)
                })
            };
            let partner = same_name.or_else(same_handler).map(|index| unmatched.remove(index));
            pairs.push(Pair { name: new.full_name(id), ids: [partner, Some(id)] });
        }
        pairs.extend(
            unmatched.into_iter().map(|id| Pair { name: old.full_name(id), ids: [Some(id), None] }),
        );
        pairs
    }

    pub(crate) fn scales(&self) -> [Scale; 2] {
        let in_time = self.0.iter().all(|side| side.clock.is_some());
        self.0.map(|side| if in_time { Scale::new(true, side.clock) } else { Scale::Cycles })
    }

    pub(crate) fn change(&self, pair: &Pair, metric: Metric, figure: Pick) -> Change {
        let values = [0, 1].map(|side| {
            self.0[side].distribution(pair.ids[side], metric)?.figures().as_ref().map(figure)
        });
        let [old, new] =
            [0, 1].map(|side| values[side].map(|value| self.scales()[side].number(value)));
        let share = old
            .zip(new)
            .filter(|&(old, new)| old > 0.0 || new == 0.0)
            .map(|(old, new)| if new == old { 0.0 } else { new / old - 1.0 });
        Change { values, share }
    }

    /// A figure as text. A maximum says when it is only a lower bound.
    pub(crate) fn cell(&self, pair: &Pair, side: usize, figure: &str, change: &Change) -> String {
        let (Some(id), Some(value)) = (pair.ids[side], change.values[side]) else {
            return "-".into();
        };
        let statistics = &self.0[side].statistics;
        let value =
            if figure == "max" { statistics.worst(id, value) } else { Figure::Exact(value) };
        value.length(Wording::Signs, self.scales()[side])
    }
}
