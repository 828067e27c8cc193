//! The ways in for `fuzz/`, to parsers that are otherwise private.

use swoscope_capture::{Capture, Input, Overrides, SimulatedBoard};

use crate::analysis::Quality;
use crate::analysis::budgets::Budgets;
use crate::analysis::triggers::Condition;
use crate::export::{self, Export, Format};
use crate::trace::Trace;
use crate::{units, watch_spec};

/// Opens `bytes` as a trace, and exports it in every format.
pub fn file(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    std::fs::write(&file, bytes).expect("it has room");
    let mut exports = [Format::Ndjson, Format::Csv, Format::Perfetto, Format::Vcd]
        .map(|format| Export::new(format, || Ok(std::io::sink())).expect("it has room"));
    let mut trace = Trace::default();
    for update in Capture::open(Input::File(file.path().into()), Overrides::default()) {
        let (written, _) = export::feed(&mut trace, update, &mut exports);
        assert!(written.iter().all(Result::is_ok), "{written:?}");
    }
    assert!(trace.is_finished);
    Quality::of(&trace);
}

/// Reads `text` as everything that can be typed. What is saved has to read back.
pub fn typed(text: &str) {
    if let Ok(budgets) = Budgets::parse(text) {
        assert!(Budgets::parse(&budgets.to_ron()).is_ok(), "{}", budgets.to_ron());
    }
    if let Ok(condition) = text.parse::<Condition>() {
        assert!(condition.to_string().parse::<Condition>().is_ok(), "{condition}");
    }
    static NAMES: std::sync::OnceLock<swoscope_decoder::firmware::Names> =
        std::sync::OnceLock::new();
    let _ = watch_spec::parse(text, NAMES.get_or_init(|| SimulatedBoard::new(1).names()));
    let _ = (units::parse_baud(text), units::parse_clock(text), units::parse_priority(text));
    let _ = (units::parse_rolling(text), units::parse_share(text), units::parse_time(text));
}
