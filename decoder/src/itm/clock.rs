//! Turns packets into events, dates them, and marks losses as gaps.
//!
//! A timestamp follows the packets that it dates, and damage casts doubt on what came just
//! before it, so events are staged here until nothing can change them any more.

use super::audit::{Audit, Failure};
use super::framer::{PacketSink, Pairs};
use super::packet::{Lag, Packet, exact_timestamp, parse};
use crate::{Comparator, Cycles, Dating, Event, EventKind, Gap, GapCause, Options, Port, Watch};

/// Timestamps that show a stream to be timed. A stray byte can pass for one, but not for these.
const PROOF_TIMESTAMPS: u32 = 4;
/// Events with no timestamp that show a new stream to be untimed.
const UNTIMED_EVENTS: usize = 256;
/// The same for a timed stream, where a saturated link can starve timestamps for a while.
const STARVED_EVENTS: usize = 4096;
/// Hardware dates a few back-to-back packets at once. More than this have waited.
const MAX_EXACT_GROUP: usize = 32;
/// The audit is abandoned rather than hold back more events than this.
const MAX_HELD_EVENTS: usize = 1 << 21;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timebase {
    Undecided,
    Timed,
    Untimed,
}

/// What the previous packet left behind, for when it turns out to be torn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Previous {
    Nothing,
    Event,
    /// It left a watch event that the next packet may add to.
    PartOfWatch,
    LongTimestamp,
}

/// The clock's reading after a timestamp.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ClockReading {
    pub(super) now: Cycles,
    /// The earliest that the latest event can have happened: `now`, unless timestamps are late.
    pub(super) floor: Cycles,
}

#[derive(Clone, Debug)]
pub(super) struct Clock {
    staged: Vec<Event>,
    /// Staged events that the caller has been given.
    released: usize,
    /// Where the last dated group starts in `staged`, and where the undated events do.
    last_group: usize,
    undated: usize,
    reading: ClockReading,
    reading_before: ClockReading,
    /// One past the latest gap among the undated events, or 0.
    after_gap: usize,
    /// Whether the bytes being fed are known to hide a loss, and how many events such bytes made.
    doubting: bool,
    doubted: usize,
    timebase: Timebase,
    proof: u32,
    previous: Previous,
    page: u8,
    prescaler: u64,
    audit: Option<Audit>,
    pub(super) syncs: u64,
    pub(super) overflows: u64,
    pub(super) resyncs: u64,
    pub(super) reserved: u64,
}

impl Clock {
    pub(super) fn new(options: &Options) -> Self {
        let prescaler = options.prescaler.divisor();
        Self {
            staged: Vec::new(),
            released: 0,
            last_group: 0,
            undated: 0,
            reading: ClockReading::default(),
            reading_before: ClockReading::default(),
            after_gap: 0,
            doubting: false,
            doubted: 0,
            timebase: Timebase::Undecided,
            proof: 0,
            previous: Previous::Nothing,
            page: 0,
            prescaler,
            audit: options.sync_period.filter(|period| period.0 > 0).map(Audit::new),
            syncs: 0,
            overflows: 0,
            resyncs: 0,
            reserved: 0,
        }
    }

    /// Forgets the events that were handed out last time.
    pub(super) fn discard_released(&mut self) {
        let count = std::mem::take(&mut self.released);
        self.staged.drain(..count);
        self.last_group = self.last_group.saturating_sub(count);
        self.undated = self.undated.saturating_sub(count);
        self.after_gap = self.after_gap.saturating_sub(count);
        if let Some(audit) = &mut self.audit {
            audit.shift(|index| index.saturating_sub(count));
        }
    }

    /// The events that nothing can change any more.
    pub(super) fn release(&mut self) -> &[Event] {
        let settled = match self.timebase {
            Timebase::Undecided => 0,
            Timebase::Timed => self.last_group,
            Timebase::Untimed => {
                self.staged.len() - usize::from(self.previous == Previous::PartOfWatch)
            }
        };
        let audited = self.audit.as_ref().and_then(Audit::first_held).unwrap_or(usize::MAX);
        self.released = settled.min(audited);
        &self.staged[..self.released]
    }

    pub(super) fn audited_cycles(&self) -> Cycles {
        self.audit.as_ref().map_or(Cycles::ZERO, |audit| audit.vouched)
    }

    pub(super) fn held(&self) -> usize {
        self.staged.len() - self.released
    }

