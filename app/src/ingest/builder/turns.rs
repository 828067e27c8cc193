//! Who has had a core between its changes of context: as stamped, for certain, and perhaps.

use swoscope_decoder::Cycles;

use super::core::Core;
use crate::ingest::Sink;
use crate::model::{ByAspect, Edge, Ongoing, Span, TaskId, Unclear};

impl Core {
    /// Tells `sink` who has had the core from the last change of context until `now`.
    #[inline(always)]
    pub(super) fn switch(&mut self, now: Cycles, sink: &mut impl Sink) {
        let span = Span::new(self.since, now);
        self.since = now;
        let is_known = !span.is_empty() && !self.is_before_gap_end(span.start);
        let (Some(task), true) = (self.running(), is_known) else {
            return self.end_unproved_turn(span, sink);
        };
        sink.busy(task, span);
        for region in self.innermost_regions() {
            sink.busy(region, span);
        }

        let is_clear = span.start == self.unclear.span.start && self.unclear.seen.is_empty();
        if is_clear && now <= self.proved_until {
            self.unclear.span.start = now;
            self.unclear.may_hide_others = false;
        } else {
            self.end_turn_beside_unclear(span, sink);
        }
    }

    pub(super) fn ongoing(&self, now: Cycles) -> Ongoing {
        let task = self.running();
        let span = Span::new(self.since.min(now), now);
        let is_in_gap = self.is_before_gap_end(self.since);
        let is_known = task.is_some() && !is_in_gap;
        let is_certain = is_known && self.proved_until >= now;
        let mut unclear = self.unclear.clone();
        unclear.span.end = if is_certain { span.start } else { now };
        unclear.may_hide_others |= !is_known && self.untraced_since.handlers.is_none();
        if !is_certain || !self.began_exactly_at(span.start) {
            add_seen(&mut unclear, self.holders());
        }
        let regions = self.innermost_regions().collect();
        let mut untraced =
            ByAspect::from_fn(|aspect| Some(Span::new(self.untraced_since[aspect]?, now)));
        untraced.threads.take_if(|span| span.is_empty());
        Ongoing { task, regions, span, is_in_gap, is_certain, unclear, untraced }
    }

    /// The turn has no length on the axis, lies in a gap, or is nobody's that is known.
    #[inline(never)]
    fn end_unproved_turn(&mut self, span: Span, sink: &mut impl Sink) {
        self.note_seen();
        // Time that was not traced is counted by itself.
        if self.running().is_none() && self.untraced_since.handlers.is_none() {
            // Even a turn of no length has one, where its timestamp was late.
            self.unclear.may_hide_others = true;
            if !span.is_empty() {
                sink.unknown(span);
            }
        }
    }

    /// An unclear stretch ends where the turn starts, or starts before it ends, or both.
    #[inline(never)]
    fn end_turn_beside_unclear(&mut self, span: Span, sink: &mut impl Sink) {
        let certain_end = self.proved_until.clamp(span.start, span.end);
        if certain_end > span.start {
            self.end_unclear(span.start, sink);
            self.unclear.span.start = certain_end;
            self.unclear.may_hide_others = false;
        }
        if certain_end < span.end {
            self.note_seen();
            for task in self.holders() {
                sink.unproved(task, Span::new(certain_end, span.end));
            }
        }
    }

    fn end_unclear(&mut self, end: Cycles, sink: &mut impl Sink) {
        if !self.began_exactly_at(end) {
            self.note_seen();
        }
        self.unclear.span.end = end;
        if !self.unclear.span.is_empty() {
            sink.unclear(&self.unclear);
        }
        self.unclear.seen.clear();
    }

    fn began_exactly_at(&self, time: Cycles) -> bool {
        let innermost = self.stack.innermost();
        innermost.is_some_and(|frame| {
            frame.run.start == Edge::EXACT && frame.run.span.start == time && self.blur.0 == 0
        })
    }

    #[inline(never)]
    fn note_seen(&mut self) {
        let mut unclear = std::mem::take(&mut self.unclear);
        add_seen(&mut unclear, self.holders());
        self.unclear = unclear;
    }

    /// The running task, and the regions that are open in it.
    fn holders(&self) -> impl Iterator<Item = TaskId> {
        self.running().into_iter().chain(self.innermost_regions())
    }

    #[inline(always)]
    fn innermost_regions(&self) -> impl Iterator<Item = TaskId> {
        let innermost = self.regions.iter().filter(|region| region.depth == self.stack.depth());
        innermost.map(|region| region.task)
    }
}

fn add_seen(unclear: &mut Unclear, tasks: impl Iterator<Item = TaskId>) {
    for task in tasks {
        if !unclear.seen.contains(&task) {
            unclear.seen.push(task);
        }
    }
}
