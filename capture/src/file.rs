//! Traces that are read from a file or from standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use crossbeam_channel::Sender;
use swoscope_decoder::{Cycles, Hz, Prescaler, StreamId};

use crate::pipeline::Pipeline;
use crate::{Error, Setup, Stopper, Update, sniff};

/// Small enough that a batch's events stay in the processor's cache.
const READ_BYTES: usize = 32 * 1024;
const SNIFF_BYTES: u64 = 1024;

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

/// What the user says about a trace, which counts for more than what it says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overrides {
    /// The core clock.
    pub clock: Option<Hz>,
    /// The formatter stream to read.
    pub stream: Option<StreamId>,
    /// The timestamp prescaler.
    pub prescaler: Option<Prescaler>,
    /// The cycles between sync packets.
    pub sync_period: Option<Cycles>,
}

impl Overrides {
    pub(crate) fn apply(&self, setup: &mut Setup) {
        setup.clock = self.clock.or(setup.clock);
        let decoding = &mut setup.decoding;
        decoding.stream = self.stream.or(decoding.stream);
        decoding.prescaler = self.prescaler.unwrap_or(decoding.prescaler);
        decoding.sync_period = self.sync_period.or(decoding.sync_period);
    }
}

pub(crate) fn replay(
    input: &Input,
    overrides: Overrides,
    updates: &Sender<Update>,
    stopper: &Stopper,
) -> Result<(), Error> {
    let name = input.name();
    let unreadable = |cause| Error::Read { name: input.name(), cause };
    let (mut reader, total_bytes) = input.open().map_err(unreadable)?;
    let mut head = Vec::new();
    reader.by_ref().take(SNIFF_BYTES).read_to_end(&mut head).map_err(unreadable)?;
    let Some(&first_byte) = head.first() else { return Err(Error::Empty { name }) };
    if let Some((what, cure)) = sniff::other_format(&head) {
        return Err(Error::NotATrace { name, what, cure });
    }

    let mut pipeline = Pipeline::new(name.clone(), Setup::default(), &overrides, updates);
    pipeline.progress.total_bytes = total_bytes;
    let mut reader = head.as_slice().chain(reader);
    let mut buffer = vec![0; READ_BYTES];
    let mut is_blank = matches!(first_byte, 0x00 | 0xff);
    let mut result = Ok(());
    while !stopper.is_stopped() && result.is_ok() {
        match reader.read(&mut buffer) {
            Ok(0) => break,
            Ok(len) => {
                is_blank = is_blank && buffer[..len].iter().all(|&byte| byte == first_byte);
                pipeline.progress.done_bytes += len as u64;
                pipeline.bytes(&buffer[..len])?;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => result = Err(unreadable(error)),
        }
        // A device such as /dev/zero never ends.
        if is_blank && total_bytes.is_none() && pipeline.progress.done_bytes > 1 << 24 {
            break;
        }
    }
    if is_blank {
        let cure = "Check the SWO wiring, and that trace was switched on";
        return Err(Error::NotATrace { name, what: "one byte repeated", cure });
    }
    pipeline.finish().and(result)
}
