//! Tracing through a debug probe, without ever halting the core.
//!
//! `session` has the one loop, which runs a `transport` over a `connection`. The other files each
//! handle one part of the chip or of the probe. It knows nothing of what the bytes mean.

mod chip;
mod clock;
mod comparators;
mod connection;
mod etm;
mod families;
mod flash;
mod flash_check;
mod link;
mod list;
mod monitor;
mod registers;
pub(crate) mod rtt_channels;
mod rtt_role;
mod session;
mod swo_reader;
mod trace_units;
mod transport;

pub use self::families::chip_families;
pub use self::flash::flash;
pub use self::list::{ProbeInfo, probes};
pub(crate) use self::session::capture;
use crate::{Baud, Instruments, SimulatedBoard, TracedFunction};

/// How to trace through a probe. The default works everything out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ProbeOptions {
    /// Which probe, as [`ProbeInfo::selector`] gives it, or a serial number. By default, the only one.
    pub selector: Option<String>,
    /// A simulated board to use instead of a real probe.
    pub board: Option<SimulatedBoard>,
    /// The chip's family, one of [`chip_families`], or a part number in one.
    pub chip: Option<String>,
    /// The speed of the SWO pin.
    pub baud: Option<Baud>,
    /// Whether to reset the target once trace is set up, to see it start.
    pub reset: bool,
    /// The watches and the PC sampling to start with.
    pub instruments: Instruments,
    /// Whether to read marks over RTT, and not trace over SWO. A core without an ITM always does.
    pub rtt: bool,
    /// A function to trace with the ETM too. The formatter then takes about a fifth of the link.
    pub function: Option<TracedFunction>,
}
