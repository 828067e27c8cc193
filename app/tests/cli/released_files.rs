//! What a release wrote opens whole. `tests/fixtures/README.md` says how each file was made.
//!
//! These assert what the files prove. Bounds, wording and the set of keys are free to improve.

use serde_json::json;

use super::*;

pub(crate) fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/v0.1.0/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn read(name: &str) -> Vec<u8> {
    std::fs::read(fixture(name)).unwrap()
}

fn report(file: &[u8]) -> Value {
    swoscope_with_input(&["report", "-", "--json"], file).json()
}

fn export(file: &[u8], format: &str) -> Outcome {
    let outcome = swoscope_with_input(&["export", "-", "--format", format], file);
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    outcome
}

fn log_lines(file: &[u8]) -> Vec<String> {
    let csv = export(file, "csv");
    let mut rows = csv.text().lines().map(|row| row.split(',').collect::<Vec<_>>());
    let column = rows.next().unwrap().iter().position(|&name| name == "value").unwrap();
    rows.filter(|row| row[0] == "log").map(|row| row[column].trim_matches('"').into()).collect()
}

/// What the server logs during these ticks.
fn tick_lines(ticks: std::ops::Range<u32>) -> Vec<String> {
    ticks.filter(|tick| tick % 10 == 0).map(|tick| format!("tick {tick}")).collect()
}

fn has_reason(report: &Value, text: &str) -> bool {
    report["quality"]["reasons"].to_string().contains(text)
}

fn is_cut_short(report: &Value) -> bool {
    has_reason(report, "was not closed")
}

/// `found` may have keys that `expected` lacks, at any depth.
#[track_caller]
fn assert_includes(found: &Value, expected: &Value) {
    match (found, expected) {
        (Value::Object(fields), Value::Object(expected)) => {
            for (key, expected) in expected {
                assert!(fields.contains_key(key), "no {key} in {found}");
                assert_includes(&fields[key], expected);
            }
        }
        (Value::Array(items), Value::Array(expected)) if items.len() == expected.len() => {
            for (item, expected) in items.iter().zip(expected) {
                assert_includes(item, expected);
            }
        }
        _ => assert_eq!(found, expected),
    }
}

/// Each task's name, priority, measured runs, and shortest and longest execution in cycles.
#[track_caller]
fn assert_tasks(report: &Value, expected: &[(&str, Option<u16>, u64, u64, u64)]) {
    for &(name, priority, runs, min, max) in expected {
        assert_includes(
            task_where(report, "name", name),
            &json!({"priority": priority, "runs": runs, "execution_cycles": {"min": min, "max": max}}),
        );
    }
}

#[test]
fn every_trace_byte_is_read() {
    for (name, len) in [
        ("watches.swo", 9395),
        ("samples.swo", 6066),
        ("rtt.swo", 9960),
        ("etm.swo", 7984),
        ("etm-only.swo", 372),
        ("tcp.swo", 2447),
        ("cut-off.swo", 13_394),
        ("rolling-joined.swo", 8181),
        ("rolling-killed.swo", 1257),
    ] {
        assert_eq!(export(&read(name), "raw").stdout.len(), len, "{name}");
    }
}

