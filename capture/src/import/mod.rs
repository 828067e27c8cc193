//! Files that other tools wrote, turned into the records that a live source would have made.

mod gzip;
mod scope;
mod sigrok;
mod text;
mod uart;

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

pub(crate) use self::gzip::{GZIP_MAGIC, gunzip};
use crate::file::READ_BYTES;
use crate::recording::Record;
use crate::{Error, Overrides, Setup, sniff};

/// A file's records, of which the first is a set-up. An error of kind `UnexpectedEof` means that
/// the file was cut off there.
pub(crate) type Records = Box<dyn Iterator<Item = io::Result<Record>>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    RticScope,
    Sigrok,
    Text,
}

impl Format {
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        if scope::starts(head) {
            Some(Self::RticScope)
        } else if head.starts_with(b"PK\x03\x04") {
            Some(Self::Sigrok)
        } else {
            sniff::is_text(head).then_some(Self::Text)
        }
    }

    pub(crate) fn read(
        self,
        bytes: Box<dyn Read>,
        name: &str,
        overrides: &Overrides,
    ) -> Result<Records, Error> {
        let records = match self {
            Self::RticScope => scope::read(bytes, overrides),
            Self::Sigrok => {
                sigrok::read(bytes, overrides).map(|(setup, bytes)| whole(setup, bytes))
            }
            Self::Text => text::read(bytes).map(|bytes| whole(Setup::default(), bytes)),
        };
        let name = name.into();
        records.map_err(|refusal| match refusal {
            Refusal::Unreadable(cause) => Error::Read { name, cause },
            Refusal::Other(what, cure) => Error::NotATrace { name, what, cure },
            Refusal::Problem(problem) => Error::Import { name, problem },
            Refusal::Channels(channels) => Error::WhichChannel { name, channels },
        })
    }
}

#[derive(Debug)]
enum Refusal {
    Unreadable(io::Error),
    /// What it is instead of a trace, and what to do.
    Other(&'static str, &'static str),
    Problem(String),
    Channels(Vec<String>),
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        Self::Unreadable(cause)
    }
}

fn whole(setup: Setup, bytes: Vec<u8>) -> Records {
    let part =
        move |at: usize| Some(Record::Bytes(bytes.get(at..)?.chunks(READ_BYTES).next()?.into()));
    let parts = (0..).step_by(READ_BYTES).map_while(part);
    Box::new(std::iter::once(Record::Setup(setup.into())).chain(parts).map(Ok))
}

/// Counts what is read through it, for somebody who has given the reader away.
struct Counted<R>(R, Rc<Cell<u64>>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| self.1.set(self.1.get() + len as u64))
    }
}
