//! Every run, gap and sample of a stretch of the timeline, indexed for drawing.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Cycles, GapCause};

use super::spans::{Row, Spans};
use super::values::Values;
use super::{Band, Edge, Gap, Nesting, Past, Piece, Preemption, Ready, Run, Sink, Span, TaskId};
use super::{Origin, Sample, SignalId};

/// The last run of a task to have started by a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RunId {
    pub(crate) task: TaskId,
    pub(crate) at: Cycles,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Track {
    pub(crate) runs: Spans<Run, 11>,
    /// From ready to start, for the runs that have a ready mark.
    pub(crate) waits: Spans<Span, 2>,
    /// The stretches of those runs in which the task did not have the core.
    pub(crate) preemptions: Spans<Preemption, 3>,
    /// What the runs before the first one here left.
    past: Option<Past>,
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
    pub(crate) values: BTreeMap<SignalId, Values>,
    /// Where nothing was lost but it is not known who ran.
    pub(crate) unknown: Spans<Span, 2>,
    gaps: Spans<GapRow, 3>,
    /// The gaps in which time went missing too.
    pub(crate) breaks: Spans<Span, 2>,
    /// The causes seen so far, which gap rows refer to.
    causes: Vec<GapCause>,
}

impl Store {
    /// A store for what follows runs that left `pasts`, and samples whose values still hold.
    pub(super) fn after(pasts: &[Option<Past>], held: &[Option<Sample>]) -> Self {
        let tracks = pasts.iter().map(|&past| Track { past, ..Track::default() }).collect();
        let mut store = Self { tracks, ..Self::default() };
        for (index, sample) in held.iter().enumerate() {
            sample
                .iter()
                .for_each(|sample| store.values.entry(SignalId(index)).or_default().push(sample));
        }
        store
    }

    pub(crate) fn track(&self, task: TaskId) -> &Track {
        static NONE: LazyLock<Track> = LazyLock::new(Track::default);
        self.tracks.get(task.index()).unwrap_or(&NONE)
    }

    fn index(&self, id: RunId) -> Option<usize> {
        self.track(id.task).runs.starting_before(id.at + Cycles(1)).checked_sub(1)
    }

    pub(crate) fn run(&self, id: RunId) -> Option<Run> {
        self.track(id.task).runs.get(self.index(id)?)
    }

    /// What the runs before `id` left for it to be measured against.
    pub(crate) fn past(&self, id: RunId) -> Option<Past> {
        let (track, index) = (self.track(id.task), self.index(id)?);
        let before = track.runs.rows(index.saturating_sub(2)..index);
        before.fold(track.past.filter(|_| index < 2), |past, run| Some(run.past(past.as_ref())))
    }

    /// The longest run that touches `range`.
    pub(crate) fn longest(&self, task: TaskId, range: Span) -> Option<RunId> {
        let runs = &self.track(task).runs;
        runs.longest(runs.touching(range)).map(|index| RunId { task, at: runs.span(index).start })
    }

    /// A signal's steps in `range`, in buckets of `1 << shift` cycles.
    pub(crate) fn bands(
        &self,
        id: SignalId,
        kind: &ValueKind,
        range: Span,
        shift: u32,
    ) -> Vec<Band> {
        let (mut bands, Some(values)) = (Vec::new(), self.values.get(&id)) else {
            return Vec::new();
        };
        let indexes = values.within(range);
        let mut samples = (indexes.start.saturating_sub(1)..indexes.end)
            .filter_map(|index| values.get(index))
            .peekable();
        let from = samples.peek().map_or(range.end, |sample| sample.at);
        let gaps =
            self.gaps.touching(Span::new(from, range.end)).map(|index| self.gaps.span(index));
        let mut gap_end = Cycles::ZERO;
        for gap in gaps.map(Some).chain([None]) {
            while let Some(sample) =
                samples.next_if(|sample| gap.is_none_or(|gap| sample.at <= gap.start))
            {
                Band::of(&sample, kind, sample.at >= gap_end).join(&mut bands, range.start, shift);
            }
            if let Some(gap) = gap {
                Band::cut(gap.start).join(&mut bands, range.start, shift);
                gap_end = gap.end;
            }
        }
        bands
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
        if origin != Origin::Pc {
            self.values.entry(signal).or_default().push(sample);
        }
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
        let cause = self.causes.iter().position(|&known| known == gap.cause).unwrap_or_else(|| {
            self.causes.push(gap.cause);
            self.causes.len() - 1
        });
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

impl Spans<Run, 11> {
    /// Whether a run has an open edge, which is quicker to ask than to unpack it.
    pub(crate) fn is_open(&self, index: usize) -> bool {
        [2, 3].into_iter().any(|edge| self.cell(index, edge) == Cycles(1))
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
