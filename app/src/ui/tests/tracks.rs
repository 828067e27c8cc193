use eframe::egui::vec2;

use super::*;

impl Window {
    /// Two values, and no task.
    fn with_values() -> Self {
        Self::with_trace("T10@100 U7@200 T255@1000 U9@1500 T30@2000")
    }

    fn tops_of(&self, track: &str) -> Vec<f32> {
        self.harness
            .query_all_by_label_contains(track)
            .filter(|node| is_track(node))
            .map(|node| node.rect().top())
            .collect()
    }
}

fn is_track(node: &egui_kittest::Node<'_>) -> bool {
    use egui_kittest::kittest::NodeT;
    node.accesskit_node().label().is_some_and(|label| label.ends_with(" track"))
}

#[test]
fn a_lock_moves_hides_and_collapses_with_its_task() {
    let mut window = Window::with_recording();
    window.press(Key::T);
    let lock = "setpoint in control track";
    window.drag(PointerButton::Primary, [window.header("control"), window.header("uart_rx")]);
    assert!(window.top_of("tick") < window.top_of("control"));
    assert_eq!(window.rect(lock).top(), window.rect("control track").bottom());

    window.click("Collapse control");
    assert!(!window.shows(lock));
    window.press_with(Modifiers::COMMAND, Key::Z);
    assert!(window.shows(lock));
    window.choose_from_menu("control", "Hide");
    assert!(!window.shows(lock));
}

#[test]
fn a_group_collapses_to_one_row_and_the_filter_takes_several_words() {
    let mut window = Window::with_recording();
    window.choose_from_menu("adc", "Collapse all interrupts");
    assert!(window.shows("interrupts track") && !window.shows("adc track"));
    window.press(Key::Slash);
    window.type_text("adc Telem");
    assert_eq!(window.tops_of("").len(), 3, "with the CPU's");
    assert!(window.shows("adc track") && window.shows("telemetry track"));
}

#[test]
fn values_alone_fill_the_window_and_are_tracks_like_any_other() {
    let mut window = Window::with_values();
    let [first, second] = ["Comparator 0", "Comparator 1"];
    let height = |window: &Window, name: &str| window.rect(&format!("{name} track")).height();
    assert!(height(&window, first) > 0.35 * window.rect("Timeline").height());

    window.drag(PointerButton::Primary, [window.header(second), window.header(first)]);
    assert!(window.top_of(second) < window.top_of(first));
    let (before, edge) =
        (height(&window, second), window.rect(&format!("Height of {second}")).center());
    window.drag(PointerButton::Primary, [edge, edge - vec2(0.0, 40.0)]);
    assert!((before - 40.0 - height(&window, second)).abs() < 4.0);

    window.choose_from_menu(first, "Show in hex");
    window.harness.hover_at(window.point(first, 1000));
    window.settle();
    assert!(window.shows("0x000000ff"));

    window.drag(PointerButton::Secondary, [window.header(first); 2]);
    window.click_containing("Overlay on");
    window.harness.get_by_role_and_label(Role::Button, second).click();
    window.settle();
    assert_eq!(window.tops_of("Comparator").len(), 1);
}
