//! The time in which a plan has handlers or marks switched off, and the polls that stand in for them.

use swoscope_decoder::{Cycles, Exception};

use super::Output;
use super::core::Core;
use crate::ingest::Sink;
use crate::model::{Aspect, ByAspect, Span};

impl Core {
    #[cold]
    pub(super) fn stop_tracing(
        &mut self,
        aspects: ByAspect<bool>,
        out: &mut Output<'_, impl Sink>,
    ) {
        let mut has_stopped = aspects.threads && self.has_chosen_thread();
        for aspect in [Aspect::Handlers, Aspect::Marks] {
            if aspects[aspect] && self.untraced_since[aspect].is_none() {
                self.untraced_since[aspect] =
                    Some(self.last_seen[aspect].max(self.traced_since[aspect]));
                has_stopped = true;
            }
        }
        self.has_exceptions &= !aspects.handlers;
        if !has_stopped {
            return;
        }
        // The note has a time of its own, which proves nothing about the stack.
        self.proved_until = self.last_seen.handlers.max(self.last_seen.marks);
        self.cut_off(self.proved_until, out);
        self.give_up_cut_runs(out.sink);
        self.hidden_since = None;
        out.sink.trace_stops(self.since);
    }

    /// To be called with each mark, before what it says.
    #[inline(always)]
    pub(super) fn see_mark(&mut self, now: Cycles, out: &mut Output<'_, impl Sink>) {
        self.last_seen.marks = self.proved_until;
        if self.untraced_since.marks.is_some() {
            self.resume_tracing(Aspect::Marks, now, out);
        }
    }

    #[cold]
    pub(super) fn resume_tracing(
        &mut self,
        aspect: Aspect,
        now: Cycles,
        out: &mut Output<'_, impl Sink>,
    ) {
        let Some(since) = self.untraced_since[aspect] else { return };
        // What is on the stack lacks whatever began unseen.
        let hides_others = self.unclear.may_hide_others;
        self.forget(self.since, out);
        self.unclear.may_hide_others = hides_others;
        self.switch(now, out.sink);
        self.untraced_since[aspect] = None;
        self.traced_since[aspect] = now;
        if aspect == Aspect::Marks {
            self.resume_polls(now);
        }
        out.sink.untraced(aspect, Span::new(since, now));
    }

    pub(super) fn poll(&mut self, active: Exception, now: Cycles, out: &mut Output<'_, impl Sink>) {
        let task = out.timeline.tasks.of_exception(self.id, active);
        let previous = self.last_poll.replace(now);
        let stands_alone = |previous: &Cycles| {
            self.untraced_since.handlers.is_some_and(|since| since <= *previous)
        };
        out.sink.polled(task, Span::new(previous.filter(stands_alone).unwrap_or(now), now));
    }
}
