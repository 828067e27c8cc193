//! What the analysis needs of a trace beside its statistics, gathered in one pass.

use std::collections::{BTreeMap, VecDeque};

use swoscope_decoder::Cycles;

use super::arrivals::Arrivals;
use super::system::HANDLER_CYCLES;
use crate::analysis::Witness;
use crate::analysis::activations::{Activation, Activations};
use crate::analysis::explain::keeps_out;
use crate::ingest::Sink;
use crate::model::{Gap, Hold, Metric, Run, Span, TaskId, TaskKind, Tasks, Timeline};
use crate::storage::Question;

/// Of a wait that began before so many changes of context, the start is not looked into.
const MAX_HISTORY: usize = 4096;
/// A release is looked for so many changes of context before a start.
const MAX_STEPS_BACK: usize = 64;

/// Of one task's activations.
#[derive(Clone, Debug, Default)]
pub(super) struct Observed {
    pub(super) has_measured_run: bool,
    /// The most that each was proved to be.
    pub(super) execution: Cycles,
    /// Of a dispatcher's runs in which a task of its own was seen. In the others, marks may have been off.
    pub(super) dispatching: Cycles,
    pub(super) response: Option<Witness>,
    pub(super) elapsed: Option<Witness>,
    pub(super) arrivals: Arrivals,
    /// The longest that each less urgent task kept the core from it, under no lock that is marked.
    pub(super) held_up_by: BTreeMap<TaskId, Cycles>,
}

/// Who had a core, or a lock, in order of time.
#[derive(Clone, Debug, Default)]
struct History(VecDeque<(TaskId, Span)>);

impl History {
    fn within(&self, span: Span) -> impl DoubleEndedIterator<Item = (TaskId, Span)> {
        let from = self.0.partition_point(|(_, turn)| turn.end <= span.start);
        let to = self.0.partition_point(|(_, turn)| turn.start < span.end);
        self.0.range(from..to.max(from)).map(move |&(task, turn)| (task, turn.within(span)))
    }

    fn forget_oldest(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(MAX_HISTORY));
    }
}

#[derive(Clone, Debug, Default)]
struct CoreHistory {
    owners: History,
    locks: History,
}

impl CoreHistory {
    /// The turns in `span` in which a lock kept `task` out.
    fn locked(&self, task: TaskId, span: Span, tasks: &Tasks) -> impl Iterator<Item = Span> {
        self.locks
            .within(span)
            .filter(move |&(lock, _)| keeps_out(tasks, lock, task))
            .map(|(_, turn)| turn)
    }

