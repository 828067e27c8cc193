use std::time::Duration;

use fastrand::Rng;
use swoscope_capture::{Capture, Live, Plan, ProbeOptions, SimulatedBoard, Source, Workload};
use swoscope_decoder::Cycles;

use super::*;
use crate::analysis::ComparedTrace;
use crate::dev::testing::{itm, load_with};
use crate::session::Trace;

fn ticks(count: u64, period: u64, mut length: impl FnMut(u64) -> u64) -> ComparedTrace {
    let run = |index: u64| {
        let end = index * period + length(index);
        format!(" >15@{} <15@{end} =0@{}", index * period, end + 10)
    };
    load_with::<()>(&itm(&(1..=count).map(run).collect::<String>()), |_| {})
        .to_compare(String::new())
}

fn gate(old: &ComparedTrace, new: &ComparedTrace) -> Gate {
    Gate::of(&Comparison([old, new]), 0.1)
}

/// Even, with a rare slow path, with two modes, and with a long tail.
fn draw(shape: u64, rng: &mut Rng) -> u64 {
    match shape % 4 {
        0 => rng.u64(900..1100),
        1 => rng.u64(990..1010) * if rng.u8(..100) == 0 { 8 } else { 1 },
        2 => [300, 3000][usize::from(rng.bool())] + rng.u64(..50),
        _ => (200.0 / (rng.f64() + 0.005).powf(0.8)) as u64,
    }
}

#[test]
fn noise_and_other_lengths_never_fail_it() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let [old, new] = [0, 1]
            .map(|_| ticks([12, 40, 300, 2000][rng.usize(..4)], 50_000, |_| draw(seed, &mut rng)));
        let strict = Gate::of(&Comparison([&old, &new]), 0.02);
        assert_eq!(strict.verdict(), Verdict::Held, "seed {seed}: {:?}", strict.shifts);
    }
}

#[test]
fn a_shift_a_new_slow_path_and_a_higher_rate_all_fail_it() {
    let mut rng = Rng::with_seed(1);
    let old = ticks(1000, 50_000, |_| draw(0, &mut rng));
    let slower = ticks(300, 50_000, |_| draw(0, &mut rng) * 115 / 100);
    let rarely =
        ticks(3000, 50_000, |index| draw(0, &mut rng) * if index % 50 == 0 { 2 } else { 1 });
    let oftener = ticks(1000, 25_000, |_| draw(0, &mut rng));
    for (new, words) in
        [(&slower, "mean execution"), (&rarely, "longest execution"), (&oftener, "runs more often")]
    {
        let found = gate(&old, new);
        assert!(
            found.verdict() == Verdict::Broken
                && found.shifts.len() == 1
                && found.shifts[0].text.contains(words),
            "{:?}",
            found.shifts
        );
        assert_eq!(gate(new, &old).verdict(), Verdict::Held);
    }
    let within = ticks(1000, 50_000, |_| draw(0, &mut rng) * 108 / 100);
    assert_eq!(gate(&old, &within).shifts, []);
    let [flat, over] = [1000, 1120].map(|length| ticks(20, 50_000, |_| length));
    assert_eq!(gate(&flat, &over).verdict(), Verdict::Broken);
}

#[test]
fn so_do_one_slow_stretch_a_few_runs_that_are_all_slower_a_task_that_stops_and_a_heavy_new_one() {
    let flat = ticks(2000, 50_000, |_| 1000);
    assert_eq!(
        gate(
            &flat,
            &ticks(2000, 50_000, |index| if (500..540).contains(&index) { 9000 } else { 1000 })
        )
        .verdict(),
        Verdict::Broken
    );
    assert_eq!(
        gate(&ticks(9, 50_000, |_| 1000), &ticks(9, 50_000, |_| 6000)).verdict(),
        Verdict::Broken
    );

    let with_second = |runs: u64| {
        let second =
            |start: u64| format!(" >22@{} <22@{} =0@{}", start + 2000, start + 9000, start + 9010);
        let run = |index: u64| {
            format!(
                " >15@{0} <15@{1} =0@{2}{3}",
                index * 50_000,
                index * 50_000 + 1000,
                index * 50_000 + 1010,
                if index <= runs { second(index * 50_000) } else { String::new() }
            )
        };
        load_with::<()>(&itm(&(1..=200).map(run).collect::<String>()), |_| {})
            .to_compare(String::new())
    };
    for (old, new, words) in
        [(200, 50, "does not start for at least"), (0, 200, "only in the new trace")]
    {
        let found = gate(&with_second(old), &with_second(new));
        assert!(
            found.verdict() == Verdict::Broken && found.shifts[0].text.contains(words),
            "{:?}",
            found.shifts
        );
    }
}

#[test]
fn one_long_run_is_told_and_fails_nothing_and_too_few_runs_decide_nothing() {
    let old = ticks(500, 50_000, |_| 1000);
    let found = gate(&old, &ticks(500, 50_000, |index| if index == 77 { 9000 } else { 1000 }));
    assert_eq!((found.verdict(), found.shifts[0].kind), (Verdict::Held, ShiftKind::Note));
    assert_eq!(found.shifts[0].worst.unwrap().at(), Cycles(77 * 50_000));
    assert_eq!(gate(&old, &ticks(3, 50_000, |_| 1000)).verdict(), Verdict::Unsure);
}

#[test]
fn two_captures_of_one_simulated_firmware_pass() {
    for (workload, plan) in [
        (Workload::Demo, Plan::Everything),
        (Workload::Io, Plan::Everything),
        (Workload::Freertos, Plan::Recorder),
        (Workload::Rtic, Plan::Recorder),
    ] {
        let captures = [(1, 300), (2, 1000), (3, 3000), (4, 1000)].map(|(seed, milliseconds)| {
            let mut options = ProbeOptions::default();
            options.board = Some(SimulatedBoard::unpaced_running(workload, seed, Duration::MAX));
            options.plan = plan;
            let mut live = Live::new(Source::Probe(options));
            live.duration = Some(Duration::from_millis(milliseconds));
            let mut trace = Trace::<()>::default();
            for update in Capture::start(live) {
                trace.apply(update).unwrap();
            }
            trace.to_compare(format!("seed {seed}"))
        });
        for (old, new) in captures.iter().flat_map(|old| captures.iter().map(move |new| (old, new)))
        {
            let found = gate(old, new);
            assert_eq!(
                found.verdict(),
                Verdict::Held,
                "{workload:?}, {} and {}: {:?}",
                old.name,
                new.name,
                found.shifts.first()
            );
        }
    }
}
