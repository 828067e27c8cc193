//! The Embassy example, and the RTIC 2 one built without its marks.

use super::*;

const TICKS: usize = 2000;
/// From the store that takes a batch to the one that clears its first task's flag.
const DISPATCH_CYCLES: u64 = 40;

/// WFE does not sleep in QEMU. This takes out the turns of the executor's loop that a core would
/// sleep through, by the architecture's rules for the event register.
fn put_to_sleep(script: &mut Script, queue: u32) {
    let [mut has_event, mut is_asleep, mut is_woken] = [true, false, false];
    script.retain(|&(_, deed)| match deed {
        Deed::Store { address, value: 0, .. } if address == queue => {
            is_asleep = !std::mem::take(&mut is_woken) && !std::mem::take(&mut has_event);
            !is_asleep
        }
        Deed::Store { address, .. } => {
            has_event |= address == queue;
            !is_asleep
        }
        _ => {
            is_woken |= std::mem::take(&mut is_asleep);
            has_event = true;
            true
        }
    });
}

/// Of the polls from the first that was seen.
#[derive(Debug)]
struct Shares {
    seen: f64,
    with_latency: f64,
    measured: f64,
}

/// When each poll became ready, and when it began.
struct TruePolls(Vec<(u64, u64)>);

impl TruePolls {
    fn of_flag(script: &Script, flag: u32) -> Self {
        let mut woken = None;
        let mut polls = Vec::new();
        for (cycle, value) in stores(script, flag) {
            match value {
                0 => polls.extend(woken.take().map(|woken| (woken, cycle))),
                _ => _ = woken.get_or_insert(cycle),
            }
        }
        Self(polls)
    }

    fn compare(&self, recorded: &Recorded, name: &str, slack: u64) -> Shares {
        let starts: Vec<_> = self.0.iter().map(|&(_, start)| start).collect();
        let runs = recorded.runs(name, None);
        assert_eq!(recorded.task(name)["runs_are_inferred"], true);
        for run in &runs {
            let Some(start) = run.start else { continue };
            assert!(has_one_within(&starts, start, slack), "{name} was not polled at {start:?}");
            if let Some(latency) = run.latency {
                let (woken, began) = self.0[starts.partition_point(|&it| it + slack < start.0)];
                assert!(
                    latency.abs_diff(began - woken) <= 2 * slack,
                    "{name}: {run:?}, woken at {woken}"
                );
            }
        }
        let first = runs.iter().find_map(|run| run.start).unwrap().0;
        let all = starts.iter().filter(|&&start| start + slack >= first).count() as f64;
        let share =
            |is_it: fn(&SeenRun) -> bool| runs.iter().filter(|run| is_it(run)).count() as f64 / all;
        let shares = Shares {
            seen: share(|_| true),
            with_latency: share(|run| run.latency.is_some()),
            measured: share(|run| run.is_measured),
        };
        println!("{name} under {}, of {all} polls: {shares:.2?}", recorded.report["plan"]);
        assert!(all >= 8.0 && shares.seen <= 1.0 + 1.0 / all);
        shares
    }
}

#[test]
#[ignore = "needs the example firmware, QEMU and the plugin that SWOSCOPE_FREERTOS_RECIPE names"]
fn embassy_s_polls_are_those_that_its_tasks_flags_show() {
    let elf = built("embassy-sensor");
    let pool = |function: &str| symbol(&elf, &format!("::{function}::POOL"));
    let blinks = pool("blink");
    let tasks = [
        ("sample", pool("sample").start),
        ("filter", pool("filter").start),
        ("blink[0]", blinks.start),
        ("blink[1]", blinks.start.midpoint(blinks.end)),
        ("check_limits", pool("check_limits").start),
    ];
    let inspected = swoscope(&["inspect", "--json", elf.to_str().unwrap()]).json();
    let kernel = &inspected["kernel"];
    assert_eq!((&kernel["name"], &kernel["watch_address"]), (&"embassy".into(), &Value::Null));
    for (name, handle) in tasks {
        let thread = serde_json::json!({ "name": name, "handle": handle });
        assert!(kernel["threads"].as_array().unwrap().contains(&thread), "{kernel}");
    }

    let mut script = script(&qemu_log(&elf, NETDUINO, TICKS), 0);
    let queue = stores(&script, tasks[0].1 + 8).last().unwrap().1;
    put_to_sleep(&mut script, queue);
    let compare = |recorded: &Recorded, (name, handle): (&str, u32)| {
        TruePolls::of_flag(&script, handle + 1).compare(recorded, name, DISPATCH_CYCLES)
    };
    let [sample, filter, blink, ..] = tasks;
    let stock = Recorded::of(&script, &elf, None, Link::Stock, &[]);
    assert_eq!(stock.report["quality"]["gap_count"], 0);
    assert!(tasks.iter().all(|&task| compare(&stock, task).seen > 0.98));
    assert!(compare(&stock, sample).with_latency > 0.98);
    let fast = Recorded::of(&script, &elf, None, Link::Fast, &[]);
    assert!(compare(&fast, sample).measured > 0.85);
    let following = Recorded::of(&script, &elf, None, Link::Stock, &["filter", "blink[0]"]);
    assert!([filter, blink].iter().all(|&task| compare(&following, task).with_latency > 0.98));
}

#[test]
#[ignore = "needs the example firmware, QEMU and the plugin that SWOSCOPE_FREERTOS_RECIPE names"]
fn rtic_s_latency_needs_only_the_elf() {
    let elf = built("rtic2-motor-unmarked");
    let source = Path::new(FIRMWARE).join("examples/rtic2-motor/src/main.rs");
    let script = script(&qemu_log(&elf, NETDUINO, TICKS), 0);
    // Of an executor's last two bytes, `pending` is the one that is cleared no later than the other.
    let polls = |task: &str, ticks_apart: usize| {
        let executor = symbol(&elf, &format!("__rtic_internal_{task}_EXEC"));
        let all = executor.map(|flag| TruePolls::of_flag(&script, flag));
        let regular = all.filter(|polls| polls.0.len().abs_diff(TICKS / ticks_apart) <= 1);
        regular.min_by_key(|polls| polls.0[1].1).unwrap()
    };
    let shares = |link, source, follow| {
        let recorded = Recorded::of(&script, &elf, source, link, follow);
        [("planner", 10), ("telemetry", 50)]
            .map(|(task, apart)| polls(task, apart).compare(&recorded, task, 1))
    };
    for source in [Some(&*source), None] {
        assert!(shares(Link::Fast, source, &[]).iter().all(|shares| shares.measured > 0.97));
    }
    // Unless they are followed, the flags take turns with the interrupts.
    assert!(shares(Link::Stock, None, &[]).iter().all(|shares| shares.with_latency > 0.25));
    let following = shares(Link::Stock, None, &["planner", "telemetry"]);
    assert!(following.iter().all(|shares| shares.with_latency > 0.97));
}
