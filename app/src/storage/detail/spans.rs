//! An indexed list of spans that follow one another, each with some numbers attached.
//!
//! Every question costs a search and at most two blocks of scanning, however many spans it is
//! about. That is what lets drawing cost by the pixel.

use std::marker::PhantomData;
use std::ops::Range;

use swoscope_decoder::Cycles;

use crate::model::Span;

use super::columns::Columns;
use super::forest::{Forest, Summary};

const BLOCK: usize = 64;

/// Something that is stored as `N` numbers, of which the first two are its start and its length.
pub(crate) trait Row<const N: usize> {
    fn pack(&self) -> [u64; N];
    fn unpack(cells: [u64; N]) -> Self;
}

#[derive(Clone, Copy, Debug)]
struct Longest {
    len: Cycles,
    index: usize,
}

impl Summary for Longest {
    fn merge(self, later: Self) -> Self {
        if later.len > self.len { later } else { self }
    }
}

/// What there is to draw in a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    /// A span at least one bucket long.
    Wide(usize),
    /// All the shorter spans that start in one bucket.
    Crowd { bucket: Span, indexes: Range<usize> },
}

#[derive(Clone, Debug)]
pub(crate) struct Spans<R, const N: usize> {
    columns: Columns<N>,
    /// For each block, its first start, and the summed lengths of the spans before it.
    block_starts: Vec<Cycles>,
    covered_before: Vec<Cycles>,
    covered: Cycles,
    longest: Forest<Longest>,
    /// A last span that is still growing. Every query sees it.
    open: Option<[u64; N]>,
    row: PhantomData<R>,
}

impl<R, const N: usize> Default for Spans<R, N> {
    fn default() -> Self {
        Self {
            columns: Columns::default(),
            block_starts: Vec::new(),
            covered_before: Vec::new(),
            covered: Cycles::ZERO,
            longest: Forest::default(),
            open: None,
            row: PhantomData,
        }
    }
}

impl<R: Row<N>, const N: usize> Spans<R, N> {
    pub(super) fn push(&mut self, row: &R) {
        let cells = row.pack();
        let index = self.columns.len();
        debug_assert!(index == 0 || self.span(index - 1).end.0 <= cells[0], "spans overlap");
        if index.is_multiple_of(BLOCK) {
            self.block_starts.push(Cycles(cells[0]));
            self.covered_before.push(self.covered);
        }
        self.columns.push(cells);
        self.covered += Cycles(cells[1]);
        self.open = None;
        if (index + 1).is_multiple_of(BLOCK)
            && let Some(longest) = self.scan(index + 1 - BLOCK..index + 1)
        {
            self.longest.push(longest);
        }
    }

    pub(super) fn end_of_closed(&self) -> Cycles {
        self.columns.len().checked_sub(1).map_or(Cycles::ZERO, |last| self.span(last).end)
    }

    pub(super) fn set_open(&mut self, row: Option<&R>) {
        self.open = row.map(R::pack);
    }

    pub(crate) fn len(&self) -> usize {
        self.columns.len() + usize::from(self.open.is_some())
    }

    pub(crate) fn get(&self, index: usize) -> Option<R> {
        match index.checked_sub(self.columns.len()) {
            None => Some(R::unpack(self.columns.row(index))),
            Some(0) => self.open.map(R::unpack),
            Some(_) => None,
        }
    }

    pub(crate) fn rows(&self, indexes: Range<usize>) -> impl Iterator<Item = R> {
        indexes.filter_map(|index| self.get(index))
    }

    #[inline]
    pub(super) fn cell(&self, index: usize, column: usize) -> Cycles {
        Cycles(match &self.open {
            Some(open) if index == self.columns.len() => open[column],
            _ => self.columns.cell(index, column),
        })
    }

    #[inline]
    pub(crate) fn span(&self, index: usize) -> Span {
        let start = self.cell(index, 0);
        Span::new(start, start + self.cell(index, 1))
    }

