//! A vector table in RAM whose interrupts all lead through one wrapper.
//!
//! NMI, SVC, PendSV and the debug monitor keep their own entries, and a fault reaches its handler
//! with its stack and its `EXC_RETURN` as they were.

use core::arch::global_asm;

use super::ring::{self, STATE, Writer};
use super::{active_exception, clean_cache};

pub(super) const COUNT: usize = if cfg!(mainline) { 256 } else { 64 };
pub(super) const WRAPPER_INSTRUCTIONS: u32 = 25;
const VTOR: *mut usize = 0xe000_ed08 as *mut usize;
const FAULTS: core::ops::RangeInclusive<usize> = 3..=6;
/// No core uses this entry. The host finds the ring through it.
const SIGNPOST: usize = 13;
const SYSTICK: usize = 15;

/// Aligned as `VTOR` needs it.
#[cfg_attr(mainline, repr(C, align(1024)))]
#[cfg_attr(not(mainline), repr(C, align(256)))]
pub struct Table<const N: usize>(pub [usize; N]);

unsafe extern "C" {
    #[cfg(mainline)]
    fn swoscope_wrapper();
    fn swoscope_fault();
}

pub(super) fn current() -> *const usize {
    // SAFETY: a core without the register reads 0, which is where its table is.
    unsafe { VTOR.read_volatile() as *const usize }
}

/// The table can be at address 0, which Rust's own reads must not touch.
fn entry(number: usize) -> usize {
    let entry;
    // SAFETY: the core has fetched its vectors from there.
    unsafe {
        let place = STATE.handlers as usize + 4 * number;
        core::arch::asm!("ldr {}, [{}]", out(reg) entry, in(reg) place, options(nostack, readonly));
    }
    entry
}

/// Nearly every change of the firmware moves a handler.
pub(super) fn fingerprint() -> usize {
    let own = swoscope_fault as *const () as usize;
    (0..=SYSTICK).fold(own, |hash, number| hash.rotate_left(5) ^ entry(number))
}

/// Returns whether the core has taken to the table.
///
/// # Safety
/// `table` must have room for [`COUNT`] entries, and the ring be open.
pub(super) unsafe fn wrap(table: *mut usize) -> bool {
    // SAFETY: each entry leads to the handler that the firmware had for it.
    unsafe {
        let lines = 32 * ((0xe000_e004 as *const usize).read_volatile() % 16 + 1);
        if cfg!(mainline) && lines > COUNT {
            return false;
        }
        for number in 0..COUNT {
            table.add(number).write_volatile(match number {
                SIGNPOST => STATE.ring as usize,
                SYSTICK.. => swoscope_wrapper as *const () as usize,
                _ if FAULTS.contains(&number) => swoscope_fault as *const () as usize,
                _ => entry(number),
            });
        }
        clean_cache(table as usize, 4 * COUNT);
        VTOR.write_volatile(table as usize);
        clean_cache(0, 0);
        let is_taken = current() == table;
        if is_taken {
            STATE.table = table;
        }
        is_taken
    }
}

/// Gives an exception its own entry back, for a handler that needs `EXC_RETURN` in `lr` or the
/// stack as the core left it. SysTick is 15, and interrupt `n` is `n + 16`.
pub fn leave_alone(exception: usize) {
    // SAFETY: it puts back the firmware's own entry.
    unsafe {
        if !STATE.table.is_null() && exception < COUNT {
            STATE.table.add(exception).write_volatile(entry(exception));
            clean_cache(STATE.table as usize, 4 * COUNT);
        }
    }
}

/// One run of a handler, which is recorded when this is dropped.
pub struct Run {
    writer: Writer,
    start: u32,
}

impl Run {
    /// For `#[trace]`, unless the wrapper sees to it.
    pub fn unless_wrapped() -> Option<Self> {
        // SAFETY: it is written once, with interrupts masked.
        if unsafe { STATE.table.is_null() } && active_exception() >= SYSTICK as u32 {
            Self::begin()
        } else {
            None
        }
    }

    fn begin() -> Option<Self> {
        let writer = Writer::get()?;
        add_to_depth(1);
        Some(Self { writer, start: writer.now() })
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let end = self.writer.now();
        // SAFETY: the mask is written once, and whatever preempts this leaves the depth as it was.
        let (mask, depth) = unsafe { (STATE.time_mask, (&raw const STATE.depth).read_volatile()) };
        let tag = active_exception() << 1 | u32::from(depth == 1);
        self.writer.put_run(end, end.wrapping_sub(self.start) & mask, tag);
        add_to_depth(-1);
    }
}

