//! The panel on the right: the findings, the selection, the measured range and the notes.

use eframe::egui::{Align2, Color32, Frame, Margin, ScrollArea, Ui, vec2};
use swoscope_decoder::firmware::Location;

use super::{describe, explanation, findings, instance, notes};
use crate::analysis::{FaultStory, Statistics};
use crate::base::text::{counted, escape_controls, grouped, source_line};
use crate::model::{Figure, Metric, Share, Span, TaskId, TaskKind, Wording};
use crate::ui::scene::{
    Command, Message, Outbox, RangeFigures, Scene, Selection, ViewMessage, bind,
};
use crate::ui::widgets::{self, ROW_HEIGHT, focus};

/// Of more tasks than this, only the busiest are listed. The Statistics tab has all.
const MAX_LISTED_SHARES: usize = 14;
const MIN_NAMED_UNCLEAR_SHARE: f64 = 0.005;

pub(crate) fn show(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    let has_subject = scene.view.range.is_some() || scene.view.selection.is_some();
    focus::scrolling(ScrollArea::vertical().auto_shrink(false), ui, |ui| {
        Frame::new().inner_margin(Margin::symmetric(14, 12)).show(ui, |ui| {
            let collapse = |ui: &mut Ui| {
                let button = ui.add(widgets::quiet_button("→").small());
                bind(button.accessible_name("Collapse the inspector"), Command::ToggleInspector, out);
            };
            let title = if has_subject && scene.findings.is_empty() { "No findings" } else { "Findings" };
            widgets::row(ui, |ui| widgets::title(ui, None, title), collapse);
            findings::show(ui, scene, has_subject, out);
            ui.add_space(4.0);
            ui.separator();
            if let Some((chain, measured)) = scene.measured_instance() {
                instance::show(ui, scene, chain, measured, out);
                ui.add_space(16.0);
            }
            if let Some(span) = scene.view.range {
                range(ui, scene, span, out);
                ui.add_space(16.0);
            }
            match scene.view.selection {
                Some(Selection::Run(_)) => run(ui, scene, out),
                Some(Selection::Gap(gap)) => {
                    describe::gap(ui, scene, &gap);
                    steps(ui, &[("← Previous", Command::PreviousGap), ("Next →", Command::NextGap)], out);
                }
                None if has_subject => {}
                None => _ = ui.weak("Click a run to inspect it, or drag across the tracks to measure. ? lists the keys."),
            }
            notes::show(ui, scene, out);
            if !has_subject {
                shares(ui, scene, "Share of the CPU", scene.trace.statistics());
            }
        });
    });
}

/// What is left of it when it is collapsed.
pub(crate) fn strip(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    ui.vertical_centered(|ui| {
        ui.add_space(12.0);
        let button = ui.add(widgets::quiet_button("←").small());
        bind(button.accessible_name("Open the inspector"), Command::ToggleInspector, out);
        if !scene.findings.is_empty() {
            let count = scene.findings.len() as u64;
            ui.colored_label(scene.palette.warning, count.to_string())
                .on_hover_text(counted(count, "finding"));
        }
    });
}

fn source_link(ui: &mut Ui, prefix: &str, location: &Location, out: &mut Outbox) {
    let link = ui.link(format!("{prefix}{}", source_line(location)));
    if link.on_hover_text(escape_controls(&location.to_string())).clicked() {
        out.send(Message::ShowSource(location.clone()));
    }
}

fn shares(ui: &mut Ui, scene: Scene<'_>, title: &str, statistics: &Statistics) {
    let tasks = scene.trace.tasks().by_priority().into_iter();
    let owners = tasks.filter(|&id| !scene.task(id).kind.is_region());
    let mut shares: Vec<_> = owners.filter_map(|id| Some((id, statistics.load(id)?))).collect();
    if shares.is_empty() {
        return;
    }
    let aside = statistics.load_caveat().map(|caveat| format!(", {caveat}")).unwrap_or_default();
    widgets::section(ui, &format!("{title}{aside}"));
    let unclear = 1.0 - shares.iter().map(|(_, share)| share.size().0).sum::<f64>();
    let mut others = Vec::new();
    if shares.len() > MAX_LISTED_SHARES {
        shares.sort_by(|a, b| b.1.size().0.total_cmp(&a.1.size().0));
        others = shares.split_off(MAX_LISTED_SHARES - 1);
    }
    for (id, share) in shares {
        share_row(ui, scene, scene.color(id), &scene.trace.tasks().name_and_core(id), share);
    }
    if !others.is_empty() {
        let least = Share(others.iter().map(|(_, share)| share.least().0).sum());
        let are_exact = others.iter().all(|(_, share)| matches!(share, Figure::Exact(_)));
        share_row(
            ui,
            scene,
            scene.palette.faint,
            &counted(others.len() as u64, "other"),
            Figure::seen(least, !are_exact),
        );
    }
    if unclear > MIN_NAMED_UNCLEAR_SHARE {
        let unclear = Figure::Exact(Share(unclear));
        let has_rest =
            statistics.untraced().handlers == Share::ALL && !scene.trace.tasks().has_threads();
        let name = if has_rest { "Sleep, or not known whose" } else { "Not known whose" };
        share_row(ui, scene, scene.palette.warning, name, unclear);
    }
}

