//! Unpacks gzip as it is read.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

use super::CountingReader;

pub(crate) const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
/// Beyond this much, a file may grow only so many times. Timestamps keep real ones far below that.
const FREE_BYTES: u64 = 256 << 20;
const MAX_GROWTH: u64 = 400;

struct Gunzip {
    decoder: MultiGzDecoder<CountingReader<Box<dyn Read>>>,
    packed: Rc<Cell<u64>>,
    unpacked: u64,
    free_bytes: u64,
}

pub(crate) fn gunzip(bytes: Box<dyn Read>) -> Box<dyn Read> {
    Box::new(Gunzip::new(bytes, FREE_BYTES))
}

impl Gunzip {
    fn new(bytes: Box<dyn Read>, free_bytes: u64) -> Self {
        let packed = Rc::default();
        let decoder =
            MultiGzDecoder::new(CountingReader { inner: bytes, count: Rc::clone(&packed) });
        Self { decoder, packed, unpacked: 0, free_bytes }
    }
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unpacked > self.free_bytes.max(self.packed.get() * MAX_GROWTH) {
            return Err(io::Error::other(format!(
                "it unpacks to over {MAX_GROWTH} times its size. If it really is a trace, unpack it with gzip first"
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

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn only_what_is_both_large_and_grows_a_lot_is_refused() {
        let unpack = |bytes: &[u8], free_bytes| {
            let mut packed = Vec::new();
            GzEncoder::new(bytes, Compression::default()).read_to_end(&mut packed).unwrap();
            io::copy(
                &mut Gunzip::new(Box::new(io::Cursor::new(packed)), free_bytes),
                &mut io::sink(),
            )
        };
        let mut bytes = vec![1; 1 << 20];
        let mut rng = fastrand::Rng::with_seed(1);
        assert_eq!(unpack(&bytes, 1 << 20).unwrap(), 1 << 20);
        assert!(unpack(&bytes, 1 << 16).unwrap_err().to_string().contains("over 400 times"));
        for byte in bytes.iter_mut().step_by(100) {
            *byte = rng.u8(..);
        }
        assert_eq!(unpack(&bytes, 1 << 16).unwrap(), 1 << 20);
    }
}
