//! Limits what a live source has sent and the recorder or the decoder has yet to take.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use crate::recording::{Entry, Record};

/// It is over two minutes of a full 2 Mbaud link, and 13 s at 24 Mbaud.
pub(crate) const MAX_BACKLOG_BYTES: usize = 32 << 20;
/// About what an entry and its places in two queues take beside its bytes.
const ENTRY_BYTES: usize = 256;

/// An entry is gone once both have let go of it.
#[derive(Debug, Default)]
pub(super) struct Backlog {
    entries: VecDeque<(Weak<Entry>, usize)>,
    bytes: usize,
    is_full: bool,
}

impl Backlog {
    pub(super) fn add(&mut self, entry: &Arc<Entry>) {
        let bytes = ENTRY_BYTES
            + match &entry.record {
                Record::Log(read) => read.bytes.len(),
                other => other.bytes().len(),
            };
        self.entries.push_back((Arc::downgrade(entry), bytes));
        self.bytes += bytes;
    }

    /// Once it is, it stays so until half has been taken, so that what follows is a long stretch.
    pub(super) fn is_full(&mut self) -> bool {
        while let Some((_, bytes)) =
            self.entries.pop_front_if(|(entry, _)| entry.strong_count() == 0)
        {
            self.bytes -= bytes;
        }
        self.is_full =
            self.bytes >= if self.is_full { MAX_BACKLOG_BYTES / 2 } else { MAX_BACKLOG_BYTES };
        self.is_full
    }
}
