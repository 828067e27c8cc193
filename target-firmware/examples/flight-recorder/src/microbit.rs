//! QEMU's micro:bit, which has a SysTick that the real one lacks. A Cortex-M0 has no cycle counter,
//! so a timer gives the time. It may have no `VTOR` either, so each handler has `#[trace]`.

use cortex_m_rt::exception;
use nrf51_pac::{Interrupt, TIMER0, interrupt};
use swoscope_trace::recorder::{Clock, Options};
use swoscope_trace::trace;

pub const SAMPLE: Interrupt = Interrupt::SWI0;
pub const FILTER: Interrupt = Interrupt::SWI1;

fn timer() -> &'static nrf51_pac::timer0::RegisterBlock {
    // SAFETY: a capture that another preempts only reads a later time.
    unsafe { &*TIMER0::ptr() }
}

fn now() -> u32 {
    // SAFETY: 1 starts the task.
    timer().tasks_capture[0].write(|w| unsafe { w.bits(1) });
    timer().cc[0].read().bits()
}

pub fn start_recorder() {
    // SAFETY: 4 divides 16 MHz by 16, and 1 starts the task.
    timer().prescaler.write(|w| unsafe { w.bits(4) });
    timer().tasks_start.write(|w| unsafe { w.bits(1) });
    swoscope_trace::record!(Options::new(Clock::timer(now, 16, crate::CLOCK_HZ / 16)));
}

#[trace]
#[exception]
fn SysTick() {
    crate::tick();
}

#[trace]
#[interrupt]
fn SWI0() {
    crate::sample();
}

#[trace]
#[interrupt]
fn SWI1() {
    crate::filter();
}
