//! Marks on the timeline that say why: broken budgets, and arrows around the selected run.

use eframe::egui::{Color32, Painter, Pos2, Rangef, Rect, Shape, Stroke, Ui, pos2, vec2};
use swoscope_decoder::Cycles;

use super::paint::RectMesh;
use super::rows::TrackRows;
use crate::analysis::budgets::Violation;
use crate::model::TaskId;
use crate::storage::DetailStore;
use crate::ui::scene::{Axis, Scene};

const MAX_ARROWS: usize = 24;
/// A run narrower than this has no room for arrows.
const NARROWEST_RUN: f32 = 12.0;

/// The violations that can be told apart on `axis`.
pub(super) fn visible_violations<'a>(
    scene: Scene<'a>,
    axis: &Axis,
) -> impl Iterator<Item = &'a Violation> {
    let view = axis.viewport.visible();
    let all = &scene.violations.listed;
    // One whose run starts outside the view may reach into it.
    let [first, end] =
        [view.start, view.end].map(|time| all.partition_point(|violation| violation.run.at < time));
    let bucket = axis.bucket(1.0);
    let mut drawn = Vec::new();
    all[first.saturating_sub(8)..all.len().min(end + 8)].iter().filter(move |violation| {
        let place = Some(violation.span.start.0 / bucket.0);
        std::mem::replace(violation.run.task.slot(&mut drawn), place) != place
    })
}

pub(super) fn show(
    ui: &Ui,
    scene: Scene<'_>,
    axis: &Axis,
    rows: &TrackRows,
    store: Option<&DetailStore>,
) {
    let painter = ui.painter_at(Rect::from_x_y_ranges(axis.x, rows.used()));
    flag_violations(&painter, scene, axis, rows);
    if let Some(store) = store {
        arrows(&painter, scene, axis, rows, store);
    }
}

fn flag_violations(painter: &Painter, scene: Scene<'_>, axis: &Axis, rows: &TrackRows) {
    let mut mesh = RectMesh::default();
    for violation in visible_violations(scene, axis) {
        let Some(row) = rows.of(violation.run.task).filter(|row| row.visible.min == row.y.min)
        else {
            continue;
        };
        let x = axis.xs_from_span(violation.span, 1.0);
        let top = row.y.min;
        mesh.rect(x, Rangef::new(top + 1.0, top + 3.0), scene.palette.fault);
        flag(painter, pos2(x.min, top), scene.palette.fault);
    }
    mesh.paint(painter);
}

/// From what woke the selected run, and to what preempted it.
fn arrows(painter: &Painter, scene: Scene<'_>, axis: &Axis, rows: &TrackRows, store: &DetailStore) {
    let Some((id, run)) = scene.view.selected_run() else { return };
    if !scene.task(id.task).kind.is_task()
        || axis.xs_from_span(run.span, 0.0).span() < NARROWEST_RUN
    {
        return;
    }
    let point = |task: TaskId, time: Cycles| {
        rows.of(task).map(|row| pos2(axis.x_from_time(time), row.y.center()))
    };
    let own_height = rows.of(id.task).map_or(0.0, |row| row.bar().span() / 2.0);
    let woken = run.ready.and_then(|ready| {
        point(ready.by.filter(|&by| by != id.task)?, ready.at).zip(point(id.task, run.span.start))
    });
    let preemptions = &store.track(id.task).preemptions;
    let seen = preemptions
        .rows(preemptions.starting_in(run.span.within(axis.viewport.visible())))
        .take(MAX_ARROWS);
    let preempted = seen
        .filter_map(|hole| point(id.task, hole.span.start).zip(point(hole.by, hole.span.start)));
    for (from, to) in woken.into_iter().chain(preempted) {
        // It goes from edge to edge, clear of the labels on the bars.
        let to_edge = vec2(0.0, own_height.copysign(to.y - from.y));
        arrow(painter, from + to_edge, to - to_edge, scene.palette.strong);
    }
}

fn arrow(painter: &Painter, from: Pos2, to: Pos2, color: Color32) {
    let back = (from - to).normalized();
    painter.circle_filled(from, 2.5, color);
    painter.line_segment([from, to + back * 5.0], Stroke::new(1.2, color));
    let base = to + back * 7.0;
    let wing = back.rot90() * 3.5;
    painter.add(Shape::convex_polygon(vec![to, base + wing, base - wing], color, Stroke::NONE));
}

/// A triangle that points down from `top`.
pub(super) fn flag(painter: &Painter, top: Pos2, color: Color32) {
    let corners = vec![top - vec2(5.0, 0.0), top + vec2(5.0, 0.0), top + vec2(0.0, 8.0)];
    painter.add(Shape::convex_polygon(corners, color, Stroke::NONE));
}
