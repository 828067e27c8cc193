//! Splits a run's response time into parts that add up exactly.

use std::cmp::Reverse;

use swoscope_decoder::Cycles;

use crate::model::{Preemption, Run, RunId, Span, TaskId, TaskKind, Tasks};
use crate::storage::DetailStore;

/// The most that pending and entering an interrupt costs the code below it. A lower task that
/// keeps the core for longer is holding the run up.
pub(super) const ENTRY_CYCLES: Cycles = Cycles(200);
/// A wait with more starts of one task than this in it is far longer than their slack.
const MAX_STARTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A task that is at least as urgent had the core.
    Behind,
    /// A lower task held this lock.
    Locked(TaskId),
    /// A lower task kept the core, in a critical section or a lock that is not marked.
    Masked,
    /// A lower thread had the core, or a handler or the kernel did on top of that.
    Unswitched,
    /// It ran while a thread was blocked.
    Ran,
    /// It ran in the middle of a step of a chain.
    Meanwhile,
    /// The core entering the interrupt, or the dispatcher finding the task.
    Entry,
    /// The stream does not say who had the core.
    Unknown,
    /// Interrupts, which were not traced, or the executor did.
    Untraced,
    Preempted {
        times: usize,
    },
    Own,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub(crate) cause: Cause,
    pub(crate) cycles: Cycles,
    /// Who had the core, and the run to look at: for a lock, the stretch for which it was held.
    pub(crate) culprit: Option<(TaskId, RunId)>,
}

impl Part {
    /// Whether a task waited for a lower one.
    pub(crate) fn is_inversion(&self) -> bool {
        matches!(self.cause, Cause::Locked(_) | Cause::Masked)
    }

    /// What it is, in a few words.
    pub(crate) fn label(&self, tasks: &Tasks) -> String {
        let culprit = self.culprit.map_or("", |(task, _)| &tasks[task].name);
        let is_hosted =
            self.culprit.is_some_and(|(task, _)| tasks[task].kind == TaskKind::Software);
        match self.cause {
            Cause::Behind => format!("Waited behind {culprit}"),
            Cause::Locked(lock) => format!("Blocked by {culprit} ({})", tasks[lock].name),
            Cause::Masked => format!("Blocked by {culprit}"),
            Cause::Unswitched => format!("Until the switch from {culprit}"),
            Cause::Ran => culprit.into(),
            Cause::Meanwhile => format!("Gave way to {culprit}"),
            Cause::Untraced => "Interrupts or the executor".into(),
            Cause::Entry => "Entry and dispatch".into(),
            Cause::Unknown => "Unknown context".into(),
            Cause::Preempted { .. } if is_hosted => format!("Ran {culprit}"),
            Cause::Preempted { times: 1 } => format!("Preempted by {culprit}"),
            Cause::Preempted { times } => format!("Preempted by {culprit} ×{times}"),
            Cause::Own => "Own execution".into(),
        }
    }
}

/// The wait, the preemptions and the run's own execution, each group with its largest part first.
/// Late timestamps are taken as stamped.
pub(crate) fn explain(store: &DetailStore, tasks: &Tasks, id: RunId, run: &Run) -> Vec<Part> {
    if tasks[id.task].kind.is_condition() {
        return who_ran(store, tasks, id.task, run.span);
    }
    let mut parts = match run.ready {
        Some(ready) => explain_wait(store, tasks, id.task, Span::new(ready.at, run.span.start)),
        None => Vec::new(),
    };
    parts.extend(preemptors(store, id.task, run.span));
    let own = store.track(id.task).busy(run.span);
    parts.push(Part { cause: Cause::Own, cycles: own, culprit: Some((id.task, id)) });
    parts
}

/// The run of a wait's track that ended when `thread` became ready for `run`.
pub(crate) fn wait_before(
    store: &DetailStore,
    tasks: &Tasks,
    thread: TaskId,
    run: &Run,
) -> Option<(RunId, Run)> {
    let woken = run.ready?.at;
    let mut waits = tasks.ids().filter(|&id| tasks[id].kind == TaskKind::Wait);
    waits.find_map(|task| {
        let wait = store.run(RunId { task, at: woken }).filter(|wait| wait.span.end == woken)?;
        let is_its = tasks[tasks[task].host?].name == tasks[thread].name;
        is_its.then_some((RunId { task, at: wait.span.start }, wait))
    })
}

/// On the core of `track`.
pub(crate) fn who_ran(store: &DetailStore, tasks: &Tasks, track: TaskId, span: Span) -> Vec<Part> {
    let ran = |other: TaskId| Part {
        cause: Cause::Ran,
        cycles: store.track(other).busy(span),
        culprit: store.longest(other, span).map(|run| (other, run)),
    };
    let mut parts: Vec<_> = rivals(tasks, track).map(ran).collect();
    parts.retain(|part| part.cycles.0 > 0);
    parts.sort_by_key(|part| Reverse(part.cycles));
    parts
}

