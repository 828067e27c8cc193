//! ITM trace, and a function's ETM trace, from the SWO pin through the probe's own receiver.

use std::time::Duration;

use swoscope_decoder::{Cycles, Framing, Hz, TransportLoss};

use super::Transport;
use crate::recording::Record;
use crate::source::probe::connection::{Connection, LARGE_READ_BYTES};
use crate::source::probe::etm::{self, ETM_STREAM, FunctionTrace, ITM_STREAM};
use crate::source::probe::monitor::{self, Finding, Monitor};
use crate::source::probe::registers::{debug, dwt};
use crate::source::probe::rtt_channels::ControlBlockSearch;
use crate::source::probe::swo_reader::SwoReader;
use crate::source::probe::{chip, clock, comparators};
use crate::{Baud, Diagnosis, Instruments, ProbeOptions};

/// How long a diagnosis of something that is over stays up.
const NOTICE_TIME: Duration = Duration::from_secs(8);
/// How often the priorities, and the cause of a silence, are looked at again.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
/// On a link faster than this, only small reads of memory fit between two SWO reads.
const FAST_BYTES_PER_SECOND: f64 = 400e3;
const SMALL_READ_BYTES: usize = 64;
/// While SWO is read, RTT is looked for only in this much of RAM.
const RTT_SEARCH_BYTES: u32 = 32 * 1024;

pub(super) struct SwoTransport {
    reader: SwoReader,
    monitor: Monitor,
    wanted_baud: Option<Baud>,
    function_trace: Option<FunctionTrace>,
    rtt_search: ControlBlockSearch,
    next_review: Duration,
    /// What is wrong now.
    condition: Option<Diagnosis>,
    /// What was wrong a moment ago, and until when to say so.
    notice: Option<(Diagnosis, Duration)>,
}

impl SwoTransport {
    pub(super) fn start(
        connection: &mut Connection<'_>,
        options: &ProbeOptions,
        reset: bool,
    ) -> Result<Self, Diagnosis> {
        describe_stream(connection, options)?;
        connection.ensure_running(reset)?;
        let mut transport = Self {
            reader: SwoReader::new(connection.feed.clock.clone(), connection.link.limits),
            monitor: Monitor::new(Hz(0)),
            wanted_baud: options.baud,
            function_trace: options.function.clone().map(FunctionTrace::new),
            rtt_search: ControlBlockSearch::new(connection.rtt_block(), RTT_SEARCH_BYTES),
            next_review: Duration::ZERO,
            condition: None,
            notice: None,
        };
        transport.configure(connection, None)?;
        // The first set-up starts the recording, so a refused watch must come before it.
        if let Some(wanted) = take_changed_instruments(connection) {
            apply_instruments(connection, &wanted)?;
        }
        connection.send_setup();
        if reset {
            connection.reset()?;
            // What has come so far is from before the reset.
            connection.link.read_swo();
            // The target may be silent for a moment; the monitor then sees the reset for itself.
            let _ = connection.link.read(debug::DHCSR);
        }
        Ok(transport)
    }

    /// Sets trace up from the start. The clock is measured unless it is `known` or was given.
    fn configure(
        &mut self,
        connection: &mut Connection<'_>,
        known: Option<Hz>,
    ) -> Result<(), Diagnosis> {
        let Connection { link, family, units, setup, feed, .. } = connection;
        units.prepare(link, &feed.clock)?;
        // That has switched sampling off.
        if setup.instruments.sample_interval.is_some() {
            feed.wanted_instruments.get_or_insert_with(|| setup.instruments.clone());
            setup.instruments.sample_interval = None;
        }
        let core_clock = match feed.overrides().clock.or(known) {
            Some(core_clock) => core_clock,
            None => clock::measure(link, &feed.clock)?,
        };
        let trace_clock = chip::trace_clock(link, family, core_clock)?;
        let rate = clock::divide(trace_clock, link.limits.fastest, self.wanted_baud)?;
        setup.priorities = chip::priorities(link, family, |_| {})?;
        setup.clock = Some(core_clock);
        setup.baud = Some(rate.baud);
        units.start(link, trace_clock, rate, self.function_trace.is_some())?;
        if let Some(function_trace) = &mut self.function_trace {
            function_trace.start(link, units, &feed.clock)?;
        }
        self.reader.restart(rate.baud);
        self.monitor = Monitor::new(core_clock);
        self.next_review = feed.clock.now() + REVIEW_INTERVAL;
        Ok(())
    }

    /// Reads a little more of the flash to compare it, or else of RAM, to be able to offer RTT.
    fn read_memory(&mut self, connection: &mut Connection<'_>) {
        let is_fast = connection
            .setup
            .baud
            .is_some_and(|baud| baud.bytes_per_second() > FAST_BYTES_PER_SECOND);
        let max_bytes = if is_fast { SMALL_READ_BYTES } else { LARGE_READ_BYTES };
        if connection.check_flash(max_bytes) {
            return;
        }
        let found = self.rtt_search.step(&mut connection.link, max_bytes as u32);
        if found.is_some_and(|channels| channels.timer().is_some()) {
            connection.setup.has_rtt = true;
            connection.send_setup();
        }
    }

