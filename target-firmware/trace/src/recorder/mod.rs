//! Logs every interrupt and every mark to a ring in RAM, which a probe reads while the core runs.
//!
//! ```ignore
//! swoscope_trace::record!();
//! ```
//!
//! It never waits: the newest records take the place of the oldest. What led up to a reset is kept.

#[cfg(feature = "embassy")]
mod embassy;
mod marks;
mod ring;
mod vectors;

use core::arch::asm;

#[doc(hidden)]
pub use self::marks::{mark, put_address, value};
#[doc(hidden)]
pub use self::ring::kinds;
use self::ring::{Header, RECORD_WORDS, STATE};
pub use self::vectors::leave_alone;
#[doc(hidden)]
pub use self::vectors::{Run, Table};

/// What the records are timed by. It must count up, and go on while the core sleeps.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    source: ClockSource,
    bits: u32,
    /// 0 for the cycle counter.
    hz: u32,
}

/// The address of a counter.
#[cfg(mainline)]
type ClockSource = usize;
#[cfg(not(mainline))]
type ClockSource = fn() -> u32;

#[cfg(mainline)]
impl Clock {
    /// The DWT's cycle counter, which is switched on for it. The host measures its rate.
    pub const fn cycle_counter() -> Self {
        Self { source: 0xe000_1004, bits: 32, hz: 0 }
    }

    /// A register of 32 bits that counts at `hz`, such as `TIM2_CNT`.
    ///
    /// # Safety
    ///
    /// Reading a word at `address` must have no effect.
    pub const unsafe fn counter(address: usize, hz: u32) -> Self {
        assert!(hz > 0);
        Self { source: address, bits: 32, hz }
    }

    /// Returns whether it can be read.
    fn start(self) -> bool {
        let [demcr, lock, control] =
            [0xe000_edfc, 0xe000_1fb0, 0xe000_1000].map(|address: usize| address as *mut u32);
        // SAFETY: these set TRCENA, open the DWT's lock, set CYCCNTENA, and read NOCYCCNT.
        self.hz > 0
            || unsafe {
                demcr.write_volatile(demcr.read_volatile() | 1 << 24);
                lock.write_volatile(0xc5ac_ce55);
                control.write_volatile(control.read_volatile() | 1);
                control.read_volatile() & 1 << 25 == 0
            }
    }
}

#[cfg(not(mainline))]
impl Clock {
    /// A timer that counts at `hz` and wraps after `bits` bits, from 16 to 32.
    pub const fn timer(read: fn() -> u32, bits: u32, hz: u32) -> Self {
        assert!(16 <= bits && bits <= 32 && hz > 0);
        Self { source: read, bits, hz }
    }

    fn start(self) -> bool {
        true
    }
}

/// What [`record!`](crate::record) can be given.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    clock: Clock,
    records: usize,
    vectors: usize,
}

impl Options {
    /// A ring of 1,024 records, or of 256 on a Cortex-M0, M0+ or M23, with every interrupt in it.
    pub const fn new(clock: Clock) -> Self {
        let records = if cfg!(mainline) { 1024 } else { 256 };
        Self { clock, records, vectors: vectors::COUNT }
    }

    /// A power of two, from 64 to 65,536. Each takes 10 bytes of RAM.
    #[must_use]
    pub const fn records(self, records: usize) -> Self {
        assert!(records.is_power_of_two() && 64 <= records && records <= 1 << 16);
        Self { records, ..self }
    }

    /// Leaves the vector table as it is, for a core without `VTOR`. Only the handlers that have
    /// `#[trace]` are then recorded.
    #[must_use]
    pub const fn without_vectors(self) -> Self {
        Self { vectors: 0, ..self }
    }

    #[doc(hidden)]
    pub const fn table_len(self) -> usize {
        self.vectors
    }

    #[doc(hidden)]
    pub const fn ring_words(self) -> usize {
        size_of::<Header>() / 4 + RECORD_WORDS * (self.records + self.records / ring::KEPT_SHARE)
    }
}

/// Why [`record!`](crate::record) records less than it was asked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortfall {
    /// This core has none, so nothing is recorded. Give it a `Clock::counter`.
    NoCycleCounter,
    /// The table cannot be moved, so only marks and the handlers with `#[trace]` are recorded.
    FixedVectors,
}

#[doc(hidden)]
#[repr(C, align(32))]
pub struct Storage<const WORDS: usize>([u32; WORDS]);

/// # Safety
///
/// `ring` and `table` must be as long as `options` says, and be used for nothing else.
#[doc(hidden)]
pub unsafe fn start(options: Options, ring: *mut u32, table: *mut usize) -> Option<Shortfall> {
    // SAFETY: nothing else runs meanwhile, and the caller vouches for the memory.
    masked(|| unsafe {
        if !STATE.ring.is_null() {
            return None;
        }
        if !options.clock.start() {
            return Some(Shortfall::NoCycleCounter);
        }
        STATE.handlers = vectors::current();
        ring::open(ring.cast(), options, vectors::fingerprint());
        (options.vectors > 0 && !vectors::wrap(table)).then_some(Shortfall::FixedVectors)
    })
}

#[inline(always)]
fn masked<T>(work: impl FnOnce() -> T) -> T {
    let mask: u32;
    // SAFETY: interrupts are masked only until the mask is put back below.
    unsafe { asm!("mrs {}, PRIMASK", "cpsid i", out(reg) mask, options(nostack, preserves_flags)) };
    let result = work();
    // SAFETY: this is the mask from before.
    unsafe { asm!("msr PRIMASK, {}", in(reg) mask, options(nostack, preserves_flags)) };
    result
}

#[inline(always)]
fn active_exception() -> u32 {
    let number: u32;
    // SAFETY: it only reads a register.
    unsafe { asm!("mrs {}, IPSR", out(reg) number, options(nomem, nostack, preserves_flags)) };
    number
}

/// Writes what a Cortex-M7 has cached of these bytes to RAM.
fn clean_cache(start: usize, len: usize) {
    let [control, clean_line] = [0xe000_ed14, 0xe000_ef68].map(|at: usize| at as *mut usize);
    // SAFETY: CCR is always there, and says whether there is a cache to be cleaned.
    unsafe {
        asm!("dsb", options(nostack, preserves_flags));
        if control.read_volatile() & 1 << 16 != 0 {
            for line in (start & !31..start + len).step_by(32) {
                clean_line.write_volatile(line);
            }
        }
        asm!("dsb", "isb", options(nostack, preserves_flags));
    }
}
