//! Reading the files that people write, and telling files apart.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// A text file as editors save it: UTF-8 or UTF-16, with or without a byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// At most `len` bytes from the start of a file.
pub(crate) fn head(path: &Path, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a text file that a person wrote, and so is not huge.
pub(crate) fn read_small(path: &Path) -> io::Result<String> {
    const LARGEST_BYTES: usize = 1 << 20;
    let bytes = head(path, LARGEST_BYTES)?;
    if bytes.len() == LARGEST_BYTES {
        return Err(io::Error::other("it is 1 MiB or more, so it cannot be the right file"));
    }
    Ok(decode(&bytes))
}

/// Whether two paths lead to one file that exists.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// Writes a file of our own, and its folder. A crash leaves the old file or the new one, never half of one.
pub(crate) fn write_whole(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let draft = path.with_added_extension("new");
    std::fs::write(&draft, text)?;
    std::fs::rename(&draft, path)
}
