//! The time axis and its grid.

use eframe::egui::{Painter, Rangef, Rect, Stroke, Ui, pos2, remap_clamp};
use swoscope_decoder::Cycles;

use super::overlay;
use super::paint::{Tag, name_area};
use super::tiles::TilesInView;
use crate::base::text::grouped;
use crate::base::units::{Scale, nanoseconds};
use crate::ui::scene::{Axis, Scene};
use crate::ui::widgets::theme;

/// Ticks appear when they are this many points apart, and are at full strength at the other end.
const TICK_FADE: Rangef = Rangef { min: 7.0, max: 110.0 };

/// Ticks are at round numbers of nanoseconds, or of cycles where those are finer or all there is.
#[derive(Clone, Copy)]
struct Ticks {
    scale: Scale,
    /// A unit is `cycles / units` cycles long.
    cycles: u128,
    units: u128,
}

impl Ticks {
    fn new(scale: Scale) -> Self {
        match scale {
            Scale::Seconds(clock) => Self { scale, cycles: clock.0.into(), units: 1_000_000_000 },
            _ => Self { scale, cycles: 1, units: 1 },
        }
    }

    fn unit_at(self, time: Cycles) -> u64 {
        (u128::from(time.0) * self.units / self.cycles) as u64
    }

    /// A tick need not fall on a cycle, so the rest of one is added on screen.
    fn x(self, axis: &Axis, unit: u64) -> f32 {
        let scaled = u128::from(unit) * self.cycles;
        let rest = (scaled % self.units) as f64 / self.units as f64 / axis.cycles_per_point();
        (axis.x_from_time(Cycles((scaled / self.units) as u64)) + rest as f32).round() + 0.5
    }

    fn label(self, unit: u64, step: u64) -> String {
        match self.scale {
            Scale::Seconds(_) => nanoseconds(unit, step),
            _ => grouped(unit),
        }
    }
}

pub(super) fn show(
    ui: &Ui,
    scene: Scene<'_>,
    axis: &Axis,
    [rect, canvas]: [Rect; 2],
    in_view: &TilesInView<'_>,
    tags: &[Tag],
) {
    let palette = scene.palette;
    let painter = ui.painter_at(rect.union(canvas));
    name_area(ui, rect, ui.scope_id().with("ruler"), || "Ruler".into());
    painter.rect_filled(rect, 0.0, palette.panel);
    outside_the_trace(&painter, scene, axis, canvas);

    let ticks = Ticks::new(scene.scale);
    let view = axis.viewport.visible();
    let first = ticks.unit_at(view.start);
    let last = ticks.unit_at(view.end);
    let points_per_unit = ticks.cycles as f64 / ticks.units as f64 / axis.cycles_per_point();
    let spacing = |step: u64| (step as f64 * points_per_unit) as f32;
    let multiples = |step: u64| (first / step..=last / step).map(move |count| count * step);
    let powers = || (0..19).map(|exponent| 10u64.pow(exponent));

    let finest =
        powers().flat_map(|power| [power, 5 * power]).find(|&step| spacing(step) >= TICK_FADE.min);
    for unit in finest.into_iter().flat_map(multiples) {
        let steps = powers().flat_map(|power| [power, 5 * power]);
        let coarsest = steps.take_while(|&step| unit.is_multiple_of(step)).last().unwrap_or(1);
        let x = ticks.x(axis, unit);
        let strength = remap_clamp(spacing(coarsest), TICK_FADE, 0.0..=1.0);
        let tick = Rangef::new(rect.bottom() - 3.0 - 4.0 * strength, rect.bottom());
        painter.vline(x, tick, Stroke::new(1.0, palette.faint.gamma_multiply(strength.sqrt())));
        painter.vline(
            x,
            canvas.y_range(),
            Stroke::new(1.0, palette.line.gamma_multiply(0.75 * strength)),
        );
    }

    let fits =
        |&step: &u64| spacing(step) >= 6.6 * ticks.label(last, step).chars().count() as f32 + 36.0;
    if let Some(step) = powers().flat_map(|power| [power, 2 * power, 5 * power]).find(fits) {
        for unit in multiples(step) {
            let x = ticks.x(axis, unit);
            let text = ticks.label(unit, step);
            painter.vline(x, rect.top() + 6.0..=rect.bottom(), Stroke::new(1.0, palette.faint));
            let text = painter.layout_no_wrap(text, theme::SMALL, palette.text);
            let place = Rect::from_min_size(pos2(x + 4.5, rect.top() + 4.0), text.size());
            // A scrap of a number would read as another number.
            if rect.contains_rect(place)
                && tags.iter().all(|tag| !tag.rect.expand(2.0).intersects(place))
            {
                painter.galley(place.min, text, palette.text);
            }
        }
    }
    painter.hline(axis.x, rect.bottom() - 0.5, Stroke::new(1.0, palette.line));
    breaks(&painter, scene, axis, rect, in_view);
}

fn outside_the_trace(painter: &Painter, scene: Scene<'_>, axis: &Axis, canvas: Rect) {
    // The figures of a cut are only of its range.
    let inside = axis
        .xs_from_span(scene.trace.timeline().extent.within(scene.trace.statistics().range), 0.0);
    for outside in [canvas.with_max_x(inside.min), canvas.with_min_x(inside.max)] {
        if outside.is_positive() {
            painter.rect_filled(outside, 0.0, scene.palette.panel.gamma_multiply(0.7));
        }
    }
}

/// Two slashes through the axis wherever time is missing from it.
fn breaks(painter: &Painter, scene: Scene<'_>, axis: &Axis, rect: Rect, in_view: &TilesInView<'_>) {
    for x in overlay::columns(
        in_view.tiles.iter().flat_map(|tile| &tile.breaks),
        axis,
        overlay::NARROWEST_GAP,
    ) {
        let center = x.intersection(axis.x).center();
        for x in [center - 2.5, center + 2.5] {
            let slash = [pos2(x - 3.0, rect.bottom()), pos2(x + 3.0, rect.bottom() - 13.0)];
            painter.line_segment(slash, Stroke::new(1.8, scene.palette.warning));
        }
    }
}
