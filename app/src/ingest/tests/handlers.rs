use fastrand::Rng;
use swoscope_capture::{Capture, Input, Overrides};
use swoscope_decoder::firmware::Priority;
use swoscope_decoder::{Cycles, Exception};

use crate::analysis::Confidence;
use crate::dev::testing::{Schedule, itm, load, task_named};
use crate::model::*;
use crate::session::Trace;
use crate::storage::DetailStore;

/// Each handler's runs as `number:start..end=execution`, with `(` and `)` for open edges.
fn picture(trace: &Trace<DetailStore>) -> String {
    let mut words = Vec::new();
    for id in trace.tasks().by_priority() {
        let runs = &trace.sink().track(id).runs;
        let number = trace.tasks()[id].exception.unwrap().0;
        if number == 0 {
            continue;
        }
        for run in runs.rows(0..runs.len()) {
            let open = |edge, mark| if edge == Edge::Open { mark } else { "" };
            let execution = match run.measure(Metric::Execution, None) {
                None => String::new(),
                Some(Bounds { least, most }) if least == most => format!("={}", most.0),
                Some(Bounds { least, most }) => format!("={}~{}", least.0, most.0),
            };
            let start = run.span.start.0;
            let end = run.span.end.0;
            words.push(format!(
                "{number}:{}{start}..{end}{}{execution}",
                open(run.start, "("),
                open(run.end, ")")
            ));
        }
    }
    let unknown = &trace.sink().unknown;
    words.extend(
        unknown.rows(0..unknown.len()).map(|span| format!("?{}..{}", span.start.0, span.end.0)),
    );
    words.join(" ")
}

#[track_caller]
fn check(words: &str, expected: &str) -> Trace<DetailStore> {
    let trace = load(&itm(words));
    assert_eq!(picture(&trace), expected);
    trace
}

#[test]
fn a_tail_chain_of_two_is_two_preemptions() {
    let trace = check(
        "=0@10 >22@100 >24@120 <24@648 >23@651 <23@919 =22@926 <22@1000 =0@1010",
        "22:100..1000=104 23:651..919=268 24:120..648=528",
    );
    assert_eq!(trace.statistics().task(task_named(&trace, "IRQ 6")).preemptions(), 2);
    let loads = trace.tasks().ids().filter_map(|id| trace.statistics().load(id));
    let loads: f64 = loads.map(|load| load.least().0).sum();
    assert!((loads - 1.0).abs() < 1e-9);
}

#[test]
fn a_trace_may_start_in_the_middle_of_a_handler() {
    check("@10 <22@50 =0@60 >22@100 <22@130", "22:(10..50 22:100..130=30 ?50..60");
    check(">24@10 <24@50 =22@60 <22@90 =0@95", "22:(60..90 24:10..50=40 ?50..60 ?90..95");
}

#[test]
fn an_exit_after_an_overflow_may_be_another_run_s() {
    let trace =
        check("=0@10 >22@100 @150 overflow @400 <22@500 =0@510", "22:100..150=50~400 ?500..510");
    let numbers = trace.statistics().task(task_named(&trace, "IRQ 6"));
    assert_eq!((numbers.measured_runs, numbers.unmeasured_runs, numbers.bounded_runs), (0, 1, 1));
    assert_eq!(trace.statistics().observed_share(), 0.5);
}

#[test]
fn an_entry_an_overflow_and_a_return_are_a_run_with_a_bounded_end() {
    check("=0@10 >22@100 @150 overflow =0@400", "22:100..150=50~300");
    // Its next start ends it too, and so does anything of a handler that it had preempted.
    check(
        "=0@10 >22@100 overflow >22@400 <22@450 =0@460",
        "22:100..100=0~300 22:400..450=50 ?450..460",
    );
    check(
        "=0@10 >22@100 >24@200 overflow =22@400 <22@500 =0@510",
        "22:100..200) 22:(400..500 24:200..200=0~200 ?500..510",
    );
}

#[test]
fn another_handler_ends_a_cut_run_only_by_its_priority() {
    let end = |priorities: [u16; 2]| {
        let mut trace = Trace::<DetailStore>::default();
        let mut overrides = Overrides::default();
        overrides.priorities =
            [22, 24].map(Exception).into_iter().zip(priorities.map(Priority)).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, itm("=0@10 >22@100 overflow >24@400 <24@900 =0@910")).unwrap();
        for update in Capture::open(Input::File(file.path().into()), overrides) {
            trace.apply(update).unwrap();
        }
        let run = trace.sink().track(task_named(&trace, "IRQ 6")).runs.get(0).unwrap();
        run.end_bounds().unwrap().most.0
    };
    assert_eq!([[2, 1], [2, 2], [1, 2]].map(end), [400, 400, 910]);
}

