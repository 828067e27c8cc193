//! What an ELF's debug info adds. Debug info that is missing or damaged adds less.

use std::collections::{BTreeMap, BTreeSet};

use gimli::{AttributeValue, DebuggingInformationEntry, EndianSlice, LittleEndian, UnitRef};
use object::{Object, ObjectSection};

use super::{kernel, statics};
use crate::firmware::kernels::KernelTypes;
use crate::firmware::{Location, Place, Variable};
use crate::{Address, Exception};

pub(super) type DwarfSlice<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Entry<'a> = DebuggingInformationEntry<DwarfSlice<'a>>;

#[derive(Default)]
pub(super) struct DebugInfo<'a> {
    lines: Option<addr2line::Context<DwarfSlice<'a>>>,
    pub(super) source_files: Vec<String>,
    /// The variants of a peripheral access crate's `Interrupt` enum.
    pub(super) interrupts: BTreeMap<Exception, String>,
    /// Where functions and async bodies are declared, by name, outside other people's crates.
    declarations: BTreeMap<String, Location>,
    /// Where defmt's statements are, by their symbols.
    pub(super) log_statements: BTreeMap<&'a str, Location>,
    pub(super) variables: Vec<Variable>,
    pub(super) kernel_types: KernelTypes,
}

impl<'a> DebugInfo<'a> {
    pub(super) fn read(file: &impl Object<'a>) -> Self {
        let load = || {
            gimli::Dwarf::load(|id| {
                let data = file.section_by_name(id.name()).and_then(|section| section.data().ok());
                Ok::<_, gimli::Error>(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
            })
        };
        let mut info =
            Self { lines: load().and_then(addr2line::Context::from_dwarf).ok(), ..Self::default() };
        let Ok(dwarf) = load() else { return info };
        let mut files = BTreeSet::new();
        let mut headers = dwarf.units();
        while let Ok(Some(header)) = headers.next() {
            let Ok(unit) = dwarf.unit(header) else { continue };
            let unit = unit.unit_ref(&dwarf);
            let file_count =
                unit.line_program.as_ref().map_or(0, |program| program.header().file_names().len());
            files.extend((0..=file_count as u64).filter_map(|index| file_path(unit, index)));
            info.read_entries(unit);
        }
        info.source_files = files.into_iter().collect();
        info
    }

    /// The line that the function at `address` starts on.
    pub(super) fn location(&self, address: Address) -> Option<Location> {
        let mut frames =
            self.lines.as_ref()?.find_frames(address.0.into()).skip_all_loads().ok()?;
        // The outermost frame is the function itself, and not something inlined into it.
        let outermost = std::iter::from_fn(|| frames.next().ok()?).last()?.location?;
        Some(Location { file: outermost.file?.into(), line: outermost.line? })
    }

    /// The place of each line's first instruction in the function `symbol`, which covers `code`.
    pub(super) fn places(
        &self,
        symbol: &str,
        code: std::ops::Range<u64>,
    ) -> Vec<(Address, Option<Place>)> {
        let lines = self
            .lines
            .as_ref()
            .and_then(|lines| lines.find_location_range(code.start, code.end).ok());
        let starts = lines
            .into_iter()
            .flatten()
            .map(|(address, ..)| address)
            .filter(|address| code.contains(address));
        let unknown = || Place { function: symbol.into(), location: None };
        let places = [code.start]
            .into_iter()
            .chain(starts)
            .map(|at| (Address(at as u32), Some(self.place(at).unwrap_or_else(unknown))));
        places.chain([(Address(code.end as u32), None)]).collect()
    }

    fn place(&self, address: u64) -> Option<Place> {
        let mut frames = self.lines.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let places: Vec<_> = std::iter::from_fn(|| frames.next().ok()?)
            .filter_map(|frame| {
                let function =
                    format!("{:#}", rustc_demangle::demangle(&frame.function?.raw_name().ok()?))
                        .replace("::{{closure}}", "");
                let location = frame
                    .location
                    .and_then(|at| Some(Location { file: at.file?.into(), line: at.line? }));
                Some(Place { function, location })
            })
            .collect();
        let is_own =
            |place: &&Place| place.location.as_ref().is_some_and(|at| !is_dependency(&at.file));
        places.iter().find(is_own).or(places.last()).cloned()
    }

    pub(super) fn declaration(&self, function: &str) -> Option<Location> {
        self.declarations.get(function).cloned()
    }

    fn read_entries(&mut self, unit: UnitRef<'_, DwarfSlice<'a>>) {
        let mut entries = unit.entries();
        // The names of the entries around the current one.
        let mut path = Vec::<Option<&str>>::new();
        while let Ok(Some(entry)) = entries.next_dfs() {
            path.truncate(entry.depth().max(0) as usize);
            let name = entry_name(unit, entry);
            let parent = path.last().copied().flatten();
            match (entry.tag(), name, parent) {
                (gimli::DW_TAG_enumerator, Some(name), Some("Interrupt")) => {
                    let irq = entry
                        .attr_value(gimli::DW_AT_const_value)
                        .and_then(|value| value.u16_value());
                    if let Some(irq) = irq {
                        self.interrupts.insert(Exception::from_irq(irq), name.to_owned());
                    }
                }
                (gimli::DW_TAG_variable, Some("DEFMT_LOG_STATEMENT"), _) => {
                    let symbol = text(unit, entry, gimli::DW_AT_linkage_name);
                    self.log_statements.extend(symbol.zip(declared_at(unit, entry)));
                }
                (gimli::DW_TAG_variable, ..) => {
                    self.variables.extend(statics::of_entry(unit, entry).unwrap_or_default());
                    kernel::note_static(unit, entry, &mut self.kernel_types);
                }
                (gimli::DW_TAG_structure_type, ..) => {
                    let crate_name = path.get(1).copied().flatten();
                    kernel::note_structure(unit, entry, crate_name, &mut self.kernel_types);
                }
                (gimli::DW_TAG_subprogram, Some(name), Some(parent)) => {
                    let function = if name.starts_with("{async_") { parent } else { name };
                    if !self.declarations.contains_key(function)
                        && let Some(location) = declared_at(unit, entry)
                        && !is_dependency(&location.file)
                    {
                        self.declarations.insert(function.to_owned(), location);
                    }
                }
                _ => {}
            }
            path.push(name);
        }
    }
}

fn is_dependency(path: &str) -> bool {
    let path = path.replace('\\', "/");
    ["/registry/src/", "/rustc/", "/rustlib/"].iter().any(|part| path.contains(part))
}

pub(super) fn entry_name<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
) -> Option<&'a str> {
    text(unit, entry, gimli::DW_AT_name)
}