/// All that can have the core that `task` is on.
fn rivals(tasks: &Tasks, task: TaskId) -> impl Iterator<Item = TaskId> {
    tasks.ids().filter(move |&id| !tasks[id].kind.is_region() && tasks[id].core == tasks[task].core)
}

/// One part for each task that preempted a run, with its longest preemption as the culprit.
fn preemptors(store: &DetailStore, victim: TaskId, run: Span) -> Vec<Part> {
    struct Preemptor {
        task: TaskId,
        times: usize,
        cycles: Cycles,
        longest: Span,
    }

    let preemptions = &store.track(victim).preemptions;
    let mut found: Vec<Preemptor> = Vec::new();
    for Preemption { span, by, .. } in preemptions.rows(preemptions.starting_in(run)) {
        let Some(known) = found.iter_mut().find(|known| known.task == by) else {
            found.push(Preemptor { task: by, times: 1, cycles: span.len(), longest: span });
            continue;
        };
        known.times += 1;
        known.cycles += span.len();
        if span.len() >= known.longest.len() {
            known.longest = span;
        }
    }
    found.sort_by_key(|preemptor| Reverse(preemptor.cycles));
    let parts = found.into_iter().map(|Preemptor { task, times, cycles, longest }| Part {
        cause: Cause::Preempted { times },
        cycles,
        culprit: Some((task, RunId { task, at: longest.start })),
    });
    parts.collect()
}

/// Whether `lock` is one that a lower task holds, and that `task` has to wait for.
pub(super) fn keeps_out(tasks: &Tasks, lock: TaskId, task: TaskId) -> bool {
    let level = tasks[task].priority.or(tasks[task].thread.as_ref().map(|_| 0));
    tasks[lock].kind == TaskKind::Lock
        && tasks[lock].core == tasks[task].core
        && tasks[lock].host.is_some_and(|holder| tasks.is_less_urgent(holder, task))
        && tasks[lock].priority.zip(level).is_none_or(|(ceiling, ours)| ceiling >= ours)
}

/// Who had the core while `task` was ready, the largest part first.
pub(crate) fn explain_wait(
    store: &DetailStore,
    tasks: &Tasks,
    task: TaskId,
    wait: Span,
) -> Vec<Part> {
    let run_of = |task: TaskId| store.longest(task, wait);
    // A start that was stamped late makes whoever ran before it seem to have run on.
    let starts = tasks.ids().flat_map(|id| {
        let runs = &store.track(id).runs;
        runs.rows(runs.starting_in(Span::new(wait.start, wait.end + Cycles(1)))).take(MAX_STARTS)
    });
    let allowance = ENTRY_CYCLES + starts.filter_map(|run| run.start.slack()).sum();
    let mut parts = Vec::new();
    let mut entry = Cycles::ZERO;
    for other in rivals(tasks, task) {
        let mut busy = store.track(other).busy(wait);
        let is_lower = tasks.is_less_urgent(other, task);
        let blocks =
            |&lock: &TaskId| tasks[lock].host == Some(other) && keeps_out(tasks, lock, task);
        for lock in tasks.ids().filter(blocks) {
            // Locks nest, and a cycle is put down to only one.
            let cycles = store.track(lock).busy(wait).min(busy);
            parts.push(Part {
                cause: Cause::Locked(lock),
                cycles,
                culprit: run_of(lock).map(|run| (other, run)),
            });
            busy = busy - cycles;
        }
        let is_overhead = tasks[other].kind == TaskKind::Dispatcher
            && tasks.ids().any(|id| tasks[id].host == Some(other));
        if busy <= allowance && (is_lower || is_overhead) {
            entry += busy;
        } else {
            let cause = match (is_lower, tasks[task].kind.is_kernel_thread()) {
                (true, true) => Cause::Unswitched,
                (true, false) => Cause::Masked,
                (false, _) => Cause::Behind,
            };
            parts.push(Part {
                cause,
                cycles: busy,
                culprit: run_of(other).map(|run| (other, run)),
            });
        }
    }
    parts.push(Part { cause: Cause::Unknown, cycles: store.unknown.covered(wait), culprit: None });
    // Where interrupts are not traced, nobody has the core between two tasks.
    let untraced = wait.len() - parts.iter().map(|part| part.cycles).sum() - entry;
    if store.untraced.handlers.covered(wait).0 > 0 {
        parts.push(Part { cause: Cause::Untraced, cycles: untraced, culprit: None });
    }
    parts.sort_by_key(|part| Reverse(part.cycles));
    parts.push(Part { cause: Cause::Entry, cycles: entry, culprit: None });
    parts.retain(|part| part.cycles.0 > 0);
    parts
}
