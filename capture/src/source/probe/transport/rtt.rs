//! Marks and text from RTT's buffers in the target's RAM.

use std::time::Duration;

use swoscope_decoder::rtt::Timer;
use swoscope_decoder::{LogRead, Options, Protocol, TransportLoss};

use super::Transport;
use super::systemview::SystemViewTransport;
use crate::recording::Record;
use crate::source::probe::connection::{Connection, PATIENCE};
use crate::source::probe::registers::debug;
use crate::source::probe::rtt_channels::{ControlBlockSearch, RttChannels};
use crate::source::probe::target::Target;
use crate::source::probe::{chip, clock, priorities, trace_units};
use crate::{Diagnosis, ProbeOptions};

const SEARCH_BYTES: u32 = 512 * 1024;
const SEARCH_STEP_BYTES: u32 = 1024;
/// How often records are passed on, and the core's state is looked at.
pub(super) const CHECK_INTERVAL: Duration = Duration::from_millis(25);
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);
/// A sleeping chip can give a wrong read, so the control block counts as gone only after so many.
const MAX_MISSES: u32 = 3;
pub(super) const REST_TIME: Duration = Duration::from_millis(1);
/// With more than this in a poll, the next follows at once.
pub(super) const PLENTY_BYTES: usize = 256;

struct RttTransport {
    channels: RttChannels,
    /// What to say when there is no control block.
    not_found: Diagnosis,
    /// What the stream was last told that it is timed by.
    timer: Timer,
    /// Records that wait for the next check, which may find that the target was reset.
    pending: Vec<u8>,
    /// When the last poll began.
    last_poll: Duration,
    /// A time that is not after the last mark.
    quiet_since: Duration,
    next_review: Duration,
    /// The polls in a row that did not find the control block.
    misses: u32,
    has_faulted: bool,
    condition: Option<Diagnosis>,
}

/// Reads the marks, or else SystemView, or else only text.
pub(super) fn start(
    connection: &mut Connection<'_>,
    options: &ProbeOptions,
    reset: bool,
) -> Result<Box<dyn Transport>, Diagnosis> {
    // Somebody who did not ask for RTT needs to hear why it was tried.
    let target = &mut connection.target;
    let not_found = target.chip.lack_of_swo().filter(|_| !options.rtt).unwrap_or(Diagnosis::NoRtt);
    target.ensure_running(reset)?;
    if target.chip.is_known() && target.chip.core.has_itm() {
        trace_units::start_counter(target)?;
        // The firmware may be timing its marks by it.
        target.settings.keep_counter_running();
    }
    target.clock_dma()?;
    let channels = find_channels(connection).ok_or_else(|| not_found.clone())?;
    // One recording has one protocol.
    let so_far = connection.feed.decoding().map(Options::protocol);
    match (channels.system_view(&mut connection.target.link), so_far) {
        (Some(channel), None | Some(Protocol::SystemView)) => {
            Ok(Box::new(SystemViewTransport::start(connection, channel, reset)?))
        }
        (None, Some(Protocol::SystemView)) => Err(not_found),
        _ => Ok(Box::new(RttTransport::start(connection, channels, not_found, reset)?)),
    }
}

impl RttTransport {
    fn start(
        connection: &mut Connection<'_>,
        mut channels: RttChannels,
        not_found: Diagnosis,
        reset: bool,
    ) -> Result<Self, Diagnosis> {
        describe_stream(connection, channels.timer())?;
        if reset {
            connection.target.reset()?;
            wait_for_boot(connection)?;
            channels = find_channels(connection).ok_or_else(|| not_found.clone())?;
        }
        connection.send_setup();
        let mut transport = Self {
            channels,
            not_found,
            timer: Timer::default(),
            pending: Vec::new(),
            last_poll: Duration::ZERO,
            quiet_since: Duration::ZERO,
            next_review: Duration::ZERO,
            misses: 0,
            has_faulted: false,
            condition: None,
        };
        transport.join(connection, reset)?;
        Ok(transport)
    }

    /// The time after which the timer is back where it was.
    fn wrap_time(&self, connection: &Connection<'_>) -> Duration {
        match connection.setup.clock {
            Some(rate) if self.timer.bits > 0 => {
                Duration::from_secs_f64((1u64 << self.timer.bits) as f64 / rate.0 as f64)
            }
            _ => Duration::MAX,
        }
    }

