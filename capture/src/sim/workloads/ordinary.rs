//! Firmware as people write it, with short handlers that take no care of the link.

use std::collections::VecDeque;

use fastrand::Rng;

use super::{Firmware, Role, Step, Task, Workload};

pub(super) const CLOCK_HZ: u64 = 96_000_000;
const MESSAGE_BYTES: u64 = 32;
const MESSAGES_PER_SECOND: f64 = 20.0;
/// At 115,200 baud.
const UART_BYTE_CYCLES: u64 = CLOCK_HZ / 11_520;

const fn irq(place: u8, name: &'static str, exception: u16, priority: u32) -> Task {
    Task::handler(place, name, name, exception, priority)
}

const fn thread(place: u8, name: &'static str, priority: u32) -> Task {
    Task { role: Role::Thread, ..irq(place, name, 0, priority) }
}

const fn polled(place: u8, name: &'static str) -> Task {
    Task { role: Role::Polled, ..irq(place, name, 0, 0) }
}

const SYSTICK: Task = irq(0, "SysTick", 15, 1);
const USART2: Task = irq(1, "USART2", 54, 3);
const DMA: Task = irq(2, "DMA2_Stream0", 72, 4);
const TIM2: Task = irq(3, "TIM2", 44, 3);
const EXTI0: Task = irq(4, "EXTI0", 22, 2);
const ADC: Task = irq(2, "ADC", 34, 5);
const PENDSV: Task = irq(2, "PendSV", 14, 1);
const TIM11: Task = irq(3, "TIM1_TRG_COM_TIM11", 42, 2);
const CONTROL: Task = thread(4, "control", 3);
const PARSER: Task = thread(5, "parser", 2);
const REPORT: Task = thread(6, "report", 1);
const DISPATCHER: Task = Task { role: Role::Dispatcher, ..irq(4, "SPI1", 51, 1) };
const PLANNER: Task = DISPATCHER.polling(5, "planner", 1);
const SAMPLE: Task = polled(4, "sample");
const COMMANDS: Task = polled(5, "commands");
const DISPLAY: Task = polled(6, "display");

/// What raises a task's interrupt.
#[derive(Clone, Copy)]
enum Cause {
    Software,
    /// So many times a second. It shares the core's clock, so its phase never changes.
    Timer(u64),
    /// Each byte of messages that come at random.
    Uart,
}

#[derive(Clone, Copy)]
enum Line {
    /// Between so many nanoseconds and so many.
    Work(u64, u64),
    /// In every so many runs.
    Every(u64, Step),
}

const fn each_time(step: Step) -> Line {
    Line::Every(1, step)
}

type Listing = (Task, Cause, Vec<Line>);

fn listings(workload: Workload) -> Vec<Listing> {
    use Cause::{Software, Timer, Uart};
    use Line::{Every, Work};
    use Step::{Raise, Ready, Switch};

    let tick = (SYSTICK, Timer(1000), vec![Work(365, 365)]);
    let uart = (USART2, Uart, vec![Work(2000, 3000)]);
    match workload {
        Workload::Demo | Workload::Tick => vec![tick],
        Workload::Io => vec![tick, uart, (DMA, Timer(1378), vec![Work(3000, 5000)])],
        Workload::Chain => vec![
            tick,
            (TIM2, Timer(1000), vec![Work(2000, 3000), each_time(Raise(DMA, 960))]),
            (DMA, Software, vec![Work(3000, 5000), each_time(Raise(EXTI0, 0))]),
            (EXTI0, Software, vec![Work(10_000, 30_000)]),
        ],
        Workload::Freertos => vec![
            (
                SYSTICK,
                Timer(1000),
                vec![Work(1500, 2500), each_time(Raise(CONTROL, 0)), Every(10, Raise(REPORT, 0))],
            ),
            (PENDSV, Software, vec![Work(600, 700), each_time(Switch), Work(400, 500)]),
            (TIM11, Timer(1000), vec![Work(1000, 1200)]),
            (USART2, Uart, vec![Work(2000, 3000), Every(MESSAGE_BYTES, Raise(PARSER, 0))]),
            (CONTROL, Software, vec![Work(40_000, 120_000)]),
            (PARSER, Software, vec![Work(100_000, 200_000)]),
            (REPORT, Software, vec![Work(200_000, 400_000)]),
        ],
        Workload::Rtic => vec![
            (Task { name: "tick", priority: 2, ..SYSTICK }, Timer(1000), vec![Work(1000, 1500)]),
            (
                Task { name: "control", ..TIM2 },
                Timer(1000),
                vec![Work(5000, 10_000), each_time(Ready(PLANNER)), Work(200, 300)],
            ),
            (Task { name: "uart_rx", priority: 2, ..USART2 }, Uart, vec![Work(2000, 3000)]),
            (DISPATCHER, Software, Vec::new()),
            (PLANNER, Software, vec![Work(10_000, 40_000)]),
        ],
        Workload::Embassy => vec![
            (
                SYSTICK,
                Timer(1000),
                vec![Work(1500, 2500), each_time(Raise(SAMPLE, 0)), Work(300, 400)],
            ),
            (USART2, Uart, vec![Work(2000, 3000), Every(MESSAGE_BYTES, Raise(COMMANDS, 0))]),
            (
                SAMPLE,
                Software,
                vec![Work(40_000, 120_000), Every(10, Raise(DISPLAY, 0)), Work(2000, 3000)],
            ),
            (COMMANDS, Software, vec![Work(100_000, 200_000)]),
            (DISPLAY, Software, vec![Work(200_000, 400_000)]),
        ],
        Workload::Motor => vec![tick, uart, (ADC, Timer(20_000), vec![Work(10_000, 14_000)])],
    }
}

