//! Buttons and menu rows that send a command.

use eframe::egui::{Button, Response, Ui};

use super::commands::Command;
use super::message::Outbox;

/// A menu row for a command, with its key.
pub(crate) fn command_item(ui: &mut Ui, command: Command, out: &mut Outbox) {
    let Some(entry) = command.entry() else { return };
    if ui.add(Button::new(entry.label).shortcut_text(entry.keys(ui.ctx()))).clicked() {
        out.send(command);
    }
}

/// Runs `command` when `response` is clicked, and names the command and its key on hover.
pub(crate) fn bind(response: Response, command: Command, out: &mut Outbox) {
    let hint =
        command.entry().map(|entry| format!("{}  ({})", entry.label, entry.keys(&response.ctx)));
    if response.on_hover_text(hint.unwrap_or_default()).clicked() {
        out.send(command);
    }
}
