//! The warnings that wait under the toolbar until they are dismissed, and the news that goes by itself.

use std::path::Path;
use std::time::Duration;

use eframe::egui::Context;

use crate::base::text::escape_controls;
use crate::ui::panels::Notice;

const NEWS_SECONDS: f64 = 4.0;

#[derive(Debug, Default)]
pub(super) struct Notices {
    warnings: Vec<Notice>,
    /// With the time on egui's clock at which it goes, once it has been shown.
    news: Option<(String, Option<f64>)>,
}

impl Notices {
    pub(super) fn warnings(&self) -> &[Notice] {
        &self.warnings
    }

    /// To be called in each frame.
    pub(super) fn news(&mut self, ctx: &Context) -> Option<&str> {
        let now = ctx.input(|input| input.time);
        self.news.take_if(|(_, until)| *until.get_or_insert(now + NEWS_SECONDS) <= now);
        let (text, until) = self.news.as_ref()?;
        ctx.request_repaint_after(Duration::from_secs_f64(until.unwrap_or(now) - now));
        Some(text)
    }

    pub(super) fn warn(&mut self, text: String) {
        self.add_warning(text, false, false);
    }

    /// For a source that could not be opened.
    pub(super) fn warn_about_source(&mut self, text: String, is_board: bool) {
        self.add_warning(text, true, is_board);
    }

    fn add_warning(&mut self, text: String, is_about_source: bool, is_about_board: bool) {
        self.news = None;
        self.warnings.retain(|notice| notice.text != text);
        self.warnings.push(Notice { text, is_about_source, is_about_board });
    }

    pub(super) fn inform(&mut self, text: String) {
        self.news = Some((text, None));
    }

    /// It stays until there is other news, or a warning.
    pub(super) fn tell_busy(&mut self, text: &str) {
        self.news = Some((text.into(), Some(f64::from(u32::MAX))));
    }

    pub(super) fn tell_saved(&mut self, path: &Path) {
        self.inform(format!("Saved as {}.", escape_controls(&path.to_string_lossy())));
    }

    pub(super) fn dismiss(&mut self, index: usize) {
        self.warnings.remove(index);
    }

    /// What went wrong at start-up, or with the names, is not put right by the first trace.
    pub(super) fn clear_for_new_trace(&mut self, is_first: bool) {
        self.warnings.retain(|notice| is_first && !notice.is_about_source);
    }
}