#[test]
fn swo_has_its_tasks_locks_watches_trigger_and_log() {
    let file = read("watches.swo");
    let report = report(&file);
    let expected = json!({
        "chip": "STM32F411", "clock_hz": 100_000_000, "simulated": true, "duration_cycles": 12_002_492,
        "regions": [
            {"name": "setpoint", "kind": "lock", "task": "control", "priority": 3, "runs": 120},
            {"name": "setpoint", "kind": "lock", "task": "planner", "priority": 3, "runs": 12},
        ],
        "watches": [
            {"comparator": 0, "name": "SPEED", "writes": 119, "reads": 0, "writers": {"control": 119}},
            {"comparator": 1, "name": "ODOMETER", "writes": 12, "readers": {"planner": 12}},
        ],
        "triggers": [{"cycles": 143_595, "text": "SPEED became 2989"}],
        "quality": {"confidence": "high", "gap_count": 0},
    });
    assert_includes(&report, &expected);
    assert_tasks(
        &report,
        &[
            ("adc", Some(4), 120, 5310, 5950),
            ("control", Some(3), 120, 15_524, 18_155),
            ("tick", Some(2), 120, 2855, 8404),
            ("uart_rx", Some(2), 3, 4656, 5394),
            ("planner", Some(1), 12, 82_298, 86_404),
            ("telemetry", Some(1), 12, 17_882, 32_589),
        ],
    );
    assert_includes(
        task_where(&report, "name", "planner"),
        &json!({"kind": "software", "preemptions": 36, "latency_cycles": {"min": 4901, "max": 5126}}),
    );
    assert!(!is_cut_short(&report));
    assert_eq!(log_lines(&file), ["speed 3016 rpm"]);

    let events = export(&file, "ndjson");
    let last_access = events.text().lines().rfind(|line| line.contains(r#""type":"watch""#));
    assert_includes(
        &serde_json::from_str(last_access.unwrap()).unwrap(),
        &json!({"cycles": 11_983_345, "comparator": 1, "access": "write", "value": 843, "pc": 0x0800_07e0}),
    );
}

#[test]
fn samples_are_named_by_the_places_in_the_recording() {
    let expected = json!({
        "profile": [
            {"function": "(asleep)", "samples": 224},
            {"function": "control", "samples": 61},
            {"function": "planner", "samples": 35},
            {"function": "adc", "samples": 20},
            {"function": "tick", "samples": 15},
            {"function": "telemetry", "samples": 7},
            {"function": "uart_rx", "samples": 2},
        ],
        "quality": {"overflows": 39, "malformed_bytes": 0},
    });
    assert_includes(&report(&read("samples.swo")), &expected);
}

#[test]
fn rtt_has_its_tasks_locks_and_log() {
    let file = read("rtt.swo");
    let report = report(&file);
    let expected = json!({
        "clock_hz": 100_000_000, "simulated": true, "duration_cycles": 12_448_246,
        "regions": [{"task": "control", "runs": 125}, {"task": "planner", "runs": 12}],
        "quality": {"gap_count": 0, "malformed_bytes": 0},
    });
    assert_includes(&report, &expected);
    assert_tasks(
        &report,
        &[
            ("adc", Some(4), 125, 5310, 5900),
            ("control", Some(3), 125, 15_524, 18_155),
            ("tick", Some(2), 125, 2868, 8367),
            ("uart_rx", Some(2), 4, 4260, 5394),
            ("planner", Some(1), 12, 82_298, 86_404),
            ("telemetry", Some(1), 13, 17_882, 32_589),
        ],
    );
    assert_eq!(task_where(&report, "name", "control")["latency_cycles"]["max"], 3368);
    assert!(has_reason(&report, "over RTT"));
    assert_eq!(log_lines(&file), ["speed 3011 rpm", "speed 3016 rpm"]);
}

#[test]
fn etm_beside_itm_has_its_windows_its_handlers_and_what_the_flash_held() {
    let report = report(&read("etm.swo"));
    assert_includes(
        &report,
        &json!({"duration_cycles": 10_118_402, "quality": {"firmware": "mismatch", "gap_count": 0}}),
    );
    assert_tasks(
        &report,
        &[
            ("IRQ 18", Some(4), 101, 5331, 5821),
            ("IRQ 28", Some(3), 101, 15_566, 18_155),
            ("SysTick", Some(2), 102, 2868, 8367),
        ],
    );
    assert!(has_reason(&report, " 5 ETM windows"));
}

#[test]
fn etm_is_walked_through_the_elf_that_it_was_recorded_with() {
    let trace = fixture("etm-only.swo");
    let elf = fixture("clamp.elf");
    let expected = json!({
        "windows": {"total": 20, "used": 20, "instructions_traced": 60},
        "functions": [
            {"name": "reset", "entries": 0, "instructions": {"covered": 0, "total": 2}},
            {"name": "clamp", "entries": 20, "instructions": {"covered": 3, "total": 3}},
        ],
    });
    assert_includes(&swoscope(&["coverage", &trace, "--elf", &elf, "--json"]).json(), &expected);
}

#[test]
fn tcp_has_the_clock_and_priorities_that_were_given_and_its_overflow() {
    let file = read("tcp.swo");
    let report = report(&file);
    let expected = json!({
        "clock_hz": 16_000_000, "simulated": false, "duration_cycles": 99 * 16_000 + 210,
        "quality": {"overflows": 1, "gaps": [{"cause": "overflow", "end_cycles": 897_000}]},
    });
    assert_includes(&report, &expected);
    assert_tasks(&report, &[("IRQ 28", Some(3), 25, 50, 50), ("SysTick", Some(1), 99, 200, 210)]);
    assert_includes(
        task_where(&report, "name", "SysTick"),
        &json!({"unmeasured_runs": 1, "preemptions": 25}),
    );
    assert!(!is_cut_short(&report));
    assert_eq!(log_lines(&file), tick_lines(0..100));
}

#[test]
fn a_killed_recording_has_all_that_was_written_and_says_that_it_was_cut() {
    let report = report(&read("cut-off.swo"));
    assert_includes(&report, &json!({"duration_cycles": 19_750_744, "quality": {"gap_count": 0}}));
    assert_tasks(
        &report,
        &[("control", Some(3), 198, 15_524, 18_164), ("telemetry", Some(1), 19, 17_882, 32_589)],
    );
    assert_eq!(task_where(&report, "name", "telemetry")["unmeasured_runs"], 1, "it was running");
    assert!(is_cut_short(&report));
}

#[test]
fn a_rolling_recording_has_its_latest_parts_without_a_seam() {
    let file = read("rolling-joined.swo");
    let report = report(&file);
    assert_includes(&report, &json!({"clock_hz": 16_000_000, "quality": {"gap_count": 0}}));
    assert_tasks(&report, &[("IRQ 28", None, 82, 50, 50), ("SysTick", None, 329, 200, 210)]);
    assert!(!is_cut_short(&report));
    assert_eq!(log_lines(&file), tick_lines(171..500));
}

#[test]
fn the_parts_of_a_killed_rolling_recording_open_alone_and_concatenated() {
    let mut concatenated = Vec::new();
    for (name, ticks) in [
        ("rolling-killed.swo.000002.older", 100..200),
        ("rolling-killed.swo.000003.older", 200..300),
        ("rolling-killed.swo.000004.older", 300..400),
        ("rolling-killed.swo", 400..450),
    ] {
        let part = read(name);
        let report = report(&part);
        assert_eq!(report["clock_hz"], 16_000_000, "{name}");
        assert_eq!(task_where(&report, "name", "SysTick")["runs"], ticks.len(), "{name}");
        assert_eq!(log_lines(&part), tick_lines(ticks));
        concatenated.extend(part);
    }
    let report = report(&concatenated);
    assert_includes(
        task_where(&report, "name", "SysTick"),
        &json!({"runs": 350, "period_cycles": {"min": 16_000, "max": 16_000}}),
    );
    assert_eq!(report["quality"]["gap_count"], 0);
    assert!(is_cut_short(&report));
    assert_eq!(log_lines(&concatenated), tick_lines(100..450));
}

#[test]
fn the_list_has_each_recordings_source() {
    let listing = swoscope(&["list", &fixture("")]);
    for (name, source) in [("tcp.swo", "127.0.0.1:45141"), ("rtt.swo", "Simulated NUCLEO-F411RE")] {
        let row = listing.text().lines().find(|row| row.contains(name)).unwrap();
        assert!(row.contains(source), "{row}");
    }
}

#[test]
fn every_budget_of_a_saved_file_is_judged() {
    let trace = fixture("watches.swo");
    let budgets = fixture("../budgets-v1.ron");
    let expected = json!({
        "verdict": "held",
        "budgets": [
            {"task": "control", "key": "max_execution", "limit": "250us", "worst_cycles": 18_155},
            {"task": "control", "key": "max_latency", "limit": "40 µs", "worst_cycles": 3368},
            {"task": "control", "key": "max_period", "limit": "1.5ms", "worst_cycles": 100_362},
            {"task": "control", "key": "min_runs", "limit": "100"},
            {"task": "adc", "key": "min_period", "limit": "900us", "worst_cycles": 100_000},
            {"task": "adc", "key": "max_jitter", "limit": "3400cy", "worst_cycles": 0},
            {"task": "adc", "key": "max_load", "limit": "10%"},
            {"task": "setpoint in planner", "key": "max_elapsed", "limit": "1ms", "worst_cycles": 8488},
            {"task": "planner", "key": "max_response", "limit": "2ms", "worst_cycles": 117_337},
        ],
    });
    assert_includes(
        &swoscope(&["check", &trace, "--budgets", &budgets, "--json"]).json(),
        &expected,
    );
}
