//! A core with an NVIC that runs the workload as RTIC would, and remembers what really happened.

use std::collections::VecDeque;

use swoscope_decoder::Cycles;

use super::itm::{ExceptionStep, Itm};
use super::rtt::{RecordKind, Rtt, Timer};
use super::workload::{self, Step, Task, Workload};

const ENTRY_CYCLES: u64 = 12;
const TAIL_CHAIN_CYCLES: u64 = 6;
const RETURN_CYCLES: u64 = 10;
const STORE_CYCLES: u64 = 4;
/// What a dispatcher spends on either side of a poll.
const DISPATCH_CYCLES: u64 = 28;

/// A run as it really happened on the simulated board.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrueRun {
    /// The task's name. A dispatcher goes by its interrupt's.
    pub task: &'static str,
    /// The handler, or `None` for a poll of an async task.
    pub exception: Option<swoscope_decoder::Exception>,
    /// When firmware marked it as ready, if it did.
    pub ready: Option<Cycles>,
    /// When it started.
    pub start: Cycles,
    /// When it ended.
    pub end: Cycles,
    /// The time for which it had the core. A dispatcher's polls count as theirs, not as its own.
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

#[derive(Debug)]
struct Frame {
    task: Task,
    steps: VecDeque<Step>,
    run: TrueRun,
}

#[derive(Debug)]
pub(super) struct Cpu {
    pub(super) now: u64,
    pub(super) idle_cycles: u64,
    pub(super) truth: Option<Vec<TrueRun>>,
    pub(super) rtt: Option<Rtt>,
    workload: Workload,
    /// Handlers, and above a dispatcher the task that it polls.
    stack: Vec<Frame>,
    /// The tasks that wait to run, each with the time of its first ready mark.
    pending: Vec<(Task, Option<Cycles>)>,
    /// BASEPRI, as a priority.
    ceiling: u32,
    /// A handler has just exited, and the core has yet to return or to chain into another.
    is_leaving: bool,
}

