//! The example firmware, which `.ci/build-firmware` builds.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::qemu::{self, Step};
use super::*;

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../target-firmware")
}

pub(crate) fn elf(name: &str) -> String {
    workspace().join("target/thumbv7em-none-eabihf/release").join(name).to_str().unwrap().into()
}

/// Each task's name, kind, priority and exception.
fn identities(tasks: &Value) -> Vec<Value> {
    let identity =
        |task: &Value| json!([task["name"], task["kind"], task["priority"], task["exception"]]);
    tasks.as_array().unwrap().iter().map(identity).collect()
}

fn count(steps: &[(u64, Step)], wanted: Step) -> usize {
    steps.iter().filter(|(_, step)| *step == wanted).count()
}

fn run_to_thread_mode(name: &str, instructions: u64) -> Vec<(u64, Step)> {
    let mut steps = qemu::run(Path::new(&elf(name)), instructions).steps;
    qemu::end_outside_handlers(&mut steps);
    steps
}

#[test]
#[ignore = "needs the example firmware and QEMU"]
fn the_rtic_2_example_runs_and_is_shown_by_name() {
    let steps = run_to_thread_mode("rtic2-motor", 360_000);
    let elf = elf("rtic2-motor");
    let stream = qemu::itm(&steps);
    let report = swoscope_with_input(&["report", "-", "--json", "--elf", &elf], &stream).json();
    assert_eq!(
        json!(identities(&report["tasks"])),
        json!([
            ["adc", "hardware", 4, 34],
            ["control", "hardware", 3, 44],
            ["tick", "hardware", 2, 15],
            ["planner", "software", 1, 51],
            ["telemetry", "software", 1, 51],
            ["SPI1", "dispatcher", 1, 51],
            ["Thread mode", "thread", null, 0],
        ])
    );
    assert_eq!(report["quality"]["confidence"], "high");
    let [only] = &report["quality"]["reasons"].as_array().unwrap()[..] else { panic!("{report}") };
    assert!(only["text"].as_str().unwrap().starts_with("Nothing was audited"), "{only}");

    // The firmware spawns the planner on every tenth tick, and wakes the telemetry on every 50th.
    let task = |name| task_where(&report, "name", name);
    let ticks = count(&steps, Step::Enter(15));
    let plans = ticks.div_ceil(10);
    let reports = (ticks + 44) / 50;
    assert!(reports == 2, "{ticks} ticks");
    let runs = ["tick", "adc", "control", "planner", "telemetry"]
        .map(|name| task(name)["runs"].as_u64().unwrap() as usize);
    assert_eq!(runs, [ticks, ticks + plans, ticks + plans, plans, reports + 1]);
    assert!(report["tasks"].as_array().unwrap().iter().all(|task| task["unmeasured_runs"] == 0));
    assert_eq!(task("tick")["preemptions"], 2 * ticks, "adc, which tail-chains into control");
    assert_eq!(
        task("planner")["preemptions"],
        2 * plans,
        "adc inside the lock, and control after it"
    );

    // A poll ends inside its dispatcher's run, although this task never does.
    let longest = |name| task(name)["elapsed_cycles"]["max"].as_u64().unwrap();
    assert!(longest("telemetry") < longest("SPI1"));
    let regions: Vec<_> = report["regions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|r| json!([r["name"], r["kind"], r["task"], r["runs"]]))
        .collect();
    assert_eq!(
        json!(regions),
        json!([
            ["setpoint", "lock", "control", ticks + plans],
            ["ramp", "span", "planner", plans],
            ["setpoint", "lock", "planner", plans],
            ["send", "span", "telemetry", reports],
        ])
    );
    let latency = &task("control")["latency_cycles"];
    assert!(
        latency["max"].as_u64().unwrap() > 3 * latency["min"].as_u64().unwrap(),
        "the lock is contended: {latency}"
    );

    let events =
        swoscope_with_input(&["export", "-", "--format", "ndjson", "--elf", &elf], &stream);
    let events: Vec<Value> =
        events.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let telemetry = events
        .iter()
        .filter(|event| event["name"] == "telemetry")
        .map(|event| event["action"].as_str().unwrap());
    assert_eq!(
        telemetry.collect::<Vec<_>>(),
        ["ready", "begin", "end"].repeat(reports + 1),
        "the spawn and each wake"
    );
    let log: String = events
        .iter()
        .filter(|event| event["type"] == "stimulus")
        .map(|e| e["value"].as_u64().unwrap() as u8 as char)
        .collect();
    assert!(log.starts_with("speed 00") && log.ends_with(" rpm\n"), "{log}");
}

#[test]
#[ignore = "needs the example firmware and QEMU"]
fn the_rtic_1_example_runs_and_is_shown_by_name() {
    let steps = run_to_thread_mode("rtic1-blinky", 500_000);
    let report = swoscope_with_input(
        &["report", "-", "--json", "--elf", &elf("rtic1-blinky")],
        &qemu::itm(&steps),
    )
    .json();
    assert_eq!(
        json!(identities(&report["tasks"])),
        json!([
            ["tick", "hardware", 3, 15],
            ["blink", "dispatcher", 2, 51],
            ["count", "software", 1, 52],
            ["SPI2", "dispatcher", 1, 52],
            ["Thread mode", "thread", null, 0],
        ])
    );
    let ticks = count(&steps, Step::Enter(15));
    let count_task = task_where(&report, "name", "count");
    assert!(
        ticks >= 3
            && ["tick", "blink", "count"]
                .iter()
                .all(|&name| task_where(&report, "name", name)["runs"] == ticks)
    );
    assert_eq!(count_task["preemptions"], ticks, "blink");

    let time_of = |port, nth| {
        steps
            .iter()
            .filter(|(_, step)| matches!(step, Step::Store { port: p, .. } if *p == port))
            .nth(nth)
            .unwrap()
            .0
    };
    let latency = (time_of(30, 1) - time_of(29, 0)) * qemu::CYCLES_PER_INSTRUCTION;
    assert_eq!(count_task["latency_cycles"]["max"], latency);
}

#[test]
#[ignore = "needs the example firmware and QEMU"]
fn without_the_feature_there_are_no_marks_and_the_names_remain() {
    let steps = run_to_thread_mode("rtic2-motor-unmarked", 100_000);
    let elf = elf("rtic2-motor-unmarked");
    assert!(steps.iter().all(|(_, step)| !matches!(step, Step::Store { .. })));
    assert_eq!(swoscope(&["inspect", &elf, "--json"]).json()["marks"], json!({}));
    let report =
        swoscope_with_input(&["report", "-", "--json", "--elf", &elf], &qemu::itm(&steps)).json();
    assert_eq!(task_where(&report, "name", "SPI1")["kind"], "dispatcher");
    assert_eq!(task_where(&report, "exception", 44)["name"], "control");
}

#[test]
#[ignore = "needs the example firmware"]
fn a_mark_takes_at_most_three_instructions() {
    let elf = swoscope_decoder::firmware::Elf::parse(&std::fs::read(elf("rtic2-motor")).unwrap())
        .unwrap();
    let code = &elf.image()[1].bytes;
    let halfwords: Vec<_> =
        code.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect();
    // `strb.w rT, [rN, #116, #120 or #124]`, which only the ports' base in rN can go before.
    let is_store =
        |w: &&[u16]| w[2] & 0xfff0 == 0xf880 && [116, 120, 124].contains(&(w[3] & 0xfff));
    let marks: Vec<_> = halfwords.windows(4).filter(is_store).collect();
    assert!(marks.len() >= 15);
    assert!(
        marks.iter().all(|w| w[0] == 0xf240 && w[1] >> 8 == w[3] >> 12),
        "each follows `movw rT, #id`"
    );
}

#[test]
#[ignore = "needs the example firmware"]
fn the_simulated_board_has_the_examples_names_and_another_elf_is_a_mismatch() {
    let declared =
        identities(&swoscope(&["inspect", &elf("rtic2-motor"), "--json"]).json()["tasks"]);
    let simulated =
        serde_json::to_value(swoscope_capture::SimulatedBoard::new(1).names().tasks).unwrap();
    assert_eq!(identities(&simulated), declared);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.swo").to_str().unwrap().to_owned();
    swoscope(&[
        "record",
        "--simulated",
        "--duration",
        "100ms",
        "-o",
        &path,
        "--elf",
        &elf("rtic1-blinky"),
    ]);
    let report = swoscope(&["report", &path, "--json"]).json();
    assert_eq!(
        (&report["quality"]["firmware"], &report["quality"]["confidence"]),
        (&json!("mismatch"), &json!("low"))
    );
    let named = swoscope(&["report", &path, "--json", "--elf", &elf("rtic1-blinky")]).json();
    assert_eq!(
        identities(&report["tasks"]),
        identities(&named["tasks"]),
        "the recording keeps the names"
    );
    assert_eq!(task_where(&report, "exception", 34)["name"], "ADC");
}

#[test]
fn inspect_reads_source_and_refuses_what_is_nothing_of_the_kind() {
    let source = workspace().join("examples/rtic2-motor/src/main.rs");
    let inspection = swoscope(&["inspect", source.to_str().unwrap(), "--json"]).json();
    let adc = task_where(&inspection, "name", "adc");
    let planner = task_where(&inspection, "name", "planner");
    assert_eq!(
        json!([
            inspection["rtic"],
            adc["kind"],
            adc["priority"],
            adc["interrupt"],
            adc["exception"]
        ]),
        json!([2, "hardware", 4, "ADC", null])
    );
    assert_eq!(json!([planner["kind"], planner["interrupt"]]), json!(["software", "SPI1"]));
    swoscope(&["inspect", workspace().join("Cargo.toml").to_str().unwrap()])
        .assert_refused("not an ELF");
    swoscope(&["inspect", "missing.elf"]).assert_refused("cannot read missing.elf");
    swoscope(&["report", "-", "--elf", source.to_str().unwrap()])
        .assert_refused("not a readable ELF");
}

#[test]
fn inspect_counts_idle_among_the_users_of_a_resource() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("main.rs");
    let source = "#[rtic::app(device = pac)] mod app {
        #[shared] struct Shared { both: u8, one: u8 }
        #[idle(shared = [both])] fn idle(_: idle::Context) -> ! { loop {} }
        #[task(binds = ADC, priority = 3, shared = [both, one])] fn adc(_: adc::Context) {}
    }";
    std::fs::write(&path, source).unwrap();
    let run = swoscope(&["inspect", path.to_str().unwrap()]);
    let rows = run.text().lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let rows: Vec<_> = rows.skip_while(|row| !row.starts_with("Resource")).skip(1).collect();
    assert_eq!(rows, ["both 3 adc, idle", "one 3 adc"]);
}

