//! A timeline of any length in bounded memory.
//!
//! The trace is cut into pages. Of each, a summary is kept, and a checkpoint from which its bytes
//! can be decoded again. Single runs are indexed only for the pages that are being looked at.

mod excerpts;
mod far;
mod search;
mod summary;
mod tape;
#[cfg(test)]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use swoscope_capture::{Passage, Setup};
use swoscope_decoder::{Cycles, Event};

use self::excerpts::{Excerpts, Wants};
pub(crate) use self::search::Direction;
use self::search::Landmarks;
pub(crate) use self::summary::Lane;
use self::summary::{Grain, Tally};
pub(crate) use self::tape::{Answer, Leaf, Pass, Question};
use self::tape::{Checkpoint, Overhang, Step, Tail, Tape};
use super::{
    Gap, Line, Nesting, Origin, Past, Preemption, Run, Sample, SignalId, Sink, Span, TaskId,
};

/// About 90,000 events, which are decoded and indexed in a few milliseconds.
pub(crate) const PAGE_BYTES: usize = 512 * 1024;
/// A page's finest grain has between half this many buckets and this many.
const BUCKETS: u64 = 2048;
/// The newest bytes stay in memory, so that a small trace does not depend on its file.
const MOST_KEPT_BYTES: usize = 32 << 20;
/// The small parts that stay break up the memory that the large ones free, and so count double.
const SCATTER: usize = 2;
const MOST_LISTED_GAPS: usize = 10_000;

/// The summary of a page before the tail.
#[derive(Debug)]
struct Page {
    /// Nine tenths of its size, and so the part that leaves memory.
    fine: Option<Box<[Grain; 2]>>,
    coarse: [Grain; 2],
    landmarks: Box<[Option<Landmarks>]>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    /// What every page keeps for good.
    fixed: usize,
    bytes: usize,
    fine: usize,
}

#[derive(Debug)]
pub(crate) struct Pages {
    tape: Tape,
    pages: Vec<Page>,
    /// The tail's start and its summary, whose grains are made when they are asked for.
    tail_start: Cycles,
    tally: Tally,
    tail_grains: OnceCell<[Grain; 4]>,
    landmarks: Vec<Option<Landmarks>>,
    pasts: Vec<Option<Past>>,
    open_runs: Vec<(TaskId, Span)>,
    end: Cycles,
    events: u64,
    tasks: u16,
    pub(crate) first_gaps: Vec<Gap>,
    has_breaks: bool,
    /// Where a summary names a task, and a later packet showed that it cannot be known.
    retracted: Vec<Span>,
    excerpts: Excerpts,
    wants: RefCell<Wants>,
    /// A measured range is asked about in every frame.
    last_occupancy: RefCell<Option<(Span, u64, Vec<f64>)>>,
    /// The pages before this one cannot be decoded again.
    first_available: usize,
    cap_bytes: usize,
    usage: Usage,
    /// The pages before this one have released their bytes.
    first_with_bytes: usize,
    /// The pages that have their fine grains, in the order in which they will lose them.
    refined: VecDeque<usize>,
    /// Counts every change, and those that reach back before the tail.
    version: u64,
    generation: u64,
}

impl Default for Pages {
    fn default() -> Self {
        Self {
            tape: Tape::default(),
            pages: Vec::new(),
            tail_start: Cycles::ZERO,
            tally: Tally::new(Cycles::ZERO, BUCKETS, 0, &[]),
            tail_grains: OnceCell::new(),
            landmarks: Vec::new(),
            pasts: Vec::new(),
            open_runs: Vec::new(),
            end: Cycles::ZERO,
            events: 0,
            tasks: 0,
            first_gaps: Vec::new(),
            has_breaks: false,
            retracted: Vec::new(),
            excerpts: Excerpts::default(),
            wants: RefCell::default(),
            last_occupancy: RefCell::default(),
            first_available: 0,
            cap_bytes: usize::MAX,
            usage: Usage::default(),
            first_with_bytes: 0,
            refined: VecDeque::new(),
            version: 0,
            generation: 0,
        }
    }
}

impl Pages {
    pub(crate) fn tape(&self) -> &Tape {
        &self.tape
    }

    /// Changes whenever anything does.
    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    /// Changes whenever a summary does.
    pub(crate) fn outline_version(&self) -> u64 {
        self.version - self.excerpts.installed
    }

    /// Changes whenever the trace does, but not when a part of it comes back into memory.
    pub(crate) fn content_version(&self) -> u64 {
        self.outline_version() - self.excerpts.refinements
    }

    /// What lies before this time stays as it is, for as long as the number beside it does.
    pub(crate) fn settled(&self) -> (Cycles, u64) {
        (self.tail_start, self.generation)
    }

    /// Before this time only the summary is left.
    pub(crate) fn available_from(&self) -> Cycles {
        self.tape.start_of(self.first_available)
    }

    /// What the pages take. It exceeds the cap only once their fixed parts alone do.
    pub(crate) fn memory_bytes(&self) -> usize {
        self.usage.fixed + self.usage.bytes + self.usage.fine
    }

    pub(crate) fn is_over_cap(&self) -> bool {
        self.usage.fixed > self.cap_bytes
    }

    pub(crate) fn set_cap(&mut self, cap_bytes: usize) {
        self.cap_bytes = cap_bytes;
        self.keep_to_cap();
    }

