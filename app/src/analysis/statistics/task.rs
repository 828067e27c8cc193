//! One task's figures.

use swoscope_decoder::Cycles;

use super::{Evidence, Witness};
use crate::analysis::{Distribution, Lateness, ReleaseGrid};
use crate::model::{
    Bounds, Certainty, Edge, Figure, Metric, Preemption, PreviousRun, Run, Span, TaskId,
};

/// How often one task ran directly on top of another, and for how long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Intrusion {
    pub(crate) by: TaskId,
    pub(crate) count: u64,
    /// As stamped.
    pub(crate) cost: Cycles,
    /// The longest as stamped, and when it began.
    pub(crate) longest: Witness,
    cost_bounds: Bounds,
    longest_bounds: Bounds,
}

impl Intrusion {
    pub(crate) fn cost_figure(&self) -> Figure<Cycles> {
        self.cost_bounds.into()
    }

    pub(crate) fn longest_figure(&self) -> Figure<Cycles> {
        self.longest_bounds.into()
    }
}

/// Runs that were seen, and that a loss kept from being measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CutRuns {
    without_start: u64,
    without_an_edge: u64,
    /// Their starts have bounds, but were lost along with any ready marks.
    with_lost_start: u64,
    /// The same for their ends.
    with_lost_end: u64,
}

impl CutRuns {
    /// How many lost an edge that `metric` needs.
    pub(crate) fn lacking(&self, metric: Metric) -> u64 {
        match metric {
            Metric::Period | Metric::Jitter | Metric::Latency => {
                self.without_start + self.with_lost_start
            }
            Metric::Response => self.without_an_edge + self.with_lost_start,
            Metric::Execution | Metric::Elapsed => self.without_an_edge,
        }
    }

    pub(crate) fn reach_into_gaps(&self) -> bool {
        *self != Self::default()
    }

    fn add_open(&mut self, other: Self) {
        self.without_start += other.without_start;
        self.without_an_edge += other.without_an_edge;
    }
}

/// The last loss before a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    None,
    OfEvents,
    OfTime,
    /// The run lies in the gap of a break.
    AroundIt,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TaskStatistics {
    pub(crate) measured_runs: u64,
    /// All other runs, the bounded ones included.
    pub(crate) unmeasured_runs: u64,
    pub(crate) bounded_runs: u64,
    pub(crate) preempted_by: Vec<Intrusion>,
    /// Each intruder's place in that list.
    intruders: Vec<Option<u16>>,

    distributions: [Distribution; Metric::ALL.len()],
    /// Of the values that are not in a distribution.
    inexact: [Evidence; Metric::ALL.len()],
    /// The extremes that the doubted runs would give.
    doubted: [Evidence; Metric::ALL.len()],
    cut: CutRuns,
    /// Those that a break has cut are apart.
    broken_off: CutRuns,
    /// They count as cut if a gap follows. Otherwise it was the trace's end that cut them off.
    maybe_cut: CutRuns,
    /// From the first start that has a time to the earliest that the last can have been.
    timed_starts: Option<Span>,
    /// The longest time between two of them with a loss in it.
    longest_blind: Cycles,
    /// A run that a gap has cut off is yet to come.
    pub(super) awaits_cut_run: bool,
    /// One of its runs was under way for an unknown time before it was seen.
    pub(super) has_open_start: bool,
    /// It has polls that took some time, and no store says how much.
    pub(super) has_vague_polls: bool,
    pub(super) past: Option<PreviousRun>,
    pub(super) grid: ReleaseGrid,
}

impl TaskStatistics {
    pub(crate) fn distribution(&self, metric: Metric) -> &Distribution {
        &self.distributions[metric as usize]
    }

    pub(crate) fn evidence(&self, metric: Metric) -> Evidence {
        self.inexact(metric).with(self.distribution(metric))
    }

    pub(crate) fn inexact(&self, metric: Metric) -> Evidence {
        self.inexact[metric as usize]
    }

    /// The doubted runs that would be a new minimum and a new maximum, if they could be believed.
    pub(crate) fn doubtful_extremes(&self, metric: Metric) -> [Option<Witness>; 2] {
        let doubted = self.doubted[metric as usize];
        let Some([min, max]) = self.distribution(metric).extremes() else {
            let least = doubted.min_at_most.filter(|&least| Some(least) != doubted.max_at_least);
            return [least, doubted.max_at_least];
        };
        [
            doubted.min_at_most.filter(|least| least.value < min.value),
            doubted.max_at_least.filter(|most| most.value > max.value),
        ]
    }

    pub(crate) fn cut_runs(&self, with_those_at_breaks: bool) -> CutRuns {
        let mut cut = self.cut;
        if with_those_at_breaks {
            cut.add_open(self.broken_off);
        }
        cut
    }

    pub(crate) fn last_start(&self) -> Option<Cycles> {
        self.past.map(|past| past.start)
    }

    pub(crate) fn has_starts(&self) -> bool {
        self.timed_starts.is_some()
    }

    /// The longest that it can have gone from one start to the next, where starts may be missing.
    pub(super) fn longest_blind(&self, extent: Span) -> Cycles {
        let Some(starts) = self.timed_starts else { return extent.len() };
        self.longest_blind.max(starts.start - extent.start).max(extent.end - starts.end)
    }

    pub(super) fn note_loss(&mut self, loss: Loss) {
        let cut = if loss == Loss::OfTime { &mut self.broken_off } else { &mut self.cut };
        cut.add_open(std::mem::take(&mut self.maybe_cut));
    }

    /// A dispatcher that is known only by its tasks has no time of its own that was seen.
    pub(super) fn forget_execution(&mut self) {
        self.distributions[Metric::Execution as usize] = Distribution::default();
        self.inexact[Metric::Execution as usize] = Evidence::default();
    }

