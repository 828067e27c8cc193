//! The panel on the right: the selection, the measured range and the markers.

use eframe::egui::{Frame, Margin, ScrollArea, Ui};

use super::commands::Command;
use super::message::{Outbox, Scene};
use super::view::{Selection, ViewMessage};
use super::{describe, widgets};
use crate::text::{counted, grouped, harmless, percent};
use crate::timeline::{Metric, RunId, Span, TaskId, TaskKind};
use crate::units::Scale;

const MOST_LISTED_PREEMPTIONS: usize = 12;

pub(super) fn show(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        Frame::new().inner_margin(Margin::symmetric(14, 12)).show(ui, |ui| {
            if let Some(span) = scene.view.range {
                range(ui, scene, span, out);
                ui.add_space(16.0);
            }
            match scene.view.selection {
                Some(Selection::Run(id)) => run(ui, scene, id, out),
                Some(Selection::Gap(index)) => {
                    scene.store().gap_at(index).inspect(|gap| describe::gap(ui, scene, gap));
                    steps(ui, Command::PreviousGap, Command::NextGap, out);
                }
                None if scene.view.range.is_none() => nothing_selected(ui, scene),
                None => {}
            }
            markers(ui, scene, out);
        });
    });
}

fn nothing_selected(ui: &mut Ui, scene: Scene<'_>) {
    widgets::title(ui, None, "Nothing selected");
    ui.weak("Click a run to inspect it, or drag across the tracks to measure. Ctrl+wheel zooms, and ? lists the keys.");
    let statistics = scene.trace.statistics();
    let loads = scene
        .trace
        .tasks()
        .by_priority()
        .into_iter()
        .filter_map(|id| Some((id, statistics.load(id)?)));
    shares(ui, scene, "CPU load", loads.collect());
}

fn shares(ui: &mut Ui, scene: Scene<'_>, title: &str, shares: Vec<(TaskId, f64)>) {
    if !shares.is_empty() {
        widgets::section(ui, title);
    }
    for (id, share) in shares.into_iter().filter(|&(id, _)| !scene.task(id).kind.is_region()) {
        let name = |ui: &mut Ui| {
            widgets::swatch(ui, scene.color(id));
            ui.label(&scene.task(id).name);
        };
        widgets::row(ui, name, |ui| drop(ui.colored_label(scene.palette.strong, percent(share))));
    }
}

fn steps(ui: &mut Ui, previous: Command, next: Command, out: &mut Outbox) {
    ui.add_space(8.0);
    ui.horizontal(|ui| {
        widgets::bind(ui.button("← Previous"), previous, out);
        widgets::bind(ui.button("Next →"), next, out);
        widgets::bind(ui.button("Zoom to"), Command::Fit, out);
    });
}

fn run(ui: &mut Ui, scene: Scene<'_>, id: RunId, out: &mut Outbox) {
    let Some(run) = scene.store().run(id) else { return };
    let (task, track) = (scene.task(id.task), scene.store().track(id.task));
    widgets::title(ui, Some(scene.color(id.task)), &task.name);
    ui.weak(describe::identity(scene.trace.tasks(), id.task));
    if let Some(location) = &task.location {
        let file = location.file.rsplit(['/', '\\']).next().unwrap_or_default();
        let link = ui.link(harmless(&format!("{file}:{}", location.line)));
        if link.on_hover_text(format!("Copy {}", harmless(&location.to_string()))).clicked() {
            ui.ctx().copy_text(harmless(&location.to_string()));
        }
    }
    widgets::section(ui, "This run");
    describe::run(ui, scene, id, &run);
    steps(ui, Command::PreviousRun, Command::NextRun, out);
    if task.kind == TaskKind::Thread {
        return;
    }

    let preemptions = track.preemptions.starting_in(run.span);
    if !preemptions.is_empty() {
        let verb = if task.kind == TaskKind::Dispatcher { "Gave way" } else { "Preempted" };
        widgets::section(ui, &format!("{verb} {}", counted(preemptions.len() as u64, "time")));
    }
    for preemption in track.preemptions.rows(preemptions).take(MOST_LISTED_PREEMPTIONS) {
        let by = scene.store().preemptor(&preemption);
        let elapsed = scene.store().run(by).and_then(|run| run.measure(Metric::Elapsed, None));
        let cost =
            elapsed.map_or("unmeasured".into(), |bounds| describe::bounds(scene.scale, bounds));
        let link = |ui: &mut Ui| {
            widgets::swatch(ui, scene.color(by.task));
            ui.link(&scene.task(by.task).name)
        };
        if widgets::row(ui, link, |ui| drop(ui.label(cost))).clicked() {
            out.send(ViewMessage::Select(Some(Selection::Run(by))));
        }
    }
    all_runs(ui, scene, id.task);
}

