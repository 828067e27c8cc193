use std::io::ErrorKind;

use swoscope_decoder::{Hz, TransportLoss};

use super::*;
use crate::sim::Trouble;

#[test]
fn a_board_that_cannot_be_reached_says_why() {
    for (trouble, expected) in [
        (Trouble::ProbeRefuses(ErrorKind::PermissionDenied), Diagnosis::NoPermission),
        (Trouble::ProbeRefuses(ErrorKind::ResourceBusy), Diagnosis::ProbeBusy),
        (Trouble::Unplugged, Diagnosis::NoProbe),
        (Trouble::NoPower, Diagnosis::NoTargetPower { volts: 0.02 }),
    ] {
        let board = board();
        board.lock().trouble = Some(trouble);
        assert_eq!(capture(&board, 1.0).refusal(), expected);
    }
}

#[test]
fn a_target_that_loses_power_ends_the_capture_with_its_data() {
    let outcome = capture(&board_that(|board| board.trouble = Some(Trouble::NoPower)), 9.0);
    assert!(outcome.ticks_at_the_end() > 700);
    assert!(matches!(outcome.refusal(), Diagnosis::NoAnswer { .. }));
}

#[test]
fn a_halted_core_is_named_and_left_halted() {
    let halt = |board: &mut Board| board.write((0, 0xe000_edf0), 0xa05f_0003);
    let board = board_that(halt);
    assert_eq!(capture(&board, 3.0).ok().diagnoses(), [Diagnosis::CoreHalted]);
    assert_eq!(capture(&board, 3.0).refusal(), Diagnosis::CoreHalted);
}

#[test]
fn trace_that_firmware_switches_off_is_switched_on_again() {
    for (address, value, register) in [
        (0xe004_2004, 0x2, "DBGMCU_CR"),
        (0xe000_0e80, 0, "ITM_TCR"),
        (0xe000_1000, 1, "DWT_CTRL"),
        (0xe000_1000, 0, "DWT_CTRL"),
    ] {
        let board = board_that(move |board| board.write((0, address), value));
        let outcome = capture(&board, 3.0).ok();
        assert_eq!(outcome.diagnoses(), [Diagnosis::TraceSwitchedOff { register }]);
        assert!(outcome.breaks().contains(&GapCause::Transport(TransportLoss::Reconfigured)));
        assert!(outcome.ticks_at_the_end() > 1500, "{register}");
        assert_eq!(
            board.lock().stored((0, address)) & 0xff_ffff,
            value,
            "the firmware's value is the one restored"
        );
    }
}

#[test]
fn a_silent_line_is_put_down_to_the_pin_or_to_the_wire() {
    let output_mode = board_that(|board| board.write((0, 0x4002_0400), 0x240));
    assert_eq!(capture(&output_mode, 4.0).ok().diagnoses(), [Diagnosis::PinReassigned]);
    let timer_function = board_that(|board| board.write((0, 0x4002_0420), 0x1000));
    assert_eq!(capture(&timer_function, 4.0).ok().diagnoses(), [Diagnosis::PinReassigned]);
    let board = board();
    board.lock().trouble = Some(Trouble::SolderBridgeOpen);
    assert_eq!(capture(&board, 2.0).ok().diagnoses(), [Diagnosis::LineOpen]);
}

#[test]
fn capture_carries_on_after_a_clock_change() {
    let outcome = capture(&board_that(|board| board.clock_hz = 84_000_000), 4.0).ok();
    assert_eq!(
        outcome.diagnoses(),
        [Diagnosis::ClockChanged { from: Hz(100_000_000), to: Hz(84_000_000) }]
    );
    assert_eq!(outcome.breaks(), [GapCause::Transport(TransportLoss::ClockChange)]);
    assert_eq!(outcome.setups.last().unwrap().clock, Some(Hz(84_000_000)));
    assert!(outcome.ticks_at_the_end() > 2000);
}

#[test]
fn a_change_of_the_clock_that_only_just_garbles_the_line_is_found_too() {
    let outcome = capture(&board_that(|board| board.clock_hz = 96_000_000), 3.0).ok();
    let setup = outcome.setups.last().unwrap();
    assert_eq!((setup.clock, setup.baud), (Some(Hz(96_000_000)), Some(Baud(2_000_000))));
    assert!(outcome.ticks_at_the_end() > 1500);
}

#[test]
fn capture_carries_on_after_a_reset() {
    let outcome = capture(&board_that(Board::reset), 3.0).ok();
    assert_eq!(outcome.breaks(), [GapCause::Transport(TransportLoss::TargetReset)]);
    assert!(outcome.ticks_at_the_end() > 2000);
}

#[test]
fn wrong_overrides_are_called_out() {
    let mut live = plan(&board(), 1.0, |_| {});
    live.overrides.clock = Some(Hz(84_000_000));
    let wrong_clock = Diagnosis::WrongClock { given: Hz(84_000_000), measured: Hz(100_000_000) };
    assert_eq!(Outcome::of(Capture::start(live)).diagnoses(), [wrong_clock]);

    let at_baud = |baud| {
        Outcome::of(Capture::start(plan(&board(), 2.0, |options| options.baud = Some(Baud(baud)))))
    };
    assert_eq!(at_baud(10_000_000).diagnoses(), [Diagnosis::Garbled]);
    assert_eq!(at_baud(250_000).diagnoses(), [Diagnosis::Overflowing { saturated: true }]);
    let bursts = capture(&running(Workload::Chain), 2.0);
    assert_eq!(bursts.diagnoses(), [Diagnosis::Overflowing { saturated: false }]);
    assert!(matches!(at_baud(70_000_000).refusal(), Diagnosis::ImpossibleBaud { .. }));
    let unknown = Outcome::of(Capture::start(plan(&board(), 1.0, |options| {
        options.chip = Some("Z80".into())
    })));
    assert!(unknown.refusal().to_string().contains("STM32F411"));
}