    /// Starts on the marks from now. Just after a reset, those that wait are new enough to keep.
    fn join(
        &mut self,
        connection: &mut Connection<'_>,
        was_just_reset: bool,
    ) -> Result<(), Diagnosis> {
        self.timer = self.channels.timer().unwrap_or_default();
        if !was_just_reset || self.wrap_time(connection) < 2 * PATIENCE {
            self.channels.skip_backlog(&mut connection.target.link)?;
        }
        self.last_poll = connection.now();
        self.quiet_since = self.last_poll;
        self.pending.extend(self.timer.sync());
        Ok(())
    }

    fn flush(&mut self, connection: &mut Connection<'_>) {
        if !self.pending.is_empty() {
            connection.feed.send(Record::Bytes(std::mem::take(&mut self.pending)));
        }
    }

    fn lose(&mut self, connection: &mut Connection<'_>, loss: Record) {
        self.flush(connection);
        connection.feed.send(loss);
        self.pending.extend(self.timer.sync());
    }

    /// Takes marks that came after `previous_poll` began, with a break if the timer can have
    /// wrapped among them or before them.
    fn take_marks(
        &mut self,
        connection: &mut Connection<'_>,
        marks: Vec<u8>,
        previous_poll: Duration,
    ) {
        let now = connection.now();
        let wrap_time = self.wrap_time(connection);
        let quiet_time = now - self.quiet_since;
        self.quiet_since = previous_poll;
        if now - previous_poll >= wrap_time {
            self.lose(connection, Record::Doubtful(TransportLoss::MissedRead, marks));
            return;
        }
        if quiet_time >= wrap_time {
            self.lose(connection, Record::Loss(TransportLoss::TimerWrap));
        }
        self.pending.extend(marks);
    }

    /// Like text, they come after the marks that were read with them.
    fn pass_on_frames(&mut self, connection: &mut Connection<'_>, frames: Vec<LogRead>) {
        if frames.is_empty() {
            return;
        }
        self.flush(connection);
        for read in frames.into_iter().chain([LogRead::default()]) {
            connection.feed.send(Record::Log(read));
        }
    }

    /// The control block was not there.
    fn miss(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        self.misses += 1;
        let was_reset = connection.target.link.read(debug::DHCSR)? & debug::S_RESET_ST != 0;
        if was_reset || self.misses >= MAX_MISSES {
            self.misses = 0;
            return self.restart(connection);
        }
        self.keep_bus_awake(connection)?;
        connection.sleep(REST_TIME);
        Ok(())
    }

    /// If firmware has stopped the DMA's clock, sleep may have spoilt what was read since.
    fn keep_bus_awake(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        connection.target.keep_awake()?;
        if connection.target.clock_dma()? {
            let pending = std::mem::take(&mut self.pending);
            self.lose(connection, Record::Doubtful(TransportLoss::MissedRead, pending));
        }
        Ok(())
    }

    /// The target has been reset, and may have been flashed. The pending records may be from
    /// either side of that.
    fn restart(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let pending = std::mem::take(&mut self.pending);
        connection.feed.send(Record::Doubtful(TransportLoss::TargetReset, pending));
        wait_for_boot(connection)?;
        self.channels = find_channels(connection).ok_or_else(|| self.not_found.clone())?;
        connection.restart_flash_check();
        self.has_faulted = false;
        describe_stream(connection, self.channels.timer())?;
        connection.send_setup();
        self.join(connection, false)
    }
}

impl Transport for RttTransport {
    fn read(&mut self, connection: &mut Connection<'_>) -> Result<Duration, Diagnosis> {
        let began = connection.now();
        let Some(polled) = self.channels.poll(&mut connection.target.link)? else {
            self.miss(connection)?;
            return Ok(began);
        };
        self.misses = 0;
        let previous_poll = std::mem::replace(&mut self.last_poll, began);
        if self.channels.timer().is_some_and(|timer| timer != self.timer) {
            // The firmware has started its marks only now.
            self.flush(connection);
            describe_stream(connection, self.channels.timer())?;
            connection.send_setup();
            self.pending.extend(polled.text);
            self.pass_on_frames(connection, polled.frames);
            self.join(connection, false)?;
            return Ok(began);
        }
        let len = polled.marks.len();
        if len > 0 {
            self.take_marks(connection, polled.marks, previous_poll);
        }
        self.pending.extend(polled.text);
        self.pass_on_frames(connection, polled.frames);
        if len < PLENTY_BYTES {
            connection.sleep(REST_TIME);
        }
        Ok(began)
    }

