//! Marks as records in an RTT up-channel, for boards without SWO and cores without an ITM.
//!
//! The control block is made by any RTT library, such as `rtt-target`, so its other channels stay
//! free for a log. One up-channel is given over to the marks:
//!
//! ```ignore
//! let channels = rtt_target::rtt_init! {
//!     up: {
//!         0: { size: 256, name: "Terminal" }
//!         1: { size: 4096, name: "Swoscope" }
//!     }
//! };
//! swoscope_trace::rtt::start(1, Timer::cycle_counter());
//! ```

use core::arch::asm;
use core::cell::UnsafeCell;
use core::ptr;
use core::sync::atomic::{AtomicBool, Ordering, compiler_fence};

const RECORD_BYTES: usize = 8;
const MIN_BUFFER_BYTES: usize = 8 * RECORD_BYTES;
const DROPPED: u32 = 0xfd;
const SYNC: u32 = u32::from_le_bytes(*b"\xffSw\0");
const BOOT: u32 = 0x40 << 24;
const MAX_DEPTH: u32 = 0x3f;

#[doc(hidden)]
pub mod kinds {
    pub const READY: u32 = 0xf8;
    pub const BEGIN: u32 = 0xf9;
    pub const END: u32 = 0xfa;
    pub const TASK_BEGIN: u32 = 0xfb;
    pub const TASK_END: u32 = 0xfc;
    pub const NAMELESS: u32 = 1 << 31;
}

/// What the records are timed by.
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    /// `None` is the cycle counter.
    read: Option<fn() -> u32>,
    bits: u8,
    hz: u32,
}

impl Timer {
    /// The DWT's cycle counter, which [`start`] switches on. The host measures its rate.
    #[cfg(target_has_atomic = "8")]
    pub const fn cycle_counter() -> Self {
        Self { read: None, bits: 32, hz: 0 }
    }

    /// A timer that counts up at `hz`, and wraps after `bits` bits. `read` is called with
    /// interrupts masked.
    ///
    /// # Panics
    ///
    /// Unless `bits` is from 8 to 32, and `hz` is above 0.
    pub const fn new(read: fn() -> u32, bits: u8, hz: u32) -> Self {
        assert!(8 <= bits && bits <= 32 && hz > 0);
        Self { read: Some(read), bits, hz }
    }
}

/// An up-channel and the control block, as SEGGER lays them out.
#[repr(C)]
struct Channel {
    name: *const u8,
    buffer: *mut u8,
    size: usize,
    write: usize,
    read: usize,
    flags: usize,
}

#[repr(C)]
struct ControlBlock {
    id: [u8; 16],
    up_channels: usize,
    down_channels: usize,
    up: [Channel; 0],
}

unsafe extern "C" {
    static mut _SEGGER_RTT: ControlBlock;
}

struct Writer {
    /// Null until the start.
    channel: *mut Channel,
    timer: Option<fn() -> u32>,
    sync: [u32; 2],
    /// The tasks that have begun and not ended.
    depth: u32,
    dropped: u32,
}

struct Shared {
    writer: UnsafeCell<Writer>,
    is_busy: AtomicBool,
    /// An NMI or a fault, which no mask holds off, found the writer busy.
    was_interrupted: AtomicBool,
}

// SAFETY: the writer is only reached through `with_writer`, on one core.
unsafe impl Sync for Shared {}

static SHARED: Shared = Shared {
    writer: UnsafeCell::new(Writer {
        channel: ptr::null_mut(),
        timer: None,
        sync: [0; 2],
        depth: 0,
        dropped: 0,
    }),
    is_busy: AtomicBool::new(false),
    was_interrupted: AtomicBool::new(false),
};

#[inline(always)]
fn with_writer(work: impl FnOnce(&mut Writer)) {
    let mask: u32;
    // SAFETY: interrupts are masked only until the mask is put back below.
    unsafe { asm!("mrs {}, PRIMASK", "cpsid i", out(reg) mask, options(nostack, preserves_flags)) };
    if SHARED.is_busy.load(Ordering::Relaxed) {
        SHARED.was_interrupted.store(true, Ordering::Relaxed);
    } else {
        SHARED.is_busy.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        // SAFETY: whatever can preempt this finds it busy, and runs to its end before this goes on.
        work(unsafe { &mut *SHARED.writer.get() });
        compiler_fence(Ordering::SeqCst);
        SHARED.is_busy.store(false, Ordering::Relaxed);
    }
    // SAFETY: this is the mask from before.
    unsafe { asm!("msr PRIMASK, {}", in(reg) mask, options(nostack, preserves_flags)) };
}

