//! The facts about a run or a gap, as the inspector and the hover text both show them.

use eframe::egui::Ui;
use swoscope_decoder::{Access, Cycles};

use crate::analysis::{FaultStory, cause_label, cause_story};
use crate::base::text::{self, sentence};
use crate::base::units::Scale;
use crate::model::{
    Certainty, Edge, Fault, Figure, Gap, LogLine, Metric, Run, RunId, Sample, SignalId, Span, Task,
    TaskId, TaskKind, Tasks, Wording,
};
use crate::ui::scene::Scene;
use crate::ui::widgets;

/// An exact length has its cycles beside it.
fn length(scale: Scale, figure: Figure<Cycles>) -> String {
    match figure {
        Figure::Exact(cycles) => scale.exact_length(cycles),
        _ => figure.length(Wording::Words, scale),
    }
}

/// Its kind and number, and its priority where that is known.
pub(crate) fn identity(tasks: &Tasks, id: TaskId) -> String {
    let task = &tasks[id];
    let host = task.host.map_or("", |host| &tasks[host].name);
    let interrupt = task.interrupt.clone().or(task.exception.map(|number| number.to_string()));
    let mut parts = vec![match (task.kind, interrupt) {
        (TaskKind::Thread, _) => return "Runs when no handler does".into(),
        (TaskKind::KernelThread, _) if task.thread.as_ref().is_some_and(|it| it.is_group) => {
            "Threads of this name, one after another".into()
        }
        (TaskKind::KernelThread, _) => "Thread".into(),
        (TaskKind::IdleThread, _) => "Runs when no thread is ready".into(),
        (TaskKind::Span, _) => return format!("Span in {host}"),
        (TaskKind::Wait, _) => return format!("{host} cannot run until it is woken"),
        (TaskKind::Inheritance, _) => return format!("{host} has inherited that, or was given it"),
        (TaskKind::Lock, _) => format!("Lock held by {host}"),
        (TaskKind::Software, None) => "Software task".into(),
        (TaskKind::Software, Some(dispatcher)) => format!("Software task on {dispatcher}"),
        (TaskKind::Dispatcher, interrupt) => {
            format!("{} dispatching {}", interrupt.unwrap_or_default(), task.serves.join(", "))
        }
        (TaskKind::Hardware, interrupt) => format!("Handler of {}", interrupt.unwrap_or_default()),
    }];
    parts.extend(task.exception.map(|number| format!("exception {}", number.0)));
    parts.extend(
        task.thread.as_ref().map(|thread| format!("handle\u{a0}{:#010x}", thread.handle.0)),
    );
    parts.extend(level(task).map(|level| level.replace(' ', "\u{a0}")));
    parts.extend((tasks.cores().len() > 1).then(|| format!("core\u{a0}{}", task.core.0)));
    parts.extend(task.is_inferred.then(|| "inferred from its executor".into()));
    parts.join(" · ")
}

/// Its priority, or for a lock its ceiling.
pub(crate) fn level(task: &Task) -> Option<String> {
    let word = if task.kind == TaskKind::Lock { "ceiling" } else { "priority" };
    task.own_priority().map(|level| format!("{word} {level}"))
}

pub(crate) fn run(ui: &mut Ui, scene: Scene<'_>, id: RunId, run: &Run) {
    if scene.task(id.task).kind == TaskKind::Thread {
        ui.label(if scene.trace.tasks().has_threads() {
            "No handler is running here, and it is not known which thread is."
        } else {
            "No handler is running here. The core is in its main loop, or asleep."
        });
        return;
    }
    if let Some(found) = scene
        .trace
        .timeline()
        .faults
        .iter()
        .find(|it| (it.task, it.at) == (id.task, run.span.start))
    {
        return fault(ui, scene, found);
    }
    let scale = scene.scale;
    let edge = |edge: Edge, at| match edge {
        Edge::Open => "not seen".into(),
        Edge::Doubted => format!("{}, in doubt", scale.instant(at)),
        Edge::Timed { slack } if slack.0 > 0 => format!("by {}", scale.instant(at)),
        _ => scale.instant(at),
    };
    if let Some(ready) = run.ready {
        widgets::fact(ui, "Ready", &edge(Edge::Timed { slack: ready.slack }, ready.at));
    }
    widgets::fact(ui, "Start", &edge(run.start, run.span.start));
    widgets::fact(ui, "End", &edge(run.end, run.span.end + run.overhang));
    let previous = scene.pages().detail(Span::at(id.at)).and_then(|store| store.past(id));
    let is_condition = scene.task(id.task).kind.is_condition();
    for metric in Metric::ALL.into_iter().filter(|&it| !is_condition || it == Metric::Elapsed) {
        if let Some(bounds) = run.evidence(metric, previous.as_ref()) {
            widgets::fact(ui, metric.label(), &length(scale, bounds.into()));
        }
    }
    for violation in scene.violations.of_run(RunId { at: run.span.start, ..id }) {
        ui.add_space(4.0);
        widgets::callout(
            ui,
            scene.palette.fault,
            &format!("Breaks {}, with {}.", violation.rule.key(), scale.length(violation.value)),
        );
    }
    let caveat = match run.certainty() {
        Certainty::Measured => return,
        Certainty::Bounded if run.is_inferred && run.span.is_empty() => {
            "No store of the executor marks its end, which lies before the next that was seen. Only its latency counts towards statistics."
        }
        Certainty::Bounded if run.overhang.0 > 0 || run.has_lost_start => {
            "The chip's FIFO dropped one of its ends, and what came through limits that. It counts towards bounds, not statistics."
        }
        Certainty::Bounded => {
            "A timestamp was late, so these times are ranges. It counts towards bounds, not statistics."
        }
        Certainty::Unknown if scale == Scale::Events => "Unmeasured: the trace has no timestamps.",
        Certainty::Unknown if run.is_doubted() => {
            "Doubtful: the link may have damaged this stretch, so the run is kept out of the statistics."
        }
        Certainty::Unknown => {
            "Unmeasured: an end of this run was not seen, so it is kept out of the statistics."
        }
    };
    ui.add_space(4.0);
    widgets::callout(ui, scene.palette.warning, caveat);
}