    /// Everything that is left.
    pub(super) fn finish(&mut self) -> &[Event] {
        let dated = self.staged[..self.undated].iter().filter(|e| e.kind != EventKind::Tick);
        let waiting = self.staged.len() - self.undated;
        let mostly_undated = waiting > 4 * dated.count() + 1 || self.proof == 0;
        if self.timebase == Timebase::Undecided && mostly_undated {
            self.become_untimed();
        }
        self.close_audit();
        self.previous = Previous::Nothing;
        self.undated = self.staged.len();
        self.last_group = self.undated;
        self.after_gap = 0;
        self.released = self.undated;
        &self.staged
    }

    /// Bytes are missing, and with them an unknown amount of time.
    pub(super) fn lose_bytes(&mut self, cause: GapCause) {
        self.close_audit();
        self.page = 0;
        self.push(EventKind::Gap(Gap::new(cause, self.reading.now)));
        self.mark_gap();
    }

    /// Keeps the latest gap open, whatever timestamps come, until this is called with `false`.
    pub(super) fn set_doubting(&mut self, doubting: bool) {
        self.doubting = doubting;
        self.doubted = self.staged.len().saturating_sub(self.undated);
        self.mark_gap();
    }

    fn mark_gap(&mut self) {
        self.previous = Previous::Nothing;
        if self.timebase != Timebase::Untimed {
            self.after_gap = self.staged.len();
        }
    }

    /// Stages an event. Until a timestamp dates it, all that is known is that it is not earlier.
    #[inline(always)]
    fn push(&mut self, kind: EventKind) {
        let ClockReading { now, floor } = self.reading;
        self.staged.push(Event::new(now, kind).dated(Dating::Unsure, floor));
        self.previous = Previous::Event;
        if self.timebase != Timebase::Timed || self.staged.len() - self.undated > STARVED_EVENTS {
            self.push_without_timestamps();
        }
    }

    fn push_without_timestamps(&mut self) {
        match self.timebase {
            Timebase::Untimed => self.number_from(self.staged.len() - 1),
            _ if self.doubting => {}
            _ if self.staged.len() - self.undated > UNTIMED_EVENTS + self.doubted => {
                self.become_untimed()
            }
            _ => {}
        }
    }

    fn become_untimed(&mut self) {
        self.close_audit();
        if self.timebase == Timebase::Undecided {
            // Whatever looked like a timestamp was a stray byte.
            self.staged.retain(|event| event.kind != EventKind::Tick);
            self.undated = 0;
            self.reading = ClockReading::default();
        }
        self.number_from(self.undated);
        self.timebase = Timebase::Untimed;
        self.proof = 0;
        self.after_gap = 0;
    }

    /// Gives the events from `first` on one step of the clock each.
    fn number_from(&mut self, first: usize) {
        let mut now = self.reading.now;
        for event in &mut self.staged[first..] {
            let before = now;
            now += Cycles(1);
            *event = match event.kind {
                EventKind::Gap(gap) => Event::new(before, EventKind::Gap(Gap::new(gap.cause, now))),
                kind => Event::new(now, kind),
            };
            event.dating = Dating::Ordinal;
        }
        self.reading = ClockReading { now, floor: now };
    }

    #[inline(always)]
    fn timestamp(&mut self, delta: u32, lag: Lag) {
        if self.timebase != Timebase::Timed && !self.accept_timestamp() {
            return;
        }
        let before = self.reading;
        // The counter restarts one cycle after the timestamp that it last fed.
        let now = Cycles(before.now.0 + u64::from(delta) * self.prescaler + 1);
        let len = self.staged.len();
        if self.doubting {
            self.reading.now = now;
            self.previous = Previous::Nothing;
            return;
        } else if lag == Lag::None && self.after_gap == 0 && len - self.undated == 1 {
            self.staged[len - 1] = Event::new(now, self.staged[len - 1].kind);
            self.reading = ClockReading { now, floor: now };
        } else {
            self.date_group(now, lag);
        }
        self.reading_before = before;
        self.last_group = self.undated;
        self.undated = self.staged.len();
        self.previous = if delta > 6 { Previous::LongTimestamp } else { Previous::Nothing };
        if self.audit.as_ref().is_some_and(|audit| now >= audit.due()) {
            self.run_audit();
        }
    }

    /// Counts a timestamp towards the proof that the stream is timed.
    #[cold]
    fn accept_timestamp(&mut self) -> bool {
        let untimed = self.timebase == Timebase::Untimed;
        if untimed {
            // `reading_before` marks the previous timestamp, and each event moved the clock by one.
            let events = (self.reading.now - self.reading_before.now).0;
            if events > PROOF_TIMESTAMPS.into() {
                self.proof = 0;
            }
            self.reading_before = self.reading;
            self.last_group = self.staged.len();
            self.undated = self.staged.len();
            self.previous = Previous::Nothing;
        }
        self.proof += 1;
        if self.proof >= PROOF_TIMESTAMPS {
            self.timebase = Timebase::Timed;
        }
        !untimed
    }

