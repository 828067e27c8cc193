//! The recorder's records, written out as `docs/recorder-format.md` gives them, and the log beside them.

use fastrand::Rng;
use swoscope_decoder::*;

use crate::support::*;

const BEGIN: u32 = 0x1e1;
const ARGUMENT: u32 = 0x1e4;
const DROPPED: u32 = 0x1fd;

fn record(word: u32, payload: u32, number: u32, is_outermost: bool) -> Vec<u8> {
    [word, payload << 10 | number << 1 | u32::from(is_outermost)].map(u32::to_le_bytes).concat()
}

fn opening(bits: u32, flags: u32) -> Vec<u8> {
    let first = record(0, 0x2b53 << 8 | flags | bits, 0x1ff, false);
    [first, record(0x2000_0000, 0, 0x1fe, false)].concat()
}

fn start(bits: u32) -> Vec<u8> {
    opening(bits, 1 << 6)
}

fn outer(number: u32, start: u32, end: u32) -> Vec<u8> {
    record(end, end - start, number, true)
}

fn inner(number: u32, start: u32, end: u32) -> Vec<u8> {
    record(end, end - start, number, false)
}

fn described(records: &[Vec<u8>]) -> String {
    describe(&decode_chunked(&records.concat(), Options::default(), &mut Rng::with_seed(1)))
}

#[test]
fn a_run_comes_before_all_that_was_recorded_inside_it() {
    let records = [
        start(32),
        record(1010, 7, BEGIN, false),
        inner(44, 1100, 1200),
        inner(45, 1200, 1250),
        outer(15, 1000, 1300),
    ];
    assert_eq!(
        described(&records),
        "=0@0 >15@0 p30:7@10 >44@100 <44@200 =15@200 >45@200 <45@250 =15@250 <15@300 =0@300"
    );
}

#[test]
fn a_run_that_preempts_the_wrapper_after_the_end_comes_after_it() {
    assert_eq!(
        described(&[start(32), outer(15, 0, 10), inner(44, 210, 300), outer(15, 100, 200)]),
        "=0@0 >15@0 <15@10 =0@10 >15@100 <15@200 =0@200 >44@210 <44@300 =0@300"
    );
}

#[test]
fn a_long_run_has_its_length_in_an_argument() {
    let long = [record(9_000_000, 0, ARGUMENT, false), record(9_000_005, 0x3f_ffff, 20, true)];
    assert_eq!(described(&[start(32), long.concat()]), "=0@0 >20@0 <20@9000000 =0@9000000");
}

#[test]
fn an_overrun_is_a_gap_up_to_the_end_of_the_first_run_that_may_lack_its_children() {
    let records = [
        start(32),
        outer(15, 0, 100),
        record(40, 0, DROPPED, false),
        inner(44, 5010, 5020),
        outer(15, 5000, 5100),
        outer(15, 6000, 6100),
    ];
    let (events, decoder) = decode_with(&records.concat(), Options::default());
    assert_eq!(
        describe(&events),
        "=0@0 >15@0 <15@100 =0@100 Overrun[100..5100] =0@5100 >15@6000 <15@6100 =0@6100"
    );
    assert_eq!(decoder.counts().dropped_records, 40);
}

#[test]
fn a_torn_record_or_junk_is_a_gap_until_the_next_opening() {
    let good = [outer(15, 0, 100), outer(15, 1000, 1100)].concat();
    let overlapping = [inner(44, 1900, 2050), outer(15, 2000, 2100)].concat();
    for bad in [overlapping, vec![0; 8], b"some text".into(), outer(15, 2000, 2100)[4..].repeat(3)]
    {
        let after = [opening(32, 0), outer(15, 8000, 8100), outer(16, 9000, 9100)].concat();
        let described = described(&[start(32), good.clone(), bad, vec![0; 8], after]);
        let (before, after) = described.split_once("BadRecords").unwrap();
        assert!(before.starts_with("=0@0 >15@0 <15@100 =0@100 >15@1000 <15@1100"), "{described}");
        assert!(!described.contains(">44") && !after.contains(">15"), "{described}");
        assert!(after.contains(">16"), "{described}");
    }
}

#[test]
fn a_long_pause_that_nobody_watched_is_not_believed() {
    let pause_is_a_gap = |flags: u32, pause: u32| {
        let records = [opening(16, 1 << 6 | flags), outer(15, 0, 10), outer(15, pause, pause + 10)];
        described(&records).contains("TimerWrap")
    };
    assert_eq!(
        [(0, 30_000), (1 << 7, 1000), (1 << 7, 30_000)].map(|(a, b)| pause_is_a_gap(a, b)),
        [false, false, true]
    );
}

/// Adds a run with others inside it, and returns its end.
fn nest(rng: &mut Rng, stack: &mut Vec<u32>, start: u32, out: &mut (Vec<u8>, Vec<String>)) -> u32 {
    let number = stack.last().unwrap().max(&14) + rng.u32(1..9);
    out.1.push(format!(">{number}@{start}"));
    stack.push(number);
    let mut now = start + rng.u32(1..100);
    while stack.len() < 5 && now - start < 2000 && rng.bool() {
        now = nest(rng, stack, now, out) + rng.u32(1..100);
    }
    stack.pop();
    out.1.push(format!("<{number}@{now} ={}@{now}", stack.last().unwrap()));
    out.0.extend(record(now.wrapping_sub(3000), now - start, number, stack.len() == 1));
    now
}

#[test]
fn any_nesting_comes_back_across_the_wraps_of_any_clock() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let mut out = (start([16, 24, 32][seed as usize % 3]), vec!["=0@0".into()]);
        let mut now = 0;
        for _ in 0..50 {
            now = nest(rng, &mut vec![0], now, &mut out) + rng.u32(1..20_000);
        }
        assert_eq!(describe(&decode_chunked(&out.0, Options::default(), rng)), out.1.join(" "));
    }
}

#[test]
fn a_log_s_read_lies_between_its_age_and_the_next_event() {
    let lines = |age: Option<u64>| {
        let mut options = Options::default();
        options.set_protocol(Protocol::Ring);
        let mut decoder = Decoder::new(options);
        let mut read = LogRead::default();
        (read.age, read.bytes) = (age.map(Cycles), b"ok\n".into());
        let before = [start(32), outer(15, 0, 100), outer(15, 1000, 1100)].concat();
        let mut events = decoder.feed(&before).to_vec();
        events.extend(decoder.feed_log(&read));
        events.extend(decoder.feed(&outer(15, 2000, 2100)));
        events.extend(decoder.finish());
        let lines = events.iter().filter(|event| matches!(event.kind, EventKind::Log(_)));
        lines.map(|line| (line.dating, line.earliest().0, line.cycles.0)).collect::<Vec<_>>()
    };
    assert_eq!(lines(Some(300)), [(Dating::Late, 800, 2000)]);
    assert_eq!(lines(None), [(Dating::Unsure, 2000, 2000)]);
}
