//! What only firmware can tell of a core: its software tasks, its regions, and what became ready.

use swoscope_decoder::{Cycles, Exception};

use super::Output;
use super::core::{Core, Region};
use crate::ingest::Sink;
use crate::ingest::vocabulary::{Change, Context, Moment, Poll};
use crate::model::{MarkId, Ready, Run, Span, TaskId, Tasks};

/// RTIC 1's queues hold no more.
const MAX_QUEUE_LEN: usize = 255;

/// A mark whose handler does not have the core, or is not known.
#[derive(Clone, Copy)]
pub(in crate::ingest) struct Misplaced {
    pub(in crate::ingest) host: Option<Exception>,
}

impl Core {
    /// `None` if there is no room for another track.
    pub(super) fn track_of(&self, context: Context, tasks: &mut Tasks) -> Option<TaskId> {
        match context {
            Context::Exception(number) => Some(tasks.of_exception(self.id, number)),
            Context::Task(mark) => tasks.of_software(self.id, mark),
        }
    }

    pub(super) fn begin_task(
        &mut self,
        mark: MarkId,
        when: Moment,
        keeps_order: bool,
        out: &mut Output<'_, impl Sink>,
    ) {
        self.see_mark(when.at, out);
        let Some(task) = out.timeline.tasks.of_software(self.id, mark) else { return };
        if !self.cut_runs.is_empty() {
            self.end_cut_runs(task, false, when, out);
        }
        match self.running() {
            Some(host) if keeps_order => out.timeline.tasks.learn_host(task, host),
            Some(_) => {}
            None => self.resume_host(task, when.at, out),
        }
        self.has_begun_task = true;
        self.start(task, when, out);
    }

    pub(super) fn end_task(&mut self, mark: MarkId, when: Moment, out: &mut Output<'_, impl Sink>) {
        self.see_mark(when.at, out);
        let Some(task) = out.timeline.tasks.of_software(self.id, mark) else { return };
        // A return names only the dispatcher, and not the task inside it. And the ports open a
        // moment after exception trace starts, which can be in the middle of a task.
        let is_in_resumed_host = self.stack.innermost().is_some_and(|frame| {
            let may_host = out.timeline.tasks[task].host.is_none_or(|host| host == frame.task);
            let is_resumed = frame.run.start.is_open() || frame.run.has_lost_start;
            may_host && frame.task != task && (is_resumed || !self.has_begun_task)
        });
        if is_in_resumed_host && !task.slot(&mut self.states).is_active {
            let since = self.since.min(when.at);
            // Any of its host's time until then can have been the task's.
            if let Some(host) = self.stack.innermost_mut()
                && !self.has_begun_task
            {
                host.run.inner_start_slack += since - host.run.span.start - host.run.preempted;
            }
            self.resume(task, since, out);
        }
        self.end(task, when, out);
        if self.stack.is_empty() {
            self.resume_host(task, when.at, out);
        }
    }

    fn resume_host(&mut self, task: TaskId, now: Cycles, out: &mut Output<'_, impl Sink>) {
        // Without exception trace, nothing would say when it ends.
        if let (Some(host), true) = (out.timeline.tasks[task].host, self.has_exceptions) {
            self.resume(host, now, out);
        }
    }

    /// Whether the stack as it is cannot be known to have a place for a task's mark.
    pub(super) fn misplaces(&self, change: Change, tasks: &mut Tasks) -> Option<Misplaced> {
        let mark = match change {
            Change::TaskBegan(mark) | Change::TaskEnded(mark) => mark,
            Change::Poll(poll) => return self.misplaces_poll(poll, tasks),
            _ => return None,
        };
        let task = tasks.of_software(self.id, mark)?;
        let host = tasks.handler_beneath(task);
        let fits = self.running().is_some_and(|running| match change {
            Change::TaskBegan(_) => host.is_some() && tasks[running].exception == host,
            _ => running == task,
        });
        (!fits).then_some(Misplaced { host })
    }

