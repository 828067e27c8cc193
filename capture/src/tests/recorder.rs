//! Reading the firmware's ring.

use swoscope_decoder::{Cycles, Hz, Protocol, TransportLoss};

use super::*;
use crate::sim::rtt::{Rtt, Timer};

const RING: u32 = 0x2000_8000;
const FIRST_RECORD: u32 = RING + 176;

fn with_recorder(board: SimulatedBoard) -> SimulatedBoard {
    board.lock().start_recorder(false);
    board
}

fn auto(board: &SimulatedBoard, seconds: f64, adjust: impl FnOnce(&mut ProbeOptions)) -> Outcome {
    let before = board.lock().settings();
    let outcome = capture_with(board, seconds, |options| {
        options.plan = Plan::Auto;
        adjust(options);
    });
    assert_eq!((board.halts(), board.lock().settings()), (0, before));
    outcome.ok()
}

fn gap_causes(outcome: &Outcome) -> Vec<GapCause> {
    let cause =
        |event: &Event| if let EventKind::Gap(gap) = event.kind { Some(gap.cause) } else { None };
    outcome.events.iter().filter_map(cause).collect()
}

#[test]
fn auto_finds_the_ring_with_no_elf_on_any_core() {
    let m0 = with_recorder(board_of(Part { ram_bytes: 64 * 1024, ..families::stm32g0() }));
    let timer_hz = m0.lock().clock_hz as u32;
    *m0.lock().recorder().unwrap().word(RING + 12) = timer_hz;
    for board in [with_recorder(running(Workload::Chain)), m0] {
        let outcome = auto(&board, 1.5, |_| {});
        let setup = outcome.setups.last().unwrap();
        assert_eq!((setup.plan, setup.plan_cause), (Plan::Recorder, Some(PlanCause::HasRecorder)));
        assert_eq!(setup.decoding.protocol(), Protocol::Ring);
        assert_eq!((gap_causes(&outcome), outcome.diagnoses()), (vec![], vec![]));
        assert!(outcome.ticks_at_the_end() > 450, "{}", outcome.ticks_at_the_end());
    }
}

#[test]
fn the_plan_says_what_to_add_where_there_is_no_ring() {
    let board = board();
    board.lock().lends_recorder = false;
    let refusal = capture_with(&board, 0.1, |options| options.plan = Plan::Recorder).refusal();
    assert_eq!(refusal, Diagnosis::NoRecorder);
}

#[test]
fn a_reset_is_one_break_and_the_recording_has_the_same_events() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ring.swo");
    let board = with_recorder(board_that(Board::reset));
    let mut live = plan(&board, 2.0, |options| options.plan = Plan::Recorder);
    live.destination = Some(Destination::new(path.clone()));
    let outcome = Outcome::of(Capture::start(live)).ok();
    assert_eq!(outcome.breaks(), [GapCause::Transport(TransportLoss::TargetReset)]);
    assert!(
        outcome.ticks_at_the_end() > 900 && Outcome::of_file(&path).ok().events == outcome.events
    );
}

#[test]
fn a_probe_that_cannot_keep_up_gives_stretches_and_says_why() {
    let board = with_recorder(running(Workload::Motor));
    let outcome = auto(&board, 2.0, |options| options.swd_speed = Some(Hz(1_000_000)));
    let causes = gap_causes(&outcome);
    assert!(
        causes.len() > 3 && causes.iter().all(|&cause| cause == GapCause::Overrun),
        "{causes:?}"
    );
    assert_eq!(outcome.diagnoses(), [Diagnosis::RecorderOverrun]);
}

/// Overwrites these words of every record, every millisecond for a while.
fn scribbled_on(words: &'static [u32], milliseconds: u32) -> Outcome {
    let board = with_recorder(board());
    for step in 0..milliseconds {
        at_second(&board, 1.0 + f64::from(step) / 1000.0, move |board| {
            let mut noise = fastrand::Rng::with_seed(step.into());
            for place in
                (0..1024).flat_map(|record| words.iter().map(move |word| 8 * record + 4 * word))
            {
                *board.recorder().unwrap().word(FIRST_RECORD + place) = noise.u32(..);
            }
        });
    }
    auto(&board, 3.0, |_| {})
}

#[test]
fn junk_and_torn_records_are_gaps_and_never_runs() {
    let numbers = |outcome: &Outcome| {
        let number = |event: &Event| {
            if let EventKind::Exception { number, .. } = event.kind { Some(number) } else { None }
        };
        outcome.events.iter().filter_map(number).collect::<std::collections::BTreeSet<_>>()
    };
    let clean = scribbled_on(&[], 0);
    for words in [&[0, 1][..], &[0], &[1]] {
        let outcome = scribbled_on(words, 20);
        assert!(outcome.breaks().contains(&GapCause::BadRecords), "{words:?}");
        assert_eq!(numbers(&outcome), numbers(&clean), "{words:?}");
        assert!(
            outcome.events.last().unwrap().cycles <= clean.events.last().unwrap().cycles,
            "{words:?}"
        );
        assert!(outcome.ticks_at_the_end() > 1500);
    }
    assert!(scribbled_on(&[0, 1], 1500).diagnoses().contains(&Diagnosis::RecorderJunk));
}

#[test]
fn watches_and_samples_over_swo_fall_into_the_runs_that_made_them() {
    let board = with_recorder(board());
    let names = board.names();
    let odometer = names.variables.iter().find(|variable| variable.name == "ODOMETER").unwrap();
    let outcome = auto(&board, 2.0, |options| {
        options.instruments.watches.push(Watchpoint::new(odometer.clone(), Accesses::Writes, true));
        options.instruments.sample_interval = Some(Cycles(16_384));
    });
    assert_eq!(outcome.setups.last().unwrap().plan, Plan::Recorder);
    let [mut writes, mut samples] = [0, 0];
    let mut active = None;
    // Each store is one function's, and so one handler's.
    let mut writers = std::collections::BTreeMap::new();
    for event in &outcome.events {
        match event.kind {
            EventKind::Exception { number, .. } => active = Some(number),
            EventKind::PcSample(_) => samples += 1,
            EventKind::Watch(watch) if event.cycles - event.earliest() < Cycles(100) => {
                writes += 1;
                assert_eq!(*writers.entry(watch.pc()).or_insert(active), active, "{event:?}");
            }
            _ => {}
        }
    }
    assert!(
        writes > 150 && samples > 10_000 && writers.len() > 1,
        "{writes} {samples} {writers:?}"
    );
    assert_eq!(gap_causes(&outcome), []);
}

#[test]
fn an_rtt_log_is_read_beside_the_ring() {
    let board = board();
    board.lock().set_rtt(Some(Rtt::new(Timer::CYCLE_COUNTER, false)));
    let outcome = capture_with(&board, 3.0, |options| options.plan = Plan::Recorder).ok();
    let mut text = Vec::new();
    let mut dated = 0;
    for event in &outcome.events {
        let EventKind::Log(log) = &event.kind else { continue };
        text.extend(log.bytes());
        dated += usize::from(event.dating == Dating::Late);
        assert!(event.cycles - event.earliest() < Cycles(10_000_000), "{event:?}");
    }
    let text = String::from_utf8(text).unwrap();
    assert!(text.lines().count() > 3 && dated > 3, "{text}");
}
