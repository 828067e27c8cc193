//! What the tabs that plot have in common.

use eframe::egui::AsIdSalt;
use egui_plot::{GridInput, GridMark, Plot, PlotUi};

use crate::base::text::grouped;
use crate::base::units::{Scale, nanoseconds};
use crate::model::Span;
use crate::ui::scene::Scene;

/// A plot that always shows all of its data: the timeline is what zooms.
pub(crate) fn fixed_plot<'a>(id: impl AsIdSalt, scene: Scene<'_>) -> Plot<'a> {
    let plot = Plot::new(id)
        .allow_drag(false)
        .allow_zoom(false)
        .allow_scroll(false)
        .allow_boxed_zoom(false);
    let plot = plot
        .allow_axis_zoom_drag(false)
        .allow_double_click_reset(false)
        .show_x(false)
        .show_y(false);
    let plot = plot
        .x_grid_spacer(|input| round_marks(input, 12.0))
        .y_grid_spacer(|input| round_marks(input, 4.5));
    plot.show_crosshair(false)
        .grid_color(scene.palette.faint.gamma_multiply(0.3))
        .y_axis_min_width(58.0)
}

/// Marks at the smallest round step that leaves `room` times the plot's least spacing for a label.
fn round_marks(input: GridInput, room: f64) -> Vec<GridMark> {
    let least = input.base_step_size * room;
    let power = 10f64.powf(least.log10().floor());
    let step_size = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|step| step * power)
        .find(|&step| step >= least)
        .unwrap_or(10.0 * power);
    let counts =
        (input.bounds.0 / step_size).ceil() as i64..=(input.bounds.1 / step_size).floor() as i64;
    counts.take(200).map(|count| GridMark { value: count as f64 * step_size, step_size }).collect()
}

/// A number on a plot's axis, which is in seconds where there is a clock, as a short label.
pub(crate) fn axis_label(scale: Scale, value: f64, step: f64) -> String {
    match scale {
        _ if value < 0.0 => String::new(),
        Scale::Seconds(_) => nanoseconds((value * 1e9).round() as u64, (step * 1e9).round() as u64),
        _ if value.fract() != 0.0 => String::new(),
        _ => grouped(value as u64),
    }
}

/// Shades the part of a time axis that the timeline shows, unless that is all of it.
pub(crate) fn shade_view(plot: &mut PlotUi<'_>, scene: Scene<'_>, extent: Span) {
    let view = scene.view.viewport.visible().within(extent);
    if view != extent && view.len().0 > 0 {
        let [start, end] = [view.start, view.end].map(|time| scene.scale.number(time));
        let span =
            egui_plot::Span::new("", start..=end).fill(scene.palette.accent.gamma_multiply(0.15));
        plot.span(span.border_color(scene.palette.accent));
    }
}
