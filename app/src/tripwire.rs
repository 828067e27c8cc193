//! Ends a live capture after a trigger, with the time around it kept.

use std::time::Duration;

use swoscope_capture::{Control, Rolling};

use crate::trace::Trace;

/// What is recorded after a trigger, unless the user says otherwise.
pub(crate) const USUAL_AFTER: Duration = Duration::from_secs(1);

/// An event is older than the read that brings it, by up to this much on a busy computer.
const LONGEST_LAG: Duration = Duration::from_millis(250);

/// What a capture keeps, and whether a trigger ends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Keeping {
    /// Once a trigger has fired, its time counts back from the trigger.
    pub(crate) rolling: Rolling,
    /// How long the capture goes on after the first trigger. With `None`, triggers only mark.
    pub(crate) stop_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tripwire {
    pub(crate) keeping: Keeping,
    earlier_hits: u64,
    pub(crate) has_tripped: bool,
}

impl Tripwire {
    /// Only what fires from now on counts.
    pub(crate) fn arm<S>(keeping: Keeping, trace: &Trace<S>, control: &Control) -> Self {
        control.stop_at(None);
        control.anchor(trace.host_time.start.saturating_sub(LONGEST_LAG));
        control.set_rolling(keeping.rolling);
        Self { keeping, earlier_hits: trace.triggers().count, has_tripped: false }
    }

    /// To be called after each update.
    pub(crate) fn observe<S>(&mut self, trace: &Trace<S>, control: &Control) {
        if self.has_tripped {
            return;
        }
        control.anchor(trace.host_time.start.saturating_sub(LONGEST_LAG));
        if let Some(after) =
            self.keeping.stop_after.filter(|_| trace.triggers().count > self.earlier_hits)
        {
            control.stop_at(Some(trace.host_time.end.saturating_add(after)));
            self.has_tripped = true;
        }
    }
}
