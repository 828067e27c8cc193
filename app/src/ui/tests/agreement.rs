//! The window says what the command line says of the same trace.

use swoscope_capture::Overrides;
use swoscope_decoder::Hz;

use super::*;
use crate::dev::testing::aliased_samples;
use crate::model::Span;
use crate::ui::scene::ViewMessage;

/// The third tick takes 2,500 cycles, and the others 2,000.
const SLOW_TICK: &str = "budget:SysTick.max_execution=2200us";

fn open(bytes: &[u8], trigger: &str, clock: Option<Hz>) -> Window {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("motor.bin");
    std::fs::write(&path, bytes).unwrap();
    let mut overrides = Overrides::default();
    overrides.clock = clock;
    overrides.triggers = Some(vec![trigger.into()]);
    let origin = Some(TraceOrigin::Saved(Input::File(path)));
    let mut window = Window::start(folder, Launch { origin, overrides, ..Launch::default() });
    window.wait_until_loaded();
    window
}

fn hits(window: &Window) -> Vec<u64> {
    let trace = window.harness.state().session().unwrap().trace();
    trace.triggers().hits.iter().map(|hit| hit.at.0).collect()
}

#[test]
fn a_budget_trigger_in_seconds_uses_the_clock_that_was_given() {
    assert_eq!(hits(&open(&itm(WORDS), SLOW_TICK, Some(Hz(1_000_000)))), [30_000]);
}

#[test]
fn typing_a_clock_judges_a_budget_trigger_anew() {
    let mut window = open(&itm(WORDS), SLOW_TICK, None);
    assert_eq!(hits(&window), [0; 0]);
    window.harness.get_by_role_and_label(Role::TextInput, "Clock").click();
    window.settle();
    window.type_text("1 MHz");
    window.press(Key::Enter);
    window.wait_until_loaded();
    assert_eq!(hits(&window), [30_000]);
}

#[test]
fn the_badge_and_the_profile_give_the_reasons_of_a_report() {
    const ALIASING: &str = "Sampling every 16384 cycles locks on to the 65536-cycle period";
    let mut window = open(&aliased_samples(), "value:SPEED>1", None);
    window.harness.get_by_label_contains("✓ High").click();
    window.settle();
    assert!(window.shows(ALIASING) && window.shows("The trigger value:SPEED>1 cannot fire"));

    window.press(Key::Escape);
    assert!(!window.shows(ALIASING));
    window.open_tab("Code", "Profile");
    assert!(window.shows(ALIASING));
}

#[test]
fn a_range_with_a_break_has_one_load_in_the_inspector_and_in_the_statistics() {
    let mut window = Window::with_trace(
        "=0@100 @200 @300 >15@10000 <15@12000 =0@12010 @13000 @14000 junk =0@16000 @17000 @40000",
    );
    window.send(ViewMessage::Measure(Some(Span::new(Cycles(10_000), Cycles(20_000)))));
    window.wait_until(|window| window.shows("Share of the range, breaks aside"));
    window.settle();
    assert!(window.shows("Load, breaks aside") && window.shows("unobserved: at least"));
    let load = "20.00% to 40.00%";
    assert_eq!(window.harness.query_all_by_label(load).count(), 2);
}

#[test]
fn what_was_not_seen_is_not_shown_as_zero_or_blamed_on_a_missing_mark() {
    let mut window =
        Window::with_trace("=0@100 @200 @300 >15@10000 >22@11000 overflow =0@16000 @40000");
    window.open_tab("Timing", "Preemptions");
    assert!(window.shows("1× · unknown"));

    window.open_tab("Timing", "Statistics");
    window.click("Latency");
    assert!(window.shows("no ready mark"));
    window.send(ViewMessage::Measure(Some(Span::new(Cycles(20_000), Cycles(30_000)))));
    window.wait_until(|window| window.shows("no run starts here"));
    assert!(!window.shows("no ready mark"));
}
