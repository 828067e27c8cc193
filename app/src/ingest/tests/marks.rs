use swoscope_decoder::firmware::{Firmware, Mark, MarkKind, Names, RticApp};
use swoscope_decoder::{Cycles, Exception};

use crate::dev::testing::{itm, load_into, task_named};
use crate::model::*;
use crate::session::Trace;
use crate::storage::DetailStore;

/// `a` and `b` share dispatcher 20, `alone` has 21 to itself, and `idle_job` has priority 0.
fn names(keyword: &str) -> Names {
    let source = format!(
        "#[rtic::app(dispatchers = [{}])] mod app {{ #[shared] struct S {{ bus: u8 }}
            #[task(binds = SysTick, priority = 3, shared = [bus])] fn tick(_: C) {{}}
            #[task(priority = 1)] {keyword} fn a(_: C) {{}} #[task(priority = 1)] {keyword} fn b(_: C) {{}}
            #[task(priority = 2)] {keyword} fn alone(_: C) {{}} #[task(priority = 0)] {keyword} fn idle_job(_: C) {{}} }}",
        if keyword == "async" { "LOW, HIGH" } else { "HIGH, LOW" }
    );
    let mut known = Names::default();
    known.interrupts = [(Exception(20), "LOW".into()), (Exception(21), "HIGH".into())].into();
    let marks = [
        (MarkKind::Task, "a"),
        (MarkKind::Task, "b"),
        (MarkKind::Ready, "alone"),
        (MarkKind::Lock, "bus"),
        (MarkKind::Span, "f"),
        (MarkKind::Task, "idle_job"),
    ];
    known.marks = (0..).zip(marks.map(|(kind, name)| Mark::new(kind, name))).collect();
    let mut firmware = Firmware::default();
    firmware.app = Some(RticApp::parse(&source, "", None));
    firmware.names(&known)
}

fn trace(words: &str) -> Trace<DetailStore> {
    load_into::<DetailStore>(&itm(words), names("async"))
}

/// A metric of each run of a task, where it is exact.
fn values(trace: &Trace<DetailStore>, task: &str, metric: Metric) -> Vec<Option<u64>> {
    let runs = &trace.sink().track(task_named(trace, task)).runs;
    runs.rows(0..runs.len()).map(|run| Some(run.measure(metric, None)?.exact()?.0)).collect()
}

#[test]
fn polls_nest_in_their_dispatcher_and_are_not_its_preemptions() {
    let trace = trace(
        "=0@10 R0@20 R1@30 R0@40 >20@50 B0@60 >15@70 <15@90 =20@95 E0@120 B1@130 E1@160 <20@170 =0@180",
    );
    assert_eq!(values(&trace, "a", Metric::Execution), [Some(40)]);
    assert_eq!(values(&trace, "a", Metric::Latency), [Some(40)], "from the first of two wakes");
    assert_eq!(values(&trace, "b", Metric::Response), [Some(130)]);
    assert_eq!(values(&trace, "LOW", Metric::Execution), [Some(30)]);
    let preemptions = |name| trace.statistics().task(task_named(&trace, name)).preemptions();
    assert_eq!([preemptions("a"), preemptions("LOW"), trace.timeline().contradictions], [1, 0, 0]);
    let waits = &trace.sink().track(task_named(&trace, "b")).waits;
    assert_eq!(waits.span(0), Span::new(Cycles(30), Cycles(130)));
}

#[test]
fn a_dispatcher_with_one_task_takes_its_name_and_its_ready_marks() {
    let trace = trace("=0@10 R2@20 >21@50 <21@70 =0@80");
    assert_eq!(values(&trace, "alone", Metric::Latency), [Some(30)]);
    assert_eq!(trace.tasks()[task_named(&trace, "alone")].kind, TaskKind::Dispatcher);
}

#[test]
fn a_task_of_priority_0_is_polled_in_thread_mode() {
    let trace = trace("=0@10 B5@20 >15@30 <15@40 =0@45 E5@60 @70");
    assert_eq!(
        (values(&trace, "idle_job", Metric::Execution), trace.timeline().contradictions),
        (vec![Some(30)], 0)
    );
}

#[test]
fn locks_and_spans_belong_to_whoever_holds_them_and_take_nothing_from_them() {
    let trace = trace(
        "=0@10 >20@20 B0@30 B3@40 B4@45 B4@46 E4@47 >15@50 B4@55 E4@58 <15@60 =20@65 E4@70 E3@80 E0@100 <20@110",
    );
    assert_eq!(values(&trace, "a", Metric::Execution), [Some(60)]);
    assert_eq!(values(&trace, "bus in a", Metric::Elapsed), [Some(40)]);
    assert_eq!(
        [
            values(&trace, "f in a", Metric::Execution),
            values(&trace, "f in tick", Metric::Execution)
        ],
        [[Some(15)], [Some(3)]]
    );
    assert_eq!(trace.tasks()[task_named(&trace, "bus in a")].priority, Some(3));
}

#[test]
fn after_a_gap_a_return_to_a_dispatcher_does_not_say_which_task_runs() {
    let trace = trace("=0@10 >20@20 B0@30 overflow =20@100 E0@200 <20@210 =0@220");
    let busy = |name| {
        trace.sink().track(task_named(&trace, name)).busy(Span::new(Cycles(100), Cycles(300))).0
    };
    assert_eq!([busy("a"), busy("LOW"), trace.timeline().contradictions], [100, 10, 0]);
    assert_eq!(trace.statistics().task(task_named(&trace, "a")).unmeasured_runs, 1);
}

