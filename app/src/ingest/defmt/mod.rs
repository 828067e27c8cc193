//! defmt's frames, which `defmt-decoder` puts into words by the firmware's table.

mod layouts;
mod rzcobs;

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};

use defmt_decoder::{Encoding, Table};
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use swoscope_decoder::firmware::{Location, LogTable};

pub(super) use self::layouts::Flaw;
use self::layouts::Layouts;
use crate::model::Level;

#[derive(Debug)]
pub(super) struct Defmt {
    table: Table,
    layouts: Layouts,
    locations: BTreeMap<u16, Location>,
}

/// A frame that has the shape which the table gives it.
pub(super) struct Frame {
    bytes: Vec<u8>,
    index: u16,
    pub(super) level: Option<Level>,
}

impl Defmt {
    /// `None` if it is of a version that cannot be read.
    pub(super) fn new(symbols: &LogTable) -> Option<Self> {
        let table = Table::parse(&as_elf(symbols)?).ok()??;
        let locations =
            symbols.symbols.iter().filter_map(|it| Some((it.index, it.location.clone()?)));
        Some(Self { table, layouts: Layouts::of(symbols), locations: locations.collect() })
    }

    /// Whether a zero ends each frame. Otherwise nothing can be read after a flaw.
    pub(super) fn has_delimiters(&self) -> bool {
        self.table.encoding() != Encoding::Raw
    }

    /// `bytes` are all that has come of one frame, without a delimiter.
    pub(super) fn frame(&self, bytes: &[u8]) -> Result<Frame, Flaw> {
        let bytes = if self.has_delimiters() {
            rzcobs::unpack(bytes).ok_or(Flaw::Malformed)?
        } else {
            bytes.into()
        };
        let (index, level, rest) = self.layouts.check(&bytes)?;
        if rest.len() > rzcobs::MAX_PADDING || rest.iter().any(|&byte| byte != 0) {
            return Err(Flaw::Malformed);
        }
        Ok(Frame { bytes, index, level })
    }

    pub(super) fn location(&self, frame: &Frame) -> Option<Location> {
        self.locations.get(&frame.index).cloned()
    }

    /// After the firmware's own timestamp, if it has one.
    pub(super) fn text(&self, frame: &Frame) -> Option<String> {
        let words = || {
            let (frame, _) = self.table.decode(&frame.bytes).ok()?;
            let time = frame.display_timestamp().map(|time| format!("[{time}] "));
            Some(format!("{}{}", time.unwrap_or_default(), frame.display_message()))
        };
        // It panics on a date that is out of range.
        panic::catch_unwind(AssertUnwindSafe(words)).ok()?
    }
}

/// `defmt-decoder` takes its table only from an ELF.
fn as_elf(table: &LogTable) -> Option<Vec<u8>> {
    let mut elf = Object::new(BinaryFormat::Elf, Architecture::Arm, Endianness::Little);
    let section = elf.add_section(Vec::new(), b".defmt".into(), SectionKind::ReadOnlyData);
    let symbol = |name: &str, value: u16, size: usize, section| Symbol {
        name: name.into(),
        value: value.into(),
        size: size as u64,
        kind: SymbolKind::Data,
        scope: SymbolScope::Compilation,
        weak: false,
        section,
        flags: SymbolFlags::None,
    };
    let names = table.settings.iter().chain(table.symbols.iter().map(|it| &it.name));
    if names.clone().any(|name| name.contains('\0')) {
        return None;
    }
    let mut data = Vec::new();
    for it in &table.symbols {
        let place = usize::from(it.index)..usize::from(it.index) + it.data.len();
        data.resize(data.len().max(place.end), 0);
        data[place].copy_from_slice(&it.data);
        elf.add_symbol(symbol(&it.name, it.index, it.data.len(), SymbolSection::Section(section)));
    }
    for name in &table.settings {
        elf.add_symbol(symbol(name, 0, 0, SymbolSection::Absolute));
    }
    elf.set_section_data(section, data, 1);
    elf.write().ok()
}
