//! Lists the statics that debug info describes, with their fields and their elements.

use std::cell::Cell;
use std::collections::BTreeMap;

use gimli::{AttributeValue, Operation, UnitRef};

use super::dwarf::{DwarfSlice, Entry, entry_name};
use crate::Address;
use crate::firmware::{ValueKind, Variable};

/// Of a longer array only this many elements are listed; the others can be watched by address.
const MAX_ELEMENTS: u32 = 256;
/// One static gives no more entries, however it nests.
const MAX_PARTS: usize = 2048;
const MAX_TYPE_DEPTH: u32 = 16;
/// Damaged types can refer to each other, and would be followed for ever without giving an entry.
const MAX_VISITS: u32 = 100_000;

pub(super) fn own_name(name: &str) -> &str {
    let prefixes = [
        "__rtic_internal_shared_resource_",
        "__rtic_internal_local_resource_",
        "__rtic_internal_local_",
    ];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

/// The static that `entry` defines and all its parts, or nothing if it is not at one fixed address.
pub(super) fn of_entry<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
) -> Option<Vec<Variable>> {
    let (name, address, ty) = definition(unit, entry)?;
    let mut parts = Vec::new();
    flatten(unit, &ty, own_name(name), address.0, 0, &Cell::new(0), &mut parts);
    Some(parts)
}

/// The parts of a type, as those of a static without a name at address 0.
pub(super) fn of_type<'a>(unit: UnitRef<'_, DwarfSlice<'a>>, ty: &Entry<'a>) -> Vec<Variable> {
    let mut parts = Vec::new();
    flatten(unit, ty, "", 0, 0, &Cell::new(0), &mut parts);
    parts
}

/// Where a structure has its own members.
pub(super) fn offsets<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    ty: &Entry<'a>,
) -> BTreeMap<String, u32> {
    let place =
        |member: &Entry<'a>| Some((entry_name(unit, member)?.into(), member_offset(unit, member)?));
    children(unit, ty, gimli::DW_TAG_member).iter().filter_map(place).collect()
}

/// The name, the address and the type of a static.
pub(super) fn definition<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
) -> Option<(&'a str, Address, Entry<'a>)> {
    let mut operations =
        entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?.operations(unit.encoding());
    let address = match (operations.next(), operations.next()) {
        (Ok(Some(Operation::Address { address })), Ok(None)) => address,
        // Clang's DWARF 5 keeps addresses in a table.
        (Ok(Some(Operation::AddressIndex { index })), Ok(None)) => unit.address(index).ok()?,
        _ => return None,
    };
    // C defines a variable that a header declared by referring to that declaration.
    let declaration = follow(unit, entry, gimli::DW_AT_specification);
    let name = entry_name(unit, declaration.as_ref().unwrap_or(entry))?;
    let ty = follow(unit, entry, gimli::DW_AT_type)
        .or_else(|| follow(unit, declaration.as_ref()?, gimli::DW_AT_type))?;
    Some((name, Address(address.try_into().ok()?), ty))
}

/// A type without its typedefs, and without `const` and `volatile`.
pub(super) fn unqualified<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    ty: Entry<'a>,
) -> Option<Entry<'a>> {
    let aliases = [gimli::DW_TAG_typedef, gimli::DW_TAG_const_type, gimli::DW_TAG_volatile_type];
    std::iter::successors(Some(ty), |ty| follow(unit, ty, gimli::DW_AT_type))
        .take(MAX_TYPE_DEPTH as usize)
        .find(|ty| !aliases.contains(&ty.tag()))
}

fn follow<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
    link: gimli::DwAt,
) -> Option<Entry<'a>> {
    let AttributeValue::UnitRef(offset) = entry.attr_value(link)? else { return None };
    unit.entry(offset).ok()
}

pub(super) fn number(entry: &Entry<'_>, name: gimli::DwAt) -> Option<u32> {
    let value = entry.attr_value(name)?;
    value.udata_value().map(|value| value as u32).or(value.sdata_value().map(|value| value as u32))
}

/// DWARF 2 and 3 give it as an expression. A union's members have none.
fn member_offset<'a>(unit: UnitRef<'_, DwarfSlice<'a>>, member: &Entry<'a>) -> Option<u32> {
    let Some(location) = member.attr_value(gimli::DW_AT_data_member_location) else {
        return Some(0);
    };
    let Some(expression) = location.exprloc_value() else {
        return number(member, gimli::DW_AT_data_member_location);
    };
    let mut operations = expression.operations(unit.encoding());
    match (operations.next(), operations.next()) {
        (Ok(Some(Operation::PlusConstant { value })), Ok(None)) => value.try_into().ok(),
        _ => None,
    }
}