    pub(crate) fn preemptions(&self) -> u64 {
        self.preempted_by.iter().map(|intrusion| intrusion.count).sum()
    }

    /// How late its starts are against their grid, if it is periodic.
    pub(crate) fn lateness(&self) -> Option<Lateness> {
        self.grid.summary()
    }

    #[inline]
    pub(super) fn add(&mut self, run: &Run, loss: Loss) {
        let certainty = run.certainty();
        let at = run.span.start;
        let past = self.past;
        self.measured_runs += u64::from(certainty == Certainty::Measured);
        self.bounded_runs += u64::from(certainty == Certainty::Bounded);
        self.unmeasured_runs += u64::from(certainty != Certainty::Measured && !run.continues);
        if certainty == Certainty::Measured && run.ready.is_none() {
            // Most runs are like this, and need no bounds.
            let len = run.span.len();
            self.distributions[Metric::Execution as usize].add(len - run.preempted, at);
            self.distributions[Metric::Elapsed as usize].add(len, at);
            self.add_bounds(Metric::Period, run.measure(Metric::Period, past.as_ref()), at);
            self.add_bounds(Metric::Jitter, run.measure(Metric::Jitter, past.as_ref()), at);
        } else {
            if certainty == Certainty::Unknown {
                self.add_unmeasured(run, loss);
            }
            self.has_vague_polls |= run.is_inferred && run.span.is_empty() && !run.end.is_open();
            self.cut.with_lost_start += u64::from(run.has_lost_start);
            self.cut.with_lost_end += u64::from(self.awaits_cut_run);
            self.awaits_cut_run = false;
            for metric in Metric::ALL {
                if let Some(value) = run.value(metric, past.as_ref()) {
                    self.distributions[metric as usize].add(value, at);
                } else if let Some(bounds) = run.evidence(metric, past.as_ref()) {
                    self.inexact[metric as usize].add(bounds, at);
                }
            }
        }
        if let Some(slack) = run.start.slack() {
            let starts = self.timed_starts.get_or_insert(Span::new(at, at));
            if !run.follows {
                self.longest_blind = self.longest_blind.max(at - starts.end);
            }
            starts.end = at - slack;
        }
        self.past = Some(run.past(past.as_ref()));
        self.grid.push(run, &mut |_| {});
    }

    #[cold]
    fn add_unmeasured(&mut self, run: &Run, loss: Loss) {
        let was_running_at_first = run.start == Edge::Open && loss == Loss::None;
        let lacks_start = run.start.is_open() && !run.continues;
        self.has_open_start |= run.start.is_open();
        let is_at_break = run.is_doubted() || (loss >= Loss::OfTime && run.start != Edge::Untimed);
        let lost = if is_at_break { &mut self.broken_off } else { &mut self.cut };
        if run.end.is_open() {
            let cut = if run.is_doubted() || self.awaits_cut_run || loss == Loss::AroundIt {
                lost
            } else {
                &mut self.maybe_cut
            };
            cut.without_start += u64::from(lacks_start);
            cut.without_an_edge += 1;
        } else if run.start == Edge::Untimed || (lacks_start && !was_running_at_first) {
            lost.without_start += 1;
            lost.without_an_edge += 1;
        }
        if !run.is_doubted() {
            return;
        }
        for metric in [Metric::Execution, Metric::Elapsed, Metric::Period] {
            if let Some(value) = run.if_believed(metric, self.past.as_ref()) {
                let bounds = Bounds { least: value, most: value };
                self.doubted[metric as usize].add(bounds, run.span.start);
            }
        }
    }

    #[inline(never)]
    pub(super) fn add_preemption(&mut self, preemption: &Preemption, above: &Run) {
        let Preemption { span, by, .. } = *preemption;
        let list = &mut self.preempted_by;
        let index = *by.slot(&mut self.intruders).get_or_insert_with(|| {
            list.push(Intrusion {
                by,
                count: 0,
                cost: Cycles::ZERO,
                longest: Witness::default(),
                cost_bounds: Bounds::ZERO,
                longest_bounds: Bounds::ZERO,
            });
            list.len() as u16 - 1
        });
        let intrusion = &mut list[usize::from(index)];
        intrusion.count += 1;
        intrusion.cost += span.len();
        if span.len() >= intrusion.longest.value {
            intrusion.longest = Witness { value: span.len(), at: span.start };
        }
        let Bounds { least, most } = above
            .measure(Metric::Elapsed, None)
            .or_else(|| above.evidence(Metric::Elapsed, None))
            .unwrap_or(Bounds::UNKNOWN);
        intrusion.cost_bounds.least += least;
        intrusion.cost_bounds.most += most;
        intrusion.longest_bounds.least = intrusion.longest_bounds.least.max(least);
        intrusion.longest_bounds.most = intrusion.longest_bounds.most.max(most);
    }

    #[inline(always)]
    fn add_bounds(&mut self, metric: Metric, bounds: Option<Bounds>, at: Cycles) {
        let Some(bounds) = bounds else { return };
        match bounds.exact() {
            Some(value) => self.distributions[metric as usize].add(value, at),
            None => self.inexact[metric as usize].add(bounds, at),
        }
    }

    /// A task that does not start again proves a period at least as long as its silence.
    pub(super) fn note_silence(&mut self, until: Cycles) {
        if let Some(past) = self.past.filter(|past| past.is_timed()) {
            let silence = Bounds { least: until - past.start, most: Cycles::MAX };
            self.inexact[Metric::Period as usize].add(silence, past.start);
        }
    }
}
