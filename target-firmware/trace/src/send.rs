//! What the marks expand to. Each way of sending them has a module, of which one is compiled.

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

/// A task that is not async. Where no wrapper sees to that, it records its handler's run too.
#[doc(hidden)]
#[macro_export]
macro_rules! __task_guard {
    ($name:expr) => {{
        let run = $crate::__private::run_unless_wrapped();
        ($crate::__guard!(TASK_BEGIN, TASK_END, "task", $name), run)
    }};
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

/// A name's ID. ARMv6-M has no `movw`, and is also the only Cortex-M without atomics.
#[cfg(target_has_atomic = "8")]
#[doc(hidden)]
#[macro_export]
macro_rules! __id {
    ($symbol:expr) => {{
        let id: u32;
        // SAFETY: it loads a constant.
        unsafe {
            $crate::__with_symbol!(
                $symbol,
                concat!("movw {id}, #:lower16:\"", $symbol, "\""),
                id = out(reg) id,
                options(nomem, nostack, preserves_flags),
            )
        };
        id
    }};
}

#[cfg(not(target_has_atomic = "8"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __id {
    ($symbol:expr) => {{
        let id: u32;
        // SAFETY: it loads a constant from beside the code.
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
        id
    }};
}

#[cfg(all(feature = "recorder", target_arch = "arm"))]
mod to_the_ring {
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __send {
        ($kind:ident, $symbol:expr) => {
            $crate::recorder::mark($crate::recorder::kinds::$kind | $crate::__id!($symbol) << 10)
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __value {
        ($symbol:expr, $value:expr) => {{
            let tag = $crate::recorder::kinds::VALUE | $crate::__id!($symbol) << 10;
            $crate::recorder::value(tag, $value as u32)
        }};
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __handler_guard {
        ($name:expr) => {
            $crate::recorder::Run::unless_wrapped()
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __record {
        () => {
            $crate::__record!($crate::recorder::Options::new($crate::__cycle_counter!()))
        };
        ($options:expr) => {{
            const OPTIONS: $crate::recorder::Options = $options;
            type Storage = $crate::recorder::Storage<{ OPTIONS.ring_words() }>;
            type Table = $crate::recorder::Table<{ OPTIONS.table_len() }>;
            #[unsafe(export_name = "swoscope_ring")]
            #[unsafe(link_section = ".uninit.swoscope")]
            static mut RING: ::core::mem::MaybeUninit<Storage> = ::core::mem::MaybeUninit::uninit();
            static mut TABLE: Table = $crate::recorder::Table([0; OPTIONS.table_len()]);
            // SAFETY: both are made for these options, and have no other name.
            unsafe {
                $crate::recorder::start(OPTIONS, (&raw mut RING).cast(), (&raw mut TABLE).cast())
            }
        }};
    }

    #[cfg(mainline)]
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __cycle_counter {
        () => {
            $crate::recorder::Clock::cycle_counter()
        };
    }

    #[cfg(not(mainline))]
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __cycle_counter {
        () => {
            compile_error!(
                "this core has no cycle counter: use record!(Options::new(Clock::timer(read, bits, hz)))"
            )
        };
    }
}

#[cfg(not(all(feature = "recorder", target_arch = "arm")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __record {
    ($($options:expr)?) => {
        ::core::convert::identity(::core::option::Option::<()>::None)
    };
}

#[cfg(all(feature = "rtt", not(feature = "recorder"), target_arch = "arm"))]
mod over_rtt {
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __send {
        ($kind:ident, $symbol:expr) => {
            $crate::rtt::record($crate::rtt::kinds::$kind | ($crate::__id!($symbol) & 0xff) << 8)
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __value {
        ($symbol:expr, $value:expr) => {
            _ = $value
        };
    }

    /// A handler's own start and end have to be marked.
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __handler_guard {
        ($name:expr) => {{
            use $crate::rtt::kinds::{NAMELESS, TASK_BEGIN, TASK_END};
            $crate::rtt::record(TASK_BEGIN | NAMELESS);
            $crate::__private::Guard(|| $crate::rtt::record(TASK_END | NAMELESS))
        }};
    }
}

#[cfg(all(
    feature = "enable",
    not(any(feature = "rtt", feature = "recorder")),
    target_arch = "arm",
    target_has_atomic = "8"
))]
mod over_the_itm {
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

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __value {
        ($symbol:expr, $value:expr) => {
            $crate::__private::send_value($crate::__id!($symbol), $value)
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __handler_guard {
        ($name:expr) => {
            $crate::__guard!("span", $name)
        };
    }
}

#[cfg(not(all(
    target_arch = "arm",
    any(feature = "rtt", feature = "recorder", all(feature = "enable", target_has_atomic = "8"))
)))]
mod nowhere {
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __send {
        ($port:ident, $symbol:expr) => {{}};
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __value {
        ($symbol:expr, $value:expr) => {
            _ = $value
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __handler_guard {
        ($name:expr) => {
            $crate::__guard!("span", $name)
        };
    }
}
