//! Who preempts whom, how often, and at what cost.

use eframe::egui::{Response, RichText, ScrollArea, Ui};
use swoscope_decoder::Cycles;

use super::shared::{Needs, RangeUse, Shared, Tab, go_to};
use crate::analysis::Intrusion;
use crate::base::text::grouped;
use crate::base::units::Scale;
use crate::model::{TaskId, Wording};
use crate::ui::scene::{Outbox, Scene};
use crate::ui::widgets::{TableRow, focus, theme};

#[derive(Default)]
pub(super) struct PreemptionsTab;

impl Tab for PreemptionsTab {
    fn title(&self) -> &'static str {
        "Preemptions"
    }

    fn range_use(&self) -> RangeUse {
        RangeUse::Statistics
    }

    fn needs(&self) -> Needs {
        Needs::Tasks
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, shared: Shared<'_>, out: &mut Outbox) {
        let intrusions = |victim: TaskId| shared.statistics.task(victim).preempted_by.iter();
        let mut victims = scene.trace.tasks().by_priority();
        victims.retain(|&id| scene.task(id).kind.is_task() && intrusions(id).next().is_some());
        let all_intrusions = || victims.iter().flat_map(|&victim| intrusions(victim));
        let mut preemptors = scene.trace.tasks().by_priority();
        preemptors.retain(|&id| all_intrusions().any(|intrusion| intrusion.by == id));
        let Some(max_cost) = all_intrusions().map(|intrusion| intrusion.cost).max() else {
            ui.weak("No task was preempted here. Interrupts of thread mode do not count.");
            return;
        };
        ui.weak(
            "How often each row was preempted by each column, and for how long in all. Click for \
             the longest.",
        );
        let columns = 2 * preemptors.len();
        focus::scrolling(ScrollArea::both().auto_shrink(false), ui, |ui| {
            let mut header = TableRow::new(ui, columns, false);
            header.name(None, "");
            for &id in &preemptors {
                let title = RichText::new(format!("by {}", scene.task(id).name));
                header.wide_cell(2, |ui| ui.label(title.font(theme::bold(11.0)).weak()));
            }
            for &victim in &victims {
                let mut row = TableRow::new(ui, columns, false);
                row.name(Some(scene.color(victim)), &scene.task(victim).name);
                for &by in &preemptors {
                    let Some(intrusion) = intrusions(victim).find(|intrusion| intrusion.by == by)
                    else {
                        row.wide_cell(2, |ui| ui.weak("–"));
                        continue;
                    };
                    let cell = |ui: &mut Ui| cost_cell(ui, scene, intrusion, max_cost);
                    if row.wide_cell(2, cell).clicked() {
                        go_to(victim, intrusion.longest, out);
                    }
                }
            }
        });
    }
}

/// The nearer `cost` is to `max_cost`, the stronger is its tint.
fn cost_cell(ui: &mut Ui, scene: Scene<'_>, intrusion: &Intrusion, max_cost: Cycles) -> Response {
    let heat = intrusion.cost.0 as f32 / max_cost.0.max(1) as f32;
    let tint = scene.palette.accent.gamma_multiply(0.06 + 0.22 * heat);
    ui.painter().rect_filled(ui.max_rect().shrink(1.0), 3.0, tint);
    let mut text = format!("{}×", grouped(intrusion.count));
    if scene.scale != Scale::Events {
        text += &format!(" · {}", intrusion.cost_figure().length(Wording::Signs, scene.scale));
    }
    ui.add_space(6.0);
    ui.link(RichText::new(text).color(scene.palette.strong))
}
