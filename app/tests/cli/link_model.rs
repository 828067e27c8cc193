//! Ordinary firmware through a model of the chip's FIFO that is not ours, against its truth.

use std::path::PathBuf;
use std::time::Duration;

use swoscope_capture::{
    Accesses, Capture, Destination, Live, ProbeOptions, SimulatedBoard, Source, Watchpoint,
    Workload,
};
use swoscope_decoder::firmware::Variable;

use super::*;

const WORKLOADS: [&str; 6] = ["tick", "io", "chain", "freertos", "rtic", "motor"];
/// Flags of the model, and those that reading its stream then takes.
pub(super) const LINKS: [(&[&str], &[&str]); 6] = [
    (&[], &[]),
    (&["--keep-oldest"], &[]),
    (&["--fifo", "26", "--baud", "4000000"], &[]),
    (&["--baud", "24000000"], &[]),
    (&["--sample", "16384"], &[]),
    (&["--prescaler", "64"], &["--prescaler", "64"]),
];

pub(super) struct Modelled {
    folder: tempfile::TempDir,
    flags: &'static [&'static str],
    pub(super) truth: Value,
}

impl Modelled {
    pub(super) fn new(
        workload: &str,
        seed: usize,
        (link, flags): (&[&str], &'static [&'static str]),
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let model = PathBuf::from(std::env::var("SWOSCOPE_LINK_MODEL").unwrap());
        let mut python = Command::new("python3");
        python.current_dir(&folder).arg(model).args([workload, "--seconds", "0.6"]).args(link);
        python.args(["--seed", &seed.to_string(), "-o", "trace.bin", "--truth", "truth.json"]);
        let made = Outcome::of(python.output().unwrap());
        assert_eq!(made.code, 0, "{}", made.stderr);
        let truth = std::fs::read(folder.path().join("truth.json")).unwrap();
        Self { folder, flags, truth: serde_json::from_slice(&truth).unwrap() }
    }

    pub(super) fn run(&self, args: &[&str]) -> Outcome {
        let mut command = command(&[args, &["trace.bin", "--clock", "96MHz"], self.flags].concat());
        Outcome::of(command.current_dir(&self.folder).output().unwrap())
    }

    fn check(&self, budgets: &str) -> Outcome {
        std::fs::write(self.folder.path().join("budgets.ron"), budgets).unwrap();
        self.run(&["check", "--budgets", "budgets.ron"])
    }

    /// `key` of each true run of a reported task.
    fn true_values(&self, task: &Value, key: &str) -> Vec<u64> {
        let runs = self.truth["runs"].as_array().unwrap().iter();
        let own = runs.filter(|run| run["number"] == task["exception"]);
        own.map(|run| run[key].as_u64().unwrap()).collect()
    }
}

fn handlers(report: &Value) -> impl Iterator<Item = &Value> {
    report["tasks"].as_array().unwrap().iter().filter(|task| task["kind"] != "thread")
}

#[track_caller]
pub(super) fn assert_within(bounds: &Value, truth: f64, slack: f64, what: &str) {
    let [least, most] = ["at_least", "at_most"].map(|key| bounds[key].as_f64().unwrap());
    assert!(least - slack <= truth && truth <= most + slack, "{what}: {truth} is outside {bounds}");
}

#[test]
#[ignore = "needs Python and the link model, which SWOSCOPE_LINK_MODEL names"]
fn no_true_figure_lies_outside_its_bounds_and_no_budget_is_judged_wrongly() {
    let mut narrow_loads = 0;
    for (seed, link) in LINKS.into_iter().enumerate() {
        for workload in WORKLOADS {
            let model = Modelled::new(workload, seed + 1, link);
            let report = model.run(&["report", "--json"]).json();
            let duration = report["duration_cycles"].as_f64().unwrap();
            let tasks = report["tasks"].as_array().unwrap();
            let total: f64 = tasks.iter().filter_map(|task| task["load"].as_f64()).sum();
            assert!(total < 1.000_001, "{workload} {link:?}: the loads add up to {total}");

            for task in handlers(&report) {
                let what = format!("{workload} {link:?} {}", task["name"]);
                let executions = model.true_values(task, "execution");
                let load = executions.iter().sum::<u64>() as f64 / duration;
                let bounds = &task["load_bounds"];
                assert_within(bounds, load, 1e-12, &what);
                narrow_loads += u32::from(bounds["at_least"].as_f64().unwrap() > load * 0.8);

                let longest = *executions.iter().max().unwrap();
                let starts = model.true_values(task, "start");
                let period = starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
                // Prescaled times are good to a step at each end.
                let step = if link.1.is_empty() { 0 } else { 128 };
                for (metric, truth) in [("execution", longest), ("period", period)] {
                    if let Some(bounds) = task["max_bounds_cycles"].get(metric) {
                        assert_within(bounds, truth as f64, f64::from(step), &what);
                    }
                }

                let verdict = |rule: String| {
                    let tasks = format!("tasks: {{ {}: ({rule}) }}", task["name"]);
                    model.check(&format!("(accept_unobserved: \"10%\", {tasks})")).code
                };
                assert!([1, 3].contains(&verdict(format!("max_load: {}", load * 0.9))), "{what}");
                assert!([0, 3].contains(&verdict(format!("max_load: {}", load * 1.001))), "{what}");
                let kept = format!("max_execution: \"{}cy\"", longest + u64::from(step as u16));
                assert!([0, 3].contains(&verdict(kept)), "{what}");
            }
        }
    }
    assert!(narrow_loads > 30, "the bounds say too little: {narrow_loads}");
}

