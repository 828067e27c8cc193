//! Traces that are read from a file or from standard input: raw bytes, recordings, or other
//! tools' files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::Sender;

use crate::import::{self, Format, Records};
use crate::pipeline::Pipeline;
use crate::recording::{self, Entry, Record, Writer};
use crate::shelf::{Appender, Shelf, Spot};
use crate::{Control, Error, Overrides, Progress, Update, sniff};

/// Small enough that a batch's events stay in the processor's cache.
pub(crate) const READ_BYTES: usize = 32 * 1024;
const SNIFF_BYTES: usize = 1024;
const MOST_GZIP_LAYERS: usize = 2;
/// A device such as /dev/zero never ends, so it is given up after this much of the same byte.
const MOST_BLANK_BYTES: u64 = 1 << 24;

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

    fn open(&self) -> io::Result<(Box<dyn Read>, Option<u64>)> {
        let Self::File(path) = self else { return Ok((Box::new(io::stdin()), None)) };
        let file = File::open(path)?;
        let size = Some(file.metadata()?).filter(|meta| meta.is_file()).map(|meta| meta.len());
        Ok((Box::new(file), size))
    }
}

enum Content {
    /// `blank` is the byte that all of it has been so far, as on a dead line.
    Raw {
        bytes: Box<dyn Read>,
        blank: Option<u8>,
    },
    Recording(recording::Reader<Box<dyn Read>>),
    Imported(Records),
}

/// Any existing trace, as the records that a live source would have made.
struct Reader {
    name: String,
    content: Content,
    progress: Progress,
    is_cut_short: bool,
}
impl Reader {
    fn open(input: &Input, overrides: &Overrides) -> Result<Self, Error> {
        let name = input.name();
        let unreadable = |cause| Error::Read { name: input.name(), cause };
        let (bytes, mut total_bytes) = input.open().map_err(unreadable)?;
        // A recording that has lost its start is known by a later chunk, which a pipe may never send.
        let wanted = if total_bytes.is_some() { 2 * READ_BYTES } else { SNIFF_BYTES };
        let (mut head, mut bytes) = peek(bytes, wanted).map_err(unreadable)?;
        for _ in 0..MOST_GZIP_LAYERS {
            if head.starts_with(import::GZIP_MAGIC) {
                (head, bytes) = peek(import::gunzip(bytes), wanted).map_err(unreadable)?;
                total_bytes = None;
            }
        }
        let Some(&first_byte) = head.first() else { return Err(Error::Empty { name }) };
        let sniffed = &head[..head.len().min(SNIFF_BYTES)];
        let content = if recording::is_recording(&head, &name)? {
            Content::Recording(recording::Reader::new(bytes))
        } else if let Some((what, cure)) = sniff::other_format(sniffed) {
            return Err(Error::NotATrace { name, what, cure });
        } else if let Some(format) = Format::of(sniffed) {
            total_bytes = None;
            Content::Imported(format.read(bytes, &name, overrides)?)
        } else {
            Content::Raw {
                bytes,
                blank: Some(first_byte).filter(|byte| matches!(byte, 0x00 | 0xff)),
            }
        };
        let progress = Progress { done_bytes: 0, total_bytes };
        Ok(Self { name, content, progress, is_cut_short: false })
    }

    /// What came before a cut is kept.
    fn next(&mut self) -> Result<Option<Entry>, Error> {
        match self.next_or_cut() {
            Err(Error::Read { cause, .. }) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                self.is_cut_short = true;
                Ok(None)
            }
            next => next,
        }
    }

    fn next_or_cut(&mut self) -> Result<Option<Entry>, Error> {
        let unreadable = |cause| Error::Read { name: self.name.clone(), cause };
        match &mut self.content {
            Content::Recording(reader) => {
                let entry = reader.next().map_err(unreadable)?;
                self.progress.done_bytes = reader.bytes_read();
                self.is_cut_short = entry.is_none() && !reader.is_closed();
                Ok(entry)
            }
            Content::Imported(records) => {
                let record = records.next().transpose().map_err(unreadable)?;
                self.progress.done_bytes += record.as_ref().map_or(0, Record::advance);
                Ok(record.map(|record| Entry { host_time: Duration::ZERO, record }))
            }
            Content::Raw { bytes, blank } => {
                let mut buffer = vec![0; READ_BYTES];
                let len = read_some(bytes, &mut buffer).map_err(unreadable)?;
                buffer.truncate(len);
                self.progress.done_bytes += len as u64;
                *blank = blank.filter(|&blank| buffer.iter().all(|&byte| byte == blank));
                let is_endless = self.progress.total_bytes.is_none()
                    && self.progress.done_bytes > MOST_BLANK_BYTES;
                if blank.is_some() && (len == 0 || is_endless) {
                    let cure = "Check the SWO wiring, and that trace was switched on";
                    return Err(Error::NotATrace {
                        name: self.name.clone(),
                        what: "one byte repeated",
                        cure,
                    });
                }
                Ok((len > 0)
                    .then_some(Entry { host_time: Duration::ZERO, record: Record::Bytes(buffer) }))
            }
        }
    }
}