#[test]
fn lost_bytes_leave_an_end_open() {
    let trace = load(&itm("=0@10 >22@100 @150 @160 junk =0@400 >15@500 <15@510 =0@520"));
    let run = trace.sink().track(task_named(&trace, "IRQ 6")).runs.get(0).unwrap();
    assert_eq!(run.end_bounds(), None);
}

#[test]
fn a_run_whose_entry_was_lost_began_no_earlier_than_the_overflow() {
    check(
        "=0@10 overflow @100 >24@200 <24@250 =22@260 <22@300 =0@310",
        "22:260..300=40~290 24:200..250=50 ?100..200 ?250..260 ?300..310",
    );
    // Unless it can have been active before that.
    check(">24@10 <24@50 overflow =22@260 <22@300 =0@310", "22:(260..300 24:10..50=40 ?300..310");
}

#[test]
fn no_period_spans_a_gap() {
    for loss in ["overflow", "junk"] {
        let run = |at: u64| format!(">15@{at} <15@{} =0@{} ", at + 10, at + 20);
        let words =
            [run(100), run(200), run(300), format!("{loss} "), run(900), run(1000)].concat();
        let trace = load(&itm(&words));
        let numbers = trace.statistics().task(task_named(&trace, "SysTick"));
        assert_eq!(numbers.measured_runs, 5);
        assert_eq!(numbers.distribution(Metric::Period).figures().unwrap().max, Cycles(100));
    }
}

#[test]
fn a_missing_exit_is_not_papered_over() {
    let trace = check(
        "=0@10 >22@100 =0@900 >22@1000 >22@2000 <22@2050",
        "22:100..100) 22:1000..1000) 22:2000..2050=50 ?100..900 ?1000..2000",
    );
    assert_eq!(
        (trace.timeline().contradictions, trace.quality().confidence),
        (2, Confidence::Partial)
    );
    assert_eq!(
        trace.statistics().task(task_named(&trace, "IRQ 6")).distribution(Metric::Period).figures(),
        None
    );
}

#[test]
fn a_run_takes_at_least_a_cycle() {
    let trace = load(&[0x0e, 15, 0x10, 0x0e, 15, 0x20, 0xc0, 99].repeat(5));
    let numbers = trace.statistics().task(task_named(&trace, "SysTick"));
    assert_eq!((numbers.measured_runs, numbers.unmeasured_runs), (0, 5));
}

#[test]
fn late_timestamps_give_bounds_and_no_statistics() {
    let trace = check(
        "=0@10 >22@100 >24@200 @240 <24~300 =22@310 <22@400",
        "22:100..400=200~260 24:200..300=40~100",
    );
    let numbers = trace.statistics().task(task_named(&trace, "IRQ 8"));
    assert_eq!((numbers.measured_runs, numbers.unmeasured_runs, numbers.bounded_runs), (0, 1, 1));
    assert_eq!(numbers.distribution(Metric::Execution).figures(), None);
}

#[test]
fn a_trace_that_is_mostly_gap_has_low_confidence() {
    let confidence = |words| load(&itm(words)).quality().confidence;
    assert_eq!(confidence("=0@10 @100 @200 @300"), Confidence::High);
    assert_eq!(confidence("=0@10 @100 overflow @200 @300"), Confidence::Partial);
    assert_eq!(confidence("=0@10 @100 overflow @2000 @2100"), Confidence::Low);
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Exact,
    Late,
    Lost,
}

/// Sends a schedule down a link that loses some packets and stamps others late.
fn transmit(schedule: &Schedule, rng: &mut Rng, trouble: u8) -> (Vec<u8>, Vec<Fate>) {
    let mut words = String::new();
    let mut fates = Vec::<Fate>::new();
    for (index, (word, time)) in schedule.steps.iter().enumerate() {
        let next = schedule.steps.get(index + 1).map_or(time + 5, |step| step.1);
        let is_burst = fates.last() == Some(&Fate::Lost) && rng.bool();
        let fate = match rng.u8(..100) {
            _ if index < 4 => Fate::Exact,
            roll if roll < trouble || is_burst => Fate::Lost,
            roll if roll < 2 * trouble => Fate::Late,
            _ => Fate::Exact,
        };
        words += &match fate {
            Fate::Exact => format!("{word}@{time} "),
            Fate::Late => format!("{word}~{} ", rng.u64(*time..next)),
            Fate::Lost => "overflow ".into(),
        };
        fates.push(fate);
    }
    (itm(&format!("{words} @{}", schedule.steps.last().unwrap().1 + 10)), fates)
}

