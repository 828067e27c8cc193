//! The board's probe, as probe-rs sees it: USB commands that take time, SWD, and an SWO receiver.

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

use super::dap::Refusal;
use super::probe_model::ProbeModel;
use super::{Board, SimulatedBoard, Trouble};
use crate::host_clock::HostClock;

/// What a word takes on the wire, with the probe's pauses: 100 kB/s at 1.8 MHz.
const CLOCKS_PER_WORD: u32 = 72;
const DP_SELECT: u8 = 0x8;
const NRST: u32 = 1 << 7;
/// How a write of TARGETSEL starts, and how many bits it has.
const TARGETSEL_REQUEST: u64 = 0x1f99;
const TARGETSEL_BITS: u8 = 48;

pub(super) fn open(board: SimulatedBoard) -> Result<Probe, DebugProbeError> {
    let mut state = board.lock();
    let refusal = match state.trouble {
        Some(Trouble::Unplugged) => io::ErrorKind::NotFound,
        Some(Trouble::ProbeRefuses(kind)) => kind,
        _ => {
            let model = state.receiver.model;
            state.swd_khz = model.first_swd_khz;
            let host = state.host.clone();
            let jitter = state.noise.fork();
            drop(state);
            return Ok(Probe::new(SimulatedProbe { board, model, host, jitter }));
        }
    };
    Err(ProbeCreationError::Usb(refusal.into()).into())
}

#[derive(Debug)]
struct SimulatedProbe {
    board: SimulatedBoard,
    model: ProbeModel,
    host: HostClock,
    jitter: fastrand::Rng,
}

impl SimulatedProbe {
    /// One USB command, which the probe carries out at some moment of its round trip.
    fn command<T>(
        &mut self,
        carry_out: impl FnOnce(&SimulatedBoard) -> Result<T, ArmError>,
    ) -> Result<T, ArmError> {
        let time = self.model.command_time.mul_f64(1.0 + self.jitter.f64() / 2.0);
        let way_there = time.mul_f64(0.25 + self.jitter.f64() / 2.0);
        self.host.spend(way_there);
        let mut board = self.board.lock();
        board.usb_commands += 1;
        if board.trouble == Some(Trouble::Unplugged) {
            return Err(DebugProbeError::Usb(io::ErrorKind::ConnectionAborted.into()).into());
        }
        drop(board);
        let result = carry_out(&self.board);
        self.host.spend(time - way_there);
        self.host.wait_if_real(time);
        result
    }

    fn set_reset(&mut self, held: bool) -> Result<(), DebugProbeError> {
        let done = self.command(|board| {
            board.lock().hold_reset(held);
            Ok(())
        });
        done.map_err(|error| DebugProbeError::Other(error.to_string()))
    }
}

/// One transfer over SWD.
fn transfer<T>(
    board: &SimulatedBoard,
    run: impl FnOnce(&mut Board, u8) -> Result<T, Refusal>,
) -> Result<T, ArmError> {
    let mut board = board.lock();
    board.host.spend(Duration::from_millis(CLOCKS_PER_WORD.into()) / board.swd_khz);
    let port = board.selected_port();
    run(&mut board, port).map_err(|refusal| match refusal {
        Refusal::Wait => DapError::WaitResponse.into(),
        Refusal::NoAcknowledge => DapError::NoAcknowledge.into(),
        Refusal::Fault => {
            // The other drivers write ABORT by themselves.
            if !board.receiver.model.is_st_link {
                let _ = board.write_dp(0, 0x1e);
            }
            DapError::FaultResponse.into()
        }
    })
}

fn read(board: &SimulatedBoard, address: RegisterAddress) -> Result<u32, ArmError> {
    transfer(board, |board, port| {
        if address.is_ap() {
            board.read_ap(port, address.lsb())
        } else {
            board.read_dp(address.lsb())
        }
    })
}

impl RawDapAccess for SimulatedProbe {
    fn raw_read_register(&mut self, address: RegisterAddress) -> Result<u32, ArmError> {
        self.command(|board| read(board, address))
    }

