//! Packets that wait for room in the chip's FIFO overtake those of other kinds. They then share a
//! late timestamp, so a value that shares one with a change of context can be from either side.

use swoscope_decoder::Event;

use super::adapters::Adapter;
use crate::model::MarkCounts;

/// The last group that was looked at, so that none is gone through twice.
#[derive(Default)]
pub(super) struct WaitingGroup {
    end: usize,
    changes_context: bool,
}

impl WaitingGroup {
    /// For an event that is not exact. They must be asked for in order.
    /// The decoder releases a timestamp's events together.
    pub(super) fn keeps_order(
        &mut self,
        adapter: &impl Adapter,
        events: &[Event],
        index: usize,
    ) -> bool {
        if index >= self.end {
            *self = Self::around(adapter, events, index);
        }
        !self.changes_context
    }

    #[cold]
    fn around(adapter: &impl Adapter, events: &[Event], index: usize) -> Self {
        let Event { cycles, dating, .. } = events[index];
        let shares_stamp = |event: &&Event| event.cycles == cycles && event.dating == dating;
        let start = index - events[..index].iter().rev().take_while(shares_stamp).count();
        let end = index + events[index..].iter().take_while(shares_stamp).count();
        let changes_context = events[start..end].iter().any(|event| {
            let mut step = None;
            adapter.translate(event, &mut MarkCounts::default(), &mut step);
            step.is_some_and(|step| step.change.is_of_context())
        });
        Self { end, changes_context }
    }
}
