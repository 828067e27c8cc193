//! What the marks call. Where the core allows, that is assembly, whose cost no compiler option moves.

use super::ring::{PAYLOAD_SHIFT, Writer};

/// `tag` has a kind and its payload.
#[inline(always)]
pub fn mark(tag: u32) {
    // SAFETY: it only writes to the ring, once that has been started.
    unsafe { swoscope_put(tag) }
}

/// The same with a word to go with it.
#[inline(always)]
pub fn value(tag: u32, argument: u32) {
    // SAFETY: as above.
    unsafe { swoscope_put_with(tag, argument) }
}

/// An address within 8 MB of the ring fits the payload.
pub fn put_address(kind: u32, address: u32) {
    let Some(writer) = Writer::get() else { return };
    let offset = address.wrapping_sub(writer.ring as u32);
    let payload = offset << (PAYLOAD_SHIFT - 2);
    if offset % 4 == 0 && (payload as i32 >> (PAYLOAD_SHIFT - 2)) as u32 == offset {
        mark(kind | payload);
    } else {
        value(kind, address);
    }
}

#[cfg(not(mainline))]
#[inline(always)]
fn put(tag: u32, argument: Option<u32>) {
    if let Some(writer) = Writer::get() {
        writer.put(argument, || writer.now(), tag | u32::from(super::active_exception() == 0));
    }
}

#[cfg(not(mainline))]
#[inline(never)]
unsafe fn swoscope_put(tag: u32) {
    put(tag, None);
}

#[cfg(not(mainline))]
#[inline(never)]
unsafe fn swoscope_put_with(tag: u32, argument: u32) {
    put(tag, Some(argument));
}

#[cfg(mainline)]
unsafe extern "C" {
    fn swoscope_put(tag: u32);
    fn swoscope_put_with(tag: u32, argument: u32);
}

#[cfg(mainline)]
core::arch::global_asm!(
    ".section .text.swoscope_put,\"ax\",%progbits",
    ".global swoscope_put",
    ".type swoscope_put,%function",
    ".thumb_func",
    "swoscope_put:",
    "   push {{r4, r5, r6, lr}}",
    "   ldr r3, ={state}",
    "   ldm r3, {{r2-r5}}", // handlers, clock, ring, mask
    "   cbz r4, 1f",
    "   mrs r2, ipsr",
    "   negs r2, r2", // The carry says whether this is thread mode.
    "   adc r1, r0, #0",
    "   mrs lr, primask",
    "   cpsid i",
    "   ldr r2, [r4, #{count}]",
    "   ands r5, r2",
    "   add r5, r4",
    "   ldr r0, [r3]",
    "   strd r0, r1, [r5, #{records}]",
    "   adds r2, #8",
    "   dmb",
    "   str r2, [r4, #{count}]",
    "   msr primask, lr",
    "1: pop {{r4, r5, r6, pc}}",
    ".size swoscope_put, . - swoscope_put",
    ".global swoscope_put_with",
    ".type swoscope_put_with,%function",
    ".thumb_func",
    "swoscope_put_with:",
    "   push {{r4, r5, r6, lr}}",
    "   ldr r3, ={state}",
    "   ldm r3, {{r2-r5}}",
    "   cbz r4, 1f",
    "   mrs r2, ipsr",
    "   negs r2, r2",
    "   adc r12, r0, #0",
    "   movw r6, #{argument}",
    "   mrs lr, primask",
    "   cpsid i",
    "   ldr r2, [r4, #{count}]",
    "   and r0, r2, r5",
    "   add r0, r4",
    "   strd r1, r6, [r0, #{records}]",
    "   adds r2, #8",
    "   ands r5, r2",
    "   add r5, r4",
    "   ldr r0, [r3]",
    "   strd r0, r12, [r5, #{records}]",
    "   adds r2, #8",
    "   dmb",
    "   str r2, [r4, #{count}]",
    "   msr primask, lr",
    "1: pop {{r4, r5, r6, pc}}",
    ".size swoscope_put_with, . - swoscope_put_with",
    ".ltorg",
    state = sym super::ring::STATE,
    argument = const super::ring::kinds::ARGUMENT,
    count = const core::mem::offset_of!(super::ring::Header, count),
    records = const size_of::<super::ring::Header>(),
);
