//! Reads and writes the settings, as RON.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::base::files;
use crate::ui::scene::Settings;

#[derive(Debug, thiserror::Error)]
pub(super) enum SettingsError {
    #[error("Cannot read {}: {error}", .path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    /// `path` is where the file is now.
    #[error("The settings in {} are not valid ({error}), so the defaults apply.", .path.display())]
    Invalid { path: PathBuf, error: Box<ron::error::SpannedError> },
    #[error("Cannot save the settings to {}: {error}", .path.display())]
    Unwritable { path: PathBuf, error: io::Error },
}

/// Where the settings live. On a system with no such place they last for one run.
#[derive(Debug)]
pub(super) struct SettingsFile(pub(super) Option<PathBuf>);

impl SettingsFile {
    /// A file that does not parse is set aside rather than overwritten, and the error says so.
    pub(super) fn load(&self) -> Result<Settings, SettingsError> {
        let Some(path) = &self.0 else { return Ok(Settings::default()) };
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Settings::default()),
            Err(error) => return Err(SettingsError::Unreadable { path: path.clone(), error }),
        };
        ron::from_str(&files::decode(&bytes)).map_err(|error| {
            let aside = path.with_extension("ron.bad");
            let path = if fs::rename(path, &aside).is_ok() { aside } else { path.clone() };
            SettingsError::Invalid { path, error: Box::new(error) }
        })
    }

    pub(super) fn save(&self, settings: &Settings) -> Result<(), SettingsError> {
        let Some(path) = &self.0 else { return Ok(()) };
        write(settings, path)
            .map_err(|error| SettingsError::Unwritable { path: path.clone(), error })
    }
}

fn write(settings: &Settings, path: &Path) -> io::Result<()> {
    let text =
        ron::ser::to_string_pretty(settings, Default::default()).map_err(io::Error::other)?;
    files::write_whole(path, &text)
}

#[cfg(test)]
mod tests {
    use swoscope_decoder::Hz;

    use super::*;
    use crate::ui::scene::ThemeChoice;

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
        assert!(file.load().unwrap_err().to_string().contains("settings.ron.bad"));
        assert_eq!(
            fs::read_to_string(folder.path().join("settings.ron.bad")).unwrap(),
            "(theme: Purple"
        );
        assert_eq!(file.load().unwrap(), Settings::default());
    }
}