    fn act_on(
        &mut self,
        connection: &mut Connection<'_>,
        finding: Finding,
    ) -> Result<(), Diagnosis> {
        let clock = connection.setup.clock.unwrap_or_default();
        match finding {
            Finding::Nothing => {}
            Finding::RoundPassed => {
                self.reader.release_vouched(connection.feed);
                if let Some(Diagnosis::CoreHalted | Diagnosis::WrongClock { .. }) = self.condition {
                    self.condition = None;
                }
                self.review(connection, clock)?;
            }
            Finding::Halted => {
                self.reader.release_all(connection.feed);
                self.condition = Some(Diagnosis::CoreHalted);
            }
            Finding::Reset => {
                connection.units.keep_counter_running();
                connection.restart_flash_check();
                self.reader.release_as_doubtful(TransportLoss::TargetReset, connection.feed);
            }
            Finding::SettingChanged(register) => self.set_up_again(connection, register, clock)?,
            // A counter that stands still has been switched off.
            Finding::ClockChanged(Hz(0)) => self.set_up_again(connection, dwt::CTRL.name, clock)?,
            Finding::ClockChanged(measured) if connection.feed.overrides().clock.is_some() => {
                self.reader.release_all(connection.feed);
                self.condition = Some(Diagnosis::WrongClock { given: clock, measured });
            }
            Finding::ClockChanged(_) => {
                // What was read since came at a baud rate that the probe was not listening at.
                self.reader.discard_unvouched(TransportLoss::ClockChange, connection.feed);
                self.configure(connection, None)?;
                connection.send_setup();
                let to = connection.setup.clock.unwrap_or_default();
                self.announce(connection, Diagnosis::ClockChanged { from: clock, to });
            }
        }
        Ok(())
    }

    fn set_up_again(
        &mut self,
        connection: &mut Connection<'_>,
        register: &'static str,
        clock: Hz,
    ) -> Result<(), Diagnosis> {
        connection.units.keep_counter_running();
        self.reader.release_as_doubtful(TransportLoss::Reconfigured, connection.feed);
        self.configure(connection, Some(clock))?;
        connection.send_setup();
        self.announce(connection, Diagnosis::TraceSwitchedOff { register });
        Ok(())
    }

    fn announce(&mut self, connection: &Connection<'_>, diagnosis: Diagnosis) {
        self.notice = Some((diagnosis, connection.now() + NOTICE_TIME));
    }

    /// Follows changes of priority, and explains a silence.
    fn review(&mut self, connection: &mut Connection<'_>, clock: Hz) -> Result<(), Diagnosis> {
        let now = connection.now();
        if now < self.next_review {
            return Ok(());
        }
        self.next_review = now + REVIEW_INTERVAL;
        let Connection { link, family, setup, .. } = connection;
        // Even idle firmware sends a sync packet in each period.
        let sync_period =
            Duration::from_secs_f64(dwt::SYNC_PERIOD_CYCLES as f64 / clock.0.max(1) as f64);
        self.condition = if self.reader.silence() <= sync_period * 2 + REVIEW_INTERVAL / 2 {
            None
        } else if chip::is_pin_reassigned(link, family)? {
            Some(Diagnosis::PinReassigned)
        } else {
            Some(Diagnosis::LineOpen)
        };
        let priorities = chip::priorities(link, family, |link| {
            // A probe that has gone is noticed by the next regular read.
            let _ = self.reader.read(link);
        })?;
        if priorities
            .iter()
            .any(|(number, priority)| setup.priorities.get(number) != Some(priority))
        {
            setup.priorities.extend(priorities);
            connection.send_setup();
        }
        Ok(())
    }
}

impl Transport for SwoTransport {
    fn read(&mut self, connection: &mut Connection<'_>) -> Result<Duration, Diagnosis> {
        self.reader.read(&mut connection.link)?;
        Ok(connection.now())
    }

    fn idle(&self) {
        self.reader.rest();
    }

    fn check_interval(&self) -> Duration {
        monitor::READ_INTERVAL
    }

    fn check(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        self.read_memory(connection);
        self.reader.read(&mut connection.link)?;
        if let Some(wanted) = take_changed_instruments(connection) {
            let applied = apply_instruments(connection, &wanted);
            connection.send_setup();
            if let Err(refusal) = applied {
                self.announce(connection, refusal);
            }
        }
        let finding =
            self.monitor.step(&mut connection.link, &connection.units, &connection.feed.clock)?;
        self.act_on(connection, finding)
    }

    fn diagnosis(&self, now: Duration) -> Option<&Diagnosis> {
        match (&self.condition, &self.notice) {
            (Some(condition), _) => Some(condition),
            (None, Some((notice, until))) if now <= *until => Some(notice),
            (None, _) => None,
        }
    }

    fn stop(&mut self, connection: &mut Connection<'_>, failure: Option<&Diagnosis>) {
        self.reader.release_all(connection.feed);
        if failure == Some(&Diagnosis::Unplugged) {
            connection.feed.send(Record::Loss(TransportLoss::Disconnected));
        }
    }
}

/// Says in the set-up how the bytes are to be decoded, and refuses a function that has no ETM.
fn describe_stream(
    connection: &mut Connection<'_>,
    options: &ProbeOptions,
) -> Result<(), Diagnosis> {
    let etm = etm::check(&mut connection.link, &connection.family);
    let setup = &mut connection.setup;
    setup.has_etm = etm.is_ok();
    setup.function = options.function.clone();
    setup.decoding.sync_period = Some(Cycles(dwt::SYNC_PERIOD_CYCLES));
    setup.decoding.framing = Some(Framing::Plain);
    if options.function.is_some() {
        etm?;
        setup.decoding.framing = Some(Framing::Formatted);
        setup.decoding.stream = Some(ITM_STREAM);
        setup.decoding.etm_stream = Some(ETM_STREAM);
    }
    Ok(())
}

fn take_changed_instruments(connection: &mut Connection<'_>) -> Option<Instruments> {
    let wanted = connection.feed.wanted_instruments.take()?;
    (wanted != connection.setup.instruments).then_some(wanted)
}

fn apply_instruments(
    connection: &mut Connection<'_>,
    wanted: &Instruments,
) -> Result<(), Diagnosis> {
    comparators::apply(&mut connection.link, &mut connection.units, wanted, &mut connection.setup)
}
