//! The markers and the ranges that have been kept, with their notes.

use eframe::egui::{Id, Key, TextEdit, Ui};

use crate::model::{Span, Wording};
use crate::session::Note;
use crate::ui::scene::{NoteMessage, Outbox, Scene, ViewMessage};
use crate::ui::widgets;

pub(super) fn show(ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
    let notes = &scene.view.notes;
    if !notes.is_empty() {
        widgets::section(ui, "Notes");
    }
    for (index, note) in notes.iter().enumerate() {
        heading(ui, scene, note, index.checked_sub(1).map(|before| &notes[before]), out);
        text(ui, scene, note, out);
    }
}

/// Beside a range is its length, and beside a marker its distance from the note before.
fn heading(ui: &mut Ui, scene: Scene<'_>, note: &Note, before: Option<&Note>, out: &mut Outbox) {
    let label = format!("{}  {}", note.name(), scene.scale.instant(note.span.start));
    let mut removes = false;
    let right = |ui: &mut Ui| {
        let button = ui.add(widgets::quiet_button("×").small());
        removes = button.accessible_name(format!("Remove {}", note.name())).clicked();
        if !note.span.is_empty() {
            ui.weak(scene.length_of(note.span).length(Wording::Signs, scene.scale));
        } else if let Some(before) = before {
            let between = scene.length_of(Span::new(before.span.start, note.span.start));
            ui.weak(between.text(Wording::Signs, |len| format!("+{}", scene.scale.length(len))));
        }
    };
    if widgets::row(ui, |ui| ui.link(label), right).clicked() {
        out.send(if note.span.is_empty() {
            ViewMessage::GoToTime(note.span.start)
        } else {
            ViewMessage::GoToRange(note.span)
        });
    }
    if removes {
        out.send(NoteMessage::Remove(note.number));
    }
}

fn text(ui: &mut Ui, scene: Scene<'_>, note: &Note, out: &mut Outbox) {
    let mut text = note.text.clone();
    let field =
        TextEdit::multiline(&mut text).id(Id::unique("note").with(note.number)).return_key(None);
    let field =
        ui.add(field.hint_text("Write a note").desired_rows(1).desired_width(f32::INFINITY));
    let field = field.accessible_name(format!("Note on {}", note.name()));
    let asked = scene.view.note_to_type;
    let answered = Id::unique("note to type");
    if asked.0 == note.number
        && asked.1 > 0
        && ui.data(|data| data.get_temp(answered)) != Some(asked)
    {
        ui.data_mut(|data| data.insert_temp(answered, asked));
        field.request_focus();
        field.scroll_to_me(None);
    }
    if field.has_focus() && ui.input(|input| input.key_pressed(Key::Enter)) {
        field.surrender_focus();
    }
    if text != note.text {
        out.send(NoteMessage::SetText(note.number, text));
    }
}
