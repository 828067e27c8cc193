//! Where a step of a chain can have gone unseen.

use std::collections::{BTreeMap, VecDeque};

use swoscope_decoder::Cycles;

use super::Step;
use crate::model::{Aspect, ByAspect, Gap, SignalId, Span, Timeline};

/// Beyond so many, the oldest two become one.
const MAX_SPANS: usize = 4096;

/// In order of time.
#[derive(Clone, Debug, Default)]
struct Spans(VecDeque<Span>);

impl Spans {
    fn push(&mut self, span: Span) {
        self.0.push_back(span);
        if self.0.len() > MAX_SPANS
            && let Some(oldest) = self.0.pop_front()
        {
            self.0[0].start = oldest.start;
        }
    }

    fn first_in(&self, span: Span) -> Option<Cycles> {
        let first = self.0.get(self.0.partition_point(|blind| ends_before(*blind, span)))?;
        start_in(*first, span)
    }
}

/// A break can have no length, and lie at the very time of what came before it.
fn ends_before(blind: Span, span: Span) -> bool {
    blind.end < span.start || (blind.end == span.start && !blind.is_empty())
}

fn start_in(blind: Span, span: Span) -> Option<Cycles> {
    (!ends_before(blind, span) && blind.start < span.end).then_some(blind.start.max(span.start))
}

#[derive(Clone, Debug, Default)]
pub(super) struct Losses {
    gaps: Spans,
    breaks: Spans,
    untraced: ByAspect<Spans>,
    /// The last has no end while nothing has come since.
    values: BTreeMap<SignalId, Spans>,
}

impl Losses {
    pub(super) fn add_gap(&mut self, gap: &Gap) {
        self.gaps.push(gap.span);
        if gap.cause.loses_time() {
            self.breaks.push(gap.span);
        }
    }

    pub(super) fn add_untraced(&mut self, aspect: Aspect, span: Span) {
        self.untraced[aspect].push(span);
    }

    pub(super) fn lose_values(&mut self, signal: SignalId, at: Cycles) {
        self.see_value(signal, at);
        self.values.entry(signal).or_default().push(Span::new(at, Cycles::MAX));
    }

    pub(super) fn see_value(&mut self, signal: SignalId, at: Cycles) {
        if let Some(last) = self.values.get_mut(&signal).and_then(|spans| spans.0.back_mut()) {
            last.end = last.end.min(at);
        }
    }

    pub(super) fn has_gap_before(&self, time: Cycles) -> bool {
        self.gaps.0.front().is_some_and(|first| first.start <= time)
    }

    pub(super) fn has_break_in(&self, span: Span) -> bool {
        self.breaks.first_in(span).is_some()
    }

    /// The first time in `span` from which `step` can have gone unseen.
    pub(super) fn first_in(
        &self,
        span: Span,
        step: Option<Step>,
        timeline: &Timeline,
    ) -> Option<Cycles> {
        self.first_untraced(span, step, timeline).into_iter().chain(self.gaps.first_in(span)).min()
    }

    /// The same, gaps aside.
    pub(super) fn first_untraced(
        &self,
        span: Span,
        step: Option<Step>,
        timeline: &Timeline,
    ) -> Option<Cycles> {
        match step {
            Some(Step::Task(task)) => {
                let aspect = Aspect::of(timeline.tasks[task].kind);
                let ongoing = timeline
                    .ongoing
                    .iter()
                    .filter_map(|core| start_in(core.untraced[aspect]?, span));
                self.untraced[aspect].first_in(span).or(ongoing.min())
            }
            Some(Step::Write(signal)) => {
                let unwatched =
                    timeline.signals[signal].blind_from(span.start).filter(|&at| at < span.end);
                self.values
                    .get(&signal)
                    .and_then(|spans| spans.first_in(span))
                    .into_iter()
                    .chain(unwatched)
                    .min()
            }
            None => None,
        }
    }
}
