//! The decoding stage, which every source shares so that live and replayed results are the same.

use std::collections::VecDeque;
use std::time::Duration;

use crossbeam_channel::Sender;
use swoscope_decoder::{Counts, Decoder, Event, StreamId, etm};

use super::text_check::TextCheck;
use crate::recording::{Entry, PendingCursor, Record};
use crate::{Batch, Error, Instructions, Overrides, Passage, Progress, Setup, Update};

/// A passage ends where the decoder holds no more events than this, as it does after a sync.
const MAX_HELD_EVENTS: usize = 64;
/// That place is looked for in steps of this many bytes.
const STEP_BYTES: usize = 128;
/// An open ETM window is copied to the consumer again and again, and so only while it is short.
const MAX_OPEN_PACKETS: usize = 4096;

pub(crate) struct DecodeStage<'a> {
    name: String,
    overrides: &'a Overrides,
    updates: &'a Sender<Update>,
    /// Made from the first set-up, or from the default one if bytes come before any.
    decoder: Option<Decoder>,
    text_check: TextCheck,
    has_sent_streams: bool,
    /// The last one, to which the stream may have something to add.
    setup: Option<Box<Setup>>,
    etm_totals: etm::Totals,
    windows: Vec<etm::Window>,
    pub(crate) progress: Progress,
    passage_bytes: Option<usize>,
    passage: Option<Passage>,
    host_time: Duration,
    delivered: u64,
    /// For the events that the decoder holds: how many had been decoded by each time.
    arrivals: VecDeque<(u64, Duration)>,
}

impl<'a> DecodeStage<'a> {
    pub(crate) fn new(
        name: String,
        overrides: &'a Overrides,
        passage_bytes: Option<usize>,
        updates: &'a Sender<Update>,
    ) -> Self {
        Self {
            name,
            overrides,
            updates,
            decoder: None,
            text_check: TextCheck::default(),
            has_sent_streams: false,
            setup: None,
            etm_totals: etm::Totals::default(),
            windows: Vec::new(),
            progress: Progress::default(),
            passage_bytes,
            passage: None,
            host_time: Duration::ZERO,
            delivered: 0,
            arrivals: VecDeque::new(),
        }
    }

    pub(crate) fn take(&mut self, entry: &Entry, cursor: &PendingCursor) -> Result<(), Error> {
        self.host_time = entry.host_time;
        self.text_check.take(entry.record.bytes(), &self.name)?;
        let events = match (&entry.record, self.passage_bytes) {
            (Record::Setup(setup), _) => {
                self.end_passage();
                self.set_up(setup.clone());
                return Ok(());
            }
            (record, None) => record.feed_to(self.decoder()).to_vec(),
            (Record::Bytes(bytes), Some(wanted)) => return self.take_bytes(bytes, cursor, wanted),
            (record, Some(wanted)) => {
                if self.can_end_passage(wanted) {
                    self.end_passage();
                }
                self.passage().push(record.clone(), cursor, 0);
                record.feed_to(self.decoder()).to_vec()
            }
        };
        self.deliver(events)
    }

    fn take_bytes(
        &mut self,
        bytes: &[u8],
        cursor: &PendingCursor,
        wanted: usize,
    ) -> Result<(), Error> {
        let mut from = 0;
        while from < bytes.len() {
            let missing = wanted.saturating_sub(self.passage().len() as usize);
            let mut to = from;
            let mut events = Vec::new();
            let mut is_due = false;
            while to < bytes.len() && !is_due {
                let next = bytes.len().min((from + missing).max(to + STEP_BYTES));
                if to > from {
                    self.collect_windows();
                }
                events.extend_from_slice(self.decoder().feed(&bytes[to..next]));
                to = next;
                is_due = to - from >= missing && self.decoder().held_events() <= MAX_HELD_EVENTS;
            }
            self.passage().push(Record::Bytes(bytes[from..to].into()), cursor, from);
            self.deliver(events)?;
            if is_due {
                self.end_passage();
            }
            from = to;
        }
        Ok(())
    }

    fn can_end_passage(&mut self, wanted: usize) -> bool {
        self.passage().len() >= wanted as u64 && self.decoder().held_events() <= MAX_HELD_EVENTS
    }

    fn passage(&mut self) -> &mut Passage {
        let passage = self.passage.take().unwrap_or_else(|| Passage::new(self.decoder()));
        self.passage.insert(passage)
    }

