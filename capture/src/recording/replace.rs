//! Puts a finished draft in the place of a file that may be open.

use std::path::Path;
use std::{fs, io};

/// Some of Windows' file systems let an open file be renamed, but not be renamed over.
pub(crate) fn replace(draft: &Path, path: &Path) -> io::Result<()> {
    match fs::rename(draft, path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && path.is_file() => {
            let aside = draft.with_added_extension("replaced");
            fs::rename(path, &aside)?;
            if let Err(error) = fs::rename(draft, path) {
                // If this fails too, the old file is still there under its other name.
                let _ = fs::rename(&aside, path);
                return Err(error);
            }
            fs::remove_file(aside)
        }
        result => result,
    }
}
