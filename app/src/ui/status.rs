//! The bar along the bottom, and the messages under the toolbar.

use eframe::egui::{Align, Frame, Label, Layout, Margin, Panel, ProgressBar, RichText, Ui};
use swoscope_capture::Progress;

use super::message::{Message, Outbox, Scene, SourceMessage};
use super::session::Session;
use super::theme::Palette;
use super::widgets;
use crate::text::{counted, percent};

pub(super) fn notices(ui: &mut Ui, notices: &[String], out: &mut Outbox) {
    let palette = Palette::of(ui);
    let frame = Frame::new().fill(palette.panel.lerp_to_gamma(palette.warning, 0.16));
    for (index, notice) in notices.iter().enumerate() {
        let panel =
            Panel::top(("notice", index)).frame(frame.inner_margin(Margin::symmetric(12, 7)));
        panel.show(ui, |ui| {
            ui.with_layout(Layout::right_to_left(Align::Min), |ui| {
                if ui.add(widgets::quiet_button("Dismiss")).clicked() {
                    out.send(Message::DismissNotice(index));
                }
                ui.with_layout(Layout::top_down(Align::Min), |ui| {
                    ui.add_space(3.0);
                    ui.add(
                        Label::new(RichText::new(format!("⚠  {notice}")).color(palette.strong))
                            .wrap(),
                    );
                });
            });
        });
    }
}

pub(super) fn show(
    ui: &mut Ui,
    open: Option<(&Session, Scene<'_>)>,
    opening: Option<&Session>,
    out: &mut Outbox,
) {
    ui.spacing_mut().button_padding.y = 1.0;
    ui.horizontal_centered(|ui| {
        if let Some(session) = opening {
            loading(ui, &format!("Opening {}", session.title()), session.trace().progress, out);
        } else if let Some((session, scene)) = open {
            if !scene.trace.is_finished && !session.was_stopped() {
                loading(ui, "Loading", scene.trace.progress, out);
            } else if let Some(share) = share(scene.trace.progress).filter(|&share| share < 1.0) {
                let text = format!("Loading stopped at {:.0}% of the file", share * 100.0);
                ui.colored_label(scene.palette.warning, text);
            }
            totals(ui, scene);
        } else {
            ui.weak("No trace is open");
        }
    });
}

fn share(progress: Progress) -> Option<f32> {
    progress.total_bytes.map(|total| (progress.done_bytes as f64 / total.max(1) as f64) as f32)
}

fn loading(ui: &mut Ui, label: &str, progress: Progress, out: &mut Outbox) {
    ui.label(label);
    if let Some(share) = share(progress) {
        let bar = ProgressBar::new(share).fill(Palette::of(ui).accent);
        let bar = ui.add(bar.desired_width(160.0).desired_height(6.0));
        bar.labelled_by(ui.weak(format!("{:.0}%", share * 100.0)).id);
    }
    if ui.button("Cancel").clicked() {
        out.send(SourceMessage::Stop);
    }
}

fn totals(ui: &mut Ui, scene: Scene<'_>) {
    let statistics = scene.trace.statistics();
    ui.spacing_mut().item_spacing.x = 18.0;
    ui.weak(counted(scene.trace.nesting.events, "event"));
    match statistics.duration() {
        Some(duration) => ui.weak(scene.scale.length(duration)),
        None => ui.colored_label(scene.palette.warning, "No timestamps: shown in event order"),
    };
    match statistics.gap_count() {
        0 => ui.weak("No gaps"),
        gaps => {
            let lost = percent(1.0 - statistics.observed_share());
            ui.colored_label(
                scene.palette.warning,
                format!("{}, {lost} unobserved", counted(gaps, "gap")),
            )
        }
    };
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        let width = swoscope_decoder::Cycles(scene.view.viewport.width_cycles.round() as u64);
        ui.weak(format!("{} in view", scene.scale.length(width)));
    });
}
