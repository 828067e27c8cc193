//! What an export may know of its trace, and the times and words that the formats share.

use swoscope_capture::Setup;
use swoscope_decoder::{Cycles, Hz};

use crate::model::{Certainty, Run, Timeline};

/// Without a clock, a cycle counts as 1 ns.
const STAND_IN_CLOCK: Hz = Hz(1_000_000_000);

#[derive(Clone, Copy)]
pub(crate) struct ExportedTrace<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) timeline: &'a Timeline,
}

impl ExportedTrace<'_> {
    /// The clock, if times can be given in seconds.
    pub(super) fn clock(self) -> Option<Hz> {
        if self.timeline.is_timed { self.setup.clock } else { None }
    }

    /// Cycles as units of which a second has `per_second`.
    pub(super) fn in_units(self, cycles: Cycles, per_second: u64) -> u64 {
        let hz = u128::from(self.clock().unwrap_or(STAND_IN_CLOCK).0);
        let units = (u128::from(cycles.0) * u128::from(per_second) + hz / 2) / hz;
        units.try_into().unwrap_or(u64::MAX)
    }

    /// What a reader of the export has to know.
    pub(super) fn caveats(self) -> Vec<&'static str> {
        let mut caveats = Vec::new();
        if self.setup.simulated {
            caveats.push("simulated");
        }
        if self.setup.watches_tasks() {
            caveats.push("polls are inferred");
        }
        if !self.timeline.is_timed {
            caveats.push("no timestamps: 1 ns is one event");
        } else if self.setup.clock.is_none() {
            caveats.push("no clock: 1 ns is one cycle");
        }
        caveats
    }
}

pub(super) fn certainty(run: &Run) -> &'static str {
    match run.certainty() {
        Certainty::Measured => "measured",
        Certainty::Bounded => "bounded",
        Certainty::Unknown => "unmeasured",
    }
}
