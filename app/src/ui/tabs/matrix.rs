//! Who preempts whom, how often, and at what cost.

use eframe::egui::{RichText, ScrollArea, Ui};

use super::go_to;
use super::table::TableRow;
use crate::analysis::Statistics;
use crate::base::text::grouped;
use crate::base::units::Scale;
use crate::model::TaskId;
use crate::ui::focus;
use crate::ui::message::{Outbox, Scene};
use crate::ui::theme;

pub(super) fn show(ui: &mut Ui, scene: Scene<'_>, statistics: &Statistics, out: &mut Outbox) {
    let intrusions = |victim: TaskId| statistics.task(victim).preempted_by.iter();
    let (mut victims, mut preemptors) =
        (scene.trace.tasks().by_priority(), scene.trace.tasks().by_priority());
    victims.retain(|&id| scene.task(id).kind.is_task() && intrusions(id).next().is_some());
    preemptors.retain(|&id| {
        victims.iter().flat_map(|&victim| intrusions(victim)).any(|intrusion| intrusion.by == id)
    });
    let Some(dearest) =
        victims.iter().flat_map(|&victim| intrusions(victim)).map(|intrusion| intrusion.cost).max()
    else {
        ui.weak("No task was preempted here. Interrupts of thread mode do not count.");
        return;
    };
    ui.weak("How often each row was preempted by each column, and for how long in all. Click for the longest.");
    let columns = 2 * preemptors.len();
    focus::scrolling(ScrollArea::both().auto_shrink(false), ui, |ui| {
        let mut header = TableRow::new(ui, columns, false);
        header.name(None, "");
        for &id in &preemptors {
            header.wide_cell(2, |ui| {
                ui.label(
                    RichText::new(format!("by {}", scene.task(id).name))
                        .font(theme::bold(11.0))
                        .weak(),
                )
            });
        }
        for &victim in &victims {
            let mut row = TableRow::new(ui, columns, false);
            row.name(Some(scene.color(victim)), &scene.task(victim).name);
            for &by in &preemptors {
                row.wide_cell(2, |ui| {
                    let Some(intrusion) = intrusions(victim).find(|intrusion| intrusion.by == by)
                    else {
                        return drop(ui.weak("–"));
                    };
                    let heat = intrusion.cost.0 as f32 / dearest.0.max(1) as f32;
                    ui.painter().rect_filled(
                        ui.max_rect().shrink(1.0),
                        3.0,
                        scene.palette.accent.gamma_multiply(0.06 + 0.22 * heat),
                    );
                    let cost = (scene.scale != Scale::Events)
                        .then(|| format!(" · {}", scene.scale.length(intrusion.cost)));
                    ui.add_space(6.0);
                    let text = RichText::new(format!(
                        "{}×{}",
                        grouped(intrusion.count),
                        cost.unwrap_or_default()
                    ));
                    if ui.link(text.color(scene.palette.strong)).clicked() {
                        go_to(victim, intrusion.longest, out);
                    }
                });
            }
        }
    });
}
