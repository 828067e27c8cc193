use super::*;
use crate::model::Span;
use eframe::egui::Popup;

impl Window {
    pub(super) fn command(&mut self, words: &str) {
        self.press_with_ctrl(Key::K);
        self.type_text(words);
        self.press(Key::Enter);
    }

    fn press_with_ctrl(&mut self, key: Key) {
        self.harness.key_press_modifiers(Modifiers::COMMAND, key);
        self.settle();
    }

    fn selected(&self) -> Option<(u64, u64)> {
        self.view().selected_span().map(|span| (span.start.0, span.end.0))
    }
}

#[test]
fn the_palette_and_the_keys_reach_every_tab() {
    let mut window = Window::with_trace(WORDS);
    window.press_with_ctrl(Key::K);
    window.type_text("tab: p");
    window.press(Key::ArrowDown);
    window.press(Key::Enter);
    assert_eq!(window.harness.state().tabs.current_title(), "CPU load");
    assert!(!window.shows("Tab: Plots"), "it has closed");
    for _ in 0..3 {
        window.press_with_ctrl(Key::PageUp);
    }
    assert_eq!(window.harness.state().tabs.current_title(), "Compare", "it passes those of ETM");
    window.press_with_ctrl(Key::PageDown);
    assert_eq!(window.harness.state().tabs.current_title(), "Statistics");
}

#[test]
fn tab_starts_at_connect_and_the_palette_connects() {
    let mut window = Window::empty();
    window.press(Key::Tab);
    assert!(window.harness.get_by_role_and_label(Role::Button, "Connect").is_focused());
    window.command("connect simulated");
    window.wait_until(|window| window.shows("control track"));
}

#[test]
fn keys_change_track_measure_and_hide() {
    let mut window = Window::with_trace(WORDS);
    window.press(Key::ArrowDown);
    assert_eq!(window.selected(), Some((20_000, 22_000)), "the top track's, in the middle");
    window.press(Key::Period);
    window.press(Key::R);
    window.press(Key::ArrowDown);
    window.press(Key::ArrowDown);
    assert_eq!(window.selected(), Some((17_000, 25_000)), "there is no track with runs below");
    window.press(Key::R);
    assert_eq!(window.view().range, Some(Span::new(Cycles(17_000), Cycles(32_500))));
    window.press(Key::P);
    assert!(window.rect("IRQ 6 track").top() < window.rect("SysTick track").top());
    window.press(Key::H);
    assert!(!window.shows("IRQ 6 track"));
    window.command("show all");
    assert!(window.shows("IRQ 6 track"));
}

#[test]
fn a_list_is_one_stop_whose_keys_go_through_all_of_it() {
    let mut window = Window::with_trace(WORDS);
    window.command("tab events");
    window.wait_until(|window| window.shows("| enter |"));
    window.harness.get_by_role(Role::List).focus();
    window.settle();
    window.press(Key::ArrowDown);
    assert_eq!(window.selected(), Some((10_000, 12_000)));
    window.press_with_ctrl(Key::End);
    assert!(window.shows("gap | overflow") && !window.shows("10,000 cy | SysTick"));
    for _ in 0..3 {
        window.press(Key::ArrowUp);
    }
    assert_eq!(window.selected(), Some((30_000, 32_500)));
    window.press(Key::Escape);
    assert!(window.selected().is_some(), "the first Esc only leaves the list");
}

#[test]
fn what_gets_the_focus_is_scrolled_into_sight() {
    let runs = (16..46u64)
        .map(|irq| format!(">{irq}@{} <{irq}@{} =0@{} ", irq * 100, irq * 101, irq * 101 + 5));
    let mut window = Window::with_trace(&String::from_iter(runs));
    assert!(!window.shows("max of IRQ 25"));
    window.harness.get_by_label_contains("min of IRQ 0").focus();
    for _ in 0..52 {
        window.press(Key::Tab);
    }
    assert!(window.shows("max of IRQ 25"));
}

#[test]
fn tab_leads_into_the_panel_and_a_choice_closes_its_menu() {
    let mut window = Window::with_trace(WORDS);
    window.command("tab budgets");
    for key in [Key::Tab, Key::Tab, Key::Enter] {
        window.press(key);
    }
    window.type_text("2400cy");
    window.wait_until(|window| window.shows("1 violation"));
    window.harness.get_by_label("Budget's task").focus();
    window.settle();
    for key in [Key::Enter, Key::Tab, Key::Tab, Key::Enter] {
        window.press(key);
    }
    assert_eq!(window.harness.state().budgets.budgets.list[0].task, "IRQ 6");
    assert!(!Popup::is_any_open(&window.harness.ctx));
    assert!(window.harness.get_by_label("Budget's task").is_focused());
    window.command("longest execution systick");
    assert_eq!(window.selected(), Some((30_000, 32_500)));
}

#[test]
fn a_value_trigger_sets_its_watch_and_says_when_that_is_gone() {
    let mut window = Window::connected();
    window.command("tab triggers");
    window.harness.get_by_role_and_label(Role::TextInput, "Value").focus();
    window.settle();
    window.type_text("SPEED > 0");
    window.press(Key::Enter);
    window.wait_until(|window| window.shows("SPEED became"));
    window.command("tab watches");
    window.harness.get_by_label("Stop watching").click();
    window.command("tab triggers");
    window.wait_until(|window| window.shows("is no longer watched"));
}

#[test]
fn letting_go_of_ctrl_first_begins_no_pan() {
    let mut window = Window::with_trace(WORDS);
    window.press(Key::W);
    let before = window.view().viewport;
    let key = |pressed, modifiers| Event::Key {
        key: Key::A,
        physical_key: None,
        pressed,
        repeat: false,
        modifiers,
    };
    window.harness.event(key(true, Modifiers::COMMAND));
    window.settle();
    assert_eq!(window.view().viewport, before);
    window.harness.event(key(false, Modifiers::NONE));
    window.harness.event(key(true, Modifiers::NONE));
    window.settle();
    assert!(window.view().viewport.position(before.time(0.5)) > 0.7, "held, it goes on");
}

#[test]
fn a_submenu_opens_by_key_and_its_choice_closes_all() {
    let mut window = Window::empty();
    for label in ["File", "Most memory", "500 MB"] {
        window.harness.get_by_label_contains(label).focus();
        window.settle();
        window.press(Key::Enter);
    }
    assert_eq!(window.harness.state().settings.memory_bytes, 500_000_000);
    assert!(
        !window.shows("Most memory") && window.harness.get_by_label_contains("File").is_focused()
    );
}
