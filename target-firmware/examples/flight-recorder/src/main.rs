//! A sensor loop that crashes after a second and restarts, with the recorder. Connect at any time,
//! and the trace starts with what led up to the last crash.

#![no_main]
#![no_std]

#[cfg_attr(target_has_atomic = "8", path = "nucleo.rs")]
#[cfg_attr(not(target_has_atomic = "8"), path = "microbit.rs")]
mod board;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m::asm::{delay, isb, wfi};
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m::peripheral::{NVIC, SCB, scb::SystemHandler};
use cortex_m_rt::{ExceptionFrame, entry, exception};
use panic_halt as _;
use swoscope_trace::{span, value};

const CLOCK_HZ: u32 = 16_000_000;
const TICKS_TO_LIVE: u32 = 1000;
const NOWHERE: *const u32 = 0x3000_0000 as *const u32;

static TICKS: AtomicU32 = AtomicU32::new(0);
static LEVEL: AtomicU32 = AtomicU32::new(1);

fn tick() {
    TICKS.store(TICKS.load(Relaxed) + 1, Relaxed);
    delay(50);
    NVIC::pend(board::SAMPLE);
    delay(50);
}

fn sample() {
    let level = LEVEL.load(Relaxed) * 75 % 65_537;
    LEVEL.store(level, Relaxed);
    value!(level, level as i32 - 32_768);
    if level % 3 == 0 {
        NVIC::pend(board::FILTER);
    }
    delay(50);
}

/// Now and then it takes longer than a tick.
fn filter() {
    let work = LEVEL.load(Relaxed) as f32 / 65_536.0;
    span!(smooth, delay((work * work * 8000.0) as u32 + 50));
}

#[entry]
fn main() -> ! {
    board::start_recorder();

    let mut core = cortex_m::Peripherals::take().unwrap();
    // SAFETY: nothing relies on priorities or on masks for its soundness.
    unsafe {
        core.NVIC.set_priority(board::SAMPLE, 0x40);
        core.SCB.set_priority(SystemHandler::SysTick, 0x80);
        core.NVIC.set_priority(board::FILTER, 0xc0);
        NVIC::unmask(board::SAMPLE);
        NVIC::unmask(board::FILTER);
    }
    core.SYST.set_clock_source(SystClkSource::Core);
    core.SYST.set_reload(CLOCK_HZ / 1000 - 1);
    core.SYST.clear_current();
    core.SYST.enable_interrupt();
    core.SYST.enable_counter();
    while TICKS.load(Relaxed) < TICKS_TO_LIVE {
        wfi();
        isb();
    }
    // SAFETY: there is none. This is the crash.
    unsafe { NOWHERE.read_volatile() };
    unreachable!()
}

#[exception]
unsafe fn HardFault(_: &ExceptionFrame) -> ! {
    SCB::sys_reset()
}
