//! Each kind of probe, with its rates, its buffer and the time that its commands take.

use swoscope_decoder::{Hz, TransportLoss};

use super::*;
use crate::sim::part::{F411, U575};
use crate::sim::probe_model::{CMSIS_DAP, J_LINK, ST_LINK_V3};

fn at_megahertz(megahertz: f64) -> Part {
    Part { clock_hz: (megahertz * 1e6) as u64, ..U575 }
}

#[test]
fn a_v3_receives_the_rate_that_is_chosen_at_any_clock() {
    for megahertz in [64.0, 100.0, 160.0, 170.0, 250.0, 275.0, 480.0] {
        let outcome = capture(&board_with(at_megahertz(megahertz), ST_LINK_V3), 0.2).ok();
        assert!((5_000_000..6_100_000).contains(&outcome.setups[0].baud.unwrap().0), "{megahertz}");
        assert_eq!((outcome.breaks(), outcome.diagnoses()), (vec![], vec![]), "{megahertz}");
        assert!(outcome.ticks_at_the_end() as f64 > megahertz, "{megahertz}");
    }
}

#[test]
fn a_wire_that_garbles_a_rate_is_found_out_before_the_capture() {
    let board = board_with(F411, ST_LINK_V3);
    board.lock().max_wire_baud = 4e6;
    let outcome = capture(&board, 1.0).ok();
    let (from, to) = (Baud(5_263_157), Baud(2_631_578));
    assert_eq!(outcome.diagnoses(), [Diagnosis::SteppedDown { from, to }]);
    assert_eq!((outcome.setups[0].baud, outcome.breaks()), (Some(to), vec![]));
}

#[test]
fn a_rate_that_garbles_later_is_halved_unless_the_user_chose_it() {
    let loose_wire = || board_that(|board| board.max_wire_baud = 1.5e6);
    let outcome = capture(&loose_wire(), 4.0).ok();
    let stepped = Diagnosis::SteppedDown { from: Baud(2_000_000), to: Baud(1_000_000) };
    assert_eq!(outcome.diagnoses().last(), Some(&stepped));
    assert_eq!(outcome.setups.last().unwrap().baud, Some(Baud(1_000_000)));
    assert!(outcome.ticks_at_the_end() > 1000);

    let outcome = capture_with(&loose_wire(), 4.0, |options| options.baud = Some(Baud(2_000_000)));
    assert_eq!(outcome.ok().diagnoses(), [Diagnosis::Garbled]);
}

#[test]
fn noise_at_every_rate_ends_at_the_first_one() {
    let outcome = capture(&board_that(|board| board.max_wire_baud = 0.0), 16.0).ok();
    assert_eq!(outcome.setups.last().unwrap().baud, Some(Baud(2_000_000)));
    assert_eq!(outcome.diagnoses().last(), Some(&Diagnosis::Garbled));
}

#[test]
fn the_clock_is_right_to_a_twentieth_of_a_percent_however_slow_the_probe() {
    for micros in [125, 500, 1000, 2000] {
        let probe = ProbeModel { command_time: Duration::from_micros(micros), ..ST_LINK_V2 };
        let measured = |megahertz| {
            let board = board_with(at_megahertz(megahertz), probe);
            capture(&board, 0.0).ok().setups[0].clock.unwrap().0 as f64 / 1e6
        };
        for megahertz in [90.0, 110.0, 170.0, 250.0, 550.0] {
            assert_eq!(measured(megahertz), megahertz, "{micros} µs");
        }
        // An RC oscillator is no round figure.
        for megahertz in [16.0931, 63.7419, 100.0712] {
            assert!(
                (measured(megahertz) / megahertz - 1.0).abs() < 5e-4,
                "{micros} µs: {megahertz}"
            );
        }
    }
}

#[test]
fn a_clock_that_was_measured_a_little_off_is_corrected_without_a_break() {
    let board = board_of(at_megahertz(16.0));
    at_second(&board, 0.6, |board| board.clock_hz = 16_020_000);
    let outcome = capture(&board, 25.0).ok();
    let clocks = [&outcome.setups[0], outcome.setups.last().unwrap()].map(|setup| setup.clock);
    assert_eq!((clocks, outcome.breaks()), ([Some(Hz(16_000_000)), Some(Hz(16_020_000))], vec![]));
}

