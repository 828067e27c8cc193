//! Follows the stack of active handlers, and forgets it whenever the stream stops vouching for it.

use swoscope_decoder::{Action, Cycles, Dating, Event, EventKind, Exception};

use super::{Edge, Gap, Preemption, Run, Span, TaskId, Tasks};

/// Receives a timeline as it becomes known. Each task's runs come in order, as do its preemptions.
pub(crate) trait Sink {
    fn run(&mut self, _task: TaskId, _run: &Run) {}
    fn preemption(&mut self, _victim: TaskId, _preemption: &Preemption) {}
    /// The task was seen to have the core. Stretches inside gaps are left out.
    fn busy(&mut self, _task: TaskId, _span: Span) {}
    fn gap(&mut self, _gap: &Gap) {}
    /// Nothing was lost, but the stream has not said who was running.
    fn unknown(&mut self, _span: Span) {}
    /// A batch of events is done, and `nesting` holds the runs that are still open.
    fn settle(&mut self, _nesting: &Nesting) {}
}

impl Sink for () {}

impl<A: Sink, B: Sink> Sink for (A, B) {
    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        self.0.run(task, run);
        self.1.run(task, run);
    }
    #[inline]
    fn preemption(&mut self, victim: TaskId, preemption: &Preemption) {
        self.0.preemption(victim, preemption);
        self.1.preemption(victim, preemption);
    }
    #[inline]
    fn busy(&mut self, task: TaskId, span: Span) {
        self.0.busy(task, span);
        self.1.busy(task, span);
    }
    fn gap(&mut self, gap: &Gap) {
        self.0.gap(gap);
        self.1.gap(gap);
    }
    fn unknown(&mut self, span: Span) {
        self.0.unknown(span);
        self.1.unknown(span);
    }
    fn settle(&mut self, nesting: &Nesting) {
        self.0.settle(nesting);
        self.1.settle(nesting);
    }
}

#[derive(Clone, Copy, Debug)]
struct Frame {
    task: TaskId,
    run: Run,
}

#[derive(Clone, Copy, Debug, Default)]
struct TaskState {
    active: bool,
    /// The `epoch` in which it last started.
    started_in: Option<u64>,
    /// A loss cut its last run off, so what is seen of it next may be the same run.
    cut_off: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Nesting {
    pub(crate) tasks: Tasks,
    /// The runs known to be active, innermost last. Empty means unknown, never idle.
    stack: Vec<Frame>,
    states: Vec<TaskState>,
    cut_off: Vec<TaskId>,
    /// When the innermost run got the core, or when it became unknown who has it.
    since: Cycles,
    /// Counts losses, so that no period spans one.
    epoch: u64,
    /// Whether the latest events lie in a gap or have no time.
    dating: Option<Dating>,
    last_gap: Option<Gap>,
    extent: Span,
    is_timed: bool,
    /// Packets that contradicted the stack although no loss was reported.
    pub(crate) contradictions: u64,
    pub(crate) events: u64,
}

impl Nesting {
    /// From the first event to the last.
    pub(crate) fn extent(&self) -> Span {
        self.extent
    }

    /// Whether any event has a timestamp.
    pub(crate) fn is_timed(&self) -> bool {
        self.is_timed
    }

    /// The runs that have not ended, outermost first, drawn up to the latest event.
    pub(crate) fn open_runs(&self) -> impl Iterator<Item = (TaskId, Run)> {
        let open = |run: Run| Run { span: Span::new(run.span.start, self.extent.end), ..run };
        self.stack.iter().map(move |frame| (frame.task, open(frame.run)))
    }

    /// Who has had the core since the last change of context, if that is known, and for how long.
    pub(crate) fn current(&self) -> (Option<TaskId>, Span) {
        let span = Span::new(self.since.min(self.extent.end), self.extent.end);
        (self.stack.last().map(|frame| frame.task), span)
    }

    pub(crate) fn ingest(&mut self, events: &[Event], sink: &mut impl Sink) {
        for event in events {
            // Late events belong with exact ones: both are on the clock.
            let dating = if event.dating == Dating::Late { Dating::Exact } else { event.dating };
            if self.dating != Some(dating) {
                self.change_dating(event, dating, sink);
            }
            match event.kind {
                EventKind::Exception { number, action } => {
                    self.exception(event, number, action, sink)
                }
                EventKind::Gap(gap) => {
                    let span = Span::new(event.earliest(), gap.end());
                    self.gap(Gap { span, cause: gap.cause }, sink);
                }
                _ => {}
            }
            self.extent.end = self.extent.end.max(event.cycles);
            self.events += u64::from(event.kind != EventKind::Tick);
        }
        sink.settle(self);
    }

    /// The trace has ended, so what is still running has no known end.
    pub(crate) fn finish(&mut self, sink: &mut impl Sink) {
        self.forget(self.extent.end, sink);
        sink.settle(self);
    }

    #[cold]
    fn change_dating(&mut self, event: &Event, dating: Dating, sink: &mut impl Sink) {
        match self.dating {
            None => {
                (self.extent, self.since) = (Span::new(event.cycles, event.cycles), event.cycles)
            }
            // Events without a time are followed so that they can be drawn, up to the loss that
            // took their timestamp. What they say of the stack is not carried further.
            Some(Dating::Exact) if dating == Dating::Unsure => {}
            Some(_) => self.forget(self.extent.end.min(event.cycles), sink),
        }
        self.dating = Some(dating);
        self.is_timed |= dating == Dating::Exact;
    }

