//! A sensor loop in outline, on Embassy's executor. Without its `recorder` feature it does not
//! depend on Swoscope: its ELF is all that it takes to see its tasks.
//!
//! It stays on the 16 MHz reset clock, so that it also runs in QEMU.

#![no_main]
#![no_std]

#[cfg(feature = "log")]
mod log;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::exception;
use embassy_executor::{InterruptExecutor, Spawner};
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use pac::{Interrupt, interrupt};
use panic_halt as _;
#[cfg(feature = "f401")]
use stm32f4::stm32f401 as pac;
#[cfg(not(feature = "f401"))]
use stm32f4::stm32f411 as pac;

type Signal = embassy_sync::signal::Signal<CriticalSectionRawMutex, ()>;

const CLOCK_HZ: u32 = 16_000_000;

static SAMPLE_DUE: Signal = Signal::new();
static BLOCK_FULL: Signal = Signal::new();
static BLINKS_DUE: [Signal; 2] = [const { Signal::new() }; 2];
static CHECK_DUE: Signal = Signal::new();
static URGENT: InterruptExecutor = InterruptExecutor::new();

fn work(microseconds: u32) {
    // A turn of the delay loop takes about three cycles.
    cortex_m::asm::delay(microseconds * (CLOCK_HZ / 1_000_000) / 3);
}

#[exception]
fn SysTick() {
    static TICKS: AtomicU32 = AtomicU32::new(0);
    match TICKS.fetch_add(1, Relaxed) % 20 {
        5 => CHECK_DUE.signal(()),
        15 => {
            for due in &BLINKS_DUE {
                due.signal(());
            }
        }
        tick if tick % 2 == 0 => SAMPLE_DUE.signal(()),
        _ => {}
    }
}

#[interrupt]
fn SPI1() {
    // SAFETY: this is the interrupt that the executor was started with.
    unsafe { URGENT.on_interrupt() }
}

#[embassy_executor::task]
async fn sample() {
    loop {
        for _ in 0..4 {
            SAMPLE_DUE.wait().await;
            work(120);
        }
        BLOCK_FULL.signal(());
    }
}

#[embassy_executor::task]
async fn filter() {
    loop {
        BLOCK_FULL.wait().await;
        work(400);
        #[cfg(feature = "log")]
        log::block_is_done();
    }
}

#[embassy_executor::task(pool_size = 2)]
async fn blink(due: &'static Signal) {
    loop {
        due.wait().await;
        work(60);
    }
}

#[embassy_executor::task]
async fn check_limits() {
    loop {
        CHECK_DUE.wait().await;
        work(80);
    }
}

/// On the board, `record!()` would do.
#[cfg(feature = "recorder")]
fn start_recorder() {
    use swoscope_trace::recorder::{Clock, Options};

    // SAFETY: nothing else uses TIM5, or the register that switches it on.
    let device = unsafe { pac::Peripherals::steal() };
    device.RCC.apb1enr().modify(|_, w| w.tim5en().set_bit());
    device.TIM5.cr1().write(|w| w.cen().set_bit());
    // SAFETY: this is TIM5_CNT.
    swoscope_trace::record!(Options::new(unsafe { Clock::counter(0x4000_0c24, CLOCK_HZ) }));
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    #[cfg(feature = "recorder")]
    start_recorder();
    let urgent = URGENT.start(Interrupt::SPI1);
    urgent.spawn(check_limits().unwrap());
    spawner.spawn(sample().unwrap());
    spawner.spawn(filter().unwrap());
    for due in &BLINKS_DUE {
        spawner.spawn(blink(due).unwrap());
    }

    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(CLOCK_HZ / 1000 - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}
