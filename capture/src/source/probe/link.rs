//! The target's registers and memory, whether it is awake or not, and its SWO bytes.

use std::time::Duration;

use probe_rs::architecture::arm::memory::ArmMemoryInterface;
use probe_rs::architecture::arm::{ArmError, FullyQualifiedApAddress};
use swoscope_decoder::Hz;

use super::adapter::Adapter;
use super::failure;
use super::list::ProbeKind;
use super::port::DebugPort;
use super::probe_buffer::ProbeBuffer;
use super::rates::{BaudSetting, Receiver};
use super::registers::{Bus, Register};
use crate::Diagnosis;
use crate::host_clock::HostClock;
use crate::recording::Record;

/// How long an access waits for a sleeping target to wake.
pub(super) const WAKE_TIME: Duration = Duration::from_millis(600);
/// A zero is believed once the target has so often been found awake just after reading it. The
/// odds that it slept through each of the reads are then 1 in 65,536.
const WITNESSES: u32 = 16;
/// What a word takes on the wire, with the probe's pauses.
const CLOCKS_PER_WORD: f64 = 72.0;
const ADAPTER_REST: Duration = Duration::from_millis(1);

/// What is known of an open probe.
#[derive(Clone, Debug)]
pub(super) struct ProbeFacts {
    pub(super) name: String,
    pub(super) kind: ProbeKind,
    pub(super) swd_speed: Hz,
    pub(super) volts: Option<f32>,
    /// The SWO buffer that it drops bytes from silently when that is full.
    pub(super) buffer_bytes: Option<usize>,
}

pub(super) struct CoreBus<'a>(&'a mut dyn ArmMemoryInterface);

impl CoreBus<'_> {
    pub(super) fn read(&mut self, register: Register) -> Result<u32, ArmError> {
        self.0.read_word_32(register.address.into())
    }

    pub(super) fn write(&mut self, register: Register, value: u32) -> Result<(), ArmError> {
        self.0.write_word_32(register.address.into(), value)?;
        self.0.flush()
    }
}

pub(super) struct Link {
    pub(super) port: DebugPort,
    pub(super) probe: ProbeFacts,
    pub(super) host: HostClock,
    pub(super) core_port: FullyQualifiedApAddress,
    /// While attaching, an access is tried again after any failure, and later only after WAIT.
    pub(super) is_attaching: bool,
    /// A register that is never zero, on a chip whose bus can read as zero in sleep.
    pub(super) witness: Option<Register>,
    /// Whether nothing has been done against those zeros.
    pub(super) expects_zeros: bool,
    pub(super) failed_accesses: u32,
    pub(super) buffer: ProbeBuffer,
    /// What receives SWO instead of the probe.
    pub(super) adapter: Option<Adapter>,
}

impl Link {
    pub(super) fn new(port: DebugPort, probe: ProbeFacts, host: HostClock) -> Self {
        Self {
            core_port: port.numbered(0),
            buffer: ProbeBuffer::new(&probe, host.clone()),
            port,
            probe,
            host,
            is_attaching: true,
            witness: None,
            expects_zeros: false,
            failed_accesses: 0,
            adapter: None,
        }
    }

    fn access<T>(
        &mut self,
        bus: Bus,
        mut access: impl FnMut(&mut dyn ArmMemoryInterface) -> Result<T, ArmError>,
    ) -> Result<T, Diagnosis> {
        let port = match bus {
            Bus::Core => self.core_port.clone(),
            Bus::AccessPort(number) => self.port.numbered(number),
        };
        let deadline = self.host.now() + WAKE_TIME;
        loop {
            self.drain_if_due();
            let error = match self.port.with_memory(&port, &mut access) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            self.failed_accesses += 1;
            let diagnosis = failure::why_unanswered(&error);
            let may_pass = self.is_attaching || failure::is_wait(&error);
            if !may_pass || diagnosis == Diagnosis::Unplugged || self.host.now() >= deadline {
                return Err(diagnosis);
            }
        }
    }

    /// Where the core's first ROM table is.
    pub(super) fn rom_table(&mut self) -> Result<Register, Diagnosis> {
        let base = self.access(Bus::Core, |memory| memory.base_address())?;
        Ok(Register::at("ROM table", base as u32))
    }

    /// A peripheral's register is made sure of, since what is read may be written back.
    pub(super) fn read(&mut self, register: Register) -> Result<u32, Diagnosis> {
        if register.is_peripheral() {
            return Ok(self.read_words_surely(register, 1)?[0]);
        }
        self.read_once(register)
    }

