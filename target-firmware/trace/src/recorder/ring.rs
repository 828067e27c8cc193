//! The ring and its records. `docs/recorder-format.md` has their layout, which `swoscope.h` shares.

use core::arch::asm;
use core::ptr;

use super::{ClockSource, Options, active_exception, clean_cache, masked};

const MAGIC: u32 = u32::from_le_bytes(*b"Swo1");
pub(super) const RECORD_WORDS: usize = 2;
const RECORD_BYTES: u32 = 8;
/// One record in so many is kept through a restart.
pub(super) const KEPT_SHARE: usize = 4;
pub(super) const PAYLOAD_SHIFT: u32 = 10;
/// A run of this length or more has its length in a record of its own.
pub(super) const LONG_RUN: u32 = 0x3f_c000;
/// The bits of CFSR by which a fault's frame is known not to have been written.
#[cfg(mainline)]
pub(super) const STACKING_ERRORS: u32 = 0x0010_1010;

/// Each as it lies in a record.
#[allow(missing_docs)]
pub mod kinds {
    const fn kind(number: u32) -> u32 {
        (0x1e0 + number) << 1
    }

    pub const READY: u32 = kind(0);
    pub const BEGIN: u32 = kind(1);
    pub const END: u32 = kind(2);
    pub const TASK_BEGIN: u32 = BEGIN;
    pub const TASK_END: u32 = END;
    pub const VALUE: u32 = kind(3);
    pub const ARGUMENT: u32 = kind(4);
    pub const TASK_WOKEN: u32 = kind(14);
    pub const POLL_BEGIN: u32 = kind(15);
    pub const POLL_END: u32 = kind(16);
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Fault {
    count: u32,
    time: u32,
    exception: u32,
    exc_return: u32,
    frame: [u32; 8],
    /// CFSR, HFSR, MMFAR and BFAR.
    status: [u32; 4],
}

/// The records follow it, and then those that were kept.
#[repr(C)]
pub(super) struct Header {
    magic: u32,
    own_address: usize,
    records: usize,
    hz: u32,
    bits: u32,
    fingerprint: usize,
    life: u32,
    faults: u32,
    /// The bytes that have been written in this life.
    pub(super) count: u32,
    kept_faults: u32,
    kept_count: u32,
    /// What a wrapped run costs, if that is fixed.
    instructions: u32,
    fault: Fault,
    kept_fault: Fault,
}

/// The wrapper and the marks load the first four at once.
#[repr(C)]
pub(super) struct State {
    pub(super) handlers: *const usize,
    clock: ClockSource,
    /// Null until the start.
    pub(super) ring: *mut Header,
    offset_mask: u32,
    pub(super) time_mask: u32,
    /// Null unless the vectors are wrapped.
    pub(super) table: *mut usize,
    /// The runs that have begun and not ended, where no `EXC_RETURN` tells that.
    pub(super) depth: u32,
}

pub(super) static mut STATE: State = State {
    handlers: ptr::null(),
    #[cfg(mainline)]
    clock: 0,
    #[cfg(not(mainline))]
    clock: || 0,
    ring: ptr::null_mut(),
    offset_mask: 0,
    time_mask: 0,
    table: ptr::null_mut(),
    depth: 0,
};

/// # Safety
/// `ring` must be as long as `options` says, and interrupts masked.
pub(super) unsafe fn open(ring: *mut Header, options: Options, fingerprint: usize) {
    let Options { clock, records, .. } = options;
    // SAFETY: RAM holds some bits after a reset, and a volatile read takes them as they are.
    unsafe {
        let before = ring.read_volatile();
        let is_own = before.magic == MAGIC
            && (before.own_address, before.records) == (ring as usize, records)
            && before.fingerprint == fingerprint;
        (&raw mut (*ring).magic).write_volatile(0);
        let all = ring.add(1).cast::<[u32; RECORD_WORDS]>();
        let kept = records / KEPT_SHARE;
        for age in 1..=kept {
            let index = ((before.count / RECORD_BYTES) as usize).wrapping_sub(age);
            let record = all.add(index & (records - 1)).read_volatile();
            all.add(records + (index & (kept - 1))).write_volatile(record);
        }
        ring.write_volatile(Header {
            magic: 0,
            own_address: ring as usize,
            records,
            hz: clock.hz,
            bits: clock.bits,
            fingerprint,
            life: before.life.wrapping_add(1),
            faults: 0,
            count: 0,
            kept_faults: if is_own { before.faults } else { 0 },
            kept_count: if is_own { before.count } else { 0 },
            instructions: if cfg!(mainline) { super::vectors::WRAPPER_INSTRUCTIONS } else { 0 },
            fault: before.fault,
            kept_fault: before.fault,
        });
        (&raw mut (*ring).magic).write_volatile(MAGIC);
        clean_cache(ring as usize, 4 * options.ring_words());
        STATE.clock = clock.source;
        STATE.offset_mask = (records as u32 - 1) * RECORD_BYTES;
        STATE.time_mask = u32::MAX >> (32 - clock.bits);
        STATE.ring = ring;
    }
}

/// The ring, once it has been started.
#[derive(Clone, Copy)]
pub(super) struct Writer {
    pub(super) ring: *mut Header,
    clock: ClockSource,
    offset_mask: u32,
}

impl Writer {
    #[inline(always)]
    pub(super) fn get() -> Option<Self> {
        // SAFETY: these are written once, with interrupts masked, and the ring last.
        let ring = unsafe { (&raw const STATE.ring).read_volatile() };
        if ring.is_null() {
            return None;
        }
        // SAFETY: as above.
        Some(unsafe { Self { ring, clock: STATE.clock, offset_mask: STATE.offset_mask } })
    }