#[cfg(feature = "gui")]
#[test]
fn cargo_swoscope_builds_and_honours_the_manifest_and_the_runner_but_needs_neither() {
    let project = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = project.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    let plan = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-swoscope"));
        command
            .args(["swoscope", "--dry-run"])
            .args(arguments)
            .env_remove("CARGO_TARGET_DIR")
            .env_remove("PROBE_RS_CHIP");
        let output = command.current_dir(&project).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let manifest = "[package]\nname = 'blink'\nedition = '2021'\n[workspace]\n";
    write("Cargo.toml", manifest);
    write("src/main.rs", "fn main() {}");
    let bare = plan(&["--release"]);
    assert!(
        ["release", "read from the chip", "measured"].iter().all(|part| bare.contains(part)),
        "{bare}"
    );

    write(
        "Cargo.toml",
        &format!(
            "{manifest}[package.metadata.rtic-scope]\ntpiu_freq = 16000000\ntpiu_baud = 115200"
        ),
    );
    write(
        ".cargo/config.toml",
        "[target.'cfg(target_os = \"none\")']\nrunner = 'probe-rs run --chip STM32F401RETx'",
    );
    write("src/bin/other.rs", "fn main() {}");
    assert!(plan(&[]).contains("several programs"));
    let configured = plan(&["--bin", "other"]);
    assert!(
        ["STM32F401RETx", "16 MHz", "115200 baud"].iter().all(|part| configured.contains(part)),
        "{configured}"
    );
}

#[test]
#[ignore = "needs the example firmware"]
fn variables_and_places_come_from_the_debug_info() {
    use swoscope_decoder::firmware::{Elf, Firmware, ValueKind};
    let mut firmware = Firmware::default();
    firmware.elf = Elf::parse(&std::fs::read(elf("rtic2-motor")).unwrap()).ok();
    let names = firmware.names(&Default::default());
    let variable = |name: &str| {
        names
            .variables
            .iter()
            .find(|variable| variable.name == name)
            .map(|v| (v.size, v.kind.clone()))
    };
    assert_eq!(
        [variable("SPEED"), variable("setpoint")],
        [Some((4, ValueKind::Signed)), Some((4, ValueKind::Signed))]
    );
    assert_eq!(variable("tick_ticks"), Some((4, ValueKind::Unsigned)));

    let addresses =
        (names.code[0].start.0..names.code[0].end.0).step_by(2).map(swoscope_decoder::Address);
    let places: Vec<_> = addresses.filter_map(|address| names.places.place(address)).collect();
    let inlined =
        places.iter().find(|place| place.function == "rtic2_motor::app::control").unwrap();
    assert!(inlined.location.as_ref().unwrap().file.ends_with("rtic2-motor/src/main.rs"));
}
