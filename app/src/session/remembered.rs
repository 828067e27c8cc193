//! What the window remembers of each file and each live source. It lies in a folder of its own, so
//! that looking at a trace never writes to it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{FirmwareFiles, Notebook};
use crate::base::files;

/// A file is known again by so much of its start, which stays the same while it grows.
const KNOWN_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remembered {
    pub(crate) notebook: Notebook,
    pub(crate) names: FirmwareFiles,
    /// When their ELF was built.
    pub(crate) built: Option<SystemTime>,
    /// As `record --watch` takes them.
    pub(crate) watches: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Subject {
    File(String),
    /// By its name.
    Source(String),
}

impl Subject {
    pub(crate) fn file(path: &Path) -> Self {
        Self::File(path.canonicalize().unwrap_or(path.into()).to_string_lossy().into())
    }

    /// The length and the checksum of up to `len` bytes from a file's start.
    fn fingerprint(&self, len: usize) -> Option<(usize, u32)> {
        let Self::File(path) = self else { return None };
        let path = Some(Path::new(path)).filter(|path| path.is_file())?;
        files::head(path, len).ok().map(|head| (head.len(), crc32fast::hash(&head)))
    }
}

#[derive(Serialize, Deserialize)]
struct Entry {
    subject: Subject,
    fingerprint: Option<(usize, u32)>,
    remembered: Remembered,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RememberError {
    #[error("the notes in {} cannot be read ({cause}), so they are left out", .path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("cannot keep the notes in {}: {cause}. Save As keeps them in a recording", .path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
}

#[derive(Clone, Debug)]
pub(crate) struct SessionFolder(pub(crate) PathBuf);

impl SessionFolder {
    fn path_of(&self, subject: &Subject) -> PathBuf {
        let (Subject::File(name) | Subject::Source(name)) = subject;
        self.0.join(format!("{:08x}.ron", crc32fast::hash(name.as_bytes())))
    }

    /// `None` also where another trace has taken the file's place. What cannot be read is set aside.
    pub(crate) fn load(&self, subject: &Subject) -> Result<Option<Remembered>, RememberError> {
        let path = self.path_of(subject);
        let Ok(bytes) = std::fs::read(&path) else { return Ok(None) };
        let entry: Entry = ron::from_str(&files::decode(&bytes)).map_err(|cause| {
            let aside = path.with_extension("ron.bad");
            let path = if std::fs::rename(&path, &aside).is_ok() { aside } else { path };
            RememberError::Unreadable { path, cause: cause.to_string() }
        })?;
        let is_same = entry.subject == *subject
            && entry.fingerprint.is_none_or(|known| subject.fingerprint(known.0) == Some(known));
        Ok(is_same.then_some(entry.remembered))
    }

    pub(crate) fn save(
        &self,
        subject: &Subject,
        remembered: &Remembered,
    ) -> Result<(), RememberError> {
        let path = self.path_of(subject);
        let fingerprint = subject.fingerprint(KNOWN_BYTES);
        let entry = Entry { subject: subject.clone(), fingerprint, remembered: remembered.clone() };
        let text = ron::ser::to_string_pretty(&entry, Default::default()).map_err(io::Error::other);
        text.and_then(|text| files::write_whole(&path, &text))
            .map_err(|cause| RememberError::Unwritable { path, cause })
    }

    pub(crate) fn forget(&self, subject: &Subject) {
        // There may be nothing to forget.
        let _ = std::fs::remove_file(self.path_of(subject));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_of_version_1_opens_whole() {
        let text = include_str!("../../tests/fixtures/session-v1.ron");
        let again = ron::to_string(&ron::from_str::<Entry>(text).unwrap()).unwrap();
        let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || ",()".contains(c), "");
        for line in text.lines() {
            assert!(bare(&again).contains(&bare(line)), "{line} in {again}");
        }
    }

    #[test]
    fn one_that_cannot_be_read_is_set_aside() {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, subject) = (SessionFolder(scratch.path().into()), Subject::Source("a".into()));
        std::fs::write(folder.path_of(&subject), "(notes").unwrap();
        assert!(folder.load(&subject).is_err());
        assert_eq!(folder.load(&subject).unwrap(), None);
        assert!(folder.path_of(&subject).with_extension("ron.bad").exists());
    }
}
