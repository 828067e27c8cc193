//! Where trace bytes come from and go, and the thread that turns them into events.
//!
//! This crate knows nothing of timelines or windows.

#![warn(missing_docs)]

mod capture;
mod error;
mod file;
mod pipeline;
mod setup;
mod sniff;

pub use capture::{Batch, Capture, Progress, Stopper, Update};
pub use error::Error;
pub use file::{Input, Overrides};
pub use setup::Setup;
