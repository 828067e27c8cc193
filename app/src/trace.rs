//! Everything known about one trace, kept up to date from its capture thread.

use std::ops::Range;
use std::time::Duration;

use swoscope_capture::{Error, LinkStatus, Progress, Setup, Update};
use swoscope_decoder::{Counts, Streams};

use crate::analysis::Statistics;
use crate::analysis::triggers::Triggers;
use crate::timeline::{Nesting, Sink, Span, Tasks, Windows};
use crate::units::Scale;

/// `S` is what else the timeline goes to: the window keeps pages, a report next to nothing.
#[derive(Debug, Default)]
pub(crate) struct Trace<S> {
    pub(crate) setup: Setup,
    pub(crate) streams: Option<Streams>,
    pub(crate) counts: Counts,
    pub(crate) progress: Progress,
    pub(crate) nesting: Nesting,
    pub(crate) windows: Windows,
    /// Only a live trace has one.
    pub(crate) link: Option<LinkStatus>,
    /// Its recording was never closed.
    pub(crate) is_cut_short: bool,
    pub(crate) is_finished: bool,
    /// When the latest batch was read.
    pub(crate) host_time: Range<Duration>,
    sinks: ((Statistics, Triggers), S),
}

impl<S> Trace<S> {
    pub(crate) fn statistics(&self) -> &Statistics {
        &self.sinks.0.0
    }

    pub(crate) fn triggers(&self) -> &Triggers {
        &self.sinks.0.1
    }

    /// Limits the statistics to what starts in `range`. It must come before the first event.
    pub(crate) fn restrict(&mut self, range: Span) {
        self.sinks.0.0.range = range;
    }

    pub(crate) fn sink(&self) -> &S {
        &self.sinks.1
    }

    pub(crate) fn sink_mut(&mut self) -> &mut S {
        &mut self.sinks.1
    }

    pub(crate) fn tasks(&self) -> &Tasks {
        &self.nesting.tasks
    }

    pub(crate) fn scale(&self) -> Scale {
        Scale::new(self.nesting.is_timed(), self.setup.clock)
    }
}

impl<S: Sink> Trace<S> {
    pub(crate) fn describe(&mut self, setup: Setup) {
        self.nesting.describe(&setup, &mut self.sinks);
        self.setup = setup;
    }

    /// Returns the error that ended the capture, if this update is that.
    pub(crate) fn apply(&mut self, update: Update) -> Result<(), Error> {
        match update {
            Update::Setup(setup) => self.describe(*setup),
            Update::Link(status) => self.link = Some(status),
            Update::CutShort => self.is_cut_short = true,
            Update::Streams(streams) => self.streams = Some(streams),
            Update::Batch(batch) => {
                self.nesting.ingest(&batch.events, &mut self.sinks);
                (self.counts, self.progress) = (batch.counts, batch.progress);
                self.host_time = batch.host_time;
            }
            Update::Instructions(instructions) => self.windows.take(instructions),
            Update::Passage(passage) => self.sinks.passage(*passage, &self.nesting),
            Update::Finished(result) => {
                self.nesting.finish(&mut self.sinks);
                self.is_finished = true;
                return result;
            }
            _ => {}
        }
        Ok(())
    }
}
