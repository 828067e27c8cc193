//! The memory of a running chip, as far as it is safe to read.

use std::ops::Range;

use swoscope_decoder::Address;
use swoscope_decoder::firmware::{Elf, Memory};

use super::chip;
use super::link::Link;
use super::registers::Register;
use super::target::Target;
use crate::source::Feed;
use crate::{FirmwareMatch, Setup};

/// RAM as the probe reads it, and flash as the ELF has it. A read elsewhere could fault the bus, or
/// change a peripheral.
pub(super) struct ChipMemory<'a> {
    link: &'a mut Link,
    ram: Vec<Range<u32>>,
    elf: Option<&'a Elf>,
}

impl Memory for ChipMemory<'_> {
    fn bytes(&mut self, Address(start): Address, len: u32) -> Option<Vec<u8>> {
        if !self.is_ram(Address(start), len) {
            return self.constant(start, len);
        }
        let skipped = start % 4;
        let first = Register::at("a thread", start - skipped);
        let words = self.link.read_memory(first, (skipped + len).div_ceil(4) as usize).ok()?;
        let bytes = words.into_iter().flat_map(u32::to_le_bytes);
        Some(bytes.skip(skipped as usize).take(len as usize).collect())
    }
}

impl<'a> ChipMemory<'a> {
    pub(super) fn new(
        Target { link, chip, .. }: &'a mut Target,
        feed: &'a Feed,
        setup: &Setup,
    ) -> Self {
        let elf = feed.overrides().firmware.as_ref().and_then(|firmware| firmware.elf.as_ref());
        let elf = elf.filter(|_| setup.firmware != FirmwareMatch::Mismatch);
        let mut ram = chip::ram(link, chip);
        // Firmware knows of more RAM than is sure to be there, such as a CCM.
        let running = elf.filter(|_| setup.firmware == FirmwareMatch::Match);
        ram.extend(running.into_iter().flat_map(Elf::ram).map(|ram| ram.start.0..ram.end.0));
        Self { link, ram, elf }
    }

    pub(super) fn is_ram(&self, Address(start): Address, len: u32) -> bool {
        let has_it = |end| self.ram.iter().any(|ram| ram.start <= start && end <= ram.end);
        start.checked_add(len).is_some_and(has_it)
    }

    /// A name can be the last thing in its segment, so zeros stand for what follows that.
    fn constant(&self, start: u32, len: u32) -> Option<Vec<u8>> {
        let rest = self.elf?.image().iter().find_map(|segment| {
            let offset = start.checked_sub(segment.address.0)?;
            segment.bytes.get(offset as usize..).filter(|rest| !rest.is_empty())
        })?;
        Some(rest.iter().copied().chain(std::iter::repeat(0)).take(len as usize).collect())
    }
}
