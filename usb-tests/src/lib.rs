//! A model of an ST-LINK in front of the simulated board, on a stand-in USB bus, so that the
//! product and probe-rs's own ST-LINK driver can both run unchanged.
//!
//! The model follows what open-source drivers send and expect. It was not compared with hardware.

mod bench;
mod st_link;

pub use bench::Bench;
pub use st_link::{CommandKind, Tally};
