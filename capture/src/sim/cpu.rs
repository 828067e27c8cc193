//! A core with an NVIC that runs a workload, and remembers what really happened.

use std::collections::VecDeque;

use swoscope_decoder::Cycles;

use super::executor::Executor;
use super::itm::{ExceptionStep, Itm};
use super::kernel::{Kernel, Thread};
use super::recorder::{self, Hook, Recorder};
use super::rtt::{RecordKind, Rtt, Timer};
use super::workloads::{Firmware, IDLE_PC, Role, Step, Task, Workload};

const READY_PORT: u8 = 29;
const BEGIN_PORT: u8 = 30;
const END_PORT: u8 = 31;
const PENDSV: u16 = 14;
const ENTRY_CYCLES: u64 = 12;
const TAIL_CHAIN_CYCLES: u64 = 6;
const RETURN_CYCLES: u64 = 10;
const STORE_CYCLES: u64 = 4;
/// Between a kernel's stores to its lists. The workloads' own times include that, unless it shows.
const STORE_SPACING_CYCLES: u64 = 16;
/// What a dispatcher spends on either side of a poll.
const DISPATCH_CYCLES: u64 = 28;

/// A run as it really happened on the simulated board.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrueRun {
    /// The task's name. A dispatcher goes by its interrupt's.
    pub task: &'static str,
    /// The handler, or `None` for a poll of an async task and for a slice of a thread.
    pub exception: Option<swoscope_decoder::Exception>,
    /// When firmware marked it as ready or put it into a run queue, if it did.
    pub ready: Option<Cycles>,
    /// When it started.
    pub start: Cycles,
    /// When it ended.
    pub end: Cycles,
    /// The time for which it had the core. A dispatcher's polls count as theirs, not as its own.
    /// Handlers count towards a thread's slice, and towards a poll in thread mode.
    pub execution: Cycles,
    /// The handlers that started directly on top of it.
    pub preemptions: u32,
}

impl TrueRun {
    pub(super) fn counted_from(&self, origin: u64) -> Option<Self> {
        let shift = |time: Cycles| time.0.checked_sub(origin).map(Cycles);
        Some(Self {
            ready: self.ready.and_then(shift),
            start: shift(self.start)?,
            end: shift(self.end)?,
            ..self.clone()
        })
    }
}

struct Frame {
    task: Task,
    steps: VecDeque<Step>,
    run: TrueRun,
}

pub(super) struct Cpu {
    pub(super) now: u64,
    pub(super) slept_cycles: u64,
    pub(super) truth: Option<Vec<TrueRun>>,
    pub(super) rtt: Option<Rtt>,
    pub(super) recorder: Option<Recorder>,
    sleeps: bool,
    tasks: Vec<Task>,
    pub(super) firmware: Box<dyn Firmware>,
    /// Handlers, and above a dispatcher the task that it polls.
    stack: Vec<Frame>,
    kernel: Kernel,
    executor: Option<Executor>,
    /// The tasks that wait to run, each with the time of its first ready mark.
    pending: Vec<(Task, Option<Cycles>)>,
    /// What firmware has set off, and when that is due.
    raised: Vec<(u64, Task)>,
    /// BASEPRI, as a priority.
    ceiling: u32,
    /// A handler has just exited, and the core has yet to return or to chain into another.
    is_leaving: bool,
}

impl Cpu {
    pub(super) fn new(workload: Workload, seed: u64) -> Self {
        Self {
            now: 0,
            slept_cycles: 0,
            truth: None,
            rtt: (workload == Workload::Demo).then(|| Rtt::new(Timer::CYCLE_COUNTER, true)),
            recorder: None,
            sleeps: workload.sleeps(),
            tasks: workload.tasks(),
            firmware: workload.start(seed),
            stack: Vec::new(),
            kernel: Kernel::default(),
            executor: (workload == Workload::Embassy).then(Executor::default),
            pending: Vec::new(),
            raised: Vec::new(),
            ceiling: 0,
            is_leaving: false,
        }
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.sleeps && self.stack.is_empty() && self.kernel.current.is_none()
    }

