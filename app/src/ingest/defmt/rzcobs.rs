//! The packing that keeps zeros out of a frame. Each code comes after the bytes that it describes.

/// The last code can stand for so many zeros that were not in the frame.
pub(super) const MAX_PADDING: usize = 7;
const LONGEST_RUN: usize = 134;

/// `None` if a code calls for more bytes than there are.
pub(super) fn unpack(mut packed: &[u8]) -> Option<Vec<u8>> {
    let mut groups: Vec<Vec<u8>> = Vec::new();
    while let Some((&code, before)) = packed.split_last() {
        let stored = match code {
            0xff => LONGEST_RUN,
            0x80.. => usize::from(code - 0x80) + 7,
            mask => 7 - mask.count_ones() as usize,
        };
        let (earlier, bytes) = before.split_at(before.len().checked_sub(stored)?);
        packed = earlier;
        let mut rest = bytes.iter().copied();
        groups.push(match code {
            0xff => bytes.into(),
            0x80.. => rest.chain([0]).collect(),
            mask => (0..7)
                .map(|bit| if mask >> bit & 1 == 1 { Some(0) } else { rest.next() })
                .collect::<Option<_>>()?,
        });
    }
    Some(groups.into_iter().rev().flatten().collect())
}
