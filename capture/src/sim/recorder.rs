//! The simulated firmware's recorder: a ring in RAM, and a vector table that leads to it.

use std::ops::Range;

use super::Board;
use super::bus::{DEMCR, DWT_CTRL, VTOR};
use super::dwt::DataAccess;
use super::itm::Itm;

const TABLE: u32 = 0x2000_7c00;
const BASE: u32 = 0x2000_8000;
const RECORDS: usize = 1024;
const KEPT: usize = RECORDS / 4;
/// Of words.
const RATE: usize = 3;
const LIFE: usize = 6;
const COUNT: usize = 8;
const KEPT_COUNT: usize = 10;
const FIRST_RECORD: usize = 44;
/// What the wrapper takes before and after it reads the clock, and what a mark does.
pub(super) const PROLOGUE_CYCLES: u64 = 20;
pub(super) const EPILOGUE_CYCLES: u64 = 30;
pub(super) const MARK_CYCLES: u64 = 30;
const RUN_STORE_CYCLES: u64 = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hook {
    Ready = 0x1e0,
    Begin,
    End,
    Argument = 0x1e4,
    Runs,
    Woken,
    Blocked = 0x1e8,
    WaitsFor,
    TaskWoken = 0x1ee,
    PollBegin,
    PollEnd,
}

#[derive(Debug)]
pub(crate) struct Recorder {
    words: Vec<u32>,
    /// From the core's cycles to its cycle counter.
    pub(super) counter_offset: u32,
    /// It goes again with the plan that it was put in for.
    is_lent: bool,
}

impl Recorder {
    fn new(is_lent: bool) -> Self {
        let mut words = vec![0; FIRST_RECORD + 2 * (RECORDS + KEPT)];
        words[..5].copy_from_slice(&[0x316f_7753, BASE, RECORDS as u32, 0, 32]);
        words[11] = 25;
        Self { words, counter_offset: 0, is_lent }
    }

    pub(super) fn addresses(&self) -> Range<u32> {
        BASE..BASE + 4 * self.words.len() as u32
    }

    pub(crate) fn word(&mut self, address: u32) -> &mut u32 {
        &mut self.words[(address - BASE) as usize / 4]
    }

    pub(super) fn boot(&mut self) {
        let next = self.words[COUNT] as usize / 8 + RECORDS;
        for index in next - KEPT..next {
            let from = FIRST_RECORD + 2 * (index % RECORDS);
            self.words.copy_within(from..from + 2, FIRST_RECORD + 2 * (RECORDS + index % KEPT));
        }
        self.words[LIFE] += 1;
        self.words[KEPT_COUNT] = std::mem::take(&mut self.words[COUNT]);
    }

    fn put(&mut self, now: u64, word: u32, tag: u32, itm: &mut Itm) {
        let place = FIRST_RECORD + 2 * (self.words[COUNT] as usize / 8 % RECORDS);
        self.words[place..place + 2].copy_from_slice(&[word, tag]);
        self.words[COUNT] = self.words[COUNT].wrapping_add(8);
        itm.access(now, DataAccess::store(BASE + 4 * place as u32, word));
    }

    fn stamp(&self, now: u64) -> u32 {
        let offset = if self.words[RATE] == 0 { self.counter_offset } else { 0 };
        offset.wrapping_add(now as u32)
    }

    pub(super) fn run(
        &mut self,
        run: Range<u64>,
        exception: u16,
        is_outermost: bool,
        itm: &mut Itm,
    ) {
        let stored = run.end + RUN_STORE_CYCLES;
        let mut length = (run.end - run.start) as u32;
        if length >= 0x3f_c000 {
            self.put(
                stored,
                std::mem::replace(&mut length, 0x3f_ffff),
                (Hook::Argument as u32) << 1,
                itm,
            );
        }
        let tag = length << 10 | u32::from(exception) << 1 | u32::from(is_outermost);
        self.put(stored, self.stamp(run.end), tag, itm);
    }

    /// `subject` is a mark's ID, or an address in RAM.
    pub(super) fn mark(
        &mut self,
        now: u64,
        hook: Hook,
        subject: u32,
        is_outermost: bool,
        itm: &mut Itm,
    ) {
        let payload = if subject < 256 { subject << 10 } else { subject.wrapping_sub(BASE) << 8 };
        self.put(now, self.stamp(now), payload | (hook as u32) << 1 | u32::from(is_outermost), itm);
    }
}

impl Board {
    /// The workloads carry the recorder for as long as its plan is the one that is asked for.
    pub(crate) fn ask_for_recorder(&mut self, is_wanted: bool) {
        if is_wanted && self.cpu.recorder.is_none() && self.lends_recorder {
            self.start_recorder(true);
        } else if !is_wanted && self.cpu.recorder.take_if(|recorder| recorder.is_lent).is_some() {
            self.registers.insert((self.part.core_port, VTOR), self.part.flash);
        }
    }

    pub(crate) fn start_recorder(&mut self, is_lent: bool) {
        self.cpu.recorder = Some(Recorder::new(is_lent));
        let stack = self.core(self.part.flash);
        let counting = [(DEMCR, self.core(DEMCR) | 1 << 24), (DWT_CTRL, self.core(DWT_CTRL) | 1)];
        let table = [(VTOR, TABLE), (TABLE, stack), (TABLE + 4 * 13, BASE)];
        for (address, value) in counting.into_iter().chain(table) {
            self.registers.insert((self.part.core_port, address), value);
        }
    }

    #[cfg(test)]
    pub(crate) fn recorder(&mut self) -> Option<&mut Recorder> {
        self.cpu.recorder.as_mut()
    }
}
