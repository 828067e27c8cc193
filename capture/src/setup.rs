use serde::{Deserialize, Serialize};
use swoscope_decoder::{Hz, Options};

/// What is known about how a trace was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Setup {
    /// The core clock.
    pub clock: Option<Hz>,
    /// How to decode the bytes.
    pub decoding: Options,
}
