//! Polls that are inferred from an executor's stores.

use swoscope_decoder::firmware::{Meaning, Sensor, Thread};
use swoscope_decoder::{Address, Comparator, Cycles, Exception};

use super::threads::{picture, slices};
use crate::dev::testing::{itm, load_with};
use crate::model::*;
use crate::session::Trace;
use crate::storage::DetailStore;

/// The tasks `a` and `b` have the handles 4 and 8.
fn load(words: &str, meanings: &[Meaning]) -> Trace<DetailStore> {
    load_with(&itm(words), |setup| {
        let sensors = meanings.iter().map(|meaning| Sensor::new(Address(0), 4, meaning.clone()));
        setup.sensors = (0..).map(Comparator).zip(sensors).collect();
        for (handle, name) in [(4, "a"), (8, "b")] {
            let mut task = Thread::default();
            (task.handle, task.name) = (Address(handle), Some(name.into()));
            setup.threads.push(task);
        }
    })
}

fn flag(task: &str) -> Meaning {
    Meaning::Pending { task: task.into() }
}

const QUEUE: Meaning = Meaning::RunQueue { host: Exception::THREAD };

fn latency(run: &Run) -> Option<u64> {
    run.value(Metric::Latency, None).map(|cycles| cycles.0)
}

#[test]
fn a_poll_in_a_dispatcher_ends_with_the_next_or_with_the_exit() {
    let trace = load(
        "=0@10 >15@100 t1@110 u1@120 <15@130 >20@140 t0@160 u0@400 >15@500 <15@550 =20@560 <20@700 =0@710",
        &[flag("a"), flag("b")],
    );
    assert_eq!([picture(&trace, "a"), picture(&trace, "b")], ["160..400=240", "400..700=250"]);
    let runs = ["a", "b"].map(|task| slices(&trace, task)[0]);
    assert_eq!(
        runs.map(|run| (latency(&run), run.is_inferred)),
        [(Some(50), true), (Some(280), true)]
    );
}

#[test]
fn without_exception_trace_a_flag_gives_the_latency_and_no_length() {
    let trace = load("t1@100 t0@160 t1@1100 t0@1130", &[flag("a")]);
    let runs = slices(&trace, "a");
    assert_eq!(Vec::from_iter(runs.iter().map(latency)), [Some(60), Some(30)]);
    assert!(runs.iter().all(|run| run.value(Metric::Execution, None).is_none()));
}

#[test]
fn a_batch_is_polled_newest_first_and_a_flag_divides_it() {
    let words = |flag| format!("T0@10 T0@20 T4@100 T8@120 T0@200 {flag} T0@900 T0@950");
    let trace = load(&words(""), &[QUEUE]);
    let [first, second] = ["b", "a"].map(|task| slices(&trace, task)[0]);
    assert_eq!([latency(&first), latency(&second)], [Some(80), None]);
    let length = first.measure(Metric::Execution, None).unwrap();
    assert_eq!((length.least, length.most), (Cycles(0), Cycles(700)));

    let trace = load(&words("u0@500"), &[QUEUE, flag("a")]);
    assert_eq!([picture(&trace, "b"), picture(&trace, "a")], ["200..500=300", "500..900=400"]);
    assert_eq!(latency(&slices(&trace, "a")[0]), Some(400));
}

#[test]
fn after_a_loss_a_batch_may_hold_more_than_was_seen() {
    let trace = load("T0@10 T0@20 T8@50 overflow T4@100 T0@200 T0@900 T0@950", &[QUEUE]);
    assert_eq!(slices(&trace, "a")[0].value(Metric::Execution, None), None);
    assert_eq!(slices(&trace, "b"), []);
}
