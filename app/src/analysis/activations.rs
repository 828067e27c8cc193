//! Joins a thread's slices into activations, each from being woken to blocking again.
//!
//! A wait for a mutex is a part of an activation. Where waits are not traced, a thread has blocked
//! once a less urgent one runs. Any other task's run is an activation as it is.

use swoscope_decoder::Cycles;

use crate::model::{Edge, Run, Span, TaskId, TaskKind, Tasks, Timeline};

#[derive(Clone, Copy, Debug)]
pub(super) struct Activation {
    pub(super) task: TaskId,
    pub(super) run: Run,
    /// Of its end, among all that has been told.
    pub(super) order: Order,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order(u64);

#[derive(Clone, Copy, Debug)]
enum Told {
    Run(Activation),
    Loss(Cycles),
}

#[derive(Clone, Copy, Debug, Default)]
struct Thread {
    open: Option<Activation>,
    /// Its latest slice since the last loss.
    slice: Option<Span>,
    /// What it has waited for since that slice is a mutex.
    wants_mutex: bool,
    /// It can run ahead of more urgent ones.
    inherits: bool,
    has_waits: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Activations {
    /// They wait for the end of the batch, when their tasks' kinds are known.
    told: Vec<Told>,
    order: Order,
    threads: Vec<Thread>,
    lost_at: Cycles,
}

impl Activations {
    pub(super) fn next_order(&mut self) -> Order {
        self.order.0 += 1;
        self.order
    }

    pub(super) fn run(&mut self, task: TaskId, run: &Run) {
        let order = self.next_order();
        self.told.push(Told::Run(Activation { task, run: *run, order }));
    }

    pub(super) fn loss(&mut self, at: Cycles) {
        self.told.push(Told::Loss(at));
    }

    /// Those that have ended, each task's in order.
    pub(super) fn settle(&mut self, timeline: &Timeline) -> Vec<Activation> {
        let tasks = &timeline.tasks;
        self.threads.resize(tasks.ids().count(), Thread::default());
        for (id, host) in tasks.ids().filter_map(|id| Some((id, tasks.region_host(id)?))) {
            self.threads[host.index()].inherits |= tasks[id].kind == TaskKind::Inheritance;
            self.threads[host.index()].has_waits |= tasks[id].kind == TaskKind::Wait;
        }
        let mut ended = Vec::new();
        for told in std::mem::take(&mut self.told) {
            match told {
                Told::Run(slice) if tasks[slice.task].kind.is_kernel_thread() => {
                    self.add_slice(slice, tasks, &mut ended)
                }
                Told::Run(activation) => {
                    self.note_wait(activation.task, tasks);
                    ended.push(activation);
                }
                Told::Loss(at) => self.forget(at, tasks, &mut ended),
            }
        }
        for open in &timeline.open_runs {
            self.note_wait(open.task, tasks);
        }
        for id in tasks.ids() {
            if self.threads[id.index()].open.is_some() && self.has_blocked(id, tasks) {
                ended.extend(self.threads[id.index()].open.take());
            }
        }
        if timeline.is_finished {
            self.forget(timeline.extent.end, tasks, &mut ended);
        }
        ended
    }

    fn note_wait(&mut self, wait: TaskId, tasks: &Tasks) {
        let (TaskKind::Wait, Some(host)) = (tasks[wait].kind, tasks[wait].host) else {
            return;
        };
        self.threads[host.index()].wants_mutex = tasks[wait].mutex.is_some();
    }

    /// Whether a less urgent thread has run since its last slice, for any reason but a mutex.
    fn has_blocked(&self, id: TaskId, tasks: &Tasks) -> bool {
        let own = &self.threads[id.index()];
        let since = own.slice.map_or(self.lost_at, |slice| slice.end);
        let shows_it = |(other, thread): (TaskId, &Thread)| {
            thread.slice.is_some_and(|slice| slice.start >= since)
                && !thread.inherits
                && other != id
                && tasks[other].core == tasks[id].core
                && tasks.is_less_urgent(other, id)
        };
        !own.wants_mutex && tasks.ids().zip(&self.threads).any(shows_it)
    }

    fn add_slice(&mut self, mut slice: Activation, tasks: &Tasks, ended: &mut Vec<Activation>) {
        let (id, span) = (slice.task, slice.run.span);
        let thread = self.threads[id.index()];
        let is_new =
            (slice.run.ready.is_some() && !thread.wants_mutex) || self.has_blocked(id, tasks);
        let open = self.threads[id.index()].open.take();
        if span.start >= self.lost_at {
            self.threads[id.index()] =
                Thread { open: None, slice: Some(span), wants_mutex: false, ..thread };
        }
        // With no priority and no waits, nothing tells a preemption from the end of its work.
        if !thread.has_waits && tasks.urgency(id).is_none() {
            return ended.extend(open.into_iter().chain([slice]));
        }
        let mut activation = match open {
            Some(open) if !is_new => joined(open, slice),
            _ => {
                ended.extend(open);
                if !is_new {
                    slice.run =
                        Run { start: Edge::Open, continues: true, ready: None, ..slice.run };
                }
                slice
            }
        };
        // A slice that a loss has cut off is told after that loss.
        if span.start < self.lost_at || activation.run.end.is_open() {
            activation.run.end = Edge::Open;
            ended.push(activation);
        } else {
            self.threads[id.index()].open = Some(activation);
        }
    }

    fn forget(&mut self, at: Cycles, tasks: &Tasks, ended: &mut Vec<Activation>) {
        for id in tasks.ids() {
            let Some(mut open) = self.threads[id.index()].open.take() else { continue };
            if !self.has_blocked(id, tasks) {
                open.run.end = Edge::Open;
            }
            ended.push(open);
        }
        for thread in &mut self.threads {
            thread.slice = None;
            thread.wants_mutex = false;
        }
        self.lost_at = at;
    }
}

fn joined(mut first: Activation, next: Activation) -> Activation {
    let run = &mut first.run;
    let away = Run {
        span: Span::new(run.span.end, next.run.span.start),
        end: next.run.start,
        ..Run::begin(run.span.end, run.end)
    };
    run.charge(&away);
    run.preempted += next.run.preempted;
    run.inner_start_slack += next.run.inner_start_slack;
    run.inner_end_slack += next.run.inner_end_slack;
    run.span.end = next.run.span.end;
    run.end = next.run.end;
    run.overhang = next.run.overhang;
    Activation { order: next.order, ..first }
}
