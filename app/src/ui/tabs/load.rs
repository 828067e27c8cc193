//! CPU load over time, stacked by task.

use eframe::egui::{Stroke, Ui};
use egui_plot::{Bar, BarChart, Points};
use swoscope_decoder::Cycles;

use super::shared::charts::{axis_label, fixed_plot, shade_view};
use super::shared::{Needs, RangeUse, Shared, Tab, scope};
use crate::base::text::percent;
use crate::model::{Span, TaskId};
use crate::storage::Lane;
use crate::ui::scene::{Outbox, Scene, ViewMessage};
use crate::ui::widgets;

const MAX_BINS: u64 = 200;

#[derive(Default)]
pub(super) struct LoadTab {
    /// The pages' version, the extent and the width that the bins were made for.
    made_for: (u64, Span, u64),
    bins: Vec<Bin>,
}

struct Bin {
    span: Span,
    has_gap: bool,
    /// By task. Where time is missing, or most of the bin is, there is no load to show.
    loads: Option<Vec<f64>>,
}

impl Tab for LoadTab {
    fn title(&self) -> &'static str {
        "CPU load"
    }

    fn range_use(&self) -> RangeUse {
        RangeUse::Scope
    }

    fn needs(&self) -> Needs {
        Needs::TimedTasks
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        let (scale, extent) = (scene.scale, scene.trace.timeline().extent.within(scope(scene)));
        let mut tasks = scene.trace.tasks().by_priority();
        tasks.retain(|&id| scene.task(id).kind.is_task());
        // A round width holds a whole number of most periods, which keeps the bars from beating.
        let unit = scene.clock().map_or(1.0, |clock| clock.0 as f64);
        let widths = (-9..19).flat_map(|power| {
            [1.0, 2.0, 5.0].map(|step| (step * 10f64.powi(power) * unit).round() as u64)
        });
        let width = widths
            .into_iter()
            .find(|&width| width * MAX_BINS > extent.len().0)
            .unwrap_or(u64::MAX / MAX_BINS);
        self.refresh(scene, extent, width);
        let load = |task: TaskId, bin: &Bin| bin.loads.as_ref()?.get(task.index()).copied();

        let (mut bars, mut gaps) = (Vec::new(), Vec::new());
        let colors: Vec<_> = tasks.iter().map(|&task| scene.color(task)).collect();
        for bin @ &Bin { span, .. } in &self.bins {
            let (x, mut base) = (scale.number(span.start).midpoint(scale.number(span.end)), 0.0);
            for (&color, share) in colors.iter().zip(&tasks).filter_map(|(color, &task)| {
                Some((color, load(task, bin).filter(|&share| share > 0.0)? * 100.0))
            }) {
                bars.push(
                    Bar::new(x, share)
                        .base_offset(base)
                        .width(scale.number(span.len()))
                        .fill(color)
                        .stroke(Stroke::NONE),
                );
                base += share;
            }
            gaps.extend(bin.has_gap.then_some([x, 0.0]));
        }
        ui.horizontal_wrapped(|ui| {
            for &task in &tasks {
                widgets::swatch(ui, scene.color(task));
                ui.label(&scene.task(task).name);
            }
            ui.weak(format!(
                "Each bar is {}.{}",
                scale.length(Cycles(width)),
                if gaps.is_empty() { "" } else { " ▲ marks a gap." }
            ));
        });
        let plot = fixed_plot("load", scene).include_y(0.0).y_axis_min_width(40.0);
        let plot =
            plot.x_axis_formatter(move |mark, _| axis_label(scale, mark.value, mark.step_size));
        let plot = plot.y_axis_formatter(|mark, _| {
            if mark.value < 0.0 { String::new() } else { format!("{}%", mark.value as f32) }
        });
        let shown = plot.show(ui, |plot| {
            plot.bar_chart(BarChart::new("", bars).allow_hover(false));
            plot.points(
                Points::new("", gaps)
                    .shape(egui_plot::MarkerShape::Up)
                    .radius(5.0)
                    .color(scene.palette.warning)
                    .allow_hover(false),
            );
            shade_view(plot, scene, extent);
            plot.pointer_coordinate()
        });
        let response = shown.response.accessible_name("Load over time");
        let pointed = shown.inner.filter(|_| response.hovered()).and_then(|point| {
            self.bins.iter().find(|bin| {
                (scale.number(bin.span.start)..scale.number(bin.span.end)).contains(&point.x)
            })
        });
        let Some(bin) = pointed else { return };
        let response = response.on_hover_ui_at_pointer(|ui| {
            ui.set_width(200.0);
            tasks.iter().for_each(|&task| {
                widgets::fact(
                    ui,
                    &scene.task(task).name,
                    &load(task, bin).map_or("not known".into(), percent),
                )
            });
        });
        if response.clicked() {
            out.send(ViewMessage::Show(bin.span));
        }
    }
}

impl LoadTab {
    fn refresh(&mut self, scene: Scene<'_>, extent: Span, width: u64) {
        let (pages, store) = (scene.pages(), scene.pages().detail(extent));
        let bin = |index: u64| {
            let span = Span::new(Cycles(index * width), Cycles((index + 1) * width)).within(extent);
            let occupancy = pages.occupancy(span, store);
            let observed = span.len() - occupancy.of(Lane::Gap);
            let loads = scene
                .trace
                .tasks()
                .ids()
                .map(|task| occupancy.busy(task).0 as f64 / observed.0 as f64);
            let is_known = 2 * observed.0 > width && !occupancy.has_break();
            Bin { span, has_gap: occupancy.has_gap(), loads: is_known.then(|| loads.collect()) }
        };
        let wanted = (pages.version(), extent, width);
        if std::mem::replace(&mut self.made_for, wanted) != wanted {
            self.bins = (extent.start.0 / width..=extent.end.0 / width).map(bin).collect();
        }
    }
}
