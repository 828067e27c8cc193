use eframe::egui::{MouseWheelSource, MouseWheelUnit, TouchPhase, vec2};

use super::*;
use crate::model::Span;

#[test]
fn keys_and_the_wheel_zoom_from_the_whole_trace_to_single_cycles() {
    let mut window = Window::with_trace(WORDS);
    let whole = window.view().viewport;
    let anchor = window.point("SysTick", 20_000);
    window.harness.hover_at(anchor);
    let unit = MouseWheelUnit::Line;
    let phase = TouchPhase::Move;
    let source = MouseWheelSource::Wheel;
    let wheel = Event::MouseWheel {
        unit,
        delta: vec2(0.0, 3.0),
        phase,
        source,
        modifiers: Modifiers::COMMAND,
    };
    window.harness.event(wheel);
    window.settle();
    assert!(window.view().viewport.width_cycles < whole.width_cycles / 2.0);
    assert!((window.point("SysTick", 20_000).x - anchor.x).abs() < 1.0);

    for _ in 0..30 {
        window.harness.key_press(Key::W);
    }
    window.settle();
    assert!(window.shows("8 cy in view"));
    let before = window.view().viewport.time(0.0);
    for _ in 0..5 {
        window.press(Key::D);
    }
    assert!(window.view().viewport.time(0.0) > before);
    window.press(Key::F);
    assert_eq!(window.view().viewport, whole);
}

#[test]
fn dragging_with_the_right_button_pans() {
    let mut window = Window::with_trace(WORDS);
    let from = window.point("SysTick", 20_000);
    window.drag(PointerButton::Secondary, [from, from - vec2(200.0, 0.0)]);
    assert!((window.point("SysTick", 20_000).x - (from.x - 200.0)).abs() < 1.0);
}

#[test]
fn a_click_inspects_a_run_and_keys_step_and_fit() {
    let mut window = Window::with_trace(WORDS);
    window.drag(PointerButton::Primary, [window.point("IRQ 6", 18_000); 2]);
    assert!(
        window.shows("6,000 cy")
            && window.shows("8,000 cy")
            && window.shows("Preempted by SysTick")
    );
    assert!(window.rect("Selection").contains(window.point("IRQ 6", 24_000)));

    window.harness.get_by_role_and_label(Role::Link, "Preempted by SysTick").click();
    window.settle();
    window.press(Key::Period);
    window.press(Key::F);
    assert!(window.shows("2,500 cy"));
    assert_eq!(window.view().viewport.visible().start, Cycles(28_750));
    window.press(Key::Escape);
    assert!(window.shows("Click a run to inspect it"));
}

#[test]
fn hovering_shows_the_run() {
    let mut window = Window::with_trace(WORDS);
    window.harness.hover_at(window.point("CPU", 31_000));
    window.settle();
    assert!(window.shows("2,500 cy"));
}

#[test]
fn a_drag_measures_from_edge_to_edge_in_cycles_or_time() {
    let mut window = Window::with_trace(WORDS);
    let nudge = vec2(4.0, 0.0);
    window.drag(
        PointerButton::Primary,
        [window.point("SysTick", 30_000) + nudge, window.point("SysTick", 10_000) - nudge],
    );
    assert_eq!(window.view().range, Some(Span::new(Cycles(10_000), Cycles(30_000))));
    assert!(window.shows("20,000 cy"));

    window.harness.get_by_role_and_label(Role::TextInput, "Clock").click();
    window.settle();
    window.type_text("80 MHz");
    window.press(Key::Enter);
    assert!(window.shows("250.0 µs · 20,000 cy"));
    window.click("Cycles");
    assert!(!window.shows("250.0 µs"));
}

#[test]
fn markers_come_and_go() {
    let mut window = Window::with_trace(WORDS);
    for cycles in [10_000, 20_000] {
        window.harness.hover_at(window.point("SysTick", cycles));
        window.press(Key::M);
    }
    assert!(window.shows("M2  20,000 cy") && window.shows("+10,000 cy"));
    window.press(Key::M);
    assert_eq!(window.view().notes.len(), 1);
    window.click("Remove M1");
    assert!(window.view().notes.is_empty());
}

#[test]
fn tracks_can_be_filtered_hidden_pinned_and_reordered() {
    let mut window = Window::with_trace(WORDS);
    window.press(Key::Slash);
    window.type_text("sys");
    assert!(window.shows("SysTick track") && !window.shows("IRQ 6 track"));
    window.press(Key::Escape);

    window.drag(PointerButton::Primary, [window.header("IRQ 6"), window.header("SysTick")]);
    assert!(window.top_of("IRQ 6") < window.top_of("SysTick"));
    window.choose_from_menu("Thread mode", "Pin to the top");
    assert!(window.top_of("Thread mode") < window.top_of("IRQ 6"));
    window.choose_from_menu("SysTick", "Hide");
    assert!(!window.shows("SysTick track"));
    window.click("Show 1 hidden");
    assert!(window.shows("SysTick track"));
}

#[test]
fn the_badge_gives_its_reasons_and_leads_to_the_gap() {
    let mut window = Window::with_trace(WORDS);
    window.click("⚠ Partial confidence");
    assert!(window.shows("trace FIFO overflowed") && window.shows("Trace fewer sources at once"));
    window.harness.get_by_label_contains("32,510 cy · overflow").click();
    window.settle();
    assert!(window.shows("Gap: overflow"));
    assert_eq!(window.view().viewport.visible().start, Cycles(30_765));
}

#[test]
fn the_help_lists_the_keys() {
    let mut window = Window::empty();
    window.press(Key::Questionmark);
    assert!(window.shows("Add or remove a marker"));
    window.press(Key::Escape);
    assert!(!window.shows("Add or remove a marker"));
}
