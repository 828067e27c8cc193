//! Distributions drawn over each other, each as shares of its own values.

use eframe::egui::{Color32, Ui, Vec2};
use egui_plot::{Bar, BarChart};
use swoscope_decoder::Cycles;

use super::charts::{axis_label, fixed_plot};
use crate::analysis::Distribution;
use crate::base::units::Scale;
use crate::ui::scene::Scene;

const BINS: usize = 48;

pub(crate) struct Layer<'a> {
    pub(crate) values: &'a Distribution,
    pub(crate) scale: Scale,
    pub(crate) color: Color32,
}

/// Shares are on a logarithmic scale, so that one run in a million still shows.
pub(crate) fn show(ui: &mut Ui, scene: Scene<'_>, name: &str, layers: &[Layer<'_>], size: Vec2) {
    let ends = layers.iter().flat_map(|layer| {
        layer.values.extremes().into_iter().flatten().map(|end| layer.scale.number(end.value))
    });
    let Some((least, most)) =
        ends.map(|end| (end, end)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    else {
        return;
    };
    let scale = layers[0].scale;
    // No bin is narrower than a distribution's buckets.
    let width = ((most - least) / (BINS - 1) as f64).max(most / 100.0).max(scale.number(Cycles(1)));
    let decades =
        (layers.iter().map(|layer| layer.values.count()).max().unwrap_or(1) as f64).log10().floor()
            + 1.5;
    let chart = |layer: &Layer<'_>| {
        let mut counts = [0; BINS];
        for (value, count) in layer.values.buckets() {
            counts
                [(((layer.scale.number(value) - least) / width).round() as usize).min(BINS - 1)] +=
                count;
        }
        let bars = (0..).zip(counts).filter(|&(_, count)| count > 0).map(|(bin, count)| {
            let share = count as f64 / layer.values.count() as f64;
            Bar::new(least + f64::from(bin) * width, decades + share.log10())
                .width(width)
                .fill(layer.color)
                .stroke((0.0, layer.color))
        });
        BarChart::new("", bars.collect()).allow_hover(false)
    };
    let plot = fixed_plot(name, scene)
        .width(size.x)
        .height(size.y)
        .include_y(0.0)
        .show_axes([true, false])
        .show_grid([true, false]);
    let plot = plot.include_x(least - 2.0 * width).include_x(most + 2.0 * width);
    let plot = plot.x_axis_formatter(move |mark, _| axis_label(scale, mark.value, mark.step_size));
    let shown = plot.show(ui, |plot| {
        for layer in layers {
            plot.bar_chart(chart(layer));
        }
    });
    shown
        .response
        .accessible_name(name)
        .on_hover_text("Shares of the measured runs, on a log scale");
}
