//! Where a run's time went, as a bar and a list of links.

use eframe::egui::{Color32, Label, Rect, RichText, Sense, Ui, vec2};
use swoscope_decoder::Cycles;

use crate::analysis::{Cause, Part, explain, how_to_get_latency, inversion, wait_before};
use crate::base::units::Scale;
use crate::model::{Certainty, Figure, Metric, Run, RunId, Span, Wording};
use crate::storage::DetailStore;
use crate::ui::scene::{Outbox, Scene, Selection, ViewMessage};
use crate::ui::widgets;

pub(crate) fn show(ui: &mut Ui, scene: Scene<'_>, id: RunId, run: &Run, out: &mut Outbox) {
    let Some(store) = scene.pages().detail(run.with_wait()) else {
        if !scene.pages().has_detail(run.with_wait()) {
            ui.weak("This run is too long to be broken down, or no longer in the recording.");
        }
        return;
    };
    let parts = explain(store, scene.trace.tasks(), id, run);
    let total: Cycles = parts.iter().map(|part| part.cycles).sum();
    let title = match run.certainty() {
        _ if scene.scale == Scale::Events => return,
        _ if scene.task(id.task).kind.is_condition() => "Who ran meanwhile",
        Certainty::Measured => "Where the time went",
        Certainty::Bounded => "Where the time went, as stamped",
        Certainty::Unknown if run.is_doubted() => return,
        Certainty::Unknown => "Where the time that was seen went",
    };
    widgets::section(ui, title);
    share_bar(ui, scene, &parts, total);
    for part in &parts {
        part_row(ui, scene, id, part, out);
    }
    let (name, metric) = match run.ready {
        Some(_) => ("From ready to end", Metric::Response),
        None => ("From start to end", Metric::Elapsed),
    };
    let whole = run.evidence(metric, None).map_or(Figure::Unknown, Figure::from);
    widgets::fact(ui, name, &whole.length(Wording::Words, scene.scale));

    if let Some((wait_id, wait)) = wait_before(store, scene.trace.tasks(), id.task, run) {
        wait_row(ui, scene, wait_id, &wait, out);
        note_on_holder(ui, scene, store, wait_id);
    }
    note_on_holder(ui, scene, store, RunId { task: id.task, at: run.span.start });
    note_on_wait(ui, scene, id, run, &parts);
}

fn wait_row(ui: &mut Ui, scene: Scene<'_>, id: RunId, wait: &Run, out: &mut Outbox) {
    let length = wait.evidence(Metric::Elapsed, None).map_or(Figure::Unknown, Figure::from);
    let name = |ui: &mut Ui| ui.link(format!("Before that, {}", scene.task(id.task).name));
    let time = |ui: &mut Ui| {
        ui.colored_label(scene.palette.strong, length.length(Wording::Signs, scene.scale));
    };
    if widgets::row(ui, name, time).clicked() {
        out.send(ViewMessage::GoTo(Selection::Run(id)));
    }
}

/// Points out a priority inversion, if `wait` is one.
fn note_on_holder(ui: &mut Ui, scene: Scene<'_>, store: &DetailStore, wait: RunId) {
    let holds = &store.track(wait.task).holds;
    let Some(hold) = holds.rows(holds.starting_in(Span::at(wait.at))).next() else { return };
    let Some((thread, mutex)) = inversion(scene.trace.tasks(), wait.task, hold.by) else { return };
    let text = format!(
        "⚠ Priority inversion: {} waited for {mutex}, held by {}, which has a lower priority. The holder is inferred from who ended the wait.",
        scene.task(thread).name,
        scene.task(hold.by).name
    );
    ui.add_space(4.0);
    widgets::callout(ui, scene.palette.warning, &text);
}

fn color(scene: Scene<'_>, part: &Part) -> Color32 {
    part.culprit.map_or(scene.palette.faint, |(task, _)| scene.color(task))
}

fn share_bar(ui: &mut Ui, scene: Scene<'_>, parts: &[Part], total: Cycles) {
    let (bar, _) = ui.allocate_exact_size(vec2(ui.available_width(), 10.0), Sense::hover());
    let mut left = bar.left();
    for part in parts {
        let width = bar.width() * part.cycles.0 as f32 / total.0.max(1) as f32;
        ui.painter().rect_filled(
            Rect::from_x_y_ranges(left..=left + (width - 1.0).max(1.0), bar.y_range()),
            2.0,
            color(scene, part),
        );
        left += width;
    }
    ui.add_space(2.0);
}

/// It is a link where the time went to another run than `id`.
fn part_row(ui: &mut Ui, scene: Scene<'_>, id: RunId, part: &Part, out: &mut Outbox) {
    let other = part.culprit.map(|(_, run)| run).filter(|&run| run != id);
    let name = |ui: &mut Ui| {
        widgets::swatch(ui, color(scene, part));
        let label = part.label(scene.trace.tasks());
        if other.is_some() { ui.link(label) } else { ui.label(label) }
    };
    let time = |ui: &mut Ui| {
        ui.colored_label(scene.palette.strong, scene.scale.length(part.cycles))
            .on_hover_text(scene.scale.exact_length(part.cycles));
    };
    let clicked = widgets::row(ui, name, time).clicked();
    if let Some(other) = other
        && clicked
    {
        out.send(ViewMessage::GoTo(Selection::Run(other)));
    }
}

/// Points out a priority inversion, or that the wait is not known.
fn note_on_wait(ui: &mut Ui, scene: Scene<'_>, id: RunId, run: &Run, parts: &[Part]) {
    if let Some((part, (culprit, _))) =
        parts.iter().filter(|part| part.is_inversion()).find_map(|part| Some((part, part.culprit?)))
    {
        let why = match part.cause {
            Cause::Locked(lock) => format!("held the lock on {}", scene.task(lock).name),
            _ => "kept the core, in a critical section or a lock that is not marked".into(),
        };
        let text = format!(
            "⚠ {} waited for {}, which has a lower priority and {why}.",
            scene.task(id.task).name,
            scene.task(culprit).name
        );
        ui.add_space(4.0);
        widgets::callout(ui, scene.palette.warning, &text);
    } else if run.ready.is_none() && scene.task(id.task).kind.is_task() {
        let hint =
            Label::new(RichText::new("It is not known how long this run waited to start.").weak())
                .wrap();
        ui.add(hint)
            .on_hover_text(how_to_get_latency(scene.trace.statistics(), scene.trace.timeline()));
    }
}
