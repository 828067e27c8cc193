//! The doctor, and the flags that say what may be done to a board.

use super::*;

#[test]
fn the_doctor_tells_each_step_and_saves_what_it_prints() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkup.json");
    let args = ["doctor", "--simulated", "--baud", "1M", "-o", path.to_str().unwrap()];
    let printed = swoscope(&[&args[..], &["--json"]].concat());
    assert_eq!(std::fs::read(&path).unwrap(), printed.stdout);
    let checkup: Value = serde_json::from_slice(&printed.stdout).unwrap();
    assert_eq!(checkup["simulated"], true);
    let steps = checkup["steps"].as_array().unwrap();
    let step = |name: &str| steps.iter().find(|step| step["name"] == name).unwrap();
    // The board runs in real time, so a busy host can fail the step that loads the line.
    for name in ["permissions", "attach", "chip", "sleep", "clock", "baud", "put back"] {
        assert_eq!(step(name)["ok"], true, "{checkup}");
    }
    assert_eq!(printed.code, if step("load")["ok"] == true { 0 } else { 2 });
    assert!(step("baud")["detail"].as_str().unwrap().starts_with("1 Mbaud works"));

    // An earlier checkup is replaced unasked.
    let failing = swoscope(&[&args[..], &["--leave", "dma"]].concat());
    assert_eq!(failing.code, 2);
    assert!(failing.text().contains("FAILED   sleep"), "{}", failing.text());

    std::fs::write(&path, "my notes").unwrap();
    swoscope(&args).assert_refused("--force");
}

#[test]
fn the_doctor_names_a_probe_that_is_not_there() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkup.json");
    let outcome =
        swoscope(&["doctor", "--probe", "0000:0000", "--json", "-o", path.to_str().unwrap()]);
    let checkup: Value = serde_json::from_slice(&outcome.stdout).unwrap();
    assert_eq!((outcome.code, &checkup["steps"][0]["ok"]), (2, &Value::Bool(false)));
    assert_eq!(checkup["steps"][1]["outcome"], "not_tried");
}

#[test]
fn record_says_what_it_changes_and_leaves_what_it_is_told_to() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.swo");
    let record = |flags: &[&str]| {
        let args = ["record", "--force", "--duration", "300ms", "-o", path.to_str().unwrap()];
        swoscope(&[&args[..], flags].concat())
    };
    assert!(record(&["--simulated"]).stderr.contains("--leave sleep,stop,dma declines that"));
    let declined = record(&["--simulated", "--leave", "STOP,dma"]);
    assert!(declined.stderr.contains("--leave sleep declines that"), "{}", declined.stderr);

    record(&["--simulated", "--leave", "all"]).assert_refused("sleep, stop, dma, pin");
    record(&["--simulated", "--serial", "no-such-port"])
        .assert_refused("serial adapter no-such-port");
    record(&["--serial", "no-such-port", "--take-pin"]).assert_refused("--probe");
    record(&["--tcp", "localhost:1", "--reset"]).assert_refused("--tcp");
}

#[test]
fn record_takes_a_workload_a_plan_and_coarse_timestamps() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.swo");
    let path = path.to_str().unwrap();
    let record = |flags: &[&str]| {
        swoscope(&[&["record", "--force", "--duration", "300ms", "-o", path], flags].concat())
    };
    let report = || swoscope(&["report", path, "--json"]).json();

    let polled = record(&["--simulated", "--workload", "Motor", "--plan", "sampled"]);
    assert!(polled.stderr.contains("loads with error bars"), "{}", polled.stderr);
    let sampled = report();
    let adc = task_where(&sampled, "exception", 34);
    assert!(
        sampled["plan"] == "sampled" && adc["sampled_load"]["hits"].as_u64() > Some(0),
        "{adc}"
    );
    assert_eq!(sampled["quality"]["untraced_share"]["interrupts"], 1.0);
    assert!(
        swoscope(&["export", path, "--format", "csv"])
            .text()
            .contains("\nuntraced,\"interrupts\",")
    );

    assert_eq!(record(&["--simulated", "--workload", "tick", "--prescaler", "64"]).code, 0);
    let period = task_where(&report(), "exception", 15)["period_cycles"]["p50"].as_u64().unwrap();
    assert!(period.abs_diff(96_000) < 1000, "{period}");

    record(&["--simulated", "--plan", "most"]).assert_refused("tasks, threads, turns, sampled");
    record(&["--probe", "--workload", "io"]).assert_refused("--probe");
    record(&["--tcp", "localhost:1", "--plan", "tasks"]).assert_refused("--tcp");
    record(&["--simulated", "--plan", "sampled", "--watch", "SPEED"]).assert_refused("need SWO");
}

#[test]
fn in_turns_a_marked_tasks_load_is_only_an_upper_bound() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("turns.swo");
    let path = path.to_str().unwrap();
    assert_eq!(
        swoscope(&["record", "--simulated", "--plan", "turns", "--duration", "1s", "-o", path])
            .code,
        0
    );
    let report = swoscope(&["report", path]);
    let row = |task: &str| report.text().lines().find(|line| line.starts_with(task)).unwrap();
    assert!(
        row("planner ").contains("at most")
            && row("SPI1 ").contains("at most")
            && !row("adc ").contains("at most"),
        "{}",
        report.text()
    );
}
