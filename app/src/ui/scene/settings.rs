//! What the window remembers between runs. These types are the format of the settings file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use swoscope_capture::Change;
use swoscope_decoder::Hz;

use crate::base::text::escape_controls;

const VERSION: u32 = 1;
const MAX_RECENT_FILES: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ThemeChoice {
    #[default]
    Dark,
    Light,
    System,
}

impl ThemeChoice {
    pub(crate) const ALL: [(Self, &str); 3] =
        [(Self::Dark, "Dark"), (Self::Light, "Light"), (Self::System, "As the system")];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RecentFile {
    pub(crate) path: PathBuf,
    /// The clock that the user gave it.
    #[serde(default)]
    pub(crate) clock: Option<Hz>,
}

impl RecentFile {
    pub(crate) fn name(&self) -> String {
        escape_controls(&self.path.file_name().unwrap_or_default().to_string_lossy())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    version: u32,
    pub(crate) theme: ThemeChoice,
    /// Show cycles even when the clock is known.
    pub(crate) prefer_cycles: bool,
    /// Newest first.
    pub(crate) recent: Vec<RecentFile>,
    /// The TCP address and the serial port that were last used.
    pub(crate) address: String,
    pub(crate) device: String,
    /// The serial adapter that receives for a probe, if any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) adapter: String,
    /// The changes not to make to a chip.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) leave: BTreeSet<Change>,
    /// The most memory to use.
    pub(crate) memory_bytes: u64,
    /// The command that opens a source file, with `{file}` and `{line}` in it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) editor: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION,
            theme: ThemeChoice::default(),
            prefer_cycles: false,
            recent: Vec::new(),
            address: String::new(),
            device: String::new(),
            adapter: String::new(),
            leave: BTreeSet::new(),
            memory_bytes: 2_000_000_000,
            editor: String::new(),
        }
    }
}

impl Settings {
    pub(crate) fn clock_for(&self, path: &Path) -> Option<Hz> {
        self.recent.iter().find(|recent| recent.path == path)?.clock.filter(|clock| clock.0 > 0)
    }

    pub(crate) fn remember(&mut self, path: &Path, clock: Option<Hz>) {
        // RON has no way to write a path that is not Unicode.
        if path.to_str().is_some() {
            self.recent.retain(|recent| recent.path != path);
            self.recent.insert(0, RecentFile { path: path.into(), clock });
            self.recent.truncate(MAX_RECENT_FILES);
        }
    }
}
