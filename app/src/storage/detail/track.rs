//! One task's runs, and the stretches in which it had the core.

use std::ops::Range;

use swoscope_decoder::Cycles;

use super::spans::{Piece, Spans};
use crate::model::{Hold, Preemption, PreviousRun, Run, Span};

/// A run's range of times is drawn once it is this many buckets long.
const WHISKER_BUCKETS: u64 = 4;
/// With more runs than this in one bucket, it is not.
pub(crate) const MAX_WHISKERED_CROWD: usize = 3;

#[derive(Clone, Debug, Default)]
pub(crate) struct Track {
    pub(crate) runs: Spans<Run, 12>,
    /// From ready to start, for the runs that have a ready mark.
    pub(crate) waits: Spans<Span, 2>,
    /// The stretches of those runs in which the task did not have the core.
    pub(crate) preemptions: Spans<Preemption, 3>,
    /// For a wait: its runs that were for a mutex whose holder is known.
    pub(crate) holds: Spans<Hold, 3>,
    /// Where polls are all there is: from the poll before to each one that found the task.
    pub(crate) polls: Spans<Span, 2>,
    /// What the runs before the first one here left.
    pub(super) past: Option<PreviousRun>,
}

/// A stretch of a track, and how much of it the task had the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BusyStretch {
    pub(crate) span: Span,
    pub(crate) busy: Cycles,
    /// The bucket that it sums up, when it stands for several things too short to draw.
    pub(crate) bucket: Option<Span>,
}

impl Track {
    /// Calls `emit` for the stretches of `view` in which the task ran, a few for each bucket.
    pub(crate) fn stretches(&self, view: Span, bucket: Cycles, mut emit: impl FnMut(BusyStretch)) {
        for piece in self.runs.pieces(view, bucket) {
            match piece {
                Piece::Wide(index) => {
                    self.split(self.runs.certain_span(index).within(view), bucket, &mut emit)
                }
                // Its whiskers show it.
                Piece::Crowd { indexes, .. } if self.is_vague(indexes.clone(), bucket) => {}
                Piece::Crowd { bucket, ref indexes } => {
                    let span = self.runs.hull(&piece);
                    let busy = self.runs.total(indexes.clone()) - self.preemptions.covered(span);
                    emit(BusyStretch { span, busy, bucket: Some(bucket) });
                }
            }
        }
    }

    /// Whether some short runs are few, and can each have been a good deal earlier than stamped.
    fn is_vague(&self, indexes: Range<usize>, bucket: Cycles) -> bool {
        let is_vague = |index| {
            let slack = || self.runs.get(index).and_then(|run| run.start.slack());
            !self.runs.is_sharp(index) && slack() >= Some(Cycles(WHISKER_BUCKETS * bucket.0))
        };
        indexes.len() <= MAX_WHISKERED_CROWD && indexes.into_iter().all(is_vague)
    }

    /// The same for polls. One that stands for more than a bucket is only a tick where it was made.
    pub(crate) fn polled_stretches(
        &self,
        view: Span,
        bucket: Cycles,
        mut emit: impl FnMut(BusyStretch),
    ) {
        for piece in self.polls.pieces(view, bucket) {
            let span = self.polls.hull(&piece);
            emit(match piece {
                Piece::Wide(_) => {
                    let span = Span::new(span.end - bucket, span.end);
                    BusyStretch { span, busy: bucket, bucket: None }
                }
                Piece::Crowd { bucket, indexes } => {
                    BusyStretch { span, busy: self.polls.total(indexes), bucket: Some(bucket) }
                }
            });
        }
    }

    /// Takes the preemptions out of one run.
    fn split(&self, run: Span, bucket: Cycles, emit: &mut impl FnMut(BusyStretch)) {
        let mut from = run.start;

        let mut pieces = self.preemptions.pieces(run, bucket).peekable();
        while let Some(piece) = pieces.next() {
            match piece {
                Piece::Wide(index) => {
                    let hole = self.preemptions.span(index).within(run);
                    emit_solid(Span::new(from, hole.start), emit);
                    from = hole.end;
                }
                Piece::Crowd { bucket, indexes } => {
                    let end = match pieces.peek() {
                        Some(&Piece::Wide(next)) => {
                            self.preemptions.span(next).start.min(bucket.end)
                        }
                        _ => bucket.end,
                    };
                    let end = end.max(self.preemptions.span(indexes.end - 1).end);
                    let span = Span::new(bucket.start.max(from), end).within(run);
                    emit_solid(Span::new(from, span.start), emit);
                    let busy = span.len() - self.preemptions.covered(span);
                    emit(BusyStretch { span, busy, bucket: Some(bucket) });
                    from = span.end;
                }
            }
        }
        emit_solid(Span::new(from, run.end), emit);
    }

    /// How long the task had the core in `range`.
    pub(crate) fn busy(&self, range: Span) -> Cycles {
        self.runs.covered(range) - self.preemptions.covered(range)
    }
}

fn emit_solid(span: Span, emit: &mut impl FnMut(BusyStretch)) {
    if !span.is_empty() {
        emit(BusyStretch { span, busy: span.len(), bucket: None });
    }
}
