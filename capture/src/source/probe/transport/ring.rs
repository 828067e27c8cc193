//! The records of the firmware's recorder, from its ring in RAM.

use std::collections::VecDeque;
use std::time::Duration;

use swoscope_decoder::firmware::Kernel;
use swoscope_decoder::{Address, Decoder, Hz, Protocol, TransportLoss};

use super::beside::Beside;
use super::rtt::{CHECK_INTERVAL, PLENTY_BYTES, REST_TIME};
use super::{Notice, Transport};
use crate::recording::Record;
use crate::source::probe::connection::{Connection, PATIENCE};
use crate::source::probe::monitor::{Finding, Monitor};
use crate::source::probe::registers::debug;
use crate::source::probe::ring::{self, Header};
use crate::source::probe::ring_reader::RingReader;
use crate::source::probe::threads::ThreadReader;
use crate::source::probe::{clock, priorities, trace_units};
use crate::{Change, Diagnosis, Instruments, Plan, PlanCause, ProbeOptions, RecorderFacts};

const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// A ring that does not move for so long at the start has only its past to show.
const STILL_TIME: Duration = Duration::from_millis(100);
/// Records wait so long for what comes over SWO of their time.
const BESIDE_DELAY: Duration = Duration::from_millis(200);
const MANY_JUNK_PIECES: u32 = 3;
const MAX_FAULT_LINES: usize = 32;

pub(super) struct RingTransport {
    options: ProbeOptions,
    reader: RingReader,
    /// Each with the time when it was taken from the reader.
    delayed: VecDeque<(Duration, Record)>,
    /// Only to find the threads.
    decoder: Decoder,
    threads: ThreadReader,
    /// Where the records are timed by a cycle counter that has been measured.
    monitor: Option<Monitor>,
    beside: Option<Beside>,
    /// The count that was read after the log last was.
    count_after_log: Option<(u32, Duration)>,
    last_record: Duration,
    /// The target has been reset on purpose, and has yet to start its recorder again.
    awaits_restart: bool,
    missing_since: Option<Duration>,
    next_review: Duration,
    is_halted: bool,
    condition: Option<Diagnosis>,
    notice: Notice,
}

impl RingTransport {
    pub(super) fn start(
        connection: &mut Connection<'_>,
        options: &ProbeOptions,
        first: Header,
        reset: bool,
    ) -> Result<Self, Diagnosis> {
        let began = connection.now();
        if reset {
            connection.target.ensure_running(true)?;
        }
        let monitor = describe_stream(connection, &first)?;
        connection.sleep((began + STILL_TIME).saturating_sub(connection.now()));
        let mut transport = Self {
            options: options.clone(),
            reader: RingReader::new(first, connection.feed.clock.clone()),
            delayed: VecDeque::new(),
            decoder: Decoder::new(connection.setup.decoding.clone()),
            threads: ThreadReader::default(),
            monitor,
            beside: None,
            count_after_log: None,
            last_record: began,
            awaits_restart: reset,
            missing_since: None,
            next_review: Duration::ZERO,
            is_halted: false,
            condition: None,
            notice: Notice::default(),
        };
        // The first set-up starts the recording, so a refused watch must come before it.
        transport.follow_instruments(connection)?;
        let header = Header::read(first.opening.address, &mut connection.target.link)?;
        let header = header.ok_or(Diagnosis::NoRecorder)?;
        transport.reader = RingReader::new(header, connection.feed.clock.clone());
        transport.reader.rate = connection.setup.clock;
        if reset {
            connection.target.reset()?;
        } else {
            transport.tell_past(connection, header.progress == first.progress)?;
        }
        connection.send_setup();
        Ok(transport)
    }