impl Cpu {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            now: 0,
            idle_cycles: 0,
            truth: None,
            rtt: Some(Rtt::new(Timer::CYCLE_COUNTER, true)),
            workload: Workload::new(seed),
            stack: Vec::new(),
            pending: Vec::new(),
            ceiling: 0,
            is_leaving: false,
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.stack.is_empty()
    }

    pub(super) fn reset(&mut self) {
        self.stack.clear();
        self.pending.clear();
        self.ceiling = 0;
        self.is_leaving = false;
        self.workload.boot(self.now);
        self.rtt = self.rtt.as_ref().map(|rtt| Rtt::new(rtt.timer, rtt.has_marks));
    }

    /// It may overshoot by the few cycles of a step that cannot be split.
    pub(super) fn run_until(&mut self, limit: u64, itm: &mut Itm) {
        while self.now < limit {
            while let Some(task) = self.workload.take_interrupt(self.now) {
                self.pend(task, None);
            }
            let is_leaving = std::mem::take(&mut self.is_leaving);
            if let Some(task) = self.preempting() {
                self.now += if is_leaving { TAIL_CHAIN_CYCLES } else { ENTRY_CYCLES };
                if let Some(below) = self.stack.last_mut() {
                    below.run.preemptions += 1;
                }
                itm.exception(self.now, task.info().exception, ExceptionStep::Enter);
                self.start(task);
            } else if is_leaving {
                self.now += RETURN_CYCLES;
                let resumed = self.stack.last().map_or(0, |frame| frame.task.info().exception);
                itm.exception(self.now, resumed, ExceptionStep::Return);
            } else {
                self.step(limit.min(self.workload.next_interrupt()), itm);
            }
        }
    }

    fn pend(&mut self, task: Task, ready: Option<Cycles>) {
        if self.pending.iter().all(|&(waiting, _)| waiting != task) {
            self.pending.push((task, ready));
        }
    }

    fn preempting(&self) -> Option<Task> {
        let level =
            self.stack.last().map_or(0, |frame| frame.task.info().priority).max(self.ceiling);
        let handlers = self.pending.iter().map(|(task, _)| task.dispatcher().unwrap_or(*task));
        let urgency =
            |task: &Task| (task.info().priority, std::cmp::Reverse(task.info().exception));
        handlers.max_by_key(urgency).filter(|task| task.info().priority > level)
    }

    fn start(&mut self, task: Task) {
        let waited = self.pending.iter().position(|&(waiting, _)| waiting == task);
        let info = task.info();
        let now = Cycles(self.now);
        let run = TrueRun {
            task: info.name,
            exception: task
                .dispatcher()
                .is_none()
                .then_some(swoscope_decoder::Exception(info.exception)),
            ready: waited.and_then(|index| self.pending.remove(index).1),
            start: now,
            end: now,
            execution: Cycles::ZERO,
            preemptions: 0,
        };
        let steps = if task.is_dispatcher() {
            [Step::Work(DISPATCH_CYCLES)].into()
        } else {
            self.workload.body(task)
        };
        self.stack.push(Frame { task, steps, run });
        self.mark_edge(task, RecordKind::TaskBegin);
    }

    /// Over RTT every task is marked, but not the dispatcher.
    fn mark_edge(&mut self, task: Task, kind: RecordKind) {
        if let Some(rtt) = &mut self.rtt
            && !task.is_dispatcher()
        {
            rtt.mark(self.now, kind, task.dispatcher().map(|_| task.mark()), task.info().exception);
        }
    }

    fn step(&mut self, horizon: u64, itm: &mut Itm) {
        itm.set_pc(self.now, self.stack.last().map(|frame| frame.task.pc(frame.steps.len())));
        let Some(frame) = self.stack.last_mut() else {
            self.idle_cycles += horizon - self.now;
            self.now = horizon;
            return;
        };
        let task = frame.task;
        let step = frame.steps.pop_front();
        if let Some(Step::Work(cycles)) = step {
            let done = cycles.min(horizon - self.now);
            if done < cycles {
                frame.steps.push_front(Step::Work(cycles - done));
            }
            self.now += done;
            return;
        }

        self.now += STORE_CYCLES;
        if let Some(rtt) = &mut self.rtt {
            let mut mark = |kind, id| rtt.mark(self.now, kind, Some(id), task.info().exception);
            match step {
                Some(Step::Ready(other)) => mark(RecordKind::Ready, other.mark()),
                Some(Step::Lock) => mark(RecordKind::Begin, workload::SETPOINT_MARK),
                Some(Step::Unlock) => mark(RecordKind::End, workload::SETPOINT_MARK),
                Some(Step::Log(byte)) => rtt.log(byte),
                _ => {}
            }
        }
        let mut mark = |port, id| itm.stimulus(self.now, port, id);
        match step {
            Some(Step::Log(byte)) => mark(0, byte),
            Some(Step::Ready(other)) => {
                mark(workload::READY_PORT, other.mark());
                self.pend(other, Some(Cycles(self.now)));
            }
            Some(Step::Lock) => {
                self.ceiling = workload::SETPOINT_CEILING;
                mark(workload::BEGIN_PORT, workload::SETPOINT_MARK);
            }
            Some(Step::Unlock) => {
                mark(workload::END_PORT, workload::SETPOINT_MARK);
                self.ceiling = 0;
            }
            Some(Step::Access(access)) => itm.access(self.now, access),
            Some(Step::Work(_)) => {}
            None => match self
                .pending
                .iter()
                .map(|&(waiting, _)| waiting)
                .find(|t| t.dispatcher() == Some(task))
            {
                Some(polled) => {
                    frame.steps.push_back(Step::Work(DISPATCH_CYCLES));
                    mark(workload::BEGIN_PORT, polled.mark());
                    self.start(polled);
                }
                None if task.dispatcher().is_some() => {
                    mark(workload::END_PORT, task.mark());
                    self.finish();
                }
                None => {
                    itm.exception(self.now, task.info().exception, ExceptionStep::Exit);
                    self.is_leaving = true;
                    self.finish();
                }
            },
        }
    }

    fn finish(&mut self) {
        let Some(Frame { task, mut run, .. }) = self.stack.pop() else { return };
        self.mark_edge(task, RecordKind::TaskEnd);
        // Until a run ends, its `execution` holds the time that others took from it.
        run.end = Cycles(self.now);
        run.execution = run.end - run.start - run.execution;
        if let Some(below) = self.stack.last_mut() {
            below.run.execution += run.end - run.start;
        }
        if let Some(truth) = &mut self.truth {
            truth.push(run);
        }
    }
}
