//! The firmwares that the simulated board can run: their tasks, and what each run of one does.

mod demo;
mod names;
mod ordinary;

use std::collections::VecDeque;

use super::dwt::DataAccess;

/// No task has more steps, and each step stands for a line of source.
const MAX_STEPS: usize = 16;
/// Where the core is while no task runs.
pub(super) const IDLE_PC: u32 = 0x0800_01f0;
/// The word in which the kernel keeps the running thread.
pub(super) const CURRENT_THREAD: u32 = 0x2000_0010;
/// Its lists of ready threads, one for each priority.
pub(super) const READY_LISTS: u32 = 0x2000_0200;
pub(super) const LIST_BYTES: u32 = 20;
/// The variable that has the handle of a queue.
pub(super) const RX_QUEUE: u32 = 0x2000_0014;

/// What the simulated board runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Workload {
    #[default]
    Demo,
    Tick,
    Io,
    Chain,
    Freertos,
    Rtic,
    Motor,
    Embassy,
}

impl Workload {
    /// Every one.
    pub const ALL: &[Self] = &[
        Self::Demo,
        Self::Tick,
        Self::Io,
        Self::Chain,
        Self::Freertos,
        Self::Rtic,
        Self::Motor,
        Self::Embassy,
    ];

    /// One word for it.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// What it does, as a sentence without its full stop.
    pub fn description(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Demo => ("demo", "A motor controller with long, well spaced tasks"),
            Self::Tick => ("tick", "An empty project, with only a SysTick"),
            Self::Io => ("io", "Short UART and DMA handlers that meet by chance"),
            Self::Chain => ("chain", "A timer, a DMA transfer and a deferred handler in a row"),
            Self::Freertos => ("freertos", "Three threads of an imitated FreeRTOS"),
            Self::Rtic => ("rtic", "An RTIC handler that wakes a marked async task"),
            Self::Motor => ("motor", "A 20 kHz current loop, which fills the link"),
            Self::Embassy => ("embassy", "Three async tasks of an imitated Embassy, with no marks"),
        }
    }

    pub(super) fn clock_hz(self) -> u64 {
        if self == Self::Demo { demo::CLOCK_HZ } else { ordinary::CLOCK_HZ }
    }

    /// RTIC and Embassy sleep. The main loop of a CubeMX project spins, as FreeRTOS's idle thread does.
    pub(super) fn sleeps(self) -> bool {
        matches!(self, Self::Demo | Self::Rtic | Self::Embassy)
    }

    pub(super) fn tasks(self) -> Vec<Task> {
        if self == Self::Demo { demo::TASKS.into() } else { ordinary::tasks(self) }
    }

    pub(super) fn start(self, seed: u64) -> Box<dyn Firmware> {
        if self == Self::Demo {
            return Box::new(demo::Demo::new(seed));
        }
        Box::new(ordinary::Ordinary::new(self, seed))
    }
}

/// A running firmware and its peripherals.
pub(super) trait Firmware: Send {
    fn boot(&mut self, now: u64);
    fn next_interrupt(&self) -> u64;
    /// A handler whose peripheral has raised its interrupt by `now`.
    fn take_interrupt(&mut self, now: u64) -> Option<Task>;
    /// What the next run of `task` does.
    fn body(&mut self, task: Task) -> VecDeque<Step>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Handler,
    /// It polls the async tasks that share its exception.
    Dispatcher,
    Async,
    Thread,
    /// An async task of the executor in thread mode.
    Polled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Task {
    /// Where its code lies among the firmware's functions.
    place: u8,
    pub(super) role: Role,
    /// For an async task, its dispatcher's. A thread has 0.
    pub(super) exception: u16,
    /// Higher preempts lower. Threads are compared only with each other.
    pub(super) priority: u32,
    /// The ID of its marks, if it has any.
    pub(super) mark: Option<u8>,
    pub(super) name: &'static str,
    interrupt: &'static str,
}

impl Task {
    /// The loop of the executor in thread mode.
    pub(super) const EXECUTOR: Self =
        Self { role: Role::Polled, ..Self::handler(9, "executor", "", 0, 0) };

    const fn handler(
        place: u8,
        name: &'static str,
        interrupt: &'static str,
        exception: u16,
        priority: u32,
    ) -> Self {
        Self { place, role: Role::Handler, exception, priority, mark: None, name, interrupt }
    }

    /// An async task of this dispatcher.
    const fn polling(self, place: u8, name: &'static str, mark: u8) -> Self {
        Self { place, role: Role::Async, mark: Some(mark), name, ..self }
    }

    /// Where the executor keeps it.
    pub(super) fn header(self) -> u32 {
        0x2000_1000 + 0x100 * u32::from(self.place)
    }

    /// The address of the step after which `steps_left` remain.
    pub(super) fn pc(self, steps_left: usize) -> u32 {
        0x0800_0200 + 16 * (usize::from(self.place) * MAX_STEPS + MAX_STEPS - steps_left) as u32
    }
}

/// A resource that tasks share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lock {
    name: &'static str,
    pub(super) mark: u8,
    pub(super) ceiling: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Work(u64),
    /// Marks another task as ready, and pends or wakes it.
    Ready(Task),
    /// Pends a handler or wakes a thread so many cycles from now, with no mark.
    Raise(Task, u64),
    /// The kernel picks the next thread.
    Switch,
    /// The executor takes all that is in its queue, or starts on the next task of those.
    TakeBatch,
    BeginPoll,
    Lock(Lock),
    Unlock(Lock),
    Log(u8),
    Access(DataAccess),
}
