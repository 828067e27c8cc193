//! The overlay that lists the keys and the mouse.

use eframe::egui::{Context, Frame, Id, Key, Modal, ScrollArea, Ui};

use crate::ui::scene::{COMMAND_GROUPS, Command, Outbox};
use crate::ui::widgets;

const MOUSE: [(&str, &str); 9] = [
    ("Zoom at the pointer", "Ctrl+wheel, pinch"),
    ("Pan", "Shift+wheel, right or middle drag"),
    ("Measure, snapping to edges", "Drag"),
    ("Inspect a run or a gap", "Click"),
    ("Zoom to it", "Double-click"),
    ("Reorder tracks", "Drag a name"),
    ("Pin, hide, overlay, collapse", "Right-click a name"),
    ("Resize a value", "Drag under its name"),
    ("Adjust the range", "Drag its edge"),
];

const PANELS: [(&str, &str); 4] = [
    ("Next or previous control", "Tab, Shift+Tab"),
    ("Press it", "Enter, Space"),
    ("Choose a row of a list", "↑ ↓, Page Up, Page Down"),
    ("Back to the timeline", "Esc"),
];

pub(crate) fn show(ctx: &Context, out: &mut Outbox) {
    let modal =
        Modal::new(Id::unique("help")).frame(Frame::window(&ctx.global_style()).inner_margin(22));
    let response = modal.show(ctx, |ui| {
        ui.set_width((ctx.content_rect().width() - 80.0).min(1080.0));
        widgets::dialog_title(ui, "Keys and mouse");
        let area = ScrollArea::vertical().max_height(ctx.content_rect().height() - 120.0);
        area.min_scrolled_height(ctx.content_rect().height() - 120.0).show(ui, |ui| {
            ui.spacing_mut().item_spacing.x = 28.0;
            ui.columns_const(|columns: &mut [Ui; 3]| {
                for (ui, (group, entries)) in columns.iter_mut().zip(COMMAND_GROUPS) {
                    widgets::section(ui, group);
                    for entry in entries {
                        line(ui, entry.label, &entry.keys(ctx));
                    }
                }
                for (ui, (group, lines)) in
                    columns.iter_mut().zip([("Mouse", &MOUSE[..]), ("In the panels", &PANELS)])
                {
                    widgets::section(ui, group);
                    for (action, gesture) in lines {
                        line(ui, action, gesture);
                    }
                }
            });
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
