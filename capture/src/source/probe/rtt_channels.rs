//! Finds an RTT control block in the target's RAM, and empties its up-channels while the core runs.

use std::ops::Range;

use swoscope_decoder::rtt::{self, RECORD_BYTES, Timer};
use swoscope_decoder::{Address, LogRead};

use super::link::Link;
use super::registers::Register;
use super::rtt_role::{Role, without_nuls};
use super::systemview_channel::{self, SystemViewChannel};
use crate::Diagnosis;

const ID: &[u8] = b"SEGGER RTT\0";
pub(super) const HEADER_BYTES: u32 = 24;
pub(super) const CHANNEL_BYTES: u32 = 24;
const READ_OFFSET_FIELD: u32 = 16;
pub(super) const MAX_CHANNELS: u32 = 16;
const MAX_BUFFER_BYTES: u32 = 1 << 24;
/// The most that one poll takes from a channel, so that each gets its turn.
const MAX_READ_BYTES: u32 = 8192;
/// From here up, a read can change a peripheral.
const PERIPHERALS: u32 = 0x4000_0000;
const DEFMT: &[u8] = b"defmt\0";

/// The target's memory.
pub(crate) trait Memory {
    fn read_bytes(&mut self, address: Address, len: u32) -> Result<Vec<u8>, Diagnosis>;
    fn write_word(&mut self, address: Address, value: u32) -> Result<(), Diagnosis>;

    /// This way will do where nothing else writes to the same word meanwhile.
    fn write_byte(&mut self, address: Address, value: u8) -> Result<(), Diagnosis> {
        let word_start = Address(address.0 & !3);
        let mut bytes = word(&self.read_bytes(word_start, 4)?, 0).to_le_bytes();
        bytes[(address.0 & 3) as usize] = value;
        self.write_word(word_start, u32::from_le_bytes(bytes))
    }
}

impl Memory for Link {
    fn read_bytes(&mut self, address: Address, len: u32) -> Result<Vec<u8>, Diagnosis> {
        let skipped = (address.0 & 3) as usize;
        let len = len as usize;
        let words =
            self.read_memory(Register::at("RAM", address.0 & !3), (skipped + len).div_ceil(4))?;
        Ok(words.into_iter().flat_map(u32::to_le_bytes).skip(skipped).take(len).collect())
    }

    fn write_word(&mut self, address: Address, value: u32) -> Result<(), Diagnosis> {
        self.write(Register::at("RAM", address.0), value)
    }

    fn write_byte(&mut self, address: Address, value: u8) -> Result<(), Diagnosis> {
        self.write_8(Register::at("RAM", address.0), value)
    }
}

pub(super) fn word(bytes: &[u8], index: usize) -> u32 {
    bytes.as_chunks().0.get(index).copied().map_or(0, u32::from_le_bytes)
}

/// A look through RAM, a little at a time.
pub(crate) struct ControlBlockSearch {
    /// What is left, the next last.
    ranges: Vec<Range<u32>>,
}

impl ControlBlockSearch {
    pub(crate) fn at(block: Address) -> Self {
        Self::through(Some(block.0..u32::MAX), 4)
    }

    /// Through the first `max_bytes` of each range.
    pub(crate) fn through(ram: impl IntoIterator<Item = Range<u32>>, max_bytes: u32) -> Self {
        let first =
            |range: Range<u32>| range.start..range.end.min(range.start.saturating_add(max_bytes));
        let mut ranges: Vec<_> = ram.into_iter().map(first).collect();
        ranges.reverse();
        Self { ranges }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.ranges.is_empty()
    }

    pub(crate) fn step(&mut self, memory: &mut impl Memory, max_bytes: u32) -> Option<RttChannels> {
        let range = self.ranges.pop()?;
        let len = max_bytes.min(range.end - range.start);
        let bytes = memory.read_bytes(Address(range.start), len).ok()?;
        if range.start + len < range.end {
            self.ranges.push(range.start + len..range.end);
        }
        let mut starts = (range.start..).step_by(4).zip(bytes.as_chunks::<4>().0);
        let found = starts.find_map(|(at, word)| {
            ID.starts_with(word).then(|| RttChannels::at(memory, Address(at)))?
        })?;
        self.ranges.clear();
        Some(found)
    }
}

