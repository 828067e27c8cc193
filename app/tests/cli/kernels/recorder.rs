//! The recorder in Rust and in C, whose ring is read from what QEMU stored in RAM.

use std::ops::RangeInclusive;

use swoscope_decoder::{Action, EventKind, GapCause, Hz, KernelEvent, TransportLoss};

use super::*;

/// QEMU's TIM5 counts nanoseconds, and its SysTick is too fast. At this rate a tick is 1 ms again.
const TIM5_RATE: Hz = Hz(95_238_095);
/// The examples crash after about so many.
const LIFE_TICKS: usize = 1000;
const NOWHERE: u32 = 0x3000_0000;

/// One entry or exit, with the instructions that had run by then.
type Step = (u16, Action, i64);

struct Example {
    elf: PathBuf,
    machine: Machine,
    script: Script,
    steps: Vec<Step>,
}

pub(super) fn built_in_c(name: &str) -> PathBuf {
    Path::new(FIRMWARE).join("target/c").join(name)
}

fn crashing_examples(ticks: usize) -> impl Iterator<Item = Example> {
    let on_m0 = Path::new(FIRMWARE).join("target/thumbv6m-none-eabi/release/flight-recorder");
    let all = [
        (built("flight-recorder"), NETDUINO),
        (built_in_c("nucleo"), NETDUINO),
        (on_m0, MICROBIT),
        (built_in_c("microbit"), MICROBIT),
        (built_in_c("microbit-fixed-vectors"), MICROBIT),
    ];
    all.into_iter().map(move |(elf, machine)| Example::new(elf, machine, ticks))
}

impl Example {
    fn new(elf: PathBuf, machine: Machine, ticks: usize) -> Self {
        println!("{}", elf.display());
        let log = qemu_log(&elf, machine, ticks);
        let (mut steps, mut dated) = (Vec::<Step>::new(), 0);
        for line in log.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                [.., "acknowledge", "IRQ:", number, _, _, _, _] => {
                    steps.push((number.parse().unwrap(), Action::Enter, 0))
                }
                [.., "complete", "IRQ", number, _, _] => {
                    steps.push((number.parse().unwrap(), Action::Exit, 0))
                }
                ["@", count] => {
                    for step in &mut steps[dated..] {
                        step.2 = count.parse().unwrap();
                    }
                    dated = steps.len();
                }
                _ => {}
            }
        }
        steps.retain(|step| step.0 >= 15);
        Self { elf, machine, script: script(&log, 0), steps }
    }

    /// Connects when the firmware has run until `join`, for as long as it goes on.
    fn record(&self, join: u64, swd_speed: Option<Hz>) -> Recorded {
        let script: Script =
            self.script.iter().map(|&(at, deed)| (at.saturating_sub(join), deed)).collect();
        let milliseconds = (script.back().unwrap().0 / TICK_CYCLES).max(200);
        let firmware = firmware_of(&self.elf);
        let board = SimulatedBoard::replaying(script, false);
        board.load_flash(firmware.elf.as_ref().unwrap().image());
        let recorded = Recorded::from_board(&board, milliseconds, |options, overrides| {
            options.swd_speed = swd_speed;
            overrides.clock = self.is_m4().then_some(TIM5_RATE);
            overrides.firmware = Some(Arc::new(firmware));
        });
        assert_eq!(recorded.report["plan"], "recorder");
        recorded
    }

    /// A fault's registers are noted on the way to its handler.
    fn notes_faults(&self) -> bool {
        self.script
            .iter()
            .any(|(_, deed)| matches!(deed, Deed::Store { address: VTOR, value: 1.., .. }))
    }

    fn is_m4(&self) -> bool {
        self.machine.name == NETDUINO.name
    }

    fn crash(&self) -> u64 {
        self.script.iter().find(|(_, deed)| matches!(deed, Deed::Enter(3))).unwrap().0
    }

    /// Each unbroken stretch is a piece of QEMU's log, with the same nesting and lengths. Returns
    /// the share of that log that they cover, from the first on.
    fn share_seen(&self, recorded: &Recorded) -> f64 {
        // The recorder's own instructions lie outside a run. The M0's timer takes 16 for a tick.
        let (tick_nanoseconds, outside) = if self.is_m4() { (1, 14..=24) } else { (1000, 0..=120) };
        let doubtful = doubtful(&self.steps, outside.end() * 2 / 3);
        assert!(doubtful.iter().filter(|&&it| it).count() * 50 < doubtful.len());
        let (mut first, mut next, mut seen) = (None, 0, 0);
        for stretch in recorded.events.split(|event| matches!(event.kind, EventKind::Gap(_))) {
            let step = |event: &Event| match event.kind {
                EventKind::Exception { number, action }
                    if number.0 >= 15 && action != Action::Return =>
                {
                    Some((
                        number.0,
                        action,
                        (event.cycles.0 as i64 * tick_nanoseconds) >> self.machine.shift,
                    ))
                }
                _ => None,
            };
            let steps: Vec<_> = stretch.iter().filter_map(step).collect();
            let is_place =
                |&at: &usize| agrees(&steps, &self.steps[at..], &doubtful[at..], &outside);
            let place = (next..=self.steps.len() - steps.len()).find(is_place);
            let place = place.unwrap_or_else(|| panic!("QEMU never did {steps:?}"));
            first.get_or_insert(place);
            next = place + steps.len();
            seen += steps.len();
        }
        seen as f64 / (self.steps.len() - first.unwrap()) as f64
    }
}

