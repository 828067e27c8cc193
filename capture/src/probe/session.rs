//! One connection to a board: set up, drain the probe, and put everything back.

use std::time::Duration;

use swoscope_decoder::{Cycles, Framing, Hz, TransportLoss};

use super::drain::Drain;
use super::etm::{self, ETM_STREAM, Etm, ITM_STREAM};
use super::families::{Family, GENERIC};
use super::flash_check::FlashCheck;
use super::link::Link;
use super::monitor::{self, Finding, Monitor};
use super::registers::{debug, dwt, scs};
use super::rtt::Search;
use super::trace_units::TraceUnits;
use super::{ProbeOptions, chip, clock, comparators, rtt_session};
use crate::live::Feed;
use crate::recording::Record;
use crate::{Baud, Diagnosis, Error, Setup, SimulatedBoard};

/// How long firmware gets to start before it is looked at.
pub(super) const BOOT_TIME: Duration = Duration::from_millis(100);
/// A target in reset does not answer, so it is given this long before it counts as gone.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);
/// How long a diagnosis of something that is over stays up.
const NOTICE_TIME: Duration = Duration::from_secs(8);
/// How often the priorities, and the cause of a silence, are looked at again.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

/// Reads of flash between two SWO reads: a few milliseconds, or far less on a fast link.
pub(super) const LARGE_READ_BYTES: usize = 512;
const SMALL_READ_BYTES: usize = 64;
/// While SWO is read, RTT is looked for only in this much of RAM.
const GLANCED_BYTES: u32 = 32 * 1024;

pub(crate) fn capture(
    options: &ProbeOptions,
    reset: bool,
    feed: &mut Feed<'_>,
) -> Result<(), Error> {
    let mut link = Link::open(options)?;
    let (family, no_itm) = match chip::identify(&mut link, options.chip.as_deref()) {
        Err(refusal @ Diagnosis::NoItm { core }) => {
            (Family { name: core, ..GENERIC }, Some(refusal))
        }
        family => (family?, None),
    };
    let mut setup = Setup {
        source: Some(link.name.clone()),
        simulated: options.board.is_some(),
        chip: Some(family.name.into()),
        names: options.board.as_ref().map(SimulatedBoard::names).unwrap_or_default(),
        ..Setup::default()
    };
    if options.rtt || no_itm.is_some() {
        let result = rtt_session::capture(link, family, setup, reset, feed);
        let is_asked = |error: &Diagnosis| options.rtt || *error != Diagnosis::NoRtt;
        return Ok(result.map_err(|error| no_itm.filter(|_| !is_asked(&error)).unwrap_or(error))?);
    }
    let etm = etm::check(&mut link, &family);
    (setup.has_etm, setup.function) = (etm.is_ok(), options.function.clone());
    setup.decoding.framing = Some(Framing::Plain);
    if options.function.is_some() {
        etm?;
        setup.decoding.framing = Some(Framing::Formatted);
        (setup.decoding.stream, setup.decoding.etm_stream) = (Some(ITM_STREAM), Some(ETM_STREAM));
    }
    let rtt_block =
        feed.overrides().firmware.as_ref().and_then(|firmware| firmware.elf.as_ref()?.rtt_block());
    setup.decoding.sync_period = Some(Cycles(dwt::SYNC_PERIOD_CYCLES));
    let mut session = Session {
        drain: Drain::new(feed.clock.clone(), link.limits),
        monitor: Monitor::new(Hz(0)),
        units: TraceUnits::new(family),
        flash_check: FlashCheck::default(),
        wanted_baud: options.baud,
        etm: options.function.clone().map(Etm::new),
        rtt_search: Search::new(rtt_block, GLANCED_BYTES),
        next_review: Duration::ZERO,
        condition: None,
        notice: None,
        link,
        family,
        setup,
        feed,
    };
    let result = session.begin(reset).and_then(|()| session.stream());
    session.drain.release_all(session.feed);
    if result == Err(Diagnosis::Unplugged) {
        session.feed.send(Record::Loss(TransportLoss::Disconnected));
    }
    let restored = session.units.restore(&mut session.link, &session.feed.clock);
    result.and(restored)?;
    // A short capture can end before the comparison has.
    while session.check_flash(LARGE_READ_BYTES) {}
    Ok(())
}

pub(super) fn reset_target(link: &mut Link, units: &mut TraceUnits) -> Result<(), Diagnosis> {
    units.keep_counter_running();
    let demcr = link.read(debug::DEMCR)?;
    link.write(debug::DEMCR, demcr & !debug::VC_CORERESET)?;
    link.write(debug::DHCSR, debug::DBGKEY | debug::C_DEBUGEN)?;
    // The reset can cut off the answer to this write.
    let _ = link.write(scs::AIRCR, scs::AIRCR_SYSRESETREQ);
    Ok(())
}

