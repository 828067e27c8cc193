use super::*;
use crate::ui::scene::Selection;

#[test]
fn a_finding_is_one_click_from_its_worst_case() {
    let mut window = Window::with_recording();
    window.click_containing("Priority inversion: control waited once for planner");
    assert!(window.shows("Blocked by planner (setpoint)"));
    window.click_containing("Evidence: The confidence is partial");
    assert!(matches!(window.view().selection, Some(Selection::Gap(_))));
}

#[test]
fn a_lost_update_brings_its_track_into_view() {
    let mut window = Window::connected();
    window.open_tab("Data", "Watches");
    window.click("Both");
    window.click_part("Watch ODOMETER");
    window.wait_until(|window| window.shows("Lost update: ODOMETER lost"));
    window.stop();
    window.click_containing("Lost update: ODOMETER lost");
    assert!(window.rect("Timeline").contains_rect(window.rect("ODOMETER track").shrink(1.0)));

    window.click("Events");
    window.type_into("Filter events", "odometer write");
    window.wait_until(|window| window.shows("| ODOMETER | write"));
}

#[test]
fn a_healthy_trace_has_none_and_no_tab_that_it_cannot_use() {
    let mut window = Window::with_trace("=0@100 >15@10000 <15@12000 =0@12010");
    assert!(window.shows("Nothing in this trace stands out"));
    window.click("Data");
    assert!(window.shows("Events") && !window.shows("Watches") && !window.shows("Instructions"));
}

#[test]
fn the_demo_offers_no_instructions_that_it_could_not_show() {
    let mut window = Window::connected();
    window.click("Code");
    assert!(window.shows("Profile") && !window.shows("Instructions"));
}
