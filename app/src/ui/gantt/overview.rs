//! The strip that shows the whole trace, and where the view is in it.

use eframe::egui::{CursorIcon, Rangef, Rect, Role, Sense, Stroke, StrokeKind, Ui, WidgetInfo};
use swoscope_decoder::Cycles;

use super::overlay;
use super::paint::{self, Patterns, Quads};
use crate::timeline::Span;
use crate::ui::message::{Outbox, Scene};
use crate::ui::view::ViewMessage;
use crate::ui::viewport::{Axis, Viewport};

const NARROWEST_WINDOW: f32 = 5.0;

pub(super) fn show(ui: &Ui, scene: Scene<'_>, rect: Rect, patterns: &Patterns, out: &mut Outbox) {
    let (palette, painter) = (scene.palette, ui.painter_at(rect));
    let viewport = Viewport::around(scene.trace.nesting.extent(), 0.0);
    let axis =
        Axis { viewport, x: rect.x_range().shrink(8.0), pixels_per_point: ui.pixels_per_point() };
    let y = rect.y_range().shrink(5.0);
    painter.rect_filled(rect, 0.0, palette.panel);
    painter.rect_filled(Rect::from_x_y_ranges(axis.x, y), 3.0, palette.canvas);
    load(scene, &axis, y.shrink(1.0))
        .paint(&painter.with_clip_rect(Rect::from_x_y_ranges(axis.x, y)));
    let gaps = overlay::columns(scene.store().gaps(), &axis, 2.0);
    paint::pattern(&painter, &patterns.hatch, &gaps, y, palette.warning.gamma_multiply(0.6));
    let mut ticks = Quads::default();
    gaps.iter().for_each(|&x| ticks.rect(x, Rangef::new(y.min, y.min + 3.0), palette.warning));
    for marker in &scene.view.markers {
        ticks.rect(axis.xs_from_span(Span::new(marker.at, marker.at), 1.0), y, palette.strong);
    }
    for violation in super::causes::visible_violations(scene, &axis) {
        ticks.rect(axis.xs_from_span(violation.span, 2.0), y, palette.fault);
    }
    ticks.paint(&painter);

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

/// The tasks' busy time, stacked, and scaled so that the busiest bucket fills the strip.
fn load(scene: Scene<'_>, axis: &Axis, y: Rangef) -> Quads {
    let (bucket, extent) = (axis.bucket(2.0), scene.trace.nesting.extent());
    let mut tasks = scene.trace.tasks().by_priority();
    tasks.retain(|&task| scene.task(task).kind.is_task());
    let column = |index: u64| {
        let span = Span::new(Cycles(index * bucket.0), Cycles((index + 1) * bucket.0));
        (span, tasks.iter().map(|&task| scene.store().track(task).busy(span)).collect::<Vec<_>>())
    };
    let columns: Vec<_> =
        (extent.start.0 / bucket.0..=extent.end.0 / bucket.0).map(column).collect();
    let peak = columns.iter().map(|(_, busy)| busy.iter().copied().sum::<Cycles>()).max();
    let points_per_cycle = y.span() / peak.unwrap_or_default().0.max(1) as f32;

    let mut quads = Quads::default();
    for (span, busy) in columns {
        let (x, mut bottom) = (axis.xs_from_span(span, 1.0), y.max);
        for (&task, busy) in tasks.iter().zip(busy).filter(|(_, busy)| busy.0 > 0) {
            let top = (bottom - busy.0 as f32 * points_per_cycle).min(y.max - 1.0);
            quads.rect(
                x,
                Rangef::new(top.round(), bottom.round()),
                scene.color(task).gamma_multiply(0.6),
            );
            bottom = top;
        }
    }
    quads
}
