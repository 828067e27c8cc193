//! The demo: a motor controller with a 1 ms control loop, named as the RTIC 2 example is.
//!
//! Its tasks are spread over the millisecond so that a 2 Mbaud link carries them. Two things spoil
//! that now and then: the limit switch bounces, and the planner holds its lock for too long.

use std::collections::VecDeque;

use fastrand::Rng;

use super::{Firmware, Lock, Role, Step, Task};
use crate::sim::dwt::DataAccess;

pub(super) const CLOCK_HZ: u64 = 100_000_000;
const MICROSECOND: u64 = CLOCK_HZ / 1_000_000;
const MILLISECOND: u64 = 1000 * MICROSECOND;

pub(super) const SPEED: u32 = 0x2000_0000;
pub(super) const ODOMETER: u32 = 0x2000_0004;

// The IDs of the marks are those that the linker gives the example's.
pub(super) const SETPOINT: Lock = Lock { name: "setpoint", mark: 2, ceiling: 3 };
const LIMIT_SWITCH: Task = Task::handler(0, "limit_switch", "EXTI15_10", 56, 5);
const ADC: Task = Task::handler(1, "adc", "ADC", 34, 4);
const CONTROL: Task = Task { mark: Some(0), ..Task::handler(2, "control", "TIM2", 44, 3) };
const TICK: Task = Task::handler(3, "tick", "SysTick", 15, 2);
const UART_RX: Task = Task::handler(4, "uart_rx", "USART2", 54, 2);
const PLANNER: Task = DISPATCHER.polling(5, "planner", 1);
const TELEMETRY: Task = DISPATCHER.polling(6, "telemetry", 4);
const DISPATCHER: Task = Task { role: Role::Dispatcher, ..Task::handler(7, "SPI1", "SPI1", 51, 1) };
pub(super) const TASKS: [Task; 8] =
    [LIMIT_SWITCH, ADC, CONTROL, TICK, UART_RX, PLANNER, TELEMETRY, DISPATCHER];

pub(super) struct Demo {
    rng: Rng,
    /// When each peripheral next raises its interrupt.
    alarms: [(Task, u64); 4],
    ticks: u64,
    bounces_left: u32,
    next_slow_plan: u64,
    unsent_log: VecDeque<u8>,
    odometer: u32,
}

impl Demo {
    pub(super) fn new(seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        let alarms = [(ADC, 0); 4];
        let mut demo = Self {
            rng,
            alarms,
            ticks: 0,
            bounces_left: 0,
            next_slow_plan: 0,
            unsent_log: VecDeque::new(),
            odometer: 0,
        };
        demo.boot(0);
        demo
    }

    /// Work of `min` to `max` microseconds, more often near the middle.
    fn work(&mut self, min: u64, max: u64) -> Step {
        let mut draw = || self.rng.u64(min * MICROSECOND..=max * MICROSECOND);
        Step::Work((draw() + draw()) / 2)
    }
}

impl Firmware for Demo {
    fn boot(&mut self, now: u64) {
        let start = now + 5 * MILLISECOND;
        self.alarms = [
            (ADC, start),
            (TICK, start + 450 * MICROSECOND),
            (UART_RX, start + 2 * MILLISECOND + 720 * MICROSECOND),
            (LIMIT_SWITCH, start + self.rng.u64(700 * MILLISECOND..900 * MILLISECOND)),
        ];
        self.ticks = 0;
        self.bounces_left = 9;
        self.next_slow_plan = self.rng.u64(450..600);
    }

    fn next_interrupt(&self) -> u64 {
        self.alarms.iter().map(|&(_, at)| at).min().unwrap_or(u64::MAX)
    }

    fn take_interrupt(&mut self, now: u64) -> Option<Task> {
        let (task, at) = self.alarms.iter_mut().find(|(_, at)| *at <= now)?;
        *at += match *task {
            UART_RX => self.rng.u64(1..6) * 10 * MILLISECOND,
            LIMIT_SWITCH if self.bounces_left > 0 => {
                self.bounces_left -= 1;
                self.rng.u64(8 * MICROSECOND..30 * MICROSECOND)
            }
            LIMIT_SWITCH => {
                self.bounces_left = self.rng.u32(6..14);
                self.rng.u64(2500 * MILLISECOND..5000 * MILLISECOND)
            }
            _ => MILLISECOND,
        };
        Some(*task)
    }

    fn body(&mut self, task: Task) -> VecDeque<Step> {
        let odometer = |is_write, value| {
            Step::Access(DataAccess { address: ODOMETER, is_write, value, bytes: 4 })
        };
        match task {
            LIMIT_SWITCH => vec![self.work(2, 4)],
            ADC => vec![self.work(22, 26), Step::Ready(CONTROL), self.work(30, 34)],
            CONTROL => {
                let speed = 3000.0 * (self.ticks as f64 / 150.0).sin();
                let store = Step::Access(DataAccess {
                    bytes: 4,
                    address: SPEED,
                    is_write: true,
                    value: speed as i32 as u32,
                });
                vec![
                    self.work(40, 50),
                    Step::Lock(SETPOINT),
                    self.work(28, 32),
                    Step::Unlock(SETPOINT),
                    self.work(25, 40),
                    store,
                    self.work(55, 70),
                ]
            }
            UART_RX => vec![self.work(35, 60)],
            TICK => {
                self.ticks += 1;
                match self.ticks % 10 {
                    1 => vec![self.work(30, 34), Step::Ready(PLANNER), self.work(48, 52)],
                    6 => vec![self.work(30, 34), Step::Ready(TELEMETRY), self.work(48, 52)],
                    // Clearing the odometer races with the planner, which is adding to it just then.
                    2 if self.ticks % 400 == 2 => {
                        vec![self.work(38, 42), odometer(true, 0), self.work(48, 52)]
                    }
                    _ => vec![self.work(28, 36)],
                }
            }
            PLANNER if self.ticks >= self.next_slow_plan => {
                self.next_slow_plan = self.ticks + self.rng.u64(1200..2600);
                vec![
                    self.work(140, 160),
                    Step::Lock(SETPOINT),
                    self.work(440, 480),
                    Step::Unlock(SETPOINT),
                    self.work(290, 310),
                ]
            }
            PLANNER => {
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
                        Step::Lock(SETPOINT),
                        self.work(60, 90),
                        Step::Unlock(SETPOINT),
                        self.work(300, 310),
                    ][..],
                    &update,
                ]
                .concat()
            }
            TELEMETRY => {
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
            _ => Vec::new(),
        }
        .into()
    }
}
