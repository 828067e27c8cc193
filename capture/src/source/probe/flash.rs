//! Programs a target through probe-rs. Unlike tracing, this halts and resets it.

use std::path::Path;

use probe_rs::Permissions;
use probe_rs::flashing::{ElfLoader, ElfOptions, download_file};

use super::link::{Link, open_probe, root_cause};
use super::{ProbeOptions, chip};
use crate::{Diagnosis, Error};

/// Writes an ELF to the target's flash and starts it. `part` is the chip as probe-rs names it;
/// without one, an STM32 is identified from its registers. Returns the part that was used.
pub fn flash(options: &ProbeOptions, part: Option<&str>, elf: &Path) -> Result<String, Error> {
    let part = part.map_or_else(|| identify_part(options), |part| Ok(part.into()))?;
    let probe = open_probe(options)?;
    let program = || -> Result<(), Box<dyn std::error::Error>> {
        let mut session = probe.attach(part.as_str(), Permissions::default())?;
        download_file(&mut session, elf, ElfLoader(ElfOptions::default()))?;
        Ok(session.core(0)?.reset()?)
    };
    program().map_err(|error| Diagnosis::FlashFailed {
        part: part.clone(),
        cause: root_cause(&*error),
    })?;
    Ok(part)
}

fn identify_part(options: &ProbeOptions) -> Result<String, Diagnosis> {
    let mut link = Link::open(options)?;
    let family = chip::identify(&mut link, None)?;
    let id = link.read(family.dbgmcu.ok_or(Diagnosis::UnknownPart)?.idcode)? & 0xfff;
    let part = family.parts.iter().find(|&&(known, _)| known == id);
    part.map(|(_, part)| format!("STM32{part}")).ok_or(Diagnosis::UnknownPart)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimulatedBoard;
    use crate::source::probe::families::FAMILIES;

    #[test]
    fn probe_rs_knows_every_part_in_the_table() {
        let registry = probe_rs::config::Registry::from_builtin_families();
        let parts =
            FAMILIES.iter().flat_map(|family| family.parts).map(|(_, part)| format!("STM32{part}"));
        assert_eq!(
            parts.filter(|part| registry.get_target_by_name(part).is_err()).collect::<Vec<_>>(),
            [""; 0]
        );
    }

    #[test]
    fn the_part_is_read_from_the_chip_and_a_failure_names_it() {
        let options = ProbeOptions { board: Some(SimulatedBoard::new(1)), ..Default::default() };
        let error = flash(&options, None, Path::new("no-such.elf")).unwrap_err();
        assert!(error.to_string().starts_with("flashing as STM32F411RE failed"), "{error}");
    }
}
