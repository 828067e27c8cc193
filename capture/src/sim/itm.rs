//! The ITM: makes packets, and queues them in a small FIFO that drains at the baud rate.

use std::collections::VecDeque;

use super::dwt::{Comparator, DataAccess};

const FIFO_BYTES: usize = 16;
/// A timestamp is sent unprompted when its counter reaches 1,999,999.
const HEARTBEAT_CYCLES: u64 = 2_000_000;
const SYNC: [u8; 6] = [0, 0, 0, 0, 0, 0x80];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ItmConfig {
    pub(super) exceptions: bool,
    pub(super) ports: u32,
    pub(super) timestamps: bool,
    pub(super) sync_period: Option<u64>,
    pub(super) next_sync: Option<u64>,
    pub(super) sample_period: Option<u64>,
    /// Whether a sample has the PC, or only says that its period is over.
    pub(super) samples_pc: bool,
    pub(super) next_sample: Option<u64>,
    pub(super) comparators: [Comparator; 4],
    pub(super) is_armv8: bool,
    pub(super) cycles_per_byte: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ExceptionStep {
    Enter = 1,
    Exit = 2,
    Return = 3,
}

#[derive(Debug, Default)]
pub(super) struct Itm {
    pub(super) config: ItmConfig,
    fifo: VecDeque<u8>,
    /// When the byte at the front of the FIFO will have left the pin.
    front_done: u64,
    sent: Vec<u8>,
    last_timestamp: u64,
    /// Where the core is, or `None` while it sleeps.
    pc: Option<u32>,
    /// What is waiting for room in the FIFO.
    owes_sync: bool,
    owes_overflow: bool,
    owes_timestamp: bool,
}

impl Itm {
    pub(super) fn start(&mut self, now: u64) {
        *self = Self { last_timestamp: now, ..Self::default() };
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.fifo.is_empty()
    }

    pub(super) fn exception(&mut self, now: u64, number: u16, function: ExceptionStep) {
        if self.config.exceptions {
            self.packet(now, &[0x0e, number as u8, (function as u8) << 4 | (number >> 8) as u8]);
        }
    }

    pub(super) fn stimulus(&mut self, now: u64, port: u8, byte: u8) {
        if self.config.ports >> port & 1 == 1 {
            self.packet(now, &[port << 3 | 1, byte]);
        }
    }

    pub(super) fn stimulus_word(&mut self, now: u64, port: u8, word: u32) {
        if self.config.ports >> port & 1 == 1 {
            self.packet(now, &[&[port << 3 | 3][..], &word.to_le_bytes()].concat());
        }
    }

    pub(super) fn set_pc(&mut self, now: u64, pc: Option<u32>) {
        self.advance(now);
        self.pc = pc;
    }

    pub(super) fn access(&mut self, now: u64, access: DataAccess) {
        for (comparator, number) in self.config.comparators.into_iter().zip(0u8..) {
            let Some(with_pc) = comparator.traces(access, self.config.is_armv8) else { continue };
            let pc = [&[0x47 | number << 4][..], &self.pc.unwrap_or(0).to_le_bytes()].concat();
            let value = [
                &[0x87 | number << 4 | u8::from(access.is_write) << 3][..],
                &access.value.to_le_bytes(),
            ]
            .concat();
            self.packet(now, &if with_pc { [pc, value].concat() } else { value });
        }
    }

    fn packet(&mut self, now: u64, packet: &[u8]) {
        self.advance(now);
        self.offer(now, packet);
    }

    fn offer(&mut self, now: u64, packet: &[u8]) {
        if self.owes_overflow || !self.enqueue(now, packet) {
            self.owes_overflow = true;
        } else if self.config.timestamps {
            // One that is owed for earlier packets would not be in step with all that it dates.
            if !self.owes_timestamp {
                self.owes_timestamp = !self.timestamp(now, true);
            }
        }
        self.send_owed(now);
    }

    /// Runs the pin, the heartbeat and the sync tap up to `now`.
    pub(super) fn advance(&mut self, now: u64) {
        loop {
            let byte = self.is_busy().then_some(self.front_done);
            let beats = self.config.timestamps && !self.owes_timestamp;
            let heartbeat = beats.then_some(self.last_timestamp + HEARTBEAT_CYCLES);
            let next = [byte, heartbeat, self.config.next_sample, self.config.next_sync]
                .into_iter()
                .flatten()
                .min();
            let Some(at) = next.filter(|&at| at <= now) else { return };
            if next == byte {
                self.sent.extend(self.fifo.pop_front());
                self.front_done += self.config.cycles_per_byte;
            } else if next == heartbeat {
                self.owes_timestamp = !self.timestamp(at, true);
            } else if next == self.config.next_sample {
                self.config.next_sample = self.config.sample_period.map(|period| at + period);
                let packet = match self.pc {
                    _ if !self.config.samples_pc => vec![0x05, 0x20],
                    Some(pc) => [&[0x17][..], &pc.to_le_bytes()].concat(),
                    None => vec![0x15, 0],
                };
                self.offer(at, &packet);
            } else {
                self.config.next_sync = self.config.sync_period.map(|period| at + period);
                self.owes_sync = true;
            }
            self.send_owed(at);
        }
    }

    fn send_owed(&mut self, now: u64) {
        if self.owes_sync {
            self.owes_sync = !self.enqueue(now, &SYNC);
        }
        // Packets are dropped until there is room for one again, and then the overflow comes first.
        let has_recovered = self.fifo.len() <= FIFO_BYTES / 2;
        if self.owes_overflow && has_recovered {
            self.owes_overflow = !self.enqueue(now, &[0x70]);
        }
        if self.owes_timestamp && !self.owes_overflow {
            self.owes_timestamp = !self.timestamp(now, false);
        }
    }

    fn timestamp(&mut self, now: u64, is_in_step: bool) -> bool {
        let Some(mut delta) = now.checked_sub(self.last_timestamp + 1) else { return false };
        let mut packet = [if is_in_step { 0xc0 } else { 0xd0 }, 0, 0, 0, 0];
        let mut len = 1;
        if is_in_step && (1..=6).contains(&delta) {
            packet[0] = (delta as u8) << 4;
        } else {
            while len == 1 || (delta > 0 && len < 5) {
                packet[len] = delta as u8 & 0x7f | u8::from(delta > 0x7f && len < 4) << 7;
                delta >>= 7;
                len += 1;
            }
        }
        let fits = self.enqueue(now, &packet[..len]);
        if fits {
            self.last_timestamp = now;
        }
        fits
    }

    fn enqueue(&mut self, now: u64, packet: &[u8]) -> bool {
        if self.fifo.is_empty() {
            self.front_done = now + self.config.cycles_per_byte;
        }
        let fits = self.fifo.len() + packet.len() <= FIFO_BYTES;
        if fits {
            self.fifo.extend(packet);
        }
        fits
    }

    /// The bytes that have left the pin; with a `source` ID, in whole formatter frames.
    pub(super) fn take_sent(&mut self, source: Option<u8>) -> Vec<u8> {
        let Some(source) = source else { return std::mem::take(&mut self.sent) };
        let whole = self.sent.len() / 14 * 14;
        self.sent
            .drain(..whole)
            .as_slice()
            .chunks(14)
            .flat_map(|data| frame(source, data))
            .collect()
    }
}

/// A formatter frame with 14 bytes of one source.
pub(super) fn frame(source: u8, data: &[u8]) -> Vec<u8> {
    let mut frame = [&[source << 1 | 1], data, &[0]].concat();
    for index in (2..15).step_by(2) {
        frame[15] |= (frame[index] & 1) << (index / 2);
        frame[index] &= !1;
    }
    frame
}