    /// Since when `task` could not have had the core.
    fn earliest_release(&self, task: TaskId, start: Cycles, tasks: &Tasks) -> Cycles {
        let mut since = start;
        for (owner, turn) in
            self.owners.within(Span::new(Cycles::ZERO, start)).rev().take(MAX_STEPS_BACK)
        {
            let keeps_it_out = !tasks.is_less_urgent(owner, task)
                || turn.len() <= HANDLER_CYCLES
                || self.locked(task, turn, tasks).next().is_some();
            if turn.end + HANDLER_CYCLES < since || !keeps_it_out {
                break;
            }
            since = turn.start;
        }
        since
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Observations {
    /// Only what starts in here counts.
    range: Span,
    activations: Activations,
    /// These three wait for the end of the batch.
    turns: Vec<(TaskId, Span)>,
    waits: Vec<(TaskId, Hold)>,
    breaks: VecDeque<Cycles>,
    cores: Vec<CoreHistory>,
    tasks: Vec<Observed>,
    /// By the track of a wait and the holder, the longest that that ran while the other waited.
    pub(super) holds: BTreeMap<(TaskId, TaskId), Cycles>,
}

impl Observations {
    pub(crate) fn of_range(range: Span) -> Self {
        Self {
            range,
            activations: Activations::default(),
            turns: Vec::new(),
            waits: Vec::new(),
            breaks: VecDeque::new(),
            cores: Vec::new(),
            tasks: Vec::new(),
            holds: BTreeMap::new(),
        }
    }

    pub(super) fn of(&self, task: TaskId) -> Option<&Observed> {
        self.tasks.get(task.index())
    }

    fn add(&mut self, Activation { task, run, .. }: Activation, tasks: &Tasks) {
        let own = task.slot(&mut self.tasks);
        let proved = |metric| {
            run.evidence(metric, None)
                .map(|bounds| Witness { value: bounds.least, at: run.span.start })
        };
        own.has_measured_run |= run.value(Metric::Execution, None).is_some();
        own.execution = own.execution.max(proved(Metric::Execution).unwrap_or_default().value);
        own.response = own.response.max(proved(Metric::Response));
        own.elapsed = own.elapsed.max(proved(Metric::Elapsed));
        if run.continues || !tasks[task].kind.is_task() {
            return;
        }
        let Some(start) = run.start_bounds() else {
            return;
        };

        let history = &self.cores[tasks[task].core.index()];
        if tasks[task].serves_marked
            && history.owners.within(run.span).any(|(owner, _)| tasks[owner].host == Some(task))
        {
            own.dispatching =
                own.dispatching.max(run.value(Metric::Execution, None).unwrap_or_default());
        }
        let release = match run.ready {
            Some(ready) => Span::new(ready.at - ready.slack, ready.at),
            None => Span::new(
                history.earliest_release(task, start.most, tasks).min(start.least),
                start.most,
            ),
        };
        let breaks_before = self.breaks.partition_point(|&at| at <= run.span.start);
        own.arrivals.add(&run, release, breaks_before.checked_sub(1).map(|last| self.breaks[last]));

        let Some(ready) = run.ready else { return };
        let mut held_up: BTreeMap<TaskId, Cycles> = BTreeMap::new();
        for (owner, turn) in history.owners.within(Span::new(ready.at, start.least)) {
            if tasks.is_less_urgent(owner, task) {
                *held_up.entry(owner).or_default() +=
                    turn.len() - history.locked(task, turn, tasks).map(Span::len).sum();
            }
        }
        for (owner, cycles) in held_up {
            let longest = own.held_up_by.entry(owner).or_default();
            *longest = cycles.max(*longest);
        }
    }

    fn add_hold(&mut self, wait: TaskId, Hold { span, by }: Hold, tasks: &Tasks) {
        let owners = &self.cores[tasks[by].core.index()].owners;
        // The holder's last turn can still be under way.
        let others: Cycles =
            owners.within(span).filter(|&(owner, _)| owner != by).map(|(_, turn)| turn.len()).sum();
        let longest = self.holds.entry((wait, by)).or_default();
        *longest = (span.len() - others).max(*longest);
    }
}

impl Sink for Observations {
    fn restrict(&mut self, range: Span) {
        self.range = range;
    }

    fn run(&mut self, task: TaskId, run: &Run) {
        self.activations.run(task, run);
    }

    fn busy(&mut self, task: TaskId, span: Span) {
        self.turns.push((task, span));
    }

    fn hold(&mut self, wait: TaskId, hold: &Hold) {
        if self.range.contains(hold.span.start) {
            self.waits.push((wait, *hold));
        }
    }

    fn gap(&mut self, gap: &Gap) {
        self.activations.loss(gap.span.start);
        if gap.cause.loses_time() {
            self.breaks.push_back(gap.span.end);
        }
    }

    fn trace_stops(&mut self, at: Cycles) {
        self.activations.loss(at);
    }

    fn settle(&mut self, timeline: &Timeline) {
        let tasks = &timeline.tasks;
        self.cores.resize(tasks.cores().len(), CoreHistory::default());
        for (task, turn) in self.turns.drain(..) {
            let core = &mut self.cores[tasks[task].core.index()];
            match tasks[task].kind {
                TaskKind::Lock => core.locks.0.push_back((task, turn)),
                kind if kind.is_region() => {}
                _ => core.owners.0.push_back((task, turn)),
            }
        }
        for activation in self.activations.settle(timeline) {
            if self.range.contains(activation.run.span.start) {
                self.add(activation, tasks);
            }
        }
        for (wait, hold) in std::mem::take(&mut self.waits) {
            self.add_hold(wait, hold, tasks);
        }
        for core in &mut self.cores {
            core.owners.forget_oldest();
            core.locks.forget_oldest();
        }
        self.breaks.drain(..self.breaks.len().saturating_sub(MAX_HISTORY));
    }
}

impl Question for Observations {
    type Value = Self;

    fn range(&self) -> Span {
        self.range
    }

    fn answer(self) -> Self {
        self
    }
}
