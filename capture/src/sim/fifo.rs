//! The way from a packet's source to the SWO pin, as captures of real chips show it.
//!
//! Each source holds one packet until the FIFO has room for it. A timestamp goes only when no packet
//! waits, and gives the moment at which it went.

use std::collections::VecDeque;

/// A timestamp is sent unprompted after this many ticks, so that its counter does not go round.
const HEARTBEAT_TICKS: u64 = 2_000_000;
const COUNTER_TICKS: u64 = 1 << 21;
const OVERFLOW: u8 = 0x70;

/// In the order in which they get their turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Sync,
    Stimulus,
    Watch,
    Exception,
    Sample,
}

/// A few bytes that go into the FIFO together.
#[derive(Clone, Copy, Debug, Default)]
struct Packet {
    bytes: [u8; 12],
    len: usize,
}

impl Packet {
    fn of(parts: &[&[u8]]) -> Self {
        let mut packet = Self::default();
        for part in parts {
            packet.bytes[packet.len..][..part.len()].copy_from_slice(part);
            packet.len += part.len();
        }
        packet
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

#[derive(Clone, Copy, Debug)]
struct Held {
    packet: Packet,
    since: u64,
    has_overflow: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FifoConfig {
    /// With the byte that is being sent.
    pub(super) depth: usize,
    pub(super) cycles_per_byte: u64,
    /// The cycles in a tick of the timestamp counter, if timestamps are on.
    pub(super) cycles_per_tick: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Fifo {
    pub(super) config: FifoConfig,
    /// All that can happen before this cycle has.
    now: u64,
    held: [Option<Held>; 5],
    queue: VecDeque<u8>,
    /// When the pin is done with the byte at the front, or was with the last one.
    byte_done: u64,
    pub(super) sent: Vec<u8>,
    last_timestamp: u64,
    /// When the latest packet without a timestamp went in, and whether any of those had waited.
    undated: Option<(u64, bool)>,
}

impl Fifo {
    pub(super) fn started_at(now: u64) -> Self {
        Self { now, last_timestamp: now, ..Self::default() }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.queue.is_empty() || self.held.iter().any(Option::is_some)
    }

    /// A packet of the DWT takes the place of one that still waits. A store is dropped instead.
    pub(super) fn offer(&mut self, now: u64, source: Source, bytes: &[u8]) {
        self.advance(now);
        let holder = &mut self.held[source as usize];
        *holder = Some(match *holder {
            None => Held { packet: Packet::of(&[bytes]), since: now, has_overflow: false },
            Some(older) if source == Source::Stimulus && older.has_overflow => older,
            Some(older) if source == Source::Stimulus => {
                let packet = Packet::of(&[older.packet.bytes(), &[OVERFLOW]]);
                Held { packet, has_overflow: true, ..older }
            }
            Some(_) => {
                Held { packet: Packet::of(&[&[OVERFLOW], bytes]), since: now, has_overflow: true }
            }
        });
    }

    /// Runs up to the cycle before `end`.
    pub(super) fn advance(&mut self, end: u64) {
        while self.now < end {
            if !self.queue.is_empty() && self.front_leaves() <= self.now {
                self.sent.extend(self.queue.pop_front());
                if !self.queue.is_empty() {
                    self.byte_done += self.config.cycles_per_byte;
                }
            } else if !self.admit() {
                let room = (!self.queue.is_empty()).then(|| self.front_leaves());
                let timestamp = self.timestamp_due().filter(|&due| due > self.now);
                self.now = [room, timestamp].into_iter().flatten().fold(end, u64::min);
            }
        }
    }

    /// A byte gives up its place in the middle of its stop bit, or just before.
    fn front_leaves(&self) -> u64 {
        self.byte_done - (3 * self.config.cycles_per_byte).div_ceil(40)
    }

    /// Lets in whatever has the next turn, if there is room for it.
    fn admit(&mut self) -> bool {
        let Some(source) = self.held.iter().position(Option::is_some) else {
            return self.admit_timestamp();
        };
        let Some(Held { packet, since, .. }) = self.held[source] else { return false };
        if !self.enqueue(packet) {
            return false;
        }
        self.held[source] = None;
        if source != Source::Sync as usize {
            let had_waited = self.undated.is_some_and(|(_, had_waited)| had_waited);
            self.undated = Some((self.now, had_waited || since < self.now));
        }
        true
    }

    /// One for packets waits until the counter has moved.
    fn timestamp_due(&self) -> Option<u64> {
        let tick = self.config.cycles_per_tick?;
        Some(match self.undated {
            Some((since, _)) => since.max((self.last_timestamp / tick + 1) * tick),
            None => self.last_timestamp + HEARTBEAT_TICKS * tick,
        })
    }

    fn admit_timestamp(&mut self) -> bool {
        let (Some(tick), Some(due)) = (self.config.cycles_per_tick, self.timestamp_due()) else {
            return false;
        };
        if self.now < due {
            return false;
        }
        // Starting the counter again takes a cycle.
        let ticks = self.now / tick - self.last_timestamp / tick - u64::from(tick == 1);
        let had_waited = self.undated.is_some_and(|(_, had_waited)| had_waited);
        let lateness = u8::from(self.now > due) | u8::from(had_waited) << 1;
        if !self.enqueue(timestamp(ticks % COUNTER_TICKS, lateness)) {
            return false;
        }
        self.last_timestamp = self.now;
        self.undated = None;
        true
    }

    fn enqueue(&mut self, packet: Packet) -> bool {
        if self.queue.len() + packet.len > self.config.depth {
            return false;
        }
        if self.queue.is_empty() {
            self.byte_done = self.byte_done.max(self.now) + self.config.cycles_per_byte;
        }
        self.queue.extend(packet.bytes());
        true
    }
}

fn timestamp(ticks: u64, lateness: u8) -> Packet {
    let header = 0xc0 | lateness << 4;
    let [low, middle, high] = [0, 7, 14].map(|shift| (ticks >> shift) as u8 & 0x7f);
    if lateness == 0 && (1..=6).contains(&ticks) {
        return Packet::of(&[&[low << 4]]);
    }
    match ticks {
        ..0x80 => Packet::of(&[&[header, low]]),
        0x80..0x4000 => Packet::of(&[&[header, low | 0x80, middle]]),
        _ => Packet::of(&[&[header, low | 0x80, middle | 0x80, high]]),
    }
}

#[cfg(test)]
mod tests;
