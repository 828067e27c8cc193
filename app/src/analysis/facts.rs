//! What an analysis may know of a trace.

use swoscope_capture::Setup;
use swoscope_decoder::{Counts, Streams};

use super::Statistics;
use crate::model::{EtmWindows, Timeline};

#[derive(Clone, Copy)]
pub(crate) struct TraceFacts<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) counts: Counts,
    pub(crate) streams: Option<&'a Streams>,
    /// Its recording was never closed.
    pub(crate) is_cut_short: bool,
    pub(crate) timeline: &'a Timeline,
    pub(crate) windows: &'a EtmWindows,
    pub(crate) statistics: &'a Statistics,
}

impl TraceFacts<'_> {
    /// Whether it could be audited for silent losses, but is not.
    pub(crate) fn lacks_sync_period(&self) -> bool {
        self.counts.syncs > 1 && self.timeline.is_timed && self.setup.decoding.sync_period.is_none()
    }
}
