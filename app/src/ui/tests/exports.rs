use super::*;
use crate::export::Format;
use crate::model::Span;
use crate::ui::exports::ExportMessage;
use crate::ui::view::ViewMessage;

#[test]
fn the_measured_range_is_exported_and_never_over_the_trace() {
    let mut window = Window::with_trace(WORDS);
    let (ctx, [csv, trace]) = (
        window.harness.ctx.clone(),
        ["out.csv", "motor.bin"].map(|name| window.folder.path().join(name)),
    );
    let range = Span::new(Cycles(16_000), Cycles(26_000));
    window.harness.state_mut().apply(&ctx, ViewMessage::Measure(Some(range)).into());
    window.harness.state_mut().apply(&ctx, ExportMessage::Write(Format::Csv, csv.clone()).into());
    window.wait_until(|window| window.shows("Saved as"));
    assert_eq!(std::fs::read_to_string(csv).unwrap().matches(",measured,").count(), 2);
    window.harness.state_mut().apply(&ctx, ExportMessage::Write(Format::Csv, trace).into());
    window.wait_until(|window| window.shows("That is the trace itself"));
}
