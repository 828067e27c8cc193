//! The simulated chip at its pins, for a model of a probe's firmware to drive.

use std::collections::BTreeMap;

pub use super::dap::Refusal;
use super::{Board, SimulatedBoard, part, probe_model};
use crate::host_clock::HostClock;

/// A chip, and the SWO receiver of the ST-LINK on its board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nucleo {
    /// At 100 MHz, with a V2-1.
    F411re,
    /// At 160 MHz, with a V3.
    U575zi,
    /// At 120 MHz, with a V3.
    H743zi,
}

/// A board that runs in real time. Clones are the same board.
#[derive(Clone, Debug)]
pub struct Target(SimulatedBoard);

impl Target {
    pub fn new(nucleo: Nucleo) -> Self {
        let (part, probe) = match nucleo {
            Nucleo::F411re => (part::F411, probe_model::ST_LINK_V2),
            Nucleo::U575zi => (part::U575, probe_model::ST_LINK_V3),
            Nucleo::H743zi => (part::H743, probe_model::ST_LINK_V3),
        };
        Self(SimulatedBoard::with(Board::new(part, probe, 1, HostClock::real())))
    }

    pub fn read_dp(&self, address: u8) -> Result<u32, Refusal> {
        self.0.lock().read_dp(address)
    }

    pub fn write_dp(&self, address: u8, value: u32) -> Result<(), Refusal> {
        self.0.lock().write_dp(address, value)
    }

    pub fn read_ap(&self, port: u8, address: u8) -> Result<u32, Refusal> {
        self.0.lock().read_ap(port, address)
    }

    pub fn write_ap(&self, port: u8, address: u8, value: u32) -> Result<(), Refusal> {
        self.0.lock().write_ap(port, address, value)
    }

    /// Drives NRST.
    pub fn hold_reset(&self, held: bool) {
        self.0.lock().hold_reset(held);
    }

    /// Starts the receiver at the nearest rate that it has, or stops it.
    pub fn listen(&self, baud: Option<u32>) {
        self.0.lock().receiver.listen(baud);
    }

    pub fn take_swo(&self) -> Vec<u8> {
        self.0.lock().receiver.take()
    }

    pub fn halts(&self) -> u32 {
        self.0.halts()
    }

    pub fn bus_faults(&self) -> u32 {
        self.0.lock().bus_faults
    }

    pub fn resets(&self) -> u32 {
        self.0.lock().resets
    }

    /// The registers that are not zero, by access port and address.
    pub fn settings(&self) -> BTreeMap<(u8, u32), u32> {
        self.0.lock().settings()
    }
}
