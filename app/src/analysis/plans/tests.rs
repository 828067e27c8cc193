//! Each plan on ordinary firmware, against the simulated board's ground truth.

use std::collections::HashSet;
use std::time::Duration;

use swoscope_capture::{Capture, Live, ProbeOptions, SimulatedBoard, Source, TrueRun, Workload};
use swoscope_decoder::{Cycles, Exception, Hz};

use super::*;
use crate::analysis::budgets::{Budgets, Verdict};
use crate::dev::testing::task_named;
use crate::model::{Bounds, Certainty, Figure, Metric, Share, Span};
use crate::session::Trace;
use crate::storage::DetailStore;

const EXECUTOR_CYCLES: Cycles = Cycles(40);

struct Captured {
    trace: Trace<DetailStore>,
    truth: Vec<TrueRun>,
}

impl Captured {
    fn new(workload: Workload, plan: Plan, seed: u64, milliseconds: u64) -> Self {
        let board = SimulatedBoard::unpaced_running(workload, seed, Duration::MAX);
        let mut options = ProbeOptions::default();
        options.board = Some(board.clone());
        options.plan = plan;
        // An ST-LINK V2-1 then reads 100 kB/s.
        options.swd_speed = (plan == Plan::Recorder).then_some(Hz(1_800_000));
        let mut live = Live::new(Source::Probe(options));
        live.duration = Some(Duration::from_millis(milliseconds));
        let mut trace = Trace::default();
        for update in Capture::start(live) {
            trace.apply(update).unwrap();
        }
        Self { trace, truth: board.true_runs() }
    }

    fn true_runs<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a TrueRun> {
        let Span { start, end } = self.trace.timeline().extent;
        self.truth
            .iter()
            .filter(move |run| run.task == name && start <= run.start && run.end <= end)
    }

    fn exact_runs(&self, name: &str) -> u64 {
        self.trace.statistics().task(task_named(&self.trace, name)).measured_runs
    }

    fn true_load(&self, name: &str) -> f64 {
        let busy: Cycles = self.true_runs(name).map(|run| run.execution).sum();
        Share::of(busy, self.trace.timeline().extent.len()).0
    }

    /// Each run with two ends is one of its own that really ran. Returns how many there are.
    #[track_caller]
    fn assert_sound(&self) -> usize {
        assert_eq!(self.trace.timeline().contradictions, 0);
        assert!(!self.trace.statistics().is_time_missing());
        let tasks = self.trace.tasks();
        let mut count = 0;
        for id in tasks.ids().filter(|&id| tasks[id].kind.is_task()) {
            let mut truths = self.truth.iter().filter(|run| run.task == tasks[id].name);
            let runs = &self.trace.sink().track(id).runs;
            for run in runs.rows(0..runs.len()).filter(|run| run.certainty() != Certainty::Unknown)
            {
                // An inferred poll includes some of its executor's work, and what interrupts that.
                let span = run.widest_span();
                let within = self.truth.iter().filter(|it| {
                    it.exception.is_some() && span.start <= it.start && it.end <= span.end
                });
                let extra = within.map(|handler| handler.execution + EXECUTOR_CYCLES);
                let slack =
                    if run.is_inferred { EXECUTOR_CYCLES + extra.sum() } else { Cycles::ZERO };
                let holds = |bounds: Option<Bounds>, value| {
                    bounds.is_some_and(|b| (b.least - slack..=b.most + slack).contains(&value))
                };
                let found = truths.find(|truth| {
                    holds(run.start_bounds(), truth.start) && holds(run.end_bounds(), truth.end)
                });
                let truth =
                    found.unwrap_or_else(|| panic!("{} never ran as {run:?}", tasks[id].name));
                if let Some(ready) = truth.ready.filter(|_| run.ready.is_some()) {
                    assert!(
                        holds(run.measure(Metric::Latency, None), truth.start - ready),
                        "{run:?}"
                    );
                }
                count += 1;
            }
        }
        count
    }

    fn verdict(&self, task: &str, rule: &str) -> Verdict {
        let text = format!("(accept_unobserved: \"100%\", tasks: {{ \"{task}\": ({rule}) }})");
        self.trace.judge(&Budgets::parse(&text).unwrap()).verdict()
    }
}

