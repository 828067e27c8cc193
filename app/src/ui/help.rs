//! The overlay that lists the keys and the mouse.

use eframe::egui::{Context, Frame, Id, Key, Modal, Ui};

use super::commands::{Command, GROUPS};
use super::message::Outbox;
use super::widgets;

const MOUSE: [(&str, &str); 7] = [
    ("Zoom at the pointer", "Ctrl+wheel, pinch"),
    ("Pan", "Shift+wheel, right or middle drag"),
    ("Measure, snapping to edges", "Drag"),
    ("Inspect a run or a gap", "Click"),
    ("Zoom to it", "Double-click"),
    ("Reorder tracks", "Drag a name"),
    ("Pin or hide a track", "Right-click a name"),
];

pub(super) fn show(ctx: &Context, out: &mut Outbox) {
    let modal =
        Modal::new(Id::unique("help")).frame(Frame::window(&ctx.global_style()).inner_margin(22));
    let response = modal.show(ctx, |ui| {
        ui.set_width(720.0);
        widgets::dialog_title(ui, "Keys and mouse");
        ui.spacing_mut().item_spacing.x = 36.0;
        ui.columns_const(|[left, right]| {
            for (index, (group, entries)) in GROUPS.into_iter().enumerate() {
                let ui = if index < 2 { &mut *left } else { &mut *right };
                widgets::section(ui, group);
                entries.iter().for_each(|entry| line(ui, entry.label, &entry.keys(ctx)));
            }
            widgets::section(right, "Mouse");
            MOUSE.iter().for_each(|(action, gesture)| line(right, action, gesture));
        });
    });
    if response.should_close() || ctx.input(|input| input.key_pressed(Key::Questionmark)) {
        out.send(Command::Help);
    }
}

fn line(ui: &mut Ui, action: &str, keys: &str) {
    ui.spacing_mut().item_spacing.x = 8.0;
    widgets::row(ui, |ui| ui.label(action), |ui| widgets::keycap(ui, keys));
}
