//! Checks a frame's shape against the table before it is decoded. `defmt-decoder` believes the
//! lengths in a frame, and a wrong one makes it ask for all the memory there is.

use std::collections::BTreeMap;

use defmt_parser::{Fragment, ParserMode, Type};
use serde::Deserialize;
use swoscope_decoder::firmware::LogTable;

use crate::model::Level;

/// No frame has more values, nor any nested deeper.
const MAX_VALUES: u32 = 8192;
const MAX_DEPTH: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ingest) enum Flaw {
    Incomplete,
    Malformed,
}

/// The name of one of defmt's symbols.
#[derive(Deserialize)]
struct Symbol {
    tag: String,
    data: String,
}

#[derive(Debug)]
struct Entry {
    is_statement: bool,
    level: Option<Level>,
    arguments: Vec<Type>,
    /// Of an enum.
    variants: Vec<Vec<Type>>,
}

#[derive(Debug, Default)]
pub(super) struct Layouts {
    entries: BTreeMap<u16, Entry>,
    timestamp: Vec<Type>,
}

impl Layouts {
    pub(super) fn of(table: &LogTable) -> Self {
        let mut layouts = Self::default();
        for symbol in &table.symbols {
            let Ok(Symbol { tag, data }) = serde_json::from_str(&symbol.name) else { continue };
            let tag = tag.trim_start_matches("defmt_");
            let level = Level::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(tag));
            let variants = if data.contains('|') {
                data.split('|').map(arguments).collect()
            } else {
                Default::default()
            };
            let is_statement = level.is_some() || tag == "println";
            let entry = Entry { is_statement, level, arguments: arguments(&data), variants };
            match tag {
                "timestamp" => layouts.timestamp = entry.arguments,
                "bitflags_value" => {}
                _ => _ = layouts.entries.insert(symbol.index, entry),
            }
        }
        layouts
    }

    /// The statement's index and level, and the bytes after its frame.
    pub(super) fn check<'a>(
        &self,
        frame: &'a [u8],
    ) -> Result<(u16, Option<Level>, &'a [u8]), Flaw> {
        let mut walk = Walk { layouts: self, rest: frame, values: 0 };
        let index = walk.number(2)? as u16;
        let entry = self.entries.get(&index).filter(|it| it.is_statement).ok_or(Flaw::Malformed)?;
        walk.arguments(&self.timestamp, 0)?;
        walk.arguments(&entry.arguments, 0)?;
        Ok((index, entry.level, walk.rest))
    }
}

/// In the order in which they are sent. The fields of bits that one argument has go as one number.
fn arguments(format: &str) -> Vec<Type> {
    let mut by_index = BTreeMap::new();
    for fragment in defmt_parser::parse(format, ParserMode::ForwardsCompatible).unwrap_or_default()
    {
        let Fragment::Parameter(parameter) = fragment else { continue };
        let known = by_index.entry(parameter.index).or_insert(parameter.ty.clone());
        if let (Type::BitField(all), Type::BitField(more)) = (known, parameter.ty) {
            *all = all.start.min(more.start)..all.end.max(more.end);
        }
    }
    by_index.into_values().collect()
}

struct Walk<'t, 'a> {
    layouts: &'t Layouts,
    rest: &'a [u8],
    values: u32,
}

impl<'t, 'a> Walk<'t, 'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8], Flaw> {
        self.rest.split_off(..len).ok_or(Flaw::Incomplete)
    }

    fn number(&mut self, len: usize) -> Result<usize, Flaw> {
        Ok(self.take(len)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn entry(&self, index: usize) -> Result<&'t Entry, Flaw> {
        self.layouts
            .entries
            .get(&(index as u16))
            .filter(|it| it.level.is_none())
            .ok_or(Flaw::Malformed)
    }

    /// So many values of the type that comes first.
    fn values(&mut self, count: usize, depth: u32) -> Result<(), Flaw> {
        let index = self.number(2)?;
        let entry = self.entry(index)?;
        for _ in 0..count {
            let arguments = match entry.variants.len() {
                0 => &entry.arguments,
                len => {
                    let variant = self.number(if len > 256 { 2 } else { 1 })?;
                    entry.variants.get(variant).ok_or(Flaw::Malformed)?
                }
            };
            self.arguments(arguments, depth + 1)?;
        }
        Ok(())
    }

    fn arguments(&mut self, arguments: &[Type], depth: u32) -> Result<(), Flaw> {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            return Err(Flaw::Malformed);
        }
        arguments.iter().try_for_each(|argument| self.argument(argument, depth))
    }

    fn argument(&mut self, argument: &Type, depth: u32) -> Result<(), Flaw> {
        let len = match argument {
            Type::Bool | Type::I8 | Type::U8 => 1,
            Type::I16 | Type::U16 | Type::IStr => 2,
            Type::I32 | Type::U32 | Type::Isize | Type::Usize | Type::F32 | Type::Char => 4,
            Type::I64 | Type::U64 | Type::F64 => 8,
            Type::I128 | Type::U128 => 16,
            Type::BitField(bits) => {
                usize::from(bits.end.div_ceil(8) - bits.start / 8).next_power_of_two()
            }
            Type::U8Array(len) => *len,
            Type::Str | Type::U8Slice => self.number(4)?,
            Type::Debug | Type::Display => {
                self.rest.iter().position(|&byte| byte == 0xff).ok_or(Flaw::Incomplete)? + 1
            }
            Type::Format => return self.values(1, depth),
            Type::FormatArray(len) => return self.values(*len, depth),
            Type::FormatSlice => {
                let count = self.number(4)?;
                return self.values(count, depth);
            }
            Type::FormatSequence => loop {
                match self.number(2)? {
                    0 => return Ok(()),
                    index => self.arguments(&self.entry(index)?.arguments, depth + 1)?,
                }
            },
        };
        self.take(len).map(drop)
    }
}