    pub(super) fn active_exception(&self) -> u16 {
        self.stack.last().map_or(0, |frame| frame.task.exception)
    }

    pub(super) fn pc(&self) -> u32 {
        match (self.stack.last(), &self.kernel.current) {
            (Some(Frame { task, steps, .. }), _) | (None, Some(Thread { task, steps })) => {
                task.pc(steps.len())
            }
            (None, None) => IDLE_PC,
        }
    }

    pub(super) fn reset(&mut self) {
        self.stack.clear();
        self.kernel = Kernel::default();
        self.executor = self.executor.take().map(|_| Executor::default());
        self.pending.clear();
        self.raised.clear();
        self.ceiling = 0;
        self.is_leaving = false;
        self.firmware.boot(self.now);
        self.rtt = self.rtt.as_ref().map(|rtt| Rtt::new(rtt.timer, rtt.has_marks));
        if let Some(recorder) = &mut self.recorder {
            recorder.boot();
        }
    }

    /// It may overshoot by the few cycles of a step that cannot be split.
    pub(super) fn run_until(&mut self, limit: u64, itm: &mut Itm) {
        while self.now < limit {
            while let Some(task) =
                self.firmware.take_interrupt(self.now).or_else(|| self.take_raised())
            {
                self.pend(task, None);
            }
            for (place, store) in (0..).zip(self.kernel.stores.drain(..)) {
                self.now +=
                    if place > 0 && itm.is_watching(store) { STORE_SPACING_CYCLES } else { 0 };
                itm.access(self.now, store);
            }
            self.call_hooks(itm);
            let is_leaving = std::mem::take(&mut self.is_leaving);
            if let Some(task) = self.preempting() {
                self.now += if is_leaving { TAIL_CHAIN_CYCLES } else { ENTRY_CYCLES };
                if let Some(below) = self.stack.last_mut() {
                    below.run.preemptions += 1;
                }
                itm.exception(self.now, task.exception, ExceptionStep::Enter);
                self.now += if self.is_wrapped(task) { recorder::PROLOGUE_CYCLES } else { 0 };
                self.start(task);
            } else if is_leaving {
                self.now += RETURN_CYCLES;
                itm.exception(self.now, self.active_exception(), ExceptionStep::Return);
            } else {
                let due = self.raised.iter().map(|&(at, _)| at);
                let horizon = due.fold(limit.min(self.firmware.next_interrupt()), u64::min);
                self.step(horizon.max(self.now), itm);
            }
        }
    }

    fn is_wrapped(&self, task: Task) -> bool {
        self.recorder.is_some() && task.role != Role::Async && task.exception != PENDSV
    }

    fn call_hooks(&mut self, itm: &mut Itm) {
        for (hook, subject) in self.kernel.hooks.drain(..) {
            if let Some(recorder) = &mut self.recorder {
                recorder.mark(self.now, hook, subject, self.stack.is_empty(), itm);
                self.now += recorder::MARK_CYCLES;
            }
        }
    }

    /// A mark goes to the recorder where there is one.
    fn send_mark(&mut self, port: u8, id: u8, itm: &mut Itm) {
        let Some(recorder) = &mut self.recorder else { return itm.stimulus(self.now, port, id) };
        let hook = [Hook::Ready, Hook::Begin, Hook::End][usize::from(port - READY_PORT)];
        self.now += recorder::MARK_CYCLES;
        recorder.mark(self.now, hook, id.into(), self.stack.is_empty(), itm);
    }

    fn take_raised(&mut self) -> Option<Task> {
        let index = self.raised.iter().position(|&(at, _)| at <= self.now)?;
        Some(self.raised.remove(index).1)
    }

