//! Pulling the cable out during a capture.

use nusb::bus::Permission;
use swoscope_capture::{Capture, Destination, Diagnosis, Input, Overrides};
use swoscope_decoder::{Event, EventKind, GapCause, TransportLoss};
use swoscope_usb_tests::Bench;

use crate::boards::Board;
use crate::outcome::{ENOUGH_TICKS, Outcome, count_ticks, plan};

/// The events after the gap that marks a disconnection, if there is one.
fn after_the_break(events: &[Event]) -> &[Event] {
    let cause = GapCause::Transport(TransportLoss::Disconnected);
    let is_break = |event: &Event| matches!(event.kind, EventKind::Gap(gap) if gap.cause == cause);
    events.iter().position(is_break).map_or(&[], |index| &events[index + 1..])
}

test_on!(an_unplug_ends_the_capture_and_keeps_the_data: v2_1_f411, v3_u575);
fn an_unplug_ends_the_capture_and_keeps_the_data(board: Board) {
    let mut bench = Bench::new(board.nucleo);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("unplugged.swo");
    let mut live = plan(|_| {});
    live.destination = Some(Destination::new(path.clone()));
    let outcome = Outcome::of(Capture::start(live), |so_far| {
        if so_far.ticks() >= ENOUGH_TICKS {
            bench.unplug();
        }
    });
    assert_eq!(*outcome.diagnosis(), Diagnosis::Unplugged);

    let recorded = Outcome::of(Capture::open(Input::File(path), Overrides::default()), |_| {});
    recorded.assert_traced();
    assert!(recorded.events == outcome.events, "the recording has other events than the capture");
}

test_on!(a_reconnectable_capture_goes_on_after_a_replug: v2_1_f411, v3_u575);
fn a_reconnectable_capture_goes_on_after_a_replug(board: Board) {
    let mut bench = Bench::new(board.nucleo);
    let mut live = plan(|_| {});
    live.reconnectable = true;
    let capture = Capture::start(live);
    let control = capture.control();
    let mut tries = 0;
    let outcome = Outcome::of(capture, |so_far| {
        if tries < so_far.disconnections.len() {
            // The first try comes too early.
            if tries == 1 {
                bench.plug_in(Permission::Granted);
            }
            tries += 1;
            control.reconnect();
        } else if tries == 0 && so_far.ticks() >= ENOUGH_TICKS {
            bench.unplug();
        } else if count_ticks(after_the_break(&so_far.events)) >= ENOUGH_TICKS {
            control.stop();
        }
    });
    outcome.assert_traced();

    let reasons = [Diagnosis::Unplugged, Diagnosis::NoProbe].map(|reason| reason.to_string());
    assert_eq!(outcome.disconnections, reasons);
    assert!(count_ticks(after_the_break(&outcome.events)) >= ENOUGH_TICKS);
    assert_eq!((bench.target.halts(), bench.target.resets()), (0, 0));
}
