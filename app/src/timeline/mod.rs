//! Events in, runs out: who ran when, and what is not known.

mod columns;
mod forest;
mod nesting;
mod run;
mod spans;
mod store;
mod tasks;
#[cfg(test)]
mod tests;

pub(crate) use nesting::{Nesting, Sink};
pub(crate) use run::{Bounds, Certainty, Edge, Gap, Metric, Preemption, Run, Span};
pub(crate) use spans::{Piece, Row, Spans};
pub(crate) use store::{RunId, Store, Stretch};
pub(crate) use tasks::{Task, TaskId, TaskKind, Tasks};