    fn date_group(&mut self, now: Cycles, lag: Lag) {
        // Packets from before a loss keep their doubt: their own timestamp may be what was lost.
        let first = self.undated.max(std::mem::take(&mut self.after_gap));
        self.doubted = 0;
        for event in &mut self.staged[self.undated..first] {
            if let EventKind::Gap(gap) = &mut event.kind {
                *gap = Gap::new(gap.cause, now);
            }
        }
        if first == self.staged.len() {
            self.staged.push(Event::new(now, EventKind::Tick));
        }
        let group = &mut self.staged[first..];
        let (dating, floor) = match lag {
            Lag::None if group.len() <= MAX_EXACT_GROUP => (Dating::Exact, now),
            // Whether the last packets or the lost ones held the timestamp up is not known.
            Lag::None | Lag::Timestamp if first == self.undated => (Dating::Late, self.reading.now),
            _ => (Dating::Late, self.reading.floor),
        };
        for event in group {
            *event = Event::new(now, event.kind).dated(dating, floor);
        }
        self.reading = ClockReading { now, floor };
    }

    #[cold]
    fn run_audit(&mut self) {
        let Some(audit) = &mut self.audit else { return };
        let failures = audit.check(self.reading.now, self.prescaler > 1);
        let overdue = audit.is_overdue(self.reading.now)
            || audit.first_held().is_some_and(|first| self.staged.len() - first > MAX_HELD_EVENTS);
        self.mark_failures(failures);
        if overdue {
            self.close_audit();
        }
    }

    fn close_audit(&mut self) {
        let failures = self.audit.as_mut().map(Audit::close).unwrap_or_default();
        self.mark_failures(failures);
    }

    /// The loss is somewhere between two syncs, so all that lies between them is in doubt.
    fn mark_failures(&mut self, failures: Vec<Failure>) {
        for Failure { events, start, end } in failures.into_iter().rev() {
            let events = events.start..events.end.min(self.staged.len());
            for event in &mut self.staged[events.clone()] {
                event.doubt();
            }
            let gap = EventKind::Gap(Gap::new(GapCause::ClockAudit, end));
            self.staged.insert(
                events.start,
                Event::new(start.now, gap).dated(Dating::Unsure, start.floor),
            );
            let moved = |index: usize| index + usize::from(index > events.start);
            self.last_group = moved(self.last_group);
            self.undated = moved(self.undated);
            self.after_gap = moved(self.after_gap);
            if let Some(audit) = &mut self.audit {
                audit.shift(moved);
            }
        }
    }

    /// Adds a packet to the access that the previous one began, or begins another.
    #[inline]
    fn watch(
        &mut self,
        comparator: Comparator,
        continues: impl FnOnce(&Watch) -> bool,
        add: impl FnOnce(Watch) -> Watch,
    ) {
        let watch = match self.staged.last_mut().map(|event| &mut event.kind) {
            Some(EventKind::Watch(watch))
                if self.previous == Previous::PartOfWatch
                    && watch.comparator == comparator
                    && continues(watch) =>
            {
                *watch = add(*watch);
                *watch
            }
            _ => {
                let watch = add(Watch::new(comparator));
                self.push(EventKind::Watch(watch));
                watch
            }
        };
        self.previous =
            if watch.access().is_some() { Previous::Event } else { Previous::PartOfWatch };
    }
}