fn all_runs(ui: &mut Ui, scene: Scene<'_>, task: TaskId) {
    let statistics = scene.trace.statistics();
    let numbers = statistics.task(task);
    widgets::section(ui, "All runs");
    widgets::fact(ui, "Measured", &grouped(numbers.measured_runs));
    widgets::fact(ui, "Unmeasured", &grouped(numbers.unmeasured_runs));
    if numbers.bounded_runs > 0 {
        widgets::fact(ui, "Of those, with bounds", &grouped(numbers.bounded_runs));
    }
    if let Some(figures) = numbers.distribution(Metric::Execution).figures() {
        let at_least = if statistics.may_hide_worse(task) { "≥ " } else { "" };
        widgets::fact(ui, "Shortest execution", &scene.scale.length(figures.min));
        widgets::fact(
            ui,
            "Longest execution",
            &format!("{at_least}{}", scene.scale.length(figures.max)),
        );
    }
    statistics.load(task).inspect(|&load| widgets::fact(ui, "Load", &percent(load)));
}

fn range(ui: &mut Ui, scene: Scene<'_>, span: Span, out: &mut Outbox) {
    let (store, scale) = (scene.store(), scene.scale);
    widgets::title(ui, None, "Measured range");
    let at_least = if store.has_break(span) { "≥ " } else { "" };
    widgets::fact(ui, "Length", &format!("{at_least}{}", scale.exact_length(span.len())));
    widgets::fact(ui, "From", &scale.instant(span.start));
    widgets::fact(ui, "To", &scale.instant(span.end));
    let gaps = store.gaps().touching(span).len();
    if gaps > 0 {
        widgets::fact(ui, "Gaps inside", &grouped(gaps as u64));
    }
    ui.add_space(8.0);
    ui.horizontal(|ui| {
        if ui.button("Zoom to range").clicked() {
            out.send(ViewMessage::Show(span));
        }
        if ui.button("Clear range").clicked() {
            out.send(ViewMessage::Measure(None));
        }
    });
    if scale != Scale::Events {
        let share = |id| (id, store.track(id).busy(span).0 as f64 / span.len().0 as f64);
        let busy = scene.trace.tasks().by_priority().into_iter().map(share);
        shares(ui, scene, "Share of the range", busy.filter(|&(_, share)| share > 0.0).collect());
    }
}

fn markers(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    let markers = &scene.view.markers;
    if !markers.is_empty() {
        widgets::section(ui, "Markers");
    }
    for (index, marker) in markers.iter().enumerate() {
        let label = format!("M{}  {}", marker.number, scene.scale.instant(marker.at));
        let mut removes = false;
        let right = |ui: &mut Ui| {
            let button = ui.add(widgets::quiet_button("×").small());
            removes = button.accessible_name(format!("Remove M{}", marker.number)).clicked();
            if let Some(previous) = index.checked_sub(1).map(|index| markers[index]) {
                let between = Span::new(previous.at, marker.at);
                let sign = if scene.store().has_break(between) { "≥ " } else { "+" };
                ui.weak(format!("{sign}{}", scene.scale.length(between.len())));
            }
        };
        if widgets::row(ui, |ui| ui.link(label), right).clicked() {
            out.send(ViewMessage::Center(marker.at));
        }
        if removes {
            out.send(ViewMessage::RemoveMarker(index));
        }
    }
}
