//! Finds any command, tab or task by typing a part of its name.

use eframe::egui::{Align2, Button, Context, Frame, Id, Key, Modal, Modifiers, TextEdit};
use swoscope_capture::SimulatedBoard;

use super::commands::{self, Command};
use super::connect::Choice;
use super::devices::Devices;
use super::message::{Message, Outbox, Scene, SettingsMessage, SourceMessage};
use super::settings::{Settings, ThemeChoice};
use super::tabs::Tab;
use super::track_layout::TrackMessage;
use super::view::{Selection, ViewMessage};
use crate::base::text::escape_controls;
use crate::model::{Metric, RunId};

const MAX_SHOWN: usize = 12;

#[derive(Debug, Default)]
pub(super) struct CommandPalette {
    text: String,
    chosen: usize,
}

/// Each one's label, its keys, and what it does.
fn choices(
    ctx: &Context,
    scene: Option<Scene<'_>>,
    settings: &Settings,
    devices: &Devices,
) -> Vec<(String, String, Message)> {
    let entries = commands::entries().filter(|entry| entry.command != Command::Palette);
    let mut choices: Vec<_> = entries
        .filter(|entry| scene.is_some() || !entry.command.needs_a_trace())
        .map(|entry| (entry.label.into(), entry.keys(ctx), entry.command.into()))
        .collect();
    let mut add = |label: String, message| choices.push((label, String::new(), message));
    let probes = devices
        .probes
        .iter()
        .map(|probe| (probe.name.as_str(), Choice::Probe(probe.selector.clone())));
    for (name, choice) in probes.chain([(SimulatedBoard::NAME, Choice::Simulated)]) {
        add(format!("Connect to {}", escape_controls(name)), SourceMessage::Connect(choice).into());
    }
    for recent in &settings.recent {
        add(
            format!("Open recent: {}", recent.name()),
            SourceMessage::Open(recent.path.clone()).into(),
        );
    }
    for (theme, name) in ThemeChoice::ALL {
        add(format!("Theme: {name}"), SettingsMessage::Theme(theme).into());
    }
    let Some(scene) = scene else { return choices };
    add("Show times in cycles".into(), SettingsMessage::PreferCycles(true).into());
    add("Show times in seconds".into(), SettingsMessage::PreferCycles(false).into());
    add("Show all tracks".into(), TrackMessage::ShowAll.into());
    Tab::offered(scene).for_each(|(tab, name)| add(format!("Tab: {name}"), Message::ShowTab(tab)));
    let tasks = scene.trace.tasks();
    for task in tasks.by_priority() {
        let statistics = scene.trace.statistics().task(task);
        for metric in [Metric::Execution, Metric::Latency, Metric::Response, Metric::Period] {
            if let Some([_, worst]) = statistics.distribution(metric).extremes() {
                let label = format!(
                    "Go to the longest {} of {}",
                    metric.label().to_lowercase(),
                    tasks.full_name(task)
                );
                add(label, ViewMessage::GoTo(Selection::Run(RunId { task, at: worst.at })).into());
            }
        }
    }
    choices
}

impl CommandPalette {
    /// Returns whether it stays open.
    pub(super) fn show(
        &mut self,
        ctx: &Context,
        scene: Option<Scene<'_>>,
        settings: &Settings,
        devices: &Devices,
        out: &mut Outbox,
    ) -> bool {
        let id = Id::unique("command palette");
        let area = Modal::default_area(id).anchor(Align2::CENTER_TOP, [0.0, 90.0]);
        let modal =
            Modal::new(id).area(area).frame(Frame::window(&ctx.global_style()).inner_margin(12));
        let pressed = |key| ctx.input_mut(|input| input.consume_key(Modifiers::NONE, key));
        let [up, down, enter] = [Key::ArrowUp, Key::ArrowDown, Key::Enter].map(pressed);
        let response = modal.show(ctx, |ui| {
            ui.set_width(480.0);
            let field =
                TextEdit::singleline(&mut self.text).hint_text("Type a command, a tab or a task");
            let field = ui
                .add(field.desired_width(f32::INFINITY).margin([8, 6]))
                .accessible_name("Command");
            field.request_focus();
            let wanted = self.text.to_lowercase();
            let mut found = choices(ctx, scene, settings, devices);
            found.retain(|(label, ..)| {
                wanted.split_whitespace().all(|word| label.to_lowercase().contains(word))
            });
            let from = if field.changed() { 0 } else { self.chosen };
            self.chosen = (from + usize::from(down))
                .saturating_sub(usize::from(up))
                .min(found.len().saturating_sub(1));
            if found.is_empty() {
                ui.weak("Nothing has those words.");
            }
            let skipped = (self.chosen + 1).saturating_sub(MAX_SHOWN);
            for (index, (label, keys, message)) in
                found.into_iter().enumerate().skip(skipped).take(MAX_SHOWN)
            {
                let row =
                    Button::selectable(index == self.chosen, label).shortcut_text(keys).truncate();
                let row = ui.add(row.min_size([ui.available_width(), 24.0].into()));
                if row.clicked() || (enter && index == self.chosen) {
                    out.send(message);
                    ui.close();
                }
            }
        });
        !response.should_close()
    }
}