impl PacketSink for Clock {
    /// Nearly all of a healthy stream is single events with exact timestamps.
    #[inline(always)]
    fn pairs(&mut self, bytes: &[u8], headers: &mut [bool; 256]) -> Pairs {
        let mut pairs = Pairs::default();
        if self.undated != self.staged.len()
            || self.after_gap != 0
            || self.timebase != Timebase::Timed
            || self.doubting
        {
            return pairs;
        }
        let due = self.audit.as_ref().map_or(Cycles::MAX, Audit::due);
        let mut staged = std::mem::take(&mut self.staged);
        let prescaler = self.prescaler;
        let page = self.page;
        let mut now = self.reading.now;
        let mut last_delta = 0;
        while let Some(window) = bytes[pairs.len..].first_chunk::<16>() {
            let (kind, len) = match parse(window) {
                Ok((Packet::Exception { number, action }, _)) => {
                    (EventKind::Exception { number, action }, 3)
                }
                Ok((Packet::PcSample(pc), len)) => (EventKind::PcSample(pc), len),
                Ok((Packet::Stimulus { port, width, value }, len)) => {
                    (EventKind::Stimulus { port: Port(page * 32 + port), width, value }, len)
                }
                Ok((Packet::DataValue(id, access, width, value), len)) => {
                    (EventKind::Watch(Watch::new(id).with_value(access, width, value)), len)
                }
                _ => break,
            };
            let Some((delta, stamp_len)) =
                window[len & 7..].first_chunk().and_then(exact_timestamp)
            else {
                break;
            };
            let next = Cycles(now.0 + u64::from(delta) * prescaler + 1);
            if next >= due {
                break;
            }
            staged.push(Event::new(next, kind));
            now = next;
            last_delta = delta;
            headers[usize::from(window[0])] = true;
            pairs = Pairs {
                count: pairs.count + 1,
                len: pairs.len + len + stamp_len,
                last_packet_len: stamp_len,
            };
        }
        self.staged = staged;
        if pairs.count > 0 {
            let before = Cycles(now.0 - u64::from(last_delta) * prescaler - 1);
            self.reading_before = if pairs.count == 1 {
                self.reading
            } else {
                ClockReading { now: before, floor: before }
            };
            self.reading = ClockReading { now, floor: now };
            self.undated = self.staged.len();
            self.last_group = self.undated - 1;
            self.previous =
                if last_delta > 6 { Previous::LongTimestamp } else { Previous::Nothing };
        }
        pairs
    }

    #[inline(always)]
    fn packet(&mut self, packet: Packet) {
        match packet {
            Packet::Timestamp { delta, lag } => self.timestamp(delta, lag),
            Packet::Exception { number, action } => {
                self.push(EventKind::Exception { number, action });
            }
            Packet::Stimulus { port, width, value } => {
                self.push(EventKind::Stimulus { port: Port(self.page * 32 + port), width, value });
            }
            Packet::PcSample(pc) => self.push(EventKind::PcSample(pc)),
            Packet::Counter(counters) => self.push(EventKind::Counter(counters)),
            Packet::PmuOverflow(counters) => self.push(EventKind::PmuOverflow(counters)),
            Packet::DataMatch(id) => self.watch(id, |_| false, |watch| watch),
            Packet::DataPc(id, width, pc) => self.watch(id, |_| false, |w| w.with_pc(width, pc)),
            Packet::DataAddress(id, width, address) => {
                self.watch(id, |w| w.address_bits().is_none(), |w| w.with_address(width, address));
            }
            Packet::DataValue(id, access, width, value) => {
                self.watch(id, |_| true, |watch| watch.with_value(access, width, value));
            }
            Packet::Overflow => {
                self.overflows += 1;
                self.push(EventKind::Gap(Gap::new(GapCause::Overflow, self.reading.now)));
                self.mark_gap();
            }
            Packet::Sync => {
                self.syncs += 1;
                self.page = 0;
                self.previous = Previous::Nothing;
                if let Some(audit) = &mut self.audit
                    && self.timebase != Timebase::Untimed
                    && !self.doubting
                    && self.reading.now > Cycles::ZERO
                {
                    audit.sync(self.reading, self.undated..self.staged.len());
                }
            }
            Packet::StimulusPage(page) => {
                self.page = page;
                self.previous = Previous::Nothing;
            }
            Packet::GlobalTimestamp | Packet::Padding => self.previous = Previous::Nothing,
            Packet::Reserved => {
                self.reserved += 1;
                self.previous = Previous::Nothing;
            }
        }
    }

    fn damage(&mut self, torn: bool) {
        self.resyncs += 1;
        match self.previous {
            _ if self.timebase == Timebase::Untimed => {}
            Previous::Event | Previous::PartOfWatch if torn => {
                self.staged.pop();
            }
            // A timestamp that lost its tail reads on into the next packet and leaves the rest of
            // that as junk. So one that junk follows is not believed.
            Previous::LongTimestamp => {
                self.close_audit();
                let ClockReading { now, floor } = self.reading_before;
                for event in &mut self.staged[self.last_group..] {
                    *event = Event::new(now, event.kind).dated(Dating::Unsure, floor);
                    if let EventKind::Gap(gap) = &mut event.kind {
                        *gap = Gap::new(gap.cause, now);
                    }
                }
                self.undated = self.last_group;
                self.reading = self.reading_before;
            }
            _ => {}
        }
        self.lose_bytes(GapCause::Malformed);
    }
}
