//! The handle to a capture, and what comes out of it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use swoscope_decoder::firmware::Firmware;
use swoscope_decoder::{Counts, Event, Streams, etm};

use crate::recording::Retention;
use crate::{
    Diagnosis, Error, Input, Instruments, Live, Overrides, Passage, Rolling, Setup, file, live,
};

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
    /// What the ETM has sent since it last did.
    Instructions(Instructions),
    /// The batches since the last passage, in a form that can be decoded again. Passages come only
    /// when asked for, and the last batches of a trace have none.
    Passage(Box<Passage>),
    /// How a live source is doing, a few times a second.
    Link(LinkStatus),
    /// The recording was not closed: its capture is still going on, or was killed.
    CutShort,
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
    /// The time since the capture began within which the events were read. A raw file has none.
    pub host_time: Range<Duration>,
}

/// Windows of instruction trace, and the totals after them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Instructions {
    /// The windows that have been completed.
    pub windows: Vec<etm::Window>,
    /// The one after them as far as it has come, unless that is very far.
    pub open: Option<etm::Window>,
    /// The ETM stream's totals.
    pub totals: etm::Totals,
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

/// How a live source is doing.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LinkStatus {
    /// Whether it is there.
    pub state: LinkState,
    /// The time since the capture began.
    pub elapsed: Duration,
    /// The recent data rate.
    pub bytes_per_second: f64,
    /// That rate as a share of what the baud rate can carry, where the baud rate is known.
    pub usage: Option<f64>,
    /// What is wrong, if anything.
    pub diagnosis: Option<Diagnosis>,
}

/// Whether a live source is there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkState {
    /// It is being set up.
    #[default]
    Connecting,
    /// It is being read.
    Streaming,
    /// It went away for this reason, and [`Control::reconnect`] tries it again.
    Disconnected(String),
}

#[derive(Debug)]
pub(crate) enum Command {
    Reconnect,
    SetFirmware(Option<Arc<Firmware>>),
    SetInstruments(Instruments),
    SetTriggers(Vec<String>),
}

/// Steers a capture from any thread.
#[derive(Clone, Debug)]
pub struct Control {
    stopped: Arc<AtomicBool>,
    pub(crate) stop_at: Arc<Mutex<Option<Duration>>>,
    pub(crate) retention: Arc<Mutex<Retention>>,
    commands: Sender<Command>,
}

impl Control {
    /// Asks the capture to end, and returns at once. What it has read is still delivered.
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    /// Asks a live capture to end once it has gone on for `time`, or with `None` not to after all.
    pub fn stop_at(&self, time: Option<Duration>) {
        *self.stop_at.lock() = time;
    }

    /// Limits what the recording keeps. What it has beyond that is deleted.
    pub fn set_rolling(&self, rolling: Rolling) {
        self.retention.lock().rolling = rolling;
    }

    /// Counts [`Rolling::time`] back from `time`, and not from the newest bytes. A consumer that
    /// gives the [`Batch::host_time`] that it has reached loses nothing that it has yet to see.
    pub fn anchor(&self, time: Duration) {
        self.retention.lock().anchor = Some(time);
    }

    /// Records other [`Setup::triggers`] from here on.
    pub fn set_triggers(&self, triggers: Vec<String>) {
        let _ = self.commands.send(Command::SetTriggers(triggers));
    }

    /// Whether the capture has been asked to end.
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    /// Gives a live capture other names. They are recorded, and apply to the marks from here on.
    pub fn set_firmware(&self, firmware: Option<Arc<Firmware>>) {
        let _ = self.commands.send(Command::SetFirmware(firmware));
    }

    /// Changes the watches and the PC sampling of a capture through a probe, without halting it.
    /// The next [`Setup`] says what is on, and a [`LinkStatus`] says why if something is not.
    pub fn set_instruments(&self, instruments: Instruments) {
        let _ = self.commands.send(Command::SetInstruments(instruments));
    }

    /// Tries a disconnected source again. The capture goes on after a marked break.
    pub fn reconnect(&self) {
        // A capture that has ended has nothing to reconnect.
        let _ = self.commands.send(Command::Reconnect);
    }
}

/// A running capture. It is an iterator of its [`Update`]s, and dropping it ends it.
#[derive(Debug)]
pub struct Capture {
    updates: Receiver<Update>,
    control: Control,
}

impl Capture {
    /// Starts reading a trace. Any error comes as [`Update::Finished`].
    pub fn open(input: Input, overrides: Overrides) -> Self {
        Self::spawn(move |updates, control, _| {
            file::replay(&input, &overrides, None, updates, control)
        })
    }

    /// Like [`Self::open`], with an [`Update::Passage`] after about every `passage_bytes`. What
    /// cannot be read twice, such as a pipe, is copied to a temporary file.
    pub fn open_in_passages(input: Input, overrides: Overrides, passage_bytes: usize) -> Self {
        Self::spawn(move |updates, control, _| {
            file::replay(&input, &overrides, Some(passage_bytes), updates, control)
        })
    }

    /// Starts capturing from a live source. Any error comes as [`Update::Finished`], which is
    /// sent once the target has been put back as it was and the recording is closed.
    pub fn start(live: Live) -> Self {
        let rolling = live.rolling;
        let capture = Self::spawn(move |updates, control, commands| {
            live::run(live, updates, control, commands)
        });
        capture.control.set_rolling(rolling);
        capture
    }

    /// A handle that steers this capture.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    pub(crate) fn spawn(
        work: impl FnOnce(&Sender<Update>, &Control, Receiver<Command>) -> Result<(), Error>
        + Send
        + 'static,
    ) -> Self {
        let (sender, updates) = crossbeam_channel::bounded(QUEUED_UPDATES);
        let (commands, command_receiver) = crossbeam_channel::unbounded();
        let (stopped, stop_at, retention) = Default::default();
        let control = Control { stopped, stop_at, retention, commands };
        let thread_control = control.clone();
        std::thread::spawn(move || {
            let result = work(&sender, &thread_control, command_receiver);
            // With nobody listening there is nobody to tell.
            let _ = sender.send(Update::Finished(result));
        });
        Self { updates, control }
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
        self.control.stop();
    }
}
