//! Traces that are read from a file or from standard input: raw bytes, recordings, or other
//! tools' files. It tells them apart by their content, and knows nothing of threads.

mod cut;
mod reader;
mod save;

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

pub use self::cut::{Cutter, Margins};
pub(crate) use self::reader::TraceReader;
pub use self::save::{copy_raw, copy_raw_with, save_as};

/// A trace that already exists.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// A file, recognised by its content.
    File(PathBuf),
    /// Standard input.
    Stdin,
}

impl Input {
    /// What to call it in a message.
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Stdin => "standard input".into(),
        }
    }

    /// Its bytes, and their number if it is a regular file.
    fn open(&self) -> io::Result<(Box<dyn Read>, Option<u64>)> {
        let Self::File(path) = self else { return Ok((Box::new(io::stdin()), None)) };
        let file = File::open(path)?;
        let meta = file.metadata()?;
        let size = meta.is_file().then_some(meta.len());
        Ok((Box::new(file), size))
    }
}
