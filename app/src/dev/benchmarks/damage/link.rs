//! From packets to the bytes that arrive: the chip's FIFO and timestamps, the formatter, and damage.

use std::ops::RangeInclusive;

use fastrand::Rng;

use super::firmware::{Packet, Workload};

const FIFO_BYTES: u64 = 20;
const HEARTBEAT_CYCLES: u64 = 2_000_000;
const OVERFLOW: u8 = 0x70;
const MAX_TIMESTAMP_BYTES: usize = 4;
const FRAME_DATA_BYTES: usize = 14;

pub(super) fn transmit(packets: &[Packet], workload: &Workload) -> Vec<u8> {
    let mut fifo = Fifo { cycles_per_byte: workload.cycles_per_byte, ..Fifo::default() };
    for (index, packet) in packets.iter().enumerate() {
        fifo.offer(packet, packets.get(index + 1).map_or(u64::MAX, |next| next.at));
    }
    if workload.is_framed { frames(&fifo.sent) } else { fifo.sent }
}

/// One packet can wait for room. A timestamp goes in only when none does.
#[derive(Default)]
struct Fifo {
    cycles_per_byte: u64,
    sent: Vec<u8>,
    /// When it last took bytes, and when it will have sent them all.
    now: u64,
    empty_at: u64,
    stamped_at: u64,
    owes_timestamp: bool,
    has_packet_waited: bool,
    has_lost_packet: bool,
}

impl Fifo {
    /// `next` is when the packet after this one comes.
    fn offer(&mut self, packet: &Packet, next: u64) {
        while !self.owes_timestamp && packet.at > self.stamped_at + HEARTBEAT_CYCLES {
            self.stamp(self.stamped_at + HEARTBEAT_CYCLES, false);
        }
        let is_sync = packet.bytes[0] == 0;
        let at =
            self.room_at(packet.bytes.len() + usize::from(self.has_lost_packet)).max(packet.at);
        if at > next && !is_sync {
            self.has_lost_packet = true;
            return;
        }
        if !is_sync {
            if std::mem::take(&mut self.has_lost_packet) {
                self.put(at, &[OVERFLOW]);
            }
            self.owes_timestamp = true;
            self.has_packet_waited |= at > packet.at;
        }
        self.put(at, &packet.bytes);
        let stamp_at = self.room_at(MAX_TIMESTAMP_BYTES).max(self.stamped_at + 1);
        if self.owes_timestamp && stamp_at < next {
            self.stamp(stamp_at, stamp_at > at || is_sync);
        }
    }

    fn stamp(&mut self, at: u64, is_late: bool) {
        let control = u8::from(is_late) | u8::from(self.has_packet_waited) << 1;
        let mut delta = at - self.stamped_at - 1;
        if control == 0 && (1..=6).contains(&delta) {
            self.put(at, &[(delta as u8) << 4]);
        } else {
            self.put(at, &[0xc0 | control << 4]);
            while delta > 0x7f {
                self.put(at, &[delta as u8 | 0x80]);
                delta >>= 7;
            }
            self.put(at, &[delta as u8]);
        }
        self.stamped_at = at;
        self.owes_timestamp = false;
        self.has_packet_waited = false;
    }

    fn room_at(&self, len: usize) -> u64 {
        self.empty_at.saturating_sub((FIFO_BYTES - len as u64) * self.cycles_per_byte).max(self.now)
    }

    fn put(&mut self, at: u64, bytes: &[u8]) {
        self.now = at;
        self.empty_at = self.empty_at.max(at) + bytes.len() as u64 * self.cycles_per_byte;
        self.sent.extend(bytes);
    }
}

/// Formatter frames of stream 1, with no frame syncs.
fn frames(itm: &[u8]) -> Vec<u8> {
    let mut sent = Vec::new();
    for data in itm.as_chunks::<FRAME_DATA_BYTES>().0 {
        let mut frame = [&[1 << 1 | 1], &data[..], &[0]].concat();
        for index in (2..15).step_by(2) {
            frame[15] |= (frame[index] & 1) << (index / 2);
            frame[index] &= !1;
        }
        sent.extend(frame);
    }
    sent
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// So many bytes go missing.
    Drop(RangeInclusive<usize>),
    /// Up to 64 random bytes come in between, and more often few than many.
    Junk,
    Flip,
}

impl Fault {
    pub(super) const ALL: [Self; 5] =
        [Self::Drop(1..=8), Self::Drop(9..=128), Self::Drop(129..=4096), Self::Junk, Self::Flip];

    /// `bytes` with this fault in `count` places, which can be anywhere.
    pub(super) fn apply(&self, bytes: &[u8], count: usize, rng: &mut Rng) -> Vec<u8> {
        let mut places: Vec<_> = (0..count).map(|_| rng.usize(..bytes.len())).collect();
        places.sort_unstable();
        let mut bytes = bytes.to_vec();
        for at in places.into_iter().rev() {
            match self {
                Self::Drop(lens) => {
                    let end = bytes.len().min(at + rng.usize(lens.clone()));
                    bytes.drain(at..end);
                }
                Self::Junk => {
                    let len = 64_f64.powf(rng.f64()) as usize;
                    bytes.splice(at..at, (0..len).map(|_| rng.u8(..)));
                }
                Self::Flip => bytes[at] ^= 1 << rng.u8(..8),
            }
        }
        bytes
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Drop(lens) => write!(f, "drop of {} to {} bytes", lens.start(), lens.end()),
            Self::Junk => f.write_str("burst of junk"),
            Self::Flip => f.write_str("flipped bit"),
        }
    }
}
