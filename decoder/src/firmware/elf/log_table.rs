//! Takes defmt's symbols out of an ELF.

use object::read::elf::ElfFile32;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use super::dwarf::DebugInfo;
use crate::firmware::{LogSymbol, LogTable};

const FLAG_BYTES: u64 = 16;

/// `None` if the firmware does not use defmt.
pub(super) fn read(file: &ElfFile32<'_, Endianness>, debug: &DebugInfo<'_>) -> Option<LogTable> {
    let mut table = LogTable::default();
    let mut has_rtt = false;
    for symbol in file.symbols() {
        let Ok(name) = symbol.name() else { continue };
        has_rtt |= name == "_SEGGER_RTT";
        table.is_over_itm |= name.contains("defmt_itm");
        if name.contains("_defmt_version_ = ") || name.starts_with("_defmt_encoding_ = ") {
            table.settings.push(name.into());
        }
        let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
        if name.starts_with('{')
            && let Some(section) = section
            && section.name().is_ok_and(|name| name.starts_with(".defmt"))
            && let Ok(index) = symbol.address().try_into()
        {
            let data = section.data_range(symbol.address(), FLAG_BYTES).ok().flatten();
            let data = if symbol.size() == FLAG_BYTES {
                data.unwrap_or_default().into()
            } else {
                Default::default()
            };
            let location = debug.log_statements.get(name).cloned();
            table.symbols.push(LogSymbol { name: name.into(), index, data, location });
        }
    }
    table.is_over_itm |= !has_rtt;
    (!table.symbols.is_empty()).then_some(table)
}