#[test]
fn no_latency_spans_a_gap_or_starts_at_a_mark_that_may_not_be_the_first() {
    let poll =
        |at: u64| format!(">20@{at} B0@{} E0@{} <20@{} =0@{} ", at + 10, at + 20, at + 30, at + 40);
    let words =
        format!("=0@10 R0@20 overflow >15@50 R0@60 <15@70 {} R0@190 {}", poll(100), poll(200));
    assert_eq!(values(&trace(&words), "a", Metric::Latency), [None, Some(20)]);
}

#[test]
fn a_wake_that_no_poll_answered_is_dropped() {
    let trace = trace(
        "=0@10 R0@20 >20@30 B0@35 E0@38 <20@40 =0@50 R0@60 >20@70 <20@80 =0@90 R0@900 >20@910 B0@920 E0@930",
    );
    assert_eq!(values(&trace, "a", Metric::Latency), [Some(15), Some(20)]);
}

#[test]
fn each_queued_spawn_of_rtic_1_has_its_own_latency() {
    let trace = load_into::<DetailStore>(
        &itm("=0@10 R0@20 R0@30 >20@40 B0@50 E0@60 B0@70 E0@80 <20@90"),
        names(""),
    );
    assert_eq!(values(&trace, "a", Metric::Latency), [Some(30), Some(40)]);
}

#[test]
fn rtic_scopes_two_comparators_mark_tasks_too() {
    let mut names = names("");
    names.scope = Some(Default::default());
    let bytes =
        [&itm("=0@10 >20@20")[..], &[0x9d, 1, 0xc0, 9, 0xad, 1, 0xc0, 39], &itm("<20@10")].concat();
    assert_eq!(
        values(&load_into::<DetailStore>(&bytes, names), "b", Metric::Execution),
        [Some(40)]
    );
}

#[test]
fn arbitrary_marks_never_panic_or_overlap() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let word = |at: u64| match (rng.u8(..20), ['@', '@', '~'][rng.usize(..3)]) {
            (0, _) => "overflow ".into(),
            (1..8, stamp) => format!(
                "{}{}{stamp}{} ",
                ['>', '<', '='][rng.usize(..3)],
                [0, 15, 20, 21][rng.usize(..4)],
                at * 10
            ),
            (_, stamp) => {
                format!("{}{}{stamp}{} ", ['R', 'B', 'E'][rng.usize(..3)], rng.u8(..7), at * 10)
            }
        };
        let trace = load_into::<DetailStore>(
            &itm(&(1..300).map(word).collect::<String>()),
            names(if seed % 2 == 0 { "async" } else { "" }),
        );
        let tasks = trace.tasks().ids().filter(|&id| !trace.tasks()[id].kind.is_region());
        let busy: Cycles = tasks.map(|id| trace.sink().track(id).busy(Span::ALL)).sum();
        assert!(
            busy <= trace.timeline().extent.len() && trace.timeline().marks.unknown > 0,
            "seed {seed}"
        );
    }
}

#[test]
fn marks_beyond_the_last_track_are_left_out_and_said_to_be() {
    use crate::analysis::Confidence;
    let load = |handlers: u64| {
        let mut names = Names::default();
        names.marks =
            (0..=255).map(|id| (id, Mark::new(MarkKind::Span, format!("f{id}")))).collect();
        let spans: Vec<_> = (0..256).flat_map(|id| [format!("B{id}"), format!("E{id}")]).collect();
        let run = |number| {
            [&[format!(">{number}")][..], &spans, &[format!("<{number}"), "=0".into()]].concat()
        };
        let words = (16..16 + handlers)
            .flat_map(run)
            .zip(1..)
            .map(|(word, at)| format!("{word}@{} ", at * 10));
        load_into::<()>(&itm(&String::from_iter(words)), names)
    };
    assert_eq!(load(15).quality().confidence, Confidence::High);
    let trace = load(17);
    assert_eq!(trace.tasks().ids().count(), MAX_TRACKS + 1, "the last handler still has one");
    assert!(trace.quality().doubts().any(|reason| reason.text.contains("over 4,096 tracks")));
}

#[test]
fn a_mark_that_overtook_its_dispatcher_s_entry_is_put_back() {
    // The mark and the entry share the late timestamp at 300.
    let mut bytes = itm("=0@10 >15@100 R0@110 <15@120");
    bytes.extend([0xf1, 0, 0x0e, 20, 0x10, 0xf0, 0xb3, 0x01]);
    bytes.extend(itm("E0@200 <20@210 =0@220"));
    let trace = load_into::<DetailStore>(&bytes, names("async"));
    assert_eq!(trace.timeline().contradictions, 0);
    let run = trace.sink().track(task_named(&trace, "a")).runs.get(0).unwrap();
    assert_eq!(
        run.measure(Metric::Execution, None),
        Some(Bounds { least: Cycles(200), most: Cycles(380) })
    );
    assert_eq!(trace.statistics().task(task_named(&trace, "a")).preemptions(), 0);
}

#[test]
fn marks_alone_give_latencies_and_no_endless_dispatcher() {
    let trace = trace("R0@20 B0@60 E0@120 R0@1000 B0@1030 E0@1100");
    assert_eq!(values(&trace, "a", Metric::Latency), [Some(40), Some(30)]);
    assert_eq!(trace.tasks().ids().count(), 1);
}