    fn tell_past(
        &mut self,
        connection: &mut Connection<'_>,
        is_still: bool,
    ) -> Result<(), Diagnosis> {
        let link = &mut connection.target.link;
        let has_restarted = self.reader.tell_life_before(link)?;
        let has_stopped = is_still || self.reader.header.progress.faults > 0;
        if has_stopped {
            self.reader.tell_backlog(link)?;
        }
        if let Some(facts) = &mut connection.setup.recorder {
            facts.has_restarted = has_restarted;
            facts.may_omit_sleep = (has_restarted || has_stopped)
                && self.reader.header.opening.rate.is_none()
                && connection.target.changes.contains(&Change::Sleep);
            facts.has_junk = self.reader.junk_pieces > 0;
        }
        Ok(())
    }

    fn follow_instruments(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let Some(wanted) = connection.take_changed_instruments() else { return Ok(()) };
        if self.beside.is_none() && wanted != Instruments::default() {
            self.beside =
                Some(Beside::start(connection, &self.options, &self.reader.header, None)?);
        }
        connection.apply_instruments(&wanted)
    }

    fn restart_beside(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let Some(comparator) = self.beside.as_ref().map(Beside::comparator) else { return Ok(()) };
        connection
            .feed
            .wanted_instruments
            .get_or_insert_with(|| connection.setup.instruments.clone());
        let header = &self.reader.header;
        self.beside = Some(Beside::start(connection, &self.options, header, Some(comparator))?);
        Ok(())
    }

    /// The ring has not gone on from where it was. A reset also lets memory read as zero in sleep.
    fn look_again(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        connection.target.keep_awake()?;
        connection.target.clock_dma()?;
        let before = self.reader.header;
        let header = match Header::read(before.opening.address, &mut connection.target.link)? {
            None => ring::find(connection)?,
            found => found,
        };
        let Some(header) = header else {
            self.missing_since.get_or_insert(connection.now());
            connection.sleep(REST_TIME);
            return Ok(());
        };
        self.missing_since = None;
        let is_same_life = header.progress.life == before.progress.life
            && header.progress.count.wrapping_sub(before.progress.count).cast_signed() >= 0;
        if is_same_life {
            connection.sleep(REST_TIME);
            return Ok(());
        }
        let wants_rest = !std::mem::take(&mut self.awaits_restart);
        self.reader.restart(header, wants_rest, &mut connection.target.link)?;
        connection.restart_flash_check();
        connection.restart_log();
        self.next_review = connection.now() + REVIEW_INTERVAL;
        if header.opening != before.opening || header.records != before.records {
            self.monitor = describe_stream(connection, &header)?;
            self.reader.rate = connection.setup.clock;
            connection.send_setup();
        }
        Ok(())
    }

    fn check_core(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let target = &mut connection.target;
        let Some(monitor) = &mut self.monitor else {
            self.is_halted = target.link.read(debug::DHCSR)? & debug::S_HALT != 0;
            return Ok(());
        };
        match monitor.step(&mut target.link, &target.settings)? {
            Finding::Nothing | Finding::Reset => {}
            Finding::RoundPassed => self.is_halted = false,
            Finding::Halted => self.is_halted = true,
            Finding::SettingChanged(_) => {
                trace_units::start_counter(target)?;
                self.reader.lose(TransportLoss::Reconfigured);
                self.restart_beside(connection)?;
            }
            Finding::ClockChanged(_) => {
                let from = connection.setup.clock.unwrap_or_default();
                self.reader.lose(TransportLoss::ClockChange);
                self.monitor = describe_stream(connection, &self.reader.header)?;
                self.reader.rate = connection.setup.clock;
                self.restart_beside(connection)?;
                connection.send_setup();
                if let (Some(to), Some(_)) = (connection.setup.clock, &self.monitor) {
                    self.notice.set(Diagnosis::ClockChanged { from, to }, connection.now());
                }
            }
            Finding::ClockRefined(rate) => {
                connection.setup.clock = Some(rate);
                connection.send_setup();
            }
        }
        Ok(())
    }

