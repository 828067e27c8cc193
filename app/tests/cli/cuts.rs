//! `swoscope cut`.

use std::path::Path;

use super::released_files::fixture;
use super::*;

/// All the figures of the tasks that have any, by name.
fn figures(report: &Value) -> Vec<Value> {
    let tasks = ["tasks", "regions"].iter().flat_map(|key| report[key].as_array().unwrap());
    let mut tasks: Vec<_> = tasks.filter(|task| task["runs"] != 0).cloned().collect();
    tasks.sort_by_key(|task| format!("{}{}", task["name"], task["task"]));
    tasks
}

fn cut(trace: &str, [from, to]: [u64; 2], output: &Path) -> Value {
    let [from, to] = [from, to].map(|cycles| format!("{cycles}cy"));
    let output = output.to_str().unwrap();
    let outcome = swoscope(&["cut", trace, "--from", &from, "--to", &to, "-o", output, "--force"]);
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    let whole = swoscope(&["report", trace, "--from", &from, "--to", &to, "--json"]).json();
    let part = swoscope(&["report", output, "--json"]).json();
    assert_eq!(figures(&part), figures(&whole), "{trace} from {from} to {to}");
    for key in ["clock_hz", "simulated", "duration_cycles", "findings"] {
        assert_eq!(part[key], whole[key], "{key} of {trace} from {from} to {to}");
    }
    part
}

#[test]
fn any_range_of_any_kind_of_recording_keeps_its_figures() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut traces = ["watches.swo", "rtt.swo", "tcp.swo", "cut-off.swo"].map(fixture).to_vec();
    traces.push(SAMPLE.into());
    for [workload, plan] in
        [["freertos", "threads"], ["freertos", "recorder"], ["chain", "everything"]]
    {
        let path =
            folder.path().join(format!("{workload}-{plan}.swo")).to_str().unwrap().to_owned();
        let flags = ["--workload", workload, "--plan", plan, "--duration", "300ms", "-o", &path];
        assert_eq!(swoscope(&[&["record", "--simulated"], &flags[..]].concat()).code, 0);
        traces.push(path);
    }
    for trace in traces {
        let end =
            swoscope(&["report", &trace, "--json"]).json()["duration_cycles"].as_u64().unwrap();
        for _ in 0..4 {
            let from = rng.u64(end / 10..end * 8 / 10);
            cut(&trace, [from, from + rng.u64(1000..end / 10)], &folder.path().join("part.swo"));
        }
    }
}

#[test]
fn a_cut_is_small_has_the_runs_at_its_edges_and_can_be_cut_again() {
    let folder = tempfile::tempdir().unwrap();
    let [part, smaller] = ["part.swo", "smaller.swo"].map(|name| folder.path().join(name));
    // It ends within the run of control that the planner held up.
    let report = cut(SAMPLE, [32_000_000, 33_185_000], &part);
    assert_eq!(task_where(&report, "name", "control")["latency_cycles"]["max"], 15_351);
    let size = |path: &Path| path.metadata().unwrap().len();
    assert!(size(&part) * 8 < size(Path::new(SAMPLE)));
    cut(part.to_str().unwrap(), [33_000_000, 33_184_000], &smaller);
}

#[test]
fn a_cut_of_a_saturated_link_is_small_too_and_breaks_no_count_of_runs() {
    let folder = tempfile::tempdir().unwrap();
    let [whole, part] = ["motor.swo", "part.swo"].map(|name| folder.path().join(name));
    let flags = ["--workload", "motor", "--duration", "600ms", "-o", whole.to_str().unwrap()];
    assert_eq!(swoscope(&[&["record", "--simulated"], &flags[..]].concat()).code, 0);
    cut(whole.to_str().unwrap(), [40_000_000, 40_500_000], &part);
    assert!(part.metadata().unwrap().len() * 5 < whole.metadata().unwrap().len());

    cut(SAMPLE, [20_000_000, 20_100_000], &part);
    let report = swoscope(&["report", part.to_str().unwrap(), "--budgets", BUDGETS]);
    assert!(
        report.text().contains("No findings") && !report.text().contains("Skipped"),
        "{}",
        report.text()
    );
}

#[test]
#[ignore = "needs the captures, which SWOSCOPE_CAPTURES names"]
fn a_range_in_seconds_goes_by_the_clock_that_a_stream_tells() {
    let trace = std::env::var("SWOSCOPE_CAPTURES").unwrap() + "/systemview-esp32/heap_log0.svdat";
    let report = swoscope(&["report", &trace, "--from", "100ms", "--to", "200ms", "--json"]).json();
    assert_eq!(report["duration_cycles"], 4_000_000);
}

#[test]
fn raw_bytes_from_a_pipe_are_cut() {
    let folder = tempfile::tempdir().unwrap();
    let part = folder.path().join("part.swo");
    let part = part.to_str().unwrap();
    let raw = swoscope(&["export", SAMPLE, "--format", "raw", "-o", "-"]).stdout;
    let range = ["-", "--clock", "100MHz", "--from", "200ms", "--to", "220ms"];
    assert_eq!(swoscope_with_input(&[&["cut", "-o", part], &range[..]].concat(), &raw).code, 0);
    let whole = swoscope_with_input(&[&["report", "--json"], &range[..]].concat(), &raw).json();
    assert_eq!(figures(&swoscope(&["report", part, "--json"]).json()), figures(&whole));
}

#[test]
fn what_cannot_be_cut_is_refused_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let part = folder.path().join("part.swo");
    let run = |flags: &[&str]| {
        swoscope(&[&["cut", SAMPLE, "-o", part.to_str().unwrap()], flags].concat())
    };
    run(&[]).assert_refused("--from");
    run(&["--from", "5s"]).assert_refused("outside the trace");
    run(&["--from", "2ms", "--to", "1ms"]).assert_refused("--to");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    swoscope(&["cut", SAMPLE, "--to", "1ms", "-o", SAMPLE, "--force"])
        .assert_refused("the trace being read");
}
