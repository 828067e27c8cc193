//! Asks for a path in the window itself, on a system that has no file dialog.

use std::path::{Path, PathBuf};

use eframe::egui::{Context, Frame, Id, Key, Modal, TextEdit};

use crate::ui::widgets::{self, Palette};

pub(crate) struct PathPrompt {
    title: String,
    text: String,
    is_for_saving: bool,
}

pub(crate) enum PromptState {
    Open,
    Cancelled,
    Chosen(PathBuf),
}

impl PathPrompt {
    pub(crate) fn new(title: &str, suggestion: &Path, is_for_saving: bool) -> Self {
        Self { title: title.into(), text: suggestion.to_string_lossy().into(), is_for_saving }
    }

    fn path(&self) -> PathBuf {
        let text = self.text.trim().trim_matches(['"', '\'']);
        match text.strip_prefix("~/").zip(dirs::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => text.into(),
        }
    }

    /// What the button would do, or why it cannot.
    fn action(&self) -> Result<&'static str, &'static str> {
        let path = self.path();
        let has_folder =
            path.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.is_dir());
        match (self.is_for_saving, path.exists()) {
            _ if path.is_dir() || path.as_os_str().is_empty() => Err("Add the name of a file."),
            (false, true) => Ok("Open"),
            (false, false) => Err("There is no such file."),
            (true, true) => Ok("Replace"),
            (true, false) if has_folder => Ok("Save"),
            (true, false) => Err("That folder does not exist."),
        }
    }

    pub(crate) fn show(&mut self, ctx: &Context) -> PromptState {
        let modal = Modal::new(Id::unique("path prompt"))
            .frame(Frame::window(&ctx.global_style()).inner_margin(18));
        let response = modal.show(ctx, |ui| {
            ui.set_width(520.0);
            widgets::dialog_title(ui, &self.title);
            ui.weak("This system shows no file dialog, so type the path. xdg-desktop-portal or zenity would give it one.");
            ui.add_space(6.0);
            let field = ui.add(TextEdit::singleline(&mut self.text).desired_width(f32::INFINITY).margin([8, 6])).accessible_name("Path");
            let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
            if ui.memory(|memory| memory.focused().is_none()) {
                field.request_focus();
            }
            ui.add_space(6.0);
            let action = self.action();
            ui.horizontal(|ui| {
                let button = ui.add_enabled(action.is_ok(), widgets::primary_button(ui, action.unwrap_or("OK")));
                let is_replacing = action == Ok("Replace");
                if let Some(warning) = action.err().or(is_replacing.then_some("That file exists.")) {
                    ui.colored_label(Palette::of(ui).warning, warning);
                }
                button.clicked() || (is_entered && action.is_ok() && !is_replacing)
            })
            .inner
        });
        match response.inner {
            true => PromptState::Chosen(self.path()),
            false if response.should_close() => PromptState::Cancelled,
            false => PromptState::Open,
        }
    }
}
