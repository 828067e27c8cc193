//! Programs a target through probe-rs. Unlike tracing, this halts and resets it.

use std::path::Path;

use probe_rs::Permissions;
use probe_rs::flashing::{ElfLoader, ElfOptions, download_file};

use super::ProbeOptions;
use super::attach::{attach, open_probe};
use super::failure::root_cause;
use super::families::{Family, Maker, Part};
use crate::{Diagnosis, Error};

/// Writes an ELF to the target's flash and starts it. `part` is the chip as probe-rs names it;
/// without one, a known chip is identified from its registers. Returns the part that was used.
pub fn flash(options: &ProbeOptions, part: Option<&str>, elf: &Path) -> Result<String, Error> {
    let part = part.map_or_else(|| identify_part(options), |part| Ok(part.into()))?;
    let (probe, _) = open_probe(options)?;
    let program = || -> Result<(), Box<dyn std::error::Error>> {
        let mut session = match probe.attach(part.as_str(), Permissions::default()) {
            Ok(session) => session,
            // The old firmware may be asleep.
            Err(_) => {
                open_probe(options)?.0.attach_under_reset(part.as_str(), Permissions::default())?
            }
        };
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
    let options = ProbeOptions { chip: None, serial: None, ..options.clone() };
    let mut target = attach(&options, true, &|| false)?;
    target.restore()?;
    let name = target.chip.part.and_then(|part| flashed_as(&target.family(), &part));
    name.ok_or(Diagnosis::UnknownPart)
}

fn flashed_as(family: &Family, part: &Part) -> Option<String> {
    let prefix = if family.maker == Some(Maker::St) { "STM32" } else { "" };
    (!part.flashed_as.is_empty()).then(|| format!("{prefix}{}", part.flashed_as))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimulatedBoard;
    use crate::source::probe::family_table::FAMILIES;

    #[test]
    fn probe_rs_knows_every_part_in_the_table() {
        let registry = probe_rs::config::Registry::from_builtin_families();
        let parts = FAMILIES
            .iter()
            .flat_map(|family| family.parts.iter().filter_map(|part| flashed_as(family, part)));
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
