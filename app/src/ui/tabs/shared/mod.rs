//! What a tab is, and what several tabs share. It knows nothing of any one of them.

pub(super) mod charts;
mod etm;
pub(super) mod histograms;
mod subject;

use eframe::egui::Ui;

use crate::analysis::{Language, Quantity, Statistics, TaskStatistics, Witness};
use crate::model::{Metric, RunId, Span, TaskId};
use crate::session::Trace;
use crate::storage::Pages;
use crate::ui::scene::{Outbox, Scene, Selection, ViewMessage};

pub(super) use self::etm::EtmHeading;
pub(super) use self::subject::{SeriesKey, Subject};

/// One tab. It is made anew for each trace, unless it [outlives](Self::outlives_trace) them.
pub(super) trait Tab {
    /// No two tabs have the same.
    fn title(&self) -> &'static str;

    /// Whether it has anything to say about this trace.
    fn is_offered(&self, _scene: Scene<'_>) -> bool {
        true
    }

    /// Whether a trace that has just begun is about this, so that the window turns here.
    fn is_first_for(&self, _trace: &Trace<Pages>) -> bool {
        false
    }

    /// Whether what was typed or chosen in it stays when another trace is opened.
    fn outlives_trace(&self) -> bool {
        false
    }

    fn range_use(&self) -> RangeUse {
        RangeUse::Ignored
    }

    /// Without it, the tab is not offered.
    fn needs(&self) -> Needs {
        Needs::Nothing
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, shared: Shared<'_>, out: &mut Outbox);
}

/// Whether a tab follows the measured range, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RangeUse {
    Ignored,
    /// It limits itself to [`scope`].
    Scope,
    /// It shows [`Shared::statistics`], which are then of the range.
    Statistics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Needs {
    Nothing,
    Tasks,
    /// Tasks, and timestamps.
    TimedTasks,
}

/// What the tabs share about one trace, beside the scene.
pub(super) struct Shared<'a> {
    /// Of the whole trace, but see [`RangeUse::Statistics`].
    pub(super) statistics: &'a Statistics,
    pub(super) subject: &'a mut Subject,
    pub(super) etm: &'a mut EtmHeading,
}

/// Those of [`scope`], as far as they have been worked out.
pub(super) fn scope_statistics(scene: Scene<'_>) -> &Statistics {
    scene.range_figures.and_then(|range| range.latest).unwrap_or(scene.trace.statistics())
}

/// The measured range, or else all of the trace.
pub(super) fn scope(scene: Scene<'_>) -> Span {
    scene.view.range.unwrap_or(scene.trace.statistics().range)
}

pub(super) fn go_to(task: TaskId, witness: Witness, out: &mut Outbox) {
    out.send(ViewMessage::GoTo(Selection::Run(RunId { task, at: witness.at })));
}

/// Why a task has no value of a quantity, and how to get one.
pub(super) struct NoValue {
    pub(super) reason: &'static str,
    pub(super) advice: &'static str,
}

pub(super) fn why_none(scene: Scene<'_>, quantity: Quantity, task: &TaskStatistics) -> NoValue {
    let has_bounds = |metric| task.evidence(metric).max_at_least.is_some();
    match quantity {
        _ if task.measured_runs + task.unmeasured_runs == 0 => {
            NoValue { reason: "no run starts here", advice: "No run of it starts in this range." }
        }
        Quantity::Of(Metric::Latency | Metric::Response)
            if task.has_starts() && !has_bounds(Metric::Latency) =>
        {
            NoValue {
                reason: "no ready mark",
                advice: Language::of(&scene.trace.setup.names).how_to_mark_ready(),
            }
        }
        Quantity::Lateness => NoValue {
            reason: "not periodic",
            advice: "Lateness is inferred from a grid, which needs at least 8 evenly spaced \
                     starts.",
        },
        _ => NoValue {
            reason: "not measured",
            advice: "No run of it has the exact timestamps that this takes, or it has too few \
                     runs.",
        },
    }
}
