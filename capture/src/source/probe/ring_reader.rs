//! Reads the ring behind the firmware, which never waits for that, and passes on only the records
//! that were not overwritten meanwhile.

use std::collections::VecDeque;
use std::time::Duration;

use swoscope_decoder::ring::{self, Opening, RECORD_BYTES, Remark};
use swoscope_decoder::{Address, FaultRegister, Hz, TransportLoss};

use super::ring::{Fault, Header, Progress, Store};
use super::rtt_channels::Memory;
use crate::Diagnosis;
use crate::host_clock::HostClock;
use crate::recording::Record;

const RECORD: u32 = RECORD_BYTES as u32;
/// The firmware can be writing so much beyond its count.
const UNPUBLISHED_BYTES: u32 = 2 * RECORD;
const MIN_PIECE_BYTES: u32 = 128;
const MAX_PIECE_BYTES: u32 = 2048;
/// The firmware may write so much faster than it did during the last piece.
const SAFETY: f64 = 1.2;
/// Junk in what was left from earlier costs no more than this.
const PAST_PIECE_BYTES: u32 = 256;
/// An overrun so soon after another shows that the probe cannot keep up.
const OVERRUN_INTERVAL: Duration = Duration::from_secs(1);
/// Stamps are junk that run ahead of the host's clock by twice its pace, and by this.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(50);

/// When the count was read, and what it was.
#[derive(Clone, Copy, Debug)]
struct Poll {
    count: u32,
    began: Duration,
    ended: Duration,
}

pub(super) struct RingReader {
    pub(super) header: Header,
    pub(super) rate: Option<Hz>,
    host: HostClock,
    /// The count up to which it has been read.
    pub(super) next: u32,
    /// From the last that found no more than `next`.
    polls: VecDeque<Poll>,
    /// The last that was read, and a time before its record was made.
    stamp: Option<u32>,
    stamped_after: Option<Duration>,
    is_at_start: bool,
    fault: Option<Fault>,
    last_overrun: Option<Duration>,
    /// The bytes that the firmware wrote for each that was read, in the last long piece.
    pace: f64,
    /// The pieces since the last sound one.
    pub(super) junk_pieces: u32,
    /// Where the faults that have been passed on were.
    pub(super) fault_addresses: Vec<Address>,
    opened: Option<Opening>,
    out: Vec<Record>,
}

impl RingReader {
    /// It starts on what comes after `header` was read.
    pub(super) fn new(header: Header, host: HostClock) -> Self {
        let (count, now) = (header.progress.count, host.now());
        Self {
            header,
            rate: header.opening.rate,
            host,
            next: count,
            polls: [Poll { count, began: now, ended: now }].into(),
            stamp: None,
            stamped_after: None,
            is_at_start: count == 0,
            fault: None,
            last_overrun: None,
            pace: 1.0,
            junk_pieces: 0,
            fault_addresses: Vec::new(),
            opened: None,
            out: Vec::new(),
        }
    }

    /// The bytes that wait to be read.
    pub(super) fn lag(&self) -> u32 {
        self.header.progress.count.wrapping_sub(self.next)
    }

    pub(super) fn is_outpaced(&self) -> bool {
        self.last_overrun.is_some_and(|last| self.host.now() < last + OVERRUN_INTERVAL)
    }