/// Sends all marks from now on through up-channel number `channel`, which nothing else may write to.
///
/// Returns `false` if RTT has not been set up, or has no such channel of 64 bytes or more.
pub fn start(channel: usize, timer: Timer) -> bool {
    let mut has_started = false;
    // SAFETY: the symbol is an RTT control block, whose ID says whether it has been filled in.
    with_writer(|writer| unsafe {
        let block = &raw mut _SEGGER_RTT;
        // Comparing all of the ID would put a second copy of it in memory for a scan to find.
        if (&raw const (*block).id).read_volatile()[..2] != *b"SE"
            || channel >= (*block).up_channels
        {
            return;
        }
        let channel = (&raw mut (*block).up).cast::<Channel>().add(channel);
        let skipped = (*channel).buffer.align_offset(4);
        let size = (*channel).size.saturating_sub(skipped) / RECORD_BYTES * RECORD_BYTES;
        if (*channel).buffer.is_null() || size < MIN_BUFFER_BYTES {
            return;
        }
        // Records are then aligned, and none straddles the buffer's end.
        let buffer = (*channel).buffer.add(skipped);
        channel.write_volatile(Channel { buffer, size, write: 0, read: 0, ..channel.read() });
        if timer.read.is_none() {
            start_cycle_counter();
        }
        let sync = SYNC | u32::from(timer.bits) << 24;
        writer.channel = channel;
        writer.timer = timer.read;
        writer.sync = [sync, timer.hz];
        has_started = writer.put([sync | BOOT, timer.hz]);
    });
    has_started
}

/// # Safety
/// The core must have a DWT.
unsafe fn start_cycle_counter() {
    let [demcr, lock, control] =
        [0xe000_edfc, 0xe000_1fb0, 0xe000_1000].map(|address: usize| address as *mut u32);
    // SAFETY: these set TRCENA, open the DWT's lock, and set CYCCNTENA.
    unsafe {
        demcr.write_volatile(demcr.read_volatile() | 1 << 24);
        lock.write_volatile(0xc5ac_ce55);
        control.write_volatile(control.read_volatile() | 1);
    }
}

impl Writer {
    /// Returns whether there was room. The channel must not be null.
    #[inline(always)]
    fn put(&mut self, record: [u32; 2]) -> bool {
        // SAFETY: `start` has checked the channel, and `write` is a whole record from its end.
        unsafe {
            let Channel { buffer, size, write, .. } = *self.channel;
            let read = (&raw const (*self.channel).read).read_volatile();
            if (if read > write { read } else { read + size }) - write <= RECORD_BYTES {
                return false;
            }
            let place = buffer.add(write).cast::<u32>();
            place.write_volatile(record[0]);
            place.add(1).write_volatile(record[1]);
            asm!("dmb", options(nostack, preserves_flags));
            let next = if write + RECORD_BYTES == size { 0 } else { write + RECORD_BYTES };
            (&raw mut (*self.channel).write).write_volatile(next);
        }
        true
    }

    #[inline(always)]
    fn is_at_start(&self) -> bool {
        // SAFETY: as in `put`.
        unsafe { (*self.channel).write == 0 }
    }

    /// Writes what has to come before the next mark, and returns whether there was room. The
    /// buffer always starts with a sync, where a host that joins late can find it.
    #[cold]
    fn catch_up(&mut self) -> bool {
        if SHARED.was_interrupted.load(Ordering::Relaxed) {
            SHARED.was_interrupted.store(false, Ordering::Relaxed);
            self.dropped = self.dropped.saturating_add(1);
        }
        loop {
            match (self.is_at_start(), self.dropped) {
                (false, 0) => return true,
                (true, _) if self.put(self.sync) => {}
                (false, count) if self.put([DROPPED, count]) => self.dropped = 0,
                _ => return false,
            }
        }
    }
}

/// Writes one record, whose `header` has its kind and its ID. It never waits.
#[doc(hidden)]
#[inline(never)]
pub fn record(header: u32) {
    with_writer(|writer| {
        let kind = header & 0xff;
        let depth = writer.depth.saturating_sub((kind == kinds::TASK_END).into());
        writer.depth = depth + u32::from(kind == kinds::TASK_BEGIN);
        if writer.channel.is_null() {
            return;
        }
        let time = match writer.timer {
            Some(read) => read(),
            // SAFETY: without a timer of its own, `start` was given the cycle counter.
            None => unsafe { (0xe000_1004 as *const u32).read_volatile() },
        };
        let exception: u32;
        // SAFETY: it only reads a register.
        unsafe {
            asm!("mrs {}, IPSR", out(reg) exception, options(nomem, nostack, preserves_flags))
        };
        let is_behind = writer.dropped > 0
            || writer.is_at_start()
            || SHARED.was_interrupted.load(Ordering::Relaxed);
        let header = header | exception << 16 | depth.min(MAX_DEPTH) << 25;
        if (is_behind && !writer.catch_up()) || !writer.put([header, time]) {
            writer.dropped = writer.dropped.saturating_add(1);
        }
    });
}
