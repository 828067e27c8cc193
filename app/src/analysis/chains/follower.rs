//! Takes each instance of one chain from step to step.
//!
//! A run is told when it ends, so one that preempts the step before it is told first. Each step
//! therefore keeps its latest runs, beside the instances that wait for one.

use std::collections::VecDeque;

use swoscope_decoder::Cycles;

use super::blind::Losses;
use super::{Chain, ChainName, Instance, Link, Step};
use crate::analysis::activations::Activation;
use crate::model::{Bounds, Edge, Span, TaskKind, Tasks, Timeline};

/// An instance that would need an earlier run of a step than so many is unknown.
const MAX_KEPT_LINKS: usize = 4096;
/// So is one that finds so many waiting for the same step.
const MAX_WAITING: usize = 16_384;
/// A thread can get its name after it has run. Until every step has been found, so many runs and writes are held back.
const MAX_HELD: usize = 50_000;

#[derive(Clone, Debug, Default)]
struct Stage {
    step: Option<Step>,
    /// Several of its runs can be ready at once.
    is_queued: bool,
    links: VecDeque<Link>,
    /// What started before this is not among them, and nor is what was caused before the second.
    kept_from: Cycles,
    causes_kept_from: Cycles,
    waiting: VecDeque<Vec<Link>>,
}

enum Next {
    Found(Link),
    /// With the start of one that may have been it.
    NotYet(Option<Cycles>),
    Forgotten,
}

impl Stage {
    fn next_after(&self, last: &Link, losses: &Losses, is_finished: bool) -> Next {
        let Span { start, end } = last.run.span;
        if end < self.kept_from || start < self.causes_kept_from {
            return Next::Forgotten;
        }
        let latest_end = last.run.end_bounds().map_or(Cycles::MAX, |bounds| bounds.most);
        let mut first_after = None;
        let mut rival = None;
        let from = self.links.partition_point(|link| link.run.span.start < start);
        for link in self.links.range(from..) {
            if last.causes(link).is_some() {
                return Next::Found(Link { rival, ..*link });
            }
            // After a loss, a task's first ready mark is not believed.
            let hides_cause = match link.step {
                Step::Task(_) => !link.run.follows && losses.has_gap_before(link.run.span.start),
                Step::Write(_) => true,
            };
            if hides_cause
                && link.cause.is_none()
                && last.owner.is_some()
                && link.run.span.start < end
            {
                rival = rival.or(Some(link.run.widest_span().start));
            }
            // Late timestamps can give several events one time.
            let came_first = link.run.span.end <= start && link.order <= last.order;
            if link.run.span.start < end || came_first {
                continue;
            }
            // Where an edge was lost, it may have started before the other ended.
            let earliest = link.run.widest_span().start;
            if (if link.run.has_lost_start { earliest } else { link.run.span.start }) < latest_end {
                rival = rival.or(Some(earliest));
                continue;
            }
            let first = *first_after.get_or_insert(Link { rival, ..*link });
            if !self.is_queued || link.run.ready.is_none_or(|ready| ready.at > end) {
                return Next::Found(first);
            }
        }
        first_after.filter(|_| is_finished).map_or(Next::NotYet(rival), Next::Found)
    }