struct Session<'a, 'b> {
    link: Link,
    family: Family,
    units: TraceUnits,
    drain: Drain,
    monitor: Monitor,
    flash_check: FlashCheck,
    setup: Setup,
    wanted_baud: Option<Baud>,
    etm: Option<Etm>,
    rtt_search: Search,
    next_review: Duration,
    /// What is wrong now, and what was wrong a moment ago and until when to say so.
    condition: Option<Diagnosis>,
    notice: Option<(Diagnosis, Duration)>,
    feed: &'a mut Feed<'b>,
}

impl Session<'_, '_> {
    fn begin(&mut self, reset: bool) -> Result<(), Diagnosis> {
        if self.link.read(debug::DHCSR)? & debug::S_HALT != 0 {
            if !reset {
                return Err(Diagnosis::CoreHalted);
            }
            // The clock can only be measured on firmware that runs.
            reset_target(&mut self.link, &mut self.units)?;
            self.feed.clock.sleep(BOOT_TIME);
        }
        self.configure(None)?;
        // The first set-up starts the recording, so a refused watch must come before it.
        self.apply_wanted().transpose()?;
        self.feed.set_up(self.setup.clone());
        if reset {
            reset_target(&mut self.link, &mut self.units)?;
            // What has come so far is from before the reset.
            self.link.read_swo();
            // The target may be silent for a moment; the monitor then sees the reset for itself.
            let _ = self.link.read(debug::DHCSR);
        }
        Ok(())
    }

    /// `None` if the instruments are already as they are wanted.
    fn apply_wanted(&mut self) -> Option<Result<(), Diagnosis>> {
        let wanted = self.feed.wanted.take().filter(|wanted| *wanted != self.setup.instruments)?;
        Some(comparators::apply(&mut self.link, &mut self.units, &wanted, &mut self.setup))
    }

    fn set_instruments(&mut self) -> Result<(), Diagnosis> {
        let Some(result) = self.apply_wanted() else { return Ok(()) };
        self.feed.set_up(self.setup.clone());
        result
    }

    /// Sets trace up from the start. The clock is measured unless it is `known` or was given.
    fn configure(&mut self, known: Option<Hz>) -> Result<(), Diagnosis> {
        let (link, host) = (&mut self.link, &self.feed.clock);
        self.units.prepare(link, host)?;
        // That has switched sampling off.
        if self.setup.instruments.sample_interval.is_some() {
            self.feed.wanted.get_or_insert_with(|| self.setup.instruments.clone());
            self.setup.instruments.sample_interval = None;
        }
        let core_clock =
            self.feed.overrides().clock.or(known).map_or_else(|| clock::measure(link, host), Ok)?;
        let trace_clock = chip::trace_clock(link, &self.family, core_clock)?;
        let rate = clock::divide(trace_clock, link.limits.fastest, self.wanted_baud)?;
        self.setup.priorities = chip::priorities(link, &self.family, |_| {})?;
        (self.setup.clock, self.setup.baud) = (Some(core_clock), Some(rate.baud));
        self.units.start(link, trace_clock, rate, self.etm.is_some())?;
        self.etm.as_mut().map_or(Ok(()), |etm| etm.start(link, &mut self.units, host))?;
        self.drain.restart(rate.baud);
        self.monitor = Monitor::new(core_clock);
        self.next_review = host.now() + REVIEW_INTERVAL;
        Ok(())
    }

    fn stream(&mut self) -> Result<(), Diagnosis> {
        let (mut next_look, mut last_answer) = (Duration::ZERO, self.feed.clock.now());
        while !self.feed.should_stop() {
            let bytes_read = self.drain.read(&mut self.link)?;
            let now = self.feed.clock.now();
            if now >= next_look {
                next_look = now + monitor::READ_INTERVAL;
                match self.look() {
                    Ok(()) => last_answer = self.feed.clock.now(),
                    Err(Diagnosis::NoAnswer { .. }) if now < last_answer + PATIENCE => {}
                    Err(diagnosis) => return Err(diagnosis),
                }
            } else {
                self.drain.rest(bytes_read);
            }
            self.notice.take_if(|(_, until)| now > *until);
            self.feed.heartbeat(
                self.condition.as_ref().or(self.notice.as_ref().map(|(notice, _)| notice)),
            );
        }
        Ok(())
    }

