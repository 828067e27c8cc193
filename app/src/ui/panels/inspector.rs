//! The panel on the right: the selection, the measured range and the markers.

use eframe::egui::{Align2, Frame, Margin, ScrollArea, Ui, vec2};
use swoscope_decoder::Cycles;

use super::{describe, explanation};
use crate::base::text::{escape_controls, file_name, grouped, percent};
use crate::base::units::Scale;
use crate::model::{Metric, Span, TaskId, TaskKind};
use crate::storage::Lane;
use crate::ui::scene::{Command, Outbox, Scene, Selection, ViewMessage, bind};
use crate::ui::widgets::{self, ROW_HEIGHT, focus};

pub(crate) fn show(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    focus::scrolling(ScrollArea::vertical().auto_shrink(false), ui, |ui| {
        Frame::new().inner_margin(Margin::symmetric(14, 12)).show(ui, |ui| {
            if let Some(span) = scene.view.range {
                range(ui, scene, span, out);
                ui.add_space(16.0);
            }
            match scene.view.selection {
                Some(Selection::Run(_)) => run(ui, scene, out),
                Some(Selection::Gap(gap)) => {
                    describe::gap(ui, scene, &gap);
                    steps(
                        ui,
                        &[("← Previous", Command::PreviousGap), ("Next →", Command::NextGap)],
                        out,
                    );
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
    ui.weak(
        "Click a run to inspect it, or drag across the tracks to measure. Ctrl+wheel zooms, and ? \
         lists the keys.",
    );
    let statistics = scene.trace.statistics();
    let loads = scene
        .trace
        .tasks()
        .by_priority()
        .into_iter()
        .filter_map(|id| Some((id, statistics.load(id)?)));
    shares(ui, scene, "Share of the CPU", loads.collect());
}

fn shares(ui: &mut Ui, scene: Scene<'_>, title: &str, shares: Vec<(TaskId, f64)>) {
    let shares: Vec<_> =
        shares.into_iter().filter(|&(id, _)| !scene.task(id).kind.is_region()).collect();
    if shares.is_empty() {
        return;
    }
    widgets::section(ui, title);
    let rest = 1.0 - shares.iter().map(|&(_, share)| share).sum::<f64>();
    let named = shares
        .into_iter()
        .map(|(id, share)| (scene.color(id), scene.task(id).name.as_str(), share));
    for (color, name, share) in
        named.chain((rest > 0.005).then_some((scene.palette.warning, "Not known", rest)))
    {
        let (_, rect) =
            ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT - ui.spacing().item_spacing.y));
        if ui.is_rect_visible(rect) {
            let share = widgets::painted_label(
                ui,
                rect,
                Align2::RIGHT_CENTER,
                &percent(share),
                scene.palette.strong,
            );
            widgets::painted_name(ui, rect.with_max_x(share.rect.left() - 8.0), color, name);
        }
    }
}

fn steps(ui: &mut Ui, buttons: &[(&str, Command)], out: &mut Outbox) {
    ui.add_space(6.0);
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        for &(label, command) in buttons.iter().chain(&[("Zoom", Command::Fit)]) {
            bind(ui.button(label), command, out);
        }
    });
}

fn run(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    let Some((id, run)) = scene.view.selected_run() else { return };
    let task = scene.task(id.task);
    widgets::title(ui, Some(scene.color(id.task)), &task.name);
    ui.weak(describe::identity(scene.trace.tasks(), id.task));
    if let Some(location) = &task.location {
        let file = file_name(&location.file);
        let link = ui.link(escape_controls(&format!("{file}:{}", location.line)));
        if link.on_hover_text(format!("Copy {}", escape_controls(&location.to_string()))).clicked()
        {
            ui.ctx().copy_text(escape_controls(&location.to_string()));
        }
    }
    if task.kind != TaskKind::Thread {
        steps(
            ui,
            &[
                ("← Previous", Command::PreviousRun),
                ("Next →", Command::NextRun),
                ("Longest", Command::WorstRun),
            ],
            out,
        );
        explanation::show(ui, scene, id, &run, out);
    }
    widgets::section(ui, "This run");
    describe::run(ui, scene, id, &run);
    if task.kind != TaskKind::Thread {
        all_runs(ui, scene, id.task);
    }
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
    if let Some(lateness) = numbers.lateness()
        && scene.task(task).kind.is_task()
    {
        let latest = lateness.distribution.figures().map(|figures| figures.max).unwrap_or_default();
        widgets::fact(ui, "Latest start (inferred)", &scene.scale.length(latest));
        widgets::fact(ui, "Missed releases (inferred)", &grouped(lateness.missed_releases));
    }
    if let Some(load) = statistics.load(task) {
        widgets::fact(ui, "Load", &percent(load));
    }
}

fn range(ui: &mut Ui, scene: Scene<'_>, span: Span, out: &mut Outbox) {
    let store = scene.pages().detail(span);
    let scale = scene.scale;
    let occupancy = scene.pages().occupancy(span, store);
    widgets::title(ui, None, "Measured range");
    let at_least = if occupancy.has_break() { "≥ " } else { "" };
    widgets::fact(ui, "Length", &format!("{at_least}{}", scale.exact_length(span.len())));
    widgets::fact(ui, "From", &scale.instant(span.start));
    widgets::fact(ui, "To", &scale.instant(span.end));
    let share = |cycles: Cycles| cycles.0 as f64 / span.len().0 as f64;
    match store.map(|store| store.gaps().touching(span).len()) {
        _ if !occupancy.has_gap() => {}
        Some(gaps) => widgets::fact(ui, "Gaps inside", &grouped(gaps as u64)),
        None => widgets::fact(ui, "In gaps, roughly", &percent(share(occupancy.of(Lane::Gap)))),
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
        let busy =
            scene.trace.tasks().by_priority().into_iter().map(|id| (id, share(occupancy.busy(id))));
        let title =
            if store.is_some() { "Share of the range" } else { "Share of the range, roughly" };
        shares(ui, scene, title, busy.filter(|&(_, share)| share > 0.0).collect());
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
                let sign = if scene.pages().has_break(between) { "≥ " } else { "+" };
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
