//! Follows the stack of active tasks, and forgets it whenever the stream stops vouching for it.

mod marks;

use std::collections::VecDeque;

use swoscope_capture::Setup;
use swoscope_decoder::{Action, Cycles, Dating, Event, EventKind, Exception};

use super::log::Log;
use super::{
    Certainty, Edge, Gap, Origin, Preemption, Ready, Run, Signals, Sink, Span, TaskId, TaskKind,
    Tasks,
};

#[derive(Clone, Copy, Debug)]
struct Frame {
    task: TaskId,
    run: Run,
}

/// A span or a lock that is open in the frame at `depth`, counted from 1.
#[derive(Clone, Copy, Debug)]
struct Region {
    task: TaskId,
    run: Run,
    depth: usize,
    recursion: u32,
}

#[derive(Clone, Debug, Default)]
struct TaskState {
    active: bool,
    /// The `epoch` in which it last started.
    started_in: Option<u64>,
    /// A loss cut its last run off, so what is seen of it next may be the same run.
    cut_off: bool,
    /// The ready marks that no run has answered yet.
    ready: VecDeque<Ready>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Nesting {
    pub(crate) tasks: Tasks,
    pub(crate) signals: Signals,
    log: Log,
    /// The runs known to be active, innermost last. Empty means unknown, never idle.
    stack: Vec<Frame>,
    regions: Vec<Region>,
    states: Vec<TaskState>,
    cut_off: Vec<TaskId>,
    /// When the innermost run got the core, or when it became unknown who has it.
    since: Cycles,
    /// Counts losses, so that no period spans one.
    epoch: u64,
    /// A ready mark may have been lost, and thread mode has not run since.
    may_hide_ready: bool,
    /// Until then, exception trace may not be on yet.
    has_exceptions: bool,
    /// Exceptions come from RTT marks, so a handler without one is not seen.
    is_rtt: bool,
    /// Whether the latest events lie in a gap or have no time.
    dating: Option<Dating>,
    last_gap: Option<Gap>,
    extent: Span,
    is_timed: bool,
    is_exact: bool,
    is_finished: bool,
    /// Packets that contradicted the stack although no loss was reported.
    pub(crate) contradictions: u64,
    /// Those of them in which thread mode was entered anew, as after a reset, with nothing lost.
    pub(crate) restarts: u64,
    /// Marks and code addresses that the firmware's names do not have.
    pub(crate) unknown_marks: u64,
    pub(crate) foreign_addresses: u64,
    pub(crate) marks: u64,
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

    /// The runs that have not ended, drawn up to the latest event, and what is on top of each.
    pub(crate) fn open_runs(&self) -> impl Iterator<Item = (TaskId, Run, Option<Preemption>)> {
        let frames =
            self.stack.iter().enumerate().map(|(index, frame)| (frame.task, frame.run, index + 1));
        let regions = self.regions.iter().map(|region| (region.task, region.run, region.depth));
        frames.chain(regions).map(|(task, run, depth)| {
            let until_now = |run: &Run| Span::new(run.span.start, self.extent.end);
            let above = self
                .stack
                .get(depth)
                .map(|above| self.preemption(above.task, until_now(&above.run), false));
            (task, Run { span: until_now(&run), ..run }, above)
        })
    }

    /// Who has had the core since the last change of context, if that is known, and for how long.
    pub(crate) fn current(&self) -> (Option<TaskId>, Span) {
        (self.innermost(), Span::new(self.since.min(self.extent.end), self.extent.end))
    }

    /// About how much memory a clone takes. It shares the tasks and their names.
    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.states[..]) + size_of_val(&self.stack[..]) + 1024
    }

    pub(crate) fn describe(&mut self, setup: &Setup, sink: &mut impl Sink) {
        sink.setup(setup);
        // Runs that began under other marks would never see their ends.
        if setup.names.marks != self.tasks.names.marks && self.dating.is_some() {
            self.forget(self.extent.end, sink);
        }
        self.tasks.describe(setup);
        self.is_rtt = setup.decoding.is_rtt;
        let now = self.extent().end;
        self.signals.describe(setup, now);
        sink.settle(self);
    }

    pub(crate) fn ingest(&mut self, events: &[Event], sink: &mut impl Sink) {
        sink.events(events);
        for event in events {
            // Late events belong with exact ones: both are on the clock.
            let dating = if event.dating == Dating::Late { Dating::Exact } else { event.dating };
            // RTT text has no time of its own, which says nothing about the events around it.
            if self.dating != Some(dating) && !(dating == Dating::Unsure && is_text(event)) {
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
                _ => match self.tasks.names.mark_in(event) {
                    Some((byte, action)) => self.mark(event, byte, action, sink),
                    None => self.data(event, sink),
                },
            }
            self.extent.end = self.extent.end.max(event.cycles);
            self.events += u64::from(event.kind != EventKind::Tick);
        }
        self.is_exact = events
            .iter()
            .rfind(|event| !is_text(event))
            .map_or(self.is_exact, |event| event.dating == Dating::Exact);
        sink.settle(self);
    }

    /// The trace has ended, so what is still running has no known end.
    pub(crate) fn finish(&mut self, sink: &mut impl Sink) {
        sink.finish();
        self.forget(self.extent.end, sink);
        self.log.end_lines("", sink);
        self.is_finished = true;
        sink.settle(self);
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Whether the latest event has an exact time, so that the stack is as it is at the end.
    pub(crate) fn is_exact(&self) -> bool {
        self.is_exact
    }

    fn innermost(&self) -> Option<TaskId> {
        self.stack.last().map(|frame| frame.task)
    }

    fn data(&mut self, event: &Event, sink: &mut impl Sink) {
        // Inside a gap the stack is only a guess.
        let is_known = self.last_gap.is_none_or(|gap| event.cycles >= gap.span.end);
        self.signals.samples(
            event,
            self.innermost().filter(|_| is_known),
            |signal, origin, sample| {
                self.foreign_addresses +=
                    u64::from(sample.pc.is_some_and(|pc| self.tasks.names.is_foreign_code(pc)));
                sink.sample(signal, origin, sample);
                if let Origin::Port(port) = origin
                    && sink.wants_lines()
                {
                    self.log.push(port, sample, sink);
                }
            },
        );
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

    #[inline(always)]
    fn exception(
        &mut self,
        event: &Event,
        number: Exception,
        action: Action,
        sink: &mut impl Sink,
    ) {
        let task = self.tasks.of_exception(number);
        self.has_exceptions = true;
        let (now, edge, is_thread) = (event.cycles, Edge::of(event), number == Exception::THREAD);
        match action {
            Action::Exit if is_thread => {}
            Action::Exit => self.end(task, now, edge, sink),
            Action::Enter if !is_thread => self.start(task, now, edge, sink),
            // Some chips report going back to thread mode as entering it.
            Action::Return | Action::Enter => {
                let mut handlers = self
                    .stack
                    .iter()
                    .rev()
                    .filter(|frame| self.tasks[frame.task].kind != TaskKind::Software);
                match handlers.next() {
                    Some(frame) if frame.task == task => {}
                    // Which of its tasks a dispatcher is in stays unknown until a mark says.
                    None if self.tasks[task].serves_marked || !self.stack.is_empty() => {}
                    _ => {
                        self.restarts += u64::from(
                            action == Action::Enter && !self.stack.is_empty() && !self.in_gap(),
                        );
                        self.repair(now, sink);
                        self.resume(task, now, sink);
                    }
                }
                if is_thread && self.may_hide_ready {
                    self.may_hide_ready = false;
                    self.cut_off
                        .drain(..)
                        .for_each(|task| self.states[task.index()].cut_off = false);
                }
            }
        }
    }

    #[inline(always)]
    fn start(&mut self, task: TaskId, now: Cycles, edge: Edge, sink: &mut impl Sink) {
        if task.slot(&mut self.states).active {
            self.repair(now, sink);
        }
        let run = self.new_run(task, now, edge);
        self.push(task, run, sink);
    }

    #[inline(always)]
    fn new_run(&mut self, task: TaskId, now: Cycles, edge: Edge) -> Run {
        let state = task.slot(&mut self.states);
        let follows = state.started_in.replace(self.epoch) == Some(self.epoch);
        state.cut_off = false;
        Run { follows, ready: state.ready.pop_front(), ..Run::begin(now, edge) }
    }

    #[inline(always)]
    fn end(&mut self, task: TaskId, now: Cycles, edge: Edge, sink: &mut impl Sink) {
        if self.innermost() != Some(task) {
            // With no loss since, it has been running for as long as nobody was known to.
            let was_unknown = self.stack.is_empty();
            self.repair(now, sink);
            self.resume(task, if was_unknown { self.since.min(now) } else { now }, sink);
        }
        if let Some(frame) =
            self.stack.last().filter(|_| self.tasks[task].serves_marked && !self.is_rtt)
        {
            self.drop_stale_ready_marks(task, frame.run.span.start);
        }
        self.pop(now, edge, sink);
    }

    /// Makes `task` the innermost run although its start was not seen.
    #[inline(never)]
    fn resume(&mut self, task: TaskId, at: Cycles, sink: &mut impl Sink) {
        let continues = std::mem::take(&mut task.slot(&mut self.states).cut_off);
        self.push(task, Run { continues, ..Run::begin(at, Edge::Open) }, sink);
    }

    /// The stack was wrong, and nobody can say since when: only what came before stands.
    #[cold]
    fn repair(&mut self, now: Cycles, sink: &mut impl Sink) {
        if !self.stack.is_empty() {
            self.contradictions += u64::from(!self.in_gap());
            // What went missing may have taken a part of the last timestamps with it.
            self.stack.iter_mut().for_each(|frame| frame.run.follows = false);
            self.forget(self.since.min(now), sink);
        }
    }

    #[inline(always)]
    fn push(&mut self, task: TaskId, run: Run, sink: &mut impl Sink) {
        self.switch(run.span.start, sink);
        self.states[task.index()].active = true;
        self.stack.push(Frame { task, run });
    }

    #[inline(always)]
    fn pop(&mut self, now: Cycles, end: Edge, sink: &mut impl Sink) {
        self.switch(now, sink);
        let depth = self.stack.len();
        while let Some(Region { task, run, .. }) =
            self.regions.pop_if(|region| region.depth == depth)
        {
            sink.run(task, &Run { span: Span::new(run.span.start, now), ..run });
            self.remember_cut(task);
        }
        let Some(Frame { task, mut run }) = self.stack.pop() else { return };
        (run.span.end, run.end) = (now, end);
        // A timestamp that an entry shares with its exit is exact only for the exit.
        if run.span.len().0 == 0 && run.certainty() == Certainty::Measured {
            run.start = Edge::Open;
        }
        self.states[task.index()].active = false;

        let preemption = self.preemption(task, run.span, self.in_gap() && run.start == Edge::Open);
        let mut charge = |victim, below: &mut Run| {
            below.preempted += run.span.len();
            below.inner_start_slack += run.start.slack().unwrap_or_default();
            below.inner_end_slack += run.end.slack().unwrap_or_default();
            sink.preemption(victim, &preemption);
        };
        self.stack.last_mut().into_iter().for_each(|frame| charge(frame.task, &mut frame.run));
        for region in self.regions.iter_mut().filter(|region| region.depth == depth - 1) {
            charge(region.task, &mut region.run);
        }
        sink.run(task, &run);
    }

    #[inline]
    fn preemption(&self, by: TaskId, span: Span, is_doubtful: bool) -> Preemption {
        Preemption { span, by, counts: !is_doubtful && self.tasks[by].kind != TaskKind::Software }
    }

    /// Accounts for the time since the last change of context.
    #[inline(always)]
    fn switch(&mut self, now: Cycles, sink: &mut impl Sink) {
        self.account(now, sink);
        self.since = now;
    }

    /// Tells `sink` who has had the core from the last change of context until `now`.
    #[inline(always)]
    pub(super) fn account(&self, now: Cycles, sink: &mut impl Sink) {
        let span = Span::new(self.since, now);
        if now > self.since {
            match self.stack.last() {
                Some(_) if self.last_gap.is_some_and(|gap| span.start < gap.span.end) => {}
                Some(frame) => {
                    sink.busy(frame.task, span);
                    let regions =
                        self.regions.iter().filter(|region| region.depth == self.stack.len());
                    regions.for_each(|region| sink.busy(region.task, span));
                }
                None => sink.unknown(span),
            }
        }
    }

    fn in_gap(&self) -> bool {
        self.dating == Some(Dating::Unsure)
    }

    fn remember_cut(&mut self, task: TaskId) {
        if !std::mem::replace(&mut self.states[task.index()].cut_off, true) {
            self.cut_off.push(task);
        }
    }

    /// Ends every run at `at` with an open edge.
    #[cold]
    fn forget(&mut self, at: Cycles, sink: &mut impl Sink) {
        (self.epoch, self.may_hide_ready) = (self.epoch + 1, true);
        self.states.iter_mut().for_each(|state| state.ready.clear());
        let at = at.max(self.since);
        while let Some(task) = self.innermost() {
            self.pop(at, Edge::Open, sink);
            self.remember_cut(task);
        }
        self.switch(at, sink);
    }

    #[cold]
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
        self.log.end_lines(" [gap]", sink);
        sink.gap(&gap);
    }
}

fn is_text(event: &Event) -> bool {
    matches!(event.kind, EventKind::Text { .. })
}