    pub(super) fn read_once(&mut self, register: Register) -> Result<u32, Diagnosis> {
        self.access(register.bus, |memory| memory.read_word_32(register.address.into()))
    }

    /// Reads `count` words from `first` on, in pieces between which SWO is read.
    pub(super) fn read_words(
        &mut self,
        first: Register,
        count: usize,
    ) -> Result<Vec<u32>, Diagnosis> {
        let spare_words = self.buffer.spare_time().as_secs_f64() * self.probe.swd_speed.0 as f64
            / CLOCKS_PER_WORD;
        let mut words = vec![0; count];
        let mut address = u64::from(first.address);
        for piece in words.chunks_mut((spare_words as usize).max(4)) {
            self.access(first.bus, |memory| memory.read_32(address, piece))?;
            address += 4 * piece.len() as u64;
        }
        Ok(words)
    }

    /// Reads memory as it is, even if that takes many tries because the chip sleeps.
    pub(super) fn read_memory(
        &mut self,
        first: Register,
        count: usize,
    ) -> Result<Vec<u32>, Diagnosis> {
        if self.expects_zeros {
            return self.read_words_surely(first, count);
        }
        self.read_words(first, count)
    }

    fn read_words_surely(&mut self, first: Register, count: usize) -> Result<Vec<u32>, Diagnosis> {
        let mut words = self.read_words(first, count)?;
        let Some(witness) = self.witness else { return Ok(words) };
        let mut witnessed = 0;
        let mut last_awake = self.host.now();
        while words.contains(&0) && witnessed < WITNESSES {
            if self.read_once(witness)? != 0 {
                witnessed += 1;
                last_awake = self.host.now();
            } else if self.host.now() > last_awake + 2 * WAKE_TIME {
                return Err(Diagnosis::NoAnswer { cause: "its memory reads as zero".into() });
            }
            for (word, again) in words.iter_mut().zip(self.read_words(first, count)?) {
                if *word == 0 {
                    *word = again;
                }
            }
        }
        Ok(words)
    }

    pub(super) fn write(&mut self, register: Register, value: u32) -> Result<(), Diagnosis> {
        self.access(register.bus, |memory| CoreBus(memory).write(register, value))
    }

    pub(super) fn write_8(&mut self, register: Register, value: u8) -> Result<(), Diagnosis> {
        self.access(register.bus, |memory| {
            memory.write_word_8(register.address.into(), value)?;
            memory.flush()
        })
    }

    /// Makes a few accesses with no read of SWO between them. They may be made again.
    pub(super) fn without_pause(
        &mut self,
        mut accesses: impl FnMut(&mut CoreBus<'_>) -> Result<(), ArmError>,
    ) -> Result<(), Diagnosis> {
        self.access(Bus::Core, |memory| accesses(&mut CoreBus(memory)))
    }

    pub(super) fn receiver(&self) -> Receiver {
        if self.adapter.is_some() { Receiver::Adapter } else { Receiver::Probe(self.probe.kind) }
    }

    pub(super) fn start_swo(&mut self, rate: BaudSetting) -> Result<(), Diagnosis> {
        match &mut self.adapter {
            Some(adapter) => adapter.listen(rate.listen_at),
            None => self.buffer.listen(&mut self.port, rate),
        }
    }

    pub(super) fn stop_swo(&mut self) {
        self.buffer.stop(&mut self.port);
    }

    pub(super) fn drain_if_due(&mut self) {
        if self.buffer.is_due() {
            self.buffer.drain(&mut self.port);
        }
    }

    /// Adds what has come since the last call to `records`, even if the receiver has gone since.
    pub(super) fn take_swo(&mut self, records: &mut Vec<Record>) -> Result<(), Diagnosis> {
        if let Some(adapter) = &mut self.adapter {
            return adapter.take(records);
        }
        self.buffer.drain(&mut self.port);
        self.buffer.take(records)
    }

    pub(super) fn is_pressed(&self) -> bool {
        self.buffer.is_pressed()
    }

    /// Lets a little SWO gather, if there is room for it.
    pub(super) fn rest(&self) {
        let time =
            if self.adapter.is_some() { Some(ADAPTER_REST) } else { self.buffer.rest_time() };
        if let Some(time) = time {
            self.host.sleep(time);
        }
    }
}
