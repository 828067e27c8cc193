//! The latency from one step of a chain to its last. `docs/sign-off.md` has the rules.

mod blind;
mod explanation;
mod follower;
mod name;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use swoscope_decoder::Cycles;

use self::blind::Losses;
pub(crate) use self::explanation::{Leg, explain_instance};
use self::follower::Follower;
pub(crate) use self::name::{ChainError, ChainName};
use super::activations::{Activations, Order};
use super::statistics::Evidence;
use super::{Distribution, Witness};
use crate::ingest::Sink;
use crate::model::{
    Aspect, Bounds, Edge, Figure, Gap, Run, Sample, SignalId, SignalOrigin, Span, TaskId, Timeline,
};
use crate::storage::Question;

/// Beyond so many, only the longest of each few is listed.
const MAX_LISTED: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Task(TaskId),
    Write(SignalId),
}

/// One step of one instance. A write is a run of no length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    pub(crate) step: Step,
    pub(crate) run: Run,
    /// Who made it ready, or did it, and when.
    cause: Option<(TaskId, Cycles)>,
    /// Whose doing it is, when it causes another.
    owner: Option<TaskId>,
    /// An earlier one, whose order or author is in doubt, can have been the step instead.
    rival: Option<Cycles>,
    order: Order,
}

impl Link {
    /// When it caused `next`, if it did.
    fn causes(&self, next: &Self) -> Option<Cycles> {
        let (by, at) = next.cause?;
        let Span { start, end } = self.run.span;
        (Some(by) == self.owner && (start..=end).contains(&at) && self.order != next.order)
            .then_some(at)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Instance {
    /// As far as it was seen to get.
    pub(crate) links: Vec<Link>,
    /// As stamped.
    pub(crate) span: Span,
    pub(crate) latency: Bounds,
}

/// All that a trace shows of one chain.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chain {
    pub(crate) name: ChainName,
    /// Why it cannot be followed in this trace.
    pub(crate) problem: Option<ChainError>,
    /// Of the measured instances.
    pub(crate) latency: Distribution,
    /// Of all the others.
    pub(crate) inexact: Evidence,
    /// Those that a loss has left without an upper bound.
    pub(crate) unknown: u64,
    /// Those of them that cross a break.
    pub(crate) broken_off: u64,
    /// How long those had taken that had not ended when the trace did.
    pub(crate) unfinished: Distribution,
    /// Whole instances can have gone unseen.
    pub(crate) may_hide_worse: bool,
    /// One reason for that is a plan, or a watch that was not always set.
    pub(crate) was_untraced: bool,
    /// The one with the greatest lower bound.
    pub(crate) worst: Option<Instance>,
    /// In order of their starts.
    pub(crate) listed: Vec<Instance>,
    /// Each of those is the longest of so many.
    pub(crate) stride: u64,
    /// The longest as stamped.
    pub(crate) widest: Cycles,
    count: u64,
}

impl Chain {
    fn new(name: ChainName) -> Self {
        Self {
            name,
            problem: None,
            latency: Distribution::default(),
            inexact: Evidence::default(),
            unknown: 0,
            broken_off: 0,
            unfinished: Distribution::default(),
            may_hide_worse: false,
            was_untraced: false,
            worst: None,
            listed: Vec::new(),
            stride: 1,
            widest: Cycles::ZERO,
            count: 0,
        }
    }

    pub(crate) fn bounded(&self) -> u64 {
        self.inexact.bounded
    }

    pub(crate) fn evidence(&self) -> Evidence {
        self.inexact.with(&self.latency)
    }

    pub(crate) fn longest(&self) -> Option<Figure<Cycles>> {
        let Witness { value, .. } = self.evidence().max_at_least?;
        let is_sure = self.evidence().max_at_most.is_some_and(|most| most.value == value);
        Some(Figure::seen(value, !is_sure || self.unknown > 0 || self.may_hide_worse))
    }

    /// Those that are listed and touch `span`.
    pub(crate) fn listed_in(&self, span: Span) -> impl Iterator<Item = &Instance> {
        let from = self.listed.partition_point(|it| it.span.start < span.start - self.widest);
        let later = self.listed[from..].iter().take_while(move |it| it.span.start <= span.end);
        later.filter(move |it| it.span.end >= span.start)
    }

