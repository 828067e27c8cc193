//! Compares the target's flash with an ELF, a little at a time while the core runs.

use std::sync::Arc;

use swoscope_decoder::firmware::{Firmware, ImageId};

use super::link::Link;
use super::registers::Register;

#[derive(Default)]
pub(super) struct FlashCheck {
    firmware: Option<Arc<Firmware>>,
    /// The segment and the offset in it that come next, until there is a verdict.
    next: Option<(usize, usize)>,
}

impl FlashCheck {
    pub(super) fn is_under_way(&self) -> bool {
        self.next.is_some()
    }

    /// Compares up to `max_bytes` more, starting again if `firmware` is another than last time.
    /// Returns the verdict once, when it is reached.
    pub(super) fn step(
        &mut self,
        link: &mut Link,
        firmware: Option<Arc<Firmware>>,
        max_bytes: usize,
    ) -> Option<(ImageId, bool)> {
        if self.firmware.as_ref().map(Arc::as_ptr) != firmware.as_ref().map(Arc::as_ptr) {
            self.firmware = firmware;
            self.next = Some((0, 0));
        }
        let elf = self.firmware.as_ref().and_then(|firmware| firmware.elf.as_ref());
        let (Some(elf), Some((index, offset))) = (elf, self.next.take()) else { return None };
        let verdict = |matches| elf.image_id().map(|image| (image, matches));
        let Some(segment) = elf.image().get(index) else { return verdict(true) };

        let expected = &segment.bytes[offset..segment.bytes.len().min(offset + max_bytes)];
        let address = segment.address.0.wrapping_add(offset as u32);
        let skipped = (address & 3) as usize;
        match link
            .read_block(Register::at("flash", address & !3), (skipped + expected.len()).div_ceil(4))
        {
            Ok(found) if found[skipped..].starts_with(expected) => {}
            Ok(_) => return verdict(false),
            // Flash that is protected, or not there, tells nothing either way.
            Err(_) => return None,
        }
        let end = offset + expected.len();
        self.next = Some(if end < segment.bytes.len() { (index, end) } else { (index + 1, 0) });
        None
    }
}
