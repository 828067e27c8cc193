//! A live capture's three threads.
//!
//! The source's thread only drains the source. It hands what it reads to the recorder and to the
//! decoder over unbounded channels, so that neither a slow disk nor a stalled window can make it
//! miss a read, and neither can hold up the other.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use swoscope_decoder::{Counts, TransportLoss};

use crate::capture::Command;
use crate::host_clock::HostClock;
use crate::pipeline::Pipeline;
use crate::recording::{Entry, Record, Recorder};
use crate::shelf::LateSpot;
use crate::{
    Baud, Control, Destination, Diagnosis, Error, Instruments, LinkState, LinkStatus, Overrides,
    ProbeOptions, Rolling, Setup, SimulatedBoard, Update, probe, stream,
};

const STATUS_INTERVAL: Duration = Duration::from_millis(250);
/// The stream's health is judged over this long.
const HEALTH_INTERVAL: Duration = Duration::from_secs(1);
/// Overflows within that time that call for advice. A single burst makes a few.
const MANY_OVERFLOWS: u64 = 25;
/// With more of the link in use than this, overflows come from the rate and not from bursts.
const SATURATED_USAGE: f64 = 0.85;

/// Where live bytes come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Source {
    /// A debug probe, real or simulated, through which the target is set up too.
    Probe(ProbeOptions),
    /// A server that sends raw SWO bytes, as `HOST:PORT`.
    Tcp(String),
    /// A serial adapter on the SWO pin.
    Serial(String, Baud),
}

impl Source {
    /// The probe on a simulated board.
    pub fn simulated(board: SimulatedBoard) -> Self {
        Self::Probe(ProbeOptions { board: Some(board), ..ProbeOptions::default() })
    }

    /// What to call it before it has connected.
    pub fn name(&self) -> String {
        match self {
            Self::Probe(ProbeOptions { board: Some(_), .. }) => crate::sim::PROBE_NAME.into(),
            Self::Probe(_) => "the probe".into(),
            Self::Tcp(name) | Self::Serial(name, _) => name.clone(),
        }
    }
}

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

enum Item {
    Entry(Arc<Entry>, LateSpot),
    Status(LinkStatus),
}

/// What a source writes to. Nothing here ever waits.
pub(crate) struct Feed<'a> {
    pub(crate) clock: HostClock,
    live: &'a Live,
    control: &'a Control,
    commands: Receiver<Command>,
    overrides: Overrides,
    /// What the source last said of itself.
    setup: Setup,
    to_decoder: Sender<Item>,
    to_recorder: Sender<(Arc<Entry>, LateSpot)>,
    /// When the source was first ready, by `clock` and by the calendar.
    began: Option<(Duration, u64)>,
    /// Instruments that the source has yet to set up.
    pub(crate) wanted: Option<Instruments>,
    is_broken_off: bool,
    last_status: Duration,
    bytes_since_status: usize,
}

impl Feed<'_> {
    pub(crate) fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    pub(crate) fn should_stop(&self) -> bool {
        let limit = self.live.duration.into_iter().chain(*self.control.stop_at.lock()).min();
        self.control.is_stopped()
            || self.began.and(limit).is_some_and(|limit| self.elapsed() >= limit)
    }

    /// Says that the source is ready, or that something about it has changed.
    pub(crate) fn set_up(&mut self, mut setup: Setup) {
        let unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        setup.started_unix_ms = Some(self.began.get_or_insert((self.clock.now(), unix_ms)).1);
        self.setup.clone_from(&setup);
        self.overrides.apply(&mut setup);

        if std::mem::take(&mut self.is_broken_off) {
            self.send(Record::Loss(TransportLoss::Disconnected));
        }
        self.send(Record::Setup(Box::new(setup)));
    }

    pub(crate) fn send(&mut self, record: Record) {
        // A source that was never ready must not start a recording.
        if self.began.is_none() {
            return;
        }
        self.bytes_since_status += record.bytes().len();
        let entry = Arc::new(Entry { host_time: self.elapsed(), record });
        let spot = LateSpot::default();
        // A stage that has failed has also stopped the capture.
        let _ = self.to_recorder.send((Arc::clone(&entry), Arc::clone(&spot)));
        let _ = self.to_decoder.send(Item::Entry(entry, spot));
    }

    /// Says, a few times a second however often it is called, that the source is being read.
    pub(crate) fn heartbeat(&mut self, diagnosis: Option<&Diagnosis>) {
        if self.elapsed() >= self.last_status + STATUS_INTERVAL {
            self.status(LinkState::Streaming, diagnosis.cloned());
            while let Ok(command) = self.commands.try_recv() {
                match command {
                    Command::SetFirmware(firmware) => {
                        self.overrides.firmware = firmware;
                        self.set_up(self.setup.clone());
                    }
                    Command::SetInstruments(instruments) => self.wanted = Some(instruments),
                    Command::SetTriggers(triggers) => {
                        self.overrides.triggers = Some(triggers);
                        self.set_up(self.setup.clone());
                    }
                    Command::Reconnect => {}
                }
            }
        }
    }

    fn status(&mut self, state: LinkState, diagnosis: Option<Diagnosis>) {
        let elapsed = self.elapsed();
        let interval =
            (elapsed - std::mem::replace(&mut self.last_status, elapsed)).max(STATUS_INTERVAL);
        let bytes_per_second =
            std::mem::take(&mut self.bytes_since_status) as f64 / interval.as_secs_f64();
        let usage =
            self.setup.baud.map(|baud| (bytes_per_second / baud.bytes_per_second()).min(1.0));
        let _ = self.to_decoder.send(Item::Status(LinkStatus {
            state,
            elapsed,
            bytes_per_second,
            usage,
            diagnosis,
        }));
    }

    fn elapsed(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |(began, _)| self.clock.now() - began)
    }
}

