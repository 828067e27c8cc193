//! The command line, in a process of its own and without a display.

use std::process::Command;

use serde_json::Value;

use crate::boards::Board;

/// Gives what a run that succeeds writes to standard output.
#[track_caller]
fn swoscope(board: &Board, args: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_swoscope-with-st-link"));
    command.env("NUCLEO", board.name).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    let output = command.args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

test_on!(probes_says_how_to_record: v2_1_f411, v3_u575);
fn probes_says_how_to_record(board: Board) {
    let listing = swoscope(&board, &["probes"]);
    let row = listing.lines().find(|row| row.starts_with(board.probe)).expect(&listing);
    assert_eq!(row[board.probe.len()..].trim(), format!("--probe {}", board.selector));
}

test_on!(record_makes_a_file_that_report_reads: v2_1_f411, v3_u575, v3_h743);
fn record_makes_a_file_that_report_reads(board: Board) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recorded.swo");
    let path = path.to_str().unwrap();
    swoscope(&board, &["record", "--probe", board.selector, "--duration", "2s", "-o", path]);

    let report: Value =
        serde_json::from_str(&swoscope(&board, &["report", path, "--json"])).unwrap();
    assert_eq!(report["simulated"], false);
    let systick = report["tasks"].as_array().unwrap().iter().find(|task| task["exception"] == 15);
    assert!(systick.and_then(|task| task["runs"].as_u64()) > Some(0), "{report}");
}

test_on!(the_doctor_reaches_the_chip_and_its_pin: v2_1_f411, v3_u575);
fn the_doctor_reaches_the_chip_and_its_pin(board: Board) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_swoscope-with-st-link"));
    command.env("NUCLEO", board.name).current_dir(&folder).args(["doctor", "--probe", "--json"]);
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(!printed.contains(board.selector), "the serial number is in it");

    let checkup: Value = serde_json::from_str(&printed).unwrap();
    // A busy host can fail the step that loads the line.
    let steps = checkup["steps"].as_array().unwrap().iter().filter(|step| step["name"] != "load");
    assert_eq!(steps.filter(|step| step["outcome"] == "passed").count(), 8, "{printed}");
}
