//! What the DWT is asked to report besides exceptions.

use serde::{Deserialize, Serialize};
use swoscope_decoder::firmware::Variable;
use swoscope_decoder::{Address, Cycles};

use crate::Diagnosis;

/// The accesses that a watch reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Accesses {
    /// Stores.
    #[default]
    Writes,
    /// Loads.
    Reads,
    /// Both, which finding a lost update takes.
    Both,
}

/// A variable whose accesses are reported.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Watchpoint {
    /// The variable.
    pub variable: Variable,
    /// Which of its accesses.
    pub accesses: Accesses,
    /// Whether each comes with the address of its instruction.
    pub with_pc: bool,
}

impl Watchpoint {
    /// A watch on `variable`.
    pub fn new(variable: Variable, accesses: Accesses, with_pc: bool) -> Self {
        Self { variable, accesses, with_pc }
    }

    /// Says why no comparator of any chip could watch it.
    pub fn check(&self) -> Result<(), Diagnosis> {
        let name = self.variable.name.clone();
        let size = self.variable.size;
        if ![1, 2, 4].contains(&size) {
            Err(Diagnosis::VariableTooWide { name, size })
        } else if !self.variable.address.0.is_multiple_of(size) {
            Err(Diagnosis::VariableMisaligned { name, size })
        } else {
            Ok(())
        }
    }

    /// What one access costs on the wire, with a typical timestamp.
    pub fn bytes_per_access(&self) -> u32 {
        1 + self.variable.size.min(4) + if self.with_pc { 5 } else { 0 } + 3
    }
}

/// The watches and the PC sampling of a capture through a probe.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Instruments {
    /// The variables to watch.
    pub watches: Vec<Watchpoint>,
    /// The time between PC samples. The nearest of [`Self::sample_intervals`] is used.
    pub sample_interval: Option<Cycles>,
}

impl Instruments {
    /// The intervals that the DWT can sample at, shortest first: up to 16 steps of 64 or of 1,024 cycles.
    pub fn sample_intervals() -> impl DoubleEndedIterator<Item = Cycles> {
        (1..16).map(|steps| steps * 64).chain((1..=16).map(|steps| steps * 1024)).map(Cycles)
    }
}

/// A function whose instructions the ETM traces, with those of all that it calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TracedFunction {
    /// Its name.
    pub name: String,
    /// Trace starts at this instruction.
    pub start: Address,
    /// It stops at any of these. Each takes a comparator, as the start does.
    pub stops: Vec<Address>,
}

impl TracedFunction {
    /// Trace from `start` to any of `stops`.
    pub fn new(name: impl Into<String>, start: Address, stops: Vec<Address>) -> Self {
        Self { name: name.into(), start, stops }
    }
}
