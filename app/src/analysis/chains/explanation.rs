//! Splits an instance of a chain into legs that add up to it.

use swoscope_decoder::Cycles;

use super::{Instance, Link, Step};
use crate::analysis::{Cause, Part, explain_wait, who_ran};
use crate::model::{Bounds, Figure, Ready, RunId, Span, TaskId, Timeline};
use crate::storage::DetailStore;

/// The wait for a step, or the step itself.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Leg {
    pub(crate) label: String,
    /// As stamped.
    pub(crate) span: Span,
    pub(crate) length: Figure<Cycles>,
    /// The run that it is, or that it leads to.
    pub(crate) run: Option<RunId>,
    /// Where its time went. There are none without the detail.
    pub(crate) parts: Vec<Part>,
}

impl Leg {
    /// None where it is all the step's own execution.
    pub(crate) fn telling_parts(&self) -> &[Part] {
        if matches!(self.parts[..], [Part { cause: Cause::Own, .. }]) { &[] } else { &self.parts }
    }
}

/// A time as stamped, and the earliest and the latest that it can have been.
#[derive(Clone, Copy)]
struct Point {
    at: Cycles,
    bounds: Bounds,
}

impl Point {
    fn new(at: Cycles, bounds: Option<Bounds>) -> Self {
        Self { at, bounds: bounds.unwrap_or(Bounds { least: at, most: Cycles::MAX }) }
    }

    fn of_ready(ready: Ready) -> Self {
        Self::new(ready.at, Some(Bounds { least: ready.at - ready.slack, most: ready.at }))
    }
}

struct Legs {
    list: Vec<Leg>,
    now: Point,
}

impl Legs {
    /// From where the last one ended. `parts` explains its span.
    fn add(
        &mut self,
        label: String,
        until: Point,
        run: Option<RunId>,
        parts: impl FnOnce(Span) -> Option<Vec<Part>>,
    ) {
        let until = if until.at < self.now.at { self.now } else { until };
        let from = std::mem::replace(&mut self.now, until);
        let span = Span::new(from.at, until.at);
        let most = if until.bounds.most == Cycles::MAX {
            Cycles::MAX
        } else {
            until.bounds.most - from.bounds.least
        };
        let length = Bounds { least: until.bounds.least - from.bounds.most, most }.into();
        self.list.push(Leg { label, span, length, run, parts: parts(span).unwrap_or_default() });
    }
}

/// A step's leg ends where it makes the next one ready.
pub(crate) fn explain_instance(
    instance: &Instance,
    store: Option<&DetailStore>,
    timeline: &Timeline,
) -> Vec<Leg> {
    let start_of = |link: &Link| Point::new(link.run.span.start, link.run.start_bounds());
    let mut legs = Legs { list: Vec::new(), now: start_of(&instance.links[0]) };
    for (place, link) in instance.links.iter().enumerate() {
        let (name, start) = (link.step.name(timeline), start_of(link));
        let Step::Task(task) = link.step else {
            let label =
                format!("{}{name} is written", if legs.now.at < start.at { "Until " } else { "" });
            legs.add(label, start, link.cause.map(|(task, at)| RunId { task, at }), |_| None);
            continue;
        };
        let run = Some(RunId { task, at: start.at });
        let (ready, what) =
            link.run.ready.map_or((start, "starts"), |ready| (Point::of_ready(ready), "is ready"));
        if legs.now.at < ready.at {
            legs.add(format!("Until {name} {what}"), ready, run, |_| None);
        }
        if legs.now.at < start.at {
            legs.add(format!("{name} waits for the core"), start, run, |wait| {
                Some(explain_wait(store?, &timeline.tasks, task, wait))
            });
        }
        let end = match instance.links.get(place + 1).filter(|next| link.causes(next).is_some()) {
            Some(next) => next.run.ready.map_or(start_of(next), Point::of_ready),
            None => Point::new(link.run.span.end, link.run.end_bounds()),
        };
        legs.add(format!("{name} runs"), end, run, |own| {
            Some(parts_of_run(store?, timeline, task, own))
        });
    }
    if legs.now.at < instance.span.end {
        legs.add(
            "The next step does not come".into(),
            Point::new(instance.span.end, None),
            None,
            |_| None,
        );
    }
    legs.list
}

fn parts_of_run(store: &DetailStore, timeline: &Timeline, task: TaskId, span: Span) -> Vec<Part> {
    let owner = timeline.tasks.region_host(task).unwrap_or(task);
    let mut parts = who_ran(store, &timeline.tasks, task, span);
    for part in &mut parts {
        let is_own = part.culprit.is_some_and(|(culprit, _)| culprit == owner);
        part.cause = if is_own { Cause::Own } else { Cause::Meanwhile };
    }
    parts
}
