//! RTIC Scope's `.trace` files: a JSON header that has the `names`, and then JSON records of ITM
//! `packets`. This file splits the one from the others, and knows nothing of what either holds.

mod json;
mod names;
mod packets;

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::rc::Rc;

use serde_json::{Deserializer, Value};
use swoscope_decoder::{Framing, Hz, TransportLoss};

use self::packets::PacketEncoder;
use super::{CountingReader, ImportError, Records};
use crate::recording::Record;
use crate::source::READ_BYTES;
use crate::{Overrides, Setup};

const MAX_OBJECT_BYTES: u64 = 16 << 20;

pub(super) fn is_header(head: &[u8]) -> bool {
    let has = |key: &[u8]| head.windows(key.len()).any(|window| window == key);
    head.trim_ascii_start().starts_with(b"{") && (has(b"\"program_name\":") || has(b"\"maps\":"))
}

/// Fails once too much has been read since its count was cleared.
struct BoundedReader(CountingReader<BufReader<Box<dyn Read>>>);

impl Read for BoundedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.count.get() {
            ..MAX_OBJECT_BYTES => self.0.read(buffer),
            _ => Err(io::Error::other(
                "it has a record of over 16 MiB, which RTIC Scope never writes",
            )),
        }
    }
}

pub(super) fn read(reader: Box<dyn Read>, overrides: &Overrides) -> Result<Records, ImportError> {
    let count = Rc::<Cell<u64>>::default();
    let reader =
        BoundedReader(CountingReader { inner: BufReader::new(reader), count: Rc::clone(&count) });
    let mut objects =
        Deserializer::from_reader(reader).into_iter::<Value>().inspect(move |_| count.set(0));
    let header = objects.next().unwrap_or(Ok(Value::Null)).map_err(|error| {
        ImportError::Problem(format!("its RTIC Scope header is damaged ({error}). Copy it again"))
    })?;
    let is_old = header["maps"].get("hardware").is_none();
    let clock =
        header["tpiu_freq"].as_u64().or(header["freq"].as_u64()).filter(|&hz| hz > 0).map(Hz);
    if header["maps"].is_null() || (clock.is_none() && !is_old) {
        return Err(ImportError::Problem(
            "it has no maps or no tpiu_freq, as RTIC Scope's files do".into(),
        ));
    }
    let first_irq = if is_old { 0 } else { 16 };
    let prescaler = overrides.prescaler.unwrap_or_default().divisor();
    let encoder = PacketEncoder::new(first_irq, clock.unwrap_or(Hz(0)), prescaler);
    let mut setup =
        Setup { clock, names: names::from_header(&header, first_irq), ..Setup::default() };
    setup.source =
        Some(format!("RTIC Scope {}", header["program_name"].as_str().unwrap_or("trace")));
    setup.decoding.framing = Some(Framing::Plain);
    setup.notes.push(
        "This is an RTIC Scope file, which does not say what clocked its timestamps. If the TPIU did, \
         as in its example, time in which the line was idle is missing."
            .into(),
    );

    let waiting = VecDeque::from([Ok(Record::Setup(setup.into()))]);
    Ok(Box::new(ScopeRecords { objects, encoder, waiting, is_over: false }))
}

struct ScopeRecords<I> {
    objects: I,
    encoder: PacketEncoder,
    /// What comes after the bytes that are being gathered.
    waiting: VecDeque<io::Result<Record>>,
    is_over: bool,
}

impl<I: Iterator<Item = serde_json::Result<Value>>> Iterator for ScopeRecords<I> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut bytes = Vec::new();
        while self.waiting.is_empty() && !self.is_over && bytes.len() < READ_BYTES {
            match self.objects.next() {
                Some(Ok(record)) => {
                    if self.encoder.encode(&record, &mut bytes).is_none() {
                        self.waiting.push_back(Ok(Record::Loss(TransportLoss::DamagedFile)));
                    }
                }
                Some(Err(error)) if error.is_eof() || error.is_io() => {
                    self.waiting.push_back(Err(error.into()));
                    self.is_over = true;
                }
                // Nothing marks where the next record starts, so the rest is lost.
                Some(Err(_)) => {
                    self.waiting.push_back(Ok(Record::Loss(TransportLoss::DamagedFile)));
                    self.waiting.push_back(Err(io::ErrorKind::UnexpectedEof.into()));
                    self.is_over = true;
                }
                None => self.is_over = true,
            }
        }
        if bytes.is_empty() { self.waiting.pop_front() } else { Some(Ok(Record::Bytes(bytes))) }
    }
}
