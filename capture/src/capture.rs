//! The handle to a capture thread, and what comes out of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{Receiver, Sender};
use swoscope_decoder::{Counts, Event, Streams};

use crate::{Error, Input, Overrides, Setup, file};

/// Batches that may wait for a slow consumer before decoding pauses.
const QUEUED_UPDATES: usize = 16;

/// A message from the capture thread.
#[derive(Debug)]
#[non_exhaustive]
pub enum Update {
    /// How the trace was made. It comes before the first events, and again when it changes.
    Setup(Box<Setup>),
    /// The sources of a formatted stream.
    Streams(Streams),
    /// The next events.
    Batch(Batch),
    /// The last message. Events that came before an error are still good.
    Finished(Result<(), Error>),
}

/// Events, in order, and the totals after them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The events.
    pub events: Vec<Event>,
    /// The decoder's totals.
    pub counts: Counts,
    /// How far a file has been read.
    pub progress: Progress,
}

/// How far a file has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Bytes read.
    pub done_bytes: u64,
    /// The file's size, where it has one.
    pub total_bytes: Option<u64>,
}

/// Asks a capture to end. What it has read is still delivered.
#[derive(Clone, Debug, Default)]
pub struct Stopper(Arc<AtomicBool>);

impl Stopper {
    /// Asks, and returns at once.
    pub fn stop(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the capture has been asked to end.
    pub fn is_stopped(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A running capture. It is an iterator of its [`Update`]s, and dropping it ends it.
#[derive(Debug)]
pub struct Capture {
    updates: Receiver<Update>,
    stopper: Stopper,
}

impl Capture {
    /// Starts reading a trace. Any error comes as [`Update::Finished`].
    pub fn open(input: Input, overrides: Overrides) -> Self {
        Self::spawn(move |updates, stopper| file::replay(&input, overrides, updates, stopper))
    }

    /// A handle that ends this capture from any thread.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    fn spawn(
        work: impl FnOnce(&Sender<Update>, &Stopper) -> Result<(), Error> + Send + 'static,
    ) -> Self {
        let (sender, updates) = crossbeam_channel::bounded(QUEUED_UPDATES);
        let stopper = Stopper::default();
        let thread_stopper = stopper.clone();
        std::thread::spawn(move || {
            let result = work(&sender, &thread_stopper);
            // With nobody listening there is nobody to tell.
            let _ = sender.send(Update::Finished(result));
        });
        Self { updates, stopper }
    }
}

impl Iterator for Capture {
    type Item = Update;

    fn next(&mut self) -> Option<Update> {
        self.updates.recv().ok()
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.stopper.stop();
    }
}
