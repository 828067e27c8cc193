//! Listing a probe, and opening it.

use nusb::bus::Permission;
use swoscope_capture::{Diagnosis, probes};
use swoscope_usb_tests::Bench;

use crate::boards::Board;
use crate::driver::Driver;
use crate::outcome::{Outcome, plan};

test_on!(the_probe_is_listed_while_it_is_plugged_in: v2_1_f411, v3_u575);
fn the_probe_is_listed_while_it_is_plugged_in(board: Board) {
    let mut bench = Bench::new(board.nucleo);
    let [probe] = &probes()[..] else { panic!("{:?}", probes()) };
    assert_eq!((&*probe.name, &*probe.selector), (board.probe, board.selector));
    assert!(probe.accessible);
    assert_eq!(bench.tally().commands(), 0, "listing must not disturb a probe that is in use");

    bench.unplug();
    assert_eq!(probes(), []);
    assert_eq!(*Outcome::of_short(plan(|_| {})).diagnosis(), Diagnosis::NoProbe);
}

test_on!(a_probe_without_permission_is_listed_and_refused: v2_1_f411, v3_u575);
fn a_probe_without_permission_is_listed_and_refused(board: Board) {
    let mut bench = Bench::new(board.nucleo);
    bench.plug_in(Permission::Denied);
    assert!(!probes()[0].accessible);
    assert_eq!(*Outcome::of_short(plan(|_| {})).diagnosis(), Diagnosis::NoPermission);
}

test_on!(a_probe_that_a_debugger_has_is_busy: v2_1_f411, v3_u575);
fn a_probe_that_a_debugger_has_is_busy(board: Board) {
    let _bench = Bench::new(board.nucleo);
    let _debugger = Driver::attach();
    assert_eq!(*Outcome::of_short(plan(|_| {})).diagnosis(), Diagnosis::ProbeBusy);
}
