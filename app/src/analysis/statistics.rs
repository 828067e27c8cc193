//! Per-task figures, gathered as the runs go by.

use std::collections::BTreeMap;

use swoscope_decoder::{Access, Cycles, Exception, GapCause};

use super::{AccessSummary, Distribution, Lateness, Profile, ReleaseGrid};
use crate::ingest::Sink;
use crate::model::{
    Bounds, Certainty, CoreId, Gap, Metric, Preemption, PreviousRun, Run, Sample, SignalId,
    SignalOrigin, Span, TaskId, Timeline,
};
use crate::storage::Question;

/// A value, and the start of the run that had it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Witness {
    pub(crate) value: Cycles,
    pub(crate) at: Cycles,
}

/// What all runs together prove about one metric, and what they leave possible. Unlike a
/// distribution, this takes in the runs that have only bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Evidence {
    /// The greatest of the runs' lower bounds, and of their upper bounds.
    pub(crate) max_at_least: Option<Witness>,
    pub(crate) max_at_most: Option<Witness>,
    /// The least of their lower bounds, and of their upper bounds.
    pub(crate) min_at_least: Option<Witness>,
    pub(crate) min_at_most: Option<Witness>,
}

impl Evidence {
    fn add(&mut self, bounds: Bounds, at: Cycles) {
        let [least, most] = [bounds.least, bounds.most].map(|value| Witness { value, at });
        self.max_at_least = self.max_at_least.max(Some(least));
        if bounds.most != Cycles::MAX {
            self.max_at_most = self.max_at_most.max(Some(most));
            self.min_at_least = Some(self.min_at_least.map_or(least, |min| min.min(least)));
            self.min_at_most = Some(self.min_at_most.map_or(most, |min| min.min(most)));
        }
    }
}

/// How often one task ran directly on top of another, and for how long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Intrusion {
    pub(crate) by: TaskId,
    pub(crate) count: u64,
    pub(crate) cost: Cycles,
    /// The longest, and when it began.
    pub(crate) longest: Witness,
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
    busy: Cycles,
    distributions: [Distribution; Metric::ALL.len()],
    /// Of the values that are not in a distribution.
    inexact: [Evidence; Metric::ALL.len()],
    past: Option<PreviousRun>,
    grid: ReleaseGrid,
}

impl TaskStatistics {
    pub(crate) fn distribution(&self, metric: Metric) -> &Distribution {
        &self.distributions[metric as usize]
    }

    pub(crate) fn evidence(&self, metric: Metric) -> Evidence {
        let mut evidence = self.inexact[metric as usize];
        for Witness { value, at } in self.distribution(metric).extremes().into_iter().flatten() {
            evidence.add(Bounds { least: value, most: value }, at);
        }
        evidence
    }

    pub(crate) fn preemptions(&self) -> u64 {
        self.preempted_by.iter().map(|intrusion| intrusion.count).sum()
    }

    /// How late its starts are against their grid, if it is periodic.
    pub(crate) fn lateness(&self) -> Option<Lateness> {
        self.grid.summary()
    }

