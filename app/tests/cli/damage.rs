//! Damage on the link gives doubt, and never a false verdict or something that did not happen.

use serde_json::Value;

use crate::{Outcome, swoscope_with_input};

const SYNC_PERIOD: u64 = 1 << 24;
const AUDIT: [&str; 2] = ["--sync-period", "16777216"];
const RUNS: usize = 200;
const OVERRUN: usize = 80;

/// IRQ 28 every 500,000 cycles. Each packet with its timestamp is one part, and so is each sync.
fn parts(has_overrun: bool) -> Vec<Vec<u8>> {
    let mut parts = Vec::new();
    let mut now = 0;
    for run in 0..RUNS {
        let start = 1000 + 500_000 * run as u64;
        let end = start + if has_overrun && run == OVERRUN { 90_000 } else { 1000 };
        for (at, number, function) in [(start, 44, 0x10), (end, 44, 0x20), (end + 8, 0, 0x30)] {
            if at / SYNC_PERIOD > now / SYNC_PERIOD {
                parts.push(vec![0, 0, 0, 0, 0, 0x80]);
            }
            parts.push([vec![0x0e, number, function], timestamp(at - now)].concat());
            now = at;
        }
    }
    parts
}

fn timestamp(cycles: u64) -> Vec<u8> {
    let mut bytes = vec![0xc0];
    let mut delta = cycles - 1;
    while delta > 0x7f {
        bytes.push(delta as u8 | 0x80);
        delta >>= 7;
    }
    bytes.push(delta as u8);
    bytes
}

/// The index of the part that holds the exit of a run.
fn exit_of(run: usize, parts: &[Vec<u8>]) -> usize {
    (0..parts.len()).filter(|&index| parts[index].get(2) == Some(&0x20)).nth(run).unwrap()
}

fn check_accepting(parts: &[Vec<u8>], share: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let budgets = folder.path().join("budgets.ron");
    let tasks = r#"tasks: {"IRQ 28": (max_execution: "2000cy")}"#;
    std::fs::write(&budgets, format!(r#"(accept_unobserved: "{share}", {tasks})"#)).unwrap();
    let args = ["check", "-", "--budgets", budgets.to_str().unwrap()];
    swoscope_with_input(&[&args[..], &AUDIT].concat(), &parts.concat())
}

#[track_caller]
fn assert_exit(parts: &[Vec<u8>], code: i32) {
    let outcome = check_accepting(parts, "0%");
    assert_eq!(outcome.code, code, "{}{}", outcome.text(), outcome.stderr);
}

fn report(bytes: &[u8]) -> Value {
    swoscope_with_input(&["report", "-", "--json", "--trigger", "fault"], bytes).json()
}

#[test]
fn undamaged_traces_are_judged() {
    assert_exit(&parts(false), 0);
    assert_exit(&parts(true), 1);
}

#[test]
fn an_overrun_beside_an_overflow_or_far_from_damage_is_still_proved() {
    let mut parts = parts(true);
    parts.insert(exit_of(OVERRUN, &parts) + 2, vec![0x70]);
    assert_exit(&parts, 1);
    parts.insert(exit_of(OVERRUN + 80, &parts), vec![0x80, 0x80, 0x04]);
    assert_exit(&parts, 1);
}

#[test]
fn a_doubtful_run_is_listed_apart_and_is_never_accepted() {
    let mut parts = parts(false);
    // A torn timestamp makes one run look long.
    let exit = exit_of(OVERRUN, &parts);
    parts[exit] = [vec![0x0e, 44, 0x20], timestamp(1_400_000)].concat();
    let args = [&["report", "-", "--json"][..], &AUDIT].concat();
    let report = swoscope_with_input(&args, &parts.concat()).json();
    let task = crate::task_where(&report, "name", "IRQ 28");
    assert_eq!(task["execution_cycles"]["max"], 1000);
    assert_eq!(task["doubtful"][0]["cycles"], 1_400_000);
    assert_eq!(task["load_bounds"], serde_json::json!({"at_least": 0.0, "at_most": 1.0}));
    assert_eq!(report["quality"]["time_is_missing"], true);
    let audited = report["quality"]["audited_share"].as_f64().unwrap();
    assert!((0.3..0.6).contains(&audited), "{audited}");

    let outcome = check_accepting(&parts, "100%");
    assert_eq!(outcome.code, 3);
    assert!(outcome.text().contains("a doubtful run reached 1,400,000 cy"), "{}", outcome.text());
}

#[test]
fn a_drop_proves_nothing_even_beside_one_that_was_noticed() {
    let mut parts = parts(false);
    // An exit gets the timestamp of an entry, nine runs later.
    let exit = exit_of(OVERRUN, &parts);
    parts[exit] = [vec![0x0e, 44, 0x20], timestamp(498_992)].concat();
    parts.drain(exit + 2..exit + 29);
    assert_exit(&parts, 3);
    parts.insert(exit + 11, vec![0x80]);
    assert_exit(&parts, 3);
}

#[test]
fn a_jump_of_the_clock_proves_nothing_wherever_it_is() {
    for (run, cycles) in [(OVERRUN, 136_314_880), (OVERRUN, 1 << 26), (RUNS - 5, 1 << 23)] {
        let mut parts = parts(false);
        let exit = exit_of(run, &parts);
        parts[exit] = [vec![0x0e, 44, 0x20], timestamp(cycles)].concat();
        assert_exit(&parts, 3);
    }
}

#[test]
fn on_a_link_that_keeps_failing_no_single_time_is_proof() {
    let mut parts = parts(true);
    for run in [20, 130, 180] {
        parts.insert(exit_of(run, &parts), vec![0x80, 0x80, 0x04]);
    }
    assert_exit(&parts, 3);
}

#[test]
fn a_flipped_bit_is_no_fault_and_a_real_one_is() {
    let mut flipped = parts(false);
    for part in flipped.iter_mut().filter(|part| part[1] == 44) {
        part[1] = 22;
    }
    let entry = exit_of(OVERRUN, &flipped) - 1;
    flipped[entry][1] = 6;
    let text = report(&flipped.concat()).to_string();
    assert!(!text.contains("UsageFault") && text.contains("implausible"), "{text}");

    flipped.truncate(entry + 1);
    assert!(report(&flipped.concat()).to_string().contains("UsageFault was entered"));
}

#[test]
fn text_from_a_server_is_called_text() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let text = "motor speed is 120 rpm\n".repeat(52);
        std::io::Write::write_all(&mut listener.accept().unwrap().0, text.as_bytes())
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("console.swo");
    let path = path.to_str().unwrap();
    let recorded = crate::swoscope(&["record", "--tcp", &address, "-o", path]);
    assert!(recorded.stderr.contains("is text, not a trace"), "{}", recorded.stderr);
    crate::swoscope(&["report", path]).assert_refused("is text, not a trace");
}