fn fault(ui: &mut Ui, scene: Scene<'_>, fault: &Fault) {
    let setup = &scene.trace.setup;
    widgets::callout(
        ui,
        scene.palette.fault,
        &FaultStory::in_words(fault, setup, scene.trace.tasks()),
    );
    ui.add_space(4.0);
    widgets::fact(ui, "At", &scene.scale.instant(fault.at));
    for (register, value) in &fault.registers {
        widgets::fact(ui, &register.name().to_uppercase(), &format!("{value:#010x}"));
    }
    if let Some(caller) = FaultStory::of(fault, setup).caller {
        ui.weak(format!("LR leads back to {}.", text::place(&caller)));
    }
}

/// How well a line's time is known, in a few words.
pub(crate) fn line_timing(scale: Scale, line: &LogLine) -> String {
    match line.earliest {
        _ if scale == Scale::Events => String::new(),
        Some(earliest) if earliest == line.at => "exact".into(),
        Some(earliest) => format!("≤ {} earlier", scale.length(line.at - earliest)),
        None => "in order only".into(),
    }
}

pub(crate) fn lines(ui: &mut Ui, scene: Scene<'_>, lines: &[LogLine]) {
    const MAX_SHOWN: usize = 6;
    let Some(first) = lines.first() else { return };
    widgets::title(ui, first.task.map(|task| scene.color(task)), "Log");
    for line in lines.iter().take(MAX_SHOWN) {
        ui.colored_label(scene.level_color(line.rank()), line.to_string());
    }
    if lines.len() > MAX_SHOWN {
        ui.weak(format!("and {} more", lines.len() - MAX_SHOWN));
    }
    widgets::fact(ui, "At", &scene.scale.instant(first.at));
    widgets::fact(ui, "Timing", &line_timing(scene.scale, first));
}

pub(crate) fn gap(ui: &mut Ui, scene: Scene<'_>, gap: &Gap) {
    let scale = scene.scale;
    widgets::title(ui, None, &format!("Gap: {}", cause_label(gap.cause)));
    widgets::fact(ui, "From", &scale.instant(gap.span.start));
    widgets::fact(ui, "To", &scale.instant(gap.span.end));
    let (what, advice) = cause_story(gap.cause, &scene.trace.setup);
    let mut story = sentence(what);
    if scale != Scale::Events {
        widgets::fact(ui, "On the axis", &scale.exact_length(gap.span.len()));
        story += match gap.cause.loses_time() {
            true => " Time is missing too, so the axis has a break here.",
            false => " Events are missing, but time is not.",
        };
    }
    ui.add_space(4.0);
    widgets::callout(ui, scene.palette.warning, &format!("{story} {advice}"));
}

pub(crate) fn sample(ui: &mut Ui, scene: Scene<'_>, id: SignalId, sample: &Sample) {
    widgets::title(
        ui,
        sample.task.map(|task| scene.color(task)),
        &scene.trace.timeline().signals[id].name(),
    );
    if *sample == Sample::blank(sample.at) {
        ui.label("Its value is not known from here to the next.");
        return;
    }
    let verb = match sample.access {
        Some(Access::Write) => "Write by",
        Some(Access::Read) => "Read by",
        None => "In",
    };
    ui.label(format!("{verb} {}", scene.trace.tasks().context(sample.task)));
    if let Some((width, bits)) = sample.value {
        widgets::fact(ui, "Value", &text::escape_controls(&scene.value_kind(id).text(width, bits)));
        widgets::fact(ui, "In hex", &format!("{bits:#0digits$x}", digits = 2 + 2 * width.bytes()));
    }
    widgets::fact(ui, "At", &scene.scale.instant(sample.at));
    if let Some(pc) = sample.pc {
        let place = scene.trace.setup.names.places.place(pc);
        ui.label(place.map_or(pc.to_string(), |place| text::place(&place)));
    }
}
