//! All that it takes to go through any part of a trace again, on any thread.

use std::ops::Range;
use std::sync::Arc;

use swoscope_capture::{Error, Passage, Setup};
use swoscope_decoder::{Cycles, Event};

use crate::timeline::{Gap, Nesting, Past, Preemption, Run, Sample, Sink, Span, TaskId};

/// The state of the timeline where a page starts.
#[derive(Debug, Default)]
pub(super) struct Checkpoint {
    pub(super) nesting: Nesting,
    pub(super) pasts: Vec<Option<Past>>,
    pub(super) held: Vec<Option<Sample>>,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Setup(Arc<Setup>),
    Events(Arc<[Event]>),
    Finish,
}

impl Step {
    pub(super) fn apply(&self, nesting: &mut Nesting, sink: &mut impl Sink) {
        match self {
            Self::Setup(setup) => nesting.describe(setup, sink),
            Self::Events(events) => nesting.ingest(events, sink),
            Self::Finish => nesting.finish(sink),
        }
    }
}

/// Something that became known in one page, and reaches back into those before.
#[derive(Clone, Copy, Debug)]
pub(super) enum Overhang {
    Run(TaskId, Run),
    Preemption(TaskId, Preemption),
    Gap(Gap),
    Unknown(Span),
}

impl Overhang {
    #[inline]
    pub(super) fn start(&self) -> Cycles {
        match self {
            Self::Run(_, run) => run.with_wait().start,
            Self::Preemption(_, Preemption { span, .. })
            | Self::Gap(Gap { span, .. })
            | Self::Unknown(span) => span.start,
        }
    }
}

/// A page whose events have been let go of.
#[derive(Debug)]
pub(crate) struct Leaf {
    pub(super) start: Arc<Checkpoint>,
    /// Each with the number of the passage's events before it.
    setups: Vec<(usize, Arc<Setup>)>,
    pub(super) passage: Passage,
    overhang: Vec<Overhang>,
    pub(super) end: Cycles,
    pub(crate) events: u64,
    pub(crate) lines: u64,
}

impl Leaf {
    pub(super) fn new(tail: Tail, passage: Passage, nesting: &Nesting) -> Self {
        let (mut setups, mut events) = (Vec::new(), 0);
        for step in tail.steps {
            match step {
                Step::Setup(setup) => setups.push((events, setup)),
                Step::Events(batch) => events += batch.len(),
                Step::Finish => {}
            }
        }
        let (events, end) = (nesting.events - tail.start.nesting.events, nesting.extent().end);
        Self {
            start: tail.start,
            setups,
            passage,
            overhang: tail.overhang[..].into(),
            end,
            events,
            lines: tail.lines,
        }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let Checkpoint { nesting, pasts, held } = &*self.start;
        let lists =
            size_of_val(&pasts[..]) + size_of_val(&held[..]) + size_of_val(&self.overhang[..]);
        size_of::<Self>() + nesting.memory_bytes() + lists + self.passage.memory_bytes()
    }
}

/// The newest page, which still has its events.
#[derive(Clone, Debug, Default)]
pub(super) struct Tail {
    pub(super) start: Arc<Checkpoint>,
    pub(super) steps: Vec<Step>,
    pub(super) overhang: Vec<Overhang>,
    pub(super) lines: u64,
}

/// Pages are numbered from 0, and the last is the tail. A clone costs next to nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tape {
    pub(super) leaves: Arc<Vec<Arc<Leaf>>>,
    pub(super) tail: Tail,
}

impl Tape {
    pub(super) fn tail_page(&self) -> usize {
        self.leaves.len()
    }

    pub(super) fn checkpoint(&self, page: usize) -> &Checkpoint {
        self.leaves.get(page).map_or(&self.tail.start, |leaf| &leaf.start)
    }

    pub(super) fn start_of(&self, page: usize) -> Cycles {
        page.checked_sub(1).map_or(Cycles::ZERO, |before| self.leaves[before].end)
    }

    /// The pages that touch `span`: one at least.
    pub(super) fn touching(&self, span: Span) -> Range<usize> {
        let ending_before = |time: Cycles| self.leaves.partition_point(|leaf| leaf.end < time);
        ending_before(span.start)..ending_before(span.end.max(span.start)) + 1
    }

