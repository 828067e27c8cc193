//! The quality badge, and the reasons and gaps behind it.

use eframe::egui::{Button, Label, Popup, PopupCloseBehavior, RichText, ScrollArea, Ui};
use swoscope_decoder::Cycles;

use crate::analysis::{Confidence, Quality, cause_label};
use crate::base::text::{counted, escape_controls};
use crate::base::units::Scale;
use crate::model::{Figure, Wording};
use crate::ui::scene::{Outbox, Scene, Selection, SourceMessage, ViewMessage};
use crate::ui::widgets::{self, ROW_HEIGHT, focus, theme};

pub(super) fn badge(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    let confidence = scene.trace.quality_of_events().confidence;
    let color = scene.palette.confidence(confidence);
    let label = match confidence {
        Confidence::High => "✓ High confidence",
        Confidence::Partial => "⚠ Partial confidence",
        Confidence::Low => "✗ Low confidence",
    };
    let label = if widgets::is_roomy(ui) { label } else { label.trim_end_matches(" confidence") };
    let text = RichText::new(label).color(color).font(theme::bold(12.0));
    let badge = ui.add(Button::new(text).fill(color.gamma_multiply(0.14)).corner_radius(13));
    let popup = Popup::from_toggle_button_response(&badge).gap(6.0).width(420.0);
    popup.close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
        ui.set_width(420.0);
        reasons(ui, scene, &scene.trace.quality());
        if scene.trace.facts().lacks_sync_period()
            && scene.trace.is_finished()
            && scene.source.path.is_some()
        {
            sync_periods(ui, out);
        }
        gaps(ui, scene, out);
    });
}

fn reasons(ui: &mut Ui, scene: Scene<'_>, quality: &Quality) {
    let heading = match quality.confidence {
        Confidence::High => "No loss was found",
        Confidence::Partial => "Part of the story is missing",
        Confidence::Low => "Do not rely on this trace",
    };
    widgets::title(ui, None, heading);
    if scene.scale != Scale::Events {
        let observed = scene.trace.statistics().observed();
        widgets::fact(ui, "Observed", &observed.percent(Wording::Words));
    }
    for reason in &quality.reasons {
        ui.add_space(4.0);
        ui.horizontal_top(|ui| {
            let is_note = reason.limit == Confidence::High;
            let color =
                if is_note { scene.palette.faint } else { scene.palette.confidence(reason.limit) };
            ui.label(RichText::new("●").small().color(color));
            ui.vertical(|ui| {
                ui.add(Label::new(escape_controls(&reason.text)).wrap());
                if let Some(advice) = reason.advice {
                    ui.add(Label::new(RichText::new(widgets::quoted(advice)).weak()).wrap());
                }
            });
        });
    }
}

/// The three periods that a DWT can have.
fn sync_periods(ui: &mut Ui, out: &mut Outbox) {
    widgets::section(ui, "Check for silent loss, with a sync every");
    ui.horizontal(|ui| {
        for period in [24, 26, 28].map(|bit| Cycles(1 << bit)) {
            if ui.button(Scale::Cycles.length(period)).clicked() {
                out.send(SourceMessage::SetSyncPeriod(period));
                ui.close();
            }
        }
    });
}

fn gaps(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    let listed = scene.pages().first_gaps();
    let count = scene.trace.statistics().gap_count();
    if count == 0 {
        return;
    }
    widgets::section(ui, &counted(count, "gap"));
    if count > listed.len() as u64 {
        ui.weak("The first ones are listed. [ and ] step through all of them.");
    }
    ui.spacing_mut().item_spacing.y = 0.0;
    ui.spacing_mut().button_padding.y = 2.0;
    let list = ScrollArea::vertical().max_height(10.5 * ROW_HEIGHT);
    list.min_scrolled_height(10.5 * ROW_HEIGHT).show_rows(
        ui,
        ROW_HEIGHT,
        listed.len(),
        |ui, rows| {
            for &gap in &listed[rows] {
                let label =
                    format!("{} · {}", scene.scale.instant(gap.span.start), cause_label(gap.cause));
                let length = match scene.scale {
                    Scale::Events => String::new(),
                    scale => Figure::seen(gap.span.len(), gap.cause.loses_time())
                        .length(Wording::Signs, scale),
                };
                let is_selected = scene.view.selection == Some(Selection::Gap(gap));
                let row = Button::selectable(is_selected, label).shortcut_text(length);
                if ui.add(row.min_size([ui.available_width(), ROW_HEIGHT].into())).clicked() {
                    out.send(ViewMessage::GoTo(Selection::Gap(gap)));
                }
            }
            focus::reveal(ui);
        },
    );
}
