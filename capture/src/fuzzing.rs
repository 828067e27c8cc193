//! The way in for `fuzz/`, to a parser that is otherwise private.

use swoscope_decoder::Address;

use crate::Diagnosis;
use crate::source::probe::rtt_channels::{ControlBlockSearch, Memory};

const RAM_START: u32 = 0x2000_0000;

struct Ram(Vec<u8>);

impl Ram {
    fn part(&mut self, address: Address, len: u32) -> Result<&mut [u8], Diagnosis> {
        let start = address.0.wrapping_sub(RAM_START) as usize;
        self.0.get_mut(start..start + len as usize).ok_or(Diagnosis::Unplugged)
    }
}

impl Memory for Ram {
    fn read_bytes(&mut self, address: Address, len: u32) -> Result<Vec<u8>, Diagnosis> {
        self.part(address, len).map(|bytes| bytes.to_vec())
    }

    fn write_word(&mut self, address: Address, value: u32) -> Result<(), Diagnosis> {
        self.part(address, 4)?.copy_from_slice(&value.to_le_bytes());
        Ok(())
    }
}

/// Looks for an RTT control block in a target's RAM, and empties its channels.
pub fn rtt_block(bytes: &[u8]) {
    let mut ram = Ram(bytes.into());
    let mut search = ControlBlockSearch::through(Some(0x2000_0000..u32::MAX), bytes.len() as u32);
    while !search.is_over() {
        if let Some(mut channels) = search.step(&mut ram, 64) {
            let _ = channels.poll(&mut ram);
            let _ = channels.skip_backlog(&mut ram);
            let _ = channels.poll(&mut ram);
        }
    }
}