    fn add(&mut self, instance: Instance) {
        match instance.latency.exact() {
            Some(value) => self.latency.add(value, instance.span.start),
            None => self.inexact.add(instance.latency, instance.span.start),
        }
        self.widest = self.widest.max(instance.span.len());
        let is_longer = |other: &Instance| instance.latency.least > other.latency.least;
        if self.worst.as_ref().is_none_or(is_longer) {
            self.worst = Some(instance.clone());
        }
        match self.listed.last_mut() {
            Some(last) if !self.count.is_multiple_of(self.stride) => {
                if is_longer(last) {
                    *last = instance;
                }
            }
            _ => self.listed.push(instance),
        }
        self.count += 1;
        if self.count == self.stride * MAX_LISTED as u64 {
            let longer = |pair: &[Instance]| pair.iter().max_by_key(|it| it.latency.least).cloned();
            self.listed = self.listed.chunks(2).filter_map(longer).collect();
            self.stride *= 2;
        }
    }
}

/// Follows some chains through a trace, in one pass.
#[derive(Clone, Debug)]
pub(crate) struct Chains {
    /// Only the instances that start in here count.
    range: Span,
    /// How long after the range the last of them can end.
    reach: Cycles,
    followers: Vec<Follower>,
    activations: Activations,
    writes: Vec<Link>,
    losses: Losses,
}

impl Default for Chains {
    fn default() -> Self {
        Self::new(&[], Span::ALL, Cycles::MAX)
    }
}

impl Chains {
    pub(crate) fn new(names: &[ChainName], range: Span, reach: Cycles) -> Self {
        let followers = names.iter().cloned().map(Follower::new).collect();
        Self {
            range,
            reach,
            followers,
            activations: Activations::default(),
            writes: Vec::new(),
            losses: Losses::default(),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.followers.is_empty()
    }
}

impl Sink for Chains {
    fn restrict(&mut self, range: Span) {
        self.range = range;
    }

    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        if !self.is_empty() {
            self.activations.run(task, run);
        }
    }

    #[inline]
    fn sample(&mut self, signal: SignalId, _: SignalOrigin, sample: &Sample) {
        if !self.is_empty() && *sample == Sample::blank(sample.at) {
            self.losses.lose_values(signal, sample.at);
        }
    }

    #[inline]
    fn written(&mut self, signal: SignalId, edge: Edge, sample: &Sample) {
        if !self.is_empty() {
            self.losses.see_value(signal, sample.at);
            self.writes.push(Link {
                step: Step::Write(signal),
                run: Run { end: edge, ..Run::begin(sample.at, edge) },
                cause: sample.task.map(|task| (task, sample.at)),
                owner: None,
                rival: None,
                order: self.activations.next_order(),
            });
        }
    }

    fn gap(&mut self, gap: &Gap) {
        if !self.is_empty() {
            self.losses.add_gap(gap);
            self.activations.loss(gap.span.start);
        }
    }

    fn untraced(&mut self, aspect: Aspect, span: Span) {
        if !self.is_empty() {
            self.losses.add_untraced(aspect, span);
        }
    }

    fn trace_stops(&mut self, at: Cycles) {
        if !self.is_empty() {
            self.activations.loss(at);
        }
    }

    fn settle(&mut self, timeline: &Timeline) {
        if self.is_empty() {
            return;
        }
        let activations = self.activations.settle(timeline);
        for follower in &mut self.followers {
            follower.advance(&activations, &self.writes, &self.losses, timeline, self.range);
        }
        self.writes.clear();
    }
}

impl Question for Chains {
    type Value = Arc<[Chain]>;

    fn range(&self) -> Span {
        Span::new(self.range.start, self.range.end + self.reach)
    }

    fn answer(self) -> Arc<[Chain]> {
        let mut chains: Vec<_> =
            self.followers.into_iter().map(|follower| follower.chain).collect();
        for chain in &mut chains {
            chain.listed.sort_by_key(|instance| instance.span.start);
        }
        chains.into()
    }
}
