//! Marks over RTT.

use std::path::Path;

use swoscope_decoder::firmware::{Elf, Program};

use super::*;

#[test]
fn the_simulated_board_is_recorded_with_its_tasks_and_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rtt.swo");
    let path = path.to_str().unwrap();
    let recorded =
        swoscope(&["record", "--simulated", "--rtt", "--duration", "1200ms", "-o", path]);
    assert_eq!(recorded.code, 0, "{}", recorded.stderr);
    let report = swoscope(&["report", path, "--json", "--trigger", "log:rpm"]);
    assert!(report.stderr.contains("sent over RTT"), "{}", report.stderr);
    let report = report.json();
    assert!(task_where(&report, "name", "control")["runs"].as_u64() > Some(100), "{report}");
    assert!(report["trigger_count"].as_u64() > Some(0), "the log is read as text");
    swoscope(&["record", "--rtt", "--tcp", "localhost:1", "-o", path]).assert_refused("--rtt");
}

/// `docs/rtt.md` gives the figure.
#[test]
#[ignore = "needs the example firmware and QEMU"]
fn a_record_takes_about_the_instructions_that_the_docs_say() {
    let path = firmware::elf("rtic2-motor-rtt");
    let program = Program::of(&Elf::parse(&std::fs::read(&path).unwrap()).unwrap());
    let record = program.functions().iter().find(|f| f.name.ends_with("rtt::record")).unwrap();
    let qemu::Log { steps, addresses } = qemu::run(Path::new(&path), 100_000);
    let calls = (1..addresses.len() - 1000).filter(|&at| addresses[at] == record.code.start.0);
    let mut lengths = Vec::new();
    for at in calls {
        let return_address = addresses[at - 1] + 4;
        let Some(len) = addresses[at..at + 1000].iter().position(|&pc| pc == return_address) else {
            continue;
        };
        let is_preempted =
            steps.iter().any(|&(when, _)| (at..=at + len).contains(&(when as usize)));
        if !is_preempted {
            lengths.push(len);
        }
    }
    lengths.sort_unstable();
    assert!(lengths.len() > 30 && lengths[lengths.len() / 2] <= 80, "{lengths:?}");
}
