//! Why a device cannot be opened or claimed. The product tells causes apart by their kinds and
//! their words, so both are those that nusb 0.2.9 reports on Linux.

use std::{fmt, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    PermissionDenied,
    Busy,
    Disconnected,
    NotFound,
    /// Only the stand-in gives this one.
    NotModelled,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PermissionDenied => "permission denied (errno 13)",
            Self::Busy => "interface is busy (errno 16)",
            Self::Disconnected => "device disconnected (errno 19)",
            Self::NotFound => "interface or endpoint not found",
            Self::NotModelled => "the stand-in for nusb does not model this request",
        })
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::PermissionDenied => io::ErrorKind::PermissionDenied,
            // nusb does not use `ResourceBusy`, so only the words tell.
            Error::Busy => io::ErrorKind::Other,
            Error::Disconnected => io::ErrorKind::NotConnected,
            Error::NotFound => io::ErrorKind::NotFound,
            Error::NotModelled => io::ErrorKind::Unsupported,
        };
        Self::new(kind, error)
    }
}

/// Every modelled device is configured, so there is none of these.
#[derive(Debug)]
pub enum ActiveConfigurationError {}

impl fmt::Display for ActiveConfigurationError {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {}
    }
}

impl std::error::Error for ActiveConfigurationError {}
