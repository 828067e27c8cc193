//! The board's probe, as probe-rs sees it: a debug port, memory access ports and an SWO receiver.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use probe_rs::CoreStatus;
use probe_rs::architecture::arm::sequences::ArmDebugSequence;
use probe_rs::architecture::arm::{
    ArmCommunicationInterface, ArmDebugInterface, ArmError, DapError, DapProbe, RawDapAccess,
    RegisterAddress, SwoAccess, SwoConfig,
};
use probe_rs::probe::{DebugProbe, DebugProbeError, Probe, ProbeCreationError, WireProtocol};

use super::{PROBE_NAME, SimulatedBoard, Trouble};

/// What a transfer takes where time is simulated.
const TRANSFER_TIME: Duration = Duration::from_micros(60);
const WORD_TIME: Duration = Duration::from_micros(12);

const DP_IDR: u8 = 0x0;
const DP_CTRL_STAT: u8 = 0x4;
const DP_SELECT: u8 = 0x8;
const AP_CSW: u8 = 0x00;
const AP_TAR: u8 = 0x04;
const AP_DRW: u8 = 0x0c;
const AP_BD0: u8 = 0x10;
const AP_BD3: u8 = 0x1c;
const AP_BASE: u8 = 0xf8;
const AP_IDR: u8 = 0xfc;

pub(super) fn open(board: SimulatedBoard) -> Result<Probe, DebugProbeError> {
    let trouble = board.lock().trouble;
    let refusal = match trouble {
        Some(Trouble::Unplugged) => io::ErrorKind::NotFound,
        Some(Trouble::ProbeRefuses(kind)) => kind,
        _ => {
            return Ok(Probe::new(SimulatedProbe {
                board,
                ctrl_stat: 0,
                port: 0,
                csw: [0x2300_0042; 3],
                tar: [0; 3],
            }));
        }
    };
    Err(ProbeCreationError::Usb(refusal.into()).into())
}

#[derive(Debug)]
struct SimulatedProbe {
    board: SimulatedBoard,
    ctrl_stat: u32,
    port: u8,
    csw: [u32; 3],
    tar: [u32; 3],
}

impl SimulatedProbe {
    fn usb_transfer(&self) -> Result<Option<Trouble>, ArmError> {
        let board = self.board.lock();
        board.host.spend(TRANSFER_TIME);
        match board.trouble {
            Some(Trouble::Unplugged) => {
                Err(DebugProbeError::Usb(io::ErrorKind::ConnectionAborted.into()).into())
            }
            trouble => Ok(trouble),
        }
    }

    /// Returns the selected access port, if the chip has it.
    fn swd_transfer(&self) -> Result<Option<usize>, ArmError> {
        if self.usb_transfer()? == Some(Trouble::NoPower) {
            return Err(DapError::NoAcknowledge.into());
        }
        Ok(self.board.lock().has_port(self.port).then_some(self.port.into()))
    }

    fn register(&mut self, address: RegisterAddress, port: Option<usize>) -> u32 {
        match (address.is_ap(), address.lsb(), port) {
            (false, DP_IDR, _) => 0x2ba0_1477,
            // Each power-up request is acknowledged in the bit above it.
            (false, DP_CTRL_STAT, _) => {
                self.ctrl_stat & 0x5000_0000 | (self.ctrl_stat & 0x5000_0000) << 1
            }
            (true, AP_CSW, Some(port)) => self.csw[port],
            (true, AP_TAR, Some(port)) => self.tar[port],
            (true, register @ (AP_DRW | AP_BD0..=AP_BD3), Some(port)) => {
                let (address, _) = self.data_access(port, register);
                self.board.lock().read((self.port, address))
            }
            (true, AP_BASE, Some(_)) => 0xe00f_f003,
            (true, AP_IDR, Some(_)) => 0x2477_0011,
            _ => 0,
        }
    }

    /// The address and the byte lanes of a data access, after which TAR moves on.
    fn data_access(&mut self, port: usize, register: u8) -> (u32, u32) {
        let address = self.tar[port];
        let size = 1 << (self.csw[port] & 3).min(2);
        if register != AP_DRW {
            return (address & !0xf | u32::from(register & 0xc), u32::MAX);
        }
        if self.csw[port] >> 4 & 3 != 0 {
            self.tar[port] = address.wrapping_add(size);
        }
        (address & !3, (u32::MAX >> (32 - 8 * size)) << (8 * (address & 3)))
    }
}

impl RawDapAccess for SimulatedProbe {
    fn raw_read_register(&mut self, address: RegisterAddress) -> Result<u32, ArmError> {
        self.swd_transfer().map(|port| self.register(address, port))
    }

    /// A block takes one USB transfer, and a little more for each word.
    fn raw_read_block(
        &mut self,
        address: RegisterAddress,
        values: &mut [u32],
    ) -> Result<(), ArmError> {
        let port = self.swd_transfer()?;
        self.board.lock().host.spend(WORD_TIME * values.len().saturating_sub(1) as u32);
        for value in values {
            *value = self.register(address, port);
        }
        Ok(())
    }