#[test]
fn random_schedules_match_their_known_answers_with_and_without_loss() {
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let schedule = Schedule::random(&mut rng, 40);
        let (bytes, fates) = transmit(&schedule, &mut rng, [0, 1, 4, 15][seed as usize % 4]);
        let trace = load(&bytes);
        let store = trace.sink();

        for (step, _) in fates.iter().enumerate().filter(|&(_, &fate)| fate == Fate::Lost) {
            let at = Cycles(schedule.steps[step].1);
            assert_eq!(
                store.gaps().covered(Span::new(at, at + Cycles(1))),
                Cycles(1),
                "seed {seed}"
            );
        }
        for id in
            trace.tasks().ids().filter(|&id| trace.tasks()[id].exception != Some(Exception::THREAD))
        {
            let own = trace.tasks()[id].exception;
            let mut truths =
                schedule.runs.iter().filter(|run| own == Some(Exception(run.exception))).peekable();
            let is_whole = |steps: (usize, usize)| !fates[steps.0..=steps.1].contains(&Fate::Lost);
            let runs = &store.track(id).runs;
            let mut measured = Vec::new();
            for run in runs.rows(0..runs.len()).filter(|run| run.certainty() != Certainty::Unknown)
            {
                let holds = |bounds: Option<Bounds>, value| {
                    bounds.is_some_and(|b| (b.least.0..=b.most.0).contains(&value))
                };
                while let Some(passed) = truths.next_if(|truth| {
                    !(holds(run.start_bounds(), truth.start) && holds(run.end_bounds(), truth.end))
                }) {
                    assert!(!is_whole(passed.steps), "seed {seed}: every whole run is found");
                }
                let truth =
                    truths.next().unwrap_or_else(|| panic!("seed {seed}: nothing ran as {run:?}"));
                let is_exact = is_whole(truth.steps)
                    && [truth.steps.0, truth.steps.1]
                        .into_iter()
                        .chain(truth.inner_steps.clone())
                        .all(|step| fates[step] == Fate::Exact);
                assert_eq!(run.certainty() == Certainty::Measured, is_exact, "seed {seed}");
                assert!(
                    holds(run.measure(Metric::Execution, None), truth.execution),
                    "seed {seed}"
                );
                assert!(
                    holds(run.measure(Metric::Elapsed, None), truth.end - truth.start),
                    "seed {seed}"
                );
                if is_whole(truth.steps) {
                    let preemptions = store.track(id).preemptions.starting_in(run.span).len();
                    assert_eq!(preemptions, truth.inner_steps.len() / 2);
                }
                measured.extend(is_exact.then_some(truth.execution));
            }
            assert!(truths.all(|truth| !is_whole(truth.steps)), "seed {seed}");
            let numbers = trace.statistics().task(id);
            let figures = numbers.distribution(Metric::Execution).figures();
            assert_eq!(numbers.measured_runs, measured.len() as u64);
            assert_eq!(figures.map(|f| f.max.0), measured.iter().copied().max());
            assert_eq!(figures.map(|f| f.min.0), measured.iter().copied().min());
        }
    }
}

#[test]
fn stretches_add_up_to_the_busy_time_at_every_zoom() {
    let mut rng = Rng::with_seed(9);
    let schedule = Schedule::random(&mut rng, 400);
    let trace = load(&transmit(&schedule, &mut rng, 0).0);
    for id in trace.tasks().ids() {
        let track = trace.sink().track(id);
        let number = trace.tasks()[id].exception.unwrap().0;
        let own =
            schedule.runs.iter().filter(|run| run.exception == number).map(|run| run.execution);
        let others = schedule.runs.iter().map(|run| run.execution).sum::<u64>();
        let truth = if number == 0 { trace.timeline().extent.len().0 - others } else { own.sum() };
        for zoom in 0..26 {
            let mut busy = 0;
            let mut count = 0;
            track.stretches(Span::ALL, Cycles(1 << zoom), |s| {
                busy += s.busy.0;
                count += 1;
            });
            assert_eq!(busy, truth, "exception {number} with buckets of 2^{zoom}");
            assert!(count <= 4 * (trace.timeline().extent.end.0 >> zoom) + 4);
        }
    }
}

#[test]
fn arbitrary_packets_never_panic_or_overlap() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = vec![0x0e, 0, 0x30];
        for _ in 0..400 {
            match rng.u8(..12) {
                0 => bytes.push(rng.u8(..)),
                1 => bytes.push(0x70),
                2 if seed % 3 == 0 => bytes.extend([1, 65].repeat(rng.usize(..400))),
                2..=6 => bytes.extend([0xc0 | rng.u8(..4) << 4, rng.u8(..0x80)]),
                _ => bytes.extend([0x0e, [0, 15, 16, 17][rng.usize(..4)], rng.u8(1..4) << 4]),
            }
        }
        // The store asserts that each track's spans follow one another.
        let trace = load(&bytes);
        let busy: Cycles =
            trace.tasks().ids().map(|id| trace.sink().track(id).busy(Span::ALL)).sum();
        assert!(busy <= trace.timeline().extent.len(), "seed {seed}");
    }
}
