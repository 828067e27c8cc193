//! The File, Names and Theme menus.

use eframe::egui::{Label, Popup, RichText, Ui};
use swoscope_capture::FirmwareMatch;

use crate::analysis::MISMATCH;
use crate::base::text::escape_controls;
use crate::export::Format;
use crate::session::LoadedFirmware;
use crate::ui::scene::{
    Command, EXPORT_COMMANDS, NamesMessage, Outbox, Scene, Settings, SettingsMessage,
    SourceMessage, ThemeChoice, bind, command_item,
};
use crate::ui::widgets::{self, focus};

pub(super) fn file_menu(
    ui: &mut Ui,
    settings: &Settings,
    scene: Option<Scene<'_>>,
    out: &mut Outbox,
) {
    if widgets::is_roomy(ui) {
        bind(ui.button("Open"), Command::Open, out);
    }
    Popup::menu(&ui.add(widgets::menu_button("File"))).show(|ui| {
        ui.set_min_width(220.0);
        command_item(ui, Command::Open, out);
        let has_file = scene.is_some_and(|scene| scene.source.path.is_some());
        ui.add_enabled_ui(has_file, |ui| command_item(ui, Command::SaveAs, out));
        let is_ranged = scene.is_some_and(|scene| scene.view.range.is_some());
        ui.add_enabled_ui(has_file && is_ranged, |ui| command_item(ui, Command::SaveRange, out));
        ui.add_enabled_ui(scene.is_some(), |ui| {
            let label = if is_ranged { "Export the measured range" } else { "Export" };
            focus::submenu(ui, label, |ui| {
                for entry in EXPORT_COMMANDS {
                    // Raw bytes have no times to cut them by.
                    if !is_ranged || entry.command != Command::Export(Format::Raw) {
                        command_item(ui, entry.command, out);
                    }
                }
            });
            command_item(ui, Command::Close, out);
        });
        command_item(ui, Command::Palette, out);
        if !widgets::is_roomy(ui) {
            command_item(ui, Command::Help, out);
            widgets::section(ui, "Theme");
            themes(ui, settings, out);
        }
        focus::submenu(ui, "Most memory to use", |ui| memory_caps(ui, settings, out));
        recent_files(ui, settings, out);
    });
}

fn memory_caps(ui: &mut Ui, settings: &Settings, out: &mut Outbox) {
    for megabytes in [250, 500, 1000, 2000, 4000, 8000] {
        let bytes = megabytes * 1_000_000;
        let label = if megabytes < 1000 {
            format!("{megabytes} MB")
        } else {
            format!("{} GB", megabytes / 1000)
        };
        if ui.selectable_label(settings.memory_bytes == bytes, label).clicked() {
            out.send(SettingsMessage::Memory(bytes));
        }
    }
}

fn recent_files(ui: &mut Ui, settings: &Settings, out: &mut Outbox) {
    if settings.recent.is_empty() {
        return;
    }
    widgets::section(ui, "Recent");
    for recent in &settings.recent {
        let name = recent.name();
        if ui.button(name).on_hover_text(escape_controls(&recent.path.to_string_lossy())).clicked()
        {
            out.send(SourceMessage::Open(recent.path.clone()));
        }
    }
    ui.separator();
    if ui.button("Clear the list").clicked() {
        out.send(SettingsMessage::ForgetRecent);
    }
}

pub(super) fn names_menu(
    ui: &mut Ui,
    names: &LoadedFirmware,
    scene: Option<Scene<'_>>,
    out: &mut Outbox,
) {
    Popup::menu(&ui.add(widgets::menu_button("Names"))).show(|ui| {
        ui.set_width(340.0);
        command_item(ui, Command::LoadNames, out);
        if names.firmware.is_some() {
            for (label, message) in
                [("Reload", NamesMessage::Reload), ("Forget these files", NamesMessage::Forget)]
            {
                if ui.button(label).clicked() {
                    out.send(message);
                }
            }
            widgets::section(ui, "Loaded");
            for path in names.files.paths() {
                ui.add(Label::new(escape_controls(&path.to_string_lossy())).wrap());
            }
        }
        let Some(setup) = scene.map(|scene| &scene.trace.setup) else { return };
        let verdict = match setup.firmware {
            FirmwareMatch::Match => "The target's flash matched the ELF.",
            FirmwareMatch::Mismatch => MISMATCH,
            FirmwareMatch::Unknown if setup.image.is_some() => {
                "The ELF was not compared with the target's flash."
            }
            FirmwareMatch::Unknown if setup.names.tasks.is_empty() => {
                "Load the firmware's ELF to see tasks by name."
            }
            FirmwareMatch::Unknown if names.firmware.is_none() => {
                "The trace carries its own names."
            }
            FirmwareMatch::Unknown => "With the ELF too, marks would be shown.",
        };
        ui.add_space(4.0);
        for note in std::iter::once(verdict).chain(setup.names.notes.iter().map(String::as_str)) {
            ui.add(Label::new(RichText::new(escape_controls(note)).weak()).wrap());
        }
    });
}

pub(super) fn themes(ui: &mut Ui, settings: &Settings, out: &mut Outbox) {
    for (choice, label) in ThemeChoice::ALL {
        if ui.selectable_label(settings.theme == choice, label).clicked() {
            out.send(SettingsMessage::Theme(choice));
        }
    }
}
