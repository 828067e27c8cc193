//! The notices that wait under the toolbar until they are dismissed.

use std::path::Path;

use crate::base::text::escape_controls;
use crate::ui::panels::Notice;

#[derive(Debug, Default)]
pub(super) struct Notices(Vec<Notice>);

impl Notices {
    pub(super) fn all(&self) -> &[Notice] {
        &self.0
    }

    pub(super) fn first_warning(&self) -> Option<&str> {
        self.0.iter().find(|notice| notice.is_warning).map(|notice| notice.text.as_str())
    }

    pub(super) fn warn(&mut self, text: String) {
        self.add_warning(text, false, false);
    }

    /// For a source that could not be opened.
    pub(super) fn warn_about_source(&mut self, text: String, is_board: bool) {
        self.add_warning(text, true, is_board);
    }

    fn add_warning(&mut self, text: String, is_about_source: bool, is_about_board: bool) {
        self.0.retain(|notice| notice.text != text);
        self.0.push(Notice { text, is_warning: true, is_about_source, is_about_board });
    }

    /// Good news takes the place of earlier good news.
    pub(super) fn inform(&mut self, text: String) {
        self.keep_warnings();
        self.0.push(Notice {
            text,
            is_warning: false,
            is_about_source: false,
            is_about_board: false,
        });
    }

    pub(super) fn tell_saved(&mut self, path: &Path) {
        self.inform(format!("Saved as {}.", escape_controls(&path.to_string_lossy())));
    }

    pub(super) fn keep_warnings(&mut self) {
        self.0.retain(|notice| notice.is_warning);
    }

    pub(super) fn dismiss(&mut self, index: usize) {
        self.0.remove(index);
    }

    /// What went wrong at start-up, or with the names, is not put right by the first trace.
    pub(super) fn clear_for_new_trace(&mut self, is_first: bool) {
        self.0.retain(|notice| is_first && notice.is_warning && !notice.is_about_source);
    }
}