    #[inline]
    fn add(&mut self, run: &Run) {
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
            for metric in Metric::ALL {
                if let Some(value) = run.value(metric, past.as_ref()) {
                    self.distributions[metric as usize].add(value, at);
                } else if let Some(bounds) = run.evidence(metric, past.as_ref()) {
                    self.inexact[metric as usize].add(bounds, at);
                }
            }
        }
        self.past = Some(run.past(past.as_ref()));
        self.grid.push(run, &mut |_| {});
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
    fn note_silence(&mut self, until: Cycles) {
        if let Some(past) = self.past.filter(|past| past.is_timed()) {
            let silence = Bounds { least: until - past.start, most: Cycles::MAX };
            self.inexact[Metric::Period as usize].add(silence, past.start);
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Statistics {
    /// Only what starts in here is counted. Set it before the first event.
    pub(crate) range: Span,
    tasks: Vec<TaskStatistics>,
    /// The part of the trace that the figures are about.
    extent: Span,
    is_timed: bool,
    /// Who has had each core since its last change of context, and for how long.
    ongoing: Vec<(TaskId, Cycles)>,
    lost: Cycles,
    last_gap_end: Option<Cycles>,
    /// The number of gaps of each cause.
    pub(crate) gaps: Vec<(GapCause, u64)>,
    pub(crate) accesses: BTreeMap<SignalId, AccessSummary>,
    has_reads: bool,
    thread_modes: Vec<TaskId>,
    pub(crate) profile: Profile,
}

impl Default for Statistics {
    fn default() -> Self {
        Self::of_range(Span::ALL)
    }
}

impl Statistics {
    pub(crate) fn of_range(range: Span) -> Self {
        Self {
            range,
            tasks: Vec::new(),
            extent: Span::default(),
            is_timed: false,
            ongoing: Vec::new(),
            lost: Cycles::ZERO,
            last_gap_end: None,
            gaps: Vec::new(),
            accesses: BTreeMap::new(),
            has_reads: false,
            thread_modes: Vec::new(),
            profile: Profile::default(),
        }
    }

    /// Empty for a task that appeared after these figures were made.
    pub(crate) fn task(&self, task: TaskId) -> &TaskStatistics {
        static NONE: std::sync::LazyLock<TaskStatistics> =
            std::sync::LazyLock::new(Default::default);
        self.tasks.get(task.index()).unwrap_or(&NONE)
    }

    pub(crate) fn duration(&self) -> Option<Cycles> {
        self.is_timed.then(|| self.extent.len())
    }

    pub(crate) fn covers(&self, gap: &Gap) -> bool {
        gap.span.within(self.range).len().0 > 0 || self.range.contains(gap.span.start)
    }

    pub(crate) fn gap_count(&self) -> u64 {
        self.gaps.iter().map(|(_, count)| count).sum()
    }

    /// Whether a maximum is only "at least": loss strikes in bursts, as worst cases do.
    pub(crate) fn may_hide_worse(&self, task: TaskId) -> bool {
        !self.gaps.is_empty() || self.task(task).bounded_runs > 0
    }

    /// The share of the axis that lies outside gaps. Time lost in transport is not on the axis.
    pub(crate) fn observed_share(&self) -> f64 {
        match self.extent.len() {
            Cycles::ZERO => f64::from(u8::from(self.gaps.is_empty())),
            all => (all - self.lost).0 as f64 / all.0 as f64,
        }
    }

    /// The share of the observed time in which the task was seen to have the core.
    pub(crate) fn load(&self, task: TaskId) -> Option<f64> {
        let observed = Some(self.duration()? - self.lost).filter(|observed| observed.0 > 0)?;
        let ongoing = self.ongoing.iter().find(|&&(running, _)| running == task);
        let busy = self.task(task).busy + ongoing.map_or(Cycles::ZERO, |&(_, time)| time);
        Some((busy.0 as f64 / observed.0 as f64).min(1.0))
    }

    /// Thread mode is never activated, so it has a load but no runs.
    fn forget_thread_runs(&mut self) {
        for thread in &self.thread_modes {
            let task = thread.slot(&mut self.tasks);
            *task = TaskStatistics { busy: task.busy, ..TaskStatistics::default() };
        }
    }

    /// Notes the silence of each task that has started since the last gap.
    fn note_silences(&mut self, until: Cycles) {
        for task in &mut self.tasks {
            let is_unbroken =
                task.past.is_some_and(|past| self.last_gap_end.is_none_or(|end| end <= past.start));
            if is_unbroken {
                task.note_silence(until.min(self.range.end));
            }
        }
    }
}

impl Question for Statistics {
    type Value = Self;

    fn range(&self) -> Span {
        self.range
    }

    fn answer(mut self) -> Self {
        self.forget_thread_runs();
        self
    }
}

impl Sink for Statistics {
    #[inline]
    fn sample(&mut self, signal: SignalId, origin: SignalOrigin, sample: &Sample) {
        match origin {
            _ if !self.range.contains(sample.at) => {}
            SignalOrigin::Watch(_) => {
                self.has_reads |= sample.access == Some(Access::Read);
                self.accesses.entry(signal).or_default().add(sample);
            }
            SignalOrigin::Pc => self.profile.add(sample),
            SignalOrigin::Port(_) | SignalOrigin::Counter(_) => {}
        }
    }

    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        if self.has_reads {
            for summary in self.accesses.values_mut() {
                summary.end_run(task);
            }
        }
        if !self.range.contains(run.span.start) {
            return;
        }
        task.slot(&mut self.tasks).add(run);
    }

    #[inline]
    fn preemption(&mut self, victim: TaskId, preemption: &Preemption) {
        let Preemption { span, by, counts } = *preemption;
        if !counts || !self.range.contains(span.start) {
            return;
        }
        let TaskStatistics { preempted_by: list, intruders, .. } = victim.slot(&mut self.tasks);
        let index = *by.slot(intruders).get_or_insert_with(|| {
            list.push(Intrusion { by, count: 0, cost: Cycles::ZERO, longest: Witness::default() });
            list.len() as u16 - 1
        });
        let intrusion = &mut list[usize::from(index)];
        intrusion.count += 1;
        intrusion.cost += span.len();
        if span.len() >= intrusion.longest.value {
            intrusion.longest = Witness { value: span.len(), at: span.start };
        }
    }

    #[inline]
    fn busy(&mut self, task: TaskId, span: Span) {
        task.slot(&mut self.tasks).busy += span.within(self.range).len();
    }

    fn gap(&mut self, gap: &Gap) {
        if !self.covers(gap) {
            return;
        }
        self.note_silences(gap.span.start);
        self.last_gap_end = Some(gap.span.end);
        if gap.cause.loses_time() {
            for task in &mut self.tasks {
                task.grid.flush(&mut |_| {});
            }
        }
        self.lost += gap.span.within(self.range).len();
        match self.gaps.iter_mut().find(|(cause, _)| *cause == gap.cause) {
            Some((_, count)) => *count += 1,
            None => self.gaps.push((gap.cause, 1)),
        }
    }

    fn settle(&mut self, timeline: &Timeline) {
        self.extent = timeline.extent.within(self.range);
        self.is_timed = timeline.is_timed;
        self.ongoing.clear();
        self.thread_modes.clear();
        for (core, ongoing) in (0..).map(CoreId).zip(&timeline.ongoing) {
            if let Some(task) = ongoing.task {
                self.ongoing.push((task, ongoing.span.within(self.range).len()));
            }
            self.thread_modes.extend(timeline.tasks.handler(core, Exception::THREAD));
        }
        self.forget_thread_runs();
        if timeline.is_finished {
            self.note_silences(self.extent.end);
        }
    }
}
