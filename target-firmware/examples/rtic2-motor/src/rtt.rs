//! The marks and the log over RTT.

use swoscope_trace::rtt::Timer;

use crate::{CLOCK_HZ, pac};

/// `Timer::cycle_counter()` would do on the board, but QEMU has none.
pub fn start(rcc: &pac::RCC, timer: &pac::TIM5) {
    let channels = rtt_target::rtt_init! {
        up: {
            0: { size: 256, name: "Terminal" }
            1: { size: 4096, name: "Swoscope" }
        }
    };
    rtt_target::set_print_channel(channels.up.0);
    rcc.apb1enr().modify(|_, w| w.tim5en().set_bit());
    timer.cr1().write(|w| w.cen().set_bit());
    swoscope_trace::rtt::start(1, Timer::new(now, 32, CLOCK_HZ));
}

#[allow(unsafe_code)]
fn now() -> u32 {
    // SAFETY: reading the counter has no effect.
    unsafe { pac::TIM5::steal() }.cnt().read().bits()
}

pub fn log_byte(byte: u8) {
    rtt_target::rprint!("{}", char::from(byte));
}
