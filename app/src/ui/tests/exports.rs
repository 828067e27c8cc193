use super::*;
use crate::export::Format;
use crate::model::Span;
use crate::ui::scene::{Command, ExportMessage, ViewMessage};

#[test]
fn the_measured_range_is_exported_and_never_over_the_trace() {
    let mut window = Window::with_trace(WORDS);
    let [csv, trace] = ["out.csv", "motor.bin"].map(|name| window.folder.path().join(name));
    let range = Span::new(Cycles(16_000), Cycles(26_000));
    window.send(ViewMessage::Measure(Some(range)));
    window.send(ExportMessage::Write(Format::Csv, csv.clone()));
    window.wait_until(|window| window.shows("Saved as"));
    assert_eq!(std::fs::read_to_string(csv).unwrap().matches(",measured,").count(), 2);
    window.send(ExportMessage::Write(Format::Csv, trace));
    window.wait_until(|window| window.shows("That is the trace itself"));
}

#[test]
fn raw_bytes_of_a_range_are_refused_before_a_name_is_asked_for() {
    let mut window = Window::with_trace(WORDS);
    window.go_to("17000-25000");
    window.send(Command::Export(Format::Raw));
    window.settle();
    assert!(
        window.shows("Save the measured range as a recording") && !window.shows("type the path")
    );
}
