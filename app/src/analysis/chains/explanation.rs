//! Splits an instance of a chain into legs that add up to it.

use swoscope_decoder::Cycles;

use super::{Instance, Link, Step};
use crate::analysis::{Cause, Part, explain_wait, who_ran};
use crate::model::{RunId, Span, TaskId, Timeline};
use crate::storage::DetailStore;

/// The wait for a step, or the step itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Leg {
    pub(crate) label: String,
    pub(crate) span: Span,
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

/// A step's leg ends where it makes the next one ready. Late timestamps are taken as stamped.
pub(crate) fn explain_instance(
    instance: &Instance,
    store: Option<&DetailStore>,
    timeline: &Timeline,
) -> Vec<Leg> {
    let tasks = &timeline.tasks;
    let mut legs = Vec::new();
    let mut now = instance.span.start;
    for (place, link) in instance.links.iter().enumerate() {
        let name = link.step.name(timeline);
        let start = link.run.span.start.max(now);
        let Step::Task(task) = link.step else {
            let run = link.cause.map(|(task, at)| RunId { task, at });
            let label = format!("{}{name} is written", if now < start { "Until " } else { "" });
            legs.push(Leg { label, span: Span::new(now, start), run, parts: Vec::new() });
            now = start;
            continue;
        };
        let ready = link.run.ready.map_or(start, |ready| ready.at.clamp(now, start));
        let end = handover(link, instance.links.get(place + 1)).max(start);
        let [idle, wait, own] =
            [(now, ready), (ready, start), (start, end)].map(|(from, to)| Span::new(from, to));
        let run = Some(RunId { task, at: link.run.span.start });
        let until = if link.run.ready.is_some() { "is ready" } else { "starts" };
        if !idle.is_empty() {
            legs.push(Leg {
                label: format!("Until {name} {until}"),
                span: idle,
                run,
                parts: Vec::new(),
            });
        }
        if !wait.is_empty() {
            let parts =
                store.map(|store| explain_wait(store, tasks, task, wait)).unwrap_or_default();
            legs.push(Leg { label: format!("{name} waits for the core"), span: wait, run, parts });
        }
        let parts = store.map(|store| parts_of_run(store, timeline, task, own)).unwrap_or_default();
        legs.push(Leg { label: format!("{name} runs"), span: own, run, parts });
        now = end;
    }
    if now < instance.span.end {
        let span = Span::new(now, instance.span.end);
        legs.push(Leg {
            label: "The next step does not come".into(),
            span,
            run: None,
            parts: Vec::new(),
        });
    }
    legs
}

fn handover(link: &Link, next: Option<&Link>) -> Cycles {
    next.and_then(|next| link.causes(next)).unwrap_or(link.run.span.end)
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
