//! Choosing what to trace, and changing that while the core runs.

use swoscope_decoder::Prescaler;

use super::*;
use crate::sim::Trouble;
use crate::sim::part::F411;
use crate::sim::rtt::{Rtt, Timer};

impl Outcome {
    fn plans(&self) -> Vec<(Plan, Option<PlanCause>)> {
        let mut plans: Vec<_> =
            self.setups.iter().map(|setup| (setup.plan, setup.plan_cause)).collect();
        plans.dedup();
        plans
    }

    fn last_plan(&self) -> (Plan, Option<PlanCause>) {
        self.plans().pop().unwrap()
    }

    fn polls(&self) -> usize {
        let is_poll =
            |event: &&Event| matches!(event.kind, EventKind::Note(note) if note.active.is_some());
        self.events.iter().filter(is_poll).count()
    }
}

fn under(board: &SimulatedBoard, plan: Plan, seconds: f64) -> Outcome {
    let before = board.lock().settings();
    let outcome = capture_with(board, seconds, |options| options.plan = plan).ok();
    assert_eq!(board.halts(), 0);
    assert_eq!(board.lock().settings(), before);
    outcome
}

#[test]
fn auto_moves_only_where_another_plan_tells_more() {
    for (workload, plan, cause) in [
        (Workload::Demo, Plan::Everything, PlanCause::Fits),
        (Workload::Tick, Plan::Everything, PlanCause::Fits),
        (Workload::Chain, Plan::Everything, PlanCause::Bursts),
        (Workload::Freertos, Plan::Threads, PlanCause::LostSwitches),
        (Workload::Rtic, Plan::Turns, PlanCause::LateMarks),
        (Workload::Motor, Plan::Turns, PlanCause::Saturated),
    ] {
        let outcome = under(&running(workload), Plan::Auto, 2.0);
        assert_eq!(outcome.last_plan(), (plan, Some(cause)), "{workload:?}");
        assert_eq!((outcome.breaks(), outcome.diagnoses()), (vec![], vec![]), "{workload:?}");
    }
}

#[test]
fn auto_keeps_everything_beside_a_watch() {
    let board = running(Workload::Rtic);
    let outcome = capture_with(&board, 1.0, |options| {
        options.plan = Plan::Auto;
        options.instruments.watches.push(Watchpoint::new(
            super::board().names().variables[0].clone(),
            Accesses::Writes,
            false,
        ));
    });
    assert_eq!(outcome.last_plan(), (Plan::Everything, Some(PlanCause::Bursts)));
}

#[test]
fn a_core_or_a_board_without_swo_is_polled() {
    let m0 = board_of(families::stm32g0());
    m0.lock().set_rtt(None);
    let outcome = under(&m0, Plan::Auto, 1.0);
    assert_eq!(outcome.plans(), [(Plan::Sampled, Some(PlanCause::NoSwo))]);
    assert!(outcome.polls() > 500 && outcome.breaks().is_empty(), "{}", outcome.polls());
    let refusal = capture_with(&m0, 1.0, |options| options.plan = Plan::Tasks).refusal();
    assert_eq!(refusal, Diagnosis::PlanNeedsSwo { plan: "tasks" });

    let unwired = running(Workload::Motor);
    unwired.lock().trouble = Some(Trouble::SolderBridgeOpen);
    let outcome = under(&unwired, Plan::Auto, 2.5);
    assert_eq!(outcome.last_plan(), (Plan::Sampled, Some(PlanCause::SilentPin)));
    assert_eq!(outcome.diagnoses(), [Diagnosis::LineOpen]);
    assert!(outcome.polls() > 500);
}

#[test]
fn an_m0_with_marks_is_still_read_over_rtt() {
    let m0 = board_of(families::stm32g0());
    let timer = Timer { bits: 32, stated_hz: 1_000_000, cycles_per_tick: 64 };
    m0.lock().set_rtt(Some(Rtt::new(timer, true)));
    let outcome = capture_with(&m0, 0.3, |options| options.plan = Plan::Auto);
    assert!(outcome.ok().setups[0].decoding.is_rtt);
}

#[test]
fn a_recording_keeps_each_change_of_plan_and_only_polling_costs_a_break() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plans.swo");
    let board = running(Workload::Rtic);
    let mut live = plan(&board, 4.0, |_| {});
    live.destination = Some(Destination::new(path.clone()));
    let order = [Plan::Tasks, Plan::Turns, Plan::Interrupts, Plan::Sampled, Plan::Everything];
    let control = std::sync::Arc::new(std::sync::OnceLock::<Control>::new());
    for (step, plan) in (1..).zip(order) {
        let control = control.clone();
        at_second(&board, 0.6 * f64::from(step), move |_| control.wait().set_plan(plan));
    }
    let capture = Capture::start(live);
    control.set(capture.control()).unwrap();
    let outcome = Outcome::of(capture).ok();

    let recorded = Outcome::of_file(&path).ok();
    let plans: Vec<_> = recorded.plans().into_iter().map(|(plan, _)| plan).collect();
    assert_eq!(plans, [&[Plan::Everything][..], &order].concat());
    assert!(recorded.events == outcome.events);
    assert_eq!(
        outcome.breaks(),
        [GapCause::Transport(swoscope_decoder::TransportLoss::PlanChange)]
    );
    assert!(outcome.polls() > 200 && outcome.ticks_at_the_end() > 300 && board.halts() == 0);
}

#[test]
fn coarse_timestamps_are_used_only_if_they_add_up() {
    for (cycles_per_tick, used) in
        [(64, Prescaler::By64), (1, Prescaler::By1), (32, Prescaler::By1), (70, Prescaler::By1)]
    {
        let board = board_of(Part { prescalers: [1, 4, 16, cycles_per_tick], ..F411 });
        let outcome = capture_with(&board, 1.0, |options| options.prescaler = Prescaler::By64).ok();
        assert_eq!(outcome.setups[0].decoding.prescaler, used, "{cycles_per_tick}");
        assert_eq!(
            outcome.diagnoses().contains(&Diagnosis::PrescalerUnsound),
            used == Prescaler::By1
        );
        let seconds = outcome.events.last().unwrap().cycles.0 as f64 / 1e8;
        assert!((0.99..1.02).contains(&seconds) && outcome.breaks().is_empty(), "{seconds}");
    }
}
