//! The ITM and the DWT, as far as they make packets.

use super::dwt::{Comparator, DataAccess};
use super::fifo::{Fifo, Source};

const SYNC: [u8; 6] = [0, 0, 0, 0, 0, 0x80];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ItmConfig {
    pub(super) exceptions: bool,
    pub(super) ports: u32,
    pub(super) sync_period: Option<u64>,
    pub(super) next_sync: Option<u64>,
    pub(super) sample_period: Option<u64>,
    /// Whether a sample has the PC, or only says that its period is over.
    pub(super) samples_pc: bool,
    pub(super) next_sample: Option<u64>,
    pub(super) comparators: [Comparator; 4],
    pub(super) is_armv8: bool,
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
    pub(super) fifo: Fifo,
    /// Where the core is, or `None` while it sleeps.
    pc: Option<u32>,
}

impl Itm {
    pub(super) fn start(&mut self, now: u64) {
        *self = Self { fifo: Fifo::started_at(now), ..Self::default() };
    }

    pub(super) fn exception(&mut self, now: u64, number: u16, function: ExceptionStep) {
        if self.config.exceptions {
            let packet = [0x0e, number as u8, (function as u8) << 4 | (number >> 8) as u8];
            self.packet(now, Source::Exception, &packet);
        }
    }

    pub(super) fn stimulus(&mut self, now: u64, port: u8, byte: u8) {
        if self.config.ports >> port & 1 == 1 {
            self.packet(now, Source::Stimulus, &[port << 3 | 1, byte]);
        }
    }

    pub(super) fn stimulus_word(&mut self, now: u64, port: u8, word: u32) {
        if self.config.ports >> port & 1 == 1 {
            self.packet(now, Source::Stimulus, &with_word(port << 3 | 3, word));
        }
    }

    pub(super) fn set_pc(&mut self, now: u64, pc: Option<u32>) {
        self.run_timers(now);
        self.pc = pc;
    }

    pub(super) fn is_watching(&self, access: DataAccess) -> bool {
        let comparators = self.config.comparators;
        comparators
            .iter()
            .any(|comparator| comparator.traces(access, self.config.is_armv8).is_some())
    }

    pub(super) fn access(&mut self, now: u64, access: DataAccess) {
        for (comparator, number) in self.config.comparators.into_iter().zip(0u8..) {
            let Some(with_pc) = comparator.traces(access, self.config.is_armv8) else { continue };
            let pc = with_word(0x47 | number << 4, self.pc.unwrap_or(0));
            let header = 0x84 | number << 4 | u8::from(access.is_write) << 3 | access.bytes.min(3);
            let both = [pc, with_word(header, access.value)];
            let from = if with_pc { 0 } else { pc.len() };
            let to = pc.len() + 1 + usize::from(access.bytes);
            self.packet(now, Source::Watch, &both.as_flattened()[from..to]);
        }
    }

    fn packet(&mut self, now: u64, source: Source, packet: &[u8]) {
        self.run_timers(now);
        self.fifo.offer(now, source, packet);
    }

    pub(super) fn advance(&mut self, now: u64) {
        self.run_timers(now);
        self.fifo.advance(now);
    }

    /// Makes the PC samples and the syncs that are due by `now`.
    fn run_timers(&mut self, now: u64) {
        loop {
            let next = [self.config.next_sample, self.config.next_sync].into_iter().flatten().min();
            let Some(at) = next.filter(|&at| at <= now) else { return };
            if next == self.config.next_sync {
                self.config.next_sync = self.config.sync_period.map(|period| at + period);
                self.fifo.offer(at, Source::Sync, &SYNC);
                continue;
            }
            self.config.next_sample = self.config.sample_period.map(|period| at + period);
            match self.pc {
                _ if !self.config.samples_pc => self.fifo.offer(at, Source::Sample, &[0x05, 0x20]),
                Some(pc) => self.fifo.offer(at, Source::Sample, &with_word(0x17, pc)),
                None => self.fifo.offer(at, Source::Sample, &[0x15, 0]),
            }
        }
    }

    /// The bytes that have left the pin; with a `source` ID, in whole formatter frames.
    pub(super) fn take_sent(&mut self, source: Option<u8>) -> Vec<u8> {
        let Some(source) = source else { return std::mem::take(&mut self.fifo.sent) };
        let whole = self.fifo.sent.len() / 14 * 14;
        self.fifo
            .sent
            .drain(..whole)
            .as_slice()
            .chunks(14)
            .flat_map(|data| frame(source, data))
            .collect()
    }
}

fn with_word(header: u8, word: u32) -> [u8; 5] {
    let [a, b, c, d] = word.to_le_bytes();
    [header, a, b, c, d]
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