    fn keep_to_cap(&mut self) {
        let room = (self.cap_bytes.saturating_sub(self.usage.fixed) / 4).min(MOST_KEPT_BYTES);
        while let Some(leaf) =
            self.tape.leaves.get(self.first_with_bytes).filter(|_| self.usage.bytes > room)
        {
            let before = leaf.memory_bytes();
            leaf.passage.release();
            let after = leaf.memory_bytes();
            self.usage.bytes -= before;
            self.usage.fixed += SCATTER * after;
            self.first_with_bytes += 1;
        }
        for _ in 0..self.refined.len() {
            let is_over = self.memory_bytes() > self.cap_bytes;
            let Some(page) = self.refined.pop_front_if(|_| is_over) else { break };
            if self.excerpts.is_in_sight(page) {
                self.refined.push_back(page);
            } else {
                self.usage.fine -= self.pages[page].fine.take().map_or(0, |fine| memory_of(&*fine));
            }
        }
    }

    fn refine(&mut self, page: usize, fine: [Grain; 2]) {
        if self.pages[page].fine.is_none() {
            self.usage.fine += memory_of(&fine);
            self.pages[page].fine = Some(fine.into());
            self.refined.push_back(page);
        }
    }

    fn step(&mut self, step: Step) {
        self.excerpts.follow(&step);
        self.tape.tail.steps.push(step);
    }

    #[inline]
    fn note(&mut self, item: Overhang) {
        if item.start() <= self.tail_start && !self.pages.is_empty() {
            self.tape.tail.overhang.push(item);
            self.excerpts.outdate(self.tape.page_at(item.start()));
        }
    }

    #[inline]
    fn mark(&mut self, lane: Lane, span: Span) {
        if self.landmarks.len() <= lane.index() {
            self.landmarks.resize(lane.index() + 1, None);
        }
        self.landmarks[lane.index()].get_or_insert(Landmarks::of(span)).add(span);
    }
}

fn memory_of(grains: &[Grain]) -> usize {
    grains.iter().map(Grain::memory_bytes).sum()
}

impl Sink for Pages {
    #[inline]
    fn sample(&mut self, signal: SignalId, origin: Origin, sample: &Sample) {
        self.tally.sample(signal, origin, sample);
    }

    fn wants_lines(&self) -> bool {
        true
    }

    fn line(&mut self, _: &Line) {
        self.tape.tail.lines += 1;
    }

    fn setup(&mut self, setup: &Setup) {
        self.step(Step::Setup(Arc::new(setup.clone())));
        self.generation += 1;
    }

    fn events(&mut self, events: &[Event]) {
        if !events.is_empty() {
            self.step(Step::Events(events.into()));
        }
    }

    fn finish(&mut self) {
        self.step(Step::Finish);
        self.generation += 1;
    }

    fn passage(&mut self, passage: Passage, nesting: &Nesting) {
        let [finest, fine, coarse, coarsest] = self.tally.grains();
        let landmarks: Box<[_]> = std::mem::take(&mut self.landmarks).into();
        let coarse = [coarse, coarsest];
        self.usage.fixed +=
            SCATTER * (size_of::<Page>() + memory_of(&coarse) + size_of_val(&*landmarks));
        self.pages.push(Page { fine: None, coarse, landmarks });
        self.refine(self.pages.len() - 1, [finest, fine]);

        let (pasts, held) = (self.pasts.clone(), self.tally.held.clone());
        self.tail_start = nesting.extent().end;
        // Starting near the last page's bucket saves most of the doubling.
        self.tally =
            Tally::new(self.tail_start, BUCKETS, self.tally.shift.saturating_sub(2), &held);
        let start = Arc::new(Checkpoint { nesting: nesting.clone(), pasts, held });
        let tail = std::mem::replace(&mut self.tape.tail, Tail { start, ..Tail::default() });
        let leaf = Leaf::new(tail, passage, nesting);
        self.usage.bytes += leaf.memory_bytes();
        Arc::make_mut(&mut self.tape.leaves).push(leaf.into());
        self.excerpts.turn_page();
        self.keep_to_cap();
        self.settle(nesting);
    }

    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        self.tally.run(task, run);
        self.mark(Lane::Task(task), run.span);
        let past = task.slot(&mut self.pasts);
        *past = Some(run.past(past.as_ref()));
        self.note(Overhang::Run(task, *run));
    }

    #[inline]
    fn preemption(&mut self, victim: TaskId, preemption: &Preemption) {
        self.note(Overhang::Preemption(victim, *preemption));
    }

    #[inline]
    fn busy(&mut self, task: TaskId, span: Span) {
        self.tally.busy(task, span);
    }

    fn gap(&mut self, gap: &Gap) {
        self.tally.gap(gap);
        self.mark(Lane::Gap, gap.span);
        self.has_breaks |= gap.cause.loses_time();
        if self.first_gaps.len() < MOST_LISTED_GAPS {
            self.first_gaps.push(*gap);
        }
        self.note(Overhang::Gap(*gap));
    }

    fn unknown(&mut self, span: Span) {
        self.tally.unknown(span);
        if span.start < self.tail_start && self.tape.tail.start.nesting.current().0.is_some() {
            self.retracted.push(span);
            self.generation += 1;
        }
        self.note(Overhang::Unknown(span));
    }

    fn settle(&mut self, nesting: &Nesting) {
        self.tally.settle(nesting);
        self.tail_grains.take();
        self.open_runs = nesting.open_runs().map(|(task, run, _)| (task, run.span)).collect();
        (self.end, self.events) = (nesting.extent().end, nesting.events);
        self.tasks = nesting.tasks.ids().count() as u16;
        self.version += 1;
    }
}
