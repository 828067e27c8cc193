//! How the [`App`] keeps what the user has made of a trace, and brings that back.

use std::time::Duration;

use eframe::egui::Context;
use swoscope_capture::{Input, Overrides, Source};

use super::App;
use super::open_trace::OpenTrace;
use crate::base::text::sentence;
use crate::session::{
    FirmwareFiles, LoadedFirmware, Notebook, Remembered, Subject, TraceOrigin, watch_spec,
};

/// A crash costs no more than this of notes. The view alone is kept only on closing.
const SAVE_SECONDS: f64 = 1.0;

fn subject_of(origin: &TraceOrigin) -> Option<Subject> {
    match origin {
        TraceOrigin::Saved(Input::File(path)) => Some(Subject::file(path)),
        TraceOrigin::Saved(_) => None,
        TraceOrigin::Live(Source::Probe(options)) if let Some(selector) = &options.selector => {
            Some(Subject::Source(selector.clone()))
        }
        TraceOrigin::Live(source) => Some(Subject::Source(source.name())),
    }
}

/// What does not depend on one capture's clock.
fn timeless(remembered: &Remembered) -> Remembered {
    let mut notebook = Notebook::default();
    notebook.tracks.clone_from(&remembered.notebook.tracks);
    notebook.budgets.clone_from(&remembered.notebook.budgets);
    Remembered { notebook, ..remembered.clone() }
}

impl App {
    /// Opens a file or connects to a source, as it was left.
    pub(super) fn resume(&mut self, origin: TraceOrigin, overrides: Overrides) {
        self.remember();
        let found = subject_of(&origin)
            .zip(self.host.sessions.as_ref())
            .map(|(subject, folder)| folder.load(&subject));
        let remembered = match found {
            Some(Err(error)) => {
                self.notices.warn(sentence(&error.to_string()));
                None
            }
            found => found.and_then(Result::ok).flatten(),
        };
        self.drop_names_of_another(&origin);
        if let Some(Remembered { names, built, .. }) = &remembered
            && *self.names.wanted() == FirmwareFiles::default()
            // A board has been flashed with the latest build, and a file was made with its own.
            && (matches!(origin, TraceOrigin::Live(_)) || names.built() == *built)
            && let Ok(loaded) = LoadedFirmware::load(names.clone())
        {
            self.set_names(loaded);
        }
        self.open(origin, overrides);
        if let Some(opening) = &mut self.opening {
            opening.to_restore = Some(remembered);
        }
    }

    /// To be called once a trace that has been resumed has begun.
    pub(super) fn restore(&mut self, open: &mut OpenTrace) {
        let Some(remembered) = open.to_restore.take() else { return };
        let setup = open.trace().setup.clone();
        let Remembered { notebook, watches, names, .. } = remembered.unwrap_or_else(|| {
            let notebook = Notebook::of(&setup)
                .inspect_err(|error| self.notices.warn(sentence(&error.to_string())));
            Remembered { notebook: notebook.unwrap_or_default(), ..Remembered::default() }
        });
        if names.elf.is_some() && setup.names.tasks.is_empty() {
            self.notices.warn(
                "The ELF that named this trace has been rebuilt or moved, so it is not loaded."
                    .into(),
            );
        }
        let budgets = notebook.parsed_budgets();
        if !std::mem::take(&mut self.budgets.is_for_next_trace) && !budgets.list.is_empty() {
            self.budgets.budgets = budgets;
        }
        let mut instruments = setup.instruments.clone();
        if open.session.is_live() && instruments.watches.is_empty() {
            instruments.watches.extend(
                watches.iter().filter_map(|text| watch_spec::parse(text, &setup.names).ok()),
            );
            if instruments != setup.instruments {
                open.session.control.set_instruments(instruments);
            }
        }
        open.view.restore(notebook);
        open.kept = Some(self.remembered(open));
    }

    pub(super) fn notebook(&self, open: &OpenTrace) -> Notebook {
        let trace = open.trace();
        let mut notebook = open.view.notebook(trace.timeline());
        notebook.set_budgets(&self.budgets.budgets);
        if trace.trigger_stop.policy.rolling != Default::default() {
            notebook.end = Some(trace.timeline().extent.end);
        }
        notebook
    }

    fn remembered(&self, open: &OpenTrace) -> Remembered {
        let watches = open.trace().setup.instruments.watches.iter().map(watch_spec::text).collect();
        Remembered {
            notebook: self.notebook(open),
            names: open.names.clone(),
            built: open.built,
            watches,
        }
    }

    /// Keeps all that has changed.
    pub(super) fn remember(&mut self) {
        if self.is_for_a_picture {
            return;
        }
        let (Some(shown), Some(folder)) = (&self.shown, &self.host.sessions) else { return };
        let remembered = self.remembered(shown);
        let has_names = remembered.names != FirmwareFiles::default();

        if shown.kept.as_ref() == Some(&remembered) && !has_names {
            return;
        }
        let of_file =
            shown.session.path.as_deref().map(|path| (Subject::file(path), remembered.clone()));
        let source = if shown.session.is_live() { subject_of(&shown.session.origin) } else { None };
        let of_source = source.map(|source| (source, timeless(&remembered)));
        for (subject, remembered) in of_file.into_iter().chain(of_source) {
            if let Err(error) = folder.save(&subject, &remembered) {
                self.notices.warn(sentence(&error.to_string()));
            }
        }
        if let Some(shown) = &mut self.shown {
            shown.kept = Some(remembered);
        }
    }

    /// To be called at the end of each frame. `has_changed` says whether anything may have.
    pub(super) fn remember_soon(&mut self, ctx: &Context, has_changed: bool) {
        let now = ctx.input(|input| input.time);
        if has_changed {
            self.remember_at.get_or_insert(now + SAVE_SECONDS);
        }
        match self.remember_at {
            Some(due) if now < due => ctx.request_repaint_after(Duration::from_secs_f64(due - now)),
            Some(_) => {
                self.remember_at = None;
                let Some(shown) = &self.shown else { return };
                let essence = |remembered: &Remembered| {
                    (timeless(remembered), remembered.notebook.notes.clone())
                };
                if shown.kept.as_ref().map(essence) != Some(essence(&self.remembered(shown))) {
                    self.remember();
                }
            }
            None => {}
        }
    }
}

impl Drop for App {
    fn drop(&mut self) {
        // A recording that rolls gets its last form as it is closed.
        if let Some(shown) = &mut self.shown {
            shown.session.finish();
        }
        self.remember();
    }
}
