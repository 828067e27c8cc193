//! Per-task figures, gathered as the runs go by.

use swoscope_decoder::{Cycles, GapCause};

use super::Distribution;
use crate::timeline::{
    Certainty, Gap, Metric, Nesting, Preemption, Run, Sink, Span, TaskId, TaskKind,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TaskStatistics {
    pub(crate) measured_runs: u64,
    /// All other runs, the bounded ones included.
    pub(crate) unmeasured_runs: u64,
    pub(crate) bounded_runs: u64,
    pub(crate) preemptions: u64,
    busy: Cycles,
    distributions: [Distribution; Metric::ALL.len()],
    previous: Option<Run>,
}

impl TaskStatistics {
    pub(crate) fn distribution(&self, metric: Metric) -> &Distribution {
        &self.distributions[metric as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Statistics {
    tasks: Vec<TaskStatistics>,
    /// The part of the trace that the figures are about.
    extent: Span,
    is_timed: bool,
    /// Who has had the core since the last change of context, and for how long.
    current: Option<(TaskId, Cycles)>,
    lost: Cycles,
    /// The number of gaps of each cause.
    pub(crate) gaps: Vec<(GapCause, u64)>,
}

impl Statistics {
    pub(crate) fn task(&self, task: TaskId) -> &TaskStatistics {
        &self.tasks[task.index()]
    }

    pub(crate) fn duration(&self) -> Option<Cycles> {
        self.is_timed.then(|| self.extent.len())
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
        let ongoing = self.current.filter(|&(running, _)| running == task).map(|(_, time)| time);
        let busy = self.task(task).busy + ongoing.unwrap_or_default();
        Some((busy.0 as f64 / observed.0 as f64).min(1.0))
    }
}

impl Sink for Statistics {
    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        let task = task.slot(&mut self.tasks);
        let certainty = run.certainty();
        task.measured_runs += u64::from(certainty == Certainty::Measured);
        task.bounded_runs += u64::from(certainty == Certainty::Bounded);
        task.unmeasured_runs += u64::from(certainty != Certainty::Measured && !run.continues);
        for metric in Metric::ALL {
            // A period needs only its two starts to be exact.
            if (certainty == Certainty::Measured || metric == Metric::Period)
                && let Some(value) =
                    run.measure(metric, task.previous.as_ref()).and_then(|b| b.exact())
            {
                task.distributions[metric as usize].add(value);
            }
        }
        task.previous = Some(*run);
    }

    #[inline]
    fn preemption(&mut self, victim: TaskId, preemption: &Preemption) {
        victim.slot(&mut self.tasks).preemptions += u64::from(preemption.counts);
    }

    #[inline]
    fn busy(&mut self, task: TaskId, span: Span) {
        task.slot(&mut self.tasks).busy += span.len();
    }

    fn gap(&mut self, gap: &Gap) {
        self.lost += gap.span.len();
        match self.gaps.iter_mut().find(|(cause, _)| *cause == gap.cause) {
            Some((_, count)) => *count += 1,
            None => self.gaps.push((gap.cause, 1)),
        }
    }

    fn settle(&mut self, nesting: &Nesting) {
        (self.extent, self.is_timed) = (nesting.extent(), nesting.is_timed());
        let (running, span) = nesting.current();
        self.current = running.map(|task| (task, span.len()));
        for id in nesting.tasks.ids() {
            let task = id.slot(&mut self.tasks);
            // Thread mode is never activated, so it has a load but no runs.
            if nesting.tasks[id].kind == TaskKind::Thread {
                (task.unmeasured_runs, task.preemptions) = (0, 0);
            }
        }
    }
}
