//! Runs a capture through whatever probe is plugged in, and keeps what comes of it.

use std::time::Duration;

use swoscope_capture::{
    Capture, Diagnosis, Error, LinkState, Live, ProbeOptions, Setup, Source, Update,
};
use swoscope_decoder::{Action, Event, EventKind, Exception};

/// The firmware makes a thousand each second or more.
pub(crate) const ENOUGH_TICKS: usize = 500;
const SYSTICK: Exception = Exception(15);
/// Ends a capture in which what a test waits for never comes.
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub(crate) fn plan(adjust: impl FnOnce(&mut ProbeOptions)) -> Live {
    let mut options = ProbeOptions::default();
    adjust(&mut options);
    let mut live = Live::new(Source::Probe(options));
    live.duration = Some(TIME_LIMIT);
    live
}

pub(crate) fn count_ticks(events: &[Event]) -> usize {
    let entry = EventKind::Exception { number: SYSTICK, action: Action::Enter };
    events.iter().filter(|event| event.kind == entry).count()
}

#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub(crate) events: Vec<Event>,
    pub(crate) setups: Vec<Setup>,
    /// The reason, for each time that the probe was reported to be away.
    pub(crate) disconnections: Vec<String>,
    error: Option<Error>,
}

impl Outcome {
    /// Calls `react` after each update.
    pub(crate) fn of(capture: Capture, mut react: impl FnMut(&Self)) -> Self {
        let mut outcome = Self::default();
        for update in capture {
            outcome.take(update);
            react(&outcome);
        }
        outcome
    }

    /// Captures until there are [`ENOUGH_TICKS`].
    pub(crate) fn of_short(live: Live) -> Self {
        let capture = Capture::start(live);
        let control = capture.control();
        Self::of(capture, |so_far| {
            if so_far.ticks() >= ENOUGH_TICKS {
                control.stop();
            }
        })
    }

    fn take(&mut self, update: Update) {
        match update {
            Update::Batch(batch) => self.events.extend(batch.events),
            Update::Setup(setup) => self.setups.push(*setup),
            Update::Link(status) => {
                if let LinkState::Disconnected(reason) = status.state {
                    self.disconnections.push(reason);
                }
            }
            Update::Finished(result) => self.error = result.err(),
            _ => {}
        }
    }

    pub(crate) fn ticks(&self) -> usize {
        count_ticks(&self.events)
    }

    #[track_caller]
    pub(crate) fn assert_traced(&self) {
        assert!(self.error.is_none(), "{:?}", self.error);
        assert!(self.ticks() >= ENOUGH_TICKS, "{} ticks, with {:?}", self.ticks(), self.setups);
    }

    #[track_caller]
    pub(crate) fn diagnosis(&self) -> &Diagnosis {
        match &self.error {
            Some(Error::Board(diagnosis)) => diagnosis,
            other => panic!("it ended with {other:?}"),
        }
    }
}