    /// Hands a page to `sink`, and returns the state at its end.
    pub(super) fn replay(&self, page: usize, sink: &mut impl Sink) -> Result<Nesting, Error> {
        let mut nesting = self.checkpoint(page).nesting.clone();
        let Some(leaf) = self.leaves.get(page) else {
            sink.settle(&nesting);
            self.tail.steps.iter().for_each(|step| step.apply(&mut nesting, sink));
            return Ok(nesting);
        };
        let (mut setups, mut done) = (leaf.setups.iter().peekable(), 0);
        leaf.passage.replay(|mut events| {
            while let Some((place, setup)) =
                setups.next_if(|(place, _)| *place <= done + events.len())
            {
                nesting.ingest(events.split_off(..place - done).unwrap_or_default(), sink);
                nesting.describe(setup, sink);
                done = *place;
            }
            nesting.ingest(events, sink);
            done += events.len();
        })?;
        Ok(nesting)
    }

    /// Hands `sink` what had begun by the end of `page`, and became known only later.
    pub(super) fn overhang(&self, page: usize, sink: &mut impl Sink) {
        let Some(end) = self.leaves.get(page).map(|leaf| leaf.end) else { return };
        let later = self.leaves[page + 1..].iter().flat_map(|leaf| &leaf.overhang);
        for item in later.chain(&self.tail.overhang).filter(|item| item.start() <= end) {
            match item {
                Overhang::Run(task, run) => sink.run(*task, run),
                Overhang::Preemption(victim, preemption) => sink.preemption(*victim, preemption),
                Overhang::Gap(gap) => sink.gap(gap),
                Overhang::Unknown(span) => sink.unknown(*span),
            }
        }
    }

    /// What `question` makes of one page alone.
    pub(crate) fn ask_page<Q: Question>(&self, page: usize, mut question: Q) -> Result<Q, Error> {
        self.replay(page, &mut question).map(|_| question)
    }

    /// The first page that touches `time`.
    pub(crate) fn page_at(&self, time: Cycles) -> usize {
        self.touching(Span::at(time)).start
    }
}

/// A sink that works something out by going through a trace again.
pub(crate) trait Question: Sink + Clone + Send + 'static {
    type Value: Send + 'static;

    /// The part of the trace that it is about. It may be handed more.
    fn range(&self) -> Span {
        Span::ALL
    }

    /// Whether it has all that it needs of a page without its events.
    fn skims(&mut self, _leaf: &Leaf) -> bool {
        false
    }

    /// A page is over. The tail never is.
    fn end_page(&mut self, _page: usize) {}

    fn answer(self) -> Self::Value;
}

pub(crate) struct Answer<V> {
    pub(crate) value: V,
    /// What came before this time is no longer in the recording, and was left out.
    pub(crate) since: Option<Cycles>,
}

/// A question's way through a trace. As the trace grows, it goes on from where it was.
pub(crate) struct Pass<Q> {
    blank: Q,
    question: Q,
    next_page: usize,
    since: Option<Cycles>,
}

impl<Q: Question> Pass<Q> {
    pub(crate) fn new(question: Q) -> Self {
        Self { blank: question.clone(), question, next_page: 0, since: None }
    }

    /// `goes_on` is told the share that is done, and can call the rest off.
    pub(crate) fn run(
        &mut self,
        tape: &Tape,
        mut goes_on: impl FnMut(f32) -> bool,
    ) -> Option<Answer<Q::Value>> {
        let pages = tape.touching(self.question.range());
        for page in self.next_page.max(pages.start)..pages.end.min(tape.tail_page()) {
            goes_on((page - pages.start) as f32 / pages.len() as f32).then_some(())?;
            if self.question.skims(&tape.leaves[page])
                || tape.replay(page, &mut self.question).is_ok()
            {
                self.question.end_page(page);
            } else {
                // No period may be measured across the hole.
                (self.question, self.since) = (self.blank.clone(), Some(tape.leaves[page].end));
            }
            self.next_page = page + 1;
        }
        let mut question = self.question.clone();
        if pages.contains(&tape.tail_page()) {
            let nesting = tape.replay(tape.tail_page(), &mut question).ok()?;
            nesting.open_runs().for_each(|(task, run, _)| question.run(task, &run));
        } else {
            tape.overhang(pages.end - 1, &mut question);
        }
        Some(Answer { value: question.answer(), since: self.since })
    }
}
