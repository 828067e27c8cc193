//! The ELF, source and SVD files that the window has loaded.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use eframe::egui::Context;
use swoscope_decoder::firmware::Firmware;

use super::app::App;
use super::message::Message;
use crate::firmware::{FileKind, FirmwareFiles};
use crate::text::{counted, sentence};

const REBUILD_CHECK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum NamesMessage {
    Add(PathBuf),
    Reload,
    Forget,
    Loaded(Box<Loaded>),
    Failed(String),
    Rebuilt,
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
}

impl App {
    pub(super) fn apply_names(&mut self, ctx: &Context, message: NamesMessage) {
        match message {
            NamesMessage::Add(path) => {
                // The reader says what is wrong with a file that is none of the three.
                let kind = FileKind::of(&path).unwrap_or(FileKind::Elf);
                *self.names.wanted.slot(kind) = Some(path);
                self.apply_names(ctx, NamesMessage::Reload);
            }
            NamesMessage::Reload => {
                let files = self.names.wanted.clone();
                self.jobs.spawn(ctx, move || {
                    let loaded = Loaded::from(files)
                        .map(Box::new)
                        .map_err(|error| sentence(&format!("{error:#}")));
                    Some(loaded.map_or_else(NamesMessage::Failed, NamesMessage::Loaded).into())
                });
            }
            NamesMessage::Forget => self.use_names(ctx, Loaded::default()),
            // Another file was added while this was being read.
            NamesMessage::Loaded(loaded) if loaded.files != self.names.wanted => {}
            NamesMessage::Loaded(loaded) => {
                let tasks = loaded
                    .firmware
                    .as_ref()
                    .map_or(0, |firmware| firmware.names(&Default::default()).tasks.len());
                if self.session.is_none() && self.opening.is_none() {
                    self.inform(format!(
                        "Loaded the names of {}. Now connect, or open a trace.",
                        counted(tasks as u64, "task")
                    ));
                }
                self.use_names(ctx, *loaded);
            }
            NamesMessage::Failed(problem) => {
                self.names.wanted = self.names.loaded.files.clone();
                self.notify(problem);
            }
            NamesMessage::Rebuilt => {
                self.names.loaded.is_stale =
                    self.names.loaded.files.built() != self.names.loaded.built
            }
        }
    }

    pub(super) fn use_names(&mut self, ctx: &Context, loaded: Loaded) {
        self.watch_for_rebuild(ctx, &loaded);
        let firmware = loaded.firmware.clone();
        self.names = NameFiles { wanted: loaded.files.clone(), loaded, are_in_use: false };
        let Some(session) = self.opening.as_ref().or(self.session.as_ref()) else { return };
        let mut overrides = session.overrides();
        if session.is_live() && !session.trace().is_finished {
            session.control.set_firmware(firmware);
            self.names.are_in_use = true;
        } else if session.path.is_some() {
            // Marks mean something else now.
            self.read_again(ctx, overrides);
        } else {
            // Standard input is not read again, so only the labels change.
            overrides.firmware = firmware;
            let mut trace = session.trace();
            let mut setup = trace.setup.clone();
            overrides.apply(&mut setup);
            trace.describe(setup);
        }
    }

    fn watch_for_rebuild(&self, ctx: &Context, loaded: &Loaded) {
        let Some(firmware) = loaded.firmware.as_ref().filter(|_| loaded.built.is_some()) else {
            return;
        };
        let (alive, files, built) = (Arc::downgrade(firmware), loaded.files.clone(), loaded.built);
        self.jobs.spawn(ctx, move || {
            while Weak::strong_count(&alive) > 0 {
                std::thread::sleep(REBUILD_CHECK_INTERVAL);
                // The file is gone for a moment while it is being linked.
                if files.built().is_some_and(|now| Some(now) != built) {
                    return Some(Message::Names(NamesMessage::Rebuilt));
                }
            }
            None
        });
    }
}
