//! A kernel's threads, against the link model's truth and from the simulated board.

use std::path::Path;

use serde_json::json;

use super::link_model::{LINKS, Modelled, assert_within};
use super::*;

const COMPARATOR: [&str; 2] = ["--thread-comparator", "0"];
/// The model's threads, by priority.
const THREADS: [&str; 4] = ["idle", "report", "parser", "control"];

fn kernel_threads(report: &Value) -> Vec<&Value> {
    let tasks = report["tasks"].as_array().unwrap().iter();
    tasks.filter(|task| task["kind"] == "kernel_thread").collect()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// From each switch to a reported thread to the next switch to another, on the trace's clock.
fn true_slices(model: &Modelled, thread: &Value) -> Vec<(u64, u64)> {
    let name = THREADS[(number(&thread["handle"]) - 0x2000_1000) as usize / 0x100];
    let mut switches: Vec<_> = model.truth["switches"].as_array().unwrap().iter().collect();
    switches.dedup_by_key(|switch| &switch[1]);
    let ends = switches.iter().skip(1).map(|switch| number(&switch[0]) + 1).chain([u64::MAX]);
    let own = switches.iter().zip(ends).filter(|(switch, _)| switch[1] == name);
    own.map(|(switch, end)| (number(&switch[0]) + 1, end)).collect()
}

/// The part of `slice` in which no handler ran.
fn own_cycles(model: &Modelled, (start, end): (u64, u64)) -> u64 {
    let mut own = end.saturating_sub(start);
    let mut covered = start;
    let mut runs: Vec<_> = model.truth["runs"].as_array().unwrap().iter().collect();
    runs.sort_by_key(|run| number(&run["start"]));
    for run in runs {
        let from = (number(&run["start"]) + 1).max(covered);
        let to = (number(&run["end"]) + 1).min(end);
        own -= to.saturating_sub(from);
        covered = covered.max(to);
    }
    own
}

#[test]
#[ignore = "needs Python and the link model, which SWOSCOPE_LINK_MODEL names"]
fn without_exception_trace_nearly_every_slice_is_exact_at_2_mbaud() {
    let [mut exact, mut all] = [0; 2];
    for seed in 1..=5 {
        let model = Modelled::new("freertos", seed, (&["--sources", "watch"], &COMPARATOR));
        let report = model.run(&["report", "--json"]).json();
        let csv = model.run(&["export", "--format", "csv"]);
        let duration = report["duration_cycles"].as_f64().unwrap();
        assert_eq!(report["watches"], json!([]));
        assert_eq!(kernel_threads(&report).len(), THREADS.len());
        for thread in kernel_threads(&report) {
            let name = format!("thread {:#010x}", number(&thread["handle"]));
            assert_eq!(thread["name"], name);
            let slices = true_slices(&model, thread);
            let runs = number(&thread["runs"]) + number(&thread["unmeasured_runs"]);
            assert!(runs.abs_diff(slices.len() as u64) <= 1, "{runs} of {}", slices.len());
            let ended = slices.iter().filter(|slice| slice.1 != u64::MAX);
            let load = ended.map(|(start, end)| end - start).sum::<u64>() as f64 / duration;
            assert!((thread["load"].as_f64().unwrap() - load).abs() < 0.005, "{load} {thread}");

            let prefix = format!("run,\"{name}\",");
            let rows = csv.text().lines().filter(|row| row.starts_with(&prefix));
            for row in rows.filter(|row| row.contains(",measured,")) {
                let cells: Vec<_> =
                    row.split(',').skip(12).filter_map(|cell| cell.parse().ok()).collect();
                assert!(slices.contains(&(cells[0], cells[2])), "nothing ran as {row}");
                exact += 1;
            }
            all += slices.len();
        }
    }
    println!("{exact} of {all} slices are exact");
    assert!(exact * 100 >= all * 99);
}

#[test]
#[ignore = "needs Python and the link model, which SWOSCOPE_LINK_MODEL names"]
fn beside_exception_trace_no_thread_s_figure_misses_the_truth_on_any_link() {
    let links = LINKS.into_iter().filter(|link| link.1.is_empty());
    for (seed, (link, flags)) in links.chain([(&["--baud", "12000000"][..], &[][..])]).enumerate() {
        let link = [link, &["--seconds", "0.2"]].concat();
        let model = Modelled::new("freertos", seed + 1, (&link, flags));
        let report = model.run(&[&["report", "--json"][..], &COMPARATOR].concat()).json();
        let text = model.run(&[&["report"][..], &COMPARATOR].concat());
        let duration = number(&report["duration_cycles"]);
        for thread in kernel_threads(&report) {
            let what = format!("{link:?} {}", thread["name"]);
            let slices = true_slices(&model, thread);
            let last =
                model.truth["runs"].as_array().unwrap().iter().map(|run| number(&run["end"]));
            let last = last.max().unwrap();
            let own: Vec<_> = slices
                .iter()
                .map(|&(start, end)| own_cycles(&model, (start, end.min(last))))
                .collect();
            let load = own.iter().sum::<u64>() as f64 / duration as f64;
            // A return to thread mode takes some cycles, which the model gives to nobody.
            assert_within(&thread["load_bounds"], load, 3e-4, &what);
            let runs = number(&thread["runs"]) + number(&thread["unmeasured_runs"]);
            assert!(runs <= slices.len() as u64, "{what}: {runs} of {}", slices.len());
            if let Some(longest) = thread["execution_cycles"]["max"].as_u64() {
                assert!(longest <= *own.iter().max().unwrap(), "{what}");
            }
            let row =
                text.text().lines().find(|row| row.starts_with(thread["name"].as_str().unwrap()));
            let row = row.filter(|row| !row.contains("at least"));
            let most = row.and_then(|row| row.rsplit(' ').next()?.strip_suffix('%'));
            assert!(
                most.is_none_or(|most| most.parse::<f64>().unwrap() >= 100.0 * load - 0.05),
                "{what}"
            );
            if link.contains(&"24000000") {
                let ends = number(&thread["runs"]) + number(&thread["bounded_runs"]);
                assert!(ends + 2 >= slices.len() as u64 * 9 / 10, "{what}: {ends}");
            }
        }
    }
}

fn record(plan: &str, folder: &Path) -> String {
    let path = folder.join("threads.swo").to_str().unwrap().to_owned();
    let source = ["record", "--simulated", "--workload", "freertos", "--duration", "1s"];
    let recorded = swoscope(&[&source[..], &["--plan", plan, "-o", &path]].concat());
    assert_eq!(recorded.code, 0, "{}", recorded.stderr);
    path
}

#[test]
fn a_recording_keeps_each_thread_s_name_and_priority_for_reports_and_budgets() {
    let folder = tempfile::tempdir().unwrap();
    let path = record("threads", folder.path());
    let report = swoscope(&["report", &path, "--json"]).json();
    let threads = kernel_threads(&report);
    let facts = |thread: &&Value| json!([thread["name"], thread["priority"], thread["handle"]]);
    assert_eq!(
        Value::from_iter(threads.iter().map(facts)),
        json!([
            ["control", 3, 0x2000_1300],
            ["parser", 2, 0x2000_1200],
            ["report", 1, 0x2000_1100],
            ["IDLE", 0, 0x2000_1000]
        ])
    );
    assert!(threads[0]["runs"].as_u64().unwrap() > 500);
    assert_eq!(threads[0]["stack"], json!({ "free_bytes": 256, "size_bytes": null }));

    let verdict = |rule: &str| {
        let budgets = folder.path().join("budgets.ron");
        let text = format!("(accept_unobserved: \"20%\", tasks: {{ \"control\": ({rule}) }})");
        std::fs::write(&budgets, text).unwrap();
        swoscope(&["check", &path, "--budgets", budgets.to_str().unwrap()]).code
    };
    assert_eq!(verdict("min_runs: 100"), 0);
    assert_eq!(verdict("max_elapsed: \"50us\""), 1);
    // Interrupts, which were not traced, can have taken that time.
    assert_eq!(verdict("max_execution: \"50us\""), 3);
}

#[test]
fn the_threads_plan_is_refused_without_a_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("none.swo");
    let flags = ["record", "--simulated", "--plan", "threads", "--duration", "1s", "-o"];
    let refused = swoscope(&[&flags[..], &[path.to_str().unwrap()]].concat());
    assert_eq!(refused.code, 2);
    assert!(refused.stderr.contains("needs the ELF") && !path.exists(), "{}", refused.stderr);
}