    pub(super) fn take(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.out)
    }

    pub(super) fn add(&mut self, record: Record) {
        self.out.push(record);
    }

    pub(super) fn lose(&mut self, loss: TransportLoss) {
        self.add(Record::Loss(loss));
        self.stamp = None;
    }

    /// Passes on what led up to the last restart, if anything was kept of that.
    pub(super) fn tell_life_before(&mut self, memory: &mut impl Memory) -> Result<bool, Diagnosis> {
        let Header { kept, .. } = self.header;
        let was_kept = kept.count > 0 || kept.faults > 0;
        if was_kept {
            self.tell_past(self.header.kept_store(), kept, kept.count, memory)?;
            self.lose(TransportLoss::TargetReset);
        }
        Ok(was_kept)
    }

    /// Passes on all that the ring still has.
    pub(super) fn tell_backlog(&mut self, memory: &mut impl Memory) -> Result<(), Diagnosis> {
        let progress = self.header.progress;
        self.tell_past(self.header.store(), progress, progress.count, memory)
    }

    /// The firmware has started again, and has `header` now. With `wants_rest`, what was left
    /// unread of the life before is passed on first.
    pub(super) fn restart(
        &mut self,
        header: Header,
        wants_rest: bool,
        memory: &mut impl Memory,
    ) -> Result<(), Diagnosis> {
        let before = std::mem::replace(&mut self.header, header).progress;
        let mut kept = header.kept;
        if wants_rest
            && kept.life == before.life
            && kept.count.wrapping_sub(self.next).cast_signed() >= 0
        {
            let unread = kept.count.wrapping_sub(self.next);
            let dropped = unread.saturating_sub(header.kept_store().bytes);
            if dropped > 0 {
                self.remark(Remark::Dropped(dropped / RECORD));
            }
            kept.faults -= if self.fault.is_none() { before.faults.min(kept.faults) } else { 0 };
            self.tell_past(header.kept_store(), kept, unread, memory)?;
        } else if wants_rest && kept.life != before.life {
            self.lose(TransportLoss::TargetReset);
            self.tell_life_before(memory)?;
        }
        self.lose(TransportLoss::TargetReset);
        let last_poll = self.polls.back().copied();
        self.polls = last_poll.into_iter().map(|poll| Poll { count: 0, ..poll }).collect();
        self.header.progress = Progress { life: header.progress.life, ..Progress::default() };
        self.next = 0;
        self.is_at_start = true;
        self.fault = None;
        Ok(())
    }

    /// Reads a piece, and then the count, which shows whether that piece was whole. Returns
    /// `false` if the ring is not in the same life any more, or not there.
    pub(super) fn read(&mut self, memory: &mut impl Memory) -> Result<bool, Diagnosis> {
        let store = self.header.store();
        // With little room left, a long piece would be overwritten before it was read.
        let safe_bytes = |reader: &Self| {
            let room = (store.bytes - UNPUBLISHED_BYTES).checked_sub(reader.lag())?;
            Some((f64::from(room) / (SAFETY * reader.pace.max(1.0))) as u32)
        };
        let shortest = (store.bytes / 8).clamp(MIN_PIECE_BYTES, MAX_PIECE_BYTES);
        if safe_bytes(self).is_none_or(|safe| {
            self.is_outpaced() && safe < shortest && self.lag() > store.bytes / 2
        }) {
            self.skip_ahead();
        }
        let until_fault = self.fault.as_ref().map(|fault| fault.count.wrapping_sub(self.next));
        let most = safe_bytes(self).unwrap_or(0).clamp(MIN_PIECE_BYTES, MAX_PIECE_BYTES);
        let len = self.lag().min(most).min(until_fault.unwrap_or(u32::MAX)) / RECORD * RECORD;
        let piece = store.read(self.next, len, memory)?;

        let began = self.host.now();
        let progress = self.header.read_progress(memory)?;
        let before = self.header.progress;
        let growth = progress.count.wrapping_sub(before.count);
        if progress.life != before.life
            || growth.cast_signed() < 0
            || !growth.is_multiple_of(RECORD)
        {
            return Ok(false);
        }
        if progress.faults != before.faults {
            self.fault = store.read_fault(memory)?;
        }
        self.header.progress = progress;
        if len >= shortest {
            self.pace = f64::from(growth) / f64::from(len);
        }
        let poll = Poll { count: progress.count, began, ended: self.host.now() };
        match self.polls.back_mut() {
            Some(last) if last.count == poll.count => last.began = began,
            _ => self.polls.push_back(poll),
        }
        if len > 0 && self.lag() <= store.bytes - UNPUBLISHED_BYTES {
            self.accept(piece);
        }
        if let Some(fault) =
            self.fault.take_if(|it| self.next.wrapping_sub(it.count).cast_signed() >= 0)
        {
            self.tell_fault(&fault);
        }
        Ok(true)
    }

    /// Where the probe cannot keep up, starting near the newest gives a long unbroken stretch.
    fn skip_ahead(&mut self) {
        let kept = self.header.store().bytes / if self.is_outpaced() { 4 } else { 2 };
        self.last_overrun = Some(self.host.now());
        self.is_at_start = false;
        let dropped = self.lag() - kept;
        self.remark(Remark::Dropped(dropped / RECORD));
        self.next = self.next.wrapping_add(dropped);
    }

    fn accept(&mut self, piece: Vec<u8>) {
        let is_before = |poll: &Poll| self.next.wrapping_sub(poll.count).cast_signed() >= 0;
        while self.polls.get(1).is_some_and(is_before) {
            self.polls.pop_front();
        }
        self.next = self.next.wrapping_add(piece.len() as u32);
        let now = self.host.now();
        let made_after = self.polls[0].began;
        let first_made_by = self.polls.get(1).map_or(now, |poll| poll.ended);
        let time_of = |ticks: u64| {
            self.rate.map(|rate| Duration::from_secs_f64(ticks as f64 / rate.0 as f64))
        };
        let wrap_time = time_of(1 << self.header.opening.bits).unwrap_or(Duration::MAX);
        let may_have_wrapped = self.stamp.is_some()
            && self.stamped_after.is_none_or(|after| first_made_by - after >= wrap_time);
        let before = if may_have_wrapped { None } else { self.stamp };
        let since = before.and(self.stamped_after).unwrap_or(made_after);
        let mut stamp = before;
        let ticks = ring::ticks_through(&piece, self.header.opening, &mut stamp);
        let is_in_time =
            |ticks| time_of(ticks).is_none_or(|time| time <= 2 * (now - since) + CLOCK_TOLERANCE);
        if !ticks.is_some_and(is_in_time) {
            return self.reject(piece);
        }
        if may_have_wrapped {
            self.lose(TransportLoss::TimerWrap);
        }
        if std::mem::replace(&mut self.stamp, stamp) != stamp {
            self.stamped_after = Some(made_after);
        }
        self.junk_pieces = 0;
        self.bytes(now - made_after >= wrap_time).extend(piece);
    }

    fn reject(&mut self, piece: Vec<u8>) {
        self.add(Record::Doubtful(TransportLoss::MissedRead, piece));
        self.stamp = None;
        self.is_at_start = false;
        self.junk_pieces += 1;
    }

    /// Passes on the last `wanted` bytes before `end`, as far as `store` has them.
    fn tell_past(
        &mut self,
        store: Store,
        end: Progress,
        wanted: u32,
        memory: &mut impl Memory,
    ) -> Result<(), Diagnosis> {
        let mut len = wanted.min(store.bytes);
        let mut bytes = store.read(end.count.wrapping_sub(len), len, memory)?;
        let mut fault = if end.faults > 0 { store.read_fault(memory)? } else { None };
        let now = self.header.read_progress(memory)?;
        if now.life == end.life {
            let overwritten = now.count.wrapping_sub(end.count).saturating_add(UNPUBLISHED_BYTES);
            len = len.min(store.bytes.saturating_sub(overwritten)) / RECORD * RECORD;
            bytes.drain(..bytes.len() - len as usize);
        } else if now.life != self.header.progress.life {
            return Ok(());
        }
        self.is_at_start = len == end.count;
        let after_fault = fault.as_ref().map_or(0, |fault| end.count.wrapping_sub(fault.count));
        let (before, after) = bytes.split_at(len.saturating_sub(after_fault) as usize);
        for part in [before, after] {
            for piece in part.chunks(PAST_PIECE_BYTES as usize) {
                match ring::ticks_through(piece, self.header.opening, &mut self.stamp) {
                    Some(_) => self.bytes(true).extend(piece),
                    None => self.reject(piece.into()),
                }
            }
            if let Some(fault) = fault.take() {
                self.tell_fault(&fault);
            }
        }
        self.remark(Remark::Unfinished);
        self.stamped_after = None;
        Ok(())
    }

    fn tell_fault(&mut self, Fault { time, number, registers, .. }: &Fault) {
        let places =
            registers.iter().filter(|(it, _)| matches!(it, FaultRegister::Pc | FaultRegister::Lr));
        self.fault_addresses.extend(places.map(|&(_, address)| Address(address)));
        self.remark(Remark::Fault { number: *number, time: *time, registers });
    }

    fn remark(&mut self, remark: Remark<'_>) {
        remark.write(self.bytes(self.opened.is_some_and(|opening| opening.is_unwatched)));
    }

    /// Where the next records go. Each lot says how to read it, since a recording can start at any.
    fn bytes(&mut self, is_unwatched: bool) -> &mut Vec<u8> {
        let is_from_start = std::mem::take(&mut self.is_at_start);
        let opening = Opening { is_from_start, is_unwatched, ..self.header.opening };
        let is_open = matches!(self.out.last(), Some(Record::Bytes(_)));
        if self.opened.replace(opening) != Some(opening) || is_from_start || !is_open {
            let mut bytes = Vec::new();
            Remark::Opening(opening).write(&mut bytes);
            self.add(Record::Bytes(bytes));
        }
        match self.out.last_mut() {
            Some(Record::Bytes(bytes)) => bytes,
            _ => unreachable!("bytes have just been added"),
        }
    }
}
