//! What is known about how a trace was made, and what the user says about it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use swoscope_decoder::{Cycles, Exception, Hz, Options, Prescaler, StreamId};

/// Bits per second on the SWO pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Baud(pub u32);

impl Baud {
    /// A byte takes ten bits, with its start and stop bit.
    pub fn bytes_per_second(self) -> f64 {
        f64::from(self.0) / 10.0
    }
}

impl fmt::Display for Baud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            baud @ 1_000_000.. => write!(f, "{} Mbaud", f64::from(baud / 1000) / 1e3),
            baud => write!(f, "{baud} baud"),
        }
    }
}

/// A priority as RTIC counts it: 0 is thread mode, and higher preempts lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Priority(pub u16);

/// What is known about how a trace was made. A recording stores it as RON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Setup {
    /// The probe, address or port that it came from.
    pub source: Option<String>,
    /// Whether it came from the simulated board.
    pub simulated: bool,
    /// When the capture began, in milliseconds since 1970 UTC.
    pub started_unix_ms: Option<u64>,
    /// The chip or its family.
    pub chip: Option<String>,
    /// The core clock.
    pub clock: Option<Hz>,
    /// The speed of the SWO pin.
    pub baud: Option<Baud>,
    /// The handlers' priorities.
    pub priorities: BTreeMap<Exception, Priority>,
    /// How to decode the bytes.
    pub decoding: Options,
}

/// What the user says about a trace, which counts for more than what it says of itself.
#[derive(Clone, Debug, Default, PartialEq)]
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
    /// Handlers' priorities.
    pub priorities: BTreeMap<Exception, Priority>,
}

impl Overrides {
    pub(crate) fn apply(&self, setup: &mut Setup) {
        setup.clock = self.clock.or(setup.clock);
        setup.priorities.extend(&self.priorities);
        let decoding = &mut setup.decoding;
        decoding.stream = self.stream.or(decoding.stream);
        decoding.prescaler = self.prescaler.unwrap_or(decoding.prescaler);
        decoding.sync_period = self.sync_period.or(decoding.sync_period);
    }
}
