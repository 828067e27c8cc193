//! Watches, PC samples and stimulus ports over SWO while the ring is read, on the ring's clock.
//!
//! One comparator watches the place of a coming record. The firmware stores the cycle counter
//! there, so that packet has a time on both clocks. Events are held until the next such packet
//! shows that the two are still the same distance apart.

use std::time::Duration;

use swoscope_decoder::firmware::{ValueKind, Variable};
use swoscope_decoder::ring::{ALIGNMENT, Opening, RECORD_BYTES, Remark};
use swoscope_decoder::{
    Comparator, Cycles, Dating, Decoder, Event, EventKind, Framing, Gap, GapCause, Options,
    Prescaler,
};

use super::swo_line::SwoLine;
use crate::recording::Record;
use crate::source::probe::connection::Connection;
use crate::source::probe::registers::dwt;
use crate::source::probe::ring::Header;
use crate::source::probe::sources::Sources;
use crate::source::probe::target::Target;
use crate::source::probe::{comparators, trace_units};
use crate::{Accesses, Diagnosis, ProbeOptions, Watchpoint};

const MAX_HELD_EVENTS: usize = 1 << 16;
/// The comparator is aimed at what the firmware will write this long after.
const LEAD_TIME: Duration = Duration::from_millis(3);
/// After so many records that it was aimed at have been written unseen, the line counts as open.
const MAX_MISSES: u32 = 20;

pub(super) struct Beside {
    decoder: Decoder,
    comparator: Comparator,
    /// The count of the record that it watches, and the count and the time when it was last read.
    aim: u32,
    last_look: (u32, Duration),
    misses: u32,
    alignment: Alignment,
}

impl Beside {
    pub(super) fn start(
        connection: &mut Connection<'_>,
        options: &ProbeOptions,
        header: &Header,
        comparator: Option<Comparator>,
    ) -> Result<Self, Diagnosis> {
        let Connection { target, setup, .. } = connection;
        if let Some(lack) = target.chip.lack_of_swo() {
            return Err(lack);
        }
        let (Some(clock), None) = (setup.clock, header.opening.rate) else {
            return Err(Diagnosis::RecorderHasOwnClock);
        };
        trace_units::prepare(target)?;
        setup.instruments.sample_interval = None;
        let (rate, _) = SwoLine::new(options).choose(target, clock)?;
        trace_units::open_line(target, rate, false)?;
        trace_units::start_sources(target, Sources::PORTS, Prescaler::By1)?;

        let Target { link, settings, .. } = target;
        let (free, count) = comparators::free(link)?;
        let name = String::from("the recorder's clock");
        let aim = header.progress.count;
        let place = Variable::new(&name, header.store().address_of(aim), 4, ValueKind::Unsigned);
        let comparator = comparator.or(free.last().copied());
        let comparator = comparator.ok_or(Diagnosis::NoFreeComparator { name, count })?;
        comparators::arm(
            link,
            settings,
            comparator,
            &Watchpoint::new(place, Accesses::Writes, false),
        )?;

        let mut decoding = Options::default();
        decoding.framing = Some(Framing::Plain);
        decoding.byte_time = Some(Cycles((clock.0 as f64 / rate.baud.bytes_per_second()) as u64));
        let decoder = Decoder::new(decoding);
        let last_look = (aim, connection.now());
        Ok(Self { decoder, comparator, aim, last_look, misses: 0, alignment: Alignment::default() })
    }

    pub(super) fn comparator(&self) -> Comparator {
        self.comparator
    }

    pub(super) fn is_silent(&self) -> bool {
        self.misses > MAX_MISSES
    }

    pub(super) fn read(&mut self, target: &mut Target) -> Result<(), Diagnosis> {
        let mut records = Vec::new();
        let result = target.link.take_swo(&mut records);
        for record in records {
            for event in record.feed_to(&mut self.decoder) {
                match event.kind {
                    EventKind::Watch(watch) if watch.comparator == self.comparator => {
                        self.misses = 0;
                        if let (Some(stamp), Dating::Exact) = (watch.word_written(), event.dating) {
                            self.alignment.anchor(event.cycles, stamp);
                        }
                    }
                    _ => self.alignment.hold(*event),
                }
            }
        }
        result
    }

