//! Finds any command, tab or task by typing a part of its name.

use eframe::egui::{Align2, Button, Context, Frame, Id, Key, Modal, Modifiers, TextEdit};
use swoscope_capture::SimulatedBoard;
use swoscope_capture::Workload;

use crate::base::text::escape_controls;
use crate::model::{Metric, RunId};
use crate::ui::scene::{
    Command, Devices, Message, Outbox, Scene, Selection, Settings, SettingsMessage, SourceChoice,
    SourceMessage, ThemeChoice, TrackMessage, ViewMessage, commands,
};

const MAX_SHOWN: usize = 12;

#[derive(Debug, Default)]
pub(crate) struct CommandPalette {
    text: String,
    chosen: usize,
}

/// What the palette's choices are made from.
#[derive(Clone, Copy)]
pub(crate) struct PaletteSources<'a> {
    pub(crate) scene: Option<Scene<'a>>,
    /// The titles of the tabs that are offered.
    pub(crate) tabs: &'a [&'static str],
    pub(crate) settings: &'a Settings,
    pub(crate) devices: &'a Devices,
}

struct PaletteChoice {
    label: String,
    keys: String,
    message: Message,
}

fn choices(ctx: &Context, sources: PaletteSources<'_>) -> Vec<PaletteChoice> {
    let PaletteSources { scene, tabs, settings, devices } = sources;
    let mut choices: Vec<_> = commands::entries()
        .filter(|entry| entry.command != Command::Palette)
        .filter(|entry| scene.is_some() || !entry.command.needs_a_trace())
        .map(|entry| PaletteChoice {
            label: entry.label.into(),
            keys: entry.keys(ctx),
            message: entry.command.into(),
        })
        .collect();
    let mut add = |label: String, message| {
        choices.push(PaletteChoice { label, keys: String::new(), message })
    };
    let probes = devices
        .probes
        .iter()
        .map(|probe| (probe.name.as_str(), SourceChoice::Probe(probe.selector.clone())));
    for (name, choice) in
        probes.chain([(SimulatedBoard::NAME, SourceChoice::Simulated(Workload::Demo))])
    {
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
    for title in tabs {
        add(format!("Tab: {title}"), Message::ShowTab(title));
    }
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
    pub(crate) fn show(
        &mut self,
        ctx: &Context,
        sources: PaletteSources<'_>,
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
            let mut found = choices(ctx, sources);
            found.retain(|choice| {
                wanted.split_whitespace().all(|word| choice.label.to_lowercase().contains(word))
            });
            let from = if field.changed() { 0 } else { self.chosen };
            self.chosen = (from + usize::from(down))
                .saturating_sub(usize::from(up))
                .min(found.len().saturating_sub(1));
            if found.is_empty() {
                ui.weak("Nothing has those words.");
            }
            let skipped = (self.chosen + 1).saturating_sub(MAX_SHOWN);
            for (index, PaletteChoice { label, keys, message }) in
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
