//! The DWT's comparators, which obey their registers.

/// One comparator's COMP, MASK and FUNCTION.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Comparator(pub(super) [u32; 3]);

/// A load or a store of 1, 2 or 4 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DataAccess {
    pub(super) address: u32,
    pub(super) is_write: bool,
    pub(super) value: u32,
    pub(super) bytes: u8,
}

impl DataAccess {
    pub(super) fn store(address: u32, value: u32) -> Self {
        Self { address, is_write: true, value, bytes: 4 }
    }
}

impl Comparator {
    /// `None` unless it traces the value of `access`; else whether it sends the PC too.
    pub(super) fn traces(self, access: DataAccess, is_armv8: bool) -> Option<bool> {
        let [address, mask, function] = self.0;
        let (ignored_bits, reads, writes, with_pc) = match (is_armv8, function & 0x3f) {
            (false, code @ (0x2 | 0x3)) => (mask & 31, true, true, code == 0x3),
            (false, code @ 0xc..=0xf) => (mask & 31, code & 1 == 0, code & 1 == 1, code & 2 != 0),
            (true, code @ (0x2c..=0x2e | 0x3c..=0x3e)) => {
                (function >> 10 & 3, code & 3 != 1, code & 3 != 2, code & 0x10 != 0)
            }
            _ => return None,
        };
        let is_wanted = if access.is_write { writes } else { reads };
        (is_wanted && access.address >> ignored_bits == address >> ignored_bits).then_some(with_pc)
    }
}
