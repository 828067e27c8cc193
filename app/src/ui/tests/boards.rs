//! The doctor, and what the window says and asks about changes to a chip.

use super::*;
use crate::ui::scene::{Command, SourceMessage};

#[test]
fn the_doctor_stops_a_capture_checks_the_board_and_saves_a_file() {
    let mut window = Window::connected();
    window.send(Command::Doctor);
    window.settle();
    assert!(window.shows("It stops the capture, which is kept"));
    window.harness.get_by_label_contains("Check: Simulated").click();
    window.wait_until(|window| window.shows("Save the file…"));
    assert!(window.shows("2 Mbaud works") && window.shows("settings are as they were"));

    let path = window.folder.path().join("checkup.json");
    window.send(SourceMessage::SaveCheckup(path.clone()));
    assert!(std::fs::read_to_string(path).unwrap().contains("\"name\": \"baud\""));
    window.press(Key::Escape);
    assert!(window.shows("control track") && !window.shows("Save the file…"));
    assert_eq!(window.board.halts(), 0);
}

#[test]
fn a_board_that_cannot_be_used_offers_the_doctor() {
    let mut window = Window::empty();
    window.board.set_plugged(false);
    window.harness.get_by_label_contains("Connect: Simulated").click();
    window.wait_until(|window| window.shows("No debug probe is attached"));
    window.click("Check the board…");
    assert!(window.shows("Check the probe and the board"));
}

#[test]
fn a_change_that_is_declined_is_not_made() {
    assert!(Window::connected().shows("3 changes to the chip"));

    let mut window = Window::empty();
    window.click("Other sources…");
    window.click("Keep clocks running in Stop and Standby");
    window.harness.get_all_by_label_contains("Connect: Simulated").last().unwrap().click();
    window.wait_until(|window| window.shows("2 changes to the chip"));
    let settings = &window.harness.state().settings;
    assert_eq!(settings.leave, [swoscope_capture::Change::Stop].into());
}

#[test]
fn the_recorder_is_one_click_away_and_says_what_it_costs() {
    let mut window = Window::empty();
    window.click("chain");
    window.wait_until(|window| window.shows("EXTI0 track"));
    window.click("Recorder");
    window.wait_until(|window| {
        let shown = window.harness.state().shown.as_ref().map(OpenTrace::trace);
        shown.is_some_and(|trace| {
            trace.quality().reasons.iter().any(|it| it.text.contains("instructions a second"))
        })
    });
    assert_eq!(window.shown().trace().statistics().gap_count(), 0);
}

#[test]
fn a_full_link_gets_a_plan_that_one_click_changes() {
    let mut window = Window::empty();
    window.click("motor");
    window.wait_until(|window| {
        window.shows("traced in short spells") && window.shows("Load, sampled")
    });
    assert!(!window.shows("keeps overflowing"));
    window.click("Sampled");
    window.wait_until(|window| window.shows("The core is polled"));
}
