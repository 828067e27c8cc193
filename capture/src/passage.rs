//! Stretches of a trace that can be decoded again, so that their events need not be kept.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;
use swoscope_decoder::{Decoder, Event};

use crate::Error;
use crate::recording::{self, Record};
use crate::shelf::{LateSpot, Spot};

/// Small enough that the events stay in the processor's cache.
const FEED_BYTES: usize = 16 * 1024;

/// A stretch of a trace, with the decoder's state at its start.
#[derive(Debug)]
pub struct Passage {
    decoder: Decoder,
    /// Its first record, and the bytes of that which belong to the passage before.
    start: Option<(LateSpot, usize)>,
    /// Its bytes and its losses.
    len: u64,
    checksum: crc32fast::Hasher,
    records: Mutex<Option<Arc<Vec<Record>>>>,
}

impl Passage {
    pub(crate) fn new(decoder: &mut Decoder) -> Self {
        // This makes it forget the events that it last handed out.
        decoder.feed(&[]);
        let (mut decoder, checksum) = (decoder.clone(), crc32fast::Hasher::new());
        decoder.skip_windows();
        Self { decoder, start: None, len: 0, checksum, records: Mutex::new(Some(Arc::default())) }
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// Adds what is left of the record at `spot` after `skipped` bytes, or a part of that.
    pub(crate) fn push(&mut self, record: Record, spot: &LateSpot, skipped: usize) {
        self.start.get_or_insert_with(|| (Arc::clone(spot), skipped));
        self.len += record.advance();
        self.checksum.update(record.bytes());
        Arc::make_mut(self.records.get_mut().get_or_insert_default()).push(record);
    }

    /// Hands out the same events as the first time, though in other batches.
    ///
    /// # Errors
    ///
    /// After [`Self::release`], if the file no longer has the same bytes. No event comes then.
    pub fn replay(&self, mut each: impl FnMut(&[Event])) -> Result<(), Error> {
        let kept = self.records.lock().clone();
        let records = kept.or_else(|| self.fetch().map(Arc::new)).ok_or(Error::Gone)?;
        let mut decoder = self.decoder.clone();
        for record in records.iter() {
            match record {
                Record::Bytes(bytes) => {
                    bytes.chunks(FEED_BYTES).for_each(|bytes| each(decoder.feed(bytes)));
                }
                other => each(other.feed_to(&mut decoder)),
            }
        }
        Ok(())
    }

    /// Frees its bytes. From now on they are read from the file.
    pub fn release(&self) {
        *self.records.lock() = None;
    }

    /// About how much memory it holds.
    pub fn memory_bytes(&self) -> usize {
        let kept = |records: &Arc<Vec<Record>>| self.len as usize + size_of_val(&records[..]);
        let records = self.records.lock().as_ref().map_or(0, kept);
        size_of::<Self>() + self.decoder.held_events() * size_of::<Event>() + records
    }

    fn spot(&self) -> Option<&Spot> {
        self.start.as_ref()?.0.get()
    }

    fn fetch(&self) -> Option<Vec<Record>> {
        let records = self.read(self.spot()?.clone(), self.start.as_ref()?.1).ok()?;
        let mut checksum = crc32fast::Hasher::new();
        records.iter().for_each(|record| checksum.update(record.bytes()));
        (checksum.finalize() == self.checksum.clone().finalize()).then_some(records)
    }

    fn read(&self, mut spot: Spot, mut skip: usize) -> io::Result<Vec<Record>> {
        if spot.shelf.is_raw {
            let mut bytes = vec![0; self.len as usize];
            spot.offset += skip as u64;
            return spot.read_exact(&mut bytes).map(|()| vec![Record::Bytes(bytes)]);
        }
        let mut reader = recording::Reader::resume(spot.position, spot);
        let (mut records, mut left) = (Vec::new(), self.len);
        while left > 0 {
            let mut record = reader.next()?.ok_or(io::ErrorKind::UnexpectedEof)?.record;
            if let Record::Bytes(bytes) = &mut record {
                skip -= bytes.drain(..skip.min(bytes.len())).len();
                bytes.truncate(left as usize);
            }
            left = left.saturating_sub(record.advance());
            records.push(record);
        }
        Ok(records)
    }
}
