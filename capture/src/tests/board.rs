//! Connecting to a healthy board, and the strictness of its model.

use std::collections::{BTreeMap, HashSet};

use probe_rs::Permissions;
use probe_rs::architecture::arm::SwoConfig;
use swoscope_decoder::firmware::Priority;
use swoscope_decoder::{Exception, Hz, TransportLoss};

use super::*;
use crate::sim::part::BusAddress;

#[test]
fn everything_is_worked_out_without_a_halt() {
    let board = board();
    let outcome = capture(&board, 5.0).ok();
    let [setup, later] = &outcome.setups[..] else { panic!("{:?}", outcome.setups) };
    assert_eq!(*later, Setup { has_rtt: true, ..setup.clone() });
    assert_eq!((setup.chip.as_deref(), setup.simulated), (Some("STM32F411"), true));
    assert_eq!((setup.clock, setup.baud), (Some(Hz(100_000_000)), Some(Baud(2_000_000))));
    assert_eq!([15, 34, 44, 51].map(|number| setup.priorities[&Exception(number)].0), [2, 4, 3, 1]);
    assert_eq!((board.halts(), outcome.breaks(), outcome.diagnoses()), (0, vec![], vec![]));
    assert!((0.3..0.45).contains(&outcome.statuses[8].usage.unwrap()), "{:?}", outcome.statuses[8]);
}

#[test]
fn every_dated_event_is_true_and_only_bursts_overflow() {
    let board = board();
    let events = capture(&board, 10.0).ok().events;
    let truth = board.true_runs().into_iter().filter_map(|run| Some((run.exception?, run)));
    let edges: HashSet<_> = truth
        .flat_map(|(number, run)| [(number, true, run.start), (number, false, run.end)])
        .collect();
    let mut exact = 0;
    let mut late = 0;
    for event in &events[20..] {
        let EventKind::Exception { number, action: action @ (Action::Enter | Action::Exit) } =
            event.kind
        else {
            continue;
        };
        let mut allowed = (event.earliest().0..=event.cycles.0).map(swoscope_decoder::Cycles);
        if event.dating != Dating::Unsure {
            assert!(
                allowed.any(|at| edges.contains(&(number, action == Action::Enter, at))),
                "{event:?}"
            );
        }
        exact += u32::from(event.dating == Dating::Exact);
        late += u32::from(event.dating == Dating::Late);
    }
    let overflows = events.iter().filter(|event| matches!(event.kind, EventKind::Gap(_))).count();
    assert!(
        exact > 60_000 && (1..600).contains(&late) && (3..150).contains(&overflows),
        "{exact} {late} {overflows}"
    );
}

#[test]
fn the_registers_are_put_back() {
    let board = board();
    let before = board.lock().registers.clone();
    assert!(capture(&board, 0.2).ok().ticks_at_the_end() > 150);
    assert_put_back(&board, &before);
}

#[track_caller]
pub(super) fn assert_put_back(board: &SimulatedBoard, before: &BTreeMap<BusAddress, u32>) {
    let is_lock_key = |address: u32| address & 0xfff == 0xfb0;
    for (&place, &value) in board.lock().registers.iter().filter(|(place, _)| !is_lock_key(place.1))
    {
        assert_eq!(value, before.get(&place).copied().unwrap_or(0), "{place:x?}");
    }
}

#[test]
fn what_was_measured_can_be_overridden() {
    let mut live = plan(&board(), 0.3, |options| {
        options.baud = Some(Baud(1_000_000));
        options.chip = Some("stm32f446re".into());
    });
    live.overrides.clock = Some(Hz(101_000_000));
    live.overrides.priorities.insert(Exception(15), Priority(9));
    let outcome = Outcome::of(Capture::start(live)).ok();
    let setup = &outcome.setups[0];
    assert_eq!((setup.chip.as_deref(), setup.baud), (Some("STM32F4"), Some(Baud(1_000_000))));
    assert_eq!(
        (setup.clock, setup.priorities[&Exception(15)]),
        (Some(Hz(101_000_000)), Priority(9))
    );
    assert!(outcome.ticks_at_the_end() > 100);
}

#[test]
fn reset_and_capture_shows_the_start_even_of_a_halted_core() {
    let board = board();
    board.lock().write((0, 0xe000_edf0), 0xa05f_0003);
    let outcome =
        Outcome::of(Capture::start(plan(&board, 0.2, |options| options.reset = true))).ok();
    // The firmware takes 5 ms to start, and is never quiet for so long again.
    let first = outcome.events.iter().find(|event| event.cycles.0 > 200_000).unwrap();
    assert!(first.cycles.0 > 500_000, "{first:?}");
    assert_eq!((board.halts(), outcome.breaks()), (1, vec![]));
    assert_eq!(
        board.lock().stored((0, 0xe000_1000)) & 1,
        1,
        "the firmware may be using the cycle counter"
    );
}