    /// How many spans start before `time`.
    pub(crate) fn starting_before(&self, time: Cycles) -> usize {
        let block = self.block_starts.partition_point(|&start| start < time);
        let mut low = block.saturating_sub(1) * BLOCK;
        let mut high = self.len().min(block * BLOCK + 1);
        while low < high {
            let middle = low.midpoint(high);
            if self.cell(middle, 0) < time { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// The spans that start in `range`.
    pub(crate) fn starting_in(&self, range: Span) -> Range<usize> {
        self.starting_before(range.start)..self.starting_before(range.end)
    }

    /// The spans that start in `range`, and the one that reaches into it.
    pub(crate) fn touching(&self, range: Span) -> Range<usize> {
        let Range { start, end } = self.starting_in(range);
        start - usize::from(start > 0 && self.span(start - 1).end > range.start)..end
    }

    /// The summed lengths of some spans.
    pub(crate) fn total(&self, indexes: Range<usize>) -> Cycles {
        let sum = |indexes: Range<usize>| indexes.map(|index| self.cell(index, 1)).sum::<Cycles>();
        if indexes.len() <= BLOCK {
            return sum(indexes);
        }
        let before = |index: usize| {
            let block = (index / BLOCK).min(self.covered_before.len() - 1);
            self.covered_before[block] + sum(block * BLOCK..index)
        };
        before(indexes.end) - before(indexes.start)
    }

    /// How much of `range` lies inside a span.
    pub(crate) fn covered(&self, range: Span) -> Cycles {
        let indexes = self.touching(range);
        if indexes.is_empty() {
            return Cycles::ZERO;
        }
        let first = self.span(indexes.start);
        let last = self.span(indexes.end - 1);
        self.total(indexes) - (range.start - first.start) - (last.end - range.end)
    }

    /// The first of the longest among some spans.
    pub(crate) fn longest(&self, indexes: Range<usize>) -> Option<usize> {
        let blocks = indexes.start.div_ceil(BLOCK)..indexes.end.min(self.columns.len()) / BLOCK;
        let parts = if blocks.is_empty() {
            [self.scan(indexes), None, None]
        } else {
            let head = indexes.start..blocks.start * BLOCK;
            let tail = blocks.end * BLOCK..indexes.end;
            [self.scan(head), self.longest.query(blocks), self.scan(tail)]
        };
        parts.into_iter().flatten().reduce(Longest::merge).map(|longest| longest.index)
    }

    fn scan(&self, indexes: Range<usize>) -> Option<Longest> {
        indexes.map(|index| Longest { len: self.cell(index, 1), index }).reduce(Longest::merge)
    }

    /// Every span that touches `view`, in at most two pieces for each bucket. Buckets are
    /// `bucket` long and aligned to absolute time, so that panning does not regroup spans.
    pub(crate) fn pieces(&self, view: Span, bucket: Cycles) -> impl Iterator<Item = Piece> {
        let mut rest = self.touching(view);
        std::iter::from_fn(move || {
            let first = rest.clone().next()?;
            let span = self.span(first);
            if span.len() >= bucket {
                rest.start += 1;
                return Some(Piece::Wide(first));
            }
            let start = Cycles(span.start.0 / bucket.0 * bucket.0);
            let bucket = Span::new(start, start + bucket);
            let is_alone = first + 1 == rest.end || self.cell(first + 1, 0) >= bucket.end;
            rest.start =
                if is_alone { first + 1 } else { self.starting_before(bucket.end).min(rest.end) };
            // Only the last span to start in a bucket can be longer than it.
            rest.start -= usize::from(self.cell(rest.start - 1, 1) >= bucket.len());
            Some(Piece::Crowd { bucket, indexes: first..rest.start })
        })
    }

    /// From the start of a piece's first span to the end of its last.
    pub(crate) fn hull(&self, piece: &Piece) -> Span {
        match piece {
            Piece::Wide(index) => self.span(*index),
            Piece::Crowd { indexes, .. } => {
                Span::new(self.span(indexes.start).start, self.span(indexes.end - 1).end)
            }
        }
    }
}

impl Row<2> for Span {
    fn pack(&self) -> [u64; 2] {
        [self.start.0, self.len().0]
    }

    fn unpack([start, len]: [u64; 2]) -> Self {
        Self::new(Cycles(start), Cycles(start + len))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn random_spans(rng: &mut Rng) -> (Vec<Span>, Spans<Span, 2>) {
        let mut now = rng.u64(..1 << 50);
        let mut step = |rng: &mut Rng| {
            now += if rng.u8(..) == 0 { rng.u64(..1 << 34) } else { rng.u64(..40) };
            Cycles(now)
        };
        let len = [0, 1, 64, 65, 129, 256, 1500][rng.usize(..7)];
        let naive: Vec<_> = (0..len).map(|_| Span::new(step(rng), step(rng))).collect();
        let mut spans = Spans::default();
        let closed = naive.len().saturating_sub(rng.usize(..2));
        for span in &naive[..closed] {
            spans.push(span);
        }
        spans.set_open(naive.get(closed));
        (naive, spans)
    }

    #[test]
    fn the_index_agrees_with_a_naive_scan() {
        for seed in 0..150 {
            let mut rng = Rng::with_seed(seed);
            let (naive, spans) = random_spans(&mut rng);
            for _ in 0..40 {
                let mut near = || {
                    let span = rng.choice(&naive).copied().unwrap_or_default();
                    span.start + Cycles(rng.u64(..60)) - Cycles(20)
                };
                let a = near();
                let b = near();
                let range = Span::new(a.min(b), a.max(b));
                let touches = |&i: &usize| {
                    let Span { start, end } = naive[i];
                    start < range.end && (start >= range.start || end > range.start)
                };
                let touching: Vec<_> = (0..naive.len()).filter(touches).collect();
                assert_eq!(spans.touching(range).collect::<Vec<_>>(), touching);
                let covered: Cycles = naive.iter().map(|span| span.within(range).len()).sum();
                assert_eq!(spans.covered(range), covered);
                let longest = touching.iter().rev().max_by_key(|&&i| naive[i].len()).copied();
                assert_eq!(spans.longest(spans.touching(range)), longest);

                let bucket = Cycles(1 << rng.u32(..12));
                let mut drawn = Vec::new();
                for piece in spans.pieces(range, bucket) {
                    match piece {
                        Piece::Wide(i) => {
                            drawn.extend(Some(i).filter(|&i| naive[i].len() >= bucket))
                        }
                        Piece::Crowd { bucket, indexes } => drawn.extend(indexes.filter(|&i| {
                            (bucket.start..bucket.end).contains(&naive[i].start)
                                && naive[i].len() < bucket.len()
                        })),
                    }
                }
                assert_eq!(drawn, touching, "every span is in exactly one fitting piece");
            }
        }
    }

    #[test]
    fn pieces_are_counted_by_the_bucket() {
        let mut spans = Spans::default();
        for n in 0..100_000 {
            spans.push(&Span::new(Cycles(n * 10), Cycles(n * 10 + 3)));
        }
        assert_eq!(
            spans.pieces(Span::ALL, Cycles(1 << 12)).count(),
            1_000_000usize.div_ceil(1 << 12)
        );
    }
}