    fn pend(&mut self, task: Task, ready: Option<Cycles>) {
        if task.role == Role::Thread {
            if self.kernel.wake(Thread { task, steps: self.firmware.body(task) }) {
                self.ask_for_switch();
            }
        } else if let (Role::Polled, Some(executor)) = (task.role, &mut self.executor) {
            let stores = executor.wake(task, self.now);
            let is_queued = stores.len() > 1;
            self.kernel.hooks.extend(is_queued.then_some((Hook::TaskWoken, task.header())));
            self.kernel.stores.extend(stores);
        } else if self.pending.iter().all(|&(waiting, _)| waiting != task) {
            self.pending.push((task, ready));
        }
    }

    fn ask_for_switch(&mut self) {
        if let Some(handler) = self.handler_of(PENDSV) {
            self.pend(handler, None);
        }
    }

    fn handler_of(&self, exception: u16) -> Option<Task> {
        let is_it = |task: &Task| task.exception == exception && task.role != Role::Async;
        self.tasks.iter().copied().find(is_it)
    }

    fn preempting(&self) -> Option<Task> {
        let level = self.stack.last().map_or(0, |frame| frame.task.priority).max(self.ceiling);
        let urgent = self.pending.iter().map(|(task, _)| task).filter(|task| task.priority > level);
        let first = urgent.max_by_key(|task| (task.priority, std::cmp::Reverse(task.exception)))?;
        self.handler_of(first.exception)
    }

    fn start(&mut self, task: Task) {
        let waited = self.pending.iter().position(|&(waiting, _)| waiting == task);
        let now = Cycles(self.now);
        let run = TrueRun {
            task: task.name,
            exception: (task.role != Role::Async)
                .then_some(swoscope_decoder::Exception(task.exception)),
            ready: waited.and_then(|index| self.pending.remove(index).1),
            start: now,
            end: now,
            execution: Cycles::ZERO,
            preemptions: 0,
        };
        let steps = if task.role == Role::Dispatcher {
            [Step::Work(DISPATCH_CYCLES)].into()
        } else {
            self.firmware.body(task)
        };
        self.stack.push(Frame { task, steps, run });
        self.mark_edge(task, RecordKind::TaskBegin);
    }

    /// Over RTT every task is marked, but not the dispatcher.
    fn mark_edge(&mut self, task: Task, kind: RecordKind) {
        if let Some(rtt) = &mut self.rtt
            && task.role != Role::Dispatcher
        {
            let id = if task.role == Role::Async { task.mark } else { None };
            rtt.mark(self.now, kind, id, task.exception);
        }
    }

    fn step(&mut self, horizon: u64, itm: &mut Itm) {
        if let Some(executor) = &mut self.executor
            && self.stack.is_empty()
            && self.kernel.current.is_none()
        {
            self.kernel.current = executor.next(&mut *self.firmware);
        }
        itm.set_pc(self.now, (!self.is_asleep()).then(|| self.pc()));
        let (task, steps) = match (self.stack.last_mut(), &mut self.kernel.current) {
            (Some(Frame { task, steps, .. }), _) | (None, Some(Thread { task, steps })) => {
                (*task, steps)
            }
            (None, None) => {
                self.slept_cycles += if self.sleeps { horizon - self.now } else { 0 };
                self.now = horizon;
                return;
            }
        };
        match steps.pop_front() {
            Some(Step::Work(cycles)) => {
                let done = cycles.min(horizon - self.now);
                if done < cycles {
                    steps.push_front(Step::Work(cycles - done));
                }
                self.now += done;
            }
            Some(step) => self.store(step, itm),
            None => self.end_body(task, itm),
        }
    }

