use super::*;
use crate::model::Span;
use crate::session::Notebook;
use crate::ui::scene::{Command, SourceMessage};

const TEXT: &str = "late again, <b>see</b> \"µs\" \\ here";

impl Window {
    /// A note on a range, a selection, a view, a hidden track, and a budget.
    fn annotated() -> Self {
        let mut window = Self::with_trace(WORDS);
        window.choose_from_menu("Thread mode", "Hide");
        window.open_tab("Checks", "Budgets");
        window.click("Add a budget");
        window.type_into("Limit", "2100cy");
        window.drag(PointerButton::Primary, [window.point("SysTick", 21_000); 2]);
        window.go_to("17000-25000");
        window.press(Key::N);
        window.type_text(TEXT);
        window.press(Key::Enter);
        window
    }

    fn notebook(&self) -> Notebook {
        let mut notebook = self.view().notebook(self.shown().trace().timeline());
        notebook.set_budgets(&self.harness.state().budgets.budgets);
        notebook
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

#[test]
fn a_file_comes_back_as_it_was_left_and_is_not_changed() {
    let window = Window::annotated();
    let left = window.notebook();
    assert_eq!(left.notes[0].text, TEXT);
    assert!(left.selection.is_some() && left.view.is_some() && left.budgets.contains("2100cy"));

    let mut window = window.restart();
    window.drop_file(window.path("motor.bin"));
    assert_eq!(window.notebook(), left);
    assert!(!window.shows("Thread mode track") && window.shows("Broken budget"));
    assert_eq!(std::fs::read(window.path("motor.bin")).unwrap(), itm(WORDS));
}

#[test]
fn another_trace_of_the_same_name_gets_none_of_it() {
    let mut window = Window::annotated().restart();
    window.drop_file(window.file("motor.bin", &itm("=0@100 >15@20000 <15@21000 =0@40000")));
    assert_eq!(window.view().notes, []);
}

#[test]
fn save_as_takes_it_to_another_computer_even_without_a_file_dialog() {
    let mut window = Window::annotated();
    let (left, copy) = (window.notebook(), window.path("copy.swo"));
    window.send(Command::SaveAs);
    window.wait_until(|window| window.shows("type the path"));
    window.press_with(Modifiers::COMMAND, Key::A);
    window.type_text(copy.to_str().unwrap());
    window.press(Key::Enter);
    window.wait_until(|window| window.shows("Saved as"));

    let mut other = Window::empty();
    other.drop_file(copy);
    assert_eq!(other.notebook(), left);
}

#[test]
fn a_saved_range_has_its_notes_and_the_news_goes_without_moving_anything() {
    let mut window = Window::annotated();
    let (part, layout) = (window.path("part.swo"), window.rect("Timeline"));
    let range = Span::new(Cycles(19_000), Cycles(24_000));
    window.send(SourceMessage::SaveRange(range, part.clone()));
    window.wait_until(|window| window.shows("Saved as"));
    assert_eq!(window.rect("Timeline"), layout);
    window.wait_until(|window| !window.shows("Saved as"));

    let mut other = Window::empty();
    other.drop_file(part);
    assert_eq!(other.view().notes, window.view().notes);
    assert_eq!(other.shown().trace().statistics().range, range);
}

#[test]
fn typing_a_note_is_undone_in_one_step_and_redone() {
    let mut window = Window::annotated();
    let text = |window: &Window| window.view().notes.first().map(|note| note.text.clone());
    window.press_with(Modifiers::COMMAND, Key::Z);
    assert_eq!(text(&window).as_deref(), Some(""));
    window.press_with(Modifiers::COMMAND, Key::Z);
    assert_eq!(text(&window), None);
    window.press_with(Modifiers::COMMAND, Key::Y);
    window.press_with(Modifiers::COMMAND, Key::Y);
    assert_eq!(text(&window).as_deref(), Some(TEXT));
}

#[test]
fn a_note_goes_to_the_new_marker_and_ctrl_w_in_it_closes_nothing() {
    let mut window = Window::annotated();
    window.harness.hover_at(window.point("SysTick", 20_000));
    window.press(Key::M);
    window.press(Key::N);
    window.type_text("keep these words");
    window.press_with(Modifiers::COMMAND | Modifiers::CTRL, Key::W);
    let texts: Vec<_> = window.view().notes.iter().map(|note| note.text.trim()).collect();
    assert_eq!(texts, [TEXT, "keep these"]);
}

#[test]
fn a_board_gets_its_watches_and_tracks_back_on_the_next_day() {
    let mut window = Window::connected();
    window.open_tab("Data", "Watches");
    window.click_part("Watch ODOMETER");
    window.choose_from_menu("adc", "Hide");
    window.wait_until(|window| window.shows("Stop watching"));
    window.press(Key::M);

    let mut window = window.restart();
    window.send(SourceMessage::Connect(crate::ui::scene::SourceChoice::Simulated(Workload::Demo)));
    window.wait_until(|window| {
        window.shows("control track") && window.shown().trace().setup.instruments.watches.len() == 1
    });
    assert!(!window.shows("adc track"));
    assert_eq!(window.view().notes, [], "a marker is of one capture's clock");
}
