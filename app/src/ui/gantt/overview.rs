//! The strip that shows the whole trace, and where the view is in it.

use std::time::{Duration, Instant};

use eframe::egui::{
    CursorIcon, Painter, Rangef, Rect, Role, Sense, Stroke, StrokeKind, Ui, WidgetInfo,
};
use swoscope_decoder::Cycles;

use super::load_stack::{LoadBar, LoadStack};
use super::paint::{self, Patterns, RectMesh};
use super::tiles::Block;
use super::{causes, overlay};
use crate::model::Span;
use crate::storage::Lane;
use crate::ui::scene::{Axis, Outbox, Scene, ViewMessage, Viewport};

const NARROWEST_WINDOW: f32 = 5.0;
/// A growing trace is summed up again no more often than this.
const REFRESH_INTERVAL: Duration = Duration::from_millis(150);

/// What the strip was last summed up for, and when.
struct MadeFor {
    pages_version: u64,
    bucket: Cycles,
    at: Instant,
}

#[derive(Default)]
pub(super) struct Overview {
    made: Option<MadeFor>,
    is_rough: bool,
    load: Vec<LoadBar>,
    gaps: Vec<Block>,
}

impl Overview {
    pub(super) fn show(
        &mut self,
        ui: &Ui,
        scene: Scene<'_>,
        rect: Rect,
        patterns: &Patterns,
        out: &mut Outbox,
    ) {
        let palette = scene.palette;
        let painter = ui.painter_at(rect);
        let viewport = Viewport::around(scene.trace.timeline().extent, 0.0);
        let axis = Axis {
            viewport,
            x: rect.x_range().shrink(8.0),
            pixels_per_point: ui.pixels_per_point(),
        };
        let y = rect.y_range().shrink(5.0);
        painter.rect_filled(rect, 0.0, palette.panel);
        painter.rect_filled(Rect::from_x_y_ranges(axis.x, y), 3.0, palette.canvas);
        self.refresh(ui, scene, axis.bucket(2.0), y.span() - 2.0);
        let colors: Vec<_> =
            scene.trace.tasks().ids().map(|task| scene.color(task).gamma_multiply(0.6)).collect();
        let mut load = RectMesh::default();
        load.load_bars(&self.load, &axis, y.max - 1.0, &colors);
        load.paint(&painter.with_clip_rect(Rect::from_x_y_ranges(axis.x, y)));
        overlay::hatch(&painter, scene, &axis, y, patterns, self.gaps.iter());
        paint_ticks(&painter, scene, &axis, y);

        let seen = axis.xs_from_span(scene.view.viewport.visible(), 0.0);
        let seen = Rangef::new(axis.x.clamp(seen.min), axis.x.clamp(seen.max));
        let seen = seen.expand((NARROWEST_WINDOW - seen.span()).max(0.0) / 2.0);
        let window = Rect::from_x_y_ranges(seen, y.expand(1.0));
        painter.rect(
            window,
            3.0,
            palette.accent.gamma_multiply(0.12),
            Stroke::new(1.0, palette.accent),
            StrokeKind::Outside,
        );

        interact(ui, scene, rect, &axis, seen, out);
    }

    /// Stacks the tasks' busy time, scaled so that the busiest bucket fills the strip.
    fn refresh(&mut self, ui: &Ui, scene: Scene<'_>, bucket: Cycles, height: f32) {
        let pages = scene.pages();
        let tasks = scene.trace.tasks();
        let extent = scene.trace.timeline().extent;
        // Walking every page takes milliseconds, and fine summaries matter only where it lacked
        // them.
        let current =
            |is_rough| if is_rough { pages.outline_version() } else { pages.content_version() };
        if let Some(made) = &self.made
            && made.bucket == bucket
        {
            if made.pages_version == current(self.is_rough) {
                return;
            }
            let wait = REFRESH_INTERVAL.saturating_sub(made.at.elapsed());
            if !wait.is_zero() && !scene.trace.is_finished() {
                ui.ctx().request_repaint_after(wait);
                return;
            }
        }
        let shift = bucket.0.ilog2();
        let edge = |time: Cycles| Cycles(time.0 / bucket.0 * bucket.0);
        let span = Span::new(edge(extent.start), edge(extent.end) + bucket);
        let shades = pages.shades(span, shift);
        let order = tasks.by_priority();
        self.is_rough = shades.rough_pages > 0;
        self.made =
            Some(MadeFor { pages_version: current(self.is_rough), bucket, at: Instant::now() });
        let mut stack = LoadStack::new(span, shift, order.len());
        for &task in order.iter().filter(|&&task| tasks[task].kind.is_task()) {
            for (index, share) in shades.of(Lane::Task(task)).enumerate() {
                stack.add_share(task, index, share);
            }
        }
        self.load = stack.load_bars(&order, height, stack.peak(), 1);
        let starts = (0..).map(|index| span.start + Cycles(index << shift));
        let lost = starts.zip(shades.of(Lane::Gap)).filter(|&(_, share)| share > 0.0);
        self.gaps.clear();
        for (start, share) in lost {
            let span = Span::new(start, start + bucket).within(extent);
            Block { span, shade: Block::shade_of(share) }.join(&mut self.gaps);
        }
    }
}

/// Markers, broken budgets and triggers.
fn paint_ticks(painter: &Painter, scene: Scene<'_>, axis: &Axis, y: Rangef) {
    let palette = scene.palette;
    let mut ticks = RectMesh::default();
    for note in &scene.view.notes {
        ticks.rect(axis.xs_from_span(Span::at(note.span.start), 1.0), y, palette.strong);
    }
    for violation in causes::visible_violations(scene, axis) {
        ticks.rect(axis.xs_from_span(Span::at(violation.run.at), 2.0), y, palette.fault);
    }
    let hits =
        scene.trace.triggers().hits.iter().map(|hit| axis.xs_from_span(Span::at(hit.at), 2.0));
    for x in paint::joined(hits) {
        ticks.rect(x, y, palette.fault);
    }
    ticks.paint(painter);
}

/// `seen` is the part of the strip that the view covers.
fn interact(ui: &Ui, scene: Scene<'_>, rect: Rect, axis: &Axis, seen: Rangef, out: &mut Outbox) {
    let response = ui.interact(rect, ui.scope_id().with("overview"), Sense::CLICK | Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Overview"));
    let response = response.on_hover_cursor(CursorIcon::Grab);
    let Some(pointer) = response.interact_pointer_pos() else { return };
    if response.double_clicked() {
        out.send(ViewMessage::FitAll);
    } else if response.dragged() {
        let cycles = f64::from(response.drag_delta().x) * axis.cycles_per_point();
        out.send(ViewMessage::Pan(cycles / scene.view.viewport.width_cycles));
    } else if !seen.contains(pointer.x) {
        out.send(ViewMessage::Center(axis.time_from_x(pointer.x)));
    }
}
