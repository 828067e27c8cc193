//! Judges a limit on the 99th percentile, which the values that were not measured bear on too.

use swoscope_decoder::Cycles;

use super::Verdict;
use crate::analysis::{Distribution, Evidence};
use crate::base::text::counted;
use crate::base::units::Scale;

/// All the values of one figure.
pub(super) struct Values<'a> {
    pub(super) exact: &'a Distribution,
    pub(super) inexact: Evidence,
    /// Those that were seen, and have no upper bound.
    pub(super) unknown: u64,
    /// Further ones that are known only to be over the limit.
    pub(super) overdue: u64,
}

impl Values<'_> {
    /// `None` if there are none with bounds.
    pub(super) fn judge_p99(&self, limit: Cycles, scale: Scale) -> Option<(Verdict, String)> {
        let Self { exact, inexact, unknown, overdue } = *self;
        let all = exact.count() + inexact.bounded + unknown + overdue;
        let allowed = all - (all * 99).div_ceil(100);
        let bounded_if = |holds: bool| if holds { inexact.bounded } else { 0 };
        let [surely, maybe] = exact.counts_over(limit).map(|count| count + overdue);
        let surely =
            surely + bounded_if(inexact.min_at_least.is_some_and(|least| least.value > limit));
        let unmeasured =
            unknown + bounded_if(inexact.max_at_most.is_some_and(|most| most.value > limit));
        let p99 = match exact.figures() {
            Some(figures) => format!(
                "p99 is {} of {}",
                scale.length(figures.p99),
                counted(exact.count(), "measured value")
            ),
            None if overdue > 0 => "none was measured".into(),
            None => format!("all are within {}", scale.length(inexact.max_at_most?.value)),
        };
        let p99 = if overdue > 0 {
            format!("{p99}, and {} overdue when the trace ended", counted(overdue, "other"))
        } else {
            p99
        };
        Some(if surely > allowed {
            (Verdict::Broken, p99)
        } else if maybe + unmeasured <= allowed {
            (Verdict::Held, p99)
        } else if maybe > allowed {
            (Verdict::Unsure, format!("{p99}, which is up to 0.8% high"))
        } else {
            (
                Verdict::Unsure,
                format!("{p99}, but {} that can be longer", counted(unmeasured, "other")),
            )
        })
    }
}
