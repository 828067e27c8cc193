//! Turns QEMU's log into the ETMv3 stream that a chip would have sent. It reads opcodes for
//! itself, so that it shares nothing with the disassembler.

use swoscope_decoder::firmware::Elf;

use super::qemu::{Log, Step};

const PASSED: u8 = 0x84;
const FAILED: u8 = 0xc0;
const EXCEPTION_RETURN: u8 = 0x76;
const SYNC: [u8; 6] = [0, 0, 0, 0, 0, 0x80];

fn halfword(elf: &Elf, address: u32) -> u16 {
    let bytes = elf.image().iter().find_map(|segment| {
        segment.bytes.get(address.checked_sub(segment.address.0)? as usize..)?.first_chunk()
    });
    u16::from_le_bytes(*bytes.unwrap())
}

/// Only the bytes in which `to` differs from `last` are sent.
fn branch(to: u32, last: &mut u32, exception: Option<u16>) -> Vec<u8> {
    let changed = 32 - (to ^ *last).leading_zeros();
    *last = to;
    let len = 1 + [7, 13, 20, 27].iter().filter(|&&bits| changed > bits).count();
    let len = len.max(1 + usize::from(exception.is_some()));
    let mut bytes: Vec<_> = (0..len).map(|at| ((to | 1) >> (7 * at)) as u8 | 0x80).collect();
    bytes[len - 1] &= [0x7f, 0x3f, 0x3f, 0x3f, 0x0f][len - 1];
    bytes[len - 1] |= u8::from(len == 5) << 4 | u8::from(exception.is_some()) << 6;
    // SysTick, and the interrupts from 8 up, are traced under their own numbers.
    if let Some(number) = exception {
        assert!(number == 15 || number >= 24);
        bytes.extend([(number as u8 & 0xf) << 1 | 0x80, (number >> 4) as u8]);
    }
    bytes
}

/// A window of `len` instructions starts at each multiple of `every`.
#[derive(Clone, Copy)]
pub(crate) struct Windows {
    pub(crate) every: usize,
    pub(crate) len: usize,
}

impl Windows {
    pub(crate) const WHOLE: Self = Self { every: usize::MAX, len: usize::MAX };
}

/// With `broadcast`, direct branches are sent too.
pub(crate) fn encode(elf: &Elf, log: &Log, windows: Windows, broadcast: bool) -> Vec<u8> {
    let Log { steps, addresses } = log;
    // Where each instruction led, which an interrupt hides until it has returned.
    let mut led_to: Vec<_> = addresses.iter().skip(1).copied().chain([0]).collect();
    let mut entries = vec![None; addresses.len()];
    let mut exits = vec![false; addresses.len()];
    let mut interrupted = Vec::new();
    for (index, &(count, step)) in steps.iter().enumerate() {
        let at = count as usize - 1;
        match step {
            Step::Enter(number) => {
                if !exits[at] {
                    interrupted.push(at);
                }
                entries[at] = Some(number);
            }
            Step::Exit(_) => {
                exits[at] = true;
                if !matches!(steps.get(index + 1), Some(&(next, Step::Enter(_))) if next == count) {
                    led_to[interrupted.pop().unwrap()] = led_to[at];
                }
            }
            Step::Store { .. } => {}
        }
    }

    let mut bytes = Vec::new();
    let mut last = 0;
    let mut rest_of_block = vec![0u32];
    for (at, &address) in addresses.iter().enumerate().take(addresses.len() - 1) {
        let first = halfword(elf, address);
        let second = halfword(elf, address + 2);
        let is_long = first >> 11 >= 0b11101;
        let is_long_branch = first >> 11 == 0b11110 && second >> 15 == 1;
        let has_condition = (first >> 12 == 0xd && first >> 9 & 7 != 7)
            || first & 0xf500 == 0xb100
            || (is_long_branch && second & 0x5000 == 0 && first >> 7 & 7 != 7);
        let is_direct =
            has_condition || first >> 11 == 0b11100 || (is_long_branch && second & 0x1000 != 0);
        let falls_through = !exits[at] && led_to[at] == address + if is_long { 4 } else { 2 };
        // The log does not have the flags, so what ends an IT block fails unless it branches.
        let block = rest_of_block.last_mut().unwrap();
        let fails = falls_through && (has_condition || *block == 1);
        *block = match first & 0xf {
            mask @ 1.. if first >> 8 == 0xbf => 4 - mask.trailing_zeros(),
            _ => block.saturating_sub(1),
        };
        if exits[at] {
            rest_of_block.pop();
        }
        if entries[at].is_some() {
            rest_of_block.push(0);
        }
        let in_window = at % windows.every;
        if in_window >= windows.len {
            continue;
        }
        if in_window.is_multiple_of(500) {
            bytes.extend(SYNC.iter().chain(&[0x08, if in_window == 0 { 0x21 } else { 0x01 }]));
            bytes.extend((address | 1).to_le_bytes());
            last = address;
        }
        bytes.push(if fails { FAILED } else { PASSED });
        // BX, BLX, POP with the PC, TBB and TBH can lead to the next instruction too.
        let is_indirect =
            matches!(first >> 8, 0x47 | 0xbd) || (first & 0xfff0 == 0xe8d0 && second >> 5 == 0x780);
        let is_sent = !fails && if is_direct { broadcast } else { is_indirect || !falls_through };
        if exits[at] {
            bytes.push(EXCEPTION_RETURN);
        }
        if is_sent && !(exits[at] && entries[at].is_some()) {
            bytes.extend(branch(led_to[at], &mut last, None));
        }
        if entries[at].is_some() {
            bytes.extend(branch(addresses[at + 1], &mut last, entries[at]));
        }
    }
    framed(bytes)
}

/// Frames of formatter stream 2.
pub(crate) fn framed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(14), 0x66);
    let frame = |data: &[u8]| {
        let mut frame = [&[2 << 1 | 1], data, &[0]].concat();
        for pair in 1..8 {
            frame[15] |= (frame[2 * pair] & 1) << pair;
            frame[2 * pair] &= 0xfe;
        }
        frame
    };
    bytes.chunks(14).flat_map(frame).collect()
}