pub(crate) fn run(
    live: Live,
    updates: &Sender<Update>,
    control: &Control,
    commands: Receiver<Command>,
) -> Result<(), Error> {
    live.destination.as_ref().map(Destination::check).transpose()?;
    run_recording(&live, updates, control, commands, |entries| match &live.destination {
        Some(destination) => Recorder::run(destination, entries, || *control.retention.lock()),
        None => Ok(()),
    })
}

pub(crate) fn run_recording(
    live: &Live,
    updates: &Sender<Update>,
    control: &Control,
    commands: Receiver<Command>,
    recorder: impl FnOnce(Receiver<(Arc<Entry>, LateSpot)>) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let (to_decoder, items) = crossbeam_channel::unbounded();
    let (to_recorder, entries) = crossbeam_channel::unbounded();
    let clock = match &live.source {
        Source::Probe(ProbeOptions { board: Some(board), .. }) => board.clock(),
        _ => HostClock::real(),
    };
    let feed = Feed {
        clock,
        live,
        control,
        to_decoder,
        to_recorder,
        began: None,
        commands,
        overrides: live.overrides.clone(),
        setup: Setup::default(),
        is_broken_off: false,
        wanted: if let Source::Probe(options) = &live.source {
            Some(options.instruments.clone())
        } else {
            None
        },
        last_status: Duration::ZERO,
        bytes_since_status: 0,
    };
    std::thread::scope(|scope| {
        let source = scope.spawn(move || drain(feed));
        let recorder = scope.spawn(|| recorder(entries).inspect_err(|_| control.stop()));
        let decoded = decode(live, items, updates).inspect_err(|_| control.stop());
        let [recorded, drained] = [recorder, source].map(|thread| {
            thread.join().unwrap_or_else(|_| {
                Err(Diagnosis::ProbeFailed { cause: "its driver crashed".into() }.into())
            })
        });
        recorded.and(drained).and(decoded)
    })
}

fn drain(mut feed: Feed<'_>) -> Result<(), Error> {
    loop {
        feed.status(LinkState::Connecting, None);
        let result = match &feed.live.source {
            // The target is reset at the start, and not again on coming back to it.
            Source::Probe(options) => {
                probe::capture(options, options.reset && feed.began.is_none(), &mut feed)
            }
            Source::Tcp(address) => stream::tcp(address, &mut feed),
            Source::Serial(device, baud) => stream::serial(device, *baud, &mut feed),
        };
        if feed.should_stop() || feed.began.is_none() || !feed.live.reconnectable {
            return result;
        }
        let reason = result
            .map_or_else(|error| error.to_string(), |()| "the source closed the connection".into());
        feed.is_broken_off = true;
        feed.wanted.get_or_insert_with(|| feed.setup.instruments.clone());
        feed.status(LinkState::Disconnected(reason), None);
        loop {
            match feed.commands.recv_timeout(Duration::from_millis(50)) {
                Ok(Command::Reconnect) => break,
                Ok(Command::SetFirmware(firmware)) => feed.overrides.firmware = firmware,
                Ok(Command::SetInstruments(instruments)) => feed.wanted = Some(instruments),
                Ok(Command::SetTriggers(triggers)) => feed.overrides.triggers = Some(triggers),
                Err(_) if feed.should_stop() => return Ok(()),
                Err(_) => {}
            }
        }
    }
}

fn decode(live: &Live, items: Receiver<Item>, updates: &Sender<Update>) -> Result<(), Error> {
    // The overrides are in the entries already, so that they are recorded too.
    let no_overrides = Overrides::default();
    let mut pipeline = Pipeline::new(live.source.name(), &no_overrides, updates);
    pipeline.passage_bytes = live.passage_bytes;
    let (mut judged_at, mut judged_counts, mut verdict) = (Duration::ZERO, Counts::default(), None);
    for item in items {
        match item {
            Item::Entry(entry, spot) => pipeline.take(&entry, &spot)?,
            Item::Status(mut status) => {
                if status.elapsed >= judged_at + HEALTH_INTERVAL {
                    verdict = judge(&pipeline.counts().since(&judged_counts), status.usage);
                    (judged_at, judged_counts) = (status.elapsed, pipeline.counts());
                }
                status.diagnosis = status
                    .diagnosis
                    .or(verdict.clone())
                    .filter(|_| status.state == LinkState::Streaming);
                pipeline.send(Update::Link(status));
            }
        }
    }
    pipeline.finish()
}

/// What the recent bytes say of the link, when the registers say nothing.
fn judge(recent: &Counts, usage: Option<f64>) -> Option<Diagnosis> {
    let saturated = usage.is_some_and(|usage| usage > SATURATED_USAGE);
    let overflowing = match recent.dropped_records {
        0 => (recent.overflows >= MANY_OVERFLOWS).then_some(Diagnosis::Overflowing { saturated }),
        _ => (recent.overflows > 1).then_some(Diagnosis::RttOverflowing),
    };
    recent.is_noise().then_some(Diagnosis::Garbled).or(overflowing)
}