#[test]
#[ignore = "needs Python and the link model, which SWOSCOPE_LINK_MODEL names"]
fn no_write_is_put_down_to_a_task_that_did_not_make_it() {
    let mut credited = 0;
    for (seed, link) in LINKS.into_iter().enumerate() {
        let report = Modelled::new("freertos", seed + 1, link).run(&["report", "--json"]).json();
        for (writer, count) in report["watches"][0]["writers"].as_object().unwrap() {
            assert!(
                ["PendSV", "(unknown context)"].contains(&writer.as_str()),
                "{link:?}: {writer}"
            );
            credited += if writer == "PendSV" { count.as_u64().unwrap() } else { 0 };
        }
        assert_eq!(report["watches"][0]["races_checked"], false);
    }
    assert!(credited > 1000, "{credited}");
}

/// How many runs the CSV gives two ends, and how many of those are exact. Each is a true run of its own.
fn count_sound_runs(model: &Modelled, flags: &[&str]) -> [usize; 2] {
    let report = model.run(&["report", "--json"]).json();
    let csv = model.run(&[&["export", "--format", "csv"], flags].concat());
    let mut counts = [0; 2];
    for task in handlers(&report) {
        // The trace's clock reads 1 in the model's first cycle.
        let times = |key| model.true_values(task, key).into_iter().map(|time| time + 1);
        let mut truths = times("start").zip(times("end"));
        for row in
            csv.text().lines().filter(|row| row.starts_with(&format!("run,{},", task["name"])))
        {
            let bounds: Vec<u64> =
                row.split(',').skip(12).filter_map(|cell| cell.parse().ok()).collect();
            let [earliest_start, latest_start, earliest_end, latest_end] = bounds[..] else {
                continue;
            };
            let fits = |(start, end)| {
                (earliest_start..=latest_start).contains(&start)
                    && (earliest_end..=latest_end).contains(&end)
            };
            assert!(truths.any(fits), "nothing ran as {row}");
            counts[0] += 1;
            counts[1] += usize::from(row.contains(",measured,"));
        }
    }
    counts
}

#[test]
#[ignore = "needs Python and the link model, which SWOSCOPE_LINK_MODEL names"]
fn no_run_s_bounds_miss_it_whichever_packet_is_dropped() {
    for (seed, fifo) in (30..).zip(["16", "18", "23", "26"]) {
        for workload in &WORKLOADS[1..] {
            for dropped in [&[][..], &["--keep-oldest", "--sample", "16384"]] {
                let link = [&["--fifo", fifo, "--seconds", "0.15"], dropped].concat();
                let model = Modelled::new(workload, seed, (&link, &[]));
                assert!(count_sound_runs(&model, &[])[0] > 100);
                assert!(count_sound_runs(&model, &["--baud", "2M"])[0] > 100);
            }
        }
    }
}

/// The exact runs of the simulated board, and all its runs.
fn simulate(workload: Workload, seed: u64, milliseconds: u64) -> [usize; 2] {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("simulated.swo");
    let board = SimulatedBoard::unpaced_running(workload, seed, Duration::MAX);
    let mut options = ProbeOptions::default();
    options.board = Some(board.clone());
    // The model watches the kernel's word.
    let watch = |variable: &Variable| Watchpoint::new(variable.clone(), Accesses::Writes, false);
    options.instruments.watches.extend(board.names().variables.iter().map(watch));
    let mut live = Live::new(Source::Probe(options));
    live.duration = Some(Duration::from_millis(milliseconds));
    live.destination = Some(Destination::new(path.clone()));
    Capture::start(live).for_each(drop);

    let report = swoscope(&["report", path.to_str().unwrap(), "--json"]).json();
    let exact = handlers(&report)
        .filter(|task| task["kind"] != "software")
        .map(|task| task["runs"].as_u64().unwrap());
    let end = report["duration_cycles"].as_u64().unwrap();
    let all =
        board.true_runs().into_iter().filter(|run| run.exception.is_some() && run.end.0 <= end);
    [exact.sum::<u64>() as usize, all.count()]
}

/// With `--nocapture`, it prints the table in `docs/plans.md`.
#[test]
#[ignore = "needs Python and the link model, which SWOSCOPE_LINK_MODEL names"]
fn ordinary_runs_get_two_ends_and_the_simulator_agrees_with_the_model() {
    for (workload, target) in [
        (Workload::Tick, 99.0),
        (Workload::Io, 95.0),
        (Workload::Chain, 93.0),
        (Workload::Freertos, 84.0),
        (Workload::Rtic, 90.0),
        (Workload::Motor, 85.0),
    ] {
        let milliseconds = if workload == Workload::Motor { 50 } else { 500 };
        let seconds = (milliseconds as f64 / 1e3).to_string();
        let [mut all, mut two_ends, mut exact, mut simulated, mut simulated_exact] = [0; 5];
        for seed in 1..=20 {
            let model = Modelled::new(workload.name(), seed, (&["--seconds", &seconds], &[]));
            let counts = count_sound_runs(&model, &[]);
            all += model.truth["runs"].as_array().unwrap().len();
            two_ends += counts[0];
            exact += counts[1];
            let counts = simulate(workload, seed as u64, milliseconds);
            simulated_exact += counts[0];
            simulated += counts[1];
        }
        let percent = |part, whole| 100.0 * part as f64 / whole as f64;
        let [two_ends, exact] = [two_ends, exact].map(|count| percent(count, all));
        let simulated = percent(simulated_exact, simulated);
        println!(
            "{}: {exact:.0}% exact, {two_ends:.0}% with two ends; simulated, {simulated:.0}% exact",
            workload.name()
        );
        assert!(two_ends >= target && (exact - simulated).abs() < 6.0);
    }
}
