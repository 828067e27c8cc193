//! Per-task figures, gathered as the runs go by.

mod evidence;
mod load;
mod polls;
mod shares;
mod task;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use swoscope_decoder::{Access, Cycles, Exception, GapCause};

pub(crate) use self::evidence::{Evidence, Witness};
use self::load::CoreTime;
pub(crate) use self::polls::Estimate;
use self::polls::Polls;
use self::task::Loss;
pub(crate) use self::task::{CutRuns, Intrusion, TaskStatistics};
use super::{AccessSummary, Contention, Profile};
use crate::base::text::percent;
use crate::ingest::Sink;
use crate::model::{
    Aspect, Bounds, ByAspect, CoreId, Figure, Gap, Hold, Metric, Preemption, Run, Sample, Share,
    SignalId, SignalOrigin, Signals, Span, TaskId, Timeline, Unclear,
};
use crate::storage::Question;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Statistics {
    /// Only what starts in here is counted. Set it before the first event.
    pub(crate) range: Span,
    tasks: Vec<TaskStatistics>,
    /// The part of the trace that the figures are about.
    extent: Span,
    is_timed: bool,
    /// Timestamps stop for a part of it, as on a link that is too full to send any.
    pub(super) is_partly_untimed: bool,
    /// Up to each core's last change of context.
    finished_time: CoreTime,
    /// Up to the end of the extent.
    time: CoreTime,
    /// For how long a core was seen to be anybody's, as stamped.
    stamped: Cycles,
    lost: Cycles,
    lost_in_breaks: Cycles,
    polls: Polls,
    /// By task, what has to be traced for it to be seen.
    aspects: Vec<Aspect>,
    last_gap_end: Option<Cycles>,
    /// In the range or before it.
    last_loss: Loss,
    last_break_end: Cycles,
    /// The number of gaps of each cause.
    pub(crate) gaps: Vec<(GapCause, u64)>,
    pub(crate) accesses: BTreeMap<SignalId, AccessSummary>,
    pub(crate) contentions: Vec<Contention>,
    has_reads: bool,
    thread_modes: Vec<TaskId>,
    /// Those that run marked tasks.
    dispatchers: Vec<TaskId>,
    /// Dispatchers that the source shows only by their tasks.
    unseen_dispatchers: Vec<TaskId>,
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
            is_partly_untimed: false,
            finished_time: CoreTime::default(),
            time: CoreTime::default(),
            stamped: Cycles::ZERO,
            lost: Cycles::ZERO,
            lost_in_breaks: Cycles::ZERO,
            polls: Polls::default(),
            aspects: Vec::new(),
            last_gap_end: None,
            last_loss: Loss::None,
            last_break_end: Cycles::ZERO,
            gaps: Vec::new(),
            accesses: BTreeMap::new(),
            contentions: Vec::new(),
            has_reads: false,
            thread_modes: Vec::new(),
            dispatchers: Vec::new(),
            unseen_dispatchers: Vec::new(),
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

    pub(crate) fn break_count(&self) -> u64 {
        self.gaps.iter().filter(|(cause, _)| cause.loses_time()).map(|(_, count)| count).sum()
    }

    /// The part of them that is on the axis.
    pub(crate) fn time_in_breaks(&self) -> Cycles {
        self.lost_in_breaks
    }

    pub(crate) fn share_in_other_gaps(&self) -> f64 {
        Share::of(self.lost - self.lost_in_breaks, self.extent.len().max(Cycles(1))).0
    }

    /// Whether the trace is longer than its axis by an unknown time.
    pub(crate) fn is_time_missing(&self) -> bool {
        self.is_partly_untimed || self.gaps.iter().any(|(cause, _)| cause.loses_time())
    }

    /// Loss strikes in bursts, as worst cases do.
    pub(crate) fn may_hide_worse(&self, task: TaskId) -> bool {
        self.may_hide_runs(task) || self.is_partly_untimed || self.task(task).bounded_runs > 0
    }

    fn may_hide_runs(&self, task: TaskId) -> bool {
        !self.gaps.is_empty() || self.time.untraced[self.aspect_of(task)].0 > 0
    }

    fn aspect_of(&self, task: TaskId) -> Aspect {
        self.aspects.get(task.index()).copied().unwrap_or(Aspect::Handlers)
    }

    /// The shares of the axis in which each aspect was not traced.
    pub(crate) fn untraced(&self) -> ByAspect<Share> {
        let whole = self.extent.len().max(Cycles(1));
        ByAspect::from_fn(|aspect| Share::of(self.time.untraced[aspect], whole))
    }

    /// What the greatest of a task's measured values says of all its runs.
    pub(crate) fn worst(&self, task: TaskId, measured_max: Cycles) -> Figure<Cycles> {
        if self.may_hide_worse(task) {
            Figure::AtLeast(measured_max)
        } else {
            Figure::Exact(measured_max)
        }
    }

    /// Of the greatest value of `metric` in all runs, those that gaps hide included.
    pub(crate) fn max_bounds(&self, task: TaskId, metric: Metric) -> Option<Bounds> {
        let numbers = self.task(task);
        let evidence = numbers.evidence(metric);
        let least = evidence.max_at_least?.value;
        let seen = evidence.max_at_most?.value.max(least);
        let hidden = match metric {
            _ if self.is_time_missing() => Cycles::MAX,
            _ if !self.may_hide_runs(task) => Cycles::ZERO,
            Metric::Latency | Metric::Response => self.extent.len(),
            // Two periods differ by no more than the longer.
            Metric::Jitter => self.max_bounds(task, Metric::Period).unwrap_or(Bounds::UNKNOWN).most,
            // A run ends before its task starts again.
            Metric::Period | Metric::Execution | Metric::Elapsed => {
                numbers.longest_blind(self.extent)
            }
        };
        Some(Bounds { least, most: seen.max(hidden) })
    }

    /// Finding a lost update takes the reads as well as the writes.
    pub(crate) fn checks_races(&self, signals: &Signals, signal: SignalId) -> bool {
        let has_both =
            |summary: &AccessSummary| !summary.readers.is_empty() && !summary.writers.is_empty();
        signals[signal].sees_both || self.accesses.get(&signal).is_some_and(has_both)
    }

    pub(crate) fn lost_updates(&self, signals: &Signals, signal: SignalId) -> Figure<u64> {
        let summary = self.accesses.get(&signal);
        let may_be_missing = !self.checks_races(signals, signal)
            || !self.gaps.is_empty()
            || summary.is_some_and(AccessSummary::may_hide_races);
        Figure::seen(summary.map_or(0, |summary| summary.lost_update_count), may_be_missing)
    }

    /// The share of the trace that lies outside gaps.
    pub(crate) fn observed(&self) -> Figure<Share> {
        let share = Share(self.observed_share());
        if self.is_time_missing() {
            Figure::between(Share(0.0), share)
        } else {
            Figure::Exact(share)
        }
    }

    /// For the start of a sentence that says that it is little.
    pub(super) fn observed_in_words(&self) -> String {
        let opening = if self.is_time_missing() { "At most" } else { "Only" };
        let share = percent(self.observed_share());
        share
            .strip_prefix('<')
            .map_or(format!("{opening} {share}"), |least| format!("Less than {least}"))
    }

    pub(crate) fn unobserved(&self) -> Figure<Share> {
        Figure::seen(Share(1.0 - self.observed_share()), self.is_time_missing())
    }

    /// The share of the axis that lies outside gaps. Time lost in transport is not on the axis.
    pub(crate) fn observed_share(&self) -> f64 {
        match self.extent.len() {
            Cycles::ZERO => f64::from(u8::from(self.gaps.is_empty())),
            all => (all - self.lost).0 as f64 / all.0 as f64,
        }
    }

    /// Whether it was traced at all, without which its runs are not zero but unknown.
    pub(crate) fn counts_runs(&self, task: TaskId) -> bool {
        self.untraced()[self.aspect_of(task)] < Share::ALL
    }

    pub(crate) fn has_only_threads(&self) -> bool {
        !self.aspects.is_empty() && self.aspects.iter().all(|&aspect| aspect == Aspect::Threads)
    }

    /// `None` where none was seen, and the task was traced without interrupts.
    pub(crate) fn preemptions(&self, task: TaskId) -> Option<u64> {
        let count = self.task(task).preemptions();
        let would_show =
            self.aspect_of(task) == Aspect::Handlers || self.time.untraced.handlers.0 == 0;
        (count > 0 || would_show).then_some(count)
    }

    /// Thread mode is never activated, so it has a load but no runs.
    fn forget_what_was_not_seen(&mut self) {
        for thread in &self.thread_modes {
            *thread.slot(&mut self.tasks) = TaskStatistics::default();
        }
        for dispatcher in &self.unseen_dispatchers {
            dispatcher.slot(&mut self.tasks).forget_execution();
        }
    }

    /// Notes the silence of each task that has started since the last gap.
    fn note_silences(&mut self, until: Cycles) {
        for task in &mut self.tasks {
            let is_unbroken =
                task.past.is_some_and(|past| self.last_gap_end.is_none_or(|end| end <= past.start));
            if is_unbroken && !task.awaits_cut_run {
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
        self.forget_what_was_not_seen();
        self
    }
}

impl Sink for Statistics {
    fn restrict(&mut self, range: Span) {
        self.range = range;
    }

    #[inline]
    fn sample(&mut self, signal: SignalId, origin: SignalOrigin, sample: &Sample) {
        match origin {
            _ if !self.range.contains(sample.at) => {}
            SignalOrigin::Watch(_) => {
                self.has_reads |= sample.access == Some(Access::Read);
                self.accesses.entry(signal).or_default().add(sample);
            }
            SignalOrigin::Pc => self.profile.add(sample),
            _ => {}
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
            task.slot(&mut self.tasks).awaits_cut_run = false;
            return;
        }
        let loss =
            if run.span.start < self.last_break_end { Loss::AroundIt } else { self.last_loss };
        task.slot(&mut self.tasks).add(run, loss);
    }

    #[inline(always)]
    fn preemption(&mut self, victim: TaskId, preemption: &Preemption, above: &Run) {
        let counts = preemption.counts && !self.thread_modes.contains(&victim);
        if counts && self.range.contains(preemption.span.start) {
            victim.slot(&mut self.tasks).add_preemption(preemption, above);
        }
    }

    #[inline]
    fn busy(&mut self, task: TaskId, span: Span) {
        self.finished_time.task_mut(task).stamped += span.within(self.range).len();
    }

    fn unproved(&mut self, task: TaskId, span: Span) {
        self.finished_time.task_mut(task).unproved += span.within(self.range).len();
    }

    fn unclear(&mut self, unclear: &Unclear) {
        self.finished_time.add_unclear(unclear, self.range);
    }

    fn hold(&mut self, wait: TaskId, hold: &Hold) {
        if self.range.contains(hold.span.start) {
            Contention::add(&mut self.contentions, wait, hold);
        }
    }

    fn cut_off(&mut self, task: TaskId) {
        task.slot(&mut self.tasks).awaits_cut_run = true;
    }

    fn trace_stops(&mut self, at: Cycles) {
        self.last_loss = self.last_loss.max(Loss::OfEvents);
        self.last_gap_end = self.last_gap_end.max(Some(at + Cycles(1)));
    }

    fn untraced(&mut self, aspect: Aspect, span: Span) {
        self.finished_time.add_untraced(aspect, span, self.range);
    }

    fn polled(&mut self, task: TaskId, span: Span) {
        if self.range.contains(span.end) {
            self.polls.add(task);
        }
    }

    fn gap(&mut self, gap: &Gap) {
        self.last_loss = if gap.cause.loses_time() { Loss::OfTime } else { Loss::OfEvents };
        for task in &mut self.tasks {
            task.note_loss(self.last_loss);
        }
        if !self.covers(gap) {
            return;
        }
        self.note_silences(gap.span.start);
        self.last_gap_end = self.last_gap_end.max(Some(gap.span.end));
        if gap.cause.loses_time() {
            self.last_break_end = gap.span.end + Cycles(1);
            self.lost_in_breaks += gap.span.within(self.range).len();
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
        self.is_partly_untimed = timeline.is_timed
            && timeline.untimed.is_some_and(|untimed| !untimed.within(self.range).is_empty());
        self.time.clone_from(&self.finished_time);
        self.thread_modes.clear();
        for (core, ongoing) in (0..).map(CoreId).zip(&timeline.ongoing) {
            self.time.add_ongoing(ongoing, self.range);
            self.thread_modes.extend(timeline.tasks.handler(core, Exception::THREAD));
        }
        let tasks = &timeline.tasks;
        self.aspects.clear();
        self.aspects.extend(tasks.ids().map(|id| Aspect::of(tasks[id].kind)));
        let owners = tasks.ids().filter(|&id| !tasks[id].kind.is_region());
        let stamped: Cycles = owners.map(|id| self.time.task(id).stamped).sum();
        self.stamped = Cycles(stamped.0 / timeline.ongoing.len().max(1) as u64);
        self.dispatchers = tasks.ids().filter(|&id| tasks[id].serves_marked).collect();
        if !timeline.source.sees.every_handler {
            self.unseen_dispatchers.clone_from(&self.dispatchers);
        }
        self.forget_what_was_not_seen();
        if timeline.is_finished {
            self.note_silences(self.extent.end);
        }
    }
}