    #[inline]
    fn exception(
        &mut self,
        event: &Event,
        number: Exception,
        action: Action,
        sink: &mut impl Sink,
    ) {
        let task = self.tasks.of_exception(number);
        let (now, edge) = (event.cycles, Edge::of(event));
        let is_innermost = self.stack.last().is_some_and(|frame| frame.task == task);
        let is_thread = number == Exception::THREAD;
        match action {
            Action::Exit if is_thread => {}
            Action::Exit => {
                if !is_innermost {
                    // With no loss since, it has been running for as long as nobody was known to.
                    let was_unknown = self.stack.is_empty();
                    self.repair(now, sink);
                    self.resume(task, if was_unknown { self.since.min(now) } else { now }, sink);
                }
                self.pop(now, edge, sink);
            }
            Action::Enter if !is_thread => {
                if task.slot(&mut self.states).active {
                    self.repair(now, sink);
                }
                let state = task.slot(&mut self.states);
                let follows = state.started_in.replace(self.epoch) == Some(self.epoch);
                state.cut_off = false;
                self.push(task, Run { follows, ..Run::begin(now, edge) }, sink);
            }
            // Some chips report going back to thread mode as entering it.
            Action::Return | Action::Enter if !is_innermost => {
                self.repair(now, sink);
                self.resume(task, now, sink);
                if is_thread {
                    self.cut_off
                        .drain(..)
                        .for_each(|task| self.states[task.index()].cut_off = false);
                }
            }
            Action::Return | Action::Enter => {}
        }
    }

    /// Makes `task` the innermost run although its start was not seen.
    fn resume(&mut self, task: TaskId, at: Cycles, sink: &mut impl Sink) {
        let continues = std::mem::take(&mut task.slot(&mut self.states).cut_off);
        self.push(task, Run { continues, ..Run::begin(at, Edge::Open) }, sink);
    }

    /// The stack was wrong, and nobody can say since when: only what came before stands.
    fn repair(&mut self, now: Cycles, sink: &mut impl Sink) {
        if !self.stack.is_empty() {
            self.contradictions += u64::from(!self.in_gap());
            self.forget(self.since.min(now), sink);
        }
    }

    #[inline]
    fn push(&mut self, task: TaskId, run: Run, sink: &mut impl Sink) {
        self.switch(run.span.start, sink);
        self.states[task.index()].active = true;
        self.stack.push(Frame { task, run });
    }

    #[inline]
    fn pop(&mut self, now: Cycles, end: Edge, sink: &mut impl Sink) {
        self.switch(now, sink);
        let doubtful = self.in_gap();
        let Some(Frame { task, mut run }) = self.stack.pop() else { return };
        (run.span.end, run.end) = (now, end);
        self.states[task.index()].active = false;
        if let Some(below) = self.stack.last_mut() {
            below.run.preempted += run.span.len();
            below.run.inner_start_slack += run.start.slack().unwrap_or_default();
            below.run.inner_end_slack += run.end.slack().unwrap_or_default();
            let doubtful = doubtful && run.start == Edge::Open;
            sink.preemption(below.task, &Preemption { span: run.span, by: task, doubtful });
        }
        sink.run(task, &run);
    }

    /// Accounts for the time since the last change of context.
    #[inline]
    fn switch(&mut self, now: Cycles, sink: &mut impl Sink) {
        let span = Span::new(self.since, now);
        if now > self.since {
            match self.stack.last() {
                Some(_) if self.last_gap.is_some_and(|gap| span.start < gap.span.end) => {}
                Some(frame) => sink.busy(frame.task, span),
                None => sink.unknown(span),
            }
        }
        self.since = now;
    }

    fn in_gap(&self) -> bool {
        self.dating == Some(Dating::Unsure)
    }

    /// Ends every run at `at` with an open edge.
    fn forget(&mut self, at: Cycles, sink: &mut impl Sink) {
        self.epoch += 1;
        let at = at.max(self.since);
        while let Some(task) = self.stack.last().map(|frame| frame.task) {
            self.pop(at, Edge::Open, sink);
            if !std::mem::replace(&mut self.states[task.index()].cut_off, true) {
                self.cut_off.push(task);
            }
        }
        self.switch(at, sink);
    }

    fn gap(&mut self, mut gap: Gap, sink: &mut impl Sink) {
        self.forget(gap.span.start, sink);
        self.since = self.since.max(gap.span.end);
        self.extent.end = self.extent.end.max(gap.span.end);
        gap.span = gap.span.within(Span::new(self.extent.start, Cycles::MAX));
        if let Some(last) = self.last_gap {
            // Several losses between the same two timestamps are one gap.
            let is_repeat = gap.cause == last.cause || gap.span.end < last.span.end;
            if gap.span.end <= last.span.end && is_repeat {
                return;
            }
            gap.span = gap.span.within(Span::new(last.span.end, Cycles::MAX));
        }
        self.last_gap = Some(gap);
        sink.gap(&gap);
    }
}
