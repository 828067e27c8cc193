//! FreeRTOS 11.2.0, with a mutex that `low` and `high` share, a queue that feeds `rx`, and twenty
//! short-lived threads of two names at one handle.

use std::collections::BTreeMap;

use super::*;

/// The firmware starts once the capture has.
const FIRST_CYCLE: u64 = 500 * TICK_CYCLES;
const PRIORITIES: [(&str, u64); 8] = [
    ("IDLE", 0),
    ("low", 1),
    ("mid", 2),
    ("even", 2),
    ("odd", 2),
    ("high", 3),
    ("rx", 4),
    ("boss", 5),
];

struct Kernel {
    folder: tempfile::TempDir,
    script: Script,
    /// Each change of the running thread, with the name that its control block had then.
    switches: Vec<(u64, String)>,
    handles: BTreeMap<String, u32>,
}

impl Kernel {
    /// `name_offset` is where these `flags` put a thread's name.
    fn built_with(flags: &[&str], name_offset: u32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for file in std::fs::read_dir(recipe()).unwrap().map(Result::unwrap) {
            std::fs::write(
                folder.path().join(file.file_name()),
                std::fs::read(file.path()).unwrap(),
            )
            .unwrap();
        }
        run(Command::new("bash").arg("run.sh").args(flags).current_dir(&folder));
        let script = script(
            &std::fs::read_to_string(folder.path().join("out/run.log")).unwrap(),
            FIRST_CYCLE,
        );
        let mut kernel = Self { folder, script, switches: Vec::new(), handles: BTreeMap::new() };
        let inspected = swoscope(&["inspect", "--json", kernel.elf().to_str().unwrap()]).json();
        assert_eq!(inspected["kernel"]["name"], "freertos");

        let mut ram = BTreeMap::new();
        for &(cycle, deed) in &kernel.script {
            let Deed::Store { address, bytes, value } = deed else { continue };
            ram.extend((address..).zip(value.to_le_bytes()).take(bytes.into()));
            if inspected["kernel"]["watch_address"] != address {
                continue;
            }
            let letters =
                (value + name_offset..).map_while(|at| ram.get(&at).filter(|&&byte| byte != 0));
            let name: String = letters.map(|&letter| char::from(letter)).collect();
            kernel.handles.insert(name.clone(), value);
            if kernel.switches.last().is_none_or(|(_, running)| *running != name) {
                kernel.switches.push((cycle, name));
            }
        }
        kernel
    }

    fn elf(&self) -> PathBuf {
        self.folder.path().join("out/app.elf")
    }

    fn record(&self, link: Link, follow: &[&str]) -> Recorded {
        Recorded::of(&self.script, &self.elf(), None, link, follow)
    }

    fn starts(&self, thread: &str) -> Vec<u64> {
        self.switches.iter().filter(|(_, name)| name == thread).map(|&(cycle, _)| cycle).collect()
    }

    /// The stores to a member of a thread's control block.
    fn member(&self, thread: &str, offset: u32) -> Vec<(u64, u32)> {
        stores(&self.script, self.handles[thread] + offset)
    }
}

/// How many of these `times` come after the link has been found to carry only light following.
fn after_trial(times: &[u64]) -> usize {
    times.iter().filter(|&&time| time > FIRST_CYCLE + 300 * TICK_CYCLES).count()
}

fn assert_switches_and_names(kernel: &Kernel) {
    let recorded = kernel.record(Link::Stock, &[]);
    assert_eq!(recorded.report["plan"], "threads");
    assert_eq!(
        recorded.report["tasks"].as_array().unwrap().len(),
        PRIORITIES.len(),
        "{}",
        recorded.report
    );
    let whole = recorded.report["duration_cycles"].as_f64().unwrap();
    let (mut seen, mut worst) = (0, 0.0f64);
    for (name, priority) in PRIORITIES {
        let thread = recorded.task(name);
        assert_eq!(
            (&thread["priority"], &thread["handle"]),
            (&priority.into(), &kernel.handles[name].into())
        );
        let starts = kernel.starts(name);
        let runs = recorded.runs(name, None);
        for start in runs.iter().filter_map(|run| run.start) {
            assert!(has_one_within(&starts, start, 1), "{name} did not start at {start:?}");
        }
        seen += runs.len();
        if ["even", "odd"].contains(&name) {
            assert!(
                runs.len() * 10 >= starts.len() * 8 && starts.len() >= 9,
                "{name}: {}",
                runs.len()
            );
        } else {
            assert!(
                (100..512).contains(&thread["stack"]["free_bytes"].as_u64().unwrap()),
                "{thread}"
            );
        }
        // The last thread runs on until the capture ends.
        let slices = kernel.switches.array_windows().filter(|[(_, running), _]| running == name);
        let busy: u64 = slices.map(|[(start, _), (end, _)]| end - start).sum();
        let shown = thread["load"].as_f64().unwrap()
            * whole
            * recorded.report["quality"]["observed_share"].as_f64().unwrap();
        if name != kernel.switches.last().unwrap().1 {
            worst = worst.max((shown - busy as f64).abs() / (1000 * TICK_CYCLES) as f64);
        }
    }
    println!(
        "{seen} of {} switches, loads within {:.2} points",
        kernel.switches.len(),
        worst * 100.0
    );
    assert!(seen * 100 >= kernel.switches.len() * 95 && worst < 0.005);
}

