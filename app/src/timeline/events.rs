//! Every event of a trace, for the event table.

use swoscope_decoder::{
    Access, Action, Address, Comparator, Counters, Cycles, Dating, Event, EventKind, Exception,
    Gap, GapCause, Port, Watch, Width,
};

use super::columns::Columns;

const DATINGS: [Dating; 4] = [Dating::Exact, Dating::Late, Dating::Unsure, Dating::Ordinal];
const ACTIONS: [Action; 3] = [Action::Enter, Action::Exit, Action::Return];
pub(super) const WIDTHS: [Width; 3] = [Width::Byte, Width::Half, Width::Word];
pub(super) const ACCESSES: [Access; 2] = [Access::Read, Access::Write];

/// A row is the time, the slack and dating, a tag for the kind of event, and two payloads.
#[derive(Clone, Debug, Default)]
pub(crate) struct EventLog {
    columns: Columns<5>,
    causes: Vec<GapCause>,
}

/// The place of `item` in `list`, counted from 1, or 0 for none.
pub(super) fn code<T: PartialEq>(list: &[T], item: Option<T>) -> u64 {
    list.iter().position(|known| Some(known) == item.as_ref()).map_or(0, |index| index as u64 + 1)
}

pub(super) fn decode<T: Copy>(list: &[T], code: u64) -> Option<T> {
    list.get((code as usize & 3).checked_sub(1)?).copied()
}

/// The place of `cause` among those seen so far.
pub(super) fn intern(causes: &mut Vec<GapCause>, cause: GapCause) -> usize {
    causes.iter().position(|&known| known == cause).unwrap_or_else(|| {
        causes.push(cause);
        causes.len() - 1
    })
}

impl EventLog {
    pub(crate) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn push(&mut self, event: &Event) {
        let (kind, detail, first, second) = match event.kind {
            EventKind::Exception { number, action } => {
                (0, code(&ACTIONS, Some(action)), number.0.into(), 0)
            }
            EventKind::Stimulus { port, width, value } => {
                (1, code(&WIDTHS, Some(width)) | u64::from(port.0) << 2, value, 0)
            }
            EventKind::PcSample(pc) => (2, pc.is_some().into(), pc.unwrap_or_default().0, 0),
            EventKind::Counter(counters) => (3, 0, counters.0.into(), 0),
            EventKind::PmuOverflow(counters) => (4, 0, counters.into(), 0),
            EventKind::Gap(gap) => {
                (5, intern(&mut self.causes, gap.cause) as u64, 0, (gap.end() - event.cycles).0)
            }
            EventKind::Watch(watch) => {
                let parts = [watch.value(), watch.pc_bits(), watch.address_bits()];
                let widths = parts
                    .iter()
                    .rev()
                    .fold(0, |all, part| all << 2 | code(&WIDTHS, part.map(|part| part.0)));
                let [value, pc, address] = parts.map(|part| part.map_or(0, |part| part.1));
                let detail = widths
                    | code(&ACCESSES, watch.access()) << 6
                    | u64::from(watch.comparator.0) << 8;
                (6, detail, value, u64::from(pc) | u64::from(address) << 32)
            }
            _ => return,
        };
        let dating =
            (code(&DATINGS, Some(event.dating)) - 1) | (event.cycles - event.earliest()).0 << 2;
        self.columns.push([event.cycles.0, dating, kind | detail << 3, first.into(), second]);
    }

    pub(crate) fn get(&self, index: usize) -> Option<Event> {
        let [cycles, dating, tag, first, second] =
            (index < self.len()).then(|| self.columns.row(index))?;
        let (cycles, detail, first) = (Cycles(cycles), tag >> 3, first as u32);
        let kind = match tag & 7 {
            0 => EventKind::Exception {
                number: Exception(first as u16),
                action: decode(&ACTIONS, detail)?,
            },
            1 => EventKind::Stimulus {
                port: Port((detail >> 2) as u8),
                width: decode(&WIDTHS, detail)?,
                value: first,
            },
            2 => EventKind::PcSample((detail == 1).then_some(Address(first))),
            3 => EventKind::Counter(Counters(first as u8)),
            4 => EventKind::PmuOverflow(first as u8),
            5 => EventKind::Gap(Gap::new(self.causes[detail as usize], cycles + Cycles(second))),
            _ => {
                let watch = Watch::new(Comparator((detail >> 8) as u8));
                let access = decode(&ACCESSES, detail >> 6).zip(decode(&WIDTHS, detail));
                let watch =
                    access.map_or(watch, |(access, width)| watch.with_value(access, width, first));
                let watch = decode(&WIDTHS, detail >> 2)
                    .map_or(watch, |width| watch.with_pc(width, second as u32));
                EventKind::Watch(
                    decode(&WIDTHS, detail >> 4)
                        .map_or(watch, |width| watch.with_address(width, (second >> 32) as u32)),
                )
            }
        };
        Some(
            Event::new(cycles, kind)
                .dated(DATINGS[dating as usize & 3], cycles - Cycles(dating >> 2)),
        )
    }

    /// Equal for events that differ only in their time and their data, so that a filter need
    /// judge each sort once.
    pub(crate) fn sort_of(&self, index: usize) -> (u64, u64) {
        let (tag, first) = (self.columns.cell(index, 2), self.columns.cell(index, 3));
        (
            tag,
            if matches!(tag & 7, 0 | 3) || (matches!(tag & 7, 1 | 6) && first < 256) {
                first
            } else {
                u64::MAX
            },
        )
    }

    /// How many events lie before `time`.
    pub(crate) fn before(&self, time: Cycles) -> usize {
        self.columns.below(time.0)
    }
}

#[cfg(test)]
mod tests {
    use swoscope_decoder::{Decoder, Options};

    use super::*;

    #[test]
    fn every_kind_of_event_comes_back_as_it_went_in() {
        let packets: [&[u8]; 12] = [
            &[0x0e, 0x16, 0x31],
            &[0x0b, 1, 2, 3, 0xf4],
            &[0x17, 0, 1, 0, 8],
            &[0x15, 0],
            &[0x05, 3],
            &[0x1d, 0x80],
            &[0x70],
            &[0x57, 2, 0, 0, 8, 0x5e, 4, 0x20, 0x9e, 5, 6],
            &[0x45, 1],
            &[0xb5, 9],
            &[0xc0, 0x85, 1],
            &[0xd0, 9],
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let bytes: Vec<u8> = (0..3000).flat_map(|_| packets[rng.usize(..12)]).copied().collect();
        let mut events = Decoder::new(Options::default()).feed(&bytes).to_vec();
        let mut log = EventLog::default();
        events.iter().for_each(|event| log.push(event));
        events.retain(|event| event.kind != EventKind::Tick);
        assert!(
            events.len() > 2000 && (0..=log.len()).filter_map(|index| log.get(index)).eq(events)
        );
    }
}
