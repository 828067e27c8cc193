//! What an ELF, RTIC source or an SVD file declares, and the names that follow from them.
//!
//! Each reader returns what it understood and says what it did not. This module knows nothing
//! of protocols, and is there only with the `firmware` feature, which is on by default.

mod code_map;
mod combine;
mod elf;
mod kernels;
mod log_table;
mod names;
mod rtic;
mod svd;
mod variables;

pub use self::code_map::{CodeMap, Place};
pub use self::combine::Firmware;
pub use self::elf::{Elf, Flow, Function, ImageId, Instruction, Program, Segment};
pub use self::kernels::{
    AsyncTask, Kernel, KernelKind, KernelObject, Meaning, Memory, Sensor, StackUse, Thread,
    ThreadField, ThreadNews,
};
pub use self::log_table::{LogSymbol, LogTable};
pub use self::names::{
    Dispatcher, Location, Mark, MarkAction, MarkKind, Monotonic, Names, Priority, Resource,
    RticVersion, ScopeMarks, Task, TaskKind,
};
pub use self::rtic::RticApp;
pub use self::svd::Svd;
pub use self::variables::{ValueKind, Variable};

/// A file that is not of the kind that it was given as.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "it is not a readable ELF file ({0}). Give the file that the linker wrote, not a .bin or .hex"
    )]
    NotElf(String),
    #[error("it is not a readable SVD file ({0})")]
    NotSvd(String),
}
