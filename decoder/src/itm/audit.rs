//! Checks the summed timestamps against the spacing of sync packets.
//!
//! A probe can drop whole packets and leave a well-formed stream. Syncs come from a tap on the
//! cycle counter, so the time between two of them is known without any timestamp.

use std::ops::Range;

use super::clock::ClockReading;
use crate::Cycles;

/// A sync outranks other packets and can pass those in the FIFO: allow this share of a period.
const REORDER_SHARE: u64 = 1024;
/// What a prescaled timestamp adds beyond its ticks is uncertain, so such a sum gets more room.
const PRESCALED_SHARE: u64 = 32;
/// Extra syncs tolerated within one period.
const MAX_STRAY_SYNCS: usize = 64;

/// A sync is only known to lie between its neighbouring timestamps.
#[derive(Clone, Debug)]
struct SyncPoint {
    before: ClockReading,
    after: Cycles,
    /// The staged events that were still undated when it came.
    undated: Range<usize>,
}

/// A stretch between two syncs in which time went missing.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) events: Range<usize>,
    pub(super) start: ClockReading,
    pub(super) end: Cycles,
}

#[derive(Clone, Debug)]
pub(super) struct Audit {
    period: Cycles,
    /// The last sync taken as periodic, then those that came too early: extra ones, or loss.
    syncs: Vec<SyncPoint>,
    /// A sync that awaits its next timestamp, and how many came with it.
    arrived: Option<(SyncPoint, u32)>,
    due: Cycles,
    /// The time between syncs that added up.
    pub(super) vouched: Cycles,
}

impl Audit {
    pub(super) fn new(period: Cycles) -> Self {
        Self { period, syncs: Vec::new(), arrived: None, due: Cycles::MAX, vouched: Cycles::ZERO }
    }

    pub(super) fn sync(&mut self, before: ClockReading, undated: Range<usize>) {
        let sync = SyncPoint { before, after: before.now, undated };
        self.arrived.get_or_insert((sync, 0)).1 += 1;
        self.due = Cycles::ZERO;
    }

    /// The first timestamp from this time on needs a [`Self::check`].
    #[inline]
    pub(super) fn due(&self) -> Cycles {
        self.due
    }

    /// Whether the syncs have stopped coming.
    pub(super) fn is_overdue(&self, now: Cycles) -> bool {
        let limit = self.period + self.period + self.period;
        self.syncs.first().is_some_and(|anchor| now > anchor.after + limit)
    }

    /// Judges the sync that the timestamp at `now` follows, if there is one.
    pub(super) fn check(&mut self, now: Cycles, prescaled: bool) -> Vec<Failure> {
        let mut failures = Vec::new();
        // The periodic tap sends one sync at a time, so a run of them says nothing about time.
        if let Some((sync, 1)) = self.arrived.take() {
            let sync = SyncPoint { after: now, ..sync };
            let room =
                Cycles(self.period.0 / if prescaled { PRESCALED_SHARE } else { REORDER_SHARE });
            while let Some(anchor) = self.syncs.first() {
                let min_elapsed = sync.before.floor - anchor.after - room;
                let max_elapsed = sync.after - anchor.before.floor + room;
                let periods = max_elapsed.0 / self.period.0;
                if periods > 0 && periods * self.period.0 >= min_elapsed.0 {
                    self.vouched += sync.after - anchor.after;
                    self.syncs.clear();
                } else if periods == 0 && self.syncs.len() <= MAX_STRAY_SYNCS {
                    break;
                } else {
                    let anchor = self.syncs.remove(0);
                    failures.push(failure(&anchor, self.syncs.first().unwrap_or(&sync)));
                }
            }
            self.syncs.push(sync);
        }
        // Between syncs, look in now and then to see whether too much is being held.
        let next_look = now + Cycles((self.period.0 / 4).min(1 << 22));
        self.due = if self.syncs.is_empty() { Cycles::MAX } else { next_look };
        failures
    }

    /// Ends the audit here. Early syncs that no later one showed to be extra count as loss.
    pub(super) fn close(&mut self) -> Vec<Failure> {
        let failures = self.syncs.windows(2).map(|pair| failure(&pair[0], &pair[1])).collect();
        self.syncs.clear();
        self.arrived = None;
        self.due = Cycles::MAX;
        failures
    }

    /// The first staged event that a failure could still put in doubt.
    pub(super) fn first_held(&self) -> Option<usize> {
        let first = self.syncs.first().or(self.arrived.as_ref().map(|(sync, _)| sync));
        first.map(|sync| sync.undated.start)
    }

    /// Follows staged events to their new places.
    pub(super) fn shift(&mut self, moved: impl Fn(usize) -> usize) {
        for sync in self.syncs.iter_mut().chain(self.arrived.as_mut().map(|(sync, _)| sync)) {
            sync.undated = moved(sync.undated.start)..moved(sync.undated.end);
        }
    }
}

fn failure(from: &SyncPoint, to: &SyncPoint) -> Failure {
    Failure { events: from.undated.start..to.undated.end, start: from.before, end: to.after }
}
