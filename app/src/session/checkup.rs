//! What the command line and the window say alike of a checkup, and of changes to a chip.

use std::collections::BTreeSet;

use swoscope_capture::{Change, Checkup, CheckupStep, StepOutcome};

use crate::base::text::{escape_controls, sentence};

pub(crate) const FILE_NAME: &str = "swoscope-doctor.json";
/// How the file starts.
pub(crate) const HEAD: &str = "{\n  \"swoscope_doctor\":";
pub(crate) const ABOUT_THE_FILE: &str =
    "It has register values and timings for a bug report, and nothing of the firmware.";

pub(crate) fn file_text(checkup: &Checkup) -> serde_json::Result<String> {
    #[derive(serde::Serialize)]
    struct File<'a> {
        swoscope_doctor: u32,
        #[serde(flatten)]
        checkup: &'a Checkup,
    }
    Ok(serde_json::to_string_pretty(&File { swoscope_doctor: 1, checkup })? + "\n")
}

pub(crate) fn detail(step: &CheckupStep) -> String {
    sentence(&escape_controls(&step.detail))
}

pub(crate) fn word(outcome: StepOutcome) -> &'static str {
    match outcome {
        StepOutcome::Passed => "ok",
        StepOutcome::Failed => "FAILED",
        StepOutcome::Skipped | StepOutcome::NotTried => "skipped",
    }
}

/// Such as "keep the clock running in sleep; clock a DMA controller".
pub(crate) fn actions(changes: &BTreeSet<Change>) -> String {
    changes.iter().map(|change| change.action()).collect::<Vec<_>>().join("; ")
}