    fn misplaces_poll(&self, poll: Poll, tasks: &mut Tasks) -> Option<Misplaced> {
        let host = match poll {
            Poll::Queued { .. } => return None,
            Poll::BatchTaken { host } => Some(host),
            Poll::Began { task, .. } => {
                let task = tasks.of_software(self.id, task)?;
                tasks.handler_beneath(task)
            }
        };
        let handler = self.handler_now(tasks).and_then(|handler| tasks[handler].exception);
        (host.is_none() || handler != host).then_some(Misplaced { host })
    }

    pub(super) fn make_ready(
        &mut self,
        context: Context,
        when: Moment,
        keeps_order: bool,
        out: &mut Output<'_, impl Sink>,
    ) {
        self.see_mark(when.at, out);
        let timeline = &mut *out.timeline;
        let Some(task) = self.track_of(context, &mut timeline.tasks) else { return };
        let Some(slack) = when.edge.slack() else { return };
        let sees_author = timeline.source.sees.every_handler && self.has_exceptions && keeps_order;
        let by = if sees_author { self.running() } else { None };
        let capacity = if timeline.tasks[task].is_queued { MAX_QUEUE_LEN } else { 1 };
        let runs_in_thread = timeline.tasks[task].priority == Some(0);
        let state = task.slot(&mut self.states);
        // After a loss the task may have been ready already, unless it has started since or the
        // thread has run. A later mark would then make its latency look shorter than it was.
        let may_be_hidden = self.may_hide_ready || (runs_in_thread && self.epoch > 0);
        let is_first = state.started_in == Some(self.epoch) || !may_be_hidden;
        let sees_start = self.has_exceptions || matches!(context, Context::Task(_));
        if is_first && sees_start && state.ready.len() < capacity {
            state.ready.push_back(Ready { at: when.at, slack, by });
        }
    }

    /// The innermost run is a dispatcher's, and is ending. It has run every task that was ready
    /// when it started. What is left was a spawn that failed, or a wake of a task that had finished.
    pub(super) fn drop_stale_ready_marks(&mut self, tasks: &Tasks) {
        let Some(dispatcher) = self.stack.innermost() else { return };
        for (task, state) in tasks.ids().zip(&mut self.states) {
            if tasks[task].host == Some(dispatcher.task) {
                state.ready.retain(|ready| ready.at >= dispatcher.run.span.start);
            }
        }
    }

    pub(super) fn begin_region(
        &mut self,
        mark: MarkId,
        when: Moment,
        out: &mut Output<'_, impl Sink>,
    ) {
        self.see_mark(when.at, out);
        let Some(task) = self.region_track(mark, &mut out.timeline.tasks) else { return };
        // A function that calls itself is drawn once, from its outermost call.
        if let Some(open) = self.regions.iter_mut().find(|region| region.task == task) {
            open.recursion += 1;
            return;
        }
        self.switch(when.at, out.sink);
        let run = self.new_run(task, when);
        self.regions.push(Region { task, run, depth: self.stack.depth(), recursion: 0 });
    }

    pub(super) fn end_region(
        &mut self,
        mark: MarkId,
        when: Moment,
        out: &mut Output<'_, impl Sink>,
    ) {
        self.see_mark(when.at, out);
        let Some(task) = self.region_track(mark, &mut out.timeline.tasks) else { return };
        let open = self.regions.iter().position(|region| region.task == task);
        if let Some(index) = open
            && self.regions[index].recursion > 0
        {
            self.regions[index].recursion -= 1;
            return;
        }
        self.switch(when.at, out.sink);
        let run = match open {
            Some(index) => self.regions.remove(index).run,
            None => self.resumed_run(task, when.at),
        };
        out.sink
            .run(task, &Run { span: Span::new(run.span.start, when.at), end: when.edge, ..run });
    }

    /// In an unknown context there is no track to put a region on.
    fn region_track(&self, mark: MarkId, tasks: &mut Tasks) -> Option<TaskId> {
        tasks.of_region(mark, self.running()?)
    }
}
