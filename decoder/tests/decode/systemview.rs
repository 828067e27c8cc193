//! SystemView's packets, written out by hand and as Espressif recorded them.

use fastrand::Rng;
use swoscope_decoder::*;

use crate::captures::capture;
use crate::support::*;

/// A sync, a start, and a clock of 100 Hz with handles that are shifted by 2.
const START: &[u8] = &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 10, 0, 24, 4, 100, 100, 0, 2, 0];
/// After 100 ticks, interrupt 15 runs for 7.
const TICK: &[u8] = &[2, 15, 100, 3, 7];

fn scheduling(bytes: &[u8]) -> Vec<Event> {
    let mut events = decode_chunked(bytes, Options::default(), &mut Rng::with_seed(2));
    events.retain(|event| {
        use KernelEvent::{NamePart, Named};
        !matches!(event.kind, EventKind::Tick | EventKind::Kernel(NamePart(_) | Named(_)))
    });
    events
}

#[test]
fn an_exit_is_of_the_innermost_interrupt_and_an_overflow_loses_no_time() {
    let nested = [17, 5, 2, 15, 5, 2, 40, 10, 3, 10, 3, 10];
    let overflow = [2, 15, 10, 1, 9, 0xe8, 7, 3, 1];
    let events = scheduling(&[START, &nested, &overflow, TICK].concat());
    assert_eq!(
        describe(&events[2..]),
        ">15@10 >40@20 <40@30 =15@30 <15@40 =0@40 >15@50 RttFull[50..1050] >15@1151 <15@1158"
    );
}

#[test]
fn a_dump_of_ram_opens_at_its_start_and_what_follows_damage_waits_for_the_next() {
    let clean = [START, TICK, TICK].concat();
    assert_eq!(scheduling(&[&TICK[1..], TICK, &clean, &[0; 300]].concat()), scheduling(&clean));
    let damaged = scheduling(&[START, TICK, &[0xff; 6], TICK, TICK, START, TICK].concat());
    assert_eq!(describe(&damaged), ">15@100 <15@107 Malformed[107..108] >15@208 <15@215");
}

#[test]
fn the_cores_of_a_file_are_merged_by_time() {
    let first = [START, TICK, TICK].concat();
    for end in ["\n", "\r\n"] {
        let lines = [";", "; Offset Core0 0", &format!("; Offset Core1 {}", first.len()), ";", ""];
        let file = [lines.join(end).as_bytes(), &first, START, &[2, 16, 103, 3, 9]].concat();
        let events = scheduling(&file);
        assert_eq!(describe(&events), ">15@100 >16@103 <15@107 <16@112 >15@207 <15@214");
        assert_eq!(Vec::from_iter(events.iter().map(Event::core)), [0, 1, 0, 1, 0, 0]);
    }
}

#[test]
fn no_junk_makes_time_go_back_or_depends_on_chunking() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..300 {
        let mut bytes = START.to_vec();
        for _ in 0..rng.usize(..400) {
            match rng.u8(..30) {
                0 => bytes.extend(START),
                1 => bytes.push(rng.u8(..)),
                _ => bytes.push(rng.u8(1..34)),
            }
        }
        let events = decode_chunked(&bytes, Options::default(), &mut rng);
        assert!(events.is_sorted_by_key(|event| event.cycles));
    }
}

#[test]
#[ignore = "needs the captures of real chips"]
fn espressif_s_recordings_have_the_counts_that_its_own_reader_gives() {
    let both = scheduling(&capture("systemview-esp32/heap_log_mcore.svdat"));
    for (core, packets, idles, (interrupt, entries)) in
        [(0, 1341, 269, (30, 37)), (1, 1300, 300, (31, 60))]
    {
        let bytes = capture(&format!("systemview-esp32/heap_log{core}.svdat"));
        let (alone, decoder) = decode_with(&bytes, Options::default());
        assert_eq!((decoder.counts().packets, gaps(&alone).len()), (packets, 0));
        assert_eq!(alone.last().unwrap().cycles, Cycles(13_196_798));
        let idle = EventKind::Kernel(KernelEvent::Runs(KernelEvent::IDLE));
        assert_eq!(alone.iter().filter(|event| event.kind == idle).count(), idles);
        let beside_the_other = both.iter().filter(|event| event.core() == core).copied().collect();
        for events in [alone, beside_the_other] {
            let count = |kind| events.iter().filter(|event| event.kind == kind).count();
            let entry =
                |number| EventKind::Exception { number: Exception(number), action: Action::Enter };
            assert_eq!([count(entry(5)), count(entry(interrupt))], [276, entries]);
        }
    }
}
