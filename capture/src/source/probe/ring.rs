//! The recorder's ring in the target's RAM: its header, and where to find it. It is only ever read.

use swoscope_decoder::ring::{Opening, RECORD_BYTES};
use swoscope_decoder::{Address, Exception, FaultRegister, Hz};

use super::chip;
use super::connection::Connection;
use super::families::Core;
use super::link::Link;
use super::registers::{Register, scs};
use super::rtt_channels::{Memory, word};
use super::target::Target;
use crate::Diagnosis;

const MAGIC: &[u8; 4] = b"Swo1";
const HEADER_BYTES: u32 = 48;
const PROGRESS_OFFSET: u32 = 24;
const FAULT_BYTES: u32 = 64;
const RECORDS_OFFSET: u32 = HEADER_BYTES + 2 * FAULT_BYTES;
const ALIGNMENT: u32 = 32;
/// The recorder's vector table has the ring's address in this entry.
const SIGNPOST: u32 = 13;
/// Where chips have RAM.
const MEMORY: std::ops::Range<u32> = 0x1000_0000..0x4000_0000;
/// What a Cortex-M7 never caches.
const DTCM: std::ops::Range<u32> = 0x2000_0000..0x2002_0000;
const SEARCH_BYTES: u32 = 256 * 1024;
const SEARCH_STEP_BYTES: u32 = 1024;
const MMFAR_IS_VALID: u32 = 1 << 7;
const BFAR_IS_VALID: u32 = 1 << 15;

/// How far the recorder has got in one run of the firmware.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Progress {
    /// It goes up at each start.
    pub(super) life: u32,
    pub(super) faults: u32,
    /// The bytes that have been written. It wraps.
    pub(super) count: u32,
}

/// The records of one life, and its last fault.
#[derive(Clone, Copy, Debug)]
pub(super) struct Store {
    records: Address,
    pub(super) bytes: u32,
    fault: Address,
}

#[derive(Clone, Debug)]
pub(super) struct Fault {
    /// The count when it came.
    pub(super) count: u32,
    pub(super) time: u32,
    pub(super) number: Exception,
    pub(super) registers: Vec<(FaultRegister, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) opening: Opening,
    pub(super) records: u32,
    pub(super) progress: Progress,
    /// Where the life before ended, if this firmware had one.
    pub(super) kept: Progress,
    pub(super) run_instructions: Option<u32>,
}

impl Header {
    /// `None` unless a ring that makes sense is there.
    pub(super) fn read(
        address: Address,
        memory: &mut impl Memory,
    ) -> Result<Option<Self>, Diagnosis> {
        let bytes = memory.read_bytes(address, HEADER_BYTES)?;
        let [
            _,
            own_address,
            records,
            hertz,
            bits,
            _,
            life,
            faults,
            count,
            kept_faults,
            kept_count,
            instructions,
        ] = std::array::from_fn(|index| word(&bytes, index));
        let is_sound = bytes.starts_with(MAGIC)
            && own_address == address.0
            && records.is_power_of_two()
            && (64..=1 << 16).contains(&records)
            && (16..=32).contains(&bits)
            && (count | kept_count).is_multiple_of(RECORD_BYTES as u32);
        let rate = (hertz > 0).then_some(Hz(hertz.into()));
        Ok(is_sound.then_some(Self {
            opening: Opening { address, bits, rate, ..Opening::default() },
            records,
            progress: Progress { life, faults, count },
            kept: Progress { life: life.wrapping_sub(1), faults: kept_faults, count: kept_count },
            run_instructions: (instructions > 0).then_some(instructions),
        }))
    }

    fn at(&self, offset: u32) -> Address {
        Address(self.opening.address.0.wrapping_add(offset))
    }

    pub(super) fn read_progress(&self, memory: &mut impl Memory) -> Result<Progress, Diagnosis> {
        let bytes = memory.read_bytes(self.at(PROGRESS_OFFSET), 12)?;
        Ok(Progress { life: word(&bytes, 0), faults: word(&bytes, 1), count: word(&bytes, 2) })
    }

    pub(super) fn store(&self) -> Store {
        let bytes = self.records * RECORD_BYTES as u32;
        Store { records: self.at(RECORDS_OFFSET), bytes, fault: self.at(HEADER_BYTES) }
    }

    pub(super) fn kept_store(&self) -> Store {
        let bytes = self.store().bytes;
        let records = self.at(RECORDS_OFFSET + bytes);
        Store { records, bytes: bytes / 4, fault: self.at(HEADER_BYTES + FAULT_BYTES) }
    }
}

