//! Gathers the symbols and the types by which a kernel is recognised.

use gimli::UnitRef;
use object::read::elf::ElfFile32;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};

use super::Elf;
use super::dwarf::{DwarfSlice, Entry, entry_name};
use super::statics;
use crate::Address;
use crate::firmware::kernels::{self, Declarations, KernelTypes, Member, RustType};

impl Elf {
    pub(super) fn find_kernel(&mut self, file: &ElfFile32<'_, Endianness>, types: &KernelTypes) {
        let mut firmware = Declarations::default();
        firmware.types.clone_from(types);
        // What the linker dropped is left at address 0.
        firmware.types.statics.retain(|&(.., address)| address.0 != 0);
        for symbol in file.symbols().filter(|symbol| !symbol.is_undefined()) {
            let Ok(name) = symbol.name() else { continue };
            if symbol.kind() == SymbolKind::Text {
                firmware.has_embassy_code |= name.contains("embassy_executor");
            } else if symbol.address() != 0 {
                let name = format!("{:#}", rustc_demangle::demangle(name));
                firmware.add_symbol(&name, Address(symbol.address() as u32), symbol.size() as u32);
            }
        }
        self.async_tasks = firmware.async_tasks();
        for task in &self.async_tasks {
            self.software_tasks.entry(task.name.clone()).or_default();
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

/// The function into which Embassy's macro moves a task's body.
pub(super) fn embassy_body(task: &str) -> String {
    let function = task.rsplit("::").next().and_then(|name| name.split('[').next());
    match function.unwrap_or(task) {
        "main" => "____embassy_main_task_inner_function".into(),
        function => format!("__{function}_task_inner_function"),
    }
}

fn known_type(name: &str) -> Option<&'static str> {
    kernels::TYPES.into_iter().find(|&known| known == name)
}

/// Takes in the members of a structure, if it is a kernel's and more than a declaration.
pub(super) fn note_structure<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
    crate_name: Option<&str>,
    types: &mut KernelTypes,
) -> Option<()> {
    let name = entry_name(unit, entry)?;
    if crate_name.is_some_and(|crate_name| kernels::is_known_rust_type(crate_name, name)) {
        let size = statics::number(entry, gimli::DW_AT_byte_size)?;
        types.rust.insert(name.into(), RustType { size, offsets: statics::offsets(unit, entry) });
    }
    let name = known_type(name)?;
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