/// The first bytes, and a reader that still has them.
fn peek(mut bytes: Box<dyn Read>, len: usize) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    match bytes.by_ref().take(len as u64).read_to_end(&mut head) {
        // A cut is met again when the rest is read.
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof || head.is_empty() => Err(error),
        _ => Ok((head.clone(), Box::new(io::Cursor::new(head).chain(bytes)))),
    }
}

/// Where the passages of a trace come back from.
enum Archive {
    Input(Arc<Shelf>),
    Copy(Arc<Shelf>, Writer<Appender>),
}

impl Archive {
    fn of(input: &Input, reader: &Reader) -> Option<Self> {
        if let (Input::File(path), Some(_)) = (input, reader.progress.total_bytes) {
            let is_raw = matches!(reader.content, Content::Raw { .. });
            return Some(Self::Input(Shelf::new(File::open(path).ok()?, is_raw)));
        }
        let shelf = Shelf::new(tempfile::tempfile().ok()?, false);
        Some(Self::Copy(Arc::clone(&shelf), Writer::new(Appender(shelf)).ok()?))
    }

    /// Where the entry that `reader` has just read can be found again.
    fn spot(&mut self, reader: &Reader, entry: &Entry) -> Option<Spot> {
        match self {
            Self::Copy(shelf, writer) => {
                Some(writer.spot(shelf)).filter(|_| writer.write(entry).is_ok())
            }
            Self::Input(shelf) => {
                let (offset, position) = match &reader.content {
                    Content::Recording(recording) => recording.last_start(),
                    _ => (reader.progress.done_bytes - entry.record.advance(), 0),
                };
                Some(Spot { shelf: Arc::clone(shelf), offset, position })
            }
        }
    }
}

/// One read, which a signal does not cut short.
pub(crate) fn read_some(reader: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match reader.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

pub(crate) fn replay(
    input: &Input,
    overrides: &Overrides,
    passage_bytes: Option<usize>,
    updates: &Sender<Update>,
    control: &Control,
) -> Result<(), Error> {
    let mut reader = Reader::open(input, overrides)?;
    let mut pipeline = Pipeline::new(input.name(), overrides, updates);
    let mut archive = passage_bytes.and_then(|_| Archive::of(input, &reader));
    pipeline.passage_bytes = passage_bytes;
    while !control.is_stopped() {
        let entry = reader.next();
        pipeline.progress = reader.progress;
        match entry {
            Ok(Some(entry)) => {
                let spot = archive.as_mut().and_then(|archive| archive.spot(&reader, &entry));
                pipeline
                    .take(&entry, &Arc::new(spot.map_or_else(OnceLock::new, OnceLock::from)))?;
            }
            Err(error) => return pipeline.finish().and(Err(error)),
            Ok(None) => {
                if reader.is_cut_short {
                    pipeline.send(Update::CutShort);
                }
                break;
            }
        }
    }
    pipeline.finish()
}

/// Writes the bytes of a trace as they came from the SWO pin, and returns the number of known
/// losses among them, which raw bytes cannot mark. `create` is called once the input has opened.
pub fn copy_raw<W: Write, E: From<Error> + From<io::Error>>(
    input: &Input,
    create: impl FnOnce() -> Result<W, E>,
) -> Result<u64, E> {
    copy_raw_with(input, &Overrides::default(), create)
}

/// As [`copy_raw`], with a say in how a logic analyser's file is read.
pub fn copy_raw_with<W: Write, E: From<Error> + From<io::Error>>(
    input: &Input,
    overrides: &Overrides,
    create: impl FnOnce() -> Result<W, E>,
) -> Result<u64, E> {
    let mut reader = Reader::open(input, overrides)?;
    let (mut out, mut losses) = (create()?, 0);
    while let Some(Entry { record, .. }) = reader.next()? {
        losses += u64::from(matches!(record, Record::Loss(_) | Record::Doubtful(..)));
        out.write_all(record.bytes())?;
    }
    out.flush()?;
    Ok(losses)
}

/// Saves a trace as a recording that carries `overrides`. An existing file at `path` is replaced,
/// but only once the new one is whole.
pub fn save_as(input: &Input, overrides: &Overrides, path: &Path) -> Result<(), Error> {
    let mut reader = Reader::open(input, overrides)?;
    let unwritable = |cause| Error::Write { name: path.display().to_string(), cause };
    let draft = path.with_added_extension(format!("{}.part", std::process::id()));
    let mut writer = File::create_new(&draft).and_then(Writer::new).map_err(unwritable)?;
    let mut copy = || {
        let mut next = match reader.content {
            Content::Raw { .. } => {
                Some(Entry { host_time: Duration::ZERO, record: Record::Setup(Box::default()) })
            }
            Content::Recording(_) | Content::Imported(_) => reader.next()?,
        };
        while let Some(mut entry) = next {
            if let Record::Setup(setup) = &mut entry.record {
                overrides.apply(setup);
            }
            writer.write(&entry).map_err(unwritable)?;
            next = reader.next()?;
        }
        writer
            .close()
            .and_then(|file| file.sync_all())
            .and_then(|()| recording::replace(&draft, path))
            .map_err(unwritable)
    };
    copy().inspect_err(|_| drop(fs::remove_file(&draft)))
}
