//! The doctor, on boards that are well and boards that are not.

use std::io::ErrorKind;
use std::ops::ControlFlow;

use super::*;
use crate::sim::Trouble;
use crate::sim::part::{F411, H743, U575};
use crate::sim::probe_model::{CMSIS_DAP, ST_LINK_V3};

fn examine(board: &SimulatedBoard, adjust: impl FnOnce(&mut ProbeOptions)) -> Checkup {
    let mut options = ProbeOptions { board: Some(board.clone()), ..Default::default() };
    adjust(&mut options);
    let before = board.lock().settings();
    let checkup = doctor(&options, |_| ControlFlow::Continue(()));
    assert_eq!(board.halts(), 0);
    assert_eq!(board.lock().settings(), before);
    assert_eq!((checkup.steps.len(), board.lock().bus_faults), (9, 0));
    checkup
}

fn failures(checkup: &Checkup) -> Vec<(&str, String)> {
    let failed = checkup.steps.iter().filter(|step| step.outcome == StepOutcome::Failed);
    failed.map(|step| (step.name, step.detail.clone())).collect()
}

fn step<'a>(checkup: &'a Checkup, name: &str) -> &'a CheckupStep {
    checkup.steps.iter().find(|step| step.name == name).unwrap()
}

#[test]
fn a_healthy_board_passes_every_step() {
    for (part, probe) in
        [(F411, ST_LINK_V2), (U575, ST_LINK_V3), (H743, ST_LINK_V3), (F411, CMSIS_DAP)]
    {
        let checkup = examine(&board_with(part, probe), |_| {});
        assert!(
            checkup.steps.iter().all(|step| step.outcome == StepOutcome::Passed),
            "{checkup:#?}"
        );
        assert!(step(&checkup, "put back").detail.ends_with("settings are as they were"));
    }
}

#[test]
fn each_rate_is_tried_and_what_came_is_kept() {
    let checkup = examine(&board_with(Part { clock_hz: 96_000_000, ..U575 }, ST_LINK_V3), |_| {});
    let baud = step(&checkup, "baud");
    assert_eq!(baud.detail, "6 Mbaud works, and so does 12 Mbaud if it is asked for");
    assert!(baud.facts["at 24000000 baud"].starts_with("garbled: "), "{baud:?}");
    assert_eq!(baud.facts["at   375000 baud"], "whole");
}

#[test]
fn the_step_that_fails_is_named_with_its_cure() {
    for (trouble, name, diagnosis) in [
        (
            Trouble::ProbeRefuses(ErrorKind::PermissionDenied),
            "permissions",
            Diagnosis::NoPermission,
        ),
        (Trouble::NoPower, "attach", Diagnosis::NoTargetPower { volts: 0.02 }),
        (Trouble::SolderBridgeOpen, "baud", Diagnosis::LineOpen),
    ] {
        let board = board();
        board.lock().trouble = Some(trouble);
        assert_eq!(failures(&examine(&board, |_| {})), [(name, diagnosis.to_string())]);
    }
    let stopping = examine(&board_of(Part { counts_in_sleep: false, ..U575 }), |_| {});
    assert_eq!(failures(&stopping), [("clock", Diagnosis::CounterStopsInSleep.to_string())]);
    let zeros = examine(&board(), |options| options.leave.extend([Change::DmaClock]));
    assert!(matches!(failures(&zeros)[..], [("sleep", _)]));
}

#[test]
fn a_probe_that_cannot_keep_up_fails_under_load() {
    let slow = ProbeModel { command_time: Duration::from_millis(1), ..CMSIS_DAP };
    assert!(matches!(failures(&examine(&board_with(F411, slow), |_| {}))[..], [("load", _)]));
}

#[test]
fn an_m0_is_checked_for_rtt_instead() {
    let board = board_of(families::stm32g0());
    board.lock().set_rtt(None);
    let no_itm = Diagnosis::NoItm { core: "Cortex-M0+" };
    assert_eq!(failures(&examine(&board, |_| {})), [("rtt", no_itm.to_string())]);
}

#[test]
fn nothing_of_the_firmware_is_in_it() {
    let of_firmware = |word: u32| {
        let board = board();
        let places = (0..64).flat_map(|index| [0x0800_0004 + 4 * index, 0x2000_0000 + 4 * index]);
        board.lock().registers.extend(places.map(|address| ((0, address), word)));
        serde_json::to_string(&examine(&board, |_| {})).unwrap()
    };
    assert_eq!(of_firmware(0x1234_5678), of_firmware(0x0bad_f00d));
}

#[test]
fn one_that_is_cancelled_still_puts_everything_back() {
    let board = board();
    let before = board.lock().settings();
    let options = ProbeOptions { board: Some(board.clone()), ..Default::default() };
    let checkup = doctor(&options, |step| {
        if step.name == "clock" { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!(step(&checkup, "baud").outcome, StepOutcome::NotTried);
    assert_eq!(
        (step(&checkup, "put back").outcome, board.lock().settings()),
        (StepOutcome::Passed, before)
    );
}
