//! The ELF, source and SVD files that are loaded, and whether the ELF has been rebuilt since.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use swoscope_decoder::firmware::Firmware;

use super::{FileKind, FirmwareFiles};
use crate::base::jobs::{Job, Runner, take_finished};

const REBUILD_CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LoadedFirmware {
    pub(crate) files: FirmwareFiles,
    pub(crate) firmware: Option<Arc<Firmware>>,
    pub(crate) built: Option<SystemTime>,
    /// The ELF on disk is newer than this.
    pub(crate) is_stale: bool,
}

impl LoadedFirmware {
    pub(crate) fn load(files: FirmwareFiles) -> anyhow::Result<Self> {
        let built = files.built();
        Ok(Self { firmware: files.load()?.map(Arc::new), files, built, is_stale: false })
    }
}

/// The firmware that names the tasks of the next trace to be opened.
#[derive(Debug, Default)]
pub(crate) struct CurrentFirmware {
    pub(crate) loaded: LoadedFirmware,
    /// What is loaded, and what is on its way.
    wanted: FirmwareFiles,
    /// A trace has been shown with it, so another file should not get it unasked.
    pub(crate) is_in_use: bool,
    /// It ends when the ELF has been rebuilt.
    rebuild: Option<Job<()>>,
}

impl CurrentFirmware {
    pub(crate) fn new(loaded: LoadedFirmware, runner: &Runner) -> Self {
        let rebuild = loaded.built.map(|built| watch(loaded.files.clone(), built, runner));
        Self { wanted: loaded.files.clone(), loaded, is_in_use: false, rebuild }
    }

    pub(crate) fn wanted(&self) -> &FirmwareFiles {
        &self.wanted
    }

    /// It takes the place of the file of its kind.
    pub(crate) fn want(&mut self, path: PathBuf) {
        // The reader says what is wrong with a file that is none of the three.
        let kind = FileKind::of(&path).unwrap_or(FileKind::Elf);
        *self.wanted.slot(kind) = Some(path);
    }

    /// Gives up the files that are on their way.
    pub(crate) fn keep_loaded(&mut self) {
        self.wanted = self.loaded.files.clone();
    }

    /// Returns whether what is loaded has just become stale.
    pub(crate) fn notice_rebuild(&mut self) -> bool {
        let is_rebuilt = take_finished(&mut self.rebuild) == Some(Ok(()));
        self.loaded.is_stale |= is_rebuilt;
        is_rebuilt
    }
}

fn watch(files: FirmwareFiles, built: SystemTime, runner: &Runner) -> Job<()> {
    runner.start("watching the ELF", move |worker| {
        // The file is gone for a moment while it is being linked.
        while !worker.is_cancelled() && files.built().is_none_or(|now| now == built) {
            std::thread::sleep(REBUILD_CHECK_INTERVAL);
        }
    })
}
