//! Takes each instance of one chain from step to step.
//!
//! A run is told when it ends, so one that preempts the step before it is told first. Each step
//! therefore keeps its latest runs, beside the instances that wait for one.

use std::collections::VecDeque;

use swoscope_decoder::Cycles;

use super::blind::Losses;
use super::{Chain, ChainName, Instance, Link, Step};
use crate::analysis::activations::Activation;
use crate::model::{Bounds, Edge, Span, Tasks, Timeline};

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
            let sure_start = if link.run.has_lost_start { earliest } else { link.run.span.start };
            if sure_start < latest_end {
                rival = rival.or(Some(earliest));
                continue;
            }
            let first = *first_after.get_or_insert(Link { rival, ..*link });
            if !self.is_queued || link.run.ready.is_none_or(|ready| ready.at > end) {
                return Next::Found(first);
            }
        }
        match first_after {
            Some(first) if is_finished => Next::Found(first),
            _ => Next::NotYet(rival),
        }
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
    /// What has been told, and not yet taken in.
    activations: Vec<Activation>,
    writes: Vec<Link>,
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
            activations: Vec::new(),
            writes: Vec::new(),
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
        self.activations.extend(activations);
        self.writes.extend(writes);
        let has_all = self.stages.iter().all(|stage| stage.step.is_some());
        if has_all || timeline.is_finished || self.activations.len() + self.writes.len() > MAX_HELD
        {
            self.take_in(losses, timeline, range);
            self.activations.clear();
            self.writes.clear();
            self.known_tasks = timeline.tasks.ids().count();
            self.settled = timeline.extent.end;
        }
    }

    /// What has been told of the step at `place`.
    fn new_links(&self, place: usize, tasks: &Tasks) -> Vec<Link> {
        let step = self.stages[place].step;
        let runs = self.activations.iter().filter(|it| step == Some(Step::Task(it.task)));
        let writes = self.writes.iter().filter(|link| step == Some(link.step)).copied();
        let links = runs.map(|it| link_of(it, tasks)).chain(writes);
        // What has no start lies at a loss, or was under way when the trace began.
        links.filter(|link| !link.run.continues && link.run.start != Edge::Open).collect()
    }

    /// Returns the instances that have got through the step at `place`.
    fn pass(&mut self, place: usize, losses: &Losses, timeline: &Timeline) -> Vec<Vec<Link>> {
        let mut passed = Vec::new();
        while let Some(mut links) = self.stages[place].waiting.pop_front() {
            let last = links[links.len() - 1];
            let is_cut_off = last.run.end.is_open();
            match self.stages[place].next_after(&last, losses, timeline.is_finished) {
                Next::Found(link) => {
                    links.push(link);
                    passed.push(links);
                }
                Next::Forgotten => self.chain.unknown += 1,
                Next::NotYet(rival) if timeline.is_finished || is_cut_off => {
                    links[0].rival = rival;
                    let end = if is_cut_off { last.run.span.end } else { timeline.extent.end };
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
        passed
    }

    fn take_in(&mut self, losses: &Losses, timeline: &Timeline, range: Span) {
        let mut firsts = self.new_links(0, &timeline.tasks);
        firsts.retain(|link| range.contains(link.run.span.start));
        let mut moving: Vec<_> = firsts.into_iter().map(|link| vec![link]).collect();
        for place in 1..self.stages.len() {
            let links = self.new_links(place, &timeline.tasks);
            self.stages[place].links.extend(links);
            self.stages[place].waiting.extend(moving);
            moving = self.pass(place, losses, timeline);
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
        let (Some(start), false) = (first.start_bounds(), is_doubted) else {
            self.chain.unknown += 1;
            self.chain.broken_off += u64::from(is_doubted);
            return;
        };
        let ends = if links.len() == self.stages.len() { last.end_bounds() } else { None };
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
        let most = match ends {
            Some(ends) if is_limited => ends.most - start.least,
            _ => Cycles::MAX,
        };
        if most == Cycles::MAX {
            let is_unfinished = blind.is_none() && timeline.is_finished;
            if is_unfinished {
                self.chain.unfinished.add(earliest - start.most, span.start);
            } else {
                self.chain.unknown += 1;
                self.chain.broken_off += u64::from(losses.has_break_in(watched));
            }
        }
        self.chain.add(Instance {
            links,
            span,
            latency: Bounds { least: earliest - start.most, most },
        });
    }
}

fn link_of(&Activation { task, run, order }: &Activation, tasks: &Tasks) -> Link {
    let host = if tasks[task].kind.is_condition() { None } else { tasks.region_host(task) };
    let cause = match host {
        Some(host) => Some((host, run.span.start)),
        None => run.ready.and_then(|ready| Some((ready.by?, ready.at))),
    };
    Link { step: Step::Task(task), run, cause, owner: host.or(Some(task)), rival: None, order }
}
