//! Reads the firmware's RTT log beside whatever else is traced.

use std::time::Duration;

use swoscope_decoder::{Cycles, Hz, LogRead};

use super::chip;
use super::connection::{Connection, READ_BYTES};
use super::rtt_channels::{ControlBlockSearch, RttChannels};
use super::target::Target;
use crate::Diagnosis;
use crate::recording::Record;

/// Without an ELF, RTT is looked for only in this much of RAM.
const SEARCH_BYTES: u32 = 32 * 1024;
/// Where the ELF has it is looked at this often, until the firmware has set it up.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const POLL_INTERVAL: Duration = Duration::from_millis(9);
/// With no trace for so long, lines stop waiting for an event to be dated by.
const QUIET_TIME: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct LogReader {
    search: Option<ControlBlockSearch>,
    next_retry: Duration,
    channels: Option<RttChannels>,
    /// When the last poll began.
    last_poll: Option<Duration>,
    /// Each with a time before it was written, if one is known, and the time when it was read.
    waiting: Vec<(LogRead, Option<Duration>, Duration)>,
    /// The decoder may be holding lines.
    has_sent: bool,
}

impl LogReader {
    pub(super) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn take_all(&mut self) -> Vec<Record> {
        self.take(Duration::MAX, Duration::MAX, None)
    }

    /// What can follow the trace so far, which has all from before `whole_until` and nothing from after `time`.
    pub(super) fn take(
        &mut self,
        whole_until: Duration,
        time: Duration,
        clock: Option<Hz>,
    ) -> Vec<Record> {
        let due = self.waiting.extract_if(.., |(.., read_at)| *read_at <= whole_until);
        let record = |(mut read, after, _): (LogRead, Option<Duration>, _)| {
            let age =
                |(after, clock): (_, Hz)| time.saturating_sub(after).as_secs_f64() * clock.0 as f64;
            read.age = after.zip(clock).map(|known| Cycles(age(known).ceil() as u64));
            Record::Log(read)
        };
        due.map(record).collect()
    }
}

impl Connection<'_> {
    /// For after a reset, since the target may have been flashed.
    pub(super) fn restart_log(&mut self) {
        self.log.search = None;
    }

    /// Looks through a little more of RAM.
    pub(super) fn search_for_log(&mut self) {
        let (block, now) = (self.rtt_block(), self.now());
        let Self { target: Target { link, chip, .. }, log, .. } = self;
        if link.expects_zeros {
            return;
        }
        if block.is_some() && log.channels.is_none() && now >= log.next_retry {
            log.search = None;
            log.next_retry = now + RETRY_INTERVAL;
        }
        let search = log.search.get_or_insert_with(|| match block {
            Some(block) => ControlBlockSearch::at(block),
            None => ControlBlockSearch::through(chip::ram(link, chip), SEARCH_BYTES),
        });
        let Some(channels) = search.step(link, READ_BYTES as u32) else { return };
        let has_trace = channels.has_trace(link);
        log.channels = Some(channels);
        if has_trace && !std::mem::replace(&mut self.setup.has_rtt, true) {
            self.send_setup();
        }
    }

    /// `last_trace` is when the transport last got any.
    pub(super) fn poll_log(&mut self, last_trace: Duration) -> Result<(), Diagnosis> {
        let began = self.now();
        let Self { target: Target { link, .. }, log, .. } = self;
        let Some(channels) = &mut log.channels else { return Ok(()) };
        if link.is_pressed() || log.last_poll.is_some_and(|last| began < last + POLL_INTERVAL) {
            return Ok(());
        }
        // A control block that is not what it seemed must not end the capture.
        let reads = match channels.poll_logs(link) {
            Err(Diagnosis::Unplugged) => return Err(Diagnosis::Unplugged),
            Ok(Some(reads)) => reads,
            Ok(None) | Err(_) => return Ok(()),
        };
        let (after, now) = (log.last_poll.replace(began), link.host.now());
        log.has_sent |= !reads.is_empty();
        log.waiting.extend(reads.into_iter().map(|read| (read, after, now)));
        if now > last_trace + QUIET_TIME && std::mem::take(&mut log.has_sent) {
            log.waiting.push((LogRead::default(), None, now));
        }
        Ok(())
    }
}
