//! An ETMv3 that obeys its registers. The board runs no real code, so a window is only the one
//! instruction at which trace starts.

use super::dwt::Comparator;

pub(super) const ADDRESSES: std::ops::Range<u32> = 0xe004_1000..0xe004_2000;
const CR: usize = 0;
const SR: usize = 0x010 / 4;
const TEEVR: usize = 0x020 / 4;
const TECR1: usize = 0x024 / 4;
const TESSEICR: usize = 0x1f0 / 4;
const TRACEIDR: usize = 0x200 / 4;
const LAR: usize = 0xfb0 / 4;
const POWER_DOWN: u32 = 0x001;
const PROGRAMMING: u32 = 0x400;
const ENABLED: u32 = 0x800;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Etm {
    registers: Vec<u32>,
    is_locked: bool,
}

impl Default for Etm {
    fn default() -> Self {
        let mut registers = vec![0; 0x400];
        registers[CR] = POWER_DOWN | PROGRAMMING | 0x10;
        Self { registers, is_locked: true }
    }
}

impl Etm {
    #[cfg(test)]
    pub(crate) fn is_as_after_reset(&self) -> bool {
        self.registers == Self::default().registers
    }

    pub(super) fn read(&self, address: u32) -> u32 {
        let index = (address - ADDRESSES.start) as usize / 4;
        self.registers[index] | u32::from(index == SR && self.registers[CR] & PROGRAMMING != 0) << 1
    }

    pub(super) fn write(&mut self, address: u32, value: u32) {
        let index = (address - ADDRESSES.start) as usize / 4;
        let control = self.registers[CR];
        match index {
            LAR => self.is_locked = value != 0xc5ac_ce55,
            _ if self.is_locked => {}
            CR if control & POWER_DOWN != 0 => self.registers[CR] &= value | !POWER_DOWN,
            CR if control & PROGRAMMING == 0 => self.registers[CR] |= value & PROGRAMMING,
            SR => {}
            _ if control & (POWER_DOWN | PROGRAMMING) == PROGRAMMING => {
                self.registers[index] = value
            }
            _ => {}
        }
    }

    /// Its source ID and a window's bytes, if it is set to start at a PC and to stop at one.
    pub(super) fn window(&self, comparators: [Comparator; 4]) -> Option<(u8, Vec<u8>)> {
        let matched = |inputs: u32| {
            let chosen = comparators
                .into_iter()
                .enumerate()
                .filter(move |(number, _)| inputs >> number & 1 == 1);
            chosen.map(|(_, Comparator([address, mask, function]))| {
                (mask == 0 && function & 0xf == 8).then_some(address)
            })
        };
        let registers = &self.registers;
        let inputs = self.registers[TESSEICR];
        let is_on = registers[CR] & (POWER_DOWN | PROGRAMMING | ENABLED) == ENABLED
            && (registers[TEEVR], registers[TECR1] >> 25) == (0x6f, 1)
            && inputs >> 16 != 0
            && matched(inputs >> 16).all(|stop| stop.is_some());
        if !is_on {
            return None;
        }
        let start = matched(inputs).next()?? | 1;
        let bytes =
            [&[0, 0, 0, 0, 0, 0x80, 0x08, 0x21][..], &start.to_le_bytes(), &[0x84, 0x66]].concat();
        Some((registers[TRACEIDR] as u8, bytes))
    }
}
