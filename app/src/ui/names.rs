//! The ELF, source and SVD files that the window has loaded.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use eframe::egui::Context;
use swoscope_decoder::firmware::Firmware;

use super::app::App;
use crate::base::jobs::{Job, Runner, take_finished};
use crate::base::text::{counted, sentence};
use crate::session::Applied;
use crate::session::{FileKind, FirmwareFiles};

const REBUILD_CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum NamesMessage {
    Add(PathBuf),
    Reload,
    Forget,
    Loaded(Box<Loaded>),
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Loaded {
    pub(super) files: FirmwareFiles,
    pub(super) firmware: Option<Arc<Firmware>>,
    built: Option<SystemTime>,
    /// The ELF on disk is newer than this.
    pub(super) is_stale: bool,
}

impl Loaded {
    pub(super) fn from(files: FirmwareFiles) -> anyhow::Result<Self> {
        let built = files.built();
        Ok(Self { firmware: files.load()?.map(Arc::new), files, built, is_stale: false })
    }
}

#[derive(Debug, Default)]
pub(super) struct NameFiles {
    pub(super) loaded: Loaded,
    /// What is loaded, and what is on its way.
    wanted: FirmwareFiles,
    /// A trace has been shown with them, so another file should not get them unasked.
    pub(super) are_in_use: bool,
    /// It ends when the ELF has been rebuilt.
    rebuild: Option<Job<()>>,
}

impl NameFiles {
    fn new(loaded: Loaded, runner: &Runner) -> Self {
        let rebuild = loaded.built.map(|built| {
            let files = loaded.files.clone();
            runner.start("watching the ELF", move |worker| {
                // The file is gone for a moment while it is being linked.
                while !worker.is_cancelled() && files.built().is_none_or(|now| now == built) {
                    std::thread::sleep(REBUILD_CHECK_INTERVAL);
                }
            })
        });
        Self { wanted: loaded.files.clone(), loaded, are_in_use: false, rebuild }
    }

    pub(super) fn notice_rebuild(&mut self, ctx: &Context) {
        if take_finished(&mut self.rebuild) == Some(Ok(())) {
            self.loaded.is_stale = true;
            ctx.request_repaint();
        }
    }
}

impl App {
    pub(super) fn apply_names(&mut self, message: NamesMessage) {
        match message {
            NamesMessage::Add(path) => {
                // The reader says what is wrong with a file that is none of the three.
                let kind = FileKind::of(&path).unwrap_or(FileKind::Elf);
                *self.names.wanted.slot(kind) = Some(path);
                self.apply_names(NamesMessage::Reload);
            }
            NamesMessage::Reload => {
                let files = self.names.wanted.clone();
                self.jobs.start("loading names", move || {
                    let loaded = Loaded::from(files)
                        .map(Box::new)
                        .map_err(|error| sentence(&format!("{error:#}")));
                    loaded.map_or_else(NamesMessage::Failed, NamesMessage::Loaded).into()
                });
            }
            NamesMessage::Forget => self.use_names(Loaded::default()),
            // Another file was added while this was being read.
            NamesMessage::Loaded(loaded) if loaded.files != self.names.wanted => {}
            NamesMessage::Loaded(loaded) => {
                let tasks = loaded
                    .firmware
                    .as_ref()
                    .map_or(0, |firmware| firmware.names(&Default::default()).tasks.len());
                if self.shown.is_none() && self.opening.is_none() {
                    self.inform(format!(
                        "Loaded the names of {}. Now connect, or open a trace.",
                        counted(tasks as u64, "task")
                    ));
                }
                self.use_names(*loaded);
            }
            NamesMessage::Failed(problem) => {
                self.names.wanted = self.names.loaded.files.clone();
                self.notify(problem);
            }
        }
    }

    pub(super) fn use_names(&mut self, loaded: Loaded) {
        let firmware = loaded.firmware.clone();
        self.names = NameFiles::new(loaded, &self.runner);
        let Some(open) = self.opening.as_mut().or(self.shown.as_mut()) else { return };
        self.names.are_in_use = open.session.is_capturing();
        if open.session.set_firmware(firmware) == Applied::NeedsReadingAgain {
            let overrides = open.session.overrides();
            self.read_again(overrides);
        }
    }
}