const COMPILERS: [&str; 3] = [
    "arm-none-eabi-gcc -gdwarf-3",
    "arm-none-eabi-gcc -gdwarf-5",
    "clang --target=thumbv7em-none-eabi -fshort-enums -g",
];

/// Each imitates a kernel's declarations, in a build whose options have moved what they can.
const IMITATIONS: [(&str, &str); 3] = [
    (
        "zephyr",
        "struct _thread_base { int node[4]; union { struct { signed char prio; char locked; }; short both; }; };
         struct k_thread { struct _thread_base base; char name[32]; };
         struct _cpu { int nested; char *stack; int extra; struct k_thread *current, *idle_thread; };
         struct z_kernel { struct _cpu cpus[1]; } _kernel;
         struct k_thread z_main_thread, z_idle_threads[1], _k_thread_obj_blink, worker;
         void *const word = &_kernel.cpus[0].current;",
    ),
    (
        "threadx",
        "typedef struct TX_THREAD_STRUCT { unsigned tx_thread_id; char *tx_thread_name; } TX_THREAD;
         TX_THREAD worker, *_tx_thread_current_ptr, *_tx_thread_execute_ptr;
         void *const word = &_tx_thread_execute_ptr;",
    ),
    (
        "rtx",
        "typedef struct osRtxThread_s { char id; const char *name; } osRtxThread_t;
         struct { int before[5]; osRtxThread_t *running; } osRtxInfo;
         volatile osRtxThread_t worker;
         void *const word = &osRtxInfo.running;",
    ),
];