    fn raw_read_block(
        &mut self,
        address: RegisterAddress,
        values: &mut [u32],
    ) -> Result<(), ArmError> {
        self.command(|board| {
            for value in values {
                *value = read(board, address)?;
            }
            Ok(())
        })
    }

    fn raw_write_register(&mut self, address: RegisterAddress, value: u32) -> Result<(), ArmError> {
        let write = |board: &SimulatedBoard| {
            transfer(board, |board, port| {
                if address.is_ap() {
                    board.write_ap(port, address.lsb(), value)
                } else {
                    board.write_dp(address.lsb(), value)
                }
            })
        };
        if self.model.is_st_link && !address.is_ap() && address.lsb() & 0xf == DP_SELECT {
            return write(&self.board);
        }
        self.command(write)
    }

    fn jtag_sequence(&mut self, _: u8, _: bool, _: u64) -> Result<(), DebugProbeError> {
        Ok(())
    }

    fn swj_sequence(&mut self, len: u8, bits: u64) -> Result<(), DebugProbeError> {
        let is_selection =
            !self.model.is_st_link && len == TARGETSEL_BITS && bits & 0x1fff == TARGETSEL_REQUEST;
        self.board.lock().port.target_selection = is_selection.then_some((bits >> 13) as u32);
        Ok(())
    }

    fn swj_pins(&mut self, levels: u32, chosen: u32, _: u32) -> Result<u32, DebugProbeError> {
        if chosen != NRST {
            return Err(DebugProbeError::CommandNotSupportedByProbe { command_name: "swj_pins" });
        }
        self.set_reset(levels & NRST == 0)?;
        Ok(u32::MAX)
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
        self.command(|board| {
            board.lock().receiver.listen(Some(config.baud()));
            Ok(())
        })
    }

    fn disable_swo(&mut self) -> Result<(), ArmError> {
        self.command(|board| {
            board.lock().receiver.listen(None);
            Ok(())
        })
    }

    fn read_swo_timeout(&mut self, _: Duration) -> Result<Vec<u8>, ArmError> {
        let bytes = self.command(|board| {
            let receiver = &mut board.lock().receiver;
            assert!(receiver.is_listening() || !receiver.model.panics_when_not_listening);
            if receiver.is_locked_up {
                return Err(DebugProbeError::Usb(io::ErrorKind::TimedOut.into()).into());
            }
            Ok(receiver.take())
        })?;
        // An ST-LINK has only said how many there are.
        if self.model.is_st_link && !bytes.is_empty() {
            return self.command(|_| Ok(bytes));
        }
        Ok(bytes)
    }

    fn swo_buffer_size(&mut self) -> Option<usize> {
        (!self.model.is_st_link).then_some(self.model.buffer_bytes)
    }
}

impl DebugProbe for SimulatedProbe {
    fn get_name(&self) -> &str {
        self.model.driver_name
    }

    fn speed_khz(&self) -> u32 {
        self.board.lock().swd_khz
    }

    fn set_speed(&mut self, khz: u32) -> Result<u32, DebugProbeError> {
        let speed = self.model.swd_khz.iter().rfind(|&&speed| speed <= khz);
        let speed = *speed.ok_or(DebugProbeError::UnsupportedSpeed(khz))?;
        self.board.lock().swd_khz = speed;
        Ok(speed)
    }

    fn attach(&mut self) -> Result<(), DebugProbeError> {
        if self.model.is_st_link {
            let found = self.command(|board| transfer(board, |board, _| board.read_dp(0)));
            found.map_err(|_| DebugProbeError::TargetNotFound)?;
        }
        Ok(())
    }

    fn detach(&mut self) -> Result<(), probe_rs::Error> {
        Ok(())
    }

    fn target_reset(&mut self) -> Result<(), DebugProbeError> {
        self.set_reset(true)?;
        self.set_reset(false)
    }

    fn target_reset_assert(&mut self) -> Result<(), DebugProbeError> {
        self.set_reset(true)
    }

    fn target_reset_deassert(&mut self) -> Result<(), DebugProbeError> {
        self.set_reset(false)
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