    fn store(&mut self, step: Step, itm: &mut Itm) {
        self.now += STORE_CYCLES;
        match step {
            Step::Work(_) => {}
            Step::Log(byte) => {
                itm.stimulus(self.now, 0, byte);
                if let Some(rtt) = self.rtt.as_mut()
                    && itm.config.ports == 0
                {
                    rtt.log(byte);
                }
            }
            Step::Ready(other) => {
                self.mark(READY_PORT, RecordKind::Ready, other.mark.unwrap_or(0), itm);
                self.pend(other, Some(Cycles(self.now)));
            }
            Step::Raise(other, delay) => self.raised.push((self.now + delay, other)),
            Step::Switch => {
                itm.access(self.now, self.kernel.switch());
                let slice = self.kernel.end_slice(self.now);
                if let Some(truth) = &mut self.truth {
                    truth.extend(slice);
                }
                self.call_hooks(itm);
            }
            Step::TakeBatch => {
                self.kernel.stores.extend(self.executor.as_mut().map(Executor::take_batch))
            }
            Step::BeginPoll => {
                self.kernel
                    .stores
                    .extend(self.executor.as_mut().and_then(|it| it.begin_poll(self.now)));
                self.kernel.hooks.extend(
                    self.kernel.current.as_ref().map(|it| (Hook::PollBegin, it.task.header())),
                );
                self.call_hooks(itm);
            }
            Step::Lock(lock) => {
                self.ceiling = lock.ceiling;
                self.mark(BEGIN_PORT, RecordKind::Begin, lock.mark, itm);
            }
            Step::Unlock(lock) => {
                self.mark(END_PORT, RecordKind::End, lock.mark, itm);
                self.ceiling = 0;
            }
            Step::Access(access) => itm.access(self.now, access),
        }
    }

    fn mark(&mut self, port: u8, kind: RecordKind, id: u8, itm: &mut Itm) {
        self.send_mark(port, id, itm);
        let exception = self.active_exception();
        if let Some(rtt) = &mut self.rtt {
            rtt.mark(self.now, kind, Some(id), exception);
        }
    }

    /// The task has no steps left.
    fn end_body(&mut self, task: Task, itm: &mut Itm) {
        self.now += STORE_CYCLES;
        let mut waiting = self.pending.iter().map(|&(waiting, _)| waiting);
        let polled =
            waiting.find(|other| other.role == Role::Async && other.exception == task.exception);
        match (task.role, polled, self.stack.last_mut()) {
            (Role::Dispatcher, Some(polled), Some(frame)) => {
                frame.steps.push_back(Step::Work(DISPATCH_CYCLES));
                self.send_mark(BEGIN_PORT, polled.mark.unwrap_or(0), itm);
                self.start(polled);
            }
            (Role::Async, ..) => {
                self.send_mark(END_PORT, task.mark.unwrap_or(0), itm);
                self.finish(itm);
            }
            (Role::Thread, ..) => {
                self.kernel.block();
                self.ask_for_switch();
            }
            (Role::Polled, ..) => {
                self.kernel.current = None;
                let poll = self.executor.as_mut().and_then(|executor| executor.end_poll(self.now));
                self.kernel.hooks.extend(poll.as_ref().map(|_| (Hook::PollEnd, task.header())));
                self.call_hooks(itm);
                if let Some(truth) = &mut self.truth {
                    truth.extend(poll);
                }
            }
            _ => {
                if let Some(executor) = &mut self.executor {
                    executor.note_interrupt();
                }
                itm.exception(self.now, task.exception, ExceptionStep::Exit);
                self.is_leaving = true;
                self.finish(itm);
            }
        }
    }

    fn finish(&mut self, itm: &mut Itm) {
        let Some(Frame { task, mut run, .. }) = self.stack.pop() else { return };
        self.mark_edge(task, RecordKind::TaskEnd);
        // Until a run ends, its `execution` holds the time that others took from it.
        run.end = Cycles(self.now);
        run.execution = run.end - run.start - run.execution;
        if let Some(below) = self.stack.last_mut() {
            below.run.execution += run.end - run.start;
        }
        if self.is_wrapped(task)
            && let Some(recorder) = &mut self.recorder
        {
            recorder.run(run.start.0..self.now, task.exception, self.stack.is_empty(), itm);
            self.now += recorder::EPILOGUE_CYCLES;
        }
        if let Some(truth) = &mut self.truth {
            truth.push(run);
        }
    }
}
