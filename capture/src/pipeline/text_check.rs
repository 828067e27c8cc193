//! Refuses a source that sends text, as a server does whose port has been decoded already.

use swoscope_decoder::{Options, Protocol};

use crate::Error;
use crate::source::sniff;

/// As many bytes as a file is judged by.
const HEAD_BYTES: usize = 1024;
/// Fewer bytes than this can be printable by chance.
const MIN_HEAD_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct TextCheck {
    /// The first bytes, until they have been judged.
    head: Option<Vec<u8>>,
}

impl TextCheck {
    /// Bytes whose protocol is stated are not checked.
    pub(super) fn new(options: &Options) -> Self {
        let is_stated = options.framing.is_some() || options.protocol() != Protocol::Itm;
        Self { head: (!is_stated).then(Vec::new) }
    }

    pub(super) fn take(&mut self, bytes: &[u8], name: &str) -> Result<(), Error> {
        let Some(head) = &mut self.head else { return Ok(()) };
        head.extend(bytes.iter().take(HEAD_BYTES - head.len()));
        if head.len() < HEAD_BYTES { Ok(()) } else { self.finish(name) }
    }

    pub(super) fn finish(&mut self, name: &str) -> Result<(), Error> {
        let Some(head) = self.head.take() else { return Ok(()) };
        // A stream can start on the second byte of a packet.
        if head.len() < MIN_HEAD_BYTES || !sniff::is_text(&head) || !sniff::is_text(&head[1..]) {
            return Ok(());
        }
        let cure = "It may have been decoded already. Capture the raw bytes from the SWO pin";
        Err(Error::NotATrace { name: name.into(), what: "text", cure })
    }
}
