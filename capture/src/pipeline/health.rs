//! What the decoded bytes say of a live link, when its source has nothing to say.

use std::time::Duration;

use swoscope_decoder::Counts;

use crate::{Diagnosis, LinkState, LinkStatus, Plan, Setup};

/// The stream's health is judged over this long.
const INTERVAL: Duration = Duration::from_secs(1);
/// Overflows within that time that call for advice. A single burst makes a few.
const MANY_OVERFLOWS: u64 = 25;
/// With more of the link in use than this, overflows come from the rate and not from bursts.
const SATURATED_USAGE: f64 = 0.85;

#[derive(Default)]
pub(super) struct HealthCheck {
    judged_at: Duration,
    judged_counts: Counts,
    verdict: Option<Diagnosis>,
    /// A plan has been chosen for this link, so its overflows are no news.
    expects_overflows: bool,
    reads_ring: bool,
}

impl HealthCheck {
    pub(super) fn follow(&mut self, setup: &Setup) {
        self.expects_overflows = setup.plan_cause.is_some() || setup.plan != Plan::Everything;
        self.reads_ring = setup.plan == Plan::Recorder;
    }

    /// Gives `status` a diagnosis from the decoder's totals, unless the source has given it one.
    pub(super) fn diagnose(&mut self, status: &mut LinkStatus, counts: Counts) {
        if status.elapsed >= self.judged_at + INTERVAL {
            self.verdict = judge(&counts.since(&self.judged_counts), status.usage);
            if self.reads_ring && self.verdict == Some(Diagnosis::RttOverflowing) {
                self.verdict = Some(Diagnosis::RecorderOverrun);
            }
            self.judged_at = status.elapsed;
            self.judged_counts = counts;
        }
        let is_expected =
            self.expects_overflows && matches!(self.verdict, Some(Diagnosis::Overflowing { .. }));
        if status.state == LinkState::Streaming && status.diagnosis.is_none() && !is_expected {
            status.diagnosis = self.verdict.clone();
        }
    }
}

fn judge(recent: &Counts, usage: Option<f64>) -> Option<Diagnosis> {
    if recent.is_noise() {
        return Some(Diagnosis::Garbled);
    }
    // Only a buffer in RAM counts what it drops.
    if recent.dropped_records > 0 {
        return (recent.overflows > 1).then_some(Diagnosis::RttOverflowing);
    }
    let saturated = usage.is_some_and(|usage| usage > SATURATED_USAGE);
    (recent.overflows >= MANY_OVERFLOWS).then_some(Diagnosis::Overflowing { saturated })
}
