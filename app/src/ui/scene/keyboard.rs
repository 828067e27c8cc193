//! Turns the keys of a frame into commands.

use eframe::egui::{Context, Event, Id, Key, KeyboardShortcut, PointerButton};

use super::commands::{Command, entries};

/// Who gets the keys that are pressed without Ctrl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyRouting {
    Free,
    /// A button or a list has the focus, and with it Space, Esc and the arrows.
    Shared,
    Taken,
}

impl KeyRouting {
    pub(crate) fn of(ctx: &Context) -> Self {
        match ctx.memory(|memory| memory.focused()) {
            None => Self::Free,
            Some(_) if ctx.text_edit_focused() => Self::Taken,
            Some(_) => Self::Shared,
        }
    }
}

/// The commands that the keyboard gives this frame, each with the seconds that it counts for.
pub(crate) fn keyboard_commands(ctx: &Context, keys: KeyRouting) -> Vec<(Command, f32)> {
    /// A tap moves the view as far as holding the key for this long does.
    const TAP_SECONDS: f32 = 0.08;
    let is_free = |shortcut: &KeyboardShortcut| match (keys, shortcut.logical_key) {
        // A text field has its own undo, and moves and deletes by words.
        (KeyRouting::Taken, Key::W | Key::Z | Key::Y | Key::ArrowLeft | Key::ArrowRight) => false,
        _ if shortcut.modifiers.any() => true,
        (KeyRouting::Shared, Key::Space | Key::Escape | Key::ArrowUp | Key::ArrowDown) => false,
        (keys, _) => keys != KeyRouting::Taken,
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
                let is_redo = entry.command == Command::Undo && input.modifiers.shift;
                commands.push((if is_redo { Command::Redo } else { entry.command }, TAP_SECONDS));
                if continuous {
                    held.push(wanted.logical_key);
                }
            }
        }
        for (button, command) in
            [(PointerButton::Extra1, Command::Back), (PointerButton::Extra2, Command::Forward)]
        {
            commands.extend(input.pointer.button_pressed(button).then_some((command, TAP_SECONDS)));
        }
        commands
    });
    if !held.is_empty() {
        ctx.request_repaint();
    }
    ctx.data_mut(|data| data.insert_temp(held_id, held));
    commands
}
