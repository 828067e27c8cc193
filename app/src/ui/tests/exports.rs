use super::*;
use crate::export::Format;
use crate::model::Span;
use crate::ui::scene::ExportMessage;
use crate::ui::scene::ViewMessage;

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
