//! Empties the probe's buffer, and notices the losses that the probe does not report.
//!
//! A reset or a clock change is found a little after it happened, so bytes wait here until the
//! registers have vouched for the time in which they were read.

use std::time::Duration;

use swoscope_decoder::TransportLoss;

use super::link::Link;
use super::list::ProbeLimits;
use crate::host_clock::HostClock;
use crate::recording::Record;
use crate::source::Feed;
use crate::{Baud, Diagnosis};

/// Failed reads in a row after which the probe counts as gone.
const MAX_FAILURES: u32 = 5;
/// A read this close to a buffer's size may have been cut off by it.
const FULL_MARGIN_BYTES: usize = 4;
/// With more than this in a read, the next follows at once.
const PLENTY_BYTES: usize = 256;
const REST_TIME: Duration = Duration::from_millis(1);

pub(super) struct SwoReader {
    host: HostClock,
    buffer_bytes: Option<usize>,
    /// How long a full link takes to fill the probe's buffer.
    fill_time: Duration,
    last_read: Duration,
    last_byte: Duration,
    last_read_bytes: usize,
    failures: u32,
    /// What was read in the round before this one, and in this one.
    older: Vec<Record>,
    newer: Vec<Record>,
}

impl SwoReader {
    pub(super) fn new(host: HostClock, limits: ProbeLimits) -> Self {
        let now = host.now();
        Self {
            host,
            buffer_bytes: limits.buffer_bytes,
            fill_time: Duration::MAX,
            last_read: now,
            last_byte: now,
            last_read_bytes: 0,
            failures: 0,
            older: Vec::new(),
            newer: Vec::new(),
        }
    }

    pub(super) fn restart(&mut self, baud: Baud) {
        let seconds = self.buffer_bytes.map(|bytes| bytes as f64 / baud.bytes_per_second());
        self.fill_time = seconds.map_or(Duration::MAX, Duration::from_secs_f64);
        self.last_read = self.host.now();
        self.last_byte = self.host.now();
    }

    /// How long nothing has arrived.
    pub(super) fn silence(&self) -> Duration {
        self.host.now() - self.last_byte
    }

    /// Reads the probe once.
    pub(super) fn read(&mut self, link: &mut Link) -> Result<(), Diagnosis> {
        self.last_read_bytes = 0;
        let Some(bytes) = link.read_swo() else {
            self.failures += 1;
            if self.failures == 1 {
                self.newer.push(Record::Loss(TransportLoss::MissedRead));
            }
            return if self.failures < MAX_FAILURES { Ok(()) } else { self.give_up() };
        };
        let now = self.host.now();
        let len = bytes.len();
        let is_late = now - self.last_read > self.fill_time;
        self.last_read = now;
        self.failures = 0;
        if len == 0 {
            return Ok(());
        }
        self.last_read_bytes = len;
        self.last_byte = now;
        // Some ST-LINK firmware uses only half of the buffer that it is asked for.
        let is_full = self.buffer_bytes.is_some_and(|size| {
            len + FULL_MARGIN_BYTES >= size || (len..=len + FULL_MARGIN_BYTES).contains(&(size / 2))
        });
        // Whether a probe drops its newest or its oldest bytes is not known, so all are in doubt.
        match self.newer.last_mut() {
            _ if is_full => self.newer.push(Record::Doubtful(TransportLoss::BufferFull, bytes)),
            _ if is_late => self.newer.push(Record::Doubtful(TransportLoss::MissedRead, bytes)),
            Some(Record::Bytes(held)) => held.extend(bytes),
            _ => self.newer.push(Record::Bytes(bytes)),
        }
        Ok(())
    }

    fn give_up(&mut self) -> Result<(), Diagnosis> {
        // The failed reads were the unplugging itself.
        self.newer.pop_if(|record| matches!(record, Record::Loss(_)));
        Err(Diagnosis::Unplugged)
    }

    /// Lets a little gather, unless the last read found plenty or the buffer fills too fast.
    pub(super) fn rest(&self) {
        if self.last_read_bytes < PLENTY_BYTES && self.fill_time > 4 * REST_TIME {
            self.host.sleep(REST_TIME);
        }
    }

    /// A round has passed. A change late in it may not show yet, so its own bytes wait for one more.
    pub(super) fn release_vouched(&mut self, feed: &mut Feed) {
        std::mem::swap(&mut self.older, &mut self.newer);
        for record in self.newer.drain(..) {
            feed.send(record);
        }
    }

    pub(super) fn release_all(&mut self, feed: &mut Feed) {
        for record in self.older.drain(..).chain(self.newer.drain(..)) {
            feed.send(record);
        }
    }

    /// Something happened during this round. Its bytes may show why, so they are kept.
    pub(super) fn release_as_doubtful(&mut self, loss: TransportLoss, feed: &mut Feed) {
        let bytes = self.newer.drain(..).flat_map(|record| record.bytes().to_vec()).collect();
        self.newer.push(Record::Doubtful(loss, bytes));
        self.release_all(feed);
    }

    pub(super) fn discard_unvouched(&mut self, loss: TransportLoss, feed: &mut Feed) {
        self.older.clear();
        self.newer.clear();
        feed.send(Record::Loss(loss));
    }
}