    fn end_passage(&mut self) {
        if let Some(passage) = self.passage.take().filter(|passage| passage.len() > 0) {
            self.send(Update::Passage(Box::new(passage)));
        }
    }

    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.text_check.finish(&self.name)?;
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        let events = decoder.finish().to_vec();
        self.deliver(events)?;
        let name = self.name.clone();
        let version = self.etm_totals.version;
        match self.decoder().streams().map(|streams| streams.chosen) {
            Some(Some(asked)) if self.counts().itm_bytes == 0 => Err(self.no_such_stream(asked)),
            Some(None) if version == Some(etm::Version::V4) => Err(Error::EtmV4 { name }),
            Some(None) if version.is_none() => Err(Error::NoItm { name }),
            _ => Ok(()),
        }
    }

    pub(crate) fn counts(&self) -> Counts {
        self.decoder.as_ref().map(Decoder::counts).unwrap_or_default()
    }

    pub(crate) fn send(&self, update: Update) {
        // A consumer that has gone has also asked the source to stop.
        let _ = self.updates.send(update);
    }

    fn set_up(&mut self, mut setup: Box<Setup>) -> &mut Decoder {
        self.overrides.apply(&mut setup);
        let decoding = setup.full_decoding();
        if self.decoder.is_none() {
            self.text_check = TextCheck::new(&decoding);
        }
        self.setup = Some(setup.clone());
        if !self.correct_setup() {
            self.send(Update::Setup(setup));
        }
        self.decoder.get_or_insert_with(|| Decoder::new(decoding))
    }

    /// Sends the set-up with what the stream has said about itself, if that is another protocol
    /// than the set-up stated or a clock that it lacked. Returns whether it did.
    fn correct_setup(&mut self) -> bool {
        let Some(described) = self.decoder.as_ref().and_then(Decoder::self_description) else {
            return false;
        };
        let Some(setup) = &mut self.setup else { return false };
        let clock = setup.clock.or(described.clock);
        if setup.decoding.protocol() == described.protocol && setup.clock == clock {
            return false;
        }
        setup.decoding.set_protocol(described.protocol);
        setup.clock = clock;
        let update = Update::Setup(setup.clone());
        self.send(update);
        true
    }

    fn collect_windows(&mut self) {
        self.windows.extend(self.decoder.iter().flat_map(Decoder::windows).cloned());
    }

    fn deliver_windows(&mut self) {
        self.collect_windows();
        let totals = self.decoder().etm_totals();
        if totals != self.etm_totals || !self.windows.is_empty() {
            self.etm_totals = totals;
            let open = self
                .decoder()
                .open_window()
                .filter(|open| open.packets.len() <= MAX_OPEN_PACKETS)
                .cloned();
            let windows = std::mem::take(&mut self.windows);
            self.send(Update::Instructions(Instructions { windows, open, totals }));
        }
    }

    fn decoder(&mut self) -> &mut Decoder {
        match self.decoder {
            Some(ref mut decoder) => decoder,
            None => self.set_up(Box::default()),
        }
    }

    fn deliver(&mut self, events: Vec<Event>) -> Result<(), Error> {
        if !self.has_sent_streams
            && let Some(streams) = self.decoder().streams().cloned()
        {
            self.has_sent_streams = true;
            match streams.chosen {
                None if streams.other.is_empty() => {
                    return Err(Error::NoItm { name: self.name.clone() });
                }
                Some(asked) if streams.other.contains(&asked) => {
                    return Err(self.no_such_stream(asked));
                }
                _ => self.send(Update::Streams(streams)),
            }
        }
        self.correct_setup();
        self.deliver_windows();
        let host_time = self.arrival_of(events.len())..self.host_time;
        let counts = self.counts();
        let progress = self.progress;
        self.send(Update::Batch(Batch { events, counts, progress, host_time }));
        Ok(())
    }

    /// When the first of the next `count` events to be delivered was read.
    fn arrival_of(&mut self, count: usize) -> Duration {
        let first = self.arrivals.front().map_or(self.host_time, |&(_, time)| time);
        self.delivered += count as u64;
        let decoded = self.delivered + self.decoder().held_events() as u64;
        if self.arrivals.back().is_none_or(|&(before, _)| before < decoded) {
            self.arrivals.push_back((decoded, self.host_time));
        }
        while self.arrivals.pop_front_if(|(decoded, _)| *decoded <= self.delivered).is_some() {}
        first
    }

    fn no_such_stream(&mut self, asked: StreamId) -> Error {
        let found = self.decoder().streams().map(|streams| streams.itm.clone()).unwrap_or_default();
        Error::NoSuchStream { name: self.name.clone(), asked, found }
    }
}
