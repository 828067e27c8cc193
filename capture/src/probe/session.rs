//! One connection to a board: set up, drain the probe, and put everything back.

use std::time::Duration;

use swoscope_decoder::{Cycles, Framing, Hz, TransportLoss};

use super::drain::Drain;
use super::families::Family;
use super::flash_check::FlashCheck;
use super::link::Link;
use super::monitor::{self, Finding, Monitor};
use super::registers::{debug, dwt, scs};
use super::trace_units::TraceUnits;
use super::{ProbeOptions, chip, clock, comparators};
use crate::live::Feed;
use crate::recording::Record;
use crate::{Baud, Diagnosis, Error, FirmwareMatch, Setup, SimulatedBoard};

/// How long firmware gets to start before it is looked at.
const BOOT_TIME: Duration = Duration::from_millis(100);
/// A target in reset does not answer, so it is given this long before it counts as gone.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long a diagnosis of something that is over stays up.
const NOTICE_TIME: Duration = Duration::from_secs(8);
/// How often the priorities, and the cause of a silence, are looked at again.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

/// Reads of flash between two SWO reads: a few milliseconds, or far less on a fast link.
const LARGE_READ_BYTES: usize = 512;
const SMALL_READ_BYTES: usize = 64;

pub(crate) fn capture(
    options: &ProbeOptions,
    reset: bool,
    feed: &mut Feed<'_>,
) -> Result<(), Error> {
    let mut link = Link::open(options)?;
    let family = chip::identify(&mut link, options.chip.as_deref())?;
    let mut setup = Setup {
        source: Some(link.name.clone()),
        simulated: options.board.is_some(),
        chip: Some(family.name.into()),
        names: options.board.as_ref().map(SimulatedBoard::names).unwrap_or_default(),
        ..Setup::default()
    };
    setup.decoding.framing = Some(Framing::Plain);
    setup.decoding.sync_period = Some(Cycles(dwt::SYNC_PERIOD_CYCLES));
    let mut session = Session {
        drain: Drain::new(feed.clock.clone(), link.limits),
        monitor: Monitor::new(Hz(0)),
        units: TraceUnits::new(family),
        flash_check: FlashCheck::default(),
        wanted_baud: options.baud,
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

struct Session<'a, 'b> {
    link: Link,
    family: Family,
    units: TraceUnits,
    drain: Drain,
    monitor: Monitor,
    flash_check: FlashCheck,
    setup: Setup,
    wanted_baud: Option<Baud>,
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
            self.reset_target()?;
            self.feed.clock.sleep(BOOT_TIME);
        }
        self.configure(None)?;
        self.set_instruments()?;
        if reset {
            self.reset_target()?;
            // What has come so far is from before the reset.
            self.link.read_swo();
            // The target may be silent for a moment; the monitor then sees the reset for itself.
            let _ = self.link.read(debug::DHCSR);
        }
        Ok(())
    }

    fn set_instruments(&mut self) -> Result<(), Diagnosis> {
        let Some(wanted) =
            self.feed.wanted.take().filter(|wanted| *wanted != self.setup.instruments)
        else {
            return Ok(());
        };
        let result = comparators::apply(&mut self.link, &mut self.units, &wanted, &mut self.setup);
        self.feed.set_up(self.setup.clone());
        result
    }

    fn reset_target(&mut self) -> Result<(), Diagnosis> {
        self.units.keep_counter_running();
        let demcr = self.link.read(debug::DEMCR)?;
        self.link.write(debug::DEMCR, demcr & !debug::VC_CORERESET)?;
        self.link.write(debug::DHCSR, debug::DBGKEY | debug::C_DEBUGEN)?;
        // The reset can cut off the answer to this write.
        let _ = self.link.write(scs::AIRCR, scs::AIRCR_SYSRESETREQ);
        Ok(())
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
        self.units.start(link, trace_clock, rate)?;
        self.drain.restart(rate.baud);
        self.monitor = Monitor::new(core_clock);
        self.next_review = host.now() + REVIEW_INTERVAL;
        self.feed.set_up(self.setup.clone());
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
        let firmware = self.feed.overrides().firmware.clone();
        if let Some((image, matches)) = self.flash_check.step(&mut self.link, firmware, bytes) {
            self.setup.image = Some(image);
            self.setup.firmware =
                if matches { FirmwareMatch::Match } else { FirmwareMatch::Mismatch };
            self.feed.set_up(self.setup.clone());
        }
        self.flash_check.is_busy()
    }

    fn look(&mut self) -> Result<(), Diagnosis> {
        let is_fast = self.setup.baud.is_some_and(|baud| baud.bytes_per_second() > 400e3);
        self.check_flash(if is_fast { SMALL_READ_BYTES } else { LARGE_READ_BYTES });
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