fn add_to_depth(step: i32) {
    // SAFETY: whatever preempts this leaves the depth as it was.
    unsafe {
        let depth = &raw mut STATE.depth;
        depth.write_volatile(depth.read_volatile().wrapping_add_signed(step));
    }
}

#[cfg(not(mainline))]
unsafe extern "C" fn swoscope_wrapper() {
    let _run = Run::begin();
    // SAFETY: the entry is the handler that the core would have called.
    unsafe {
        core::mem::transmute::<usize, unsafe extern "C" fn()>(entry(active_exception() as usize))();
    }
}

#[cfg(mainline)]
extern "C" fn put_long_run(end: u32, length: u32, tag: u32) {
    if let Some(writer) = Writer::get() {
        writer.put_run(end, length, tag);
    }
}

#[cfg(mainline)]
global_asm!(
    ".section .text.swoscope_wrapper,\"ax\",%progbits",
    ".global swoscope_wrapper",
    ".type swoscope_wrapper,%function",
    ".thumb_func",
    "swoscope_wrapper:",
    "   push {{r4-r8, lr}}",
    "   ldr r0, ={state}",
    "   ldm r0, {{r1, r5, r7, r8}}", // handlers, clock, ring, mask
    "   mrs r6, ipsr",
    "   ldr r1, [r1, r6, lsl #2]",
    "   lsls r2, lr, #29", // The carry says whether it returns to thread mode.
    "   adcs r6, r6",
    "   ldr r4, [r5]",
    "   blx r1",
    "   ldr r0, [r5]",
    "   subs r1, r0, r4",
    "   cmp r1, #{long_run}",
    "   bhs 1f",
    "   orr r1, r6, r1, lsl #{payload_shift}",
    "   mrs r12, primask",
    "   cpsid i",
    "   ldr r2, [r7, #{count}]",
    "   and r3, r2, r8",
    "   add r3, r7",
    "   strd r0, r1, [r3, #{records}]",
    "   adds r2, #8",
    "   dmb",
    "   str r2, [r7, #{count}]",
    "   msr primask, r12",
    "   pop {{r4-r8, pc}}",
    "1: mov r2, r6",
    "   bl {put_long_run}",
    "   pop {{r4-r8, pc}}",
    ".size swoscope_wrapper, . - swoscope_wrapper",
    ".ltorg",
    state = sym STATE,
    put_long_run = sym put_long_run,
    long_run = const ring::LONG_RUN,
    payload_shift = const ring::PAYLOAD_SHIFT,
    count = const core::mem::offset_of!(ring::Header, count),
    records = const size_of::<ring::Header>(),
);

macro_rules! fault_entry {
    ($($check:literal),* ; $($operands:tt)*) => {
        global_asm!(
            ".section .text.swoscope_fault,\"ax\",%progbits",
            ".global swoscope_fault",
            ".type swoscope_fault,%function",
            ".thumb_func",
            "swoscope_fault:",
            $($check,)*
            "1: mov r0, lr",
            "   mrs r1, msp",
            "   mrs r2, psp",
            "   push {{r0, r1}}",
            "   bl {note_fault}",
            "   pop {{r0, r1}}",
            "   mov lr, r0",
            "2: ldr r0, ={state}",
            "   ldr r0, [r0]",
            "   mrs r1, ipsr",
            "   lsls r1, r1, #2",
            "   ldr r0, [r0, r1]",
            "   bx r0",
            ".size swoscope_fault, . - swoscope_fault",
            ".ltorg",
            state = sym STATE,
            note_fault = sym ring::note_fault,
            $($operands)*
        );
    };
}

// A main stack that could not take the frame must not be used again.
#[cfg(mainline)]
fault_entry!(
    "   tst lr, #4",
    "   bne 1f",
    "   ldr r0, =0xe000ed28",
    "   ldr r0, [r0]",
    "   ldr r1, ={stacking_errors}",
    "   tst r0, r1",
    "   bne 2f";
    stacking_errors = const ring::STACKING_ERRORS,
);
#[cfg(not(mainline))]
fault_entry!(;);
