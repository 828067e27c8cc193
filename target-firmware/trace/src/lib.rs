//! Marks that show software tasks, spans and locks in Swoscope.
//!
//! Exception trace shows every interrupt without them. Marks add what happens inside one: which
//! software task a dispatcher runs, when a task became ready, and who holds a lock.
//!
//! A mark is one store of one byte to ITM stimulus port 29, 30 or 31. It never waits: with no
//! debugger the store is ignored, and with a full FIFO it is dropped and shows as a gap. Without
//! the `enable` feature, or on a core with no ITM instructions, marks compile to nothing.
//!
//! With the `recorder` feature, [`record!`] logs every interrupt to a ring in RAM, and the marks go
//! there instead. With the `rtt` feature they go through an RTT channel: see the module `rtt`.
//!
//! The byte is the address of a symbol in `.swoscope`, a section that takes no flash. The linker
//! hands out the IDs and the host reads them from the ELF, so the two cannot disagree. There is
//! room for 256 names.

#![no_std]
#![warn(missing_docs)]

#[allow(missing_docs, reason = "only the macros use it")]
mod polled;
#[cfg(all(feature = "recorder", target_arch = "arm"))]
pub mod recorder;
#[cfg(all(feature = "rtt", target_arch = "arm"))]
pub mod rtt;
mod send;

pub use swoscope_trace_macros::trace;

/// Starts the recorder. Call it once, early, in privileged mode. It takes constant
/// `recorder::Options`, and gives `Some(recorder::Shortfall)` if it records less than was asked.
/// Without the `recorder` feature it does nothing.
///
/// ```ignore
/// swoscope_trace::record!();
/// swoscope_trace::record!(Options::new(Clock::cycle_counter()).records(4096));
/// ```
#[macro_export]
macro_rules! record {
    ($($options:expr)?) => {
        $crate::__record!($($options)?)
    };
}

/// Plots an `i32` under a name. Over the ITM, one that takes more than 24 bits shows as unknown.
/// Over RTT it does nothing.
///
/// ```ignore
/// value!(error, setpoint - speed);
/// ```
#[macro_export]
macro_rules! value {
    ($name:ident, $value:expr $(,)?) => {{
        let value: i32 = $value;
        $crate::__value!(concat!("__swoscope_value_", stringify!($name)), value)
    }};
}

/// Marks a task as ready. Put it just before `rtic::pend`, or before an RTIC 1 `spawn`.
///
/// ```ignore
/// ready!(control);
/// rtic::pend(Interrupt::TIM2);
/// ```
#[macro_export]
macro_rules! ready {
    ($task:ident) => {
        $crate::__mark!(READY, "ready", stringify!($task))
    };
}

/// Evaluates an expression inside a named span. It must not `.await`.
///
/// ```ignore
/// let duty = span!(filter, controller.update(error));
/// ```
#[macro_export]
macro_rules! span {
    ($name:ident, $body:expr $(,)?) => {{
        let _guard = $crate::__guard!("span", stringify!($name));
        $body
    }};
}

/// Locks an RTIC resource, and marks for how long it is held.
///
/// ```ignore
/// let target = lock!(cx.shared.setpoint, |setpoint| *setpoint);
/// ```
#[macro_export]
macro_rules! lock {
    (@last $resource:expr, [$name:ident], |$value:pat_param| $body:expr) => {
        $resource.lock(|$value| {
            let _guard = $crate::__guard!("lock", stringify!($name));
            $body
        })
    };
    (@last $resource:expr, [$first:ident $($rest:ident)+], $($closure:tt)+) => {
        $crate::lock!(@last $resource, [$($rest)+], $($closure)+)
    };
    ($($path:ident).+, |$value:pat_param| $body:expr $(,)?) => {
        $crate::lock!(@last $($path).+, [$($path)+], |$value| $body)
    };
}

/// Sends one byte of text to stimulus port 0 without waiting. The chip buffers about 16 bytes,
/// timestamps included, so leave time between calls.
#[inline(always)]
pub fn log_byte(byte: u8) {
    if cfg!(all(feature = "enable", target_arch = "arm", target_has_atomic = "8")) {
        // SAFETY: on these cores the address is always a stimulus port, or ignores writes.
        unsafe { (__private::STIMULUS as *mut u8).write_volatile(byte) }
    }
}

#[doc(hidden)]
pub mod __private {
    pub use core::arch::asm;

    pub use crate::polled::{Marks, Never, Polled, VtableSlot};

    pub const STIMULUS: usize = 0xe000_0000;
    pub const READY: usize = 29;
    pub const BEGIN: usize = 30;
    pub const END: usize = 31;
    pub const TASK_BEGIN: usize = BEGIN;
    pub const TASK_END: usize = END;

    #[inline(always)]
    pub fn run_unless_wrapped() -> impl Sized {
        #[cfg(all(feature = "recorder", target_arch = "arm"))]
        crate::recorder::Run::unless_wrapped()
    }

    /// One word on the port of the ready marks. The lowest value of 24 bits stands for any that does not fit.
    #[inline(always)]
    pub fn send_value(id: u32, value: i32) {
        let bits = if value << 8 >> 8 == value { (value as u32) << 8 } else { 1 << 31 };
        // SAFETY: it is only called on cores where this is a stimulus port.
        unsafe { ((STIMULUS + 4 * READY) as *mut u32).write_volatile(bits | id) }
    }

    /// Makes its mark when it is dropped, so that an early return is marked too.
    pub struct Guard<F: Fn()>(pub F);

    impl<F: Fn()> Drop for Guard<F> {
        #[inline(always)]
        fn drop(&mut self) {
            self.0();
        }
    }
}
