//! The pair of RTT channels through which SystemView sends its packets and takes its commands.

use swoscope_decoder::Address;

use super::rtt_channels::{CHANNEL_BYTES, HEADER_BYTES, MAX_CHANNELS, Memory, Ring, word};
use crate::Diagnosis;

pub(super) const NAME: &[u8] = b"SysView\0";
const WRITE_OFFSET_FIELD: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Start = 1,
    Stop = 2,
}

/// Where the descriptors of the two are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SystemViewChannel {
    up: Address,
    down: Address,
}

impl SystemViewChannel {
    /// A recorder that is built to be read after a crash has no channel down, and is not found.
    pub(super) fn find(block: Address, memory: &mut impl Memory) -> Option<Self> {
        let header = memory.read_bytes(block, HEADER_BYTES).ok()?;
        let [ups, downs] = [4, 5].map(|field| word(&header, field));
        let first_up = block.0.checked_add(HEADER_BYTES)?;
        let up = named(Address(first_up), ups, memory)?;
        let first_down = first_up.checked_add(ups.checked_mul(CHANNEL_BYTES)?)?;
        Some(Self { up, down: named(Address(first_down), downs, memory)? })
    }

    /// Takes what is waiting. `None` if the channel is not there any more.
    pub(crate) fn read(&self, memory: &mut impl Memory) -> Result<Option<Vec<u8>>, Diagnosis> {
        let Some(ring) = ring_at(self.up, memory)? else { return Ok(None) };
        let bytes = ring.waiting(memory)?;
        ring.free(memory, bytes.len())?;
        Ok(Some(bytes))
    }

    /// The command is dropped if there is no room for it.
    pub(crate) fn send(&self, command: Command, memory: &mut impl Memory) -> Result<(), Diagnosis> {
        let Some(ring) = ring_at(self.down, memory)? else { return Ok(()) };
        let next = (ring.write + 1) % ring.size;
        if next == ring.read {
            return Ok(());
        }
        memory.write_byte(Address(ring.buffer.0.wrapping_add(ring.write)), command as u8)?;
        memory.write_word(Address(self.down.0 + WRITE_OFFSET_FIELD), next)
    }
}

fn ring_at(descriptor: Address, memory: &mut impl Memory) -> Result<Option<Ring>, Diagnosis> {
    Ok(Ring::parse(descriptor, &memory.read_bytes(descriptor, CHANNEL_BYTES)?))
}

/// Among `count` descriptors.
fn named(first: Address, count: u32, memory: &mut impl Memory) -> Option<Address> {
    let descriptors =
        memory.read_bytes(first, CHANNEL_BYTES * count.clamp(1, MAX_CHANNELS)).ok()?;
    let places = (first.0..).step_by(CHANNEL_BYTES as usize).map(Address);
    let mut channels = places.zip(descriptors.chunks(CHANNEL_BYTES as usize)).take(count as usize);
    let found = channels.find(|&(place, descriptor)| {
        Ring::parse(place, descriptor).is_some_and(|ring| ring.is_called(NAME, memory))
    });
    found.map(|(place, _)| place)
}
