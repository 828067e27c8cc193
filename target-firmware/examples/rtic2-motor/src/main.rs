//! A motor controller in outline, on RTIC 2. It needs no motor: the speed comes from a model, and
//! delays stand in for the heavy arithmetic. The blue button is the limit switch, and a digit
//! typed on the board's serial port sets the speed.
//!
//! It stays on the 16 MHz reset clock, so that it also runs in QEMU.

#![no_main]
#![no_std]
#![deny(unsafe_code)]

#[cfg(feature = "rtt")]
mod rtt;

use core::sync::atomic::AtomicI32;

use panic_halt as _;
#[cfg(feature = "f401")]
use stm32f4::stm32f401 as pac;
#[cfg(not(feature = "f401"))]
use stm32f4::stm32f411 as pac;
#[cfg(not(feature = "rtt"))]
use swoscope_trace::log_byte;

#[cfg(feature = "rtt")]
use self::rtt::log_byte;

const CLOCK_HZ: u32 = 16_000_000;

/// The motor's speed in rpm: a variable worth watching.
static SPEED: AtomicI32 = AtomicI32::new(0);

fn work(microseconds: u32) {
    // A turn of the delay loop takes about three cycles.
    cortex_m::asm::delay(microseconds * (CLOCK_HZ / 1_000_000) / 3);
}

/// On the board, `record!()` would do.
#[cfg(feature = "recorder")]
#[allow(unsafe_code)]
fn start_recorder(rcc: &pac::RCC, timer: &pac::TIM5) {
    use swoscope_trace::recorder::{Clock, Options};

    rcc.apb1enr().modify(|_, w| w.tim5en().set_bit());
    timer.cr1().write(|w| w.cen().set_bit());
    // SAFETY: this is TIM5_CNT.
    swoscope_trace::record!(Options::new(unsafe { Clock::counter(0x4000_0c24, CLOCK_HZ) }));
}

#[swoscope_trace::trace]
fn ramp(from: i32, to: i32) -> i32 {
    work(60);
    from + (to - from).clamp(-50, 50)
}

#[rtic::app(device = crate::pac, dispatchers = [SPI2, SPI1])]
mod app {
    use core::sync::atomic::Ordering::Relaxed;

    use cortex_m::peripheral::syst::SystClkSource;
    use rtic_sync::channel::{Receiver, Sender};
    use swoscope_trace::{lock, ready, span, trace};

    use super::pac::{EXTI, GPIOA, Interrupt, USART2};
    use super::{CLOCK_HZ, SPEED, log_byte, ramp, work};

    #[shared]
    struct Shared {
        setpoint: i32,
        target: i32,
    }

    #[local]
    struct Local {
        exti: EXTI,
        led: GPIOA,
        uart: USART2,
        reports: Sender<'static, i32, 1>,
    }

    #[init]
    fn init(mut cx: init::Context) -> (Shared, Local) {
        let device = cx.device;
        #[cfg(feature = "rtt")]
        super::rtt::start(&device.RCC, &device.TIM5);
        #[cfg(feature = "recorder")]
        super::start_recorder(&device.RCC, &device.TIM5);
        device.RCC.ahb1enr().modify(|_, w| w.gpioaen().set_bit().gpiocen().set_bit());
        device.RCC.apb1enr().modify(|_, w| w.usart2en().set_bit());
        device.RCC.apb2enr().modify(|_, w| w.syscfgen().set_bit());
        device.GPIOA.afrl().modify(|_, w| w.afrl3().af7());
        device.GPIOA.moder().modify(|_, w| w.moder3().alternate().moder5().output());
        device.USART2.brr().write(|w| w.div_mantissa().set(8).div_fraction().set(11));
        device.USART2.cr1().write(|w| w.ue().set_bit().re().set_bit().rxneie().set_bit());
        device.SYSCFG.exticr4().modify(|_, w| w.exti13().pc());
        device.EXTI.ftsr().modify(|_, w| w.tr13().set_bit());
        device.EXTI.imr().modify(|_, w| w.mr13().set_bit());

        cx.core.SYST.set_clock_source(SystClkSource::Core);
        cx.core.SYST.set_reload(CLOCK_HZ / 1000 - 1);
        cx.core.SYST.clear_current();
        cx.core.SYST.enable_interrupt();
        cx.core.SYST.enable_counter();

        let (reports, speeds) = rtic_sync::make_channel!(i32, 1);
        telemetry::spawn(speeds).ok();
        let local = Local { exti: device.EXTI, led: device.GPIOA, uart: device.USART2, reports };
        (Shared { setpoint: 0, target: 3000 }, local)
    }

