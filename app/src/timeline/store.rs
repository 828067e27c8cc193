//! The whole timeline, indexed for drawing.

use std::collections::BTreeMap;

use swoscope_decoder::{Cycles, Event, GapCause};

use super::events::{self, EventLog};

use super::log::Log;
use super::spans::{Row, Spans};
use super::values::Values;
use super::{Edge, Gap, Nesting, Past, Piece, Preemption, Ready, Run, Sink, Span, TaskId};
use super::{Origin, Sample, SignalId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RunId {
    pub(crate) task: TaskId,
    pub(crate) index: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Track {
    pub(crate) runs: Spans<Run, 11>,
    /// From ready to start, for the runs that have a ready mark.
    pub(crate) waits: Spans<Span, 2>,
    /// The stretches of those runs in which the task did not have the core.
    pub(crate) preemptions: Spans<Preemption, 3>,
}

/// A stretch of a track, and how much of it the task had the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub(crate) span: Span,
    pub(crate) busy: Cycles,
    /// The bucket that it sums up, when it stands for several things too short to draw.
    pub(crate) bucket: Option<Span>,
}

impl Track {
    /// Calls `emit` for the stretches of `view` in which the task ran, a few for each bucket.
    pub(crate) fn stretches(&self, view: Span, bucket: Cycles, mut emit: impl FnMut(Stretch)) {
        for piece in self.runs.pieces(view, bucket) {
            match piece {
                Piece::Wide(index) => {
                    self.split(self.runs.span(index).within(view), bucket, &mut emit)
                }
                Piece::Crowd { bucket, ref indexes } => {
                    let span = self.runs.hull(&piece);
                    let busy = self.runs.total(indexes.clone()) - self.preemptions.covered(span);
                    emit(Stretch { span, busy, bucket: Some(bucket) });
                }
            }
        }
    }

    /// Takes the preemptions out of one run.
    fn split(&self, run: Span, bucket: Cycles, emit: &mut impl FnMut(Stretch)) {
        let mut from = run.start;
        let solid = |span: Span| {
            (span.len().0 > 0).then(|| Stretch { span, busy: span.len(), bucket: None })
        };
        let mut pieces = self.preemptions.pieces(run, bucket).peekable();
        while let Some(piece) = pieces.next() {
            match piece {
                Piece::Wide(index) => {
                    let hole = self.preemptions.span(index).within(run);
                    solid(Span::new(from, hole.start)).map(&mut *emit);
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
                    solid(Span::new(from, span.start)).map(&mut *emit);
                    let busy = span.len() - self.preemptions.covered(span);
                    emit(Stretch { span, busy, bucket: Some(bucket) });
                    from = span.end;
                }
            }
        }
        solid(Span::new(from, run.end)).map(emit);
    }

    /// How long the task had the core in `range`.
    pub(crate) fn busy(&self, range: Span) -> Cycles {
        self.runs.covered(range) - self.preemptions.covered(range)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    tracks: Vec<Track>,
    pub(crate) events: EventLog,
    pub(crate) values: BTreeMap<SignalId, Values>,
    pub(crate) log: Log,
    /// Where nothing was lost but it is not known who ran.
    pub(crate) unknown: Spans<Span, 2>,
    gaps: Spans<GapRow, 3>,
    /// The gaps in which time went missing too.
    pub(crate) breaks: Spans<Span, 2>,
    /// The causes seen so far, which gap rows refer to.
    causes: Vec<GapCause>,
}

impl Store {
    pub(crate) fn track(&self, task: TaskId) -> &Track {
        &self.tracks[task.index()]
    }

    pub(crate) fn run(&self, id: RunId) -> Option<Run> {
        self.tracks.get(id.task.index())?.runs.get(id.index)
    }

    /// What the runs before `id` left for it to be measured against.
    pub(crate) fn past(&self, id: RunId) -> Option<Past> {
        let before = self.track(id.task).runs.rows(id.index.saturating_sub(2)..id.index);
        before.fold(None, |past, run| Some(run.past(past.as_ref())))
    }

    /// Visits the runs that start in `range`, as if there were none before it.
    pub(crate) fn each_run(
        &self,
        task: TaskId,
        range: Span,
        mut visit: impl FnMut(RunId, &Run, Option<&Past>),
    ) {
        let (runs, mut past) = (&self.track(task).runs, None);
        for (index, run) in
            runs.starting_in(range).filter_map(|index| Some((index, runs.get(index)?)))
        {
            visit(RunId { task, index }, &run, past.as_ref());
            past = Some(run.past(past.as_ref()));
        }
    }

    /// The last run of `task` to have started by `time`.
    pub(crate) fn run_at(&self, task: TaskId, time: Cycles) -> RunId {
        RunId {
            task,
            index: self.track(task).runs.starting_before(time + Cycles(1)).saturating_sub(1),
        }
    }

    /// The run that made a preemption.
    pub(crate) fn preemptor(&self, preemption: &Preemption) -> RunId {
        self.run_at(preemption.by, preemption.span.start)
    }

    pub(crate) fn gaps(&self) -> &Spans<GapRow, 3> {
        &self.gaps
    }

    /// Whether more time passed in `range` than the axis shows.
    pub(crate) fn has_break(&self, range: Span) -> bool {
        !self.breaks.touching(range).is_empty()
    }

    pub(crate) fn gap_at(&self, index: usize) -> Option<Gap> {
        self.gaps.get(index).map(|row| Gap { span: row.span, cause: self.causes[row.cause] })
    }
}

impl Sink for Store {
    fn sample(&mut self, signal: SignalId, origin: Origin, sample: &Sample) {
        self.values.entry(signal).or_default().push(sample);
        if let Origin::Port(port) = origin {
            self.log.push(port, sample);
        }
    }

    fn events(&mut self, events: &[Event]) {
        events.iter().for_each(|event| self.events.push(event));
    }

    fn run(&mut self, task: TaskId, run: &Run) {
        let track = task.slot(&mut self.tracks);
        track.runs.push(run);
        if let Some(ready) = run.ready {
            // Queued spawns wait together, and are drawn as one stretch.
            let waited_until =
                track.waits.len().checked_sub(1).map(|last| track.waits.span(last).end);
            track
                .waits
                .push(&Span::new(ready.at.max(waited_until.unwrap_or_default()), run.span.start));
        }
    }

    fn preemption(&mut self, victim: TaskId, preemption: &Preemption) {
        victim.slot(&mut self.tracks).preemptions.push(preemption);
    }

    fn gap(&mut self, gap: &Gap) {
        self.log.end_lines(" [gap]");
        let cause = events::intern(&mut self.causes, gap.cause);
        self.gaps.push(&GapRow { span: gap.span, cause });
        if gap.cause.loses_time() {
            self.breaks.push(&gap.span);
        }
    }

    fn unknown(&mut self, span: Span) {
        self.unknown.push(&span);
    }

    fn settle(&mut self, nesting: &Nesting) {
        for task in nesting.tasks.ids() {
            let track = task.slot(&mut self.tracks);
            track.runs.set_open(None);
            track.preemptions.set_open(None);
        }
        for (task, run, preemption) in nesting.open_runs() {
            self.tracks[task.index()].runs.set_open(Some(&run));
            self.tracks[task.index()].preemptions.set_open(preemption.as_ref());
        }
        if nesting.is_finished() {
            self.log.end_lines("");
        }
        let (running, span) = nesting.current();
        self.unknown.set_open(Some(&span).filter(|_| running.is_none() && span.len().0 > 0));
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct GapRow {
    span: Span,
    cause: usize,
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

impl Row<11> for Run {
    fn pack(&self) -> [u64; 11] {
        let edge = |edge: Edge| match edge {
            Edge::Timed { slack } => slack.0 + 2,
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
            u64::from(self.follows) | u64::from(self.continues) << 1,
            self.ready.map_or(0, |ready| (self.span.start - ready.at).0 + 1),
            self.ready.map_or(0, |ready| ready.slack.0),
            self.ready.and_then(|ready| ready.by).map_or(0, |by| u64::from(by.0) + 1),
        ]
    }

    fn unpack(cells: [u64; 11]) -> Self {
        let [start, len, start_edge, end_edge, preempted, inner_start, inner_end, flags, ..] =
            cells;
        let [.., wait, ready_slack, ready_by] = cells;
        let edge = |cell: u64| match cell {
            0 => Edge::Untimed,
            1 => Edge::Open,
            _ => Edge::Timed { slack: Cycles(cell - 2) },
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
        }
    }
}