#[test]
fn every_probe_is_drained_at_the_full_rate_of_the_line() {
    for probe in [ST_LINK_V2, ST_LINK_V3, CMSIS_DAP, J_LINK] {
        let board = board_with(F411, probe);
        let outcome = capture_with(&board, 2.5, |options| {
            options.instruments.sample_interval = Some(swoscope_decoder::Cycles(64));
        })
        .ok();
        let usage = outcome.statuses.last().unwrap().usage.unwrap();
        let dropped = board.lock().receiver.dropped_bytes;
        assert!(usage > 0.85, "{}: {usage}", probe.name);
        assert_eq!(outcome.setups[0].source.as_deref(), Some(probe.name));
        let is_marked =
            outcome.breaks().iter().any(|cause| matches!(cause, GapCause::Transport(_)));
        // 128 bytes last hardly longer than a register takes to read.
        let allowed = if probe.buffer_bytes == 128 { 500 } else { 0 };
        assert!(dropped <= allowed && is_marked == (dropped > 0), "{}: {dropped}", probe.name);
    }
}

#[test]
fn every_probe_s_overrun_is_marked() {
    for probe in [ST_LINK_V2, ST_LINK_V3, CMSIS_DAP, J_LINK] {
        let board = board_with(F411, probe);
        at_second(&board, 1.0, |board| board.host.spend(Duration::from_millis(70)));
        let breaks = capture(&board, 1.5).ok().breaks();
        assert!(board.lock().receiver.dropped_bytes > 0, "{}", probe.name);
        assert!(matches!(breaks[..], [GapCause::Transport(_), ..]), "{}: {breaks:?}", probe.name);
    }
}

#[test]
fn a_late_read_that_is_small_is_no_gap() {
    let board = board_with(F411, ST_LINK_V3);
    // Twice the time in which a full line fills the buffer.
    at_second(&board, 1.0, |board| board.host.spend(Duration::from_millis(8)));
    assert_eq!(capture(&board, 1.5).ok().breaks(), []);
}

#[test]
fn a_receiver_that_locks_up_is_started_again() {
    for probe in [ST_LINK_V2, J_LINK] {
        let board = board_with(F411, probe);
        at_second(&board, 1.0, |board| board.receiver.is_locked_up = true);
        let outcome = capture(&board, 2.0).ok();
        assert_eq!(outcome.breaks()[0], GapCause::Transport(TransportLoss::MissedRead));
        assert!(outcome.ticks_at_the_end() > 900);
    }
}

#[test]
fn a_slow_core_is_reached_at_a_lower_speed() {
    let slow = || board_of(Part { max_swd_khz: 1000, ..F411 });
    let board = slow();
    assert!(capture(&board, 0.3).ok().ticks_at_the_end() > 200);
    assert_eq!(board.lock().swd_khz, 950);

    let at =
        |khz: u64| capture_with(&slow(), 0.1, |options| options.swd_speed = Some(Hz(khz * 1000)));
    assert!(at(500).error.is_none());
    assert!(matches!(at(1800).refusal(), Diagnosis::NoAnswer { .. }));
    assert_eq!(at(1).refusal(), Diagnosis::NoSuchSwdSpeed { khz: 1 });
}

#[test]
fn a_port_that_was_left_parallel_is_taken_over() {
    let board = board();
    board.lock().write((0, 0xe004_00f0), 0);
    assert!(capture(&board, 0.3).ok().ticks_at_the_end() > 200);
}

#[test]
fn a_set_up_that_is_cut_off_is_made_again() {
    let board = board_that(|board| board.write((0, 0xe004_0010), 7));
    // The target stops answering as soon as it has been silenced.
    fn watch(board: &mut Board) {
        let now = board.host.now();
        let next: (Duration, sim::Incident) = if board.stored((0, 0xe000_0e80)) & 1 == 0 {
            board.trouble = Some(sim::Trouble::NoPower);
            (now + Duration::from_millis(50), Box::new(|board| board.trouble = None))
        } else {
            (now + Duration::from_micros(100), Box::new(watch))
        };
        board.incidents.push_back(next);
    }
    at_second(&board, 1.0, watch);
    let outcome = capture(&board, 4.0).ok();
    assert!(board.lock().incidents.is_empty());
    assert!(
        outcome.ticks_at_the_end() > 2000 && !outcome.diagnoses().contains(&Diagnosis::LineOpen)
    );
}
