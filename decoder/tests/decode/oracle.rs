//! Differential tests against the `itm` crate, which shares no code with this one.

use fastrand::Rng;
use itm::cortex_m::VectActive;
use itm::{ExceptionAction, MemoryAccessType, TimestampDataRelation, TracePacket};
use swoscope_decoder::{Access, Action, Dating, EventKind, Framing, Options, Width};

use crate::support::*;

/// Each packet as words, with the time that the next timestamp gives it.
type Facts = Vec<(String, u64, bool)>;

fn theirs(bytes: &[u8]) -> Facts {
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |n, &byte| n << 8 | u32::from(byte));
    let mut facts = Facts::new();
    let mut undated = 0;
    let mut now = 0;
    let mut page = 0;
    let decoder = itm::Decoder::new(bytes, itm::DecoderOptions { ignore_eof: false });
    for packet in decoder.singles() {
        let mut date = |delta: u32, exact: bool| {
            now += u64::from(delta) + 1;
            for (_, time, is_exact) in &mut facts[undated..] {
                *time = now;
                *is_exact = exact;
            }
            undated = facts.len();
            None
        };
        let words = match packet.unwrap() {
            TracePacket::LocalTimestamp1 { ts, data_relation } => {
                date(ts, data_relation == TimestampDataRelation::Sync)
            }
            TracePacket::LocalTimestamp2 { ts } => date(ts.into(), true),
            TracePacket::Extension { page: new } => {
                page = new;
                None
            }
            TracePacket::Sync => {
                page = 0;
                None
            }
            TracePacket::Instrumentation { port, payload } => {
                Some(format!("port {} {} {}", page * 32 + port, payload.len(), number(&payload)))
            }
            TracePacket::ExceptionTrace { exception, action } => {
                let number = match exception {
                    VectActive::ThreadMode => 0,
                    VectActive::Exception(core) => i32::from(core.irqn()) + 16,
                    VectActive::Interrupt { irqn } => i32::from(irqn) + 16,
                };
                let action = match action {
                    ExceptionAction::Entered => Action::Enter,
                    ExceptionAction::Exited => Action::Exit,
                    ExceptionAction::Returned => Action::Return,
                };
                Some(format!("{action:?} {number}"))
            }
            TracePacket::PCSample { pc } => Some(format!("sample {pc:?}")),
            TracePacket::EventCounterWrap { cyc, fold, lsu, sleep, exc, cpi } => {
                let flags = [cpi, exc, sleep, lsu, fold, cyc];
                let names = flags.into_iter().zip(["cpi", "exc", "sleep", "lsu", "fold", "cyc"]);
                Some(names.filter(|(set, _)| *set).map(|(_, name)| name).collect())
            }
            TracePacket::DataTracePC { comparator, pc } => Some(format!("pc {comparator} {pc}")),
            TracePacket::DataTraceAddress { comparator, data } => {
                Some(format!("address {comparator} {}", number(&data)))
            }
            TracePacket::DataTraceValue { comparator, access_type, value } => {
                let write = access_type == MemoryAccessType::Write;
                Some(format!("value {comparator} {write} {} {}", value.len(), number(&value)))
            }
            _ => None,
        };
        facts.extend(words.map(|words| (words, 0, false)));
    }
    facts
}

fn ours(bytes: &[u8], rng: &mut Rng) -> Facts {
    let mut options = Options::default();
    options.framing = Some(Framing::Plain);
    let mut facts = Facts::new();
    for event in decode_chunked(bytes, options, rng) {
        let mut say = |words| facts.push((words, event.cycles.0, event.dating == Dating::Exact));
        match event.kind {
            EventKind::Stimulus { port, width, value } => {
                say(format!("port {} {} {value}", port.0, width.bytes()));
            }
            EventKind::Exception { number, action } => say(format!("{action:?} {}", number.0)),
            EventKind::PcSample(pc) => say(format!("sample {:?}", pc.map(|pc| pc.0))),
            EventKind::Counter(counters) => say(counters.names().collect()),
            EventKind::Watch(watch) => {
                let id = watch.comparator.0;
                watch.pc().inspect(|pc| say(format!("pc {id} {}", pc.0)));
                watch.address_bits().inspect(|(_, bits)| say(format!("address {id} {bits}")));
                if let Some((width, value)) = watch.value() {
                    let write = watch.access() == Some(Access::Write);
                    say(format!("value {id} {write} {} {value}", width.bytes()));
                }
            }
            EventKind::Tick => {}
            other => panic!("unexpected {other:?}"),
        }
    }
    facts
}

fn random_packet(rng: &mut Rng) -> Vec<u8> {
    let (width, size_bits) = [(Width::Byte, 1), (Width::Half, 2), (Width::Word, 3)][rng.usize(..3)];
    let comparator = rng.u8(..4) << 4;
    let (header, payload_len) = match rng.u8(..11) {
        0 => (rng.u8(..32) << 3 | size_bits, width.bytes()),
        1 => (0x17, 4),
        2 => (0x47 | comparator, 4),
        3 => (0x4e | comparator, 2),
        4 => (0x84 | comparator | rng.u8(..2) << 3 | size_bits, width.bytes()),
        5 => return vec![0x15, 0],
        6 => return vec![0x05, rng.u8(1..64)],
        // A page comes just before its write.
        7 => return vec![0x08 | rng.u8(..8) << 4, rng.u8(..32) << 3 | 1, rng.u8(..)],
        8 => {
            return [&SYNC[..], &[0x94, 0x81, 0x82, 0x83, 0x04, 0xb4, 0x81, 0x80, 0x80, 0]]
                .concat();
        }
        _ => {
            // Packets that no core would send in that order are a sign of damage.
            let number = [3, 11, 14, 15, rng.u8(16..)][rng.usize(..5)];
            return vec![0x0e, number, 0x10, 0x0e, number, 0x20, 0x0e, 0, 0x30];
        }
    };
    std::iter::once(header).chain((0..payload_len).map(|_| rng.u8(..))).collect()
}

#[test]
fn clean_streams_decode_as_the_itm_crate_reads_them() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = [&SYNC[..], &stream("18 01 00 01 00 +9")].concat();
        for _ in 0..200 {
            if rng.u8(..8) == 0 {
                bytes.extend(stamp(2_000_000, 0));
            }
            for _ in 0..rng.u8(1..4) {
                bytes.extend(random_packet(&mut rng));
            }
            let bits = rng.u32(1..=28);
            bytes.extend(match rng.u8(..4) {
                0 => vec![rng.u8(1..7) << 4],
                _ => stamp(rng.u32(1..=1 << bits), rng.u8(..4)),
            });
        }
        let expected = theirs(&bytes);
        assert!(expected.len() > 150);
        assert_eq!(ours(&bytes, &mut rng), expected, "seed {seed}");
    }
}
