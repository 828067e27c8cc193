//! One connection to a board whose marks come over RTT.

use std::time::Duration;

use swoscope_decoder::TransportLoss;
use swoscope_decoder::rtt::Timer;

use super::families::Family;
use super::flash_check::FlashCheck;
use super::link::Link;
use super::registers::debug;
use super::rtt::{Channels, Search};
use super::session::{BOOT_TIME, LARGE_READ_BYTES, PATIENCE, reset_target};
use super::trace_units::TraceUnits;
use super::{chip, clock};
use crate::live::Feed;
use crate::recording::Record;
use crate::{Diagnosis, Setup};

const SEARCHED_BYTES: u32 = 512 * 1024;
const SEARCH_STEP_BYTES: u32 = 1024;
/// How often records are passed on, and the core's state is looked at.
const ROUND: Duration = Duration::from_millis(25);
const PRIORITY_INTERVAL: Duration = Duration::from_secs(2);
const REST: Duration = Duration::from_millis(1);
/// With more than this in a poll, the next follows at once.
const PLENTY_BYTES: usize = 256;

pub(super) fn capture(
    link: Link,
    family: Family,
    setup: Setup,
    reset: bool,
    feed: &mut Feed<'_>,
) -> Result<(), Diagnosis> {
    let now = feed.clock.now();
    let mut session = Session {
        units: TraceUnits::new(family),
        flash_check: FlashCheck::default(),
        timer: Timer::default(),
        pending: Vec::new(),
        polled: now,
        quiet_since: now,
        link,
        family,
        setup,
        feed,
    };
    let result = session.begin(reset).and_then(|channels| session.stream(channels));
    session.flush();
    // The firmware may be timing its marks by it.
    session.units.keep_counter_running();
    let restored = session.units.restore(&mut session.link, &session.feed.clock);
    result.and(restored)?;
    while session.flash_check.advance(
        &mut session.link,
        &mut session.setup,
        session.feed,
        LARGE_READ_BYTES,
    ) {}
    Ok(())
}

struct Session<'a, 'b> {
    link: Link,
    family: Family,
    units: TraceUnits,
    flash_check: FlashCheck,
    setup: Setup,
    /// What the stream was last told that it is timed by.
    timer: Timer,
    pending: Vec<u8>,
    /// When the last poll began, and a time that is not after the last mark.
    polled: Duration,
    quiet_since: Duration,
    feed: &'a mut Feed<'b>,
}

impl Session<'_, '_> {
    fn begin(&mut self, reset: bool) -> Result<Channels, Diagnosis> {
        if self.link.read(debug::DHCSR)? & debug::S_HALT != 0 {
            reset.then_some(()).ok_or(Diagnosis::CoreHalted)?;
            self.reset()?;
        }
        if self.family.dbgmcu.is_some() {
            self.units.start_counter(&mut self.link, false)?;
        }
        let mut channels = self.find()?;
        self.setup.decoding.is_rtt = true;
        self.describe(channels.timer())?;
        if reset {
            self.reset()?;
            channels = self.find()?;
        }
        self.feed.set_up(self.setup.clone());
        self.join(&mut channels, reset)?;
        Ok(channels)
    }

    fn reset(&mut self) -> Result<(), Diagnosis> {
        reset_target(&mut self.link, &mut self.units)?;
        self.feed.clock.sleep(BOOT_TIME);
        // Reading it clears the note of the reset.
        self.link.read(debug::DHCSR).map(drop)
    }

    /// Firmware that has just started gets a moment to set RTT up.
    fn find(&mut self) -> Result<Channels, Diagnosis> {
        let firmware = self.feed.overrides().firmware.clone();
        let mut known = firmware.and_then(|firmware| firmware.elf.as_ref()?.rtt_block());
        let began = self.feed.clock.now();
        while !self.feed.should_stop() {
            let mut search = Search::new(known, SEARCHED_BYTES);
            while !search.is_over() && !self.feed.should_stop() {
                if let Some(channels) = search.step(&mut self.link, SEARCH_STEP_BYTES) {
                    return Ok(channels);
                }
            }
            // The ELF may not be what the target runs.
            if self.feed.clock.now() > began + PATIENCE && known.take().is_none() {
                break;
            }
            self.feed.clock.sleep(ROUND);
        }
        Err(Diagnosis::NoRtt)
    }

    fn describe(&mut self, timer: Option<Timer>) -> Result<(), Diagnosis> {
        let given = self.feed.overrides().clock.or(timer.and_then(|timer| timer.rate));
        let measured = || clock::measure(&mut self.link, &self.feed.clock);
        self.setup.clock = timer.map(|_| given.map_or_else(measured, Ok)).transpose()?;
        self.setup.has_rtt = timer.is_some();
        self.review_priorities();
        Ok(())
    }

    /// Says whether they have changed. An M0 lacks some of their registers, which is no failure.
    fn review_priorities(&mut self) -> bool {
        let before = self.setup.priorities.clone();
        self.setup
            .priorities
            .extend(chip::priorities(&mut self.link, &self.family, |_| {}).unwrap_or_default());
        self.setup.priorities != before
    }

