use fastrand::Rng;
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
fn a_run_cut_by_a_gap_is_one_unmeasured_run() {
    let trace = check(
        "=0@10 >22@100 @150 overflow @400 <22@500 =0@510",
        "22:100..150) 22:(400..500 ?500..510",
    );
    let numbers = trace.statistics().task(task_named(&trace, "IRQ 6"));
    assert_eq!((numbers.measured_runs, numbers.unmeasured_runs), (0, 1));
    assert_eq!(trace.statistics().observed_share(), 0.5);
}

#[test]
fn after_a_gap_nobody_is_known_to_run_until_a_return() {
    check(
        "=0@10 overflow @100 >24@200 <24@250 =22@260 <22@300 =0@310",
        "22:(260..300 24:200..250=50 ?100..200 ?250..260 ?300..310",
    );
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
            let mut truths: Vec<_> = schedule.runs.iter().collect();
            truths.retain(|run| {
                let is_whole = !fates[run.steps.0..=run.steps.1].contains(&Fate::Lost);
                is_whole && trace.tasks()[id].exception == Some(Exception(run.exception))
            });
            let runs = &store.track(id).runs;
            let seen: Vec<_> =
                runs.rows(0..runs.len()).filter(|r| r.certainty() != Certainty::Unknown).collect();
            assert_eq!(
                seen.len(),
                truths.len(),
                "seed {seed}: every whole run is found, and no other"
            );
            let mut measured = Vec::new();
            for (run, truth) in seen.iter().zip(truths) {
                let mut steps =
                    [truth.steps.0, truth.steps.1].into_iter().chain(truth.inner_steps.clone());
                let is_exact = steps.all(|step| fates[step] == Fate::Exact);
                assert_eq!(run.certainty() == Certainty::Measured, is_exact, "seed {seed}");
                for (metric, value) in [
                    (Metric::Execution, truth.execution),
                    (Metric::Elapsed, truth.end - truth.start),
                ] {
                    let Bounds { least, most } = run.measure(metric, None).unwrap();
                    assert!(
                        (least.0..=most.0).contains(&value) && (least == most || !is_exact),
                        "seed {seed}"
                    );
                }
                assert_eq!(
                    store.track(id).preemptions.starting_in(run.span).len(),
                    truth.inner_steps.len() / 2
                );
                measured.extend(is_exact.then_some(truth.execution));
            }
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
