//! The window says what the command line says of the same trace.

use swoscope_capture::Overrides;
use swoscope_decoder::Hz;

use super::*;
use crate::dev::testing::aliased_samples;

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
    window.click("Profile");
    assert!(window.shows(ALIASING));
}