/// One channel, as the target has it now.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ring {
    pub(super) descriptor: Address,
    name: Address,
    pub(super) buffer: Address,
    pub(super) size: u32,
    pub(super) write: u32,
    pub(super) read: u32,
}

impl Ring {
    /// `None` unless the `bytes` of its descriptor make sense.
    pub(super) fn parse(descriptor: Address, bytes: &[u8]) -> Option<Self> {
        let [buffer, size, write, read] = [1, 2, 3, 4].map(|field| word(bytes, field));
        let is_sound = buffer != 0
            && (RECORD_BYTES as u32..MAX_BUFFER_BYTES).contains(&size)
            && write.max(read) < size;
        let name = Address(word(bytes, 0));
        is_sound.then_some(Self { descriptor, name, buffer: Address(buffer), size, write, read })
    }

    pub(super) fn is_called(&self, name: &[u8], memory: &mut impl Memory) -> bool {
        (1..PERIPHERALS).contains(&self.name.0)
            && memory.read_bytes(self.name, name.len() as u32).is_ok_and(|read| read == name)
    }

    /// How much of what is waiting one poll takes.
    fn waiting_bytes(&self) -> u32 {
        ((self.write + self.size - self.read) % self.size).min(MAX_READ_BYTES)
    }

    pub(super) fn waiting(&self, memory: &mut impl Memory) -> Result<Vec<u8>, Diagnosis> {
        let len = self.waiting_bytes();
        let before_end = len.min(self.size - self.read);
        let mut bytes = Vec::new();
        for (offset, len) in [(self.read, before_end), (0, len - before_end)] {
            if len > 0 {
                bytes.extend(memory.read_bytes(Address(self.buffer.0.wrapping_add(offset)), len)?);
            }
        }
        Ok(bytes)
    }

    pub(super) fn free(&self, memory: &mut impl Memory, len: usize) -> Result<(), Diagnosis> {
        let field = Address(self.descriptor.0 + READ_OFFSET_FIELD);
        if len > 0 {
            memory.write_word(field, (self.read + len as u32) % self.size)
        } else {
            Ok(())
        }
    }
}

/// What one poll brought, as records.
#[derive(Debug, Default)]
pub(crate) struct Polled {
    pub(crate) marks: Vec<u8>,
    pub(crate) text: Vec<u8>,
    /// Those of defmt, which no record can carry.
    pub(crate) frames: Vec<LogRead>,
}

#[derive(Debug)]
pub(crate) struct RttChannels {
    block: Address,
    roles: Vec<Role>,
}

impl RttChannels {
    /// `None` unless a control block that makes sense is there.
    fn at(memory: &mut impl Memory, block: Address) -> Option<Self> {
        let count = word(&memory.read_bytes(block, HEADER_BYTES).ok()?, 4);
        if !(1..256).contains(&count) {
            return None;
        }
        let mut channels =
            Self { block, roles: vec![Role::Unknown; count.min(MAX_CHANNELS) as usize] };
        let is_there = channels.survey(memory).ok()?.is_some();
        is_there.then_some(channels)
    }

    /// What the marks are timed by, if a channel has any.
    pub(crate) fn timer(&self) -> Option<Timer> {
        self.roles
            .iter()
            .find_map(|role| if let Role::Marks(timer) = role { Some(*timer) } else { None })
    }

    /// SystemView's channels, unless there are marks.
    pub(crate) fn system_view(&self, memory: &mut impl Memory) -> Option<SystemViewChannel> {
        if self.timer().is_some() { None } else { SystemViewChannel::find(self.block, memory) }
    }

    /// Whether it has more than text.
    pub(crate) fn has_trace(&self, memory: &mut impl Memory) -> bool {
        self.timer().is_some() || self.system_view(memory).is_some()
    }

