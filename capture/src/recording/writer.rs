//! Writes a recording so that whatever part of it reaches the disk can be read.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use super::chunk::{self, Header, Kind};
use super::{Entry, Record};
use crate::shelf::{Shelf, Spot};

/// The most that one damaged chunk can cost.
const LARGEST_BYTES_CHUNK: usize = 32 * 1024;

pub(crate) struct Writer<W> {
    out: W,
    pub(super) offset: u64,
    pub(super) position: u64,
    pub(super) host_time: Duration,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&chunk::file_header())?;
        let offset = chunk::FILE_HEADER_LEN as u64;
        Ok(Self { out, offset, position: 0, host_time: Duration::ZERO })
    }

    /// Where the next entry goes, given that `shelf` is the same file.
    pub(crate) fn spot(&self, shelf: &Arc<Shelf>) -> Spot {
        Spot { shelf: Arc::clone(shelf), offset: self.offset, position: self.position }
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
        self.offset += bytes.len() as u64;
        self.out.write_all(&bytes)
    }
}
