//! The NUCLEO-F411RE. No handler is touched.

use cortex_m_rt::exception;
use stm32f4::stm32f411::{Interrupt, interrupt};

pub const SAMPLE: Interrupt = Interrupt::EXTI0;
pub const FILTER: Interrupt = Interrupt::EXTI1;

#[cfg(not(feature = "timer"))]
pub fn start_recorder() {
    swoscope_trace::record!();
}

#[cfg(feature = "timer")]
pub fn start_recorder() {
    use swoscope_trace::recorder::{Clock, Options};

    let device = stm32f4::stm32f411::Peripherals::take().unwrap();
    device.RCC.apb1enr().modify(|_, w| w.tim5en().set_bit());
    device.TIM5.cr1().write(|w| w.cen().set_bit());
    // SAFETY: this is TIM5_CNT.
    swoscope_trace::record!(Options::new(unsafe { Clock::counter(0x4000_0c24, crate::CLOCK_HZ) }));
}

#[exception]
fn SysTick() {
    crate::tick();
}

#[interrupt]
fn EXTI0() {
    crate::sample();
}

#[interrupt]
fn EXTI1() {
    crate::filter();
}
