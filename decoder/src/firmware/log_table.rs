//! The strings of firmware that logs with defmt.

use serde::{Deserialize, Serialize};

use super::Location;

/// defmt's symbols as the ELF has them. A recording stores them, so that it needs no ELF.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LogTable {
    /// The names of the symbols that state its version and its encoding.
    pub settings: Vec<String>,
    /// The symbols of its section.
    pub symbols: Vec<LogSymbol>,
    /// Whether its frames go to stimulus port 0.
    pub is_over_itm: bool,
}

/// One string, or one value of a set of flags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LogSymbol {
    /// A JSON object.
    pub name: String,
    /// Its address, which frames refer to it by.
    pub index: u16,
    /// The bytes there, for a flag.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub data: Vec<u8>,
    /// The statement that logs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}
