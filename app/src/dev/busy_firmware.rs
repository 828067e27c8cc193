//! Synthetic trace bytes of any length, from a firmware that fills a 2 Mbaud link at 100 MHz.
//!
//! It has 31 handlers with periods from 0.6 ms to 1.3 s that preempt each other, PC samples, a
//! watched variable, a log, syncs, late timestamps and overflows. No stretch of it repeats.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;
use swoscope_decoder::{Cycles, Exception, Hz};

pub(crate) const CLOCK: Hz = Hz(100_000_000);
const HANDLERS: usize = 31;
/// The handler that writes the watched variable, and the one that writes the log.
const WRITER: usize = 2;
const LOGGER: usize = 12;
const SAMPLE_CYCLES: u64 = 16_384;
const SYNC_CYCLES: u64 = 1 << 24;
/// One timestamp in this many is late, and one packet in this many is lost to an overflow.
const LATE_ODDS: u32 = 64;
const OVERFLOW_ODDS: u32 = 1 << 15;

/// A run that takes far longer than any other of its handler.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Overrun {
    pub(crate) not_before: Cycles,
    /// When it really started, once it has.
    pub(crate) start: Option<Cycles>,
}

impl Overrun {
    /// The most urgent handler, whose other runs take 4,500 cycles at the most.
    pub(crate) const HANDLER: Exception = Exception::from_irq(0);
    pub(crate) const EXECUTION: Cycles = Cycles(123_456);
}

pub(crate) struct BusyFirmware {
    rng: Rng,
    now: u64,
    stamped: u64,
    releases: BinaryHeap<Reverse<(u64, usize)>>,
    /// One bit for each handler. Lower numbers preempt.
    pending: u32,
    /// Each active handler, with the work that it has left.
    stack: Vec<(usize, u64)>,
    next_sample: u64,
    next_sync: u64,
    is_overrunning: bool,
    pub(crate) overrun: Option<Overrun>,
    /// A kernel switches among so many, on comparator 1, before each return to thread mode.
    pub(crate) threads: u32,
    /// The packets so far, timestamps and syncs aside.
    pub(crate) events: u64,
    out: Vec<u8>,
}

fn period(handler: usize) -> u64 {
    (60_000.0 * 1.29_f64.powi(handler as i32)) as u64
}

impl BusyFirmware {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let first = |handler| Reverse((rng.u64(1000..period(handler).min(2_000_000)), handler));
        Self {
            releases: (0..HANDLERS).map(first).collect(),
            rng,
            now: 0,
            stamped: 0,
            pending: 0,
            stack: Vec::new(),
            next_sample: SAMPLE_CYCLES,
            next_sync: SYNC_CYCLES,
            is_overrunning: false,
            overrun: None,
            threads: 0,
            events: 0,
            out: Vec::new(),
        }
    }

    pub(crate) fn now(&self) -> Cycles {
        Cycles(self.now)
    }

    /// The bytes of about the next `events` events.
    pub(crate) fn bytes(&mut self, events: u64) -> &[u8] {
        self.out.clear();
        let enough = self.events + events;
        while self.events < enough {
            self.step();
        }
        &self.out
    }

    fn step(&mut self) {
        let release = self.releases.peek().map_or(u64::MAX, |&Reverse((at, _))| at);
        let end = self.stack.last().map_or(u64::MAX, |&(_, left)| self.now + left);
        let next = release.min(end).min(self.next_sample).min(self.next_sync).max(self.now);
        if let Some((_, left)) = self.stack.last_mut() {
            *left -= next - self.now;
        }
        self.now = next;
        if next >= end {
            self.finish();
        } else if next >= self.next_sync {
            self.next_sync += SYNC_CYCLES;
            self.out.extend([0, 0, 0, 0, 0, 0x80]);
        } else if next >= self.next_sample {
            self.next_sample += SAMPLE_CYCLES;
            self.sample();
        } else if let Some(Reverse((at, handler))) = self.releases.pop() {
            self.releases.push(Reverse((at + period(handler), handler)));
            self.pending |= 1 << handler;
            self.dispatch();
        }
    }

    /// Starts the most urgent pending handler, if it outranks the one that runs.
    fn dispatch(&mut self) -> bool {
        let handler = self.pending.trailing_zeros() as usize;
        let preempts = handler < self.stack.last().map_or(HANDLERS, |&(running, _)| running);
        if preempts {
            self.pending &= !(1 << handler);
            self.now += 12;
            let typical = 3000 + 1500 * handler as u64;
            let mut work = self.rng.u64(typical / 2..typical * 3 / 2);
            if let Some(overrun) = self.overrun.as_mut().filter(|overrun| {
                handler == 0 && overrun.start.is_none() && overrun.not_before.0 <= self.now
            }) {
                overrun.start = Some(Cycles(self.now));
                self.is_overrunning = true;
                work = Overrun::EXECUTION.0;
            }
            self.packet(&[0x0e, 16 + handler as u8, 0x10]);
            self.stack.push((handler, work));
        }
        preempts
    }

    fn finish(&mut self) {
        let Some((handler, _)) = self.stack.pop() else { return };
        if handler == WRITER {
            let [a, b, c, d] = (3000 + self.rng.u32(..200)).to_le_bytes();
            self.packet(&[0x8f, a, b, c, d]);
            self.now += 40;
        } else if handler == LOGGER && self.rng.u8(..4) == 0 {
            for byte in format!("speed {} rpm\n", self.rng.u32(2900..3100)).bytes() {
                self.packet(&[0x01, byte]);
                self.now += 90;
            }
        }
        if self.threads > 0 && self.stack.is_empty() {
            let [a, b, c, d] = (0x2000_1000 + 0x100 * self.rng.u32(..self.threads)).to_le_bytes();
            self.packet(&[0x9f, a, b, c, d]);
            self.now += 40;
        }
        self.packet(&[0x0e, 16 + handler as u8, 0x20]);
        self.is_overrunning = false;
        if !self.dispatch() {
            self.now += 10;
            let resumed = self.stack.last().map_or(0, |&(handler, _)| 16 + handler as u8);
            self.packet(&[0x0e, resumed, 0x30]);
        }
    }

    fn sample(&mut self) {
        match self.stack.last() {
            // A second packet in the same cycle would need a timestamp of its own.
            _ if self.now == self.stamped => {}
            None => self.packet(&[0x15, 0]),
            Some(&(handler, _)) => {
                let pc = 0x0800_0000 + 0x400 * handler as u32 + 2 * self.rng.u32(..64);
                let [a, b, c, d] = pc.to_le_bytes();
                self.packet(&[0x17, a, b, c, d]);
            }
        }
    }

    fn packet(&mut self, packet: &[u8]) {
        let luck = if self.is_overrunning { 1 } else { self.rng.u32(..) };
        self.events += 1;
        if luck.is_multiple_of(OVERFLOW_ODDS) {
            return self.out.push(0x70);
        }
        self.out.extend_from_slice(packet);
        let mut delta = self.now - std::mem::replace(&mut self.stamped, self.now) - 1;
        if (1..=6).contains(&delta) {
            return self.out.push((delta as u8) << 4);
        }
        self.out.push(if luck.is_multiple_of(LATE_ODDS) { 0xd0 } else { 0xc0 });
        while delta > 0x7f {
            self.out.push(delta as u8 | 0x80);
            delta >>= 7;
        }
        self.out.push(delta as u8);
    }
}
