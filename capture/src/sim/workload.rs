//! The simulated firmware: a motor controller with a 1 ms control loop.
//!
//! Its tasks are spread over the millisecond so that a 2 Mbaud link carries them. Two things spoil
//! that now and then: the limit switch bounces, and the planner holds its lock for too long.

use std::collections::VecDeque;

use fastrand::Rng;
use swoscope_decoder::firmware::{
    self, CodeMap, Location, Mark, MarkKind, Names, Place, Priority, RticVersion, TaskKind,
    ValueKind, Variable,
};
use swoscope_decoder::{Address, Exception};

use super::dwt::DataAccess;

/// Cycles, at the board's usual 100 MHz.
const MICROSECOND: u64 = 100;
const MILLISECOND: u64 = 1000 * MICROSECOND;

const SPEED: u32 = 0x2000_0000;
const ODOMETER: u32 = 0x2000_0004;
/// No task has more steps, and each step stands for a line of source.
const MAX_STEPS: usize = 16;

pub(super) const READY_PORT: u8 = 29;
pub(super) const BEGIN_PORT: u8 = 30;
pub(super) const END_PORT: u8 = 31;
pub(super) const SETPOINT_MARK: u8 = 2;
pub(super) const SETPOINT_CEILING: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Task {
    LimitSwitch,
    Adc,
    Control,
    Tick,
    UartRx,
    Planner,
    Telemetry,
    Dispatcher,
}

pub(super) struct TaskInfo {
    pub(super) name: &'static str,
    interrupt: &'static str,
    /// For an async task, its dispatcher's.
    pub(super) exception: u16,
    pub(super) priority: u32,
}

impl Task {
    pub(super) const ALL: [Self; 8] = [
        Self::LimitSwitch,
        Self::Adc,
        Self::Control,
        Self::Tick,
        Self::UartRx,
        Self::Planner,
        Self::Telemetry,
        Self::Dispatcher,
    ];

    pub(super) const fn info(self) -> TaskInfo {
        let (name, interrupt, exception, priority) = match self {
            Self::LimitSwitch => ("limit_switch", "EXTI15_10", 56, 5),
            Self::Adc => ("adc", "ADC", 34, 4),
            Self::Control => ("control", "TIM2", 44, 3),
            Self::Tick => ("tick", "SysTick", 15, 2),
            Self::UartRx => ("uart_rx", "USART2", 54, 2),
            Self::Planner => ("planner", "SPI1", 51, 1),
            Self::Telemetry => ("telemetry", "SPI1", 51, 1),
            Self::Dispatcher => ("SPI1", "SPI1", 51, 1),
        };
        TaskInfo { name, interrupt, exception, priority }
    }

    pub(super) fn dispatcher(self) -> Option<Self> {
        matches!(self, Self::Planner | Self::Telemetry).then_some(Self::Dispatcher)
    }

    pub(super) fn is_dispatcher(self) -> bool {
        self == Self::Dispatcher
    }

    /// The address of the step after which `steps_left` remain.
    pub(super) fn pc(self, steps_left: usize) -> u32 {
        0x0800_0200 + 16 * (self as usize * MAX_STEPS + MAX_STEPS - steps_left) as u32
    }

    /// The IDs are those that the linker gives the example's marks.
    pub(super) fn mark(self) -> u8 {
        match self {
            Self::Planner => 1,
            Self::Telemetry => 4,
            _ => 0,
        }
    }
}

/// What the ELF and the source of the RTIC 2 example declare, for the tasks that are simulated.
pub(super) fn names() -> Names {
    let mut names = Names::default();
    names.rtic = Some(RticVersion::V2);
    for task in Task::ALL {
        let info = task.info();
        let number = Exception(info.exception);
        let priority = Some(Priority(info.priority as u16));
        if number.irq().is_some() {
            names.interrupts.insert(number, info.interrupt.into());
        }
        if task.is_dispatcher() {
            let mut dispatcher = firmware::Dispatcher::default();
            dispatcher.interrupt = info.interrupt.into();
            dispatcher.exception = Some(number);
            dispatcher.priority = priority;
            names.dispatchers.push(dispatcher);
            continue;
        }
        let mut named = firmware::Task::default();
        named.name = info.name.into();
        named.priority = priority;
        named.interrupt = Some(info.interrupt.into());
        named.exception = Some(number);
        if task.dispatcher().is_some() {
            named.kind = TaskKind::Software;
            names.marks.insert(task.mark(), Mark::new(MarkKind::Task, info.name));
        }
        names.tasks.push(named);
    }
    names.marks.insert(Task::Control.mark(), Mark::new(MarkKind::Ready, Task::Control.info().name));
    let mut setpoint = firmware::Resource::default();
    setpoint.name = "setpoint".into();
    setpoint.ceiling = Some(Priority(SETPOINT_CEILING as u16));
    names.marks.insert(SETPOINT_MARK, Mark::new(MarkKind::Lock, &setpoint.name));
    names.resources.push(setpoint);
    let variables =
        [("SPEED", SPEED, ValueKind::Signed), ("ODOMETER", ODOMETER, ValueKind::Unsigned)];
    names.variables = variables
        .map(|(name, address, kind)| Variable::new(name, Address(address), 4, kind))
        .into();
    let steps = Task::ALL
        .into_iter()
        .flat_map(|task| (0..MAX_STEPS).map(move |left| (task, task.pc(left))));
    let places = steps.map(|(task, pc)| {
        let location = Some(Location {
            file: "simulated.rs".into(),
            line: (pc - Task::ALL[0].pc(MAX_STEPS)) / 16,
        });
        (Address(pc), Some(Place { function: task.info().name.into(), location }))
    });
    names.places = CodeMap::new(places).into();
    names
}