    fn review(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let now = connection.now();
        self.next_review = now + REVIEW_INTERVAL;
        let target = &mut connection.target;
        target.keep_awake()?;
        target.clock_dma()?;
        let is_beside_silent = self.beside.as_ref().is_some_and(Beside::is_silent);
        if self.beside.is_some() {
            target.claim_pin(is_beside_silent)?;
        }
        let address = self.reader.header.opening.address;
        let has_vectors = ring::signpost(target)? == Some(address);
        let has_junk = self.reader.junk_pieces >= MANY_JUNK_PIECES;
        let is_still = now > self.last_record + PATIENCE;
        let is_cached = (has_junk || is_still)
            && ring::may_be_cached(address, target.chip.core, &mut target.link)?;
        let facts = connection.setup.recorder.get_or_insert_default();
        let before = *facts;
        facts.has_junk |= has_junk;
        let is_missing = self.missing_since.is_some_and(|since| now > since + PATIENCE);
        self.condition = match () {
            () if is_missing => Some(Diagnosis::NoRecorder),
            () if is_cached => Some(Diagnosis::RecorderCached),
            () if has_junk => Some(Diagnosis::RecorderJunk),
            () if facts.wraps_vectors && !has_vectors && !self.awaits_restart => {
                facts.has_lost_vectors |= self.condition == Some(Diagnosis::VectorsMoved);
                Some(Diagnosis::VectorsMoved)
            }
            () => is_beside_silent.then_some(Diagnosis::LineOpen),
        };
        facts.wraps_vectors |= has_vectors;
        if *facts != before {
            connection.send_setup();
        }
        connection.review_setup()
    }

    /// Names come before the records that need them.
    fn pass_on(&mut self, connection: &mut Connection<'_>, is_last: bool) {
        let now = connection.now();
        for record in self.reader.take() {
            for event in record.feed_to(&mut self.decoder) {
                self.threads.see(event, &connection.setup);
            }
            self.delayed.push_back((now, record));
        }
        // Only FreeRTOS tells the recorder of threads, and its usual layout needs no ELF.
        if self.threads.has_seen_any()
            && connection.feed.names.kernel.is_none()
            && connection.elf().is_none()
        {
            connection.setup.names.kernel =
                Kernel::with_symbols(&[("pxCurrentTCB", Address(0), 4)]);
            connection.send_setup();
        }
        self.threads.step(connection);
        self.keep_fault_lines(connection);
        let opening = self.reader.header.opening;
        if let Some(record) = self.beside.as_mut().and_then(|beside| beside.take(opening, is_last))
        {
            connection.feed.send(record);
        }
        let delay = if self.beside.is_some() && !is_last { BESIDE_DELAY } else { Duration::ZERO };
        while let Some((_, record)) = self.delayed.pop_front_if(|(taken, _)| *taken + delay <= now)
        {
            connection.feed.send(record);
        }
    }

    fn keep_fault_lines(&mut self, connection: &mut Connection<'_>) {
        let lines = &mut connection.setup.fault_lines;
        let known = lines.len();
        for address in
            self.reader.fault_addresses.drain(..).take(MAX_FAULT_LINES.saturating_sub(known))
        {
            // A return address is odd, and comes after the call.
            let instruction = Address(address.0.wrapping_sub(2 * (address.0 & 1)));
            let place = connection.feed.names.places.place(instruction);
            lines.extend(place.and_then(|place| Some((instruction, place.location?))));
        }
        if lines.len() > known {
            connection.send_setup();
        }
    }

    /// What the log has brought goes after the records that had been made by then.
    fn place_log(&mut self, connection: &mut Connection<'_>, polled_at: Duration) {
        if !connection.log.has_waiting() {
            return;
        }
        let (count, time) =
            *self.count_after_log.get_or_insert((self.reader.header.progress.count, polled_at));
        if self.reader.next.wrapping_sub(count).cast_signed() >= 0 || self.reader.lag() == 0 {
            self.count_after_log = None;
            for record in connection.log.take(time, connection.now(), connection.setup.clock) {
                self.reader.add(record);
            }
        }
    }
}

impl Transport for RingTransport {
    fn read(&mut self, connection: &mut Connection<'_>) -> Result<Duration, Diagnosis> {
        let before = self.reader.next;
        if self.awaits_restart || !self.reader.read(&mut connection.target.link)? {
            self.look_again(connection)?;
        }
        let now = connection.now();
        if self.reader.next != before {
            self.last_record = now;
            self.missing_since = None;
        }
        self.place_log(connection, now);
        if let Some(beside) = &mut self.beside {
            beside.read(&mut connection.target)?;
        }
        Ok(now)
    }

