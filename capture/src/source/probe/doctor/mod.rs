//! Tries each step between the USB port and the SWO pin, and writes down all that it finds.
//!
//! Nothing of the firmware goes into a checkup: no code, no RAM, no address that ran, and no trace
//! but the patterns that it has the chip send.

mod chip_steps;
mod line_steps;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;

use self::chip_steps::Examination;
use super::ProbeOptions;
use crate::Diagnosis;

/// What [`doctor`] has found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checkup {
    /// The version of this crate.
    pub version: &'static str,
    /// The operating system and the processor.
    pub system: String,
    /// Whether it was of the simulated board.
    pub simulated: bool,
    /// All of them, in order, tried or not.
    pub steps: Vec<CheckupStep>,
}

impl Checkup {
    /// Whether a step has failed.
    pub fn has_failure(&self) -> bool {
        self.steps.iter().any(|step| step.outcome == StepOutcome::Failed)
    }
}

/// One thing that was tried.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckupStep {
    /// `permissions`, `attach`, `chip`, `sleep`, `clock`, `baud`, `load`, `rtt` or `put back`.
    pub name: &'static str,
    /// Whether all is well with it: it has passed, or does not apply.
    pub ok: bool,
    /// How it went.
    pub outcome: StepOutcome,
    /// What was found, or what is wrong and its cure.
    pub detail: String,
    /// What was read and measured, for whoever looks into a failure.
    pub facts: BTreeMap<String, String>,
}

/// How a step went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    /// It works.
    Passed,
    /// It does not.
    Failed,
    /// It does not apply to this board.
    Skipped,
    /// It needs a step that failed, or the checkup was cancelled.
    NotTried,
}

#[derive(Default)]
struct Facts(BTreeMap<String, String>);

impl Facts {
    fn note(&mut self, name: impl Into<String>, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    fn note_word(&mut self, name: impl Into<String>, word: u32) {
        self.note(name, format!("{word:#010x}"));
    }
}

/// An outcome with its detail. A diagnosis is a failure.
type Finding = Result<(StepOutcome, String), Diagnosis>;

fn passed(detail: impl Into<String>) -> Finding {
    Ok((StepOutcome::Passed, detail.into()))
}

fn skipped(detail: impl Into<String>) -> Finding {
    Ok((StepOutcome::Skipped, detail.into()))
}

fn not_tried(detail: &str) -> Finding {
    Ok((StepOutcome::NotTried, detail.into()))
}

struct Steps<'a> {
    done: Vec<CheckupStep>,
    on_step: &'a mut dyn FnMut(&CheckupStep) -> ControlFlow<()>,
    is_cancelled: bool,
}

impl Steps<'_> {
    fn run(&mut self, name: &'static str, step: impl FnOnce(&mut Facts) -> Finding) {
        let mut facts = Facts::default();
        let (outcome, detail) =
            step(&mut facts).unwrap_or_else(|failure| (StepOutcome::Failed, failure.to_string()));
        let ok = matches!(outcome, StepOutcome::Passed | StepOutcome::Skipped);
        let step = CheckupStep { name, ok, outcome, detail, facts: facts.0 };
        self.is_cancelled |= (self.on_step)(&step).is_break();
        self.done.push(step);
    }
}

type Step = fn(&mut Examination<'_>, &mut Facts) -> Finding;

const ON_THE_TARGET: [(&str, Step); 6] = [
    ("chip", chip_steps::chip),
    ("sleep", chip_steps::sleep),
    ("clock", chip_steps::clock),
    ("baud", line_steps::baud),
    ("load", line_steps::load),
    ("rtt", chip_steps::rtt),
];

/// Checks a probe and its target, in about five seconds, and puts the target back. The core is
/// never halted, and is reset only if the options say so. `on_step` hears of each step as it ends,
/// and can have the rest left out.
pub fn doctor(
    options: &ProbeOptions,
    mut on_step: impl FnMut(&CheckupStep) -> ControlFlow<()>,
) -> Checkup {
    let mut steps = Steps { done: Vec::new(), on_step: &mut on_step, is_cancelled: false };
    let mut examination = None;
    steps.run("permissions", |facts| chip_steps::permissions(options, facts));
    let may_attach = steps.done[0].outcome == StepOutcome::Passed && !steps.is_cancelled;
    steps.run("attach", |facts| {
        if !may_attach {
            return not_tried("not tried");
        }
        chip_steps::attach(options, facts, &mut examination)
    });
    for (name, step) in ON_THE_TARGET {
        let attached = examination.as_mut().filter(|_| !steps.is_cancelled);
        steps
            .run(name, |facts| attached.map_or(not_tried("not tried"), |found| step(found, facts)));
    }
    steps.run("put back", |facts| match &mut examination {
        Some(examination) => chip_steps::put_back(examination, facts),
        None => skipped("nothing was changed"),
    });
    Checkup {
        version: env!("CARGO_PKG_VERSION"),
        system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        simulated: options.board.is_some(),
        steps: steps.done,
    }
}