#[test]
#[ignore = "needs Arm's GCC and Clang"]
fn inspect_names_the_kernel_its_word_and_its_static_threads() {
    let folder = tempfile::tempdir().unwrap();
    let [source, elf] = ["kernel.c", "kernel.elf"].map(|name| folder.path().join(name));
    for (kernel, declarations) in IMITATIONS {
        for compiler in COMPILERS {
            std::fs::write(&source, format!("{declarations}\nvoid _start(void) {{}}\n")).unwrap();
            let script = format!(
                "{compiler} -mcpu=cortex-m4 -Wall -Werror -c kernel.c
                 arm-none-eabi-objcopy -R .ARM.exidx kernel.o
                 arm-none-eabi-ld -Ttext=0x8000000 -Tbss=0x20000000 kernel.o -o kernel.elf"
            );
            let built = Command::new("sh").args(["-ec", &script]).current_dir(&folder).status();
            assert!(built.unwrap().success());

            // `word` is the only constant, and so the end of the image.
            let parsed = swoscope_decoder::firmware::Elf::parse(&std::fs::read(&elf).unwrap());
            let word = *parsed.unwrap().image().last().unwrap().bytes.last_chunk().unwrap();
            let found = &swoscope(&["inspect", elf.to_str().unwrap(), "--json"]).json()["kernel"];
            assert_eq!(found["name"], kernel);
            assert_eq!(found["watch_address"], u32::from_le_bytes(word), "{kernel}");
            let threads = found["threads"].as_array().unwrap().iter();
            let mut names: Vec<_> =
                threads.map(|thread| thread["name"].as_str().unwrap()).collect();
            names.sort_unstable();
            let own = if kernel == "zephyr" { &["blink", "idle", "main"][..] } else { &[] };
            assert_eq!(names, [own, &["worker"]].concat());
        }
    }
}

#[test]
fn following_a_thread_on_a_stock_link_gives_most_of_its_latencies() {
    let folder = tempfile::tempdir().unwrap();
    for thread in ["control", "parser"] {
        let path = folder.path().join(thread).to_str().unwrap().to_owned();
        let flags = "record --simulated --workload freertos --duration 2s --plan auto --follow";
        let flags: Vec<_> = flags.split(' ').chain([thread, "-o", &path]).collect();
        assert_eq!(swoscope(&flags).code, 0);
        let table = swoscope(&["export", "--format", "csv", &path]);
        let prefix = format!("run,\"{thread}\",");
        let rows: Vec<_> = table.text().lines().filter(|row| row.starts_with(&prefix)).collect();
        let timed = rows.iter().filter(|row| row.split(',').nth(7) != Some("")).count();
        assert!(timed * 2 > rows.len(), "{thread}: {timed} of {}", rows.len());
    }
}
