//! Ends a live capture after a trigger, with the time around it kept.

use std::ops::Range;
use std::time::Duration;

use swoscope_capture::{Control, Rolling};

/// What is recorded after a trigger, unless the user says otherwise.
pub(crate) const USUAL_AFTER: Duration = Duration::from_secs(1);

/// An event is older than the read that brings it, by up to this much on a busy computer.
const MAX_LAG: Duration = Duration::from_millis(250);

/// What a capture keeps, and whether a trigger ends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct KeepPolicy {
    /// Once a trigger has fired, its time counts back from the trigger.
    pub(crate) rolling: Rolling,
    /// How long the capture goes on after the first trigger. With `None`, triggers only mark.
    pub(crate) stop_after: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) struct TriggerStop {
    /// A saved trace has none.
    control: Option<Control>,
    pub(crate) policy: KeepPolicy,
    earlier_hits: u64,
    pub(crate) has_tripped: bool,
}

impl TriggerStop {
    pub(super) fn of(control: Control) -> Self {
        Self { control: Some(control), ..Self::default() }
    }

    /// Only what fires after the `hits` so far counts. `host_time` is that of the latest batch.
    pub(super) fn arm(&mut self, policy: KeepPolicy, hits: u64, host_time: &Range<Duration>) {
        let Some(control) = &self.control else { return };
        control.stop_at(None);
        control.anchor(host_time.start.saturating_sub(MAX_LAG));
        control.set_rolling(policy.rolling);
        self.policy = policy;
        self.earlier_hits = hits;
        self.has_tripped = false;
    }

    /// To be called after each update.
    pub(super) fn observe(&mut self, hits: u64, host_time: &Range<Duration>) {
        let Some(control) = &self.control else { return };
        if self.has_tripped {
            return;
        }
        control.anchor(host_time.start.saturating_sub(MAX_LAG));
        if let Some(after) = self.policy.stop_after
            && hits > self.earlier_hits
        {
            control.stop_at(Some(host_time.end.saturating_add(after)));
            self.has_tripped = true;
        }
    }
}