impl Store {
    /// The place of the record that is written at this count.
    pub(super) fn address_of(self, count: u32) -> Address {
        Address(self.records.0.wrapping_add(count % self.bytes))
    }

    pub(super) fn read(
        self,
        count: u32,
        len: u32,
        memory: &mut impl Memory,
    ) -> Result<Vec<u8>, Diagnosis> {
        let before_end = len.min(self.bytes - count % self.bytes);
        let mut bytes = Vec::new();
        for (address, len) in
            [(self.address_of(count), before_end), (self.records, len - before_end)]
        {
            if len > 0 {
                bytes.extend(memory.read_bytes(address, len)?);
            }
        }
        Ok(bytes)
    }

    /// Leaves out the registers that the core did not fill in.
    pub(super) fn read_fault(self, memory: &mut impl Memory) -> Result<Option<Fault>, Diagnosis> {
        let bytes = memory.read_bytes(self.fault, FAULT_BYTES)?;
        let value = |register: FaultRegister| word(&bytes, 3 + register as usize);
        let is_valid = |&register: &FaultRegister| match register {
            FaultRegister::ExcReturn => true,
            FaultRegister::Cfsr | FaultRegister::Hfsr => value(register) != 0,
            FaultRegister::Mmfar => value(FaultRegister::Cfsr) & MMFAR_IS_VALID != 0,
            FaultRegister::Bfar => value(FaultRegister::Cfsr) & BFAR_IS_VALID != 0,
            _ => [FaultRegister::Pc, FaultRegister::Lr, FaultRegister::Xpsr].map(value) != [0; 3],
        };
        let valid = FaultRegister::ALL.iter().copied().filter(is_valid);
        let fault = Fault {
            count: word(&bytes, 0),
            time: word(&bytes, 1),
            number: Exception(word(&bytes, 2).try_into().unwrap_or_default()),
            registers: valid.map(|register| (register, value(register))).collect(),
        };
        Ok((fault.number.is_fault() && fault.count.is_multiple_of(RECORD_BYTES as u32))
            .then_some(fault))
    }
}

/// What the vector table that is in use leads to, if it is the recorder's.
pub(super) fn signpost(target: &mut Target) -> Result<Option<Address>, Diagnosis> {
    let table = target.link.read(scs::VTOR)?;
    if !MEMORY.contains(&table) {
        return Ok(None);
    }
    target.clock_dma()?;
    let entry = target.link.read_memory(Register::at("vector table", table + 4 * SIGNPOST), 1)?[0];
    Ok((MEMORY.contains(&entry) && entry.is_multiple_of(ALIGNMENT)).then_some(Address(entry)))
}

/// Looks where the vector table and the ELF say, which takes a few reads.
pub(super) fn find(connection: &mut Connection<'_>) -> Result<Option<Header>, Diagnosis> {
    let declared = connection.elf().and_then(|elf| elf.ring());
    let target = &mut connection.target;
    for address in [signpost(target)?, declared].into_iter().flatten() {
        target.clock_dma()?;
        // The ELF may be for a chip with more RAM.
        if let Ok(Some(header)) = Header::read(address, &mut target.link) {
            return Ok(Some(header));
        }
    }
    Ok(None)
}

/// Looks through RAM, where it can also find the ring of firmware that has been replaced.
pub(super) fn search(connection: &mut Connection<'_>) -> Result<Option<Header>, Diagnosis> {
    connection.target.clock_dma()?;
    let Target { link, chip, .. } = &mut connection.target;
    for ram in chip::ram(link, chip) {
        let end = ram.end.min(ram.start + SEARCH_BYTES);
        for start in (ram.start..end).step_by(SEARCH_STEP_BYTES as usize) {
            let Ok(bytes) = link.read_bytes(Address(start), SEARCH_STEP_BYTES) else { break };
            let places =
                (start..).step_by(ALIGNMENT as usize).zip(bytes.chunks(ALIGNMENT as usize));
            for (address, _) in places.filter(|(_, bytes)| bytes.starts_with(MAGIC)) {
                if let Some(header) = Header::read(Address(address), link)? {
                    return Ok(Some(header));
                }
            }
            if connection.feed.should_stop() {
                return Ok(None);
            }
        }
    }
    Ok(None)
}

/// Whether a data cache may stand between the firmware's stores and the probe.
pub(super) fn may_be_cached(
    address: Address,
    core: Core,
    link: &mut Link,
) -> Result<bool, Diagnosis> {
    Ok(matches!(core, Core::M7 | Core::Other)
        && !DTCM.contains(&address.0)
        && link.read(scs::CCR)? & scs::DATA_CACHE != 0)
}