fn children<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    entry: &Entry<'a>,
    tag: gimli::DwTag,
) -> Vec<Entry<'a>> {
    let mut found = Vec::new();
    if let Ok(mut tree) = unit.entries_tree(Some(entry.offset()))
        && let Ok(root) = tree.root()
    {
        let mut children = root.children();
        while let Ok(Some(child)) = children.next() {
            if child.entry().tag() == tag {
                found.push(child.entry().clone());
            }
        }
    }
    found
}

/// Lists something of type `ty` and its parts, and returns its size.
fn flatten<'a>(
    unit: UnitRef<'_, DwarfSlice<'a>>,
    ty: &Entry<'a>,
    name: &str,
    address: u32,
    depth: u32,
    visits: &Cell<u32>,
    out: &mut Vec<Variable>,
) -> Option<u32> {
    visits.update(|visits| visits.saturating_add(1));
    if depth > MAX_TYPE_DEPTH || visits.get() > MAX_VISITS || out.len() >= MAX_PARTS {
        return None;
    }
    let inner = |entry: &Entry<'a>, name: &str, offset: u32, out: &mut Vec<Variable>| {
        flatten(
            unit,
            &follow(unit, entry, gimli::DW_AT_type)?,
            name,
            address.wrapping_add(offset),
            depth + 1,
            visits,
            out,
        )
    };
    let mut size = number(ty, gimli::DW_AT_byte_size);
    let first = out.len();
    let kind = match ty.tag() {
        gimli::DW_TAG_base_type => match ty.attr_value(gimli::DW_AT_encoding) {
            Some(AttributeValue::Encoding(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)) => {
                ValueKind::Signed
            }
            Some(AttributeValue::Encoding(gimli::DW_ATE_float)) => ValueKind::Float,
            Some(AttributeValue::Encoding(gimli::DW_ATE_boolean)) => ValueKind::Bool,
            _ => ValueKind::Unsigned,
        },
        gimli::DW_TAG_enumeration_type => {
            let mask = u32::MAX >> (32 - 8 * size?.clamp(1, 4));
            let variant = |entry: &Entry<'a>| {
                Some((
                    number(entry, gimli::DW_AT_const_value)? & mask,
                    entry_name(unit, entry)?.into(),
                ))
            };
            ValueKind::Enum(
                children(unit, ty, gimli::DW_TAG_enumerator).iter().filter_map(variant).collect(),
            )
        }
        gimli::DW_TAG_pointer_type => {
            size = Some(4);
            ValueKind::Unsigned
        }
        gimli::DW_TAG_array_type => {
            let len = |range: &Entry<'a>| {
                number(range, gimli::DW_AT_count)
                    .or(number(range, gimli::DW_AT_upper_bound).map(|last| last.wrapping_add(1)))
            };
            let lens: Vec<_> = children(unit, ty, gimli::DW_TAG_subrange_type)
                .iter()
                .map(len)
                .collect::<Option<_>>()?;
            let count = lens.iter().try_fold(1u32, |all, &len| all.checked_mul(len))?;
            let stride = inner(ty, "", 0, &mut Vec::new())?;
            for index in 0..count.min(MAX_ELEMENTS) {
                let (subscripts, _) =
                    lens.iter().rev().fold((String::new(), index), |(text, rest), len| {
                        (format!("[{}]{text}", rest % len), rest / len)
                    });
                inner(ty, &format!("{name}{subscripts}"), index.wrapping_mul(stride), out);
            }
            size = count.checked_mul(stride);
            ValueKind::Unsigned
        }
        gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type => {
            let mut members = children(unit, ty, gimli::DW_TAG_member);
            members.retain(|member| {
                let is_empty = follow(unit, member, gimli::DW_AT_type)
                    .and_then(|ty| number(&ty, gimli::DW_AT_byte_size))
                    == Some(0);
                !is_empty && member.attr_value(gimli::DW_AT_bit_size).is_none()
            });

            // Cells, atomics and the like only wrap their value, which keeps the outer name.
            let is_wrapper = |member: &Entry<'a>| {
                entry_name(unit, member).is_none_or(|name| ["__0", "value", "v"].contains(&name))
            };
            if let [only] = &members[..]
                && is_wrapper(only)
            {
                return inner(only, name, member_offset(unit, only)?, out).and(size);
            }
            for member in &members {
                let field = entry_name(unit, member)
                    .map(|field| format!(".{}", field.trim_start_matches("__")));
                let Some(offset) = member_offset(unit, member) else { continue };
                inner(member, &format!("{name}{}", field.unwrap_or_default()), offset, out);
            }
            ValueKind::Unsigned
        }
        // A typedef, or a qualifier such as volatile.
        _ => return inner(ty, name, 0, out),
    };
    out.insert(first, Variable::new(name, Address(address), size?, kind));
    size
}
