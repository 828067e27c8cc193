//! The records that `swoscope-trace` writes to an RTT channel. `docs/rtt.md` has their format.
//!
//! They become the events that exception trace and marks would have given over SWO.

use crate::{
    Action, Cycles, Dating, Event, EventKind, Exception, Gap, GapCause, Hz, Port, TransportLoss,
    Width,
};

/// The length of every record.
pub const RECORD_BYTES: usize = 8;

const READY: u8 = 0xf8;
const BEGIN: u8 = 0xf9;
const END: u8 = 0xfa;
const TASK_BEGIN: u8 = 0xfb;
const TASK_END: u8 = 0xfc;
const DROPPED: u8 = 0xfd;
const TEXT: u8 = 0xfe;
const SYNC: [u8; 3] = *b"\xffSw";
const BOOT: u8 = 0x40;
/// Set in a task's record when it is a bare handler, which has no mark.
const NAMELESS: u16 = 0x8000;

/// What the records are timed by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timer {
    /// Its width, or 0 in a stream that has only text.
    pub bits: u8,
    /// Its rate. The cycle counter does not say.
    pub rate: Option<Hz>,
}

impl Timer {
    /// What the sync record at the front of `bytes` says, if one is there.
    pub fn from_sync(bytes: &[u8]) -> Option<Self> {
        let &[flags, a, b, c, d] = bytes.strip_prefix(&SYNC)?.first_chunk()?;
        let (bits, rate) = (flags & !BOOT, u32::from_le_bytes([a, b, c, d]));
        matches!(bits, 0 | 8..=32)
            .then_some(Self { bits, rate: (rate > 0).then_some(Hz(rate.into())) })
    }

    /// A sync record, which a reader that joins in mid-stream puts first.
    pub fn sync(self) -> [u8; RECORD_BYTES] {
        let [a, b, c, d] = self.rate.map_or(0, |rate| rate.0 as u32).to_le_bytes();
        [SYNC[0], SYNC[1], SYNC[2], self.bits, a, b, c, d]
    }
}

/// The records that carry another channel's text within the stream.
pub fn text_records(channel: u8, text: &[u8]) -> impl Iterator<Item = u8> {
    text.chunks(4).flat_map(move |part| {
        let mut record = [TEXT, channel, 0, 0, 0, 0, 0, 0];
        record[4..4 + part.len()].copy_from_slice(part);
        record
    })
}