    fn raw_write_register(&mut self, address: RegisterAddress, value: u32) -> Result<(), ArmError> {
        match (address.is_ap(), address.lsb(), self.swd_transfer()?) {
            (false, DP_CTRL_STAT, _) => self.ctrl_stat = value,
            (false, DP_SELECT, _) => self.port = (value >> 24) as u8,
            (true, AP_CSW, Some(port)) => self.csw[port] = value | 0x40,
            (true, AP_TAR, Some(port)) => self.tar[port] = value,
            (true, register @ (AP_DRW | AP_BD0..=AP_BD3), Some(port)) => {
                let (address, lanes) = self.data_access(port, register);
                let mut board = self.board.lock();
                let place = (self.port, address);
                let value = value & lanes | board.stored(place) & !lanes;
                board.write(place, value);
            }
            _ => {}
        }
        Ok(())
    }

    fn jtag_sequence(&mut self, _: u8, _: bool, _: u64) -> Result<(), DebugProbeError> {
        Ok(())
    }

    fn swj_sequence(&mut self, _: u8, _: u64) -> Result<(), DebugProbeError> {
        Ok(())
    }

    fn swj_pins(&mut self, _: u32, _: u32, _: u32) -> Result<u32, DebugProbeError> {
        Err(DebugProbeError::CommandNotSupportedByProbe { command_name: "swj_pins" })
    }

    fn into_probe(self: Box<Self>) -> Box<dyn DebugProbe> {
        self
    }

    fn core_status_notification(&mut self, _: CoreStatus) -> Result<(), DebugProbeError> {
        Ok(())
    }
}

impl DapProbe for SimulatedProbe {}

impl SwoAccess for SimulatedProbe {
    fn enable_swo(&mut self, config: &SwoConfig) -> Result<(), ArmError> {
        self.usb_transfer()?;
        self.board.lock().listen(Some(config.baud()));
        Ok(())
    }

    fn disable_swo(&mut self) -> Result<(), ArmError> {
        self.usb_transfer()?;
        self.board.lock().listen(None);
        Ok(())
    }

    fn read_swo_timeout(&mut self, _: Duration) -> Result<Vec<u8>, ArmError> {
        self.usb_transfer()?;
        Ok(std::mem::take(&mut self.board.lock().probe_buffer))
    }
}

impl DebugProbe for SimulatedProbe {
    fn get_name(&self) -> &str {
        PROBE_NAME
    }

    fn speed_khz(&self) -> u32 {
        1800
    }

    fn set_speed(&mut self, _: u32) -> Result<u32, DebugProbeError> {
        Ok(self.speed_khz())
    }

    fn attach(&mut self) -> Result<(), DebugProbeError> {
        // An ST-LINK looks for the target as it enters SWD mode.
        self.swd_transfer().map_err(|_| DebugProbeError::TargetNotFound)?;
        Ok(())
    }

    fn detach(&mut self) -> Result<(), probe_rs::Error> {
        Ok(())
    }

    fn target_reset(&mut self) -> Result<(), DebugProbeError> {
        self.board.lock().reset();
        Ok(())
    }

    fn target_reset_assert(&mut self) -> Result<(), DebugProbeError> {
        Ok(())
    }

    fn target_reset_deassert(&mut self) -> Result<(), DebugProbeError> {
        self.target_reset()
    }

    fn select_protocol(&mut self, protocol: WireProtocol) -> Result<(), DebugProbeError> {
        if protocol == WireProtocol::Swd {
            Ok(())
        } else {
            Err(DebugProbeError::UnsupportedProtocol(protocol))
        }
    }

    fn active_protocol(&self) -> Option<WireProtocol> {
        Some(WireProtocol::Swd)
    }

    fn has_arm_interface(&self) -> bool {
        true
    }

    fn try_get_arm_debug_interface<'probe>(
        self: Box<Self>,
        sequence: Arc<dyn ArmDebugSequence>,
    ) -> Result<Box<dyn ArmDebugInterface + 'probe>, (Box<dyn DebugProbe>, ArmError)> {
        Ok(ArmCommunicationInterface::create(self, sequence, false))
    }

    fn get_swo_interface(&self) -> Option<&dyn SwoAccess> {
        Some(self)
    }

    fn get_swo_interface_mut(&mut self) -> Option<&mut dyn SwoAccess> {
        Some(self)
    }

    fn into_probe(self: Box<Self>) -> Box<dyn DebugProbe> {
        self
    }

    fn try_as_dap_probe(&mut self) -> Option<&mut dyn DapProbe> {
        Some(self)
    }

    fn get_target_voltage(&mut self) -> Result<Option<f32>, DebugProbeError> {
        Ok(Some(if self.board.lock().trouble == Some(Trouble::NoPower) { 0.02 } else { 3.27 }))
    }
}
