//! One instance of a chain, step by step.

use eframe::egui::{Label, RichText, Ui};

use crate::analysis::chains::{Chain, Instance, explain_instance};
use crate::model::{Figure, Wording};
use crate::ui::scene::{Outbox, Scene, Selection, ViewMessage};
use crate::ui::widgets;

const MAX_NAMED_PARTS: usize = 4;

pub(crate) fn heading(ui: &mut Ui, scene: Scene<'_>, chain: &Chain, instance: &Instance) {
    widgets::title(ui, Some(scene.palette.accent), &chain.name.to_string());
    widgets::fact(
        ui,
        "Latency",
        &Figure::from(instance.latency).length(Wording::Words, scene.scale),
    );
    widgets::fact(ui, "Start", &scene.scale.instant(instance.span.start));
}

pub(super) fn show(
    ui: &mut Ui,
    scene: Scene<'_>,
    chain: &Chain,
    instance: &Instance,
    out: &mut Outbox,
) {
    heading(ui, scene, chain, instance);
    widgets::section(
        ui,
        if instance.latency.exact().is_some() {
            "Step by step"
        } else {
            "Step by step, as far as it was seen"
        },
    );
    for leg in
        explain_instance(instance, scene.pages().detail(instance.span), scene.trace.timeline())
    {
        let name = |ui: &mut Ui| {
            if leg.run.is_some() { ui.link(&leg.label) } else { ui.label(&leg.label) }
        };
        let time = |ui: &mut Ui| {
            _ = ui
                .colored_label(scene.palette.strong, leg.length.length(Wording::Signs, scene.scale))
        };
        let is_clicked = widgets::row(ui, name, time).clicked();
        if let Some(run) = leg.run
            && is_clicked
        {
            out.send(ViewMessage::Select(Some(Selection::Run(run))));
        }
        for part in leg.telling_parts().iter().take(MAX_NAMED_PARTS) {
            let color =
                if part.is_inversion() { scene.palette.warning } else { scene.palette.faint };
            let name = |ui: &mut Ui| {
                ui.add_space(12.0);
                ui.add(Label::new(RichText::new(part.label(scene.trace.tasks())).color(color)));
            };
            widgets::row(ui, name, |ui| {
                _ = ui.colored_label(color, scene.scale.length(part.cycles))
            });
        }
    }
}
