//! Registers and SWO bytes through probe-rs.
//!
//! A probe-rs `Session` halts the core when it starts and when it ends, so this goes to the debug
//! port directly, which writes nothing to the target by itself.

use std::error::Error;
use std::io::ErrorKind;
use std::time::Duration;

use probe_rs::architecture::arm::dp::DpAddress;
use probe_rs::architecture::arm::memory::ArmMemoryInterface;
use probe_rs::architecture::arm::sequences::DefaultArmSequence;
use probe_rs::architecture::arm::{
    ArmDebugInterface, ArmError, FullyQualifiedApAddress, SwoConfig,
};
use probe_rs::probe::{Probe, WireProtocol};
use swoscope_decoder::Hz;

use super::ProbeOptions;
use super::list::{self, ProbeLimits};
use super::registers::{Bus, Register};
use crate::{Baud, Diagnosis};

/// Below this, no STM32 runs.
const MIN_VOLTS: f32 = 1.4;

pub(super) struct Link {
    interface: Box<dyn ArmDebugInterface>,
    pub(super) core_port: u8,
    pub(super) name: String,
    pub(super) limits: ProbeLimits,
}

impl Link {
    pub(super) fn open(options: &ProbeOptions) -> Result<Self, Diagnosis> {
        let mut probe = open_probe(options)?;
        let name = probe.get_name();
        // Probes that do not measure it, or are not wired to, read nothing or zero.
        let volts = probe.get_target_voltage().ok().flatten();
        let unanswered = |error: &dyn Error| match volts {
            Some(volts) if volts < MIN_VOLTS => Diagnosis::NoTargetPower { volts },
            _ => no_answer(error),
        };
        probe.select_protocol(WireProtocol::Swd).map_err(|error| why_not_open(&error))?;
        probe.attach_to_unspecified().map_err(|error| unanswered(&error))?;
        let interface = probe.try_into_arm_debug_interface(DefaultArmSequence::create());
        let mut interface = interface.map_err(|(_, error)| unanswered(&error))?;
        interface.select_debug_port(DpAddress::Default).map_err(|error| unanswered(&error))?;
        Ok(Self { interface, core_port: 0, limits: ProbeLimits::of(&name), name })
    }

    fn access<T>(
        &mut self,
        register: Register,
        access: impl FnOnce(&mut dyn ArmMemoryInterface, u64) -> Result<T, ArmError>,
    ) -> Result<T, Diagnosis> {
        let port = if let Bus::AccessPort(port) = register.bus { port } else { self.core_port };
        let memory =
            self.interface.memory_interface(&FullyQualifiedApAddress::v1_with_default_dp(port));
        memory
            .and_then(|mut memory| access(&mut *memory, register.address.into()))
            .map_err(|error| no_answer(&error))
    }

    pub(super) fn read(&mut self, register: Register) -> Result<u32, Diagnosis> {
        self.access(register, |memory, address| memory.read_word_32(address))
    }

    /// Reads `words` words from `first` on, and gives their bytes.
    pub(super) fn read_block(
        &mut self,
        first: Register,
        words: usize,
    ) -> Result<Vec<u8>, Diagnosis> {
        let mut block = vec![0; words];
        self.access(first, |memory, address| memory.read_32(address, &mut block))?;
        Ok(block.into_iter().flat_map(u32::to_le_bytes).collect())
    }

    pub(super) fn write(&mut self, register: Register, value: u32) -> Result<(), Diagnosis> {
        self.access(register, |memory, address| {
            memory.write_word_32(address, value).and_then(|()| memory.flush())
        })
    }

    pub(super) fn start_swo(&mut self, clock: Hz, baud: Baud) -> Result<(), Diagnosis> {
        let config = SwoConfig::new(clock.0.try_into().unwrap_or(u32::MAX)).set_baud(baud.0);
        self.interface
            .enable_swo(&config)
            .map_err(|error| Diagnosis::ProbeFailed { cause: root_cause(&error) })
    }

    pub(super) fn stop_swo(&mut self) {
        // It fails on a probe that was not receiving or has gone, and either way it is not now.
        let _ = self.interface.disable_swo();
    }

    pub(super) fn read_swo(&mut self) -> Option<Vec<u8>> {
        // An ST-LINK answers at once and drops the bytes of a read that times out, while the
        // other kinds wait for as long as they are allowed to.
        let timeout =
            Duration::from_millis(if self.limits.buffer_bytes.is_some() { 200 } else { 2 });
        self.interface.read_swo_timeout(timeout).ok()
    }
}

pub(super) fn open_probe(options: &ProbeOptions) -> Result<Probe, Diagnosis> {
    let probe = match &options.board {
        Some(board) => board.open(),
        None => list::choose(options.selector.as_deref())?.info.open(),
    };
    probe.map_err(|error| why_not_open(&error))
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string().trim_end_matches('.').into()
}

fn no_answer(error: &dyn Error) -> Diagnosis {
    Diagnosis::NoAnswer { cause: root_cause(error) }
}

fn why_not_open(error: &(dyn Error + 'static)) -> Diagnosis {
    let kind =
        causes(error).find_map(|cause| cause.downcast_ref::<std::io::Error>()).map(|io| io.kind());
    let cause = root_cause(error);
    // Some drivers pass the system's error on only as text.
    let says = |words: &str| cause.to_lowercase().contains(words);
    match kind {
        Some(ErrorKind::PermissionDenied) => Diagnosis::NoPermission,
        Some(ErrorKind::ResourceBusy) => Diagnosis::ProbeBusy,
        _ if says("permission denied") || says("errno 13") => Diagnosis::NoPermission,
        _ if says("busy") || says("errno 16") => Diagnosis::ProbeBusy,
        Some(ErrorKind::NotFound) => Diagnosis::NoProbe,
        _ => Diagnosis::ProbeFailed { cause },
    }
}
