//! An imitation of Embassy's executor in thread mode: its run queue, its tasks' flags, and the core's
//! event register, by which it sleeps.

use std::collections::VecDeque;

use swoscope_decoder::Cycles;

use super::TrueRun;
use super::dwt::DataAccess;
use super::kernel::Thread;
use super::workloads::{Firmware, Role, Step, Task};

/// It lives on the main stack, and starts with the head of its queue.
const EXECUTOR: u32 = 0x2001_ff00;
/// Once round its loop, and from one task of a batch to the next.
const LOOP_CYCLES: u64 = 14;
const NEXT_TASK_CYCLES: u64 = 9;

/// The words by which each task leads to the executor.
pub(super) fn memory(tasks: &[Task]) -> Vec<(u32, u32)> {
    let polled = tasks.iter().filter(|task| task.role == Role::Polled);
    polled.flat_map(|task| [(task.header() + 8, EXECUTOR), (EXECUTOR + 4, u32::MAX)]).collect()
}

fn flag(task: Task, value: u32) -> DataAccess {
    DataAccess { bytes: 1, ..DataAccess::store(task.header() + 1, value) }
}

#[derive(Default)]
pub(super) struct Executor {
    /// In these two, the newest is last, and each has the time of its wake.
    queue: Vec<(Task, u64)>,
    batch: Vec<(Task, u64)>,
    has_event: bool,
    is_sleeping: bool,
    poll: Option<TrueRun>,
}

impl Executor {
    /// Returns the stores that it takes.
    pub(super) fn wake(&mut self, task: Task, now: u64) -> Vec<DataAccess> {
        if self.queue.iter().chain(&self.batch).any(|&(queued, _)| queued == task) {
            return vec![flag(task, 1)];
        }
        self.has_event |= self.queue.is_empty();
        self.queue.push((task, now));
        vec![flag(task, 1), DataAccess::store(EXECUTOR, task.header())]
    }

    /// A return from a handler sets the event register.
    pub(super) fn note_interrupt(&mut self) {
        self.has_event = true;
    }

    /// What thread mode does next. `None` is sleep.
    pub(super) fn next(&mut self, firmware: &mut dyn Firmware) -> Option<Thread> {
        if let Some(&(task, _)) = self.batch.last() {
            let mut steps = VecDeque::from([Step::Work(NEXT_TASK_CYCLES), Step::BeginPoll]);
            steps.extend(firmware.body(task));
            return Some(Thread { task, steps });
        }
        if !self.has_event {
            self.is_sleeping = true;
            return None;
        }
        // A WFE that finds the register set clears it. One that slept was ended by the interrupt.
        self.has_event = std::mem::take(&mut self.is_sleeping);
        let steps = [Step::Work(LOOP_CYCLES), Step::TakeBatch].into();
        Some(Thread { task: Task::EXECUTOR, steps })
    }

    pub(super) fn take_batch(&mut self) -> DataAccess {
        self.batch = std::mem::take(&mut self.queue);
        DataAccess::store(EXECUTOR, 0)
    }

    pub(super) fn begin_poll(&mut self, now: u64) -> Option<DataAccess> {
        let (task, woken) = self.batch.pop()?;
        self.poll = Some(TrueRun {
            task: task.name,
            exception: None,
            ready: Some(Cycles(woken)),
            start: Cycles(now),
            end: Cycles(now),
            execution: Cycles::ZERO,
            preemptions: 0,
        });
        Some(flag(task, 0))
    }

    pub(super) fn end_poll(&mut self, now: u64) -> Option<TrueRun> {
        let poll = self.poll.take()?;
        Some(TrueRun { end: Cycles(now), execution: Cycles(now) - poll.start, ..poll })
    }
}
