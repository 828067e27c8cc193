//! Every run, gap and sample of a stretch of the timeline, indexed for drawing.

mod columns;
mod forest;
mod packing;
mod spans;
mod track;
mod values;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Cycles, GapCause};

use self::packing::GapRow;
pub(crate) use self::spans::{Piece, Row, Spans};
use self::track::Track;
pub(crate) use self::track::{BusyStretch, MAX_WHISKERED_CROWD};
pub(crate) use self::values::ValueBand;
use self::values::Values;
use crate::ingest::Sink;
use crate::model::{
    Aspect, ByAspect, Gap, Hold, LogLine, Preemption, PreviousRun, Run, RunId, Sample, SignalId,
    SignalOrigin, Span, TaskId, Timeline,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct DetailStore {
    tracks: Vec<Track>,
    pub(crate) values: BTreeMap<SignalId, Values>,
    pub(crate) lines: Vec<LogLine>,
    /// Where nothing was lost but it is not known who ran.
    pub(crate) unknown: Spans<Span, 2>,
    pub(crate) untraced: ByAspect<Spans<Span, 2>>,
    gaps: Spans<GapRow, 3>,
    /// The gaps in which time went missing too.
    pub(crate) breaks: Spans<Span, 2>,
    /// The causes seen so far, which gap rows refer to.
    causes: Vec<GapCause>,
}

impl DetailStore {
    /// A store for what follows runs that left `pasts`, and samples whose values still hold.
    pub(super) fn after(pasts: &[Option<PreviousRun>], held: &[Option<Sample>]) -> Self {
        let tracks = pasts.iter().map(|&past| Track { past, ..Track::default() }).collect();
        let mut store = Self { tracks, ..Self::default() };
        for (index, sample) in held.iter().enumerate() {
            if let Some(sample) = sample {
                store.values.entry(SignalId(index)).or_default().push(sample);
            }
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
    pub(crate) fn past(&self, id: RunId) -> Option<PreviousRun> {
        let track = self.track(id.task);
        let index = self.index(id)?;
        // Jitter reaches back two runs.
        let mut past = if index < 2 { track.past } else { None };
        for run in track.runs.rows(index.saturating_sub(2)..index) {
            past = Some(run.past(past.as_ref()));
        }
        past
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
    ) -> Vec<ValueBand> {
        let Some(values) = self.values.get(&id) else { return Vec::new() };
        let mut bands = Vec::new();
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
                ValueBand::of(&sample, kind, sample.at >= gap_end).join(
                    &mut bands,
                    range.start,
                    shift,
                );
            }
            if let Some(gap) = gap {
                ValueBand::cut(gap.start).join(&mut bands, range.start, shift);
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

impl Sink for DetailStore {
    fn sample(&mut self, signal: SignalId, origin: SignalOrigin, sample: &Sample) {
        if origin != SignalOrigin::Pc {
            self.values.entry(signal).or_default().push(sample);
        }
    }

    fn wants_lines(&self) -> bool {
        true
    }

    fn line(&mut self, line: &LogLine) {
        self.lines.push(line.clone());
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

    fn preemption(&mut self, victim: TaskId, preemption: &Preemption, _: &Run) {
        victim.slot(&mut self.tracks).preemptions.push(preemption);
    }

    fn hold(&mut self, wait: TaskId, hold: &Hold) {
        wait.slot(&mut self.tracks).holds.push(hold);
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

    fn untraced(&mut self, aspect: Aspect, span: Span) {
        if let Some(span) = self.untraced[aspect].new_part(span) {
            self.untraced[aspect].push(&span);
        }
    }

    fn polled(&mut self, task: TaskId, span: Span) {
        if !span.is_empty() {
            task.slot(&mut self.tracks).polls.push(&span);
        }
    }

    fn unknown(&mut self, span: Span) {
        if let Some(span) = self.unknown.new_part(span) {
            self.unknown.push(&span);
        }
    }

    fn settle(&mut self, timeline: &Timeline) {
        for task in timeline.tasks.ids() {
            let track = task.slot(&mut self.tracks);
            track.runs.set_open(None);
            track.preemptions.set_open(None);
        }
        for open in &timeline.open_runs {
            let track = &mut self.tracks[open.task.index()];
            track.runs.set_open(Some(&open.run));
            track.preemptions.set_open(open.preemption.as_ref());
        }
        let unknown = timeline.ongoing.iter().find(|now| now.is_unknown() && !now.span.is_empty());
        for aspect in Aspect::ALL {
            let span = timeline.ongoing.iter().find_map(|now| now.untraced[aspect]);
            let span = span.and_then(|span| self.untraced[aspect].new_part(span));
            self.untraced[aspect].set_open(span.as_ref());
        }
        let unknown = unknown.and_then(|now| self.unknown.new_part(now.span));
        self.unknown.set_open(unknown.as_ref());
    }
}
