//! The one table of commands, with their labels and keys. The help is made from it.

use eframe::egui::{Context, Event, Id, Key, KeyboardShortcut, Modifiers};

use crate::export::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Command {
    ZoomIn,
    ZoomOut,
    PanLeft,
    PanRight,
    Fit,
    FitAll,
    ToggleFollow,
    Follow,
    PreviousRun,
    NextRun,
    TrackAbove,
    TrackBelow,
    WorstRun,
    PreviousGap,
    NextGap,
    Mark,
    Measure,
    Pin,
    Hide,
    PreviousTab,
    NextTab,
    Search,
    Clear,
    Connect,
    ChooseSource,
    Open,
    LoadNames,
    SaveAs,
    LoadBudgets,
    SaveBudgets,
    ChooseBaseline,
    Export(Format),
    Picture,
    Close,
    Palette,
    Help,
}

pub(super) struct Entry {
    pub(super) command: Command,
    pub(super) label: &'static str,
    shortcut: Option<KeyboardShortcut>,
}

const fn key(command: Command, key: Key, label: &'static str) -> Entry {
    Entry { command, label, shortcut: Some(KeyboardShortcut::new(Modifiers::NONE, key)) }
}

const fn ctrl(command: Command, key: Key, label: &'static str) -> Entry {
    Entry { command, label, shortcut: Some(KeyboardShortcut::new(Modifiers::COMMAND, key)) }
}

const fn keyless(command: Command, label: &'static str) -> Entry {
    Entry { command, label, shortcut: None }
}

/// All but the picture are of the measured range, if there is one.
pub(super) const EXPORTS: &[Entry] = &[
    keyless(Command::Export(Format::Perfetto), "Export for Perfetto…"),
    keyless(Command::Export(Format::Csv), "Export as CSV…"),
    keyless(Command::Export(Format::Vcd), "Export as VCD…"),
    keyless(Command::Export(Format::Ndjson), "Export events as NDJSON…"),
    keyless(Command::Export(Format::Raw), "Export the raw bytes…"),
    keyless(Command::Picture, "Export a picture of the view…"),
];

pub(super) const GROUPS: [(&str, &[Entry]); 3] = [
    (
        "Move",
        &[
            key(Command::ZoomIn, Key::W, "Zoom in"),
            key(Command::ZoomOut, Key::S, "Zoom out"),
            key(Command::PanLeft, Key::A, "Pan left"),
            key(Command::PanRight, Key::D, "Pan right"),
            key(Command::Fit, Key::F, "Fit the selection, or everything"),
            key(Command::FitAll, Key::Home, "Fit everything"),
            key(Command::ToggleFollow, Key::Space, "Pause or resume following"),
            key(Command::Follow, Key::End, "Follow the newest events"),
        ],
    ),
    (
        "Select",
        &[
            key(Command::PreviousRun, Key::Comma, "Previous run"),
            key(Command::NextRun, Key::Period, "Next run"),
            key(Command::TrackAbove, Key::ArrowUp, "A run of the track above"),
            key(Command::TrackBelow, Key::ArrowDown, "A run of the track below"),
            key(Command::WorstRun, Key::X, "The task's longest execution"),
            key(Command::PreviousGap, Key::OpenBracket, "Previous gap"),
            key(Command::NextGap, Key::CloseBracket, "Next gap"),
            key(Command::Mark, Key::M, "Add or remove a marker"),
            key(Command::Measure, Key::R, "Measure up to the selection, or the view"),
            key(Command::Pin, Key::P, "Pin or unpin the selected track"),
            key(Command::Hide, Key::H, "Hide the selected track"),
            key(Command::Search, Key::Slash, "Search the tracks"),
            key(Command::Clear, Key::Escape, "Clear the selection"),
        ],
    ),
    (
        "General",
        &[
            ctrl(Command::Connect, Key::Enter, "Connect, or stop capturing"),
            ctrl(Command::ChooseSource, Key::E, "Choose a source…"),
            ctrl(Command::Open, Key::O, "Open a trace…"),
            ctrl(Command::LoadNames, Key::L, "Load names from an ELF, source or SVD…"),
            ctrl(Command::SaveAs, Key::S, "Save as…"),
            ctrl(Command::LoadBudgets, Key::B, "Load budgets…"),
            ctrl(Command::SaveBudgets, Key::U, "Save the budgets…"),
            ctrl(Command::ChooseBaseline, Key::D, "Compare with another trace…"),
            ctrl(Command::PreviousTab, Key::PageUp, "Previous tab"),
            ctrl(Command::NextTab, Key::PageDown, "Next tab"),
            ctrl(Command::Close, Key::W, "Close the trace"),
            ctrl(Command::Palette, Key::K, "Find a command…"),
            key(Command::Help, Key::Questionmark, "Keys and mouse"),
        ],
    ),
];

