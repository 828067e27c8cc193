//! A source file around the line that was clicked, and the way to the user's editor.

use std::path::{Path, PathBuf};

use eframe::egui::{TextEdit, Ui};
use swoscope_decoder::firmware::Location;

use super::shared::{Shared, Tab};
use crate::base::text::{escape_controls, source_line};
use crate::session::editor::usual_editor;
use crate::session::{find_source, read_source};
use crate::ui::scene::{Message, Outbox, Scene, SettingsMessage};
use crate::ui::widgets::{ListRow, LongList};

pub(super) const TITLE: &str = "Source";
/// The lines that show above the one in question, beside the one that a list shows anyway.
const LINES_ABOVE: usize = 2;

#[derive(Default)]
pub(super) struct SourceTab {
    shown: Option<Location>,
    file: Option<PathBuf>,
    lines: Vec<String>,
    list: LongList,
}

impl SourceTab {
    fn load(&mut self, location: &Location, scene: Scene<'_>) {
        let near = scene.names.files.elf.as_deref().or(scene.source.path).unwrap_or(Path::new("."));
        self.file = find_source(&location.file, near);
        self.lines = self.file.as_deref().map(read_source).unwrap_or_default();
        self.list.is_code = true;
        self.list.scroll_to((location.line as usize).saturating_sub(1 + LINES_ABOVE));
        self.shown = Some(location.clone());
    }
}

impl Tab for SourceTab {
    fn title(&self) -> &'static str {
        TITLE
    }

    fn is_offered(&self, scene: Scene<'_>) -> bool {
        scene.source_line.is_some()
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        let Some(location) = scene.source_line else { return };
        if self.shown.as_ref() != Some(location) {
            self.load(location, scene);
        }
        let whole = escape_controls(&location.to_string());
        ui.horizontal_wrapped(|ui| {
            ui.strong(source_line(location)).on_hover_text(&whole);
            if ui.button("Copy the path").clicked() {
                ui.ctx().copy_text(whole.clone());
            }
            let Some(file) = &self.file else { return };
            if ui.button("Open in the editor").clicked() {
                out.send(Message::OpenInEditor(file.clone(), location.clone()));
            }
            let mut editor = scene.editor.to_owned();
            let field =
                TextEdit::singleline(&mut editor).hint_text(usual_editor()).desired_width(230.0);
            let field = ui.add(field).accessible_name("Editor's command");
            if field.on_hover_text("The editor's command, with {file} and {line} in it").changed() {
                out.send(SettingsMessage::Editor(editor));
            }
        });
        if self.file.is_none() {
            ui.weak(format!("{whole} is not on this computer. It is also looked for in the folders above the ELF and the trace."));
            return;
        }
        self.list.show(ui, self.lines.len(), |index| {
            let cells = vec![
                (50.0, (index + 1).to_string()),
                (0.0, escape_controls(self.lines.get(index)?)),
            ];
            Some(ListRow { cells, color: None, is_selected: index + 1 == location.line as usize })
        });
    }
}
