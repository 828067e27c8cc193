//! Runs, preemptions and gaps as rows of numbers. What is usually the same is 0, and costs nothing.

use swoscope_decoder::Cycles;

use super::spans::{Row, Spans};
use crate::model::{Edge, Hold, Preemption, Ready, Run, Span, TaskId};

#[derive(Clone, Copy, Debug)]
pub(crate) struct GapRow {
    pub(super) span: Span,
    /// Its place among the causes that the store has seen.
    pub(super) cause: usize,
}

impl Row<3> for GapRow {
    fn pack(&self) -> [u64; 3] {
        [self.span.start.0, self.span.len().0, self.cause as u64]
    }

    fn unpack([start, len, cause]: [u64; 3]) -> Self {
        Self { span: Span::unpack([start, len]), cause: cause as usize }
    }
}

impl Row<3> for Preemption {
    fn pack(&self) -> [u64; 3] {
        let by = u64::from(self.by.0) | u64::from(self.counts) << 16;
        [self.span.start.0, self.span.len().0, by]
    }

    fn unpack([start, len, by]: [u64; 3]) -> Self {
        Self { span: Span::unpack([start, len]), by: TaskId(by as u16), counts: by >> 16 == 1 }
    }
}

impl Row<3> for Hold {
    fn pack(&self) -> [u64; 3] {
        [self.span.start.0, self.span.len().0, self.by.0.into()]
    }

    fn unpack([start, len, by]: [u64; 3]) -> Self {
        Self { span: Span::unpack([start, len]), by: TaskId(by as u16) }
    }
}

impl Spans<Span, 2> {
    /// The part of `span` after all that is here. Each core tells of its own, and those can overlap.
    pub(super) fn new_part(&self, span: Span) -> Option<Span> {
        let from = self.end_of_closed().max(span.start);
        (from < span.end || from == span.start).then_some(Span::new(from, span.end))
    }
}

impl Spans<Run, 12> {
    /// Whether neither edge of a run is open or late, which is quicker to ask than to unpack it.
    pub(crate) fn is_sharp(&self, index: usize) -> bool {
        [2, 3].into_iter().all(|edge| matches!(self.cell(index, edge).0, 0 | 3))
            && self.cell(index, 8).0 == 0
    }

    /// The part of a run's span in which it was surely active.
    pub(crate) fn certain_span(&self, index: usize) -> Span {
        let Span { start, end } = self.span(index);
        Span::new(start, (end - (self.cell(index, 3) - Cycles(3))).max(start))
    }
}

impl Row<12> for Run {
    fn pack(&self) -> [u64; 12] {
        let edge = |edge: Edge| match edge {
            Edge::Timed { slack } => slack.0 + 3,
            Edge::Doubted => 2,
            Edge::Open => 1,
            Edge::Untimed => 0,
        };
        [
            self.span.start.0,
            self.span.len().0,
            edge(self.start),
            edge(self.end),
            self.preempted.0,
            self.inner_start_slack.0,
            self.inner_end_slack.0,
            u64::from(self.follows)
                | u64::from(self.continues) << 1
                | u64::from(self.has_lost_start) << 2
                | u64::from(self.is_inferred) << 3,
            self.overhang.0,
            self.ready.map_or(0, |ready| (self.span.start - ready.at).0 + 1),
            self.ready.map_or(0, |ready| ready.slack.0),
            self.ready.and_then(|ready| ready.by).map_or(0, |by| u64::from(by.0) + 1),
        ]
    }

    fn unpack(cells: [u64; 12]) -> Self {
        let [start, len, start_edge, end_edge, preempted, inner_start, inner_end, flags, ..] =
            cells;
        let [.., overhang, wait, ready_slack, ready_by] = cells;
        let edge = |cell: u64| match cell {
            0 => Edge::Untimed,
            1 => Edge::Open,
            2 => Edge::Doubted,
            _ => Edge::Timed { slack: Cycles(cell - 3) },
        };
        Self {
            span: Span::unpack([start, len]),
            start: edge(start_edge),
            end: edge(end_edge),
            ready: wait.checked_sub(1).map(|wait| Ready {
                at: Cycles(start - wait),
                slack: Cycles(ready_slack),
                by: ready_by.checked_sub(1).map(|by| TaskId(by as u16)),
            }),
            preempted: Cycles(preempted),
            inner_start_slack: Cycles(inner_start),
            inner_end_slack: Cycles(inner_end),
            follows: flags & 1 != 0,
            continues: flags & 2 != 0,
            has_lost_start: flags & 4 != 0,
            is_inferred: flags & 8 != 0,
            overhang: Cycles(overhang),
        }
    }
}
