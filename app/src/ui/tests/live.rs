use std::io::Write;

use swoscope_capture::Capture;

use super::*;
use crate::model::{Certainty, Metric};
use crate::session::Trace;
use crate::storage::DetailStore;
use crate::ui::scene::Motion;
use crate::ui::scene::SourceMessage;

impl Window {
    pub(super) fn connected() -> Self {
        let mut window = Self::empty();
        window.click("Connect");
        assert!(
            window.shows("Other sources, for a target"),
            "with no probe there is a choice to make"
        );
        window.harness.get_all_by_label_contains("Connect: Simulated").last().unwrap().click();
        window.wait_until(|window| window.events() > 15_000);
        window
    }

    fn events(&self) -> u64 {
        self.harness.state().shown.as_ref().map_or(0, |shown| shown.trace().timeline().events)
    }

    pub(super) fn stop(&mut self) -> Trace<DetailStore> {
        self.click("Stop");
        self.wait_until_loaded();
        let path = self.shown().session.path.clone().unwrap();
        let mut recorded = Trace::<DetailStore>::default();
        let capture = Capture::open(Input::File(path), Default::default());
        for update in capture {
            recorded.apply(update).unwrap();
        }
        assert_eq!(recorded.timeline().events, self.events());
        recorded
    }
}

#[test]
fn one_click_shows_the_boards_tasks_and_every_measured_run_is_true() {
    let mut window = Window::connected();
    assert!(
        window.shows("control track") && window.shows("Simulated") && window.shows("% of 2 Mbaud")
    );
    assert!(
        window.rect("adc track").top() < window.rect("planner track").top(),
        "tracks go by priority"
    );
    let trace = window.stop();
    assert_eq!(window.board.halts(), 0);

    let truth = window.board.true_runs();
    let mut measured = 0;
    for id in trace.tasks().ids().filter(|&id| trace.tasks()[id].kind.is_task()) {
        let runs = &trace.sink().track(id).runs;
        for run in runs.rows(0..runs.len()).filter(|run| run.certainty() == Certainty::Measured) {
            let true_run =
                &truth[truth.binary_search_by_key(&run.span.end, |run| run.end).unwrap()];
            assert_eq!(
                (trace.tasks()[id].name.as_str(), run.span.start),
                (true_run.task, true_run.start)
            );
            assert_eq!(
                run.measure(Metric::Execution, None).unwrap().exact(),
                Some(true_run.execution)
            );
            measured += 1;
        }
    }
    assert!(measured * 100 > truth.len() * 98, "{measured} of {}", truth.len());
}

#[test]
fn the_view_pauses_while_capture_goes_on() {
    let mut window = Window::connected();
    window.press(Key::Space);
    let paused = window.view().viewport;
    let events = window.events();
    window.wait_until(|window| window.events() > events + 2000);
    assert_eq!(window.view().viewport, paused);
    window.press(Key::End);
    window.wait_until(|window| window.view().viewport.time(0.0) > paused.time(1.0));
    window.press(Key::A);
    assert_eq!(window.view().motion, Motion::Still);
}

#[test]
fn unplugging_keeps_the_data_and_offers_reconnect() {
    let mut window = Window::connected();
    window.board.set_plugged(false);
    window.wait_until(|window| window.shows("was unplugged"));
    let events = window.events();
    assert!(window.shows("tick track"));
    window.board.set_plugged(true);
    window.click("Reconnect");
    window.wait_until(|window| window.events() > events + 2000 && !window.shows("Reconnect"));
    assert_eq!(window.stop().sink().breaks.len(), 1);
}

#[test]
fn a_saved_capture_reopens_as_it_was_live() {
    let mut window = Window::connected();
    let live = window.stop();
    let path = window.folder.path().join("kept.swo");
    window.send(SourceMessage::SaveAs(path.clone()));
    window.wait_until(|window| window.shows("Saved as"));
    window.drop_file(path);
    assert!(window.shows("kept.swo") && window.shows("Simulated"));
    let shown = window.shown();
    assert!(shown.trace().statistics() == live.statistics());
}

#[test]
fn a_tcp_server_is_a_source_too() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut window = Window::empty();
    window.click("Other sources…");
    window.harness.get_by_role_and_label(Role::TextInput, "TCP").click();
    window.settle();
    window.type_text(&listener.local_addr().unwrap().to_string());
    window.press(Key::Enter);
    listener.accept().unwrap().0.write_all(&itm(WORDS).repeat(4)).unwrap();
    window
        .wait_until(|window| window.shows("IRQ 6 track") && window.shows("closed the connection"));
}

#[test]
fn a_board_that_cannot_be_used_is_a_message() {
    let mut window = Window::empty();
    window.board.set_plugged(false);
    window.harness.get_by_label_contains("Connect: Simulated").click();
    window.wait_until(|window| window.shows("No debug probe is attached"));
    assert_eq!(std::fs::read_dir(window.folder.path().join("recordings")).unwrap().count(), 0);
}

#[test]
fn rtt_is_offered_when_the_firmware_has_it() {
    let mut window = Window::connected();
    window.wait_until(|window| window.shows("SWO"));
    window.harness.get_by_label_contains("SWO").click();
    window.settle();
    window.harness.get_by_label_contains("RTT: what the firmware records").click();
    window.wait_until(|window| {
        let shown = window.harness.state().shown.as_ref();
        shown.is_some_and(|shown| shown.trace().timeline().source.name == "RTT")
    });
    assert!(!window.shows("Instructions"), "the ETM needs SWO");
}