/// Whether each step belongs to a run that was preempted so near an end that this can have been in
/// the recorder's own code. What preempts it there is recorded beside the run, and not inside it.
fn doubtful(steps: &[Step], near: i64) -> Vec<bool> {
    let mut doubtful = vec![false; steps.len()];
    let mut entries = Vec::new();
    for (at, &(_, action, _)) in steps.iter().enumerate() {
        if action == Action::Enter {
            entries.push(at);
        } else if let Some(entry) = entries.pop().filter(|entry| at - entry > 1) {
            let is_near = |first: usize| steps[first + 1].2 - steps[first].2 <= near;
            if is_near(entry) || is_near(at - 1) {
                doubtful[entry..=at].fill(true);
            }
        }
    }
    doubtful
}

/// Whether `truth` starts with the same steps, and each run in it is longer by the recorder's code.
fn agrees(seen: &[Step], truth: &[Step], doubtful: &[bool], outside: &RangeInclusive<i64>) -> bool {
    let mut leads = Vec::new();
    let mut sure = seen.iter().zip(truth).zip(doubtful).filter(|(_, doubtful)| !**doubtful);
    sure.all(|((seen, truth), _)| {
        let lead = truth.2 - seen.2;
        if seen.1 == Action::Enter {
            leads.push(lead);
        } else if !leads.pop().is_some_and(|at_entry| outside.contains(&(lead - at_entry))) {
            return false;
        }
        (seen.0, seen.1) == (truth.0, truth.1)
    })
}

fn gaps(recorded: &Recorded, cause: GapCause) -> usize {
    let is_it = |event: &&Event| matches!(event.kind, EventKind::Gap(gap) if gap.cause == cause);
    recorded.events.iter().filter(is_it).count()
}

#[test]
#[ignore = "needs the example firmware, QEMU and the plugin that SWOSCOPE_FREERTOS_RECIPE names"]
fn every_run_and_its_nesting_is_qemu_s_through_a_reset_and_an_overrun() {
    for example in crashing_examples(LIFE_TICKS * 5 / 2) {
        let whole = example.record(20 * TICK_CYCLES, None);
        let share = example.share_seen(&whole);
        assert!(share > 0.99, "{share}");
        assert_eq!(gaps(&whole, GapCause::Transport(TransportLoss::TargetReset)), 2);
        assert_eq!(
            whole.report["faults"].as_array().unwrap().len(),
            2 * usize::from(example.notes_faults())
        );
        let levels =
            whole.exported("value").into_iter().map(|it| it["value"].as_i64().unwrap() + 32_768);
        let levels: Vec<_> = levels.collect();
        let jumps = levels.array_windows().filter(|[before, after]| before * 75 % 65_537 != *after);
        assert!(jumps.count() == 2 && levels.len() > 2 * LIFE_TICKS);
        assert!(whole.runs("smooth", None).len() > LIFE_TICKS / 2);

        let outpaced = example.record(20 * TICK_CYCLES, Some(Hz(200_000)));
        let share = example.share_seen(&outpaced);
        assert!(
            outpaced.report["quality"]["overflows"].as_u64() > Some(1)
                && (0.02..0.95).contains(&share),
            "{share}"
        );
    }
}

