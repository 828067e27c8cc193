//! Events in, runs out: who ran when, and what is not known.

mod columns;
mod forest;
mod log;
mod nesting;
mod pages;
mod run;
mod signals;
mod sink;
mod spans;
mod store;
mod tasks;
#[cfg(test)]
mod tests;
mod values;
mod windows;

pub(crate) use log::Line;
pub(crate) use nesting::Nesting;
pub(crate) use pages::{Answer, Direction, Lane, Leaf, PAGE_BYTES, Pages, Pass, Question};
pub(crate) use run::{Bounds, Certainty, Edge, Gap, Metric, Past, Preemption, Ready, Run, Span};
pub(crate) use signals::{Origin, Sample, SignalId, Signals};
pub(crate) use sink::Sink;
pub(crate) use spans::{Piece, Row, Spans};
pub(crate) use store::{RunId, Store, Stretch};
pub(crate) use tasks::{MOST_TRACKS, Task, TaskId, TaskKind, Tasks};
pub(crate) use values::Band;
pub(crate) use windows::Windows;
