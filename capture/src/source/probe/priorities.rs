//! Reads the handlers' priorities from the NVIC.

use std::collections::BTreeMap;

use swoscope_decoder::Exception;
use swoscope_decoder::firmware::Priority;

use super::families::Core;
use super::registers::scs;
use super::target::Target;
use crate::Diagnosis;

/// The priorities of the core's handlers and of the interrupts that are in use. Subpriorities are
/// left out, since they do not preempt.
pub(super) fn read(target: &mut Target) -> Result<BTreeMap<Exception, Priority>, Diagnosis> {
    let Target { link, chip, .. } = target;
    let bytes = |words: Vec<u32>| words.into_iter().flat_map(u32::to_le_bytes);
    let groups = if chip.core == Core::M0 { 1 } else { (link.read(scs::ICTR)? & 0xf) + 1 };
    let mut raw = Vec::new();
    for group in 0..groups {
        let enabled = link.read(scs::NVIC_ISER.offset("NVIC_ISER", 4 * group))?;
        let levels = bytes(link.read_words(scs::NVIC_IPR.offset("NVIC_IPR", 32 * group), 8)?);
        let in_use =
            (0..32).zip(levels).filter(|&(bit, level)| enabled >> bit & 1 == 1 || level != 0);
        raw.extend(
            in_use.map(|(bit, level)| (Exception::from_irq((32 * group + bit) as u16), level)),
        );
    }
    // The small cores have none of the first four, nor a register for them.
    let first: u16 = if chip.core.has_itm() { 4 } else { 8 };
    let register = scs::SHPR.offset("SHPR", u32::from(first) - 4);
    let levels = bytes(link.read_words(register, usize::from(16 - first) / 4)?);
    let system = (first..).map(Exception).zip(levels);
    raw.extend(system.filter(|(number, _)| number.core_name().is_some()));

    // Finding out how many bits there are takes a write, so on other chips the values tell.
    let used_bits = raw.iter().map(|&(_, level)| 8 - level.trailing_zeros()).max().unwrap_or(0);
    let bits = if chip.core.has_itm() { used_bits.max(chip.family.priority_bits) } else { 2 };
    let grouping = link.read(scs::AIRCR)? >> scs::PRIGROUP_SHIFT & 7;
    let bits = bits.min(7 - grouping);
    let priority = |level: u8| Priority((1 << bits) - (u16::from(level) >> (8 - bits)));
    Ok(raw.into_iter().map(|(number, level)| (number, priority(level))).collect())
}