    /// Compares a little more of the flash with the ELF, and says whether there is more to do.
    fn check_flash(&mut self, bytes: usize) -> bool {
        self.flash_check.advance(&mut self.link, &mut self.setup, self.feed, bytes)
    }

    /// Looks at a little more of RAM, to be able to offer RTT.
    fn look_for_rtt(&mut self, bytes: usize) {
        let found = self.rtt_search.step(&mut self.link, bytes as u32);
        if found.is_some_and(|channels| channels.timer().is_some()) {
            self.setup.has_rtt = true;
            self.feed.set_up(self.setup.clone());
        }
    }

    fn look(&mut self) -> Result<(), Diagnosis> {
        let is_fast = self.setup.baud.is_some_and(|baud| baud.bytes_per_second() > 400e3);
        let bytes = if is_fast { SMALL_READ_BYTES } else { LARGE_READ_BYTES };
        if !self.check_flash(bytes) {
            self.look_for_rtt(bytes);
        }
        self.drain.read(&mut self.link)?;
        if let Err(refusal) = self.set_instruments() {
            self.announce(refusal);
        }
        let clock = self.setup.clock.unwrap_or_default();
        match self.monitor.step(&mut self.link, &self.units, &self.feed.clock)? {
            Finding::Nothing => {}
            Finding::RoundPassed => {
                self.drain.release_vouched(self.feed);
                self.condition
                    .take_if(|c| matches!(c, Diagnosis::CoreHalted | Diagnosis::WrongClock { .. }));
                self.review(clock)?;
            }
            Finding::Halted => {
                self.drain.release_all(self.feed);
                self.condition = Some(Diagnosis::CoreHalted);
            }
            Finding::Reset => {
                self.units.keep_counter_running();
                // It may have been flashed.
                self.flash_check = FlashCheck::default();
                self.drain.release_as_doubtful(TransportLoss::TargetReset, self.feed);
            }
            Finding::SettingChanged(register) => self.set_up_again(register, clock)?,
            // A counter that stands still has been switched off.
            Finding::ClockChanged(Hz(0)) => self.set_up_again(dwt::CTRL.name, clock)?,
            Finding::ClockChanged(measured) if self.feed.overrides().clock.is_some() => {
                self.drain.release_all(self.feed);
                self.condition = Some(Diagnosis::WrongClock { given: clock, measured });
            }
            Finding::ClockChanged(_) => {
                // What was read since came at a baud rate that the probe was not listening at.
                self.drain.discard_unvouched(TransportLoss::ClockChange, self.feed);
                self.configure(None)?;
                self.feed.set_up(self.setup.clone());
                let to = self.setup.clock.unwrap_or_default();
                self.announce(Diagnosis::ClockChanged { from: clock, to });
            }
        }
        Ok(())
    }

    fn set_up_again(&mut self, register: &'static str, clock: Hz) -> Result<(), Diagnosis> {
        self.units.keep_counter_running();
        self.drain.release_as_doubtful(TransportLoss::Reconfigured, self.feed);
        self.configure(Some(clock))?;
        self.feed.set_up(self.setup.clone());
        self.announce(Diagnosis::TraceSwitchedOff { register });
        Ok(())
    }

    fn announce(&mut self, diagnosis: Diagnosis) {
        self.notice = Some((diagnosis, self.feed.clock.now() + NOTICE_TIME));
    }

    /// Follows changes of priority, and explains a silence.
    fn review(&mut self, clock: Hz) -> Result<(), Diagnosis> {
        let now = self.feed.clock.now();
        if now < self.next_review {
            return Ok(());
        }
        self.next_review = now + REVIEW_INTERVAL;
        // Even idle firmware sends a sync packet in each period.
        let sync_period =
            Duration::from_secs_f64(dwt::SYNC_PERIOD_CYCLES as f64 / clock.0.max(1) as f64);
        self.condition = match self.drain.silence() > sync_period * 2 + REVIEW_INTERVAL / 2 {
            false => None,
            true if chip::is_pin_reassigned(&mut self.link, &self.family)? => {
                Some(Diagnosis::PinReassigned)
            }
            true => Some(Diagnosis::LineOpen),
        };
        // A probe that has gone is noticed by the next regular read.
        let priorities =
            chip::priorities(&mut self.link, &self.family, |link| drop(self.drain.read(link)))?;
        if priorities
            .iter()
            .any(|(number, priority)| self.setup.priorities.get(number) != Some(priority))
        {
            self.setup.priorities.extend(priorities);
            self.feed.set_up(self.setup.clone());
        }
        Ok(())
    }
}
