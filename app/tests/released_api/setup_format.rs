//! `Setup` is also the file format. A reader skips the fields that it does not know, so renaming
//! one loses its value without an error.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use swoscope_capture::{Accesses, FirmwareMatch, Setup};
use swoscope_decoder::firmware::{MarkKind, RticVersion, TaskKind, ValueKind};
use swoscope_decoder::{Address, Framing, Prescaler, TransportLoss};

/// Every field of 0.1.0, in the order that it wrote them, and none at its default.
const RELEASED: &str = r#"(
    source: Some("probe"),
    simulated: true,
    started_unix_ms: Some(1798000000000),
    chip: Some("STM32F411"),
    clock: Some(100000000),
    baud: Some(2000000),
    priorities: {15: 2},
    decoding: (
        framing: Some(Formatted), stream: Some(1), prescaler: By16, sync_period: Some(16777216),
        etm_stream: Some(2), is_rtt: true
    ),
    names: (
        rtic: Some(V2),
        tasks: [(
            name: "planner", kind: software, priority: Some(1), interrupt: Some("SPI1"),
            exception: Some(51), location: Some((file: "main.rs", line: 7)), shared: ["setpoint"],
            condition: Some("unix")
        )],
        dispatchers: [(interrupt: "SPI2", exception: Some(52), priority: Some(4))],
        monotonics: [(name: "Mono", interrupt: Some("TIM5"), exception: Some(66), priority: Some(5))],
        resources: [(name: "setpoint", ceiling: Some(3), used_by_idle: true)],
        interrupts: {34: "ADC"},
        marks: {2: (kind: lock, name: "setpoint")},
        scope: Some((enter: 2, exit: 3)),
        code: [(start: 256, end: 512)],
        places: (texts: ["ramp", "ramp.rs"], rows: [(256, 1, 2, 9)]),
        variables: [(name: "MODE", address: 1024, size: 1, kind: Enum({5: "Run"}))],
        notes: ["names"]
    ),
    image: Some(77),
    firmware: match,
    instruments: (
        watches: [(
            variable: (name: "SPEED", address: 1028, size: 4, kind: Signed), accesses: Both,
            with_pc: true
        )],
        sample_interval: Some(4096)
    ),
    comparators: {1: (
        variable: (name: "GAIN", address: 1032, size: 4, kind: Float), accesses: Reads, with_pc: true
    )},
    triggers: ["fault"],
    has_rtt: true,
    has_etm: true,
    function: Some((name: "ramp", start: 256, stops: [300])),
    notes: ["imported"]
)"#;

/// Its names and values, with the colon that follows a name.
fn words(ron: &str) -> Vec<String> {
    let spaced = ron.replace(':', ": ");
    let words = spaced.split(|c: char| c.is_whitespace() || "()[]{},".contains(c));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

#[test]
fn every_released_field_is_read_and_written_back_under_its_name() {
    let setup: Setup = ron::from_str(RELEASED).unwrap();
    let written = ron::to_string(&setup).unwrap();
    // New fields may come between them.
    let mut rest = words(&written).into_iter();
    for word in words(RELEASED) {
        assert!(rest.any(|found| found == word), "{word} is missing from {written}");
    }

    let place = setup.names.places.place(Address(256)).unwrap();
    assert_eq!(place.function, "ramp");
    assert_eq!(place.location.unwrap().to_string(), "ramp.rs:9");
}

#[test]
fn missing_fields_have_defaults_and_unknown_ones_are_skipped() {
    let newer = "(cores: [(id: 1)], decoding: (protocol: Other), names: (threads: {}))";
    assert_eq!(ron::from_str::<Setup>(newer).unwrap(), Setup::default());
}

#[track_caller]
fn assert_spelled<T: Serialize + DeserializeOwned + PartialEq + Debug>(variants: &[T], ron: &str) {
    assert_eq!(ron::to_string(variants).unwrap(), ron);
    assert_eq!(ron::from_str::<Vec<T>>(ron).unwrap(), variants);
}

#[test]
fn variants_keep_their_spelling() {
    assert_spelled(&[Framing::Plain, Framing::Formatted], "[Plain,Formatted]");
    assert_spelled(
        &[Prescaler::By1, Prescaler::By4, Prescaler::By16, Prescaler::By64],
        "[By1,By4,By16,By64]",
    );
    assert_spelled(&[RticVersion::V1, RticVersion::V2], "[V1,V2]");
    assert_spelled(&[TaskKind::Hardware, TaskKind::Software], "[hardware,software]");
    assert_spelled(
        &[MarkKind::Task, MarkKind::Ready, MarkKind::Span, MarkKind::Lock],
        "[task,ready,span,lock]",
    );
    assert_spelled(
        &[ValueKind::Unsigned, ValueKind::Signed, ValueKind::Float, ValueKind::Bool],
        "[Unsigned,Signed,Float,Bool]",
    );
    assert_spelled(&[Accesses::Writes, Accesses::Reads, Accesses::Both], "[Writes,Reads,Both]");
    assert_spelled(
        &[FirmwareMatch::Unknown, FirmwareMatch::Match, FirmwareMatch::Mismatch],
        "[unknown,match,mismatch]",
    );
    assert_spelled(
        &[
            TransportLoss::BufferFull,
            TransportLoss::MissedRead,
            TransportLoss::Disconnected,
            TransportLoss::ClockChange,
            TransportLoss::TargetReset,
            TransportLoss::Reconfigured,
            TransportLoss::DamagedFile,
            TransportLoss::TimerWrap,
        ],
        "[BufferFull,MissedRead,Disconnected,ClockChange,TargetReset,Reconfigured,DamagedFile,TimerWrap]",
    );
}
