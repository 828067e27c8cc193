//! Holds SWO bytes back until the registers have vouched for the time in which they were read.
//!
//! A reset or a clock change is found a little after it happened.

use std::time::Duration;

use swoscope_decoder::{Counts, Decoder, Options, TransportLoss};

use super::link::Link;
use super::tally::Tally;
use super::threads::ThreadReader;
use crate::recording::Record;
use crate::source::Feed;
use crate::{Diagnosis, Setup};

pub(super) struct SwoReader {
    last_byte: Duration,
    /// What was read in the round before this one, and in this one.
    older: Vec<Record>,
    newer: Vec<Record>,
    /// Only to find garbled and late bytes and new threads, which this thread acts on. With its totals when last asked.
    decoder: Decoder,
    judged: Counts,
    pub(super) tally: Tally,
}

impl SwoReader {
    pub(super) fn new(mut decoding: Options, now: Duration) -> Self {
        decoding.sync_period = None;
        decoding.etm_stream = None;
        let decoder = Decoder::new(decoding);
        let judged = decoder.counts();
        Self {
            last_byte: now,
            older: Vec::new(),
            newer: Vec::new(),
            decoder,
            judged,
            tally: Tally::default(),
        }
    }

    pub(super) fn last_byte(&self) -> Duration {
        self.last_byte
    }

    /// Reads the receiver once.
    pub(super) fn read(
        &mut self,
        link: &mut Link,
        setup: &Setup,
        threads: &mut ThreadReader,
    ) -> Result<(), Diagnosis> {
        let mut records = Vec::new();
        let result = link.take_swo(&mut records);
        for record in records {
            if !record.bytes().is_empty() {
                self.last_byte = link.host.now();
            }
            if let Record::Bytes(bytes) = &record {
                self.tally.bytes += bytes.len() as u64;
                for event in self.decoder.feed(bytes) {
                    self.tally.add(event, setup);
                    threads.see(event, setup);
                }
            }
            match (self.newer.last_mut(), record) {
                (Some(Record::Bytes(held)), Record::Bytes(bytes)) => held.extend(bytes),
                (_, record) => self.newer.push(record),
            }
        }
        result
    }

    pub(super) fn add(&mut self, records: Vec<Record>) {
        self.newer.extend(records);
    }

    /// Whether the bytes since the last call were garbled.
    pub(super) fn take_is_noise(&mut self) -> bool {
        let counts = self.decoder.counts();
        counts.since(&std::mem::replace(&mut self.judged, counts)).is_noise()
    }

    /// The failed reads at the end were the unplugging itself.
    pub(super) fn forget_last_loss(&mut self) {
        self.newer.pop_if(|record| matches!(record, Record::Loss(_)));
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
        let trace = self.newer.extract_if(.., |record| !matches!(record, Record::Log(_)));
        let bytes = trace.flat_map(|record| record.bytes().to_vec()).collect();
        self.newer.push(Record::Doubtful(loss, bytes));
        self.release_all(feed);
    }

    pub(super) fn discard_unvouched(&mut self, loss: TransportLoss, feed: &mut Feed) {
        for records in [&mut self.older, &mut self.newer] {
            records.retain(|record| matches!(record, Record::Log(_)));
        }
        self.release_all(feed);
        feed.send(Record::Loss(loss));
    }
}