    fn idle(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let plenty = (PLENTY_BYTES as u32).min(self.reader.header.store().bytes / 16);
        match self.beside {
            _ if self.reader.lag() >= plenty => {}
            Some(_) => connection.target.link.rest(),
            None => connection.sleep(REST_TIME),
        }
        Ok(())
    }

    fn check_interval(&self) -> Duration {
        // Each check takes the probe away from the ring.
        CHECK_INTERVAL * if self.reader.is_outpaced() && self.beside.is_none() { 4 } else { 1 }
    }

    fn check(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        self.pass_on(connection, false);
        self.check_core(connection)?;
        if connection.feed.wanted_instruments.is_some() {
            let applied = self.follow_instruments(connection);
            connection.send_setup();
            if let Err(refusal) = applied {
                self.notice.set(refusal, connection.now());
            }
        }
        if let Some(beside) = &mut self.beside {
            beside.aim(&mut connection.target, &self.reader.header)?;
        }
        if self.count_after_log.is_none() {
            connection.poll_log(self.last_record)?;
        }
        // These can wait while the ring needs all that the probe can read.
        let is_behind =
            self.reader.is_outpaced() || self.reader.lag() > self.reader.header.store().bytes / 8;
        if !is_behind && !connection.check_flash() || connection.rtt_block().is_some() {
            connection.search_for_log();
        }
        if connection.now() >= self.next_review {
            self.review(connection)?;
        }
        Ok(())
    }

    fn missed_answer(&mut self, connection: &mut Connection<'_>) {
        connection.sleep(REST_TIME);
    }

    fn diagnosis(&self, now: Duration) -> Option<&Diagnosis> {
        if self.is_halted {
            return Some(&Diagnosis::CoreHalted);
        }
        self.condition.as_ref().or(self.notice.get(now))
    }

    fn stop(&mut self, connection: &mut Connection<'_>, failure: Option<&Diagnosis>) {
        for record in connection.log.take_all() {
            self.reader.add(record);
        }
        self.pass_on(connection, true);
        if failure.is_none() {
            self.threads.finish(connection);
        }
        connection.target.link.stop_swo();
    }
}

/// Says in the set-up what the ring is and what it is timed by. A halted core's clock cannot be
/// measured, and its records can still be read.
fn describe_stream(
    connection: &mut Connection<'_>,
    header: &Header,
) -> Result<Option<Monitor>, Diagnosis> {
    let Connection { target, setup, feed, .. } = connection;
    let mut measured: Option<Hz> = None;
    let stated = feed.overrides().clock.or(header.opening.rate);
    if header.opening.rate.is_none() {
        trace_units::start_counter(target)?;
        target.settings.keep_counter_running();
    }
    let is_halted = target.link.read(debug::DHCSR)? & debug::S_HALT != 0;
    if stated.is_none() && !is_halted {
        match clock::core_clock(target, None) {
            Ok(clock) => measured = Some(clock.rate),
            Err(_) if header.progress.faults > 0 => {}
            Err(diagnosis) => return Err(diagnosis),
        }
    }
    setup.clock = stated.or(measured).or(setup.clock);
    setup.decoding.set_protocol(Protocol::Ring);
    setup.plan = Plan::Recorder;
    setup.plan_cause = (feed.plan == Plan::Auto).then_some(PlanCause::HasRecorder);
    setup.priorities.extend(priorities::read(target)?);
    let wraps_vectors = ring::signpost(target)? == Some(header.opening.address);
    setup.recorder = Some(RecorderFacts { wraps_vectors, ..RecorderFacts::of(header) });
    Ok(measured.map(Monitor::new))
}

impl RecorderFacts {
    pub(super) fn of(header: &Header) -> Self {
        Self {
            records: header.records,
            run_instructions: header.run_instructions,
            ..Self::default()
        }
    }
}