    /// Moves the comparator on, once the firmware has passed it.
    pub(super) fn aim(&mut self, target: &mut Target, header: &Header) -> Result<(), Diagnosis> {
        let Target { link, settings, .. } = target;
        let count = header.read_progress(link)?.count;
        let (count_then, then) = std::mem::replace(&mut self.last_look, (count, link.host.now()));
        let store = header.store();
        if self.aim.wrapping_sub(count) < store.bytes {
            return Ok(());
        }
        let growth =
            f64::from(count.wrapping_sub(count_then).min(store.bytes)) / RECORD_BYTES as f64;
        let lead = growth * LEAD_TIME.div_duration_f64((self.last_look.1 - then).max(LEAD_TIME));
        self.aim = count.wrapping_add(lead as u32 * RECORD_BYTES as u32);
        self.misses += 1;
        settings
            .set_unchecked(link, dwt::comp(self.comparator), u32::MAX, store.address_of(self.aim).0)
            .map(drop)
    }

    /// The events that have been placed. At the end, that is also those that nothing has confirmed.
    pub(super) fn take(&mut self, opening: Opening, is_last: bool) -> Option<Record> {
        if is_last {
            self.alignment.place_held();
        }
        let mut bytes = Vec::new();
        Remark::Opening(opening).write(&mut bytes);
        let has_any = !self.alignment.placed.is_empty();
        bytes.append(&mut self.alignment.placed);
        has_any.then_some(Record::Bytes(bytes))
    }
}

#[derive(Default)]
struct Alignment {
    /// From SWO's clock to the ring's, as two anchors have agreed.
    offset: Option<u32>,
    /// What the last anchor said if that was something else, and how many were held then.
    rival: Option<(u32, usize)>,
    held: Vec<Event>,
    placed: Vec<u8>,
}

impl Alignment {
    fn hold(&mut self, event: Event) {
        let is_timed = matches!(event.dating, Dating::Exact | Dating::Late);
        match event.kind {
            EventKind::Tick => {}
            _ if self.held.len() >= MAX_HELD_EVENTS => self.give_up_on(MAX_HELD_EVENTS),
            EventKind::Gap(_) => self.held.push(loss_at(event.earliest())),
            _ => self.held.push(if is_timed { event } else { loss_at(event.cycles) }),
        }
    }

    /// A record that has no time, or whose store was held up, gives an anchor that agrees with no other.
    fn anchor(&mut self, at: Cycles, stamp: u32) {
        let offset = stamp.wrapping_sub(at.0 as u32);
        let agrees = |other: u32| {
            offset.wrapping_sub(other).cast_signed().unsigned_abs() <= ALIGNMENT.0 as u32
        };
        match self.rival.take() {
            _ if self.offset.is_some_and(agrees) => {}
            Some((rival, held_before)) if agrees(rival) => {
                self.give_up_on(held_before);
                self.offset = Some(offset);
            }
            _ => return self.rival = Some((offset, self.held.len())),
        }
        self.place_held();
    }

    fn give_up_on(&mut self, count: usize) {
        let first = self.held.drain(..count).next();
        self.rival = None;
        if let (Some(first), Some(offset)) = (first, self.offset) {
            let time = offset.wrapping_add(first.cycles.0 as u32);
            Remark::Beside(&loss_at(first.cycles), time).write(&mut self.placed);
        }
    }

    fn place_held(&mut self) {
        let Some(offset) = self.offset else { return };
        for event in self.held.drain(..) {
            let latest = offset.wrapping_add((event.cycles + ALIGNMENT).0 as u32);
            Remark::Beside(&event, latest).write(&mut self.placed);
        }
    }
}

fn loss_at(time: Cycles) -> Event {
    Event::new(time, EventKind::Gap(Gap::new(GapCause::Overflow, time)))
}
