//! Runs the stages of a capture so that a panic in one becomes an error that names it.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::{io, thread};

use crate::{Diagnosis, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// What wires the others together.
    Capture,
    Probe,
    Stream,
    File,
    Recorder,
    Decoder,
}

impl Stage {
    /// The thread that this stage runs on. Linux shows 15 bytes of its name.
    pub(crate) fn thread(self) -> thread::Builder {
        let name = match self {
            Self::Capture | Self::File | Self::Decoder => "capture",
            Self::Probe => "capture-probe",
            Self::Stream => "capture-stream",
            Self::Recorder => "capture-record",
        };
        thread::Builder::new().name(name.into())
    }

    /// Whatever `work` has left half done must not be used after an error.
    pub(crate) fn run<T>(self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        match panic::catch_unwind(AssertUnwindSafe(work)) {
            Ok(result) => result,
            Err(payload) => Err(self.panicked(payload)),
        }
    }

    pub(super) fn panicked(self, payload: Box<dyn Any + Send>) -> Error {
        if self == Self::Probe {
            return Diagnosis::ProbeFailed { cause: "its driver crashed".into() }.into();
        }
        let cause = match payload.downcast::<String>() {
            Ok(text) => *text,
            Err(other) => other.downcast_ref::<&str>().copied().unwrap_or("a panic").into(),
        };
        Error::Crashed { stage: self.name(), cause }
    }

    pub(crate) fn not_started(self, cause: &io::Error) -> Error {
        Error::Crashed { stage: self.name(), cause: format!("it got no thread: {cause}") }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Capture => "the capture",
            Self::Probe => "the probe's reader",
            Self::Stream => "the stream's reader",
            Self::File => "the file's reader",
            Self::Recorder => "the recorder",
            Self::Decoder => "the decoder",
        }
    }
}
