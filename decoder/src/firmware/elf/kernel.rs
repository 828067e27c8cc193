//! Gathers the symbols and the types by which a kernel is recognised.

use gimli::UnitRef;
use object::read::elf::ElfFile32;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};

use super::Elf;
use super::dwarf::{DwarfSlice, Entry, entry_name};
use super::statics;
use crate::Address;
use crate::firmware::kernels::{self, Declarations, KernelTypes, Member};

impl Elf {
    pub(super) fn find_kernel(&mut self, file: &ElfFile32<'_, Endianness>, types: &KernelTypes) {
        let mut firmware = Declarations { types: types.clone(), ..Declarations::default() };
        // What the linker dropped is left at address 0.
        firmware.types.statics.retain(|&(.., address)| address.0 != 0);
        for symbol in file.symbols().filter(|symbol| !symbol.is_undefined()) {
            let (Ok(name), false) = (symbol.name(), symbol.kind() == SymbolKind::Text) else {
                continue;
            };
            // A static is `name.3` in GCC, `name.lto_priv.0` after LTO, and `function.name` in Clang.
            for part in name.split('.').take(2).filter(|_| symbol.address() != 0) {
                firmware.symbols.entry(part.into()).or_insert(Address(symbol.address() as u32));
            }
        }
        match &firmware.kernels()[..] {
            [] => {}
            [only] => self.kernel = Some(only.clone()),
            several => {
                let titles: Vec<_> = several.iter().map(|kernel| kernel.kind.title()).collect();
                self.notes.push(format!(
                    "The ELF has the symbols of {}, so no threads are shown.",
                    titles.join(" and ")
                ));
            }
        }
    }
}

fn known_type(name: &str) -> Option<&'static str> {
    kernels::TYPES.into_iter().find(|&known| known == name)
}

/// Takes in the members of a structure, if it is a kernel's and more than a declaration.
pub(super) fn note_structure<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
    types: &mut KernelTypes,
) -> Option<()> {
    let name = known_type(entry_name(unit, entry)?)?;
    if entry.attr_value(gimli::DW_AT_byte_size).is_some() && !types.members.contains_key(name) {
        let members = statics::of_type(unit, entry).into_iter().filter_map(|part| {
            let path = part.name.strip_prefix('.')?.to_owned();
            Some((path, Member { offset: part.address.0, size: part.size }))
        });
        types.members.insert(name, members.collect());
    }
    Some(())
}

/// Takes in a static, if its type is a kernel's.
pub(super) fn note_static<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
    types: &mut KernelTypes,
) -> Option<()> {
    let (name, address, ty) = statics::definition(unit, entry)?;
    let type_name = known_type(entry_name(unit, &statics::unqualified(unit, ty)?)?)?;
    types.statics.push((type_name, name.into(), address));
    Some(())
}
