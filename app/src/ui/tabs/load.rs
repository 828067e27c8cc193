//! CPU load over time, stacked by task.

use eframe::egui::{Color32, Response, Stroke, Ui};
use egui_plot::{Bar, BarChart, Points};
use swoscope_capture::Plan;
use swoscope_decoder::Cycles;

use super::shared::charts::{axis_label, fixed_plot, shade_view};
use super::shared::{Needs, RangeUse, Shared, Tab, scope};

use crate::base::units::Scale;
use crate::model::{Figure, Share, Span, TaskId, Wording};

use crate::ui::scene::{Outbox, Scene, ViewMessage};
use crate::ui::widgets;

const MAX_BINS: u64 = 200;

#[derive(Default)]
pub(super) struct LoadTab {
    made_for: BinsKey,
    bins: Vec<Bin>,
}

/// All that the bins depend on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct BinsKey {
    pages_version: u64,
    extent: Span,
    width_cycles: u64,
}

struct Bin {
    span: Span,
    has_gap: bool,
    has_break: bool,
    /// By task, the share of the bin for which it was seen to have the core, as stamped.
    seen: Vec<f64>,
    /// The share that nobody was seen to have.
    unseen: f64,
}

impl Bin {
    fn seen(&self, task: TaskId) -> f64 {
        self.seen.get(task.index()).copied().unwrap_or(0.0)
    }

    fn load(&self, task: TaskId) -> Figure<Share> {
        let seen = self.seen(task);
        Figure::between(Share(seen), Share((seen + self.unseen).min(1.0)))
    }

    fn middle(&self, scale: Scale) -> f64 {
        scale.number(self.span.start).midpoint(scale.number(self.span.end))
    }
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
        let scale = scene.scale;
        let extent = scene.trace.timeline().extent.within(scope(scene));
        let mut tasks = scene.trace.tasks().by_priority();
        tasks.retain(|&id| scene.task(id).kind.is_task());
        let width = bin_width_cycles(scene, extent);
        self.refresh(scene, extent, width);
        let bars = self.bars(scene, &tasks);
        let with_gaps = self.bins.iter().filter(|bin| bin.has_gap);
        let gaps: Vec<_> = with_gaps.map(|bin| [bin.middle(scale), 0.0]).collect();
        ui.horizontal_wrapped(|ui| {
            for &task in &tasks {
                widgets::swatch(ui, scene.color(task));
                ui.label(&scene.task(task).name);
            }
            if !gaps.is_empty() || scene.trace.statistics().untraced().handlers > Share(0.0) {
                widgets::swatch(ui, unknown_color(scene));
                ui.label("Not known")
                    .on_hover_text("It is cut off at the top, so that what is known shows.");
            }
            ui.weak(format!(
                "Each bar is {}, as {}.{}",
                scale.length(Cycles(width)),
                if scene.trace.setup.plan == Plan::Sampled {
                    "its few polls found it"
                } else {
                    "stamped"
                },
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
        if response.hovered()
            && let Some(point) = shown.inner
        {
            self.point_at(response, scene, point.x, &tasks, out);
        }
    }
}

impl LoadTab {
    fn bars(&self, scene: Scene<'_>, tasks: &[TaskId]) -> Vec<Bar> {
        let colors: Vec<_> = tasks.iter().map(|&task| scene.color(task)).collect();
        let height = |bin: &Bin| tasks.iter().map(|&task| bin.seen(task)).sum::<f64>();
        // What is not known must not flatten what is, so it is cut off a little above that.
        let highest = self.bins.iter().map(height).fold(0.0, f64::max);
        let top = if highest > 0.0 { (highest * 1.15).min(1.0) } else { 1.0 };
        let mut bars = Vec::new();
        for bin in &self.bins {
            let room = top - height(bin);
            let unknown = if bin.has_break { room } else { bin.unseen.min(room) };
            let seen = tasks.iter().zip(&colors).map(|(&task, &color)| (bin.seen(task), color));
            let mut base = 0.0;
            for (share, color) in seen.chain([(unknown, unknown_color(scene))]) {
                if share > 0.0 {
                    let bar = Bar::new(bin.middle(scene.scale), share * 100.0).base_offset(base);
                    let bar = bar.width(scene.scale.number(bin.span.len()));
                    bars.push(bar.fill(color).stroke(Stroke::NONE));
                    base += share * 100.0;
                }
            }
        }
        bars
    }

    /// Tells of the bin at `x` on the plot's axis, and goes there on a click.
    fn point_at(
        &self,
        response: Response,
        scene: Scene<'_>,
        x: f64,
        tasks: &[TaskId],
        out: &mut Outbox,
    ) {
        let number = |time| scene.scale.number(time);
        let has_x = |bin: &&Bin| (number(bin.span.start)..number(bin.span.end)).contains(&x);
        let Some(bin) = self.bins.iter().find(has_x) else { return };
        let response = response.on_hover_ui_at_pointer(|ui| {
            ui.set_width(240.0);
            if bin.has_break {
                ui.weak("Time is missing here. These are shares of the rest.");
            }
            for &task in tasks {
                let about = if scene.trace.setup.plan == Plan::Sampled { "about " } else { "" };
                widgets::fact(
                    ui,
                    &scene.task(task).name,
                    &format!("{about}{}", bin.load(task).percent(Wording::Signs)),
                );
            }
        });
        if response.clicked() {
            out.send(ViewMessage::Show(bin.span));
        }
    }

    fn refresh(&mut self, scene: Scene<'_>, extent: Span, width: u64) {
        let pages = scene.pages();
        let store = scene.pages().detail(extent);
        let bin = |index: u64| {
            let span = Span::new(Cycles(index * width), Cycles((index + 1) * width)).within(extent);
            let occupancy = pages.occupancy(span, store);
            let tasks = scene.trace.tasks();
            let whole = Cycles(span.len().0.saturating_mul(tasks.cores().len() as u64));
            let share = |cycles| Share::of(cycles, whole.max(Cycles(1))).0;
            let owners = tasks.ids().filter(|&task| !tasks[task].kind.is_region());
            Bin {
                span,
                has_gap: occupancy.has_gap(),
                has_break: occupancy.has_break(),
                seen: tasks.ids().map(|task| share(occupancy.trusted_busy(task))).collect(),
                unseen: share(whole - owners.map(|task| occupancy.trusted_busy(task)).sum()),
            }
        };
        let wanted = BinsKey { pages_version: pages.version(), extent, width_cycles: width };
        if self.made_for != wanted {
            self.made_for = wanted;
            self.bins = (extent.start.0 / width..=extent.end.0 / width).map(bin).collect();
        }
    }
}

fn unknown_color(scene: Scene<'_>) -> Color32 {
    scene.palette.warning.gamma_multiply(0.22)
}

/// A round width holds a whole number of most periods, which keeps the bars from beating.
fn bin_width_cycles(scene: Scene<'_>, extent: Span) -> u64 {
    let unit = scene.clock().map_or(1.0, |clock| clock.0 as f64);
    let mut widths = (-9..19).flat_map(|power| {
        [1.0, 2.0, 5.0].map(|step| (step * 10f64.powi(power) * unit).round() as u64)
    });
    widths.find(|&width| width * MAX_BINS > extent.len().0).unwrap_or(u64::MAX / MAX_BINS)
}
