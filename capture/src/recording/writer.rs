//! Writes a recording so that whatever part of it reaches the disk can be read.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::chunk::{self, Header, Kind};
use super::{Entry, Record};
use crate::Error;

/// The most that one damaged chunk can cost.
const LARGEST_BYTES_CHUNK: usize = 32 * 1024;

/// Where a live capture is recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Destination {
    /// The file, which is made once the source has connected.
    pub path: PathBuf,
    /// Whether a file that is already there may be replaced.
    pub replace: bool,
}

impl Destination {
    /// A file that must not exist yet.
    pub fn new(path: PathBuf) -> Self {
        Self { path, replace: false }
    }

    /// Refuses to lose data. An empty file, a pipe or a device holds none.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let holds_data = self.path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > 0);
        if holds_data && !self.replace { Err(Error::Exists { name: self.name() }) } else { Ok(()) }
    }

    pub(crate) fn create(&self) -> Result<File, Error> {
        self.check()?;
        File::create(&self.path).map_err(|cause| Error::Write { name: self.name(), cause })
    }

    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }
}

pub(crate) struct Writer<W> {
    out: W,
    position: u64,
    host_time: Duration,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&chunk::file_header())?;
        Ok(Self { out, position: 0, host_time: Duration::ZERO })
    }

    pub(crate) fn write(&mut self, entry: &Entry) -> io::Result<()> {
        self.host_time = entry.host_time;
        match &entry.record {
            Record::Setup(setup) => {
                let mut setup = setup.clone();
                setup.names.thin();
                let text = ron::to_string(&setup).map_err(io::Error::other)?;
                // Everything after it depends on it, so it is there twice.
                self.chunk(Kind::Setup, text.as_bytes())?;
                self.chunk(Kind::Setup, text.as_bytes())?;
            }
            Record::Bytes(bytes) => {
                return bytes.chunks(LARGEST_BYTES_CHUNK).try_for_each(|part| {
                    self.chunk(Kind::Bytes, part).map(|()| self.position += part.len() as u64)
                });
            }
            Record::Loss(loss) => self.chunk(Kind::Loss(*loss), &[])?,
            Record::Doubtful(loss, bytes) => self.chunk(Kind::Doubtful(*loss), bytes)?,
        }
        self.position += entry.record.advance();
        Ok(())
    }

    pub(crate) fn close(&mut self) -> io::Result<&mut W> {
        self.chunk(Kind::End, &[])?;
        self.out.flush().map(|()| &mut self.out)
    }

    fn chunk(&mut self, kind: Kind, payload: &[u8]) -> io::Result<()> {
        let (position, host_time) = (self.position, self.host_time);
        let (payload_len, payload_crc) = (payload.len(), crc32fast::hash(payload));
        let mut bytes = Header { kind, position, host_time, payload_len, payload_crc }.to_bytes();
        bytes.extend_from_slice(payload);
        self.out.write_all(&bytes)
    }
}
