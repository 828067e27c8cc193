//! How much has been decoded, and how much of it was damaged.

use crate::Cycles;

/// Running totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Bytes fed.
    pub bytes: u64,
    /// Of those, the ones in the ITM stream: all of them, unless it is framed.
    pub itm_bytes: u64,
    /// Well-formed packets.
    pub packets: u64,
    /// Packets that the architecture frames but gives no meaning.
    pub reserved_packets: u64,
    /// Bytes that were part of no packet, those before the first packet included.
    pub malformed_bytes: u64,
    /// Sync packets.
    pub syncs: u64,
    /// Overflow packets.
    pub overflows: u64,
    /// Times that the packet boundary was lost to malformed bytes.
    pub resyncs: u64,
    /// RTT records that firmware had no room for.
    pub dropped_records: u64,
    /// RTT marks of spans and locks that were left out, because their handler is not traced.
    pub stray_marks: u64,
    /// The time on the clock that lies between syncs which the audit has vouched for.
    pub audited_cycles: Cycles,
}

impl Counts {
    /// What was added after `earlier`.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(earlier.bytes),
            itm_bytes: self.itm_bytes.saturating_sub(earlier.itm_bytes),
            packets: self.packets.saturating_sub(earlier.packets),
            reserved_packets: self.reserved_packets.saturating_sub(earlier.reserved_packets),
            malformed_bytes: self.malformed_bytes.saturating_sub(earlier.malformed_bytes),
            syncs: self.syncs.saturating_sub(earlier.syncs),
            overflows: self.overflows.saturating_sub(earlier.overflows),
            resyncs: self.resyncs.saturating_sub(earlier.resyncs),
            dropped_records: self.dropped_records.saturating_sub(earlier.dropped_records),
            stray_marks: self.stray_marks.saturating_sub(earlier.stray_marks),
            audited_cycles: self.audited_cycles - earlier.audited_cycles,
        }
    }

    /// Whether so much is malformed that what did decode is probably chance, as happens when the
    /// baud rate is wrong.
    pub fn is_noise(&self) -> bool {
        let Self { malformed_bytes: malformed, itm_bytes: bytes, .. } = *self;
        2 * malformed > bytes
            || (malformed >= 64 && 5 * malformed > bytes)
            || (self.resyncs >= 8 && 50 * self.resyncs > self.packets)
    }
}
