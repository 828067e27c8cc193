//! The decoding stage, which every source shares so that live and replayed results are the same.

use crossbeam_channel::Sender;
use swoscope_decoder::{Counts, Decoder, Event, StreamId};

use crate::recording::Record;
use crate::{Batch, Error, Overrides, Progress, Setup, Update};

pub(crate) struct Pipeline<'a> {
    name: String,
    overrides: &'a Overrides,
    updates: &'a Sender<Update>,
    /// Made from the first set-up, or from the default one if bytes come before any.
    decoder: Option<Decoder>,
    told_streams: bool,
    pub(crate) progress: Progress,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(name: String, overrides: &'a Overrides, updates: &'a Sender<Update>) -> Self {
        let progress = Progress::default();
        Self { name, overrides, updates, decoder: None, told_streams: false, progress }
    }

    pub(crate) fn take(&mut self, record: &Record) -> Result<(), Error> {
        let events = match record {
            Record::Setup(setup) => {
                self.set_up(setup.clone());
                return Ok(());
            }
            Record::Bytes(bytes) => self.decoder().feed(bytes),
            Record::Loss(loss) => self.decoder().lose(*loss),
            Record::Doubtful(loss, bytes) => self.decoder().feed_doubtful(bytes, *loss),
        }
        .to_vec();
        self.deliver(events)
    }

    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        let events = decoder.finish().to_vec();
        self.deliver(events)?;
        match self.decoder().streams().and_then(|streams| streams.chosen) {
            Some(asked) if self.counts().itm_bytes == 0 => Err(self.no_such_stream(asked)),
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
        let decoding = setup.decoding.clone();
        self.send(Update::Setup(setup));
        self.decoder.get_or_insert_with(|| Decoder::new(decoding))
    }

    fn decoder(&mut self) -> &mut Decoder {
        match self.decoder {
            Some(ref mut decoder) => decoder,
            None => self.set_up(Box::default()),
        }
    }

    fn deliver(&mut self, events: Vec<Event>) -> Result<(), Error> {
        if !self.told_streams
            && let Some(streams) = self.decoder().streams().cloned()
        {
            self.told_streams = true;
            match streams.chosen {
                None => return Err(Error::NoItm { name: self.name.clone() }),
                Some(asked) if streams.other.contains(&asked) => {
                    return Err(self.no_such_stream(asked));
                }
                Some(_) => self.send(Update::Streams(streams)),
            }
        }
        self.send(Update::Batch(Batch { events, counts: self.counts(), progress: self.progress }));
        Ok(())
    }

    fn no_such_stream(&mut self, asked: StreamId) -> Error {
        let found = self.decoder().streams().map(|streams| streams.itm.clone()).unwrap_or_default();
        Error::NoSuchStream { name: self.name.clone(), asked, found }
    }
}
