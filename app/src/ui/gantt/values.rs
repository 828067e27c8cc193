//! A signal's track: a step plot of its values.

use eframe::egui::{Align2, Rangef, Rect, Ui, pos2};
use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Access, Cycles};

use super::causes::flag;
use super::paint::Quads;
use super::rows::Row;
use crate::timeline::{Sample, SignalId, Span};
use crate::ui::message::Scene;
use crate::ui::theme;
use crate::ui::viewport::Axis;

/// Accesses get a dot in their task's colour while there are no more than this in view.
const MOST_DOTS: usize = 300;

pub(super) fn show(ui: &Ui, scene: Scene<'_>, axis: &Axis, row: &Row, id: SignalId) {
    let (painter, kind) =
        (ui.painter_at(Rect::from_x_y_ranges(axis.x, row.visible)), scene.value_kind(id));
    let (view, bucket, store) = (axis.viewport.visible(), axis.bucket(1.0), scene.store());
    let Some(values) = store.values.get(&id) else { return };
    let in_view = values.within(view);
    let indexes = in_view.start.saturating_sub(1)..in_view.end;
    let Some((least, most)) = values.extremes(indexes.clone(), &kind) else { return };
    let bar = row.y.shrink(6.0);
    let y = |value: f64| {
        (bar.max
            - bar.span()
                * if most > least { ((value - least) / (most - least)) as f32 } else { 0.5 })
        .round()
    };
    let number = |sample: &Sample| {
        sample.value.map(|(width, bits)| kind.number(width, bits)).filter(|value| value.is_finite())
    };

    let (mut quads, mut index, mut held) = (Quads::default(), indexes.start, None);
    while let Some(first) = values.get(index).filter(|_| index < indexes.end) {
        let end = values
            .before(Cycles((first.at.0 / bucket.0 + 1) * bucket.0))
            .clamp(index + 1, indexes.end);
        let (x, last) = (axis.x_from_time(first.at), values.get(end - 1).unwrap_or(first));
        if let Some((low, high)) = values.extremes(index..end, &kind) {
            let (low, high) =
                held.map_or((low, high), |before: f64| (low.min(before), high.max(before)));
            quads.rect(
                Rangef::new(x, x + 1.0),
                Rangef::new(y(high), y(low) + 1.0),
                scene.palette.text,
            );
        }
        // A value is known to hold only up to the next gap, and while its writes are watched.
        let next = values.get(end).map_or(scene.trace.nesting.extent().end, |next| next.at);
        let gap = store
            .gaps()
            .touching(Span::new(last.at, next))
            .next()
            .map(|gap| store.gaps().span(gap).start.max(last.at));
        let blind =
            scene.trace.nesting.signals[id].blind_from(last.at).filter(|&blind| blind < next);
        let gap = gap.into_iter().chain(blind).min();
        if let Some(value) = number(&last) {
            let level = Rangef::new(y(value), y(value) + 1.0);
            quads.rect(
                Rangef::new(x, axis.x_from_time(gap.unwrap_or(next)).max(x + 1.0)),
                level,
                scene.palette.text,
            );
        }
        (index, held) = (end, number(&last).filter(|_| gap.is_none()));
    }
    quads.paint(&painter);

    for sample in
        in_view.clone().filter(|_| in_view.len() <= MOST_DOTS).filter_map(|index| values.get(index))
    {
        let color = sample.task.map_or(scene.palette.faint, |task| scene.color(task));
        let x = axis.x_from_time(sample.at) + 0.5;
        // A dot for an access that came without its value would claim one.
        let Some(value) = number(&sample) else {
            painter.vline(x, bar, (1.0, color.gamma_multiply(0.6)));
            continue;
        };
        let fill = if sample.access == Some(Access::Read) { scene.palette.canvas } else { color };
        painter.circle(pos2(x, y(value) + 0.5), 2.5, fill, (1.3, color));
    }
    let races =
        scene.trace.statistics().accesses.get(&id).map_or(&[][..], |summary| &summary.lost_updates);
    for race in races
        .iter()
        .filter(|race| race.written_at >= view.start && race.read_at < view.end)
        .take(MOST_DOTS)
    {
        let x = axis.xs_from_span(Span::new(race.read_at, race.written_at), 1.0);
        painter.rect_filled(
            Rect::from_x_y_ranges(x, row.y),
            0.0,
            scene.palette.fault.gamma_multiply(0.15),
        );
        flag(&painter, pos2(axis.x_from_time(race.lost_at), row.y.min), scene.palette.fault);
    }
    for (value, anchor, y) in
        [(most, Align2::LEFT_TOP, row.y.min + 1.0), (least, Align2::LEFT_BOTTOM, row.y.max - 1.0)]
    {
        let text = if kind == ValueKind::Float {
            format!("{:?}", value as f32)
        } else {
            value.to_string()
        };
        let label = painter.layout_no_wrap(text, theme::SMALL, scene.palette.faint);
        let rect = anchor.anchor_size(pos2(axis.x.min + 4.0, y), label.size());
        painter.rect_filled(rect.expand2([4.0, 0.0].into()), 0.0, scene.palette.canvas);
        painter.galley(rect.min, label, scene.palette.faint);
    }
}
