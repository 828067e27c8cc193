//! Stores that another program made, which the board makes again at the same cycles.

use std::collections::VecDeque;

use super::Board;
use super::dwt::DataAccess;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Store {
    pub(crate) cycle: u64,
    pub(crate) address: u32,
    pub(crate) bytes: u32,
    pub(crate) value: u32,
}

pub(crate) type Script = VecDeque<Store>;

impl Board {
    pub(super) fn run_script_until(&mut self, cycle: u64) {
        while let Some(store) = self.script.pop_front_if(|store| store.cycle <= cycle) {
            self.cpu.run_until(store.cycle, &mut self.itm);
            let Store { address, value, .. } = store;
            for (address, byte) in (address..address + store.bytes).zip(value.to_le_bytes()) {
                self.store_byte(address, byte);
            }
            self.itm.access(self.cpu.now, DataAccess { address, is_write: true, value });
        }
    }
}
