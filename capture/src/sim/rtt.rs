//! The simulated firmware's RTT: a control block in RAM, with a log and the marks.

use std::ops::Range;

const BASE: u32 = 0x2000_0600;
const CHANNELS: [(usize, usize); 2] = [(0x60, 128), (0x100, 4096)];
const LOG: usize = 0;
const MARKS: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RecordKind {
    Ready = 0xf8,
    Begin,
    End,
    TaskBegin,
    TaskEnd,
}

/// What the firmware times its marks by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timer {
    pub(crate) bits: u8,
    /// The cycle counter states 0.
    pub(crate) stated_hz: u32,
    pub(crate) cycles_per_tick: u64,
}

impl Timer {
    pub(crate) const CYCLE_COUNTER: Self = Self { bits: 32, stated_hz: 0, cycles_per_tick: 1 };
}

#[derive(Debug)]
pub(crate) struct Rtt {
    ram: Vec<u8>,
    pub(crate) timer: Timer,
    pub(crate) has_marks: bool,
    depth: u32,
    dropped: u32,
}

impl Rtt {
    pub(crate) fn new(timer: Timer, has_marks: bool) -> Self {
        let mut rtt = Self { ram: vec![0; 0x1100], timer, has_marks, depth: 0, dropped: 0 };
        rtt.ram[..10].copy_from_slice(b"SEGGER RTT");
        rtt.set(16, CHANNELS.len() as u32);
        for (channel, (offset, size)) in CHANNELS.into_iter().enumerate() {
            rtt.set(field(channel, 1), BASE + offset as u32);
            rtt.set(field(channel, 2), size as u32);
        }
        if has_marks {
            rtt.put(MARKS, &rtt.sync(0x40));
        }
        rtt
    }

    pub(super) fn addresses(&self) -> Range<u32> {
        BASE..BASE + self.ram.len() as u32
    }

    pub(super) fn read(&self, address: u32) -> u32 {
        self.get((address - BASE) as usize)
    }

    pub(super) fn write(&mut self, address: u32, value: u32) {
        self.set((address - BASE) as usize, value);
    }

    fn get(&self, offset: usize) -> u32 {
        self.ram[offset..].first_chunk().copied().map_or(0, u32::from_le_bytes)
    }

    fn set(&mut self, offset: usize, value: u32) {
        self.ram[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
    }

    fn sync(&self, flags: u8) -> Vec<u8> {
        [[0xff, b'S', b'w', self.timer.bits | flags], self.timer.stated_hz.to_le_bytes()].concat()
    }

    fn put(&mut self, channel: usize, bytes: &[u8]) -> bool {
        let (start, size) = CHANNELS[channel];
        let [write, read] = [3, 4].map(|index| self.get(field(channel, index)) as usize);
        let fits = (read + size - write - 1) % size >= bytes.len();
        if fits {
            self.ram[start + write..][..bytes.len()].copy_from_slice(bytes);
            self.set(field(channel, 3), ((write + bytes.len()) % size) as u32);
        }
        fits
    }

    fn put_record(&mut self, words: [u32; 2]) -> bool {
        (self.get(field(MARKS, 3)) > 0 || self.put(MARKS, &self.sync(0)))
            && self.put(MARKS, words.map(u32::to_le_bytes).as_flattened())
    }

    pub(super) fn log(&mut self, byte: u8) {
        self.put(LOG, &[byte]);
    }

    /// The firmware logs to the ITM while that is on, so that no line comes both ways.
    pub(super) fn leave_log_to_itm(&mut self) {
        self.set(field(LOG, 4), self.get(field(LOG, 3)));
    }

    /// A handler has no `id`.
    pub(super) fn mark(&mut self, now: u64, kind: RecordKind, id: Option<u8>, exception: u16) {
        self.depth -= u32::from(kind == RecordKind::TaskEnd);
        let name = id.map_or(1 << 31, |id| u32::from(id) << 8);
        let header = kind as u32 | name | u32::from(exception) << 16 | self.depth << 25;
        self.depth += u32::from(kind == RecordKind::TaskBegin);
        let time = ((now / self.timer.cycles_per_tick) % (1 << self.timer.bits)) as u32;
        if self.has_marks {
            // The count of what was dropped goes before any later record.
            if self.dropped > 0 && self.put_record([0xfd, self.dropped]) {
                self.dropped = 0;
            }
            if self.dropped > 0 || !self.put_record([header, time]) {
                self.dropped += 1;
            }
        }
    }
}

/// The offset of a word in a channel's descriptor.
fn field(channel: usize, index: usize) -> usize {
    24 + 24 * channel + 4 * index
}