#[test]
#[ignore = "needs QEMU, Arm's GCC and the recipe that SWOSCOPE_FREERTOS_RECIPE names"]
fn its_switches_and_names_are_found_without_debug_info() {
    let kernel = Kernel::built_with(&[], 52);
    run(Command::new("arm-none-eabi-strip").arg("--strip-debug").arg(kernel.elf()));
    assert_switches_and_names(&kernel);
}

#[test]
#[ignore = "needs QEMU, Arm's GCC and the recipe that SWOSCOPE_FREERTOS_RECIPE names"]
fn debug_info_finds_the_members_that_an_option_has_moved() {
    assert_switches_and_names(&Kernel::built_with(
        &["-DconfigUSE_LIST_DATA_INTEGRITY_CHECK_BYTES=1"],
        68,
    ));
}

#[test]
#[ignore = "needs QEMU, Arm's GCC and the recipe that SWOSCOPE_FREERTOS_RECIPE names"]
fn following_names_the_planted_inversion_with_its_holder() {
    let kernel = Kernel::built_with(&[], 52);
    let event_lists = kernel.member("high", 40);
    let blocked: Vec<_> =
        event_lists.iter().filter(|(_, list)| *list != 0).map(|&(at, _)| at).collect();
    let woken: Vec<_> =
        event_lists.iter().filter(|(_, list)| *list == 0).map(|&(at, _)| at).collect();
    for link in [Link::Stock, Link::Fast] {
        let recorded = kernel.record(link, &["high"]);
        let waits = recorded.runs("waiting for lock", Some("high"));
        for wait in &waits {
            assert!(wait.start.is_none_or(|start| has_one_within(&blocked, start, 1)), "{wait:?}");
            // The thread leaves the mutex's list a few instructions before it joins the ready one.
            assert!(wait.end.is_none_or(|end| has_one_within(&woken, end, 60)), "{wait:?}");
        }
        let starts = kernel.starts("high");
        let timed =
            recorded.runs("high", None).into_iter().filter_map(|run| run.start.zip(run.latency));
        let readied =
            kernel.member("high", 20).into_iter().map(|(at, _)| at).chain(woken.iter().copied());
        let mut readied: Vec<_> = readied.collect();
        readied.sort_unstable();
        let mut latencies = 0;
        for (start, latency) in timed {
            let ready = (start.0 - latency, start.1 - latency);
            assert!(
                has_one_within(&starts, start, 1) && has_one_within(&readied, ready, 20),
                "{start:?}"
            );
            latencies += 1;
        }
        let [inversion] = &recorded.report["inversions"].as_array().unwrap()[..] else {
            panic!("{}", recorded.report["inversions"])
        };
        assert_eq!(
            [&inversion["thread"], &inversion["mutex"], &inversion["holder"]],
            ["high", "lock", "low"]
        );
        let count = inversion["count"].as_u64().unwrap() as usize;
        println!("{link:?}: {count} of {} inversions, {latencies} latencies", blocked.len());
        assert!(
            (after_trial(&blocked)..=blocked.len()).contains(&count)
                && latencies >= after_trial(&blocked)
        );
    }
}

#[test]
#[ignore = "needs QEMU, Arm's GCC and the recipe that SWOSCOPE_FREERTOS_RECIPE names"]
fn following_times_the_wakes_from_a_delay_beside_threads_of_the_same_priority() {
    let kernel = Kernel::built_with(&[], 52);
    let lists = kernel.member("mid", 20);
    let ready_list = lists.iter().find(|(_, list)| *list != 0).unwrap().1;
    let ready: Vec<_> =
        lists.iter().filter(|(_, list)| *list == ready_list).map(|&(at, _)| at).collect();
    for link in [Link::Stock, Link::Fast] {
        let runs = kernel.record(link, &["mid"]).runs("mid", None);
        let wakes: Vec<_> =
            runs.iter().filter_map(|run| Some(run.start?.0 - run.latency?)).collect();
        assert!(wakes.iter().all(|&wake| has_one_within(&ready, (wake, wake), 20)), "{wakes:?}");
        println!("{link:?}: {} latencies of {} wakes", wakes.len(), ready.len());
        assert!(wakes.len() * 2 >= ready.len());
    }
}

#[test]
#[ignore = "needs QEMU, Arm's GCC and the recipe that SWOSCOPE_FREERTOS_RECIPE names"]
fn following_the_holder_shows_the_priority_that_it_inherits() {
    let kernel = Kernel::built_with(&[], 52);
    let priorities = kernel.member("low", 44);
    let raised: Vec<_> = priorities.iter().filter(|(_, to)| *to == 3).map(|&(at, _)| at).collect();
    for link in [Link::Stock, Link::Fast] {
        let spells = kernel.record(link, &["low"]).runs("at priority 3", Some("low"));
        let starts: Vec<_> = spells.iter().filter_map(|spell| spell.start).collect();
        // It joins the ready list a few instructions after it gets the priority.
        assert!(starts.iter().all(|&start| has_one_within(&raised, start, 60)), "{starts:?}");
        println!("{link:?}: {} of {} times", starts.len(), raised.len());
        assert!(starts.len() >= after_trial(&raised));
    }
}
