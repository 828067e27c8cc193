//! What goes into a transfer, and what comes out.

use std::ops::Deref;
use std::{fmt, io};

use crate::bus::EndpointAddress;

pub struct Bulk;
pub struct In;
pub struct Out;

/// As the host sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
}

impl Direction {
    pub(crate) fn of(address: EndpointAddress) -> Self {
        if address.0 & 0x80 == 0 { Self::Out } else { Self::In }
    }
}

pub enum ControlType {
    Vendor,
}

pub enum Recipient {
    Device,
}

pub struct ControlOut<'a> {
    pub control_type: ControlType,
    pub recipient: Recipient,
    pub request: u8,
    pub value: u16,
    pub index: u16,
    pub data: &'a [u8],
}

#[derive(Debug)]
pub struct Buffer {
    bytes: Vec<u8>,
    pub(crate) wanted_bytes: usize,
}

impl Buffer {
    pub fn new(wanted_bytes: usize) -> Self {
        Self { bytes: Vec::new(), wanted_bytes }
    }

    pub fn extend_from_slice(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    pub fn into_vec(self) -> Vec<u8> {
        self.bytes
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self { wanted_bytes: bytes.len(), bytes }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

#[derive(Debug)]
pub struct Completion {
    pub status: Result<(), TransferError>,
    pub actual_len: usize,
    pub buffer: Buffer,
}

impl Completion {
    pub(crate) fn of(carried: Result<Buffer, TransferError>) -> Self {
        match carried {
            Ok(buffer) => Self { status: Ok(()), actual_len: buffer.len(), buffer },
            Err(error) => Self { status: Err(error), actual_len: 0, buffer: Buffer::new(0) },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferError {
    Stall,
    Disconnected,
}

impl fmt::Display for TransferError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stall => "endpoint stalled",
            Self::Disconnected => "device disconnected",
        })
    }
}

impl std::error::Error for TransferError {}

/// The kinds are those that nusb 0.2.9 reports.
impl From<TransferError> for io::Error {
    fn from(error: TransferError) -> Self {
        let kind = match error {
            TransferError::Stall => io::ErrorKind::ConnectionReset,
            TransferError::Disconnected => io::ErrorKind::ConnectionAborted,
        };
        Self::new(kind, error)
    }
}
