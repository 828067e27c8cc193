//! Marks over RTT without RTIC, timed by a 16-bit timer. CI builds this for a Cortex-M0.

#![no_std]

use swoscope_trace::rtt::{self, Timer};
use swoscope_trace::{span, trace};

/// Call it after RTT has been set up, with TIM3 of an STM32F0 counting microseconds.
pub fn start_tracing() -> bool {
    // SAFETY: reading TIM3_CNT has no effect.
    let microseconds = || unsafe { (0x4000_0424 as *const u32).read_volatile() };
    rtt::start(1, Timer::new(microseconds, 16, 1_000_000))
}

#[trace]
pub fn filter(samples: &[i32]) -> i32 {
    let sum: i32 = span!(sum, samples.iter().sum());
    sum / 8
}