#[test]
fn no_bound_misses_the_truth_under_any_plan() {
    for &workload in Workload::ALL {
        for (seed, plan) in (1..).zip([
            Plan::Everything,
            Plan::Everything,
            Plan::Auto,
            Plan::Interrupts,
            Plan::Turns,
        ]) {
            let runs = Captured::new(workload, plan, seed, 600).assert_sound();
            assert!(runs > 250, "{workload:?} {plan:?}: {runs}");
        }
    }
}

#[test]
fn marks_alone_time_nearly_every_poll_and_its_latency() {
    for seed in 1..6 {
        let captured = Captured::new(Workload::Rtic, Plan::Tasks, seed, 1000);
        captured.assert_sound();
        let numbers = captured.trace.statistics().task(task_named(&captured.trace, "planner"));
        let polls = captured.true_runs("planner").count() as u64;
        assert!(numbers.distribution(Metric::Latency).count() * 100 >= polls * 99, "seed {seed}");
    }
}

#[test]
fn switches_alone_time_nearly_every_slice_of_a_thread() {
    for seed in 1..4 {
        let captured = Captured::new(Workload::Freertos, Plan::Threads, seed, 1000);
        captured.assert_sound();
        let [mut exact, mut all] = [0; 2];
        for name in ["control", "parser", "report", "IDLE"] {
            let load = captured.trace.statistics().load(task_named(&captured.trace, name)).unwrap();
            let bounds = [load.least(), load.most().unwrap()];
            let truth = captured.true_load(name);
            assert!(bounds.iter().all(|bound| (bound.0 - truth).abs() < 0.005), "{name}: {load:?}");
            exact += captured.exact_runs(name);
            all += captured.true_runs(name).count() as u64;
        }
        assert!(exact * 100 >= all * 99, "seed {seed}: {exact} of {all}");
    }
}

#[test]
fn the_recorder_times_nearly_every_run_through_a_stock_probe() {
    use Workload::{Chain, Freertos, Io, Motor, Rtic};
    for (workload, least) in
        [(Io, 0.99), (Chain, 0.99), (Freertos, 0.99), (Rtic, 0.99), (Motor, 0.5)]
    {
        let Captured { trace, truth } = Captured::new(workload, Plan::Recorder, 1, 2000);
        let tasks = trace.tasks();
        let runs_of = |id| {
            let runs = &trace.sink().track(id).runs;
            runs.rows(0..runs.len()).filter(|run| run.certainty() == Certainty::Measured)
        };
        let mut seen: Vec<_> = tasks
            .ids()
            .filter(|&id| tasks[id].kind.is_task() || tasks[id].kind.is_kernel_thread())
            .flat_map(|id| runs_of(id).map(move |run| (run.widest_span(), tasks[id].name.as_str())))
            .collect();
        seen.sort_by_key(|(span, _)| span.start);
        // The ring's clock is not the one that the truth is counted by.
        let true_runs: HashSet<_> =
            truth.iter().map(|run| (run.task, run.start, run.end)).collect();
        let is_true = |&(span, name): &(Span, &str), offset| {
            true_runs.contains(&(name, span.start + offset, span.end + offset))
        };
        let offsets = truth.iter().map(|run| run.start - seen[0].0.start);
        let offset =
            offsets.into_iter().find(|&offset| seen.iter().all(|run| is_true(run, offset)));
        let (from, to) = (offset.unwrap(), offset.unwrap() + trace.timeline().extent.end);
        let is_recorded = |run: &&TrueRun| {
            from <= run.start && run.end <= to && run.exception != Some(Exception(14))
        };
        let share = seen.len() as f64 / truth.iter().filter(is_recorded).count() as f64;
        let stretch = seen.len() as u64 / (trace.statistics().gap_count() + 1);
        println!("{workload:?}: {share:.4} of the runs, in stretches of {stretch}");
        assert!(share >= least && stretch > 500 && to - from > Cycles(150_000_000));
    }
}

