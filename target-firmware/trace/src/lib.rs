//! Marks that show software tasks, spans and locks in Swoscope.
//!
//! Exception trace shows every interrupt without them. Marks add what happens inside one: which
//! software task a dispatcher runs, when a task became ready, and who holds a lock.
//!
//! A mark is one store of one byte to ITM stimulus port 29, 30 or 31. It never waits: with no
//! debugger the store is ignored, and with a full FIFO it is dropped and shows as a gap. Without
//! the `enable` feature, or on a core with no ITM instructions, marks compile to nothing.
//!
//! With the `rtt` feature, marks go through an RTT channel instead: see the module `rtt`.
//!
//! The byte is the address of a symbol in `.swoscope`, a section that takes no flash. The linker
//! hands out the IDs and the host reads them from the ELF, so the two cannot disagree. There is
//! room for 256 names.

#![no_std]
#![warn(missing_docs)]

#[allow(missing_docs, reason = "only the macros use it")]
mod polled;
#[cfg(all(feature = "rtt", target_arch = "arm"))]
pub mod rtt;

pub use swoscope_trace_macros::trace;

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

    /// Makes its mark when it is dropped, so that an early return is marked too.
    pub struct Guard<F: Fn()>(pub F);

    impl<F: Fn()> Drop for Guard<F> {
        #[inline(always)]
        fn drop(&mut self) {
            self.0();
        }
    }
}

/// Assembly that comes after a name's symbol is defined. The COMDAT group gives a name one symbol,
/// however many places and crates use it.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_symbol {
    ($symbol:expr, $($rest:tt)*) => {
        $crate::__private::asm!(
            concat!(".ifndef \"", $symbol, "\""),
            concat!(".pushsection .swoscope,\"G\",%progbits,\"", $symbol, "\",comdat"),
            concat!(".weak \"", $symbol, "\""),
            concat!("\"", $symbol, "\": .byte 0"),
            ".popsection",
            ".endif",
            $($rest)*
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __mark {
    ($port:ident, $kind:literal, $name:expr) => {
        $crate::__send!($port, concat!("__swoscope_", $kind, "_", $name))
    };
}

// ARMv6-M has no `movw` and no ITM. It is also the only Cortex-M without atomics.
#[cfg(all(feature = "enable", not(feature = "rtt"), target_arch = "arm", target_has_atomic = "8"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __send {
    ($port:ident, $symbol:expr) => {
        // SAFETY: it stores to a stimulus port, which has no effect on the program.
        unsafe {
            $crate::__with_symbol!(
                $symbol,
                concat!("movw {id}, #:lower16:\"", $symbol, "\""),
                "strb {id}, [{ports}, #{offset}]",
                id = out(reg) _,
                ports = in(reg) $crate::__private::STIMULUS,
                offset = const 4 * $crate::__private::$port,
                options(nostack, preserves_flags),
            )
        }
    };
}

#[cfg(all(feature = "rtt", target_arch = "arm"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __send {
    ($port:ident, $symbol:expr) => {{
        let id: u32;
        // SAFETY: it loads a constant from beside the code, in a way that every Cortex-M has.
        unsafe {
            $crate::__with_symbol!(
                $symbol,
                "ldr {id}, 2f",
                "b 3f",
                ".balign 4",
                concat!("2: .word \"", $symbol, "\""),
                "3:",
                id = out(reg) id,
                options(nomem, nostack, preserves_flags),
            )
        };
        $crate::rtt::record($crate::rtt::kinds::$port | (id & 0xff) << 8)
    }};
}

#[cfg(not(all(
    target_arch = "arm",
    any(feature = "rtt", all(feature = "enable", target_has_atomic = "8"))
)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __send {
    ($port:ident, $symbol:expr) => {{}};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __guard {
    ($kind:literal, $name:expr) => {
        $crate::__guard!(BEGIN, END, $kind, $name)
    };
    ($begin:ident, $end:ident, $kind:literal, $name:expr) => {{
        $crate::__mark!($begin, $kind, $name);
        $crate::__private::Guard(|| $crate::__mark!($end, $kind, $name))
    }};
}

/// Over RTT a handler's own start and end have to be marked.
#[cfg(all(feature = "rtt", target_arch = "arm"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __handler_guard {
    ($name:expr) => {{
        use $crate::rtt::kinds::{NAMELESS, TASK_BEGIN, TASK_END};
        $crate::rtt::record(TASK_BEGIN | NAMELESS);
        $crate::__private::Guard(|| $crate::rtt::record(TASK_END | NAMELESS))
    }};
}

#[cfg(not(all(feature = "rtt", target_arch = "arm")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __handler_guard {
    ($name:expr) => {
        $crate::__guard!("span", $name)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __polled {
    ($kind:literal, $name:literal, $is_task:literal, $begin:ident, $end:ident, $output:ty, $future:expr) => {{
        struct SwoscopeMarks;
        impl $crate::__private::Marks for SwoscopeMarks {
            const IS_TASK: bool = $is_task;
            #[inline(always)]
            fn ready() {
                $crate::__mark!(READY, $kind, $name)
            }
            #[inline(always)]
            fn begin() {
                $crate::__mark!($begin, $kind, $name)
            }
            #[inline(always)]
            fn end() {
                $crate::__mark!($end, $kind, $name)
            }
            #[inline(always)]
            fn slot() -> &'static $crate::__private::VtableSlot {
                static SLOT: $crate::__private::VtableSlot = $crate::__private::VtableSlot::new();
                &SLOT
            }
        }
        $crate::__private::Polled::<SwoscopeMarks, _>::new::<$output>($future)
    }};
}