    #[inline(always)]
    pub(super) fn now(self) -> u32 {
        // SAFETY: whoever made the clock has vouched for its address.
        #[cfg(mainline)]
        return unsafe { (self.clock as *const u32).read_volatile() };
        #[cfg(not(mainline))]
        (self.clock)()
    }

    /// Puts in a record, whose time `time` gives while interrupts are masked, and its argument. A
    /// reader sees both or neither.
    #[inline(always)]
    pub(super) fn put(self, argument: Option<u32>, time: impl FnOnce() -> u32, tag: u32) {
        // SAFETY: the mask keeps each place within the ring.
        masked(|| unsafe {
            let store = |count: u32, record: [u32; RECORD_WORDS]| {
                let offset = (count & self.offset_mask) as usize;
                self.ring.add(1).byte_add(offset).cast::<[u32; RECORD_WORDS]>().write(record);
                count.wrapping_add(RECORD_BYTES)
            };
            let mut count = (&raw const (*self.ring).count).read_volatile();
            if let Some(argument) = argument {
                count = store(count, [argument, kinds::ARGUMENT]);
            }
            count = store(count, [time(), tag]);
            asm!("dmb", options(nostack, preserves_flags));
            (&raw mut (*self.ring).count).write_volatile(count);
        });
    }

    /// `tag` is the exception, and whether thread mode lies directly beneath it.
    pub(super) fn put_run(self, end: u32, length: u32, tag: u32) {
        if length < LONG_RUN {
            self.put(None, || end, tag | length << PAYLOAD_SHIFT);
        } else {
            self.put(Some(length), || end, tag | u32::MAX << PAYLOAD_SHIFT);
        }
    }
}

/// Notes a fault's registers before its handler runs.
///
/// # Safety
/// The arguments must be as they were on entering the fault.
pub(super) unsafe extern "C" fn note_fault(exc_return: u32, msp: *const u32, psp: *const u32) {
    let Some(writer) = Writer::get() else { return };
    let ring = writer.ring;
    // SAFETY: the frame is read only if the core has written it.
    unsafe {
        #[cfg(mainline)]
        let (status, has_frame) = {
            let status = [0x28, 0x2c, 0x34, 0x38]
                .map(|offset: usize| ((0xe000_ed00 + offset) as *const u32).read_volatile());
            (status, status[0] & STACKING_ERRORS == 0)
        };
        #[cfg(not(mainline))]
        let (status, has_frame) = ([0; 4], true);
        let stack = if exc_return & 4 == 0 { msp } else { psp };
        let frame = if has_frame { stack.cast::<[u32; 8]>().read_volatile() } else { [0; 8] };
        let count = (&raw const (*ring).count).read_volatile();
        let exception = active_exception();
        let fault = Fault { count, time: writer.now(), exception, exc_return, frame, status };
        (&raw mut (*ring).fault).write_volatile(fault);
        (&raw mut (*ring).faults).write_volatile((*ring).faults.wrapping_add(1));
    }
    clean_cache(ring as usize, size_of::<Header>() + (writer.offset_mask + RECORD_BYTES) as usize);
}