#[test]
fn spells_measure_three_hundred_runs_a_second_on_a_full_link() {
    let captured = Captured::new(Workload::Motor, Plan::Turns, 1, 2000);
    assert!(captured.exact_runs("ADC") >= 600, "{}", captured.exact_runs("ADC"));
    let statistics = captured.trace.statistics();
    assert!(statistics.untraced().handlers > Share(0.7) && statistics.observed_share() > 0.75);
    let reasons = captured.trace.quality().reasons;
    assert!(reasons.iter().any(|reason| reason.text.contains("figures are of a sample")));
}

#[test]
fn polls_find_each_load_within_its_error_bars() {
    for (workload, name) in
        [(Workload::Motor, "ADC"), (Workload::Chain, "EXTI0"), (Workload::Demo, "control")]
    {
        let captured = Captured::new(workload, Plan::Sampled, 1, 10_000);
        let load = captured.trace.statistics().load(task_named(&captured.trace, name));
        let Some(Figure::Sampled(Share(found), Share(error))) = load else { panic!("{load:?}") };
        // True runs are counted from when trace was switched on, which it never was.
        let busy: Cycles =
            captured.truth.iter().filter(|run| run.task == name).map(|run| run.execution).sum();
        let truth = Share::of(busy, captured.truth.last().unwrap().end).0;
        assert!((found - truth).abs() < 1.5 * error && error < 0.01, "{name}: {load:?}, {truth}");
    }
}

#[test]
fn a_load_s_bounds_hold_for_the_time_that_was_not_traced_too() {
    for (plan, name) in
        [(Plan::Turns, "control"), (Plan::Turns, "planner"), (Plan::Tasks, "planner")]
    {
        let captured = Captured::new(Workload::Rtic, plan, 1, 1000);
        let load =
            captured.trace.statistics().proved_load(task_named(&captured.trace, name)).unwrap();
        let bounds = load.least().0..=load.most().unwrap().0;
        let truth = captured.true_load(name);
        assert!(bounds.contains(&truth), "{plan:?} {name}: {load:?}, {truth}");
    }
}

#[test]
fn no_budget_holds_or_breaks_on_time_that_was_not_traced() {
    use Verdict::{Broken, Held, Unsure};
    let generous = ["max_execution: \"2ms\"", "max_load: \"99%\"", "max_period: \"2ms\""];
    for (plan, expected) in [
        (Plan::Everything, [Held, Held]),
        (Plan::Interrupts, [Held, Unsure]),
        (Plan::Tasks, [Unsure, Held]),
        (Plan::Turns, [Unsure, Unsure]),
        (Plan::Sampled, [Unsure, Unsure]),
    ] {
        let captured = Captured::new(Workload::Demo, plan, 1, 600);
        for rule in &generous[..2] {
            assert_eq!(
                ["adc", "telemetry"].map(|task| captured.verdict(task, rule)),
                expected,
                "{plan:?} {rule}"
            );
        }
        assert_eq!(captured.verdict("adc", generous[2]), expected[0], "{plan:?}");
        assert_ne!(captured.verdict("planner", "min_runs: 55"), Broken, "{plan:?}");
    }
    let turns = Captured::new(Workload::Demo, Plan::Turns, 1, 600);
    assert_eq!(turns.verdict("adc", "max_execution: \"10us\""), Broken);
    assert_eq!(
        turns.verdict("planner", "max_execution: \"10us\""),
        Unsure,
        "interrupts may be in it"
    );
}

#[test]
fn advice_never_asks_for_what_is_done_or_cannot_be() {
    let advice = |baud, plan_cause| {
        let mut setup = Setup::default();
        setup.chip = Some("STM32F411".into());
        setup.names = SimulatedBoard::new(1).names();
        setup.baud = Some(Baud(baud));
        setup.plan_cause = plan_cause;
        link_advice(&setup)
    };
    assert!(advice(1_000_000, None).starts_with("Raise the baud rate"));
    assert!(advice(2_000_000, None).contains("turns plan"));
    assert!(advice(2_000_000, Some(PlanCause::Bursts)).contains("serial adapter"));
    assert!(!advice(12_000_000, Some(PlanCause::Bursts)).contains("adapter"));
}

#[test]
fn no_marked_run_is_misplaced_on_a_link_that_reorders() {
    for seed in 10..30 {
        Captured::new(Workload::Rtic, Plan::Everything, seed, 400).assert_sound();
    }
}
