//! Unpacks gzip as it is read.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

use super::Counted;

pub(crate) const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
/// Beyond this much, a file may grow only so many times. Timestamps keep real ones far below that.
const FREE_BYTES: u64 = 256 << 20;
const MOST_GROWTH: u64 = 400;

struct Gunzip {
    decoder: MultiGzDecoder<Counted<Box<dyn Read>>>,
    packed: Rc<Cell<u64>>,
    unpacked: u64,
}

pub(crate) fn gunzip(bytes: Box<dyn Read>) -> Box<dyn Read> {
    let packed = Rc::default();
    let decoder = MultiGzDecoder::new(Counted(bytes, Rc::clone(&packed)));
    Box::new(Gunzip { decoder, packed, unpacked: 0 })
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unpacked > FREE_BYTES.max(self.packed.get() * MOST_GROWTH) {
            return Err(io::Error::other(format!(
                "it unpacks to over {MOST_GROWTH} times its size. If it really is a trace, unpack it with gzip first"
            )));
        }
        let len = self.decoder.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
                io::Error::other(format!("its gzip data is damaged ({error}). Copy it again"))
            }
            _ => error,
        })?;
        self.unpacked += len as u64;
        Ok(len)
    }
}
