//! The decoding stage, which every source shares so that live and replayed results are the same.

use crossbeam_channel::Sender;
use swoscope_decoder::{Decoder, Event};

use crate::{Batch, Error, Overrides, Progress, Setup, Update};

pub(crate) struct Pipeline<'a> {
    name: String,
    updates: &'a Sender<Update>,
    decoder: Decoder,
    told_streams: bool,
    pub(crate) progress: Progress,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(
        name: String,
        mut setup: Setup,
        overrides: &Overrides,
        updates: &'a Sender<Update>,
    ) -> Self {
        overrides.apply(&mut setup);
        let decoder = Decoder::new(setup.decoding.clone());
        let pipeline =
            Self { name, updates, decoder, told_streams: false, progress: Progress::default() };
        pipeline.send(Update::Setup(Box::new(setup)));
        pipeline
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let events = self.decoder.feed(bytes).to_vec();
        self.deliver(events)
    }

    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        let events = self.decoder.finish().to_vec();
        self.deliver(events)?;
        match self.decoder.streams().and_then(|streams| streams.chosen) {
            Some(asked) if self.decoder.counts().itm_bytes == 0 => Err(self.no_such_stream(asked)),
            _ => Ok(()),
        }
    }

    fn deliver(&mut self, events: Vec<Event>) -> Result<(), Error> {
        if let Some(streams) = self.decoder.streams().filter(|_| !self.told_streams) {
            match streams.chosen {
                None => return Err(Error::NoItm { name: self.name.clone() }),
                Some(asked) if streams.other.contains(&asked) => {
                    return Err(self.no_such_stream(asked));
                }
                Some(_) => self.send(Update::Streams(streams.clone())),
            }
            self.told_streams = true;
        }
        let (counts, progress) = (self.decoder.counts(), self.progress);
        self.send(Update::Batch(Batch { events, counts, progress }));
        Ok(())
    }

    fn no_such_stream(&self, asked: swoscope_decoder::StreamId) -> Error {
        let found = self.decoder.streams().map(|streams| streams.itm.clone()).unwrap_or_default();
        Error::NoSuchStream { name: self.name.clone(), asked, found }
    }

    fn send(&self, update: Update) {
        // A consumer that has gone has also asked the source to stop.
        let _ = self.updates.send(update);
    }
}
