//! Compares the target's flash with an ELF, a little at a time while the core runs.

use std::collections::HashMap;
use std::sync::Arc;

use swoscope_decoder::firmware::{Firmware, ImageId};

use super::link::Link;
use super::registers::Register;

/// A sleeping chip can give wrong data, so a difference counts once it has been read so often.
const SIGHTINGS: u32 = 3;
/// Most often it gives zeros. After so many reads that they spoilt, there is no telling.
const MAX_SPOILT_READS: u32 = 300;

#[derive(Default)]
pub(super) struct FlashCheck {
    firmware: Option<Arc<Firmware>>,
    /// The segment and the offset in it that come next, until there is a verdict.
    next: Option<(usize, usize)>,
    /// How often each wrong word has been found at its address.
    sightings: HashMap<(u32, u32), u32>,
    spoilt_reads: u32,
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
            *self = Self { firmware, next: Some((0, 0)), ..Self::default() };
        }
        let elf = self.firmware.as_ref().and_then(|firmware| firmware.elf.as_ref());
        let (Some(elf), Some((index, offset))) = (elf, self.next.take()) else { return None };
        let verdict = |matches| elf.image_id().map(|image| (image, matches));
        let Some(segment) = elf.image().get(index) else { return verdict(true) };

        let expected = &segment.bytes[offset..segment.bytes.len().min(offset + max_bytes)];
        let address = segment.address.0.wrapping_add(offset as u32);
        let skipped = (address & 3) as usize;
        let count = (skipped + expected.len()).div_ceil(4);
        // Flash that is protected, or not there, tells nothing either way.
        let words = link.read_words(Register::at("flash", address & !3), count).ok()?;
        let is_wrong = |&at: &usize| {
            words[(skipped + at) / 4].to_le_bytes()[(skipped + at) % 4] != expected[at]
        };
        let wrong: Vec<usize> = (0..expected.len()).filter(is_wrong).collect();

        let mut wrong_words: Vec<usize> = wrong.iter().map(|at| (skipped + at) / 4).collect();
        wrong_words.dedup();
        for word in wrong_words.into_iter().filter(|&word| words[word] != 0) {
            let place = (address & !3).wrapping_add(4 * word as u32);
            let sightings = self.sightings.entry((place, words[word])).or_default();
            *sightings += 1;
            if *sightings >= SIGHTINGS {
                return verdict(false);
            }
        }
        self.spoilt_reads += u32::from(!wrong.is_empty());
        let end = offset + wrong.first().unwrap_or(&expected.len());
        let next = if end < segment.bytes.len() { (index, end) } else { (index + 1, 0) };
        self.next = (self.spoilt_reads < MAX_SPOILT_READS).then_some(next);
        None
    }
}
