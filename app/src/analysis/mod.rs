//! Runs in, numbers out, with how far each can be trusted.
//!
//! It knows nothing of probes, sessions or egui.

mod accesses;
pub(crate) mod budgets;
mod compare;
mod coverage;
mod distribution;
mod explain;
mod facts;
mod gap_causes;
mod grid;
mod inversions;
mod plans;
mod profile;
mod quality;
mod series;
mod statistics;
#[cfg(test)]
mod tests;
pub(crate) mod triggers;

pub(crate) use accesses::AccessSummary;
pub(crate) use compare::{ComparedTrace, Comparison, Pair};
pub(crate) use coverage::{Coverage, CoverageCounter, CoverageError, Disassembly};
pub(crate) use distribution::{Distribution, Figures};
pub(crate) use explain::{Cause, Part, explain, explain_wait, wait_before};
pub(crate) use facts::TraceFacts;
pub(crate) use gap_causes::{cause_key, cause_label, cause_story};
pub(crate) use grid::{Lateness, ReleaseGrid};
pub(crate) use inversions::{Contention, inversion};
pub(crate) use plans::{aspect_key, link_advice, plan_sentence};
pub(crate) use profile::{ASLEEP, Aliasing, Grouping, Profile, UNRESOLVED, aliasing, bias};
pub(crate) use quality::{Confidence, MISMATCH, Quality, Reason, why_no_windows};
pub(crate) use series::{Collector, Measurements, Quantity, Series, SeriesCollector};
pub(crate) use statistics::{Estimate, Intrusion, Statistics, TaskStatistics, Witness};

/// What to say wherever a latency is not known.
pub(crate) fn how_to_get_latency(statistics: &Statistics) -> &'static str {
    if statistics.has_only_threads() {
        return "Latency needs the time at which a thread became ready, which its kernel's switches do not tell. Follow the thread: right-click its track, or record with --follow.";
    }
    if statistics.untraced().marks < crate::model::Share::ALL {
        return HOW_TO_GET_LATENCY;
    }
    "Latency needs ready marks, which this plan does not trace. The tasks plan does, if the firmware has any."
}

pub(crate) const HOW_TO_GET_LATENCY: &str = "Latency needs a ready mark, because exception trace does not say when an \
    interrupt became pending. Add #[trace] to an async task, or ready!(task) before a pend or a spawn. \
    An async task of RTIC 2 or Embassy can also be followed, with the ELF alone.";
const NO_READY_MARK: &str =
    "no run has a ready mark: add #[trace] or ready!() to the firmware, or record with --follow";