    #[idle]
    fn idle(_: idle::Context) -> ! {
        loop {
            cortex_m::asm::wfi();
            // An STM32F4 erratum can skip what follows a WFI while a debugger keeps the clock running.
            cortex_m::asm::isb();
        }
    }

    #[cfg_attr(feature = "rtt", trace)]
    #[task(binds = EXTI15_10, priority = 5, local = [exti])]
    fn limit_switch(cx: limit_switch::Context) {
        cx.local.exti.pr().write(|w| w.pr13().clear());
        SPEED.store(0, Relaxed);
    }

    #[cfg_attr(feature = "rtt", trace)]
    #[task(binds = ADC, priority = 4)]
    fn adc(_: adc::Context) {
        work(25);
        ready!(control);
        rtic::pend(Interrupt::TIM2);
        work(30);
    }

    #[cfg_attr(feature = "rtt", trace)]
    #[task(binds = TIM2, priority = 3, shared = [setpoint])]
    fn control(mut cx: control::Context) {
        work(45);
        let setpoint = lock!(cx.shared.setpoint, |setpoint| {
            work(30);
            *setpoint
        });
        work(60);
        let speed = SPEED.load(Relaxed);
        SPEED.store(speed + (setpoint - speed) / 8, Relaxed);
    }

    #[cfg_attr(feature = "rtt", trace)]
    #[task(binds = SysTick, priority = 2, local = [led, reports, ticks: u32 = 0])]
    fn tick(cx: tick::Context) {
        *cx.local.ticks = cx.local.ticks.wrapping_add(1);
        work(30);
        rtic::pend(Interrupt::ADC);
        work(30);
        if *cx.local.ticks % 10 == 1 {
            planner::spawn().ok();
        }
        if *cx.local.ticks % 50 == 6 {
            cx.local.reports.try_send(SPEED.load(Relaxed)).ok();
        }
        cx.local.led.odr().modify(|_, w| w.odr5().bit(*cx.local.ticks & 512 != 0));
        work(50);
    }

    #[cfg_attr(feature = "rtt", trace)]
    #[task(binds = USART2, priority = 2, shared = [target], local = [uart])]
    fn uart_rx(mut cx: uart_rx::Context) {
        // Reading the status and then the data also clears an overrun.
        cx.local.uart.sr().read();
        if let Some(digit) = char::from(cx.local.uart.dr().read().bits() as u8).to_digit(10) {
            cx.shared.target.lock(|target| *target = digit as i32 * 500);
        }
    }

    #[trace]
    #[task(priority = 1, shared = [setpoint, target])]
    async fn planner(mut cx: planner::Context) {
        work(100);
        let target = cx.shared.target.lock(|target| *target);
        lock!(cx.shared.setpoint, |setpoint| {
            work(30);
            // The sample makes `control` ready, which then has to wait for this lock.
            rtic::pend(Interrupt::ADC);
            *setpoint = ramp(*setpoint, target);
            work(30);
        });
        work(100);
    }

    #[trace]
    #[task(priority = 1)]
    async fn telemetry(_: telemetry::Context, mut speeds: Receiver<'static, i32, 1>) -> ! {
        loop {
            let Ok(speed) = speeds.recv().await else { continue };
            let digits = [1000, 100, 10, 1].map(|place| b'0' + (speed / place % 10) as u8);
            work(60);
            span!(send, {
                for &byte in b"speed ".iter().chain(&digits).chain(b" rpm\n") {
                    work(40);
                    log_byte(byte);
                }
                work(40);
            });
            work(60);
        }
    }
}
