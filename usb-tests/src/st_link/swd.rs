//! The ST-LINK's end of the SWD wires. It passes the target's refusals on, and neither tries
//! again nor clears a sticky error: whether real firmware does is not known.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use swoscope_capture::stand_in::{Refusal, Target};

use super::command::{AccessPort, Block, Khz, Register, Width};

// From Arm's ADIv5 (IHI 0031).
const DP_IDR: u8 = 0x0;
const DP_CTRL_STAT: u8 = 0x4;
const POWER_UP_REQUESTS: u32 = 0x5000_0000;
const AP_CSW: u8 = 0x00;
const AP_TAR: u8 = 0x04;
const AP_DRW: u8 = 0x0c;
/// Privileged data accesses by the debugger, after each of which TAR moves on.
const CSW_INCREMENTING: u32 = 0x2300_0010;
/// TAR need not carry beyond its low ten bits.
const TAR_SPAN_BYTES: u32 = 1024;
/// A request, an acknowledgement, a word with its parity, and two turnarounds.
const CLOCKS_PER_TRANSFER: u64 = 46;

/// The first byte of most replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    NoTarget = 0x09,
    ApWait = 0x10,
    ApFault = 0x11,
    ApError = 0x12,
    DpWait = 0x14,
    DpFault = 0x15,
    DpError = 0x16,
    BadAp = 0x1d,
    Ok = 0x80,
}

impl Status {
    pub(super) fn of<T>(result: Result<T, Self>) -> Self {
        result.err().unwrap_or(Self::Ok)
    }

    fn of_refusal(register: Register, refusal: Refusal) -> Self {
        match (register, refusal) {
            (Register::Ap(..), Refusal::Wait) => Self::ApWait,
            (Register::Ap(..), Refusal::Fault) => Self::ApFault,
            (Register::Ap(..), Refusal::NoAcknowledge) => Self::ApError,
            (Register::Dp(_), Refusal::Wait) => Self::DpWait,
            (Register::Dp(_), Refusal::Fault) => Self::DpFault,
            (Register::Dp(_), Refusal::NoAcknowledge) => Self::DpError,
        }
    }
}

pub(super) struct Swd {
    pub(super) speed: Khz,
    target: Target,
    open_ports: BTreeSet<AccessPort>,
}

impl Swd {
    pub(super) fn new(target: Target, speed: Khz) -> Self {
        Self { speed, target, open_ports: BTreeSet::new() }
    }

    /// Finds the debug port and powers it up. Only the first access port is then open.
    pub(super) fn connect(&mut self) -> Result<(), Status> {
        self.open_ports = BTreeSet::from([AccessPort(0)]);
        self.read(Register::Dp(DP_IDR)).map_err(|_| Status::NoTarget)?;
        self.write(Register::Dp(DP_CTRL_STAT), POWER_UP_REQUESTS)
    }

    pub(super) fn open(&mut self, port: AccessPort) {
        self.open_ports.insert(port);
    }

    pub(super) fn read(&self, register: Register) -> Result<u32, Status> {
        let result = match register {
            Register::Dp(offset) => self.target.read_dp(offset),
            Register::Ap(port, offset) => self.target.read_ap(self.if_open(port)?, offset),
        };
        result.map_err(|refusal| Status::of_refusal(register, refusal))
    }

    pub(super) fn write(&self, register: Register, value: u32) -> Result<(), Status> {
        let result = match register {
            Register::Dp(offset) => self.target.write_dp(offset, value),
            Register::Ap(port, offset) => self.target.write_ap(self.if_open(port)?, offset, value),
        };
        result.map_err(|refusal| Status::of_refusal(register, refusal))
    }

    /// Fills `data` as far as the target answers.
    pub(super) fn read_memory(&self, block: Block, data: &mut [u8]) -> Result<(), Status> {
        for (index, item) in data.chunks_mut(block.width as usize).enumerate() {
            let lane = self.aim(block, index)?;
            let word = self.read(Register::Ap(block.port, AP_DRW))?.to_le_bytes();
            item.copy_from_slice(&word[lane..lane + item.len()]);
        }
        Ok(())
    }

    pub(super) fn write_memory(&self, block: Block, data: &[u8]) -> Result<(), Status> {
        for (index, item) in data.chunks(block.width as usize).enumerate() {
            let lane = self.aim(block, index)?;
            let mut word = [0; 4];
            word[lane..lane + item.len()].copy_from_slice(item);
            self.write(Register::Ap(block.port, AP_DRW), u32::from_le_bytes(word))?;
        }
        Ok(())
    }

    /// Sleeps for as long as `block` is on the wires. The first item is left to the time that
    /// every command takes, since a sleep so short would overshoot by more than its length.
    pub(super) fn spend_time_on(&self, block: Block) {
        let clocks = (block.bytes / block.width as usize - 1) as u64 * CLOCKS_PER_TRANSFER;
        thread::sleep(Duration::from_micros(clocks * 1000 / u64::from(self.speed.0)));
    }

    /// Points the access port at an item of `block`, and gives that item's first byte in DRW.
    fn aim(&self, block: Block, index: usize) -> Result<usize, Status> {
        let address = block.address.wrapping_add(index as u32 * block.width as u32);
        if index == 0 {
            let size = match block.width {
                Width::Byte => 0,
                Width::HalfWord => 1,
                Width::Word => 2,
            };
            self.write(Register::Ap(block.port, AP_CSW), CSW_INCREMENTING | size)?;
        }
        if index == 0 || address.is_multiple_of(TAR_SPAN_BYTES) {
            self.write(Register::Ap(block.port, AP_TAR), address)?;
        }
        Ok(address as usize % 4)
    }

    fn if_open(&self, port: AccessPort) -> Result<u8, Status> {
        if self.open_ports.contains(&port) { Ok(port.0) } else { Err(Status::BadAp) }
    }
}
