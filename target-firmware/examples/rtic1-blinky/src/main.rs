//! Blinks the green LED on RTIC 1, with software tasks on two priorities.

#![no_main]
#![no_std]
#![deny(unsafe_code)]
// RTIC 1's generated code refers to `static mut`s.
#![allow(static_mut_refs)]

use panic_halt as _;
#[cfg(feature = "f401")]
use stm32f4::stm32f401 as pac;
#[cfg(not(feature = "f401"))]
use stm32f4::stm32f411 as pac;

#[rtic::app(device = crate::pac, dispatchers = [SPI1, SPI2, SPI3])]
mod app {
    use cortex_m::asm::delay;
    use cortex_m::peripheral::syst::SystClkSource;
    use swoscope_trace::{ready, trace};

    use super::pac::GPIOA;

    /// A hundredth of a second on the 16 MHz reset clock.
    const TICK_CYCLES: u32 = 160_000;

    #[shared]
    struct Shared {}

    #[local]
    struct Local {
        led: GPIOA,
    }

    #[init]
    fn init(mut cx: init::Context) -> (Shared, Local, init::Monotonics) {
        cx.device.RCC.ahb1enr().modify(|_, w| w.gpioaen().set_bit());
        cx.device.GPIOA.moder().modify(|_, w| w.moder5().output());
        cx.core.SYST.set_clock_source(SystClkSource::Core);
        cx.core.SYST.set_reload(TICK_CYCLES - 1);
        cx.core.SYST.clear_current();
        cx.core.SYST.enable_interrupt();
        cx.core.SYST.enable_counter();
        (Shared {}, Local { led: cx.device.GPIOA }, init::Monotonics())
    }

    #[idle]
    fn idle(_: idle::Context) -> ! {
        loop {
            cortex_m::asm::wfi();
            // An STM32F4 erratum can skip what follows a WFI while a debugger keeps the clock running.
            cortex_m::asm::isb();
        }
    }

    /// A hardware task needs no `#[trace]`, and comes to no harm from one.
    #[trace]
    #[task(binds = SysTick, priority = 3)]
    fn tick(_: tick::Context) {
        delay(300);
        ready!(count);
        count::spawn().ok();
        delay(300);
    }

    #[trace]
    #[task(local = [ticks: u32 = 0])]
    fn count(cx: count::Context) {
        *cx.local.ticks = cx.local.ticks.wrapping_add(1);
        delay(500);
        blink::spawn(*cx.local.ticks & 32 != 0).ok();
        delay(500);
    }

    /// It is alone on its priority, so its dispatcher shows it with no marks at all.
    #[task(priority = 2, local = [led])]
    fn blink(cx: blink::Context, is_lit: bool) {
        cx.local.led.odr().modify(|_, w| w.odr5().bit(is_lit));
        delay(400);
    }
}