#[test]
fn a_host_that_stalls_marks_what_the_probe_dropped() {
    let mut losses = HashSet::new();
    for milliseconds in (18..32).chain([300]) {
        let board = board_that(move |board| board.host.spend(Duration::from_millis(milliseconds)));
        let outcome = capture(&board, 1.5).ok();
        let breaks = outcome.breaks();
        assert!(board.lock().receiver.dropped_bytes == 0 || !breaks.is_empty(), "{milliseconds}");
        assert!(outcome.ticks_at_the_end() > 300);
        losses.extend(breaks.first().map(|cause| format!("{cause:?}")));
    }
    let expected = [TransportLoss::BufferFull, TransportLoss::MissedRead].map(GapCause::Transport);
    assert_eq!(losses, expected.map(|cause| format!("{cause:?}")).into());
}

#[test]
fn bytes_that_vanish_unnoticed_are_caught_by_the_sync_audit() {
    let board = board_that(|board| board.trouble = Some(sim::Trouble::SolderBridgeOpen));
    board
        .lock()
        .incidents
        .push_back((Duration::from_millis(1030), Box::new(|board| board.trouble = None)));
    let breaks = capture(&board, 2.0).ok().breaks();
    assert!(matches!(breaks[..], [GapCause::ClockAudit | GapCause::Malformed]), "{breaks:?}");
}

#[test]
fn a_stalled_consumer_loses_no_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stalled.swo");
    let stalled = Capture::start(Live {
        destination: Some(Destination::new(path.clone())),
        ..plan(&board(), 5.0, |_| {})
    });
    // The whole capture reaches the disk while nobody takes a single update.
    let recorded = (0..3000).map(|_| Outcome::of_file(&path)).find(|outcome| {
        std::thread::sleep(Duration::from_millis(10));
        outcome.error.is_none() && !outcome.was_cut_short
    });
    let live = Outcome::of(stalled).ok();
    assert!(
        live.events == recorded.unwrap().events && live.events == capture(&board(), 5.0).events
    );
}

#[test]
fn unplugging_keeps_the_data_and_reconnecting_goes_on_after_a_break() {
    let unplugged = || board_that(|board| board.trouble = Some(sim::Trouble::Unplugged));
    let outcome = capture(&unplugged(), 9.0);
    assert!(outcome.events.len() > 7000);
    assert_eq!(outcome.refusal(), Diagnosis::Unplugged);

    let board = unplugged();
    let capture = Capture::start(Live { reconnectable: true, ..plan(&board, 3.0, |_| {}) });
    let control = capture.control();
    let mut reasons = Vec::new();
    let outcome = Outcome::of(capture.inspect(|update| {
        if let Update::Link(LinkStatus { state: LinkState::Disconnected(reason), .. }) = update {
            // The first try comes too early.
            board.set_plugged(!reasons.is_empty());
            reasons.push(reason.clone());
            control.reconnect();
        }
    }))
    .ok();
    assert_eq!(
        reasons,
        [Diagnosis::Unplugged, Diagnosis::NoProbe].map(|diagnosis| diagnosis.to_string())
    );
    assert_eq!(outcome.breaks(), [GapCause::Transport(TransportLoss::Disconnected)]);
    assert!(outcome.ticks_at_the_end() > 1500);
}

#[test]
fn the_model_counts_the_halts_of_a_probe_rs_session() {
    let board = board();
    board.lock().waking_cycles = Some(u64::MAX);
    drop(board.open().unwrap().attach("STM32F411RE", Permissions::default()).unwrap());
    assert!(board.halts() >= 2);
}

#[test]
fn the_model_sends_nothing_good_unless_every_register_is_right() {
    const RIGHT: [(u32, u32); 8] = [
        (0xe000_edfc, 1 << 24),
        (0xe004_2004, 0x27),
        (0xe000_0fb0, 0xc5ac_ce55),
        (0xe004_0010, 49),
        (0xe004_00f0, 2),
        (0xe004_0304, 0x100),
        (0xe000_0e80, 0x1_000f),
        (0xe000_1000, 0x1_0401),
    ];
    let ticks = |wrong: Option<(u32, u32)>| {
        let board = board();
        let mut probe = board.open().unwrap();
        let swo = probe.get_swo_interface_mut().unwrap();
        swo.enable_swo(&SwoConfig::new(100_000_000).set_baud(2_000_000)).unwrap();
        for right in RIGHT {
            let (address, value) = wrong.filter(|wrong| wrong.0 == right.0).unwrap_or(right);
            board.lock().write((0, address), value);
        }
        board.clock().sleep(Duration::from_millis(24));
        let mut options = swoscope_decoder::Options::default();
        options.framing = Some(swoscope_decoder::Framing::Plain);
        let mut decoder = swoscope_decoder::Decoder::new(options);
        let events = decoder.feed(&swo.read_swo().unwrap()).to_vec();
        Outcome { events, ..Default::default() }.ticks_at_the_end()
    };
    assert!(ticks(None) >= 18);
    let wrong_values: [&[u32]; 8] =
        [&[0], &[0x07, 0x20, 0x67], &[0], &[47], &[1], &[0x102], &[0xe, 0xd, 0x7, 0x1f], &[0x401]];
    for ((address, _), values) in RIGHT.into_iter().zip(wrong_values) {
        for &value in values {
            assert!(ticks(Some((address, value))) < 3, "{address:x} = {value:x}");
        }
    }
}
