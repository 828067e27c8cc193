//! The bar along the top: the source, its quality, and how times are shown.

use eframe::egui::{Align, Button, Label, Layout, Popup, RichText, TextEdit, Ui, UiBuilder};
use swoscope_capture::{FirmwareMatch, LinkState};

use super::quality;
use crate::analysis::MISMATCH;
use crate::base::text::{escape_controls, sentence};
use crate::base::units::{Scale, optional, parse_clock};
use crate::ingest::PROBE_SOURCES;
use crate::model::SourceProfile;
use crate::session::LoadedFirmware;
use crate::ui::scene::{
    Command, EXPORT_COMMANDS, Message, Motion, NamesMessage, Outbox, Scene, Settings,
    SettingsMessage, SourceMessage, ThemeChoice, bind, command_item,
};
use crate::ui::widgets::{self, Palette, focus, theme};

#[derive(Default)]
pub(crate) struct Toolbar {
    /// What is in the clock field while it is being edited.
    clock_draft: Option<String>,
    /// Of the group on the right. It is laid out from its left, so that Tab goes in reading order.
    right_width: f32,
}

impl Toolbar {
    pub(crate) fn show(
        &mut self,
        ui: &mut Ui,
        scene: Option<Scene<'_>>,
        is_capturing: bool,
        settings: &Settings,
        names: &LoadedFirmware,
        out: &mut Outbox,
    ) {
        ui.spacing_mut().interact_size.y = 26.0;
        let bar = ui.max_rect();
        let (left, right) = bar.split_left_right_at_x(bar.right() - self.right_width);
        let [mut left, mut right] = [("left", left), ("right", right)].map(|(id, rect)| {
            let builder = UiBuilder::new().scope_id(ui.scope_id().with(id)).max_rect(rect);
            ui.new_child(builder.layout(Layout::left_to_right(Align::Center)))
        });
        connect_buttons(&mut left, is_capturing, out);
        file_menu(&mut left, settings, scene, out);
        names_menu(&mut left, names, scene, out);
        if let Some(scene) = scene {
            left.add_space(8.0);
            source(&mut left, scene, out);
        }
        right.set_width_range(0.0..=bar.width());
        if let Some(scene) = scene
            && scene.scale != Scale::Events
        {
            self.units(&mut right, scene, out);
        }
        if widgets::is_roomy(ui) {
            Popup::menu(&right.add(widgets::quiet_button("Theme")))
                .show(|ui| themes(ui, settings, out));
            bind(right.add(widgets::quiet_button("Help")), Command::Help, out);
        }
        let width = right.min_rect().width().ceil();
        if (std::mem::replace(&mut self.right_width, width) - width).abs() > 1.0 {
            ui.ctx().request_discard("the toolbar has moved");
        }
        ui.advance_cursor_after_rect(bar);
    }

    fn units(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let clock = scene.clock();
        let mut text =
            self.clock_draft.take().or(clock.map(|clock| clock.to_string())).unwrap_or_default();
        let parse = |text: &str| optional(text, parse_clock);
        let color = if parse(&text).is_ok() { scene.palette.strong } else { scene.palette.fault };
        let field = TextEdit::singleline(&mut text).hint_text("e.g. 84 MHz").text_color(color);
        let label = ui.weak("Clock");
        let field = ui.add(field.desired_width(92.0).margin([8, 4])).labelled_by(label.id);
        match parse(&text) {
            Ok(typed) if field.lost_focus() && typed != clock => {
                out.send(SourceMessage::SetClock(typed));
                out.send(SettingsMessage::PreferCycles(false));
            }
            Ok(_) if !field.has_focus() => {}
            Err(advice) if !field.has_focus() => {
                out.send(Message::Notify(sentence(&format!("{text:?} is no clock: {advice}"))))
            }
            _ => self.clock_draft = Some(text),
        }
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            if ui.selectable_label(scene.scale == Scale::Cycles, "Cycles").clicked() {
                out.send(SettingsMessage::PreferCycles(true));
            }
            let time = ui.add_enabled(
                clock.is_some(),
                Button::selectable(scene.scale != Scale::Cycles, "Time"),
            );
            if time.on_disabled_hover_text("Type the core clock to see seconds").clicked() {
                out.send(SettingsMessage::PreferCycles(false));
            }
        });
    }
}

fn connect_buttons(ui: &mut Ui, is_capturing: bool, out: &mut Outbox) {
    let button =
        if is_capturing { Button::new("Stop") } else { widgets::primary_button(ui, "Connect") };
    bind(ui.add_sized([78.0, 26.0], button), Command::Connect, out);
    if !is_capturing {
        ui.add_space(-6.0);
        let more = ui.button(RichText::new("▼").size(7.0)).accessible_name("Choose a source");
        bind(more, Command::ChooseSource, out);
    }
}

