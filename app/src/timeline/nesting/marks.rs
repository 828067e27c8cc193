//! What firmware's marks add to the stack: software tasks, regions, and when a task became ready.

use swoscope_decoder::firmware::MarkAction;
use swoscope_decoder::{Cycles, Event};

use super::{Nesting, Region};
use crate::timeline::tasks::Target;
use crate::timeline::{Edge, Ready, Run, Sink, Span, TaskId};

/// RTIC 1's queues hold no more.
const LONGEST_QUEUE: usize = 255;

impl Nesting {
    pub(super) fn mark(
        &mut self,
        event: &Event,
        byte: u8,
        action: MarkAction,
        sink: &mut impl Sink,
    ) {
        let (now, edge) = (event.cycles, Edge::of(event));
        self.marks += 1;
        match (self.tasks.target(byte), action) {
            (None, _) => self.unknown_marks += 1,
            (Some(Target::Handler(task) | Target::Software(task)), MarkAction::Ready) => {
                self.ready(task, now, edge)
            }
            (Some(Target::Software(task)), MarkAction::Begin) => {
                if let Some(host) = self.innermost() {
                    self.tasks.learn_host(task, host);
                } else {
                    self.resume_host(task, now, sink);
                }
                self.start(task, now, edge, sink);
            }
            (Some(Target::Software(task)), MarkAction::End) => {
                // A return packet names only the dispatcher, and not the task inside it.
                let is_in_resumed_host = self.stack.last().is_some_and(|frame| {
                    let may_host = self.tasks[task].host.is_none_or(|host| host == frame.task);
                    may_host && frame.task != task && frame.run.start == Edge::Open
                });
                if is_in_resumed_host && !task.slot(&mut self.states).active {
                    self.resume(task, self.since.min(now), sink);
                }
                self.end(task, now, edge, sink);
                if self.stack.is_empty() {
                    self.resume_host(task, now, sink);
                }
            }
            (Some(Target::Region), MarkAction::Begin | MarkAction::End) => {
                // In an unknown context there is no track to put it on.
                if let Some(task) = self.innermost().and_then(|host| self.tasks.region(byte, host))
                {
                    self.region(task, action, now, edge, sink);
                }
            }
            _ => {}
        }
    }

    fn resume_host(&mut self, task: TaskId, now: Cycles, sink: &mut impl Sink) {
        if let Some(host) = self.tasks[task].host {
            self.resume(host, now, sink);
        }
    }

    fn ready(&mut self, task: TaskId, at: Cycles, edge: Edge) {
        let (by, capacity) = (
            self.innermost().filter(|_| !self.is_rtt),
            if self.tasks[task].is_queued { LONGEST_QUEUE } else { 1 },
        );
        let state = task.slot(&mut self.states);
        // After a loss the task may have been ready already, unless it has started since or
        // thread mode has run. A later mark would then make its latency look shorter than it was.
        let runs_in_thread = self.tasks[task].priority == Some(0);
        let is_first = state.started_in == Some(self.epoch)
            || !(self.may_hide_ready || (runs_in_thread && self.epoch > 0));
        if let Some(slack) =
            edge.slack().filter(|_| is_first && self.has_exceptions && state.ready.len() < capacity)
        {
            state.ready.push_back(Ready { at, slack, by });
        }
    }

    /// A dispatcher runs every task that was ready when it started. What is left was a spawn that
    /// failed, or a wake of a task that had finished.
    pub(super) fn drop_stale_ready_marks(&mut self, dispatcher: TaskId, started: Cycles) {
        for (task, state) in self.tasks.ids().zip(&mut self.states) {
            if self.tasks[task].host == Some(dispatcher) {
                state.ready.retain(|ready| ready.at >= started);
            }
        }
    }

    fn region(
        &mut self,
        task: TaskId,
        action: MarkAction,
        now: Cycles,
        edge: Edge,
        sink: &mut impl Sink,
    ) {
        let open = self.regions.iter().position(|region| region.task == task);
        match (action, open) {
            // A function that calls itself is drawn once, from its outermost call.
            (MarkAction::Begin, Some(index)) => self.regions[index].recursion += 1,
            (_, Some(index)) if self.regions[index].recursion > 0 => {
                self.regions[index].recursion -= 1
            }
            (MarkAction::Begin, None) => {
                self.switch(now, sink);
                let run = self.new_run(task, now, edge);
                self.regions.push(Region { task, run, depth: self.stack.len(), recursion: 0 });
            }
            (_, Some(index)) => {
                self.switch(now, sink);
                let Region { run, .. } = self.regions.remove(index);
                sink.run(task, &Run { span: Span::new(run.span.start, now), end: edge, ..run });
            }
            (_, None) => {
                self.switch(now, sink);
                let continues = std::mem::take(&mut task.slot(&mut self.states).cut_off);
                sink.run(task, &Run { end: edge, continues, ..Run::begin(now, Edge::Open) });
            }
        }
    }
}
