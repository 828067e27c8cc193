//! The variables that can be watched: statics, their fields and their elements.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Address, Width};

/// How to read a variable's bits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ValueKind {
    /// An unsigned integer, or something that is not a number.
    #[default]
    Unsigned,
    /// A two's complement integer.
    Signed,
    /// An `f32`.
    Float,
    /// `false` or `true`.
    Bool,
    /// An enum without fields, and its variants' names.
    Enum(BTreeMap<u32, String>),
}

impl ValueKind {
    /// The bits of an access as a number.
    pub fn number(&self, width: Width, bits: u32) -> f64 {
        let unused = 32 - 8 * width.bytes() as u32;
        match self {
            Self::Signed => (((bits << unused) as i32) >> unused).into(),
            Self::Float if width == Width::Word => f32::from_bits(bits).into(),
            _ => bits.into(),
        }
    }

    /// The bits of an access as the source would write them.
    pub fn text(&self, width: Width, bits: u32) -> String {
        match self {
            Self::Bool if bits < 2 => (bits == 1).to_string(),
            Self::Enum(variants) if let Some(name) = variants.get(&bits) => name.clone(),
            Self::Float if width == Width::Word => format!("{:?}", f32::from_bits(bits)),
            _ => self.number(width, bits).to_string(),
        }
    }
}

/// A static, or a part of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Variable {
    /// As the source would write it, such as `motor.gains[2]`. An RTIC resource has its own name.
    pub name: String,
    /// Where it is.
    pub address: Address,
    /// Its size in bytes.
    pub size: u32,
    /// How to read it.
    pub kind: ValueKind,
}

impl Variable {
    /// A variable.
    pub fn new(name: impl Into<String>, address: Address, size: u32, kind: ValueKind) -> Self {
        Self { name: name.into(), address, size, kind }
    }
}
