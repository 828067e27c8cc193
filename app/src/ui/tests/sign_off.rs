use super::*;
use crate::ui::scene::AnalysisMessage;

#[test]
fn a_chain_is_built_by_clicking_and_its_worst_case_is_explained() {
    let mut window = Window::with_recording();
    window.choose_from_menu("adc", "Start a chain here");
    window.choose_from_menu("control", "Add to the chain adc");
    window.wait_until(|window| {
        window.shows("adc → control track") && window.shows("Histogram of the chain")
    });
    window.click("Worst of adc → control");
    window.wait_until(|window| {
        window.shows("control waits for the core") && window.shows("Blocked by planner (setpoint)")
    });

    let worst = window.view().range.unwrap();
    window.press(Key::Escape);
    window.drag(PointerButton::Primary, [window.point("adc → control", worst.start.0 + 5000); 2]);
    assert_eq!(window.view().range, Some(worst));

    window.click("Set a budget");
    window.type_into("Limit", "260us");
    window.wait_until(|window| window.shows("Broken budget: adc,control broke its max_latency"));
}

#[test]
fn an_edit_of_the_schedule_shows_at_once() {
    let mut window = Window::with_recording();
    window.open_tab("Checks", "Schedule");
    window.wait_until(|window| window.shows("period of control"));
    window.type_into("period of limit_switch", "10ms");
    assert!(window.shows("All meet"));
    window.type_into("period of control", "4kHz");
    assert!(window.shows("Can miss"));
    window.type_text("z");
    assert!(window.shows("Write the period as"));
    window.click("Worst seen of control");
    assert!(window.shows("Blocked by planner (setpoint)"));
}

#[test]
fn a_change_leads_to_its_worst_run_beside_both_histograms() {
    let ticks = |length: u64| {
        let run = |start: u64| {
            format!(
                " >15@{start} <15@{} =0@{}",
                start + length + u64::from(start == 70_000),
                start + 5000
            )
        };
        (1..30).map(|count| run(count * 10_000)).collect::<String>()
    };
    let mut window = Window::with_trace(&ticks(3000));
    let old = window.file("old.bin", &itm(&ticks(2000)));
    window.send(AnalysisMessage::LoadBaseline(old));
    window.wait_until(|window| window.shows("Both histograms"));
    window.click_containing("SysTick's mean execution went from 2,000 cy to 3,000 cy");
    assert_eq!(window.selected_start(), Some(70_000));
}
