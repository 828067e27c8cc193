//! What can be learnt about the target by reading its registers.

use std::collections::BTreeMap;

use swoscope_decoder::firmware::Priority;
use swoscope_decoder::{Exception, Hz};

use super::families::{Core, FAMILIES, Family, GENERIC, Output, PortB, family_named, h7};
use super::link::Link;
use super::registers::scs;
use crate::Diagnosis;

/// Finds the core's access port, and the chip's family unless that is `named`.
pub(super) fn identify(link: &mut Link, named: Option<&str>) -> Result<Family, Diagnosis> {
    let named = named
        .map(|name| family_named(name).ok_or(Diagnosis::UnknownChip { name: name.into() }))
        .transpose()?;
    let (core, core_name) = match find_core(link)? >> 4 & 0xfff {
        0xc20 => return Err(Diagnosis::NoItm { core: "Cortex-M0" }),
        0xc60 => return Err(Diagnosis::NoItm { core: "Cortex-M0+" }),
        0xc21 => return Err(Diagnosis::NoItm { core: "Cortex-M1" }),
        0xd20 => return Err(Diagnosis::NoItm { core: "Cortex-M23" }),
        0xc23 => (Core::M3, "Cortex-M3"),
        0xc24 => (Core::M4, "Cortex-M4"),
        0xc27 => (Core::M7, "Cortex-M7"),
        0xd21 => (Core::M33, "Cortex-M33"),
        _ => (Core::Other, GENERIC.name),
    };
    // Another vendor's chip may have anything, or a bus error, where an STM32 has its ID.
    let mut is_it = |family: &Family| {
        let Some(dbgmcu) = family.dbgmcu else { return false };
        family.core == core
            && link
                .read(dbgmcu.idcode)
                .is_ok_and(|id| family.parts.iter().any(|&(known, _)| known == id & 0xfff))
    };
    Ok(named.or_else(|| FAMILIES.into_iter().find(&mut is_it)).unwrap_or(Family {
        name: core_name,
        core,
        ..GENERIC
    }))
}

/// Returns CPUID. The core is on the first access port, except on the STM32H5.
fn find_core(link: &mut Link) -> Result<u32, Diagnosis> {
    let mut failure = None;
    for port in 0..3 {
        link.core_port = port;
        match link.read(scs::CPUID) {
            // The architecture field of an M-profile core.
            Ok(cpuid) if matches!(cpuid >> 16 & 0xf, 0xc | 0xf) && cpuid != u32::MAX => {
                return Ok(cpuid);
            }
            Ok(_) => {}
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or(Diagnosis::NoAnswer { cause: "no Cortex-M core was found".into() }))
}

/// The clock that the SWO pin's baud rate is divided from.
pub(super) fn trace_clock(
    link: &mut Link,
    family: &Family,
    core_clock: Hz,
) -> Result<Hz, Diagnosis> {
    if family.output == Output::Tpiu {
        return Ok(core_clock);
    }
    // D1CPRE divides by 2, 4, 8, 16, 64, 128, 256 or 512 from the value 8 on.
    let shift = [1, 2, 3, 4, 6, 7, 8, 9]
        .get(((link.read(h7::D1CFGR)? >> 8 & 0xf) as usize).wrapping_sub(8));
    let system_clock = core_clock.0 << shift.unwrap_or(&0);
    if link.read(h7::CFGR)? & h7::SWS != h7::SWS_PLL1 {
        return Ok(Hz(system_clock));
    }
    if link.read(h7::PLLCFGR)? & h7::DIVR1EN == 0 {
        return Err(Diagnosis::NoTraceClock);
    }
    let dividers = u64::from(link.read(h7::PLL1DIVR)?);
    let p = (dividers >> 9 & 0x7f) + 1;
    let r = (dividers >> 24 & 0x7f) + 1;
    Ok(Hz(system_clock * p / r))
}

/// Whether firmware has taken the SWO pin. A port without a clock is as reset left it.
pub(super) fn is_pin_reassigned(link: &mut Link, family: &Family) -> Result<bool, Diagnosis> {
    let Some(port) = family.port_b else { return Ok(false) };
    Ok(link.read(port.clock)? & port.clock_enable != 0
        && (link.read(port.moder)? & PortB::PIN_3_MODE != PortB::PIN_3_ALTERNATE
            || link.read(port.function())? & PortB::PIN_3_FUNCTION != 0))
}

/// The priorities of the core's handlers and of the interrupts that are in use. `drain` is called
/// between reads, so that the probe's buffer does not fill meanwhile.
pub(super) fn priorities(
    link: &mut Link,
    family: &Family,
    mut drain: impl FnMut(&mut Link),
) -> Result<BTreeMap<Exception, Priority>, Diagnosis> {
    let groups = (link.read(scs::ICTR)? & 0xf) + 1;
    let mut raw = Vec::new();
    for group in 0..groups {
        drain(link);
        let enabled = link.read(scs::NVIC_ISER.offset("NVIC_ISER", 4 * group))?;
        drain(link);
        let levels = link.read_block(scs::NVIC_IPR.offset("NVIC_IPR", 32 * group), 8)?;
        let in_use =
            (0..32).zip(levels).filter(|&(bit, level)| enabled >> bit & 1 == 1 || level != 0);
        raw.extend(
            in_use.map(|(bit, level)| (Exception::from_irq((32 * group + bit) as u16), level)),
        );
    }
    drain(link);
    let system = (4..).map(Exception).zip(link.read_block(scs::SHPR, 3)?);
    raw.extend(system.filter(|(number, _)| number.core_name().is_some()));

    // Finding out how many bits there are takes a write, so on other chips the values tell.
    let used_bits = raw.iter().map(|&(_, level)| 8 - level.trailing_zeros()).max().unwrap_or(0);
    let bits = used_bits.max(if family.dbgmcu.is_some() { 4 } else { 3 });
    Ok(raw
        .into_iter()
        .map(|(number, level)| (number, Priority((1 << bits) - u16::from(level >> (8 - bits)))))
        .collect())
}
