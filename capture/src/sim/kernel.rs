//! The threads of an imitated kernel: which are ready, and which has thread mode.

use std::collections::VecDeque;

use super::dwt::DataAccess;
use super::workloads::{CURRENT_THREAD, Step, Task};

/// The control block of the idle thread. The others follow it, by priority.
const IDLE_BLOCK: u32 = 0x2000_1000;
const BLOCK_BYTES: u32 = 0x100;

pub(super) struct Thread {
    pub(super) task: Task,
    pub(super) steps: VecDeque<Step>,
}

#[derive(Default)]
pub(super) struct Kernel {
    /// `None` is the idle thread.
    pub(super) current: Option<Thread>,
    ready: Vec<Thread>,
}

impl Kernel {
    /// Returns whether it is to preempt the current one. One that is awake already is left as it is.
    pub(super) fn wake(&mut self, thread: Thread) -> bool {
        let task = thread.task;
        if self.ready.iter().chain(&self.current).any(|awake| awake.task == task) {
            return false;
        }
        self.ready.push(thread);
        self.current.as_ref().is_none_or(|current| current.task.priority < task.priority)
    }

    /// Picks the most urgent thread, and returns the store that says so.
    pub(super) fn switch(&mut self) -> DataAccess {
        self.ready.extend(self.current.take());
        self.ready.sort_by_key(|thread| thread.task.priority);
        self.current = self.ready.pop();
        let priority = self.current.as_ref().map_or(0, |thread| thread.task.priority);
        DataAccess {
            address: CURRENT_THREAD,
            is_write: true,
            value: IDLE_BLOCK + BLOCK_BYTES * priority,
        }
    }
}
