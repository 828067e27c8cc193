//! Captures from a board that stays plugged in.

use swoscope_capture::{Baud, Capture};
use swoscope_usb_tests::{Bench, CommandKind};

use crate::boards::Board;
use crate::outcome::{ENOUGH_TICKS, Outcome, plan};

/// Half of the 3% that a UART bears.
const BAUD_TOLERANCE: f64 = 0.015;
/// A busy host dates the cycle counter's readings less well.
const CLOCK_TOLERANCE: f64 = 0.01;

fn is_near(value: f64, wanted: f64, tolerance: f64) -> bool {
    (value / wanted - 1.0).abs() <= tolerance
}

test_on!(a_capture_works_everything_out_and_leaves_no_mark: v2_1_f411, v3_u575, v3_h743);
fn a_capture_works_everything_out_and_leaves_no_mark(board: Board) {
    let bench = Bench::new(board.nucleo);
    let target = &bench.target;
    let found = target.settings();
    let outcome = Outcome::of_short(plan(|options| options.selector = Some(board.selector.into())));
    outcome.assert_traced();

    let setup = outcome.setups.last().unwrap();
    assert_eq!((setup.source.as_deref(), setup.simulated), (Some(board.probe), false));
    assert_eq!(setup.chip.as_deref(), Some(board.chip));
    let clock = setup.clock.unwrap();
    assert!(is_near(clock.0 as f64, board.clock.0 as f64, CLOCK_TOLERANCE), "{clock}");
    assert_eq!((target.halts(), target.bus_faults(), target.resets()), (0, 0, 0));
    assert_eq!(target.settings(), found);
}

test_on!(a_second_capture_follows_the_first: v2_1_f411, v3_u575);
fn a_second_capture_follows_the_first(board: Board) {
    let _bench = Bench::new(board.nucleo);
    Outcome::of_short(plan(|_| {})).assert_traced();
    Outcome::of_short(plan(|_| {})).assert_traced();
}

test_on!(reset_and_capture_resets_the_chip: v2_1_f411, v3_u575);
fn reset_and_capture_resets_the_chip(board: Board) {
    let bench = Bench::new(board.nucleo);
    Outcome::of_short(plan(|options| options.reset = true)).assert_traced();
    let target = &bench.target;
    assert!(target.resets() > 0);
    assert_eq!((target.halts(), target.bus_faults()), (0, 0));
}

test_on!(the_probe_is_asked_for_a_rate_that_it_has: v2_1_f411, v3_u575, v3_h743);
fn the_probe_is_asked_for_a_rate_that_it_has(board: Board) {
    let bench = Bench::new(board.nucleo);
    let outcome = Outcome::of_short(plan(|_| {}));
    outcome.assert_traced();

    let bauds = bench.bauds();
    let [asked, sent] = [*bauds.last().unwrap(), outcome.setups.last().unwrap().baud.unwrap()];
    assert!(is_near(sent.0.into(), asked.0.into(), BAUD_TOLERANCE), "{sent} into {asked}");
    for baud in bauds {
        let fits = |rate: &Baud| is_near(baud.0.into(), rate.0.into(), BAUD_TOLERANCE);
        assert!(board.rates.iter().any(fits), "{baud}");
    }
}

test_on!(a_register_access_takes_two_commands: v2_1_f411, v3_u575);
fn a_register_access_takes_two_commands(board: Board) {
    const ACCESSES: u32 = 100;
    let bench = Bench::new(board.nucleo);
    let capture = Capture::start(plan(|_| {}));
    let control = capture.control();
    let mut start = None;
    let mut steady = None;
    let outcome = Outcome::of(capture, |so_far| {
        if so_far.ticks() < ENOUGH_TICKS || steady.is_some() {
            return;
        }
        let now = bench.tally();
        let since_start = now - *start.get_or_insert(now);
        if since_start.memory_accesses() >= ACCESSES {
            steady = Some(since_start);
            control.stop();
        }
    });
    outcome.assert_traced();

    let steady = steady.unwrap();
    let commands = steady.commands() - steady.of(CommandKind::SwoPoll);
    // The count can start or end between an access and its status.
    assert!(commands.abs_diff(2 * steady.memory_accesses()) <= 1, "{steady:?}");
}