    fn forget_oldest(&mut self) {
        for link in self.links.drain(..self.links.len().saturating_sub(MAX_KEPT_LINKS)) {
            self.kept_from = link.run.span.start + Cycles(1);
            if let Some((_, at)) = link.cause {
                self.causes_kept_from = at + Cycles(1);
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Follower {
    pub(super) chain: Chain,
    stages: Vec<Stage>,
    held: (Vec<Activation>, Vec<Link>),
    /// How many tracks the trace had when its runs were last taken in, and when that was.
    known_tasks: usize,
    settled: Cycles,
}

impl Follower {
    pub(super) fn new(name: ChainName) -> Self {
        let stages = name.steps().map(|_| Stage::default()).collect();
        Self {
            chain: Chain::new(name),
            stages,
            held: Default::default(),
            known_tasks: 0,
            settled: Cycles::ZERO,
        }
    }

    fn find_steps(&mut self, timeline: &Timeline) {
        self.chain.problem = None;
        for (stage, name) in self.stages.iter_mut().zip(self.chain.name.steps()) {
            let step = Step::find(name, timeline).unwrap_or_else(|problem| {
                self.chain.problem.get_or_insert(problem);
                None
            });
            if let Some(Step::Task(task)) = step {
                stage.is_queued = timeline.tasks[task].is_queued;
                // It has run before, under another name.
                if step != stage.step && task.index() < self.known_tasks {
                    stage.kept_from = self.settled;
                }
            }
            stage.step = step;
        }
    }

    pub(super) fn advance(
        &mut self,
        activations: &[Activation],
        writes: &[Link],
        losses: &Losses,
        timeline: &Timeline,
        range: Span,
    ) {
        self.find_steps(timeline);
        self.held.0.extend(activations);
        self.held.1.extend(writes);
        let has_all = self.stages.iter().all(|stage| stage.step.is_some());
        if has_all || timeline.is_finished || self.held.0.len() + self.held.1.len() > MAX_HELD {
            let (activations, writes) = std::mem::take(&mut self.held);
            self.take_in(&activations, &writes, losses, timeline, range);
            self.known_tasks = timeline.tasks.ids().count();
            self.settled = timeline.extent.end;
        }
    }

    fn take_in(
        &mut self,
        activations: &[Activation],
        writes: &[Link],
        losses: &Losses,
        timeline: &Timeline,
        range: Span,
    ) {
        let mut moving: Vec<Vec<Link>> = Vec::new();
        for place in 0..self.stages.len() {
            let step = self.stages[place].step;
            let runs = activations.iter().filter(|it| step == Some(Step::Task(it.task)));
            let writes = writes.iter().filter(|link| step == Some(link.step)).copied();
            let links = runs.map(|it| link_of(it, &timeline.tasks)).chain(writes);
            // What has no start lies at a loss, or was under way when the trace began.
            let links = links.filter(|link| !link.run.continues && link.run.start != Edge::Open);
            if place == 0 {
                moving.extend(
                    links.filter(|link| range.contains(link.run.span.start)).map(|link| vec![link]),
                );
                continue;
            }
            self.stages[place].links.extend(links);
            self.stages[place].waiting.extend(moving.drain(..));
            while let Some(mut links) = self.stages[place].waiting.pop_front() {
                let last = links[links.len() - 1];
                match self.stages[place].next_after(&last, losses, timeline.is_finished) {
                    Next::Found(link) => {
                        links.push(link);
                        moving.push(links);
                    }
                    Next::Forgotten => self.chain.unknown += 1,
                    Next::NotYet(rival) if timeline.is_finished || last.run.end.is_open() => {
                        links[0].rival = rival;
                        let end = if last.run.end.is_open() {
                            last.run.span.end
                        } else {
                            timeline.extent.end
                        };
                        self.end(links, end, losses, timeline);
                    }
                    Next::NotYet(_) => {
                        self.stages[place].waiting.push_front(links);
                        break;
                    }
                }
            }
            let stage = &mut self.stages[place];
            stage.forget_oldest();
            // Those that have waited the longest will be the worst.
            self.chain.unknown += stage.waiting.len().saturating_sub(MAX_WAITING) as u64;
            stage.waiting.truncate(MAX_WAITING);
        }
        for links in moving {
            let end = links[links.len() - 1].run.span.end;
            self.end(links, end, losses, timeline);
        }
        let range = range.within(timeline.extent);
        self.chain.may_hide_worse |= self.first_blind(range, losses, timeline).is_some();
        self.chain.was_untraced |= self
            .stages
            .iter()
            .any(|stage| losses.first_untraced(range, stage.step, timeline).is_some());
    }

    fn first_blind(&self, span: Span, losses: &Losses, timeline: &Timeline) -> Option<Cycles> {
        self.stages.iter().filter_map(|stage| losses.first_in(span, stage.step, timeline)).min()
    }

    /// An instance has ended at `end`, or was last seen to be under way then.
    fn end(&mut self, links: Vec<Link>, end: Cycles, losses: &Losses, timeline: &Timeline) {
        let (first, last) = (links[0].run, links[links.len() - 1].run);
        let span = Span::new(first.span.start, end);
        let is_doubted = links.iter().any(|link| link.run.is_doubted());
        let Some(start) = first.start_bounds().filter(|_| !is_doubted) else {
            self.chain.unknown += 1;
            self.chain.broken_off += u64::from(is_doubted);
            return;
        };
        let ends = last.end_bounds().filter(|_| links.len() == self.stages.len());
        // A step can go on after the one that it has made ready.
        let last_end = links.iter().map(|link| link.run.widest_span().end).fold(end, Cycles::max);
        let watched = Span::new(start.least, last_end + Cycles(u64::from(ends.is_none())));
        let blind = self.first_blind(watched, losses, timeline);

        // A step that was not seen would have let it end sooner, and never later: unless a queue
        // has lost the mark that says whose run is whose.
        let is_limited = blind.is_none()
            || !(losses.has_break_in(watched) || self.stages.iter().any(|it| it.is_queued));
        let earliest = ends.map_or(end, |ends| ends.least).min(blind.unwrap_or(Cycles::MAX));
        let earliest = links.iter().filter_map(|link| link.rival).fold(earliest, Cycles::min);
        let most = ends.filter(|_| is_limited).map_or(Cycles::MAX, |ends| ends.most - start.least);
        if most == Cycles::MAX {
            let is_unfinished = blind.is_none() && timeline.is_finished;
            if is_unfinished {
                self.chain.unfinished.add(earliest - start.most, span.start);
            }
            self.chain.unknown += u64::from(!is_unfinished);
            self.chain.broken_off += u64::from(!is_unfinished && losses.has_break_in(watched));
        }
        self.chain.add(Instance {
            links,
            span,
            latency: Bounds { least: earliest - start.most, most },
        });
    }
}

fn link_of(&Activation { task, run, order }: &Activation, tasks: &Tasks) -> Link {
    let host =
        tasks[task].host.filter(|_| matches!(tasks[task].kind, TaskKind::Span | TaskKind::Lock));
    let cause = match host {
        Some(host) => Some((host, run.span.start)),
        None => run.ready.and_then(|ready| Some((ready.by?, ready.at))),
    };
    Link { step: Step::Task(task), run, cause, owner: host.or(Some(task)), rival: None, order }
}
