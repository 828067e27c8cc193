//! The ST-LINK. `usb` frames commands, `command` parses them, `firmware` carries them out, and
//! `swd` takes them to the target.

mod command;
mod firmware;
mod generation;
mod log;
mod swd;
mod tally;
mod usb;

pub(crate) use generation::Generation;
pub(crate) use log::Log;
pub use tally::{CommandKind, Tally};
pub(crate) use usb::StLink;