fn share_row(ui: &mut Ui, scene: Scene<'_>, color: Color32, name: &str, share: Figure<Share>) {
    let height = ROW_HEIGHT - ui.spacing().item_spacing.y;
    let (_, rect) = ui.allocate_space(vec2(ui.available_width(), height));
    if ui.is_rect_visible(rect) {
        let text = share.percent(Wording::Signs);
        let label =
            widgets::painted_label(ui, rect, Align2::RIGHT_CENTER, &text, scene.palette.strong);
        widgets::painted_name(ui, rect.with_max_x(label.rect.left() - 8.0), color, name);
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
        source_link(ui, "", location, out);
    }
    let fault =
        scene.trace.timeline().faults.iter().find(|it| (it.task, it.at) == (id.task, id.at));
    if let Some(location) =
        fault.and_then(|fault| FaultStory::of(fault, &scene.trace.setup).place?.location)
    {
        source_link(ui, "It faulted at ", &location, out);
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
        let longest = statistics.worst(task, figures.max).length(Wording::Signs, scene.scale);
        let what = if scene.task(task).kind.is_condition() { "" } else { " execution" };
        widgets::fact(ui, &format!("Shortest{what}"), &scene.scale.length(figures.min));
        widgets::fact(ui, &format!("Longest{what}"), &longest);
    }
    if let [_, Some(doubtful)] = numbers.doubtful_extremes(Metric::Execution) {
        widgets::fact(ui, "Doubtful, and left out", &scene.scale.length(doubtful.value));
    }
    if let Some(lateness) = numbers.lateness()
        && scene.task(task).kind.is_task()
    {
        let latest = lateness.distribution.figures().map(|figures| figures.max).unwrap_or_default();
        let latest = statistics.worst(task, latest).length(Wording::Signs, scene.scale);
        widgets::fact(ui, "Latest start (inferred)", &latest);
        widgets::fact(ui, "Missed releases (inferred)", &grouped(lateness.missed_releases));
    }
    if let Some(load) = statistics.load(task) {
        widgets::fact(ui, &statistics.load_title(), &load.percent(Wording::Signs));
    }
    if let Some(thread) = &scene.task(task).thread {
        widgets::fact(ui, "Stack never used", &thread.free_stack_in_words());
    }
}

fn range(ui: &mut Ui, scene: Scene<'_>, span: Span, out: &mut Outbox) {
    let scale = scene.scale;
    widgets::title(ui, None, "Measured range");
    let length = scene.length_of(span).text(Wording::Signs, |len| scale.exact_length(len));
    widgets::fact(ui, "Length", &length);
    widgets::fact(ui, "From", &scale.instant(span.start));
    widgets::fact(ui, "To", &scale.instant(span.end));
    ui.add_space(8.0);
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing.x = 4.0;
        if ui.button("Zoom to range").clicked() {
            out.send(ViewMessage::Show(span));
        }
        bind(ui.button("Note"), Command::Note, out);
        if scene.source.path.is_some() {
            bind(ui.button("Save…").accessible_name("Save the range"), Command::SaveRange, out);
        }
        if ui.button("Clear").accessible_name("Clear range").clicked() {
            out.send(ViewMessage::Measure(None));
        }
    });
    let Some(RangeFigures { latest: Some(statistics), is_stale, .. }) = scene.range_figures else {
        return;
    };
    ui.scope(|ui| {
        if is_stale {
            ui.multiply_opacity(0.5);
        }
        if statistics.gap_count() > 0 {
            ui.add_space(8.0);
            widgets::fact(ui, "Gaps inside", &grouped(statistics.gap_count()));
        }
        shares(ui, scene, "Share of the range", statistics);
    });
}
