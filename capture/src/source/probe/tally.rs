//! How well the link has carried each source lately, and which plan that calls for.

use std::time::Duration;

use swoscope_decoder::firmware::{Meaning, Sensor};
use swoscope_decoder::{Dating, Event, EventKind, GapCause, Width};

use crate::{Baud, PlanCause, Setup};

/// The marker crate's.
const MARK_PORTS: std::ops::RangeInclusive<u8> = 29..=31;
/// Fewer events than this are no pattern.
const MIN_EVENTS: u64 = 12;

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    all: u64,
    exact: u64,
}

impl Count {
    fn is_less_exact_than(self, share: f64) -> bool {
        self.all >= MIN_EVENTS && (self.exact as f64) < share * self.all as f64
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) bytes: u64,
    exceptions: Count,
    marks: Count,
    log: Count,
    /// Or an executor's wakes.
    pub(super) switches: u64,
    overflows: u64,
    /// Of the threads that are followed: the writes to their costly sensors, and to the others.
    costly_writes: u64,
    light_writes: u64,
}

impl Tally {
    pub(super) fn add(&mut self, event: &Event, setup: &Setup) {
        let count = match event.kind {
            EventKind::Exception { .. } => &mut self.exceptions,
            EventKind::Stimulus { port, width: Width::Byte, .. }
                if MARK_PORTS.contains(&port.0) =>
            {
                &mut self.marks
            }
            EventKind::Stimulus { .. } => &mut self.log,
            EventKind::Watch(watch) if Some(watch.comparator) == setup.thread_comparator => {
                return self.switches += 1;
            }
            EventKind::Watch(watch) => {
                let sensor = setup.sensors.get(&watch.comparator);
                match sensor.map(|it| &it.meaning) {
                    Some(Meaning::Thread(..)) if sensor.is_some_and(Sensor::is_costly) => {
                        return self.costly_writes += 1;
                    }
                    Some(Meaning::Thread(..)) => return self.light_writes += 1,
                    Some(Meaning::RunQueue { .. }) => {
                        return self.switches += u64::from(watch.word_written() != Some(0));
                    }
                    Some(Meaning::Pending { .. }) => &mut self.marks,
                    _ => return,
                }
            }
            EventKind::Gap(gap) if gap.cause == GapCause::Overflow => return self.overflows += 1,
            _ => return,
        };
        count.all += 1;
        count.exact += u64::from(event.dating == Dating::Exact);
    }

    /// A block and a wake make up to four costly writes, and two more where they are for an object.
    /// Following lightly would tell nothing of a thread that neither waits for one nor holds one.
    pub(super) fn calls_for_following_lightly(&self) -> bool {
        let Self { costly_writes, light_writes, overflows, .. } = *self;
        let loses_wakes = costly_writes >= MIN_EVENTS && overflows * 6 > costly_writes;
        let loses_waits = overflows * 3 > light_writes;
        let only_waits = light_writes * 4 >= costly_writes * 3;
        (loses_wakes && light_writes > 0)
            || (light_writes >= MIN_EVENTS / 2 && (loses_waits || only_waits))
    }

    /// `knows_marks` is whether the firmware's marks have names, without which they show nothing.
    pub(super) fn verdict(&self, time: Duration, baud: Baud, knows_marks: bool) -> PlanCause {
        let usage = self.bytes as f64 / (baud.bytes_per_second() * time.as_secs_f64());
        let are_exceptions_late = self.exceptions.is_less_exact_than(0.5);
        // Each overflow leaves the thread unknown until the next switch.
        if self.switches > 0 && self.overflows * 4 > self.switches {
            PlanCause::LostSwitches
        } else if are_exceptions_late
            && self.log.all > self.exceptions.all / 2
            && self.marks.all == 0
        {
            PlanCause::Log
        } else if usage > 0.8 && self.exceptions.is_less_exact_than(0.25) {
            PlanCause::Saturated
        } else if knows_marks && self.marks.is_less_exact_than(0.6) {
            PlanCause::LateMarks
        } else if self.exceptions.is_less_exact_than(0.85) {
            PlanCause::Bursts
        } else {
            PlanCause::Fits
        }
    }
}