fn text<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
    attribute: gimli::DwAt,
) -> Option<&'a str> {
    unit.attr_string(entry.attr_value(attribute)?).ok()?.to_string().ok()
}

fn declared_at<'a>(unit: UnitRef<'_, DwarfSlice<'a>>, entry: &Entry<'a>) -> Option<Location> {
    let AttributeValue::FileIndex(index) = entry.attr_value(gimli::DW_AT_decl_file)? else {
        return None;
    };
    let line = entry.attr_value(gimli::DW_AT_decl_line)?.udata_value()?;
    Some(Location { file: file_path(unit, index)?, line: line.try_into().ok()? })
}

/// Joins the path as text, since it may be from another kind of system than this one.
fn file_path(unit: UnitRef<'_, DwarfSlice<'_>>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let text = |value| Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned());
    // Folder 0 is the unit's own, which comes first anyway.
    let folder = match file.directory_index() {
        0 => None,
        _ => file.directory(header).and_then(text),
    };
    let parts = [
        unit.comp_dir.map(|dir| dir.to_string_lossy().into_owned()),
        folder,
        text(file.path_name()),
    ];
    parts.into_iter().flatten().reduce(|path, part| {
        let is_absolute = part.starts_with(['/', '\\']) || part.get(1..2) == Some(":");
        if is_absolute || path.is_empty() { part } else { format!("{path}/{part}") }
    })
}
