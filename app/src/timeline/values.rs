//! One signal's samples, indexed by their extremes so that a spike shows at every zoom.

use std::ops::Range;

use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Address, Cycles};

use super::columns::Columns;
use super::events::{ACCESSES, WIDTHS, code, decode};
use super::forest::{Forest, Summary};
use super::{Sample, Span, TaskId};

const BLOCK: usize = 64;
/// The ways in which bits are ordered. A port can be read in any of them, so all are indexed.
const ORDERS: [ValueKind; 3] = [ValueKind::Unsigned, ValueKind::Signed, ValueKind::Float];

/// The least and the greatest value in each order.
#[derive(Clone, Copy, Debug)]
struct Extremes([(f64, f64); 3]);

impl Summary for Extremes {
    fn merge(self, later: Self) -> Self {
        Self(std::array::from_fn(|order| {
            (self.0[order].0.min(later.0[order].0), self.0[order].1.max(later.0[order].1))
        }))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    columns: Columns<5>,
    extremes: Forest<Extremes>,
}

impl Values {
    pub(crate) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn push(&mut self, sample: &Sample) {
        let flags =
            code(&WIDTHS, sample.value.map(|value| value.0)) | code(&ACCESSES, sample.access) << 2;
        let (task, pc) = (
            sample.task.map_or(0, |task| u64::from(task.0) + 1),
            sample.pc.map_or(0, |pc| u64::from(pc.0) + 1),
        );
        self.columns.push([
            sample.at.0,
            flags,
            task,
            sample.value.map_or(0, |value| value.1.into()),
            pc,
        ]);
        if self.len().is_multiple_of(BLOCK) {
            self.extremes.push(self.scan(self.len() - BLOCK..self.len()));
        }
    }

    pub(crate) fn get(&self, index: usize) -> Option<Sample> {
        let [at, flags, task, value, pc] = (index < self.len()).then(|| self.columns.row(index))?;
        Some(Sample {
            at: Cycles(at),
            task: task.checked_sub(1).map(|task| TaskId(task as u16)),
            access: decode(&ACCESSES, flags >> 2),
            value: decode(&WIDTHS, flags).map(|width| (width, value as u32)),
            pc: pc.checked_sub(1).map(|pc| Address(pc as u32)),
        })
    }

    pub(crate) fn before(&self, time: Cycles) -> usize {
        self.columns.below(time.0)
    }

    pub(crate) fn within(&self, span: Span) -> Range<usize> {
        self.before(span.start)..self.before(span.end)
    }

    /// The least and the greatest finite value among some samples.
    pub(crate) fn extremes(&self, indexes: Range<usize>, kind: &ValueKind) -> Option<(f64, f64)> {
        let blocks = indexes.start.div_ceil(BLOCK)..indexes.end / BLOCK;
        let extremes = match self.extremes.query(blocks.clone()) {
            Some(middle) => middle
                .merge(self.scan(indexes.start..blocks.start * BLOCK))
                .merge(self.scan(blocks.end * BLOCK..indexes.end)),
            None => self.scan(indexes),
        };
        Some(extremes.0[ORDERS.iter().position(|order| order == kind).unwrap_or(0)])
            .filter(|(least, most)| least <= most)
    }

    fn scan(&self, indexes: Range<usize>) -> Extremes {
        let none = (f64::INFINITY, f64::NEG_INFINITY);
        let values = indexes.filter_map(|index| self.get(index)?.value).map(|(width, bits)| {
            Extremes(ORDERS.map(|order| {
                Some(order.number(width, bits))
                    .filter(|value| value.is_finite())
                    .map_or(none, |value| (value, value))
            }))
        });
        values.fold(Extremes([none; 3]), Extremes::merge)
    }
}

#[cfg(test)]
mod tests {
    use swoscope_decoder::Width;

    use super::*;

    #[test]
    fn extremes_agree_with_a_naive_scan() {
        let (mut rng, mut values) = (fastrand::Rng::with_seed(1), Values::default());
        let bits: Vec<u32> = (0..1000).map(|_| rng.u32(..)).collect();
        for (at, &bits) in (0..).zip(&bits) {
            values.push(&Sample {
                at: Cycles(at),
                task: None,
                access: None,
                value: Some((Width::Word, bits)),
                pc: None,
            });
        }
        for (kind, _) in ORDERS.iter().cycle().zip(0..300) {
            let start = rng.usize(..1000);
            let end = rng.usize(start..=1000);
            let numbers = || {
                bits[start..end]
                    .iter()
                    .map(|&bits| kind.number(Width::Word, bits))
                    .filter(|value| value.is_finite())
            };
            assert_eq!(
                values.extremes(start..end, kind),
                numbers().reduce(f64::min).zip(numbers().reduce(f64::max))
            );
        }
    }
}