fn file_menu(ui: &mut Ui, settings: &Settings, scene: Option<Scene<'_>>, out: &mut Outbox) {
    if widgets::is_roomy(ui) {
        bind(ui.button("Open"), Command::Open, out);
    }
    Popup::menu(&ui.add(widgets::menu_button("File"))).show(|ui| {
        ui.set_min_width(220.0);
        command_item(ui, Command::Open, out);
        let has_file = scene.is_some_and(|scene| scene.source.path.is_some());
        ui.add_enabled_ui(has_file, |ui| command_item(ui, Command::SaveAs, out));
        ui.add_enabled_ui(scene.is_some(), |ui| {
            let is_ranged = scene.is_some_and(|scene| scene.view.range.is_some());
            focus::submenu(
                ui,
                if is_ranged { "Export the measured range" } else { "Export" },
                |ui| {
                    EXPORT_COMMANDS.iter().for_each(|entry| command_item(ui, entry.command, out));
                },
            );
            command_item(ui, Command::Close, out);
        });
        command_item(ui, Command::Palette, out);
        if !widgets::is_roomy(ui) {
            command_item(ui, Command::Help, out);
            widgets::section(ui, "Theme");
            themes(ui, settings, out);
        }
        focus::submenu(ui, "Most memory to use", |ui| {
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
        });
        if settings.recent.is_empty() {
            return;
        }
        widgets::section(ui, "Recent");
        for recent in &settings.recent {
            let name = recent.name();
            if ui
                .button(name)
                .on_hover_text(escape_controls(&recent.path.to_string_lossy()))
                .clicked()
            {
                out.send(SourceMessage::Open(recent.path.clone()));
            }
        }
        ui.separator();
        if ui.button("Clear the list").clicked() {
            out.send(SettingsMessage::ForgetRecent);
        }
    });
}

fn names_menu(ui: &mut Ui, names: &LoadedFirmware, scene: Option<Scene<'_>>, out: &mut Outbox) {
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
            names.files.paths().for_each(|path| {
                drop(ui.add(Label::new(escape_controls(&path.to_string_lossy())).wrap()))
            });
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

fn themes(ui: &mut Ui, settings: &Settings, out: &mut Outbox) {
    for (choice, label) in ThemeChoice::ALL {
        if ui.selectable_label(settings.theme == choice, label).clicked() {
            out.send(SettingsMessage::Theme(choice));
        }
    }
}

fn source(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    let setup = &scene.trace.setup;
    source_name(ui, scene);
    if setup.simulated {
        widgets::pill(ui, scene.palette.accent, "Simulated")
            .on_hover_text("This trace does not come from a real chip.");
    }
    // Standard input cannot be read a second time.
    if let Some(streams) = scene.trace.streams.as_ref().filter(|streams| streams.itm.len() > 1)
        && let Some(chosen) = streams.chosen.filter(|_| scene.source.path.is_some())
    {
        Popup::menu(&ui.add(widgets::menu_button(&format!("Stream {}", chosen.0)))).show(|ui| {
            for &stream in &streams.itm {
                if ui.selectable_label(stream == chosen, format!("Stream {}", stream.0)).clicked() {
                    out.send(SourceMessage::ChooseStream(stream));
                }
            }
        });
    }
    let source = scene.trace.timeline().source;
    if scene.is_capturing() && setup.has_rtt {
        source_menu(ui, source, out);
    } else if let Some(badge) = source.badge {
        widgets::pill(ui, scene.palette.faint, badge);
    }
    quality::badge(ui, scene, out);
    if scene.trace.link.as_ref().is_some_and(|link| link.state == LinkState::Streaming)
        && !scene.trace.is_finished()
    {
        let label = if scene.view.motion == Motion::Following { "Pause view" } else { "Follow" };
        bind(ui.add_sized([86.0, 26.0], Button::new(label)), Command::ToggleFollow, out);
    }
}

fn source_name(ui: &mut Ui, scene: Scene<'_>) {
    /// What the name leaves free for the things after it.
    const RESERVED_WIDTH: f32 = 410.0;
    let setup = &scene.trace.setup;
    let name = match &setup.chip {
        Some(chip) if scene.source.is_live => escape_controls(chip),
        _ => scene.source.title.clone(),
    };
    let details = |ui: &mut Ui| {
        if let Some(source) = &setup.source {
            ui.label(escape_controls(source));
        }
        let facts = scene.trace.source_facts();
        if !facts.is_empty() {
            ui.label(facts.join(" · "));
        }
        if let Some(path) = scene.source.path {
            ui.weak(escape_controls(&path.to_string_lossy()));
        }
    };
    ui.scope(|ui| {
        let spare = if widgets::is_roomy(ui) { 0.0 } else { 75.0 };
        ui.set_max_width((ui.available_width() - RESERVED_WIDTH + spare).max(60.0));
        let name = RichText::new(name).font(theme::bold(13.0)).color(Palette::of(ui).strong);
        ui.add(Label::new(name).truncate()).on_hover_ui(details);
    });
}

/// For firmware that sends marks over RTT.
fn source_menu(ui: &mut Ui, current: &SourceProfile, out: &mut Outbox) {
    let button = ui.add(widgets::menu_button(current.name));
    Popup::menu(&button.on_hover_text("This firmware sends marks over RTT")).show(|ui| {
        for (protocol, source) in PROBE_SOURCES {
            let label = format!("{}: {}", source.name, source.strength);
            if ui.selectable_label(source == current, label).clicked() && source != current {
                out.send(SourceMessage::UseProtocol(protocol));
            }
        }
        ui.weak("Changing starts a new capture.");
    });
}
