//! A live capture's three threads.
//!
//! The source's thread only drains the source. It hands what it reads to the recorder and to the
//! decoder over unbounded channels, so that neither a slow disk nor a stalled window can make it
//! miss a read, and neither can hold up the other.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::decode::DecodeStage;
use super::health::HealthCheck;
use crate::control::Command;
use crate::recording::{Recorder, SharedEntry};
use crate::source::{self, Feed, Message};
use crate::{Control, Destination, Diagnosis, Error, Overrides, Rolling, Source, Update};

/// A live capture's plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Live {
    /// Where the bytes come from.
    pub source: Source,
    /// What the user says about them. It is recorded with them.
    pub overrides: Overrides,
    /// Where to record them.
    pub destination: Option<Destination>,
    /// How long to capture for, counted from the moment that the source is ready.
    pub duration: Option<Duration>,
    /// Whether a source that goes away is waited for, instead of ending the capture.
    pub reconnectable: bool,
    /// How much of it the recording keeps, until [`Control::set_rolling`] says otherwise.
    pub rolling: Rolling,
    /// Asks for an [`Update::Passage`] after about every so many bytes.
    pub passage_bytes: Option<usize>,
}

impl Live {
    /// A capture that is not recorded, and goes on until it is stopped.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            overrides: Overrides::default(),
            destination: None,
            duration: None,
            reconnectable: false,
            rolling: Rolling::default(),
            passage_bytes: None,
        }
    }
}

pub(crate) fn run(
    live: Live,
    updates: &Sender<Update>,
    control: &Control,
    commands: Receiver<Command>,
) -> Result<(), Error> {
    if let Some(destination) = &live.destination {
        destination.check()?;
    }
    let record = |entries| match &live.destination {
        Some(destination) => Recorder::run(destination, entries, || *control.retention.lock()),
        None => Ok(()),
    };
    run_stages(&live, control, commands, record, |messages| decode(&live, messages, updates))
}

/// Runs the source and `record` on threads of their own, and `decode` on this one.
pub(crate) fn run_stages(
    live: &Live,
    control: &Control,
    commands: Receiver<Command>,
    record: impl FnOnce(Receiver<SharedEntry>) -> Result<(), Error> + Send,
    decode: impl FnOnce(Receiver<Message>) -> Result<(), Error>,
) -> Result<(), Error> {
    let (to_decoder, messages) = crossbeam_channel::unbounded();
    let (to_recorder, entries) = crossbeam_channel::unbounded();
    let feed = Feed::new(live, control, commands, to_decoder, to_recorder);
    std::thread::scope(|scope| {
        let source = scope.spawn(|| source::drain(&live.source, live.reconnectable, feed));
        let recorder = scope.spawn(|| record(entries).inspect_err(|_| control.stop()));
        let decoded = decode(messages).inspect_err(|_| control.stop());
        let [recorded, drained] = [recorder, source].map(|thread| {
            thread.join().unwrap_or_else(|_| {
                Err(Diagnosis::ProbeFailed { cause: "its driver crashed".into() }.into())
            })
        });
        recorded.and(drained).and(decoded)
    })
}

pub(crate) fn decode(
    live: &Live,
    messages: Receiver<Message>,
    updates: &Sender<Update>,
) -> Result<(), Error> {
    // The overrides are in the entries already, so that they are recorded too.
    let no_overrides = Overrides::default();
    let mut decoder =
        DecodeStage::new(live.source.name(), &no_overrides, live.passage_bytes, updates);
    let mut health = HealthCheck::default();
    for message in messages {
        match message {
            Message::Entry((entry, cursor)) => decoder.take(&entry, &cursor)?,
            Message::Status(mut status) => {
                health.diagnose(&mut status, decoder.counts());
                decoder.send(Update::Link(status));
            }
        }
    }
    decoder.finish()
}