pub(super) fn tasks(workload: Workload) -> Vec<Task> {
    listings(workload).into_iter().map(|(task, ..)| task).collect()
}

struct Entry {
    task: Task,
    cause: Cause,
    lines: Vec<Line>,
    next_interrupt: u64,
    interrupts: u64,
    runs: u64,
}

pub(super) struct Ordinary {
    rng: Rng,
    entries: Vec<Entry>,
}

impl Ordinary {
    pub(super) fn new(workload: Workload, seed: u64) -> Self {
        let entry = |(task, cause, lines)| Entry {
            task,
            cause,
            lines,
            next_interrupt: 0,
            interrupts: 0,
            runs: 0,
        };
        let entries = listings(workload).into_iter().map(entry).collect();
        let mut firmware = Self { rng: Rng::with_seed(seed), entries };
        firmware.boot(0);
        firmware
    }
}

/// The time to a message's first byte.
fn pause(rng: &mut Rng) -> u64 {
    let seconds = -(1.0 - rng.f64()).ln() / MESSAGES_PER_SECOND;
    (seconds * CLOCK_HZ as f64) as u64 + UART_BYTE_CYCLES
}

impl Firmware for Ordinary {
    fn boot(&mut self, now: u64) {
        for entry in &mut self.entries {
            entry.interrupts = 0;
            entry.runs = 0;
            entry.next_interrupt = match entry.cause {
                Cause::Software => u64::MAX,
                Cause::Timer(hertz) => now + self.rng.u64(..CLOCK_HZ / hertz),
                Cause::Uart => now + pause(&mut self.rng),
            };
        }
    }

    fn next_interrupt(&self) -> u64 {
        self.entries.iter().map(|entry| entry.next_interrupt).min().unwrap_or(u64::MAX)
    }

    fn take_interrupt(&mut self, now: u64) -> Option<Task> {
        let entry = self.entries.iter_mut().find(|entry| entry.next_interrupt <= now)?;
        entry.interrupts += 1;
        entry.next_interrupt += match entry.cause {
            Cause::Timer(hertz) => CLOCK_HZ / hertz,
            _ if entry.interrupts % MESSAGE_BYTES == 0 => pause(&mut self.rng),
            _ => UART_BYTE_CYCLES,
        };
        Some(entry.task)
    }

    fn body(&mut self, task: Task) -> VecDeque<Step> {
        let mut steps = VecDeque::new();
        for entry in self.entries.iter_mut().filter(|entry| entry.task == task) {
            entry.runs += 1;
            for &line in &entry.lines {
                match line {
                    Line::Work(least, most) => {
                        steps.push_back(Step::Work(
                            self.rng.u64(least..=most) * CLOCK_HZ / 1_000_000_000,
                        ));
                    }
                    Line::Every(runs, step) if entry.runs % runs == 0 => steps.push_back(step),
                    Line::Every(..) => {}
                }
            }
        }
        steps
    }
}
