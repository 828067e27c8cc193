//! The range of time of each event that shares a late timestamp, and of each overflow among them.

use std::ops::Range;

use crate::{Cycles, Dating, Event, EventKind, Gap};

pub(super) fn is_gap(event: &Event) -> bool {
    matches!(event.kind, EventKind::Gap(_))
}

/// Gives each of the events that share a late timestamp its part of `range`. `entry_of` tells the
/// earliest that one can have entered the FIFO, from the number of events after it.
pub(super) fn date_late(
    group: &mut [Event],
    range: Range<Cycles>,
    have_waited: bool,
    entry_of: impl Fn(usize) -> Cycles,
) {
    let is_exception = |event: &Event| matches!(event.kind, EventKind::Exception { .. });
    // A source holds one packet while the FIFO is full, so its next came after that had gone in.
    let mut exception_floor = range.start;
    for index in 0..group.len() {
        let event = group[index];
        let entry = entry_of(group.len() - 1 - index);
        group[index] = match event.kind {
            EventKind::Gap(gap) => {
                // An overflow stands beside the packet that outlived those that were lost.
                let is_among_exceptions = index > 0
                    && is_exception(&group[index - 1])
                    && group
                        .get(index + 1)
                        .is_none_or(|next| is_exception(next) || next.kind == EventKind::Tick);
                let start =
                    if is_among_exceptions { group[index - 1].earliest() } else { range.start };
                let gap = EventKind::Gap(Gap::new(gap.cause, range.end));
                Event::new(range.end, gap).dated(Dating::Unsure, start)
            }
            kind if !have_waited => Event::new(range.end, kind).dated(Dating::Late, entry),
            kind @ EventKind::Exception { .. } => {
                let earliest = std::mem::replace(&mut exception_floor, entry);
                Event::new(range.end, kind).dated(Dating::Late, earliest)
            }
            kind => Event::new(range.end, kind).dated(Dating::Late, range.start),
        };
    }
}