/// Whether `bytes` have a sync record that other records follow.
pub(crate) fn is_in(bytes: &[u8]) -> bool {
    (0..bytes.len()).any(|at| {
        let mut kinds = bytes[at..].iter().step_by(RECORD_BYTES).take(4);
        Timer::from_sync(&bytes[at..]).is_some() && kinds.all(|&kind| kind >= READY)
    })
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub(crate) records: u64,
    pub(crate) malformed_bytes: u64,
    pub(crate) resyncs: u64,
    pub(crate) overflows: u64,
    pub(crate) dropped: u64,
    pub(crate) strays: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reader {
    buffer: Vec<u8>,
    is_locked: bool,
    pub(crate) timer: Option<Timer>,
    /// The last record's timestamp, unless time has gone missing since.
    stamp: Option<u32>,
    now: Cycles,
    /// A gap that the next timestamp will end.
    gap: Option<GapCause>,
    /// The contexts of the tasks that are known to be active, innermost last.
    stack: Vec<Exception>,
    pub(crate) events: Vec<Event>,
    pub(crate) totals: Totals,
}

impl Reader {
    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        let (mut buffer, mut at) = (std::mem::take(&mut self.buffer), 0);
        buffer.extend_from_slice(bytes);
        while let Some(record) = buffer[at..].first_chunk() {
            let timer = Timer::from_sync(record);
            if timer.is_some() || (self.is_locked && (READY..=TEXT).contains(&record[0])) {
                self.record(record, timer);
                at += RECORD_BYTES;
                continue;
            }
            if std::mem::take(&mut self.is_locked) {
                self.totals.resyncs += 1;
                self.open_gap(GapCause::Malformed);
            }
            self.totals.malformed_bytes += u64::from(self.timer.is_some());
            at += 1;
        }
        buffer.drain(..at);
        self.buffer = buffer;
    }

    pub(crate) fn lose(&mut self, loss: TransportLoss) {
        self.buffer.clear();
        self.is_locked = false;
        self.open_gap(GapCause::Transport(loss));
    }

    /// A loss at the very end is a gap too.
    pub(crate) fn finish(&mut self) {
        self.close_gap(self.now);
    }

    fn open_gap(&mut self, cause: GapCause) {
        self.gap = self.gap.filter(|earlier| earlier.loses_time()).or(Some(cause));
        self.stamp = self.stamp.filter(|_| !cause.loses_time());
        self.stack.clear();
    }

    /// What was lost before the first event is no gap.
    fn close_gap(&mut self, end: Cycles) {
        if let Some(cause) = self.gap.take().filter(|_| self.now > Cycles::ZERO) {
            let dating = if self.is_timed() { Dating::Unsure } else { Dating::Ordinal };
            self.events.push(
                Event::new(self.now, EventKind::Gap(Gap::new(cause, end))).dated(dating, self.now),
            );
        }
        self.now = end;
    }

    fn is_timed(&self) -> bool {
        self.timer.is_some_and(|timer| timer.bits > 0)
    }

    fn record(&mut self, record: &[u8; RECORD_BYTES], timer: Option<Timer>) {
        let &[kind, id, low, high, a, b, c, d] = record;
        let word = u32::from_le_bytes([a, b, c, d]);
        self.totals.records += 1;
        match (kind, timer) {
            (_, Some(_)) => {
                if high & BOOT != 0 {
                    self.open_gap(GapCause::Transport(TransportLoss::TargetReset));
                }
                (self.timer, self.is_locked) = (timer, true);
            }
            (DROPPED, _) if self.now > Cycles::ZERO => {
                self.totals.overflows += u64::from(self.gap.is_none());
                self.totals.dropped += u64::from(word);
                self.open_gap(GapCause::RttFull);
            }
            (DROPPED, _) => {}
            (TEXT, _) => {
                let dating = if self.is_timed() { Dating::Unsure } else { Dating::Ordinal };
                if !self.is_timed() {
                    self.close_gap(self.now + Cycles(1));
                }
                let text = EventKind::Text { channel: id, bytes: [a, b, c, d] };
                self.events.push(Event::new(self.now, text).dated(dating, self.now));
            }
            _ => {
                let mask = self.timer.map_or(0, |timer| (1u64 << timer.bits) - 1);
                let since =
                    self.stamp.replace(word).map(|last| u64::from(word.wrapping_sub(last)) & mask);
                self.close_gap(self.now + Cycles(since.unwrap_or(1)));
                self.mark(kind, id, u16::from_le_bytes([low, high]));
            }
        }
    }

    fn mark(&mut self, kind: u8, id: u8, context: u16) {
        let (number, depth) = (Exception(context & 0x1ff), usize::from(context >> 9 & 0x3f));
        let stimulus =
            |port| EventKind::Stimulus { port: Port(port), width: Width::Byte, value: id.into() };
        let named = |port| (context & NAMELESS == 0).then(|| stimulus(port));
        let step = |number, action| Some(EventKind::Exception { number, action });
        let is_thread = number == Exception::THREAD;
        if kind == TASK_END {
            self.stack.pop();
        }
        // A task that never ended, as after a context switch, is no longer believed in.
        self.stack.truncate(if self.stack.len() > depth { 0 } else { depth });
        let around = self.stack.last().copied().or((depth == 0).then_some(Exception::THREAD));
        let in_thread = step(number, Action::Return).filter(|_| is_thread && self.stack.is_empty());
        let changes_context = !is_thread && around != Some(number);
        let kinds = match kind {
            READY => [Some(stimulus(29)), None, None],
            TASK_BEGIN => {
                self.stack.push(number);
                [in_thread, step(number, Action::Enter).filter(|_| changes_context), named(30)]
            }
            TASK_END if changes_context => [
                named(31),
                step(number, Action::Exit),
                around.and_then(|below| step(below, Action::Return)),
            ],
            TASK_END => [named(31), None, None],
            BEGIN | END if around == Some(number) => {
                [in_thread, Some(stimulus(if kind == BEGIN { 30 } else { 31 })), None]
            }
            // It would be put down to whichever task this handler preempted.
            _ => {
                self.totals.strays += u64::from(around.is_some());
                [Some(EventKind::Tick), None, None]
            }
        };
        self.events.extend(kinds.into_iter().flatten().map(|kind| Event::new(self.now, kind)));
    }
}
