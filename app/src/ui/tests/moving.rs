use swoscope_decoder::firmware::Location;

use super::*;
use crate::model::Span;

fn span(start: u64, end: u64) -> Span {
    Span::new(Cycles(start), Cycles(end))
}

impl Window {
    pub(super) fn go_to(&mut self, place: &str) {
        self.press(Key::G);
        self.type_text(place);
        self.press(Key::Enter);
        self.settle();
    }
}

#[test]
fn a_typed_range_is_gone_to_and_back_and_forward_retrace_the_way() {
    let mut window = Window::with_trace(WORDS);
    let visible = |window: &Window| window.view().viewport.visible();
    let whole = visible(&window);
    window.go_to("17,000 cy to 25,000 cy");
    let near = visible(&window);
    assert_eq!(window.view().range, Some(span(17_000, 25_000)));
    assert!(near.contains(Cycles(17_000)) && near.len().0 < 20_000);

    window.press_with(Modifiers::ALT, Key::ArrowLeft);
    window.settle();
    assert_eq!(visible(&window), whole);
    window.press_with(Modifiers::ALT, Key::ArrowRight);
    window.settle();
    assert_eq!(visible(&window), near);

    window.press(Key::G);
    window.type_text("900000cy");
    assert!(window.shows("The trace runs from"));
}

#[test]
fn an_edge_of_the_range_is_dragged() {
    let mut window = Window::with_trace(WORDS);
    let [a, b, c] = [10_000, 20_000, 30_000].map(|cycles| window.point("SysTick", cycles));
    window.drag(PointerButton::Primary, [a, b]);
    window.drag(PointerButton::Primary, [b, c]);
    assert_eq!(window.view().range, Some(span(10_000, 30_000)));
}

#[test]
fn the_timeline_is_taller_than_the_tabs_and_both_panels_collapse() {
    let mut window = Window::with_trace(WORDS);
    let usual = window.rect("Timeline");
    assert!(usual.height() > 720.0 - usual.bottom());
    window.press(Key::T);
    window.press(Key::I);
    let large = window.rect("Timeline");
    assert!(large.height() > usual.height() + 100.0 && large.width() > usual.width() + 200.0);
}

#[test]
fn a_source_line_opens_its_file() {
    let mut window = Window::with_trace(WORDS);
    let text: String = (1..200).map(|line| format!("statement_{line}();\n")).collect();
    let file = window.file("main.c", text.as_bytes()).to_str().unwrap().into();
    window.send(Message::ShowSource(Location { file, line: 120 }));
    window.settle();
    assert!(window.shows("120 | statement_120();") && window.shows("Open in the editor"));
}

#[test]
fn it_opens_on_the_range_that_the_command_line_names() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("motor.bin");
    std::fs::write(&path, itm(WORDS)).unwrap();
    let origin = Some(TraceOrigin::Saved(Input::File(path)));
    let mut window = Window::start(
        folder,
        Launch { origin, range: span(17_000, 25_000).into(), ..Default::default() },
    );
    window.wait_until_loaded();
    window.settle();
    assert_eq!(window.view().range, Some(span(17_000, 25_000)));
    assert!(window.view().viewport.visible().len().0 < 10_000);
}
