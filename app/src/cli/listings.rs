//! `swoscope probes` and `swoscope list`.

use swoscope_capture::{Diagnosis, SimulatedBoard};

use super::table::Table;
use super::{args, output};
use crate::base::text::{escape_controls, sentence};
use crate::base::units::{size, stopwatch};
use crate::session::sources::recordings_folder;

pub(super) fn probes(args: &args::Probes) -> anyhow::Result<()> {
    if args.udev_rules {
        return output::print(include_str!("../../assets/69-swoscope.rules"));
    }
    let probes = swoscope_capture::probes();
    let mut table = Table::new(["Probe", "Record with"], 2);
    for probe in &probes {
        let note = if probe.accessible { "" } else { " (no permission)" };
        table.row([format!("{}{note}", probe.name), format!("--probe {}", probe.selector)]);
    }
    table.row([SimulatedBoard::NAME, "--simulated"]);
    output::print(&table.into_text())?;
    if probes.is_empty() {
        output::note(&format!("note: {}", sentence(&Diagnosis::NoProbe.to_string())));
    } else if probes.iter().any(|probe| !probe.accessible) {
        output::note(&format!("note: {}", sentence(&Diagnosis::NoPermission.to_string())));
    }
    Ok(())
}

pub(super) fn recordings(args: &args::List) -> anyhow::Result<()> {
    let folder = args.folder.clone().unwrap_or_else(recordings_folder);
    let is_unused = args.folder.is_none() && !folder.exists();
    let found = if is_unused { Vec::new() } else { swoscope_capture::recordings(&folder)? };
    if found.is_empty() {
        output::note(&format!(
            "note: There are no recordings in {}.",
            escape_controls(&folder.to_string_lossy())
        ));
        return Ok(());
    }
    let mut table = Table::new(["Recording", "Started", "Source", "Length", "Size"], 3);
    for info in found {
        let started =
            jiff::Zoned::try_from(info.started).map(|time| time.strftime("%F %T").to_string());
        table.row([
            info.path.display().to_string(),
            started.unwrap_or_default(),
            info.setup.source.unwrap_or_default(),
            stopwatch(info.duration),
            size(info.size_bytes),
        ]);
    }
    output::print(&table.into_text())
}
