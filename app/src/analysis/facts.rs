//! What an analysis may know of a trace.

use swoscope_capture::Setup;
use swoscope_decoder::{Counts, Cycles, Streams};

use super::Statistics;
use crate::model::{EtmWindows, Share, Timeline};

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
    /// The share of the whole axis that the sync audit vouches for.
    pub(crate) fn audited_share(&self) -> Share {
        Share::of(self.counts.audited_cycles, self.timeline.extent.len().max(Cycles(1)))
    }

    /// Whether it could be audited for silent losses, but is not.
    pub(crate) fn lacks_sync_period(&self) -> bool {
        self.counts.syncs > 1 && self.timeline.is_timed && self.setup.decoding.sync_period.is_none()
    }
}
