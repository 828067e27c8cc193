//! The active exception and the PC, polled over the debug wires at random moments.
//!
//! They are recorded as the packets that a probe's note and a PC sample make, dated by the host's
//! clock. So one recording can hold both polls and trace.

use std::time::Duration;

use swoscope_decoder::{Cycles, Framing, Hz, ProbeNote};

use super::{Successor, Transport};
use crate::recording::Record;
use crate::source::probe::connection::Connection;
use crate::source::probe::registers::{debug, dwt, scs};
use crate::source::probe::sources::{self, Sources};
use crate::source::probe::target::Target;
use crate::source::probe::{clock, priorities, trace_units};
use crate::{Diagnosis, Plan, PlanCause};

const CHECK_INTERVAL: Duration = Duration::from_millis(25);
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// A random pause of up to this keeps the polls out of step with the firmware and with USB's frames.
const MAX_PAUSE: Duration = Duration::from_micros(500);
const POLLS_PER_PC: u64 = 3;
/// What times are counted in where the core's clock cannot be measured.
const HOST_CLOCK: Hz = Hz(1_000_000);
const SYNC: [u8; 6] = [0, 0, 0, 0, 0, 0x80];
const PC_SAMPLE_HEADER: u8 = 0x17;
/// A chip sends no longer delta.
const MAX_DELTA: u64 = 1_999_999;

pub(super) struct PollingTransport {
    asked_for: Plan,
    clock: Hz,
    prescaler: u64,
    began: Duration,
    /// Where the timestamps so far have brought the decoder.
    stamped: Cycles,
    polls: u64,
    pending: Vec<u8>,
    rng: fastrand::Rng,
    next_review: Duration,
    is_halted: bool,
    /// What kept SWO from being used.
    condition: Option<Diagnosis>,
}

impl PollingTransport {
    pub(super) fn start(
        connection: &mut Connection<'_>,
        reset: bool,
        cause: Option<PlanCause>,
        condition: Option<Diagnosis>,
    ) -> Result<Self, Diagnosis> {
        let target = &mut connection.target;
        target.ensure_running(reset)?;
        trace_units::stop(target)?;
        let has_counter = target.chip.core.has_itm();
        if has_counter {
            trace_units::start_counter(target)?;
        } else {
            target.keep_awake()?;
            let Target { link, settings, .. } = target;
            settings.set_unchecked(link, debug::DEMCR, debug::TRCENA, debug::TRCENA)?;
        }
        if reset {
            target.reset()?;
        }

        let setup = &mut connection.setup;
        setup.clock = connection.feed.overrides().clock.or(setup.clock);
        if setup.clock.is_none() && has_counter {
            setup.clock = clock::core_clock(target, None).ok().map(|clock| clock.rate);
        }
        if setup.clock.is_none() {
            setup.notes.push(
                "The core's clock could not be measured, so a cycle here stands for a microsecond."
                    .into(),
            );
        }
        let clock = *setup.clock.get_or_insert(HOST_CLOCK);
        setup.decoding.framing.get_or_insert(Framing::Plain);
        setup.decoding.sync_period = has_counter.then_some(Cycles(dwt::SYNC_PERIOD_CYCLES));
        if let Some(so_far) = connection.feed.decoding() {
            setup.decoding.clone_from(so_far);
        }
        setup.plan = Plan::Sampled;
        setup.plan_cause = cause;
        setup.has_spells = false;
        setup.priorities = priorities::read(target)?;
        connection.send_setup();
        Ok(Self {
            asked_for: connection.feed.plan,
            clock,
            prescaler: connection.setup.decoding.prescaler.divisor(),
            began: connection.now(),
            stamped: Cycles::ZERO,
            polls: 0,
            pending: SYNC.into(),
            rng: fastrand::Rng::with_seed(1),
            next_review: Duration::ZERO,
            is_halted: false,
            condition,
        })
    }

    fn add_packet(&mut self, header: u8, word: u32, now: Duration) {
        let cycles = Cycles(((now - self.began).as_secs_f64() * self.clock.0 as f64) as u64);
        while (cycles - self.stamped).0 / self.prescaler > MAX_DELTA {
            self.add_timestamp(MAX_DELTA);
        }
        self.pending.push(header);
        self.pending.extend(word.to_le_bytes());
        self.add_timestamp((cycles - self.stamped).0 / self.prescaler);
    }

    fn add_timestamp(&mut self, delta: u64) {
        let [low, middle, high] = [0, 7, 14].map(|shift| (delta >> shift) as u8 & 0x7f);
        self.pending.extend([0xc0, low | 0x80, middle | 0x80, high]);
        self.stamped += Cycles(delta * self.prescaler + 1);
    }

    fn flush(&mut self, connection: &mut Connection<'_>) {
        if !self.pending.is_empty() {
            connection.feed.send(Record::Bytes(std::mem::take(&mut self.pending)));
        }
    }
}

impl Transport for PollingTransport {
    fn read(&mut self, connection: &mut Connection<'_>) -> Result<Duration, Diagnosis> {
        connection.sleep(MAX_PAUSE.mul_f64(self.rng.f64()));
        let link = &mut connection.target.link;
        let mut note = Sources::NONE.note();
        note.active = Some(sources::active_exception(link.read(scs::ICSR)?));
        self.add_packet(ProbeNote::PORT.0 << 3 | 3, note.word(), link.host.now());
        self.polls += 1;
        if self.polls.is_multiple_of(POLLS_PER_PC) {
            let pc = link.read(dwt::PCSR)?;
            // A core without the register reads as the first, and a halted one as the second.
            if pc != 0 && pc != u32::MAX {
                self.add_packet(PC_SAMPLE_HEADER, pc, link.host.now());
            }
        }
        Ok(connection.now())
    }

    fn check_interval(&self) -> Duration {
        CHECK_INTERVAL
    }

    fn check(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        self.flush(connection);
        let now = connection.now();
        for record in connection.log.take(now, now, Some(self.clock)) {
            connection.feed.send(record);
        }
        if !connection.check_flash() && connection.rtt_block().is_some() {
            connection.search_for_log();
        }
        connection.poll_log(now)?;
        if connection.now() < self.next_review {
            return Ok(());
        }
        self.next_review = connection.now() + REVIEW_INTERVAL;
        self.is_halted = connection.target.link.read(debug::DHCSR)? & debug::S_HALT != 0;
        connection.review_setup()
    }

    fn successor(&self, connection: &Connection<'_>) -> Option<Successor> {
        let plan = connection.feed.plan;
        let has_swo = connection.target.chip.lack_of_swo().is_none();
        (has_swo && plan != self.asked_for && plan != Plan::Sampled).then_some(Successor::Swo)
    }

    fn diagnosis(&self, _now: Duration) -> Option<&Diagnosis> {
        if self.is_halted { Some(&Diagnosis::CoreHalted) } else { self.condition.as_ref() }
    }

    fn stop(&mut self, connection: &mut Connection<'_>, _failure: Option<&Diagnosis>) {
        self.flush(connection);
        for record in connection.log.take_all() {
            connection.feed.send(record);
        }
    }
}
