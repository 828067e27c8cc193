//! Whether two samples of one figure differ by more than a gate tolerates.

use swoscope_decoder::Cycles;

use super::sample::{Interval, Sample};
use super::{Gate, ShiftKind};
use crate::analysis::Comparison;

/// A wait state or an alignment moves a time by this much.
const LEAST_CHANGE: Cycles = Cycles(8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Difference {
    pub(super) kind: ShiftKind,
    figure: &'static str,
    values: [f64; 2],
}

impl Difference {
    pub(super) fn share(&self) -> Option<f64> {
        (self.values[0] > 0.0).then(|| self.values[1] / self.values[0] - 1.0)
    }

    /// To follow the name of whose it is.
    pub(super) fn in_words(&self, what: &str, comparison: &Comparison<'_>) -> String {
        let [from, to] = [0, 1].map(|side| {
            let scale = comparison.scales()[side];
            scale.length(Cycles((self.values[side] / scale.number(Cycles(1))).round() as u64))
        });
        let by = self.share().map(|share| format!(" ({:+.1}%)", share * 100.0)).unwrap_or_default();
        let aside =
            if self.kind == ShiftKind::Note { ", in too few runs to tell from chance" } else { "" };
        format!("'s {} {what} went from {from} to {to}{by}{aside}", self.figure)
    }
}

impl Gate {
    /// What a figure has to be over, to have outgrown `old`.
    fn limit(&self, comparison: &Comparison<'_>, old: f64) -> f64 {
        let least_change = comparison.scales().map(|scale| scale.number(LEAST_CHANGE));
        (old * (1.0 + self.tolerance)).max(old + least_change[0].max(least_change[1]))
    }

    pub(super) fn kind_of(
        &self,
        comparison: &Comparison<'_>,
        old: Interval,
        new: Interval,
    ) -> Option<ShiftKind> {
        let worse = (new.low > self.limit(comparison, old.high)).then_some(ShiftKind::Worse);
        worse.or((old.low > self.limit(comparison, new.high)).then_some(ShiftKind::Better))
    }

    /// The gravest of their differences.
    pub(super) fn compare(
        &self,
        comparison: &Comparison<'_>,
        [old, new]: [Sample; 2],
    ) -> Option<Difference> {
        let [over_old, over_new] = [&old, &new].map(|sample| self.limit(comparison, sample.max()));
        let of_max = match (new.outdoes(&old, over_old), old.outdoes(&new, over_new)) {
            (true, _) => Some(ShiftKind::Worse),
            (_, true) => Some(ShiftKind::Better),
            _ => (new.max() > over_old).then_some(ShiftKind::Note),
        };
        let of = |figure, [old, new]: [Interval; 2]| {
            Some(Difference {
                kind: self.kind_of(comparison, old, new)?,
                figure,
                values: [old.value, new.value],
            })
        };
        let differences = [
            of("mean", Sample::means([&old, &new])),
            of("p99", [&old, &new].map(|sample| sample.percentile(0.99))),
            of("median", [&old, &new].map(|sample| sample.percentile(0.5))),
            of_max.map(|kind| Difference {
                kind,
                figure: "longest",
                values: [old.max(), new.max()],
            }),
        ];
        differences.into_iter().flatten().min_by_key(|difference| difference.kind)
    }
}
