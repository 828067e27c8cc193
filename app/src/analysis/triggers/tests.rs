use swoscope_capture::Setup;
use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Decoder, Options};

use super::*;
use crate::base::units::Scale;
use crate::dev::testing::itm;
use crate::ingest::Ingest;

/// The hits, which must not depend on how the events are batched, and then the problems.
#[track_caller]
fn check(condition: &str, bytes: &[u8], expected: &[&str]) {
    let mut decoder = Decoder::new(Options::default());
    let events = [decoder.feed(bytes).to_vec(), decoder.finish().to_vec()].concat();
    for batch in [1, 2, 1000] {
        let mut ingest = Ingest::default();
        let mut triggers = Triggers::default();
        let mut setup = Setup::default();
        setup.triggers.push(condition.parse::<Condition>().unwrap().to_string());
        ingest.describe(&setup, &mut triggers);
        for events in events.chunks(batch) {
            ingest.feed(events, &mut triggers);
        }
        let hits = triggers.hits.iter().map(|hit| {
            format!("{}: {}", hit.at.0, hit.text(&ingest.timeline().tasks, Scale::Cycles))
        });
        assert_eq!(
            hits.chain(triggers.problems()).collect::<Vec<_>>(),
            expected,
            "batches of {batch}"
        );
        assert_eq!(triggers.count, triggers.hits.len() as u64);
    }
}

#[test]
fn a_fault_fires_on_entry_although_it_never_ends() {
    check(
        "fault",
        &itm("=0@10 >15@100 <15@200 >2@300 >3@400 @9000"),
        &["400: HardFault was entered"],
    );
}

#[test]
fn a_budget_fires_once_for_each_run_that_is_proved_to_break_it() {
    let words = ">15@100 @300 <15@400 >15@500 <15@600 >15@700 <15~1200 >15@1300 >22@1310 @1900 <22@2000 <15@2010";
    check(
        "budget:SysTick.max_execution=100cy",
        &itm(words),
        &["100: SysTick broke max_execution with 300 cy"],
    );
}

#[test]
fn a_hang_and_a_task_that_stops_fire_without_waiting() {
    let words = "=0@10 >15@100 <15@200 =0@210 >22@300 @5000";
    check(
        "budget:IRQ 6.max_elapsed=1000cy",
        &itm(words),
        &["300: IRQ 6 broke max_elapsed, with no end in sight"],
    );
    check(
        "budget:SysTick.max_period=1000cy",
        &itm(words),
        &["1100: SysTick broke max_period, with no end in sight"],
    );
    check(
        "budget:SysTick.max_period=1000cy",
        &itm(&format!("{words} >15@6000 <15@6100")),
        &["6000: SysTick broke max_period with 5,900 cy"],
    );
    check(
        "budget:SysTick.max_period=1000cy",
        &itm("=0@10 >15@100 <15@200 =0@210 overflow @300 @5000"),
        &[],
    );
}

#[test]
fn a_value_fires_when_the_comparison_becomes_true() {
    let writes: Vec<u8> =
        [5, 20, 30, 10, 11].into_iter().flat_map(|value| [0x8d, value, 0xc0, 99]).collect();
    check(
        "Value: comparator0 > 0xa",
        &writes,
        &["200: comparator0 became 20", "500: comparator0 became 11"],
    );
    check(
        "value:SPEED>1",
        &writes,
        &[
            "the trigger value:SPEED>1 cannot fire: \"SPEED\" is not watched. The trace's values are: Comparator 0",
        ],
    );
}

#[test]
fn a_latency_without_ready_marks_is_said_not_to_fire() {
    check(
        "budget:SysTick.max_latency=1cy",
        &itm(">15@100 <15@200 =0@210"),
        &[
            "the trigger budget:SysTick.max_latency=1cy cannot fire: no run has a ready mark: add #[trace] or ready!() to the firmware, or record with --follow",
        ],
    );
}

#[test]
fn log_text_fires_in_any_case() {
    let bytes: Vec<u8> = b"ok\nPanic!\n".iter().flat_map(|&byte| [0x01, byte, 0xc0, 99]).collect();
    check("log:panic", &bytes, &["400: The log says: Panic!"]);
}

#[test]
fn floats_and_variants_compare_as_they_are_written() {
    let holds = |text: &str, kind: &ValueKind, bits| match text.parse() {
        Ok(Condition::Value(test)) => {
            test.check(kind).map(|()| test.holds(kind, swoscope_decoder::Width::Word, bits))
        }
        other => panic!("{other:?}"),
    };
    let state = ValueKind::Enum([(0, "Idle".into()), (1, "Fault".into())].into());
    assert_eq!(holds("value:gain==0.1", &ValueKind::Float, 0.1f32.to_bits()), Ok(true));
    assert_eq!(holds("value:x<-1", &ValueKind::Signed, -2i32 as u32), Ok(true));
    assert_eq!([0, 1].map(|bits| holds("value:s!=idle", &state, bits)), [Ok(false), Ok(true)]);
    assert!(
        holds("value:s=Falt", &state, 0)
            .unwrap_err()
            .to_string()
            .contains("Did you mean \"Fault\"")
    );
}

#[test]
fn a_mistake_gets_its_cure() {
    for (text, advice) in [
        ("faults", "write a trigger like"),
        ("log:", "give the text"),
        ("value:SPEED>fast", "compare a watched variable"),
        ("budget:a.max_latncy=1us", "Did you mean \"max_latency\""),
        ("budget:a.max_load=5%", "no single run breaks it"),
        ("budget:a.max_latency=5", "write a time with its unit"),
    ] {
        assert!(text.parse::<Condition>().unwrap_err().to_string().contains(advice), "{text}");
    }
}
