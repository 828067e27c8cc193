//! What the window remembers between runs, as RON.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use swoscope_decoder::Hz;

const VERSION: u32 = 1;
const MAX_RECENT_FILES: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ThemeChoice {
    #[default]
    Dark,
    Light,
    System,
}

impl ThemeChoice {
    pub(super) const ALL: [(Self, &str); 3] =
        [(Self::Dark, "Dark"), (Self::Light, "Light"), (Self::System, "As the system")];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct RecentFile {
    pub(super) path: PathBuf,
    /// The clock that the user gave it.
    #[serde(default)]
    pub(super) clock: Option<Hz>,
}

impl RecentFile {
    pub(super) fn name(&self) -> String {
        crate::base::text::escape_controls(
            &self.path.file_name().unwrap_or_default().to_string_lossy(),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    version: u32,
    pub(super) theme: ThemeChoice,
    /// Show cycles even when the clock is known.
    pub(super) prefer_cycles: bool,
    /// Newest first.
    pub(super) recent: Vec<RecentFile>,
    /// The TCP address and the serial port that were last used.
    pub(super) address: String,
    pub(super) device: String,
    /// The most memory to use.
    pub(super) memory_bytes: u64,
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
            memory_bytes: 2_000_000_000,
        }
    }
}

impl Settings {
    pub(super) fn clock_for(&self, path: &Path) -> Option<Hz> {
        self.recent.iter().find(|recent| recent.path == path)?.clock.filter(|clock| clock.0 > 0)
    }

    pub(super) fn remember(&mut self, path: &Path, clock: Option<Hz>) {
        // RON has no way to write a path that is not Unicode.
        if path.to_str().is_some() {
            self.recent.retain(|recent| recent.path != path);
            self.recent.insert(0, RecentFile { path: path.into(), clock });
            self.recent.truncate(MAX_RECENT_FILES);
        }
    }
}

/// Where the settings live. On a system with no such place they last for one run.
#[derive(Debug)]
pub(super) struct SettingsFile(pub(super) Option<PathBuf>);

impl SettingsFile {
    pub(super) fn of_user() -> Self {
        Self(dirs::config_dir().map(|folder| folder.join("swoscope").join("settings.ron")))
    }

    /// A file that does not parse is set aside rather than overwritten, and the error says so.
    pub(super) fn load(&self) -> Result<Settings, String> {
        let Some(path) = &self.0 else { return Ok(Settings::default()) };
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Settings::default()),
            result => result.map_err(|error| format!("Cannot read {}: {error}", path.display()))?,
        };
        ron::from_str(&crate::base::files::decode(&bytes)).map_err(|error| {
            let aside = path.with_extension("ron.bad");
            let kept = if fs::rename(path, &aside).is_ok() { &aside } else { path };
            format!(
                "The settings in {} are not valid ({error}), so the defaults apply.",
                kept.display()
            )
        })
    }

    pub(super) fn save(&self, settings: &Settings) -> Result<(), String> {
        let Some(path) = &self.0 else { return Ok(()) };
        let write = || {
            let text = ron::ser::to_string_pretty(settings, Default::default())
                .map_err(io::Error::other)?;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            // Renaming means that a crash leaves the old file or the new one, never half of one.
            let draft = path.with_extension("ron.new");
            fs::write(&draft, text).and_then(|()| fs::rename(&draft, path))
        };
        write().map_err(|error: io::Error| {
            format!("Cannot save the settings to {}: {error}", path.display())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_whole() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/settings-v1.ron");
        let settings: Settings = ron::from_str(&fs::read_to_string(path).unwrap()).unwrap();
        assert_eq!((settings.theme, settings.prefer_cycles), (ThemeChoice::Light, true));
        assert_eq!(settings.clock_for(Path::new("/traces/motor.bin")), Some(Hz(84_000_000)));
    }

    #[test]
    fn a_corrupt_file_is_kept_and_reported() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings.ron");
        fs::write(&path, "(theme: Purple").unwrap();
        let file = SettingsFile(Some(path));
        assert!(file.load().unwrap_err().contains("settings.ron.bad"));
        assert_eq!(
            fs::read_to_string(folder.path().join("settings.ron.bad")).unwrap(),
            "(theme: Purple"
        );
        assert_eq!(file.load(), Ok(Settings::default()));
    }
}
