use std::time::Duration;

use swoscope_capture::{Capture, Live, Plan, ProbeOptions, SimulatedBoard, Source, Workload};
use swoscope_decoder::firmware::Thread;
use swoscope_decoder::{Address, Comparator};

use super::*;
use crate::dev::testing::{itm, load, load_with};
use crate::session::Trace;
use crate::storage::DetailStore;

const PERIOD: u64 = 100_000;

/// `length` says how long each of 300 periodic runs of each exception is, if there is one.
fn periodic(exceptions: &[u64], length: impl Fn(u64) -> Option<u64>) -> String {
    let mut words = String::from("=0@10");
    for (index, length) in (1..=300).filter_map(|index| Some((index, length(index)?))) {
        for (place, exception) in (0..).zip(exceptions) {
            let start = index * PERIOD + place * 10_000;
            let end = start + length;
            words += &format!(" >{exception}@{start} <{exception}@{end} =0@{}", end + 10);
        }
    }
    words
}

fn found(trace: &Trace<DetailStore>) -> Vec<Finding> {
    trace.findings(&Budgets::default(), &FoundViolations::default())
}

/// Each as its kind, its count and the time of its worst case.
fn summary(words: &str) -> Vec<(FindingKind, u64, u64)> {
    let all = found(&load(&itm(words)));
    all.iter().map(|it| (it.kind, it.count, it.worst.unwrap().at().0)).collect()
}

fn capture(board: &SimulatedBoard, plan: Plan, seconds: u64) -> Trace<DetailStore> {
    let mut options = ProbeOptions::default();
    options.board = Some(board.clone());
    options.plan = plan;
    let mut live = Live::new(Source::Probe(options));
    live.duration = Some(Duration::from_secs(seconds));
    let mut trace = Trace::default();
    for update in Capture::start(live) {
        trace.apply(update).unwrap();
    }
    trace
}

#[test]
fn healthy_firmware_has_none() {
    assert_eq!(summary(&periodic(&[15, 22], |index| Some(500 + index * 37 % 900))), []);
    for workload in [Workload::Io, Workload::Chain, Workload::Freertos] {
        let board = SimulatedBoard::unpaced_running(workload, 1, Duration::MAX);
        assert_eq!(found(&capture(&board, Plan::Recorder, 1)), [], "{workload:?}");
    }
}

#[test]
fn like_cases_are_one_finding_that_leads_to_the_worst() {
    let slow = |index| {
        Some([(40, 6000), (90, 8000)].iter().find(|it| it.0 == index).map_or(500, |it| it.1))
    };
    assert_eq!(summary(&periodic(&[15], slow)), [(FindingKind::Outlier, 2, 90 * PERIOD)]);

    let missing = periodic(&[15], |index| (![50, 120, 121].contains(&index)).then_some(500));
    assert_eq!(summary(&missing), [(FindingKind::MissedRelease, 3, 119 * PERIOD)]);

    let many = summary(&periodic(&[15, 16, 17, 18, 19, 20, 21], slow));
    assert_eq!(many.iter().map(|it| it.1).collect::<Vec<_>>(), [2, 2, 2, 8]);
}

#[test]
fn a_release_that_a_gap_may_hide_is_not_missed() {
    let words = periodic(&[15], |_| Some(500));
    let words = words.replace(">15@5000000 <15@5000500", "overflow");
    let kinds: Vec<_> = summary(&words).iter().map(|it| it.0).collect();
    assert_eq!(kinds, [FindingKind::Evidence]);
}

#[test]
fn a_fault_ranks_first_and_a_handler_that_keeps_the_core_starves_the_rest() {
    let idle_stamps: String =
        (1..8).map(|count| format!(" @{}", 30_050_000 + count * 1_999_999)).collect();
    let words = periodic(&[15], |_| Some(500))
        + " >22@30050000"
        + &idle_stamps
        + " <22@45000000 =0@45000010 >3@45001000";
    let all = summary(&words);
    assert_eq!(all[0], (FindingKind::Fault, 1, 45_001_000));
    assert!(all.contains(&(FindingKind::Starvation, 1, 30_050_000)), "thread mode: {all:?}");
    assert!(all.contains(&(FindingKind::Starvation, 1, 30_000_000)), "the tick: {all:?}");
}

#[test]
fn a_stack_is_near_its_end_with_less_than_a_tenth_free() {
    for (free_bytes, count) in [(96, 1), (104, 0)] {
        let trace = load_with(&itm("T4@100 T8@200 T4@300"), |setup| {
            setup.thread_comparator = Some(Comparator(0));
            let mut thread = Thread::default();
            thread.handle = Address(4);
            thread.stack = Some(
                ron::from_str(&format!("(free_bytes: {free_bytes}, size_bytes: Some(1024))"))
                    .unwrap(),
            );
            setup.threads.push(thread);
        });
        assert_eq!(found(&trace).iter().filter(|it| it.kind == FindingKind::Stack).count(), count);
    }
}

#[test]
fn the_inversions_are_those_that_the_board_had() {
    let board = SimulatedBoard::unpaced(1, Duration::MAX);
    let trace = capture(&board, Plan::Everything, 5);
    let runs = board.true_runs();
    let end = trace.timeline().extent.end;
    let of = |name: &'static str| runs.iter().filter(move |run| run.task == name && run.end < end);
    let waits = of("control").filter_map(|run| Some(Span::new(run.ready?, run.start)));
    // Only a lock lets the planner go on while control waits.
    let others = |wait: Span| {
        let higher = of("adc").chain(of("limit_switch"));
        higher.map(|run| Span::new(run.start, run.end).within(wait).len().0).sum::<u64>()
    };
    let blocked: Vec<_> = waits.filter(|&wait| wait.len().0 > others(wait) + 250).collect();
    let longest = blocked.iter().map(|wait| wait.len()).max().unwrap();

    let inversion = &found(&trace)[0];
    assert_eq!((inversion.kind, inversion.count), (FindingKind::Inversion, blocked.len() as u64));
    assert!(inversion.text.contains(&trace.scale().length(longest)), "{}", inversion.text);
}
