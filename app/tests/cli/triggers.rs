use std::net::TcpListener;

use super::*;

fn record(folder: &tempfile::TempDir, flags: &[&str]) -> (Outcome, String) {
    let path = folder.path().join("night.swo").to_str().unwrap().to_owned();
    (swoscope(&[&["record", "--force", "-o", &path], flags].concat()), path)
}

#[test]
fn a_broken_budget_stops_the_recording_with_the_time_around_it() {
    let folder = tempfile::tempdir().unwrap();
    let budgets = folder.path().join("budgets.ron");
    std::fs::write(&budgets, r#"(tasks: { "control": (max_latency: "100us", min_runs: 5) })"#)
        .unwrap();
    let flags = [
        "--simulated",
        "--budgets",
        budgets.to_str().unwrap(),
        "--before",
        "100ms",
        "--after",
        "100ms",
    ];
    let (outcome, path) = record(&folder, &flags);
    assert!(
        outcome.code == 0 && outcome.stderr.contains("control broke max_latency"),
        "{}",
        outcome.stderr
    );
    let report = swoscope(&["report", &path, "--json"]).json();
    let at = report["triggers"][0]["cycles"].as_u64().unwrap();
    let end = report["duration_cycles"].as_u64().unwrap();
    assert!(at >= 10_000_000 && end - at >= 10_000_000, "{at} {end}");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2, "the parts are joined");
}

#[test]
fn a_value_trigger_sets_its_own_watch_and_only_marks() {
    let folder = tempfile::tempdir().unwrap();
    let flags = [
        "--simulated",
        "--duration",
        "2s",
        "--trigger",
        "value:SPEED < -2900",
        "--trigger",
        "budget:contrl.max_period=1s",
    ];
    let (outcome, path) = record(&folder, &flags);
    assert!(outcome.stderr.contains("Did you mean \"control\"?"), "{}", outcome.stderr);
    let report = swoscope(&["report", &path, "--json"]).json();
    assert!(report["triggers"][0]["text"].as_str().unwrap().starts_with("SPEED became -29"));
    assert_eq!(
        swoscope(&["report", &path, "--json", "--trigger", "fault"]).json()["trigger_count"],
        0
    );
}

#[test]
fn a_rolling_recording_keeps_to_its_size() {
    let folder = tempfile::tempdir().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let server = std::thread::spawn(move || {
        let run = [0x0e, 15, 0x10, 0xc0, 50, 0x0e, 15, 0x20, 0xc0, 9];
        let bytes = [run.repeat(300_000), vec![0x0e, 3, 0x10, 0xc0, 9]].concat();
        listener.accept().unwrap().0.write_all(&bytes).unwrap();
    });
    let (outcome, path) =
        record(&folder, &["--tcp", &address, "--rolling", "1MB", "--trigger", "fault"]);
    server.join().unwrap();
    assert!(outcome.stderr.contains("600,001 events"), "{}", outcome.stderr);
    assert!((700_000..1_000_000).contains(&std::fs::metadata(&path).unwrap().len()));
    assert!(swoscope(&["report", &path]).text().contains("HardFault was entered"));
}

#[test]
fn what_could_never_stop_or_is_ambiguous_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, cause) in [
        (&["--before", "1s"][..], "no trigger to stop at"),
        (&["--rolling", "10m"], "minutes or megabytes"),
        (&["--rolling", "10kB"], "1MB at least"),
        (&["--trigger", "SPEED>1"], "value:SPEED>2900"),
    ] {
        record(&folder, &[&["--simulated"], flags].concat()).0.assert_refused(cause);
    }
}
