//! Applies the messages about the ELF, source and SVD files that name the tasks.

use crate::base::text::{counted, sentence};
use crate::session::{Applied, CurrentFirmware, LoadedFirmware};
use crate::ui::app::App;
use crate::ui::scene::NamesMessage;

impl App {
    pub(super) fn apply_names(&mut self, message: NamesMessage) {
        match message {
            NamesMessage::Add(path) => {
                self.names.want(path);
                self.load_names();
            }
            NamesMessage::Reload => self.load_names(),
            NamesMessage::Forget => self.use_names(LoadedFirmware::default()),
            // Another file was added while this was being read.
            NamesMessage::Loaded(loaded) if loaded.files != *self.names.wanted() => {}
            NamesMessage::Loaded(loaded) => {
                if self.open_traces().next().is_none() {
                    self.notices.inform(what_next(&loaded));
                }
                self.use_names(*loaded);
            }
            NamesMessage::Failed(problem) => {
                self.names.keep_loaded();
                self.notices.warn(problem);
            }
        }
    }

    fn load_names(&mut self) {
        let files = self.names.wanted().clone();
        self.jobs.start("loading names", move || match LoadedFirmware::load(files) {
            Ok(loaded) => NamesMessage::Loaded(Box::new(loaded)).into(),
            Err(error) => NamesMessage::Failed(sentence(&format!("{error:#}"))).into(),
        });
    }

    /// For the next trace to be opened.
    pub(in crate::ui::app) fn set_names(&mut self, loaded: LoadedFirmware) {
        self.names = CurrentFirmware::new(loaded, &self.runner);
    }

    pub(in crate::ui::app) fn use_names(&mut self, loaded: LoadedFirmware) {
        let firmware = loaded.firmware.clone();
        self.set_names(loaded);
        let Some(open) = self.opening.as_mut().or(self.shown.as_mut()) else { return };
        open.names = self.names.loaded.files.to_remember();
        open.built = self.names.loaded.built;
        self.names.is_in_use = open.session.is_capturing();
        if open.session.set_firmware(firmware) == Applied::NeedsReadingAgain {
            let overrides = open.session.overrides();
            self.read_again(overrides);
        }
    }
}

/// For names that have come before any trace.
fn what_next(loaded: &LoadedFirmware) -> String {
    let firmware = loaded.firmware.as_ref();
    let count = firmware.map_or(0, |firmware| firmware.names(&Default::default()).tasks.len());
    let tasks = counted(count as u64, "task");
    format!("Loaded the names of {tasks}. Now connect, or open a trace.")
}