#[test]
#[ignore = "needs the example firmware, QEMU and the plugin that SWOSCOPE_FREERTOS_RECIPE names"]
fn a_board_that_has_crashed_or_restarted_shows_what_led_up_to_it() {
    for mut example in crashing_examples(LIFE_TICKS * 3 / 2).filter(Example::notes_faults) {
        let crash = example.crash();
        let restarted = example.record(crash + 100 * TICK_CYCLES, None);
        let reset = example
            .script
            .iter()
            .position(|(_, deed)| matches!(deed, Deed::Store { address: VTOR, value: 0, .. }));
        example.script.truncate(reset.unwrap());
        let crashed = example.record(u64::MAX, None);
        for recorded in [restarted, crashed] {
            example.share_seen(&recorded);
            let [fault] = &recorded.report["faults"].as_array().unwrap()[..] else {
                panic!("{}", recorded.report)
            };
            let is_before = |event: &&Value| event["cycles"].as_u64() < fault["at_cycles"].as_u64();
            assert!(recorded.exported("value").iter().filter(is_before).count() > 8);
            let (source, function) = match example.elf.starts_with(built_in_c("")) {
                true => ("c/example/crash.c", "Filter_IRQHandler"),
                false => ("examples/flight-recorder/src/main.rs", "main"),
            };
            let source = std::fs::read_to_string(Path::new(FIRMWARE).join(source)).unwrap();
            let line = source
                .lines()
                .position(|line| line.contains("(NOWHERE)") || line.contains("NOWHERE.read"));
            assert_eq!(fault["place"]["line"], line.unwrap() + 1, "{fault}");
            assert!(fault["place"]["function"].as_str().unwrap().contains(function), "{fault}");
            assert_eq!(fault["address"].as_u64(), example.is_m4().then_some(NOWHERE.into()));
            assert!(recorded.run(&["report"]).text().contains("HardFault"));
        }
    }
}

#[test]
#[ignore = "needs the example firmware, QEMU and the plugin that SWOSCOPE_FREERTOS_RECIPE names"]
fn one_include_gives_freertos_s_switches_waits_and_inheritance_beside_its_interrupts() {
    let example = Example::new(built_in_c("freertos"), NETDUINO, 1500);
    let recorded = example.record(20 * TICK_CYCLES, None);
    assert!(example.share_seen(&recorded) > 0.99);
    assert_eq!(recorded.report["quality"]["gap_count"], 0);

    let current = symbol(&example.elf, " pxCurrentTCB").start;
    let mut truth: Vec<_> =
        stores(&example.script, current).into_iter().map(|(_, thread)| thread).collect();
    let runs = |event: &Event| {
        if let EventKind::Kernel(KernelEvent::Runs(thread)) = event.kind {
            Some(thread.0)
        } else {
            None
        }
    };
    let mut switches: Vec<_> = recorded.events.iter().filter_map(runs).collect();
    truth.dedup();
    switches.dedup();
    assert!(
        truth.windows(switches.len()).any(|part| part == switches)
            && switches.len() * 10 > truth.len() * 8
    );

    for (name, priority) in
        [("logger", 1), ("flush", 2), ("erase sector", 2), ("control", 3), ("average", 4)]
    {
        assert_eq!(recorded.task(name)["priority"], priority);
        assert!(
            recorded.runs(name, None).iter().filter(|run| run.latency.is_some()).count() > 10,
            "{name}"
        );
    }
    let inversion = &recorded.report["inversions"][0];
    assert_eq!(
        [&inversion["thread"], &inversion["mutex"], &inversion["holder"]],
        ["control", "bus", "logger"]
    );
    assert_eq!(inversion["count"], recorded.runs("at priority 3", Some("logger")).len());
    assert!(recorded.runs("waiting for readings", Some("average")).len() > 100);

    let schedule: Value =
        serde_json::from_slice(&recorded.run(&["schedule", "--json"]).stdout).unwrap();
    let control = task_where(&schedule, "name", "control");
    assert_eq!(control["meets"], true, "handlers that cannot run leave nothing open: {control}");
    assert!(control["terms"].to_string().contains("Blocked by logger (bus)"), "{control}");
    assert!(
        control["seen_cycles"].as_u64() >= inversion["longest_cycles"].as_u64(),
        "its wait for the mutex is a part of a run"
    );
    for task in schedule["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|task| !task["response_cycles"].is_null())
    {
        assert!(task["seen_cycles"].as_u64() <= task["response_cycles"].as_u64(), "{task}");
    }
}

#[test]
#[ignore = "needs the example firmware, QEMU and the plugin that SWOSCOPE_FREERTOS_RECIPE names"]
fn embassy_s_hooks_and_rtic_s_marks_time_every_poll_in_the_same_ring() {
    for (name, tasks) in [
        ("embassy-sensor-recorder", ["sample", "filter", "check_limits"]),
        ("rtic2-motor-recorder", ["planner", "telemetry", "planner"]),
    ] {
        let example = Example::new(built(name), NETDUINO, 1500);
        let recorded = example.record(20 * TICK_CYCLES, None);
        // It repeats itself, so the trace also matches the time before the capture.
        assert!(
            example.share_seen(&recorded) > 0.85 && recorded.report["quality"]["gap_count"] == 0
        );
        for task in tasks {
            let runs = recorded.runs(task, None);
            let timed = runs.iter().filter(|run| run.is_measured && run.latency.is_some()).count();
            assert!(timed > 8 && timed + 1 >= runs.len(), "{task}: {timed} of {}", runs.len());
            assert_ne!(recorded.task(task)["runs_are_inferred"], true);
        }
    }
}