    fn check_interval(&self) -> Duration {
        CHECK_INTERVAL
    }

    fn check(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let status = connection.target.link.read(debug::DHCSR)?;
        if status & debug::S_RESET_ST != 0 {
            self.restart(connection)?;
        }
        if connection.now() >= self.next_review {
            self.next_review = connection.now() + REVIEW_INTERVAL;
            self.keep_bus_awake(connection)?;
            connection.review_setup()?;
            self.has_faulted |= connection.may_have_caused_fault()?;
        }
        self.flush(connection);
        connection.check_flash();
        self.condition = if status & debug::S_HALT != 0 {
            Some(Diagnosis::CoreHalted)
        } else if self.has_faulted {
            Some(Diagnosis::FaultAfterConnect)
        } else if self.channels.timer().is_none() {
            Some(Diagnosis::NoRttMarks)
        } else {
            None
        };
        Ok(())
    }

    /// It is not known whether a failed poll had freed what it read.
    fn missed_answer(&mut self, connection: &mut Connection<'_>) {
        self.lose(connection, Record::Loss(TransportLoss::MissedRead));
        connection.sleep(CHECK_INTERVAL);
    }

    fn diagnosis(&self, _: Duration) -> Option<&Diagnosis> {
        self.condition.as_ref()
    }

    fn stop(&mut self, connection: &mut Connection<'_>, _: Option<&Diagnosis>) {
        self.flush(connection);
    }
}

/// A reset has stopped the clocks that were switched on for the capture.
pub(super) fn wait_for_boot(connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
    connection.target.wait_for_boot()?;
    connection.target.keep_awake()?;
    connection.target.clock_dma().map(drop)
}

/// Firmware that has just started gets a moment to set RTT up.
pub(super) fn find_channels(connection: &mut Connection<'_>) -> Option<RttChannels> {
    let mut known = connection.rtt_block();
    let began = connection.now();
    while !connection.feed.should_stop() {
        let Target { link, chip, .. } = &mut connection.target;
        let mut search = match known {
            Some(block) => ControlBlockSearch::at(block),
            None => ControlBlockSearch::through(chip::ram(link, chip), SEARCH_BYTES),
        };
        while !search.is_over() && !connection.feed.should_stop() {
            if let Some(channels) = search.step(&mut connection.target.link, SEARCH_STEP_BYTES) {
                return Some(channels);
            }
        }
        if connection.now() > began + PATIENCE {
            if known.is_none() {
                break;
            }
            // The ELF may not be what the target runs.
            known = None;
        }
        connection.sleep(CHECK_INTERVAL);
    }
    None
}

/// Says in the set-up what the records are timed by. Without a `timer` there is only text.
fn describe_stream(connection: &mut Connection<'_>, timer: Option<Timer>) -> Result<(), Diagnosis> {
    connection.setup.decoding.set_protocol(Protocol::Rtt);
    connection.setup.clock = match timer {
        None => None,
        Some(timer) => match connection.feed.overrides().clock.or(timer.rate) {
            Some(rate) => Some(rate),
            None => Some(clock::measure(&mut connection.target.link)?.rounded()),
        },
    };
    connection.setup.has_rtt = timer.is_some();
    connection.setup.priorities.extend(priorities::read(&mut connection.target)?);
    Ok(())
}

/// Whether the firmware is found to send marks or SystemView.
pub(super) fn has_trace(connection: &mut Connection<'_>) -> Result<bool, Diagnosis> {
    connection.target.clock_dma()?;
    Ok(find_channels(connection).is_some_and(|it| it.has_trace(&mut connection.target.link)))
}

/// Whether SystemView is where the ELF has its control block. RAM is not searched.
pub(super) fn has_system_view(connection: &mut Connection<'_>) -> Result<bool, Diagnosis> {
    let Some(block) = connection.rtt_block() else { return Ok(false) };
    connection.target.clock_dma()?;
    let link = &mut connection.target.link;
    let channels = ControlBlockSearch::at(block).step(link, SEARCH_STEP_BYTES);
    Ok(channels.is_some_and(|channels| channels.system_view(link).is_some()))
}