impl Entry {
    pub(super) fn keys(&self, ctx: &Context) -> String {
        let Some(shortcut) = self.shortcut else { return String::new() };
        match shortcut.logical_key {
            _ if shortcut.modifiers.any() => ctx.format_shortcut(&shortcut),
            Key::Escape => "Esc".into(),
            Key::ArrowUp => "↑".into(),
            Key::ArrowDown => "↓".into(),
            key => key.symbol_or_name().into(),
        }
    }
}

pub(super) fn entries() -> impl Iterator<Item = &'static Entry> {
    GROUPS.iter().rev().flat_map(|(_, entries)| *entries).chain(EXPORTS)
}

impl Command {
    pub(super) fn entry(self) -> Option<&'static Entry> {
        entries().find(|entry| entry.command == self)
    }

    pub(super) fn needs_a_trace(self) -> bool {
        !matches!(
            self,
            Self::Connect
                | Self::ChooseSource
                | Self::Open
                | Self::LoadNames
                | Self::LoadBudgets
                | Self::Help
        )
    }

    /// Whether it goes on for as long as its key is held.
    fn is_continuous(self) -> bool {
        matches!(self, Self::ZoomIn | Self::ZoomOut | Self::PanLeft | Self::PanRight)
    }
}

/// Who gets the keys that are pressed without Ctrl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keys {
    Free,
    /// A button or a list has the focus, and with it Space, Esc and the arrows.
    Shared,
    Taken,
}

impl Keys {
    pub(super) fn of(ctx: &Context) -> Self {
        match ctx.memory(|memory| memory.focused()) {
            None => Self::Free,
            Some(_) if ctx.text_edit_focused() => Self::Taken,
            Some(_) => Self::Shared,
        }
    }
}

/// The commands that the keyboard gives this frame, each with the seconds that it counts for.
pub(super) fn from_keyboard(ctx: &Context, keys: Keys) -> Vec<(Command, f32)> {
    /// A tap moves the view as far as holding the key for this long does.
    const TAP_SECONDS: f32 = 0.08;
    let is_free = |shortcut: &KeyboardShortcut| match (keys, shortcut.logical_key) {
        _ if shortcut.modifiers.any() => true,
        (Keys::Shared, Key::Space | Key::Escape | Key::ArrowUp | Key::ArrowDown) => false,
        (keys, _) => keys != Keys::Taken,
    };
    let held_id = Id::unique("held keys");
    // Letting go of Ctrl before S must not begin a zoom, so a key is held only from a plain press.
    let mut held: Vec<Key> = ctx.data(|data| data.get_temp(held_id)).unwrap_or_default();
    let commands = ctx.input(|input| {
        let mut commands = Vec::new();
        held.retain(|&key| input.key_down(key));
        for entry in entries() {
            let Some(wanted) = entry.shortcut.filter(is_free) else { continue };
            let continuous = entry.command.is_continuous();
            let presses = input.events.iter().filter(|event| {
                matches!(event, Event::Key { key, pressed: true, repeat, modifiers, .. }
                    if *key == wanted.logical_key
                        && modifiers.matches_logically(wanted.modifiers)
                        && !(continuous && *repeat))
            });
            if continuous && held.contains(&wanted.logical_key) {
                commands.push((entry.command, input.stable_dt.min(0.05)));
            }
            for _ in presses {
                commands.push((entry.command, TAP_SECONDS));
                held.extend(continuous.then_some(wanted.logical_key));
            }
        }
        commands
    });
    if !held.is_empty() {
        ctx.request_repaint();
    }
    ctx.data_mut(|data| data.insert_temp(held_id, held));
    commands
}
