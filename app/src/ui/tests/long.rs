//! Traces of many pages, triggers, and a window with nothing to do.

use super::*;
use crate::base::text::grouped;
use crate::dev::busy_firmware::{BusyFirmware, Overrun};
use crate::model::Span;
use crate::ui::scene::Viewport;

impl Window {
    /// About 40 pages, of which nothing but the outline is left in memory.
    fn with_evicted_trace() -> (Self, BusyFirmware) {
        let mut window = Self::empty();
        let mut firmware = BusyFirmware::new(1);
        firmware.overrun = Some(Overrun { not_before: Cycles(20_000_000), start: None });
        let path = window.file("night.bin", firmware.bytes(20_000));
        window.drop_file(path);
        window.shown().trace().sink_mut().set_cap(0);
        (window, firmware)
    }

    fn look_at(&mut self, start: u64, width: u64) {
        self.press(Key::D);
        let viewport = Viewport::around(Span::new(Cycles(start), Cycles(start + width)), 0.0);
        self.harness.state_mut().shown.as_mut().unwrap().view.viewport = viewport;
        self.settle();
    }

    fn click_header(&mut self, task: &str) {
        let header = self.harness.get_by_role_and_label(Role::RowHeader, task).rect();
        self.drag(PointerButton::Primary, [header.center(); 2]);
    }
}

#[test]
fn the_worst_run_and_its_detail_come_back_from_the_file() {
    let (mut window, firmware) = Window::with_evicted_trace();
    window.click_header("IRQ 0");
    window.press(Key::Period);
    window.press(Key::X);
    window
        .wait_until(|window| window.shows("Own execution") && !window.shows("Loading the detail"));
    let start = firmware.overrun.unwrap().start.unwrap();
    assert_eq!(window.view().selected_span(), Some(Span::new(start, start + Overrun::EXECUTION)));
    window.press(Key::Home);
    assert!(window.shows("123,456 cy"), "the selection stays known when the view leaves it");
}

#[test]
fn events_and_lines_of_any_page_are_listed_and_lead_to_their_run() {
    let (mut window, firmware) = Window::with_evicted_trace();
    window.click_header("IRQ 0");
    window.open_tab("Data", "Events");
    window.wait_until(|window| window.shows("IRQ 0 | enter"));
    let start = firmware.overrun.unwrap().start.unwrap();
    assert!(window.shows(&format!("{} cy | IRQ 0 | enter", grouped(start.0))));

    window.open_tab("Data", "Log");
    window.wait_until(|window| window.shows(" rpm"));
    let line = window.harness.get_all_by_label_contains(" rpm").nth(1).unwrap().rect();
    window.drag(PointerButton::Primary, [line.center(); 2]);
    assert!(window.shows("Handler of IRQ 12"));
}

#[test]
fn fine_summaries_come_back_for_all_of_a_view_that_is_too_wide_for_detail() {
    let (mut window, _) = Window::with_evicted_trace();
    window.press(Key::D);
    let shown = window.harness.state_mut().shown.as_mut().unwrap();
    let third = Span::new(Cycles::ZERO, Cycles(shown.trace().timeline().extent.end.0 / 3));
    assert!(!shown.trace().sink().has_detail(third));
    shown.view.viewport = Viewport::around(third, 0.0);
    window.harness.step();
    assert!(window.shows("Loading the detail"));
    window.wait_until(|window| !window.shows("Loading the detail"));
}

#[test]
fn detail_that_the_file_no_longer_has_is_not_made_up() {
    let (mut window, _) = Window::with_evicted_trace();
    window.file("night.bin", b"something else");
    window.look_at(5_000_000, 10_000);
    window.wait_until(|window| window.shows("the recording no longer has this part"));
}

#[test]
fn single_cycles_can_be_picked_and_measured_ten_hours_into_a_480_mhz_trace() {
    const LATE: u64 = 10 * 3600 * 480_000_000;
    let idle = (1..=LATE >> 28).map(|step| format!("@{} ", step << 28)).collect::<String>();
    let run = |at: u64, len: u64| format!(">15@{at} <15@{} =0@{} ", at + len, at + len + 1);
    let mut window = Window::with_trace(&format!(
        "=0@10 {idle} {} {} @{}",
        run(LATE, 1),
        run(LATE + 4, 2),
        LATE + 20
    ));
    window.look_at(LATE - 2, 12);
    let track = window.rect("SysTick track");
    let x = |cycle: f32| track.left() + track.width() * (cycle + 2.0) / 12.0;
    for (from, to) in [(0, 1), (4, 6)] {
        window.drag(PointerButton::Primary, [pos2(x(from as f32 + 0.5), track.center().y); 2]);
        assert_eq!(
            window.view().selected_span(),
            Some(Span::new(Cycles(LATE + from), Cycles(LATE + to)))
        );
        let drawn = window.rect("Selection");
        assert!(
            (drawn.left() - x(from as f32)).abs() <= 0.5
                && (drawn.right() - x(to as f32)).abs() <= 0.5
        );
    }
}

#[test]
fn an_idle_window_asks_for_no_frame() {
    let (mut window, _) = Window::with_evicted_trace();
    window.look_at(30_000_000, 100_000);
    let is_quiet = |window: &Window| !window.harness.ctx.has_requested_repaint();
    window.wait_until(|window| is_quiet(window) && !window.shows("Loading the detail"));
    window.wait_until(is_quiet);
    window.harness.run_steps(20);
    assert!(is_quiet(&window));
}

#[test]
fn a_trigger_marks_a_saved_trace() {
    let mut window = Window::with_trace("=0@100 >15@10000 <15@12000 =0@12010 >3@20000 @40000");
    window.open_tab("Checks", "Triggers");
    window.click("A fault");
    window.click("Apply");
    window.wait_until(|window| window.shows("T1 | 20,000 cy | HardFault was entered"));
    window.click("T1 | 20,000 cy | HardFault was entered");
    assert_eq!(window.view().selected_span().unwrap().start, Cycles(20_000));
}

#[test]
fn a_trigger_stops_a_live_capture_and_the_recording_keeps_its_marker() {
    let mut window = Window::connected();
    window.open_tab("Checks", "Triggers");
    window.type_into("Log text", "RPM");
    window.click("Stop, and keep");
    window.type_into("Before", "soon");
    assert!(window.shows("Before: write a time with its unit"));
    window.harness.key_press_modifiers(Modifiers::COMMAND, Key::A);
    window.type_text("200ms");
    window.type_into("After", "100ms");
    assert!(window.shows("will be deleted"));
    window.click("Apply");
    window.wait_until_loaded();
    assert!(window.shows("Stopped by a trigger") && window.shows("The log says: speed"));

    let session = window.harness.state().session().unwrap();
    let path = session.path.clone().unwrap();
    let captured = session.trace().timeline().events;
    window.drop_file(path);
    let trace = window.shown().trace();
    assert!(trace.timeline().events + 10_000 < captured && trace.triggers().count > 0);
}
