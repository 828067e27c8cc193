//! The threads of an imitated kernel: which are ready, which has thread mode, and their memory.

use std::collections::VecDeque;

use swoscope_decoder::Cycles;

use super::TrueRun;
use super::dwt::DataAccess;
use super::recorder::Hook;
use super::workloads::{CURRENT_THREAD, LIST_BYTES, READY_LISTS, RX_QUEUE, Role, Step, Task};

/// The control block of the idle thread. The others follow it, by priority.
const IDLE_BLOCK: u32 = 0x2000_1000;
const BLOCK_BYTES: u32 = 0x100;
const FIRST_STACK: u32 = 0x2000_2000;
const STACK_BYTES: u32 = 0x400;
/// What a thread has used of its stack, for each step of its priority and one more.
const USED_STACK_BYTES: u32 = 0xc0;
const IDLE_NAME: &str = "IDLE";
const DELAYED_LIST: u32 = 0x2000_0300;
/// The thread of this name waits for a queue, and the others for a time.
const RECEIVER: &str = "parser";
const QUEUE: u32 = 0x2000_1800;
const QUEUE_RECEIVERS: u32 = QUEUE + 36;

/// The words of the control blocks and the stacks, as FreeRTOS lays them out.
pub(super) fn memory(tasks: &[Task]) -> Vec<(u32, u32)> {
    let threads = tasks.iter().filter(|task| task.role == Role::Thread);
    let mut threads: Vec<_> = threads.map(|task| (task.name, task.priority)).collect();
    if threads.is_empty() {
        return Vec::new();
    }
    threads.push((IDLE_NAME, 0));
    let mut words = vec![(RX_QUEUE, QUEUE), (QUEUE, QUEUE + 80)];
    for (name, priority) in threads {
        let block = IDLE_BLOCK + BLOCK_BYTES * priority;
        let stack = FIRST_STACK + STACK_BYTES * priority;
        words.extend([(block + 16, block), (block + 44, priority), (block + 48, stack)]);
        for (address, letters) in (block + 52..).step_by(4).zip(name.as_bytes().chunks(4)) {
            let word = letters.iter().rev().fold(0, |word, &letter| word << 8 | u32::from(letter));
            words.push((address, word));
        }
        let unused = stack..stack + STACK_BYTES - USED_STACK_BYTES * (priority + 1);
        words.extend(unused.step_by(4).map(|address| (address, 0xa5a5_a5a5)));
    }
    words
}

fn ready_list(task: Task) -> u32 {
    READY_LISTS + LIST_BYTES * task.priority
}

pub(super) struct Thread {
    pub(super) task: Task,
    pub(super) steps: VecDeque<Step>,
}

#[derive(Default)]
pub(super) struct Kernel {
    /// `None` is the idle thread.
    pub(super) current: Option<Thread>,
    ready: Vec<Thread>,
    /// The thread that was last switched in, and when.
    slice: Option<(&'static str, u64)>,
    /// What it has stored, and the comparators have yet to see.
    pub(super) stores: Vec<DataAccess>,
    /// The same for what its trace hooks would tell a recorder.
    pub(super) hooks: Vec<(Hook, u32)>,
}

impl Kernel {
    /// Returns whether it is to preempt the current one. One that is awake already is left as it is.
    pub(super) fn wake(&mut self, thread: Thread) -> bool {
        let task = thread.task;
        if self.ready.iter().chain(&self.current).any(|awake| awake.task == task) {
            return false;
        }
        self.ready.push(thread);
        self.move_to(task, 0, ready_list(task));
        self.current.as_ref().is_none_or(|current| current.task.priority < task.priority)
    }

    /// The current thread has done its work.
    pub(super) fn block(&mut self) {
        if let Some(thread) = self.current.take() {
            self.move_to(thread.task, QUEUE_RECEIVERS, DELAYED_LIST);
        }
    }

    /// A thread is in no list between two.
    fn move_to(&mut self, task: Task, event_list: u32, state_list: u32) {
        let block = IDLE_BLOCK + BLOCK_BYTES * task.priority;
        if task.name == RECEIVER {
            self.stores.push(DataAccess::store(block + 40, event_list));
        }
        self.hooks.push(match state_list {
            DELAYED_LIST if task.name == RECEIVER => (Hook::WaitsFor, event_list),
            DELAYED_LIST => (Hook::Blocked, block),
            _ => (Hook::Woken, block),
        });
        let last_ready = if state_list == DELAYED_LIST { ready_list(task) + 8 } else { block + 4 };
        self.stores.extend([
            DataAccess::store(block + 20, 0),
            DataAccess::store(ready_list(task) + 16, last_ready),
            DataAccess::store(block + 20, state_list),
        ]);
    }

    /// To be called after a switch. Returns the slice that it has ended, if it chose another thread.
    pub(super) fn end_slice(&mut self, now: u64) -> Option<TrueRun> {
        let name = self.current.as_ref().map_or(IDLE_NAME, |thread| thread.task.name);
        if self.slice.is_some_and(|(running, _)| running == name) {
            return None;
        }
        let (task, start) = self.slice.replace((name, now))?;
        let [start, end] = [start, now].map(Cycles);
        let execution = end - start;
        Some(TrueRun { task, exception: None, ready: None, start, end, execution, preemptions: 0 })
    }

    /// Picks the most urgent thread, and returns the store that says so.
    pub(super) fn switch(&mut self) -> DataAccess {
        self.ready.extend(self.current.take());
        self.ready.sort_by_key(|thread| thread.task.priority);
        self.current = self.ready.pop();
        let priority = self.current.as_ref().map_or(0, |thread| thread.task.priority);
        let block = IDLE_BLOCK + BLOCK_BYTES * priority;
        self.hooks.push((Hook::Runs, block));
        DataAccess::store(CURRENT_THREAD, block)
    }
}