    /// Reads the channels' state, and finds the marks. `None` if the block is not there any more.
    fn survey(&mut self, memory: &mut impl Memory) -> Result<Option<Vec<Option<Ring>>>, Diagnosis> {
        let block = memory
            .read_bytes(self.block, HEADER_BYTES + CHANNEL_BYTES * self.roles.len() as u32)?;
        if !block.starts_with(ID) {
            return Ok(None);
        }
        let mut rings = Vec::new();
        for index in 0..self.roles.len() {
            let offset = HEADER_BYTES + CHANNEL_BYTES * index as u32;
            let ring = Ring::parse(Address(self.block.0 + offset), &block[offset as usize..]);
            // Marks are told by their sync record and never by a name, so text cannot pass for them.
            if let Some(ring) = ring
                && self.roles[index] == Role::Unknown
                && (ring.write, ring.read) != (0, 0)
                && self.timer().is_none()
            {
                let first = memory.read_bytes(ring.buffer, RECORD_BYTES as u32)?;
                self.roles[index] = Timer::from_sync(&first).map_or(Role::Unknown, Role::Marks);
            }
            rings.push(ring);
        }
        Ok(Some(rings))
    }

    /// Drops the marks that have been waiting, for nobody knows how long.
    pub(crate) fn skip_backlog(&mut self, memory: &mut impl Memory) -> Result<(), Diagnosis> {
        let rings = self.survey(memory)?.unwrap_or_default();
        for (ring, role) in rings.into_iter().zip(&self.roles) {
            if let (Some(ring), Role::Marks(_)) = (ring, role) {
                ring.free(memory, (ring.write + ring.size - ring.read) as usize)?;
            }
        }
        Ok(())
    }

    /// `None` if the control block is not there any more.
    pub(crate) fn poll(&mut self, memory: &mut impl Memory) -> Result<Option<Polled>, Diagnosis> {
        let mut polled = Polled::default();
        let is_there = self.drain(true, memory, |role, mut read, is_full| match role {
            Role::Marks(_) => polled.marks.append(&mut read.bytes),
            Role::Defmt => polled.frames.push(ended_if(is_full, read)),
            // In a record, zeros are padding.
            _ => polled.text.extend(rtt::text_records(read.channel, &without_nuls(&read.bytes))),
        })?;
        Ok(is_there.then_some(polled))
    }

    /// The same for the text and the defmt alone.
    pub(crate) fn poll_logs(
        &mut self,
        memory: &mut impl Memory,
    ) -> Result<Option<Vec<LogRead>>, Diagnosis> {
        let mut reads = Vec::new();
        let is_there =
            self.drain(false, memory, |_, read, is_full| reads.push(ended_if(is_full, read)))?;
        Ok(is_there.then_some(reads))
    }

    /// Hands `take` what waits in each channel, and whether that filled it.
    fn drain(
        &mut self,
        wants_marks: bool,
        memory: &mut impl Memory,
        mut take: impl FnMut(Role, LogRead, bool),
    ) -> Result<bool, Diagnosis> {
        let Some(rings) = self.survey(memory)? else { return Ok(false) };
        for (index, (ring, role)) in (0..).zip(rings.into_iter().zip(&mut self.roles)) {
            let is_wanted = |ring: &Ring| {
                role.wants(ring.waiting_bytes() as usize)
                    && (wants_marks || !matches!(role, Role::Marks(_)))
            };
            let Some(ring) = ring.filter(is_wanted) else { continue };
            if *role == Role::Unknown && ring.is_called(DEFMT, memory) {
                *role = Role::Defmt;
            } else if *role == Role::Unknown && ring.is_called(systemview_channel::NAME, memory) {
                *role = Role::Foreign;
                continue;
            }
            let mut read = LogRead::default();
            read.bytes = ring.waiting(memory)?;
            *role = role.after(&read.bytes);
            if let Role::Unknown | Role::Doubtful { .. } | Role::Foreign = role {
                continue;
            }
            ring.free(memory, read.bytes.len())?;
            read.channel = index;
            read.is_defmt = *role == Role::Defmt;
            let is_full = read.bytes.len() as u32 == ring.size - 1;
            take(*role, read, is_full);
        }
        Ok(true)
    }
}

/// Firmware drops what finds no room, and what comes after that must not be joined on.
fn ended_if(is_full: bool, mut read: LogRead) -> LogRead {
    let end: &[u8] = if read.is_defmt { b"\0" } else { b" [gap]\n" };
    if is_full && read.bytes.last() != end.last() {
        read.bytes.extend(end);
    }
    read
}