/// Each exception in use, with its priority.
pub(super) fn priorities() -> impl Iterator<Item = (u32, u32)> {
    Task::ALL.into_iter().map(Task::info).map(|info| (info.exception.into(), info.priority))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Work(u64),
    /// Marks another task as ready, and pends or wakes it.
    Ready(Task),
    Lock,
    Unlock,
    Log(u8),
    Access(DataAccess),
}

#[derive(Debug)]
pub(super) struct Workload {
    rng: Rng,
    /// When each peripheral next raises its interrupt.
    alarms: [(Task, u64); 4],
    ticks: u64,
    bounces_left: u32,
    next_slow_plan: u64,
    unsent_log: VecDeque<u8>,
    odometer: u32,
}

impl Workload {
    pub(super) fn new(seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        let alarms = [(Task::Adc, 0); 4];
        let mut workload = Self {
            rng,
            alarms,
            ticks: 0,
            bounces_left: 0,
            next_slow_plan: 0,
            unsent_log: VecDeque::new(),
            odometer: 0,
        };
        workload.boot(0);
        workload
    }

    pub(super) fn boot(&mut self, now: u64) {
        let start = now + 5 * MILLISECOND;
        self.alarms = [
            (Task::Adc, start),
            (Task::Tick, start + 450 * MICROSECOND),
            (Task::UartRx, start + 2 * MILLISECOND + 720 * MICROSECOND),
            (Task::LimitSwitch, start + self.rng.u64(700 * MILLISECOND..900 * MILLISECOND)),
        ];
        self.ticks = 0;
        self.bounces_left = 9;
        self.next_slow_plan = self.rng.u64(450..600);
    }

    pub(super) fn next_interrupt(&self) -> u64 {
        self.alarms.iter().map(|&(_, at)| at).min().unwrap_or(u64::MAX)
    }

    pub(super) fn take_interrupt(&mut self, now: u64) -> Option<Task> {
        let (task, at) = self.alarms.iter_mut().find(|(_, at)| *at <= now)?;
        *at += match task {
            Task::UartRx => self.rng.u64(1..6) * 10 * MILLISECOND,
            Task::LimitSwitch if self.bounces_left > 0 => {
                self.bounces_left -= 1;
                self.rng.u64(8 * MICROSECOND..30 * MICROSECOND)
            }
            Task::LimitSwitch => {
                self.bounces_left = self.rng.u32(6..14);
                self.rng.u64(2500 * MILLISECOND..5000 * MILLISECOND)
            }
            _ => MILLISECOND,
        };
        Some(*task)
    }

    /// Work of `min` to `max` microseconds, more often near the middle.
    fn work(&mut self, min: u64, max: u64) -> Step {
        let mut draw = || self.rng.u64(min * MICROSECOND..=max * MICROSECOND);
        Step::Work((draw() + draw()) / 2)
    }

    /// What one run of `task` does.
    pub(super) fn body(&mut self, task: Task) -> VecDeque<Step> {
        let odometer =
            |is_write, value| Step::Access(DataAccess { address: ODOMETER, is_write, value });
        match task {
            Task::LimitSwitch => vec![self.work(2, 4)],
            Task::Adc => vec![self.work(22, 26), Step::Ready(Task::Control), self.work(30, 34)],
            Task::Control => {
                let speed = 3000.0 * (self.ticks as f64 / 150.0).sin();
                let store = Step::Access(DataAccess {
                    address: SPEED,
                    is_write: true,
                    value: speed as i32 as u32,
                });
                vec![
                    self.work(40, 50),
                    Step::Lock,
                    self.work(28, 32),
                    Step::Unlock,
                    self.work(25, 40),
                    store,
                    self.work(55, 70),
                ]
            }
            Task::UartRx => vec![self.work(35, 60)],
            Task::Tick => {
                self.ticks += 1;
                match self.ticks % 10 {
                    1 => vec![self.work(30, 34), Step::Ready(Task::Planner), self.work(48, 52)],
                    6 => vec![self.work(30, 34), Step::Ready(Task::Telemetry), self.work(48, 52)],
                    // Clearing the odometer races with the planner, which is adding to it just then.
                    2 if self.ticks % 400 == 2 => {
                        vec![self.work(38, 42), odometer(true, 0), self.work(48, 52)]
                    }
                    _ => vec![self.work(28, 36)],
                }
            }
            Task::Planner if self.ticks >= self.next_slow_plan => {
                self.next_slow_plan = self.ticks + self.rng.u64(1200..2600);
                vec![
                    self.work(140, 160),
                    Step::Lock,
                    self.work(440, 480),
                    Step::Unlock,
                    self.work(290, 310),
                ]
            }
            Task::Planner => {
                let before = self.odometer;
                let after = self.odometer.wrapping_add(self.rng.u32(20..30));
                self.odometer = after;
                let update = [
                    odometer(false, before),
                    self.work(220, 230),
                    odometer(true, after),
                    self.work(70, 100),
                ];
                [
                    &[
                        self.work(140, 160),
                        Step::Lock,
                        self.work(60, 90),
                        Step::Unlock,
                        self.work(300, 310),
                    ][..],
                    &update,
                ]
                .concat()
            }
            Task::Telemetry => {
                if self.ticks % 250 == 6 {
                    self.unsent_log
                        .extend(format!("speed {} rpm\n", self.rng.u32(2980..3020)).bytes());
                }
                let mut steps = vec![self.work(110, 130)];
                for byte in
                    self.unsent_log.drain(..self.unsent_log.len().min(4)).collect::<Vec<_>>()
                {
                    steps.extend([Step::Log(byte), self.work(28, 32)]);
                }
                steps.push(self.work(60, 90));
                steps
            }
            Task::Dispatcher => Vec::new(),
        }
        .into()
    }
}
