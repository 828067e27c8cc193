//! An async task whose executor keeps a flag for it, set at each wake and cleared for each poll.

use super::control_block::{Memory, word_at};
use super::{Meaning, Sensor, plus};
use crate::Address;

/// An async task that can be followed without marks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AsyncTask {
    /// Its name in the source.
    pub name: String,
    pub(super) storage: Storage,
    /// Of its handle in that storage, and of its flag from its handle.
    pub(super) offset: u32,
    pub(super) flag: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    At(Address),
    /// Where this word points to, once the firmware has started.
    Behind(Address),
}

impl AsyncTask {
    /// One that is at `handle`, with its flag so many bytes into it.
    pub fn new(name: impl Into<String>, handle: Address, flag: u32) -> Self {
        Self { name: name.into(), storage: Storage::At(handle), offset: 0, flag }
    }

    /// Where it is. `None` while the firmware has not made room for it.
    pub fn handle(&self, memory: &mut impl Memory) -> Option<Address> {
        let start = match self.storage {
            Storage::At(start) => start,
            Storage::Behind(pointer) => {
                let start = Address(word_at(pointer, memory).filter(|&start| start != 0)?);
                memory.bytes(start, 1).map(|_| start)?
            }
        };
        Some(plus(start, self.offset))
    }

    /// Its flag, given where it is.
    pub fn sensor(&self, handle: Address) -> Sensor {
        Sensor::new(plus(handle, self.flag), 1, Meaning::Pending { task: self.name.clone() })
    }
}