    /// The time after which the timer is back where it was.
    fn wrap_time(&self) -> Duration {
        let seconds = |rate: swoscope_decoder::Hz| (1u64 << self.timer.bits) as f64 / rate.0 as f64;
        self.setup
            .clock
            .filter(|_| self.timer.bits > 0)
            .map_or(Duration::MAX, |rate| Duration::from_secs_f64(seconds(rate)))
    }

    /// Starts on the marks from now. Just after a reset, those that wait are new enough to keep.
    fn join(&mut self, channels: &mut Channels, is_fresh: bool) -> Result<(), Diagnosis> {
        self.timer = channels.timer().unwrap_or_default();
        if !is_fresh || self.wrap_time() < 2 * PATIENCE {
            channels.skip_backlog(&mut self.link)?;
        }
        (self.polled, self.quiet_since) = (self.feed.clock.now(), self.feed.clock.now());
        self.pending.extend(self.timer.sync());
        Ok(())
    }

    fn flush(&mut self) {
        if !self.pending.is_empty() {
            self.feed.send(Record::Bytes(std::mem::take(&mut self.pending)));
        }
    }

    fn lose(&mut self, loss: Record) {
        self.flush();
        self.feed.send(loss);
        self.pending.extend(self.timer.sync());
    }

    fn stream(&mut self, mut channels: Channels) -> Result<(), Diagnosis> {
        let (mut next_round, mut next_review, mut condition) =
            (Duration::ZERO, Duration::ZERO, None);
        let mut last_answer = self.feed.clock.now();
        while !self.feed.should_stop() {
            let now = self.feed.clock.now();
            let mut result = self.poll(&mut channels);
            if now >= next_round && result.is_ok() {
                next_round = now + ROUND;
                result = self.round(&mut channels).map(|found| condition = found);
            }
            match result {
                Ok(()) => last_answer = self.feed.clock.now(),
                // It is not known whether the failed poll had freed what it read.
                Err(Diagnosis::NoAnswer { .. }) if now < last_answer + PATIENCE => {
                    self.lose(Record::Loss(TransportLoss::MissedRead));
                    self.feed.clock.sleep(ROUND);
                }
                Err(diagnosis) => return Err(diagnosis),
            }
            if now >= next_review {
                next_review = now + PRIORITY_INTERVAL;
                if self.review_priorities() {
                    self.flush();
                    self.feed.set_up(self.setup.clone());
                }
            }
            self.feed.heartbeat(condition.as_ref());
        }
        Ok(())
    }

    fn poll(&mut self, channels: &mut Channels) -> Result<(), Diagnosis> {
        let began = self.feed.clock.now();
        let Some(polled) = channels.poll(&mut self.link)? else { return self.restart(channels) };
        let (before, now) = (std::mem::replace(&mut self.polled, began), self.feed.clock.now());
        if channels.timer().is_some_and(|timer| timer != self.timer) {
            // The firmware has started its marks only now.
            self.flush();
            self.describe(channels.timer())?;
            self.feed.set_up(self.setup.clone());
            self.pending.extend(polled.text);
            return self.join(channels, false);
        }
        let len = polled.marks.len();
        if len > 0 {
            // These marks came after the poll before began, and the last ones after `quiet_since`.
            let quiet = now - std::mem::replace(&mut self.quiet_since, before);
            if now - before >= self.wrap_time() {
                self.lose(Record::Doubtful(TransportLoss::MissedRead, polled.marks));
            } else {
                if quiet >= self.wrap_time() {
                    self.lose(Record::Loss(TransportLoss::TimerWrap));
                }
                self.pending.extend(polled.marks);
            }
        }
        self.pending.extend(polled.text);
        if len < PLENTY_BYTES {
            self.feed.clock.sleep(REST);
        }
        Ok(())
    }

    /// Passes on what has been read, and says what is wrong, if anything.
    fn round(&mut self, channels: &mut Channels) -> Result<Option<Diagnosis>, Diagnosis> {
        let status = self.link.read(debug::DHCSR)?;
        if status & debug::S_RESET_ST != 0 {
            self.restart(channels)?;
        }
        self.flush();
        self.flash_check.advance(&mut self.link, &mut self.setup, self.feed, LARGE_READ_BYTES);
        let halted = (status & debug::S_HALT != 0).then_some(Diagnosis::CoreHalted);
        Ok(halted.or(channels.timer().is_none().then_some(Diagnosis::NoRttMarks)))
    }

    /// The target has been reset, and may have been flashed. This round's records may be from
    /// either side of that.
    fn restart(&mut self, channels: &mut Channels) -> Result<(), Diagnosis> {
        self.feed
            .send(Record::Doubtful(TransportLoss::TargetReset, std::mem::take(&mut self.pending)));
        self.feed.clock.sleep(BOOT_TIME);
        self.link.read(debug::DHCSR)?;
        (*channels, self.flash_check) = (self.find()?, FlashCheck::default());
        self.describe(channels.timer())?;
        self.feed.set_up(self.setup.clone());
        self.join(channels, false)
    }
}
