//! Watching an imitated kernel's switches, and reading its threads while the core runs.

use super::*;
use crate::sim::probe_model::ST_LINK_V3;

const CONTROL: u32 = 0x2000_1300;

impl Outcome {
    /// The time and the handle of each write to the kernel's word.
    pub(super) fn switches(&self) -> Vec<(u64, u32)> {
        let comparator = self.setups.last().unwrap().thread_comparator.unwrap();
        let switch = |event: &Event| match event.kind {
            EventKind::Watch(watch) if watch.comparator == comparator => {
                Some((event.cycles.0, watch.word_written()?))
            }
            _ => None,
        };
        self.events.iter().filter_map(switch).collect()
    }

    pub(super) fn thread_names(&self) -> Vec<&str> {
        let threads = &self.setups.last().unwrap().threads;
        let mut names: Vec<_> =
            threads.iter().filter_map(|thread| thread.name.as_deref()).collect();
        names.sort_unstable();
        names
    }

    fn exceptions_after(&self, cycle: u64) -> usize {
        let later = self.events.iter().filter(|event| event.cycles.0 > cycle);
        later.filter(|event| matches!(event.kind, EventKind::Exception { .. })).count()
    }
}

fn threads_of(board: &SimulatedBoard, seconds: f64) -> Outcome {
    capture_with(board, seconds, |options| options.plan = Plan::Threads).ok()
}

#[test]
fn threads_are_named_with_no_halt_and_the_chip_is_put_back() {
    let board = running(Workload::Freertos);
    let before = board.lock().settings();
    let outcome = threads_of(&board, 1.0);
    assert_eq!(outcome.thread_names(), ["IDLE", "control", "parser", "report"]);
    for thread in &outcome.setups.last().unwrap().threads {
        let priority = (thread.handle.0 - 0x2000_1000) / 0x100;
        assert_eq!((thread.priority, thread.is_idle), (Some(priority as i16), priority == 0));
        assert_eq!(thread.stack.unwrap().free_bytes, 0x400 - 0xc0 * (priority + 1));
    }
    assert!(outcome.switches().len() > 2000 && outcome.exceptions_after(0) == 0);
    assert_eq!((outcome.breaks(), outcome.diagnoses(), board.halts()), (vec![], vec![], 0));
    assert_eq!(board.lock().settings(), before);
}

#[test]
fn on_a_fast_link_auto_traces_threads_and_handlers_together() {
    let part = Part { clock_hz: 96_000_000, ..crate::sim::part::F411 };
    let host = HostClock::hurrying_for(Duration::MAX);
    let probe = ProbeModel { min_divisor: 8, ..ST_LINK_V3 };
    let board = SimulatedBoard::with(Board::running(Workload::Freertos, part, probe, 1, host));
    let outcome = capture_with(&board, 1.5, |options| {
        options.plan = Plan::Auto;
        options.baud = Some(Baud(24_000_000));
    })
    .ok();
    assert_eq!(outcome.setups.last().unwrap().plan, Plan::Everything);
    assert!(outcome.switches().len() > 2500 && outcome.exceptions_after(96_000_000) > 2000);
}

#[test]
fn auto_goes_back_to_interrupts_beside_a_kernel_that_makes_no_switch() {
    let board = running(Workload::Tick);
    board.lock().workload = Workload::Freertos;
    let outcome = capture_with(&board, 3.0, |options| options.plan = Plan::Auto).ok();
    let plans = [0, outcome.setups.len() - 1].map(|index| outcome.setups[index].plan);
    assert_eq!(plans, [Plan::Threads, Plan::Everything]);
    assert!(outcome.ticks_at_the_end() > 500);
}

#[test]
fn a_handle_that_gets_another_name_keeps_both() {
    let board = running(Workload::Freertos);
    at_second(&board, 0.8, |board| board.write((0, CONTROL + 52), u32::from_le_bytes(*b"usb\0")));
    assert_eq!(
        threads_of(&board, 1.5).thread_names(),
        ["IDLE", "control", "parser", "report", "usb"]
    );
}

#[test]
fn a_handle_or_a_stack_outside_ram_is_not_read() {
    let board = running(Workload::Freertos);
    board.lock().write((0, CONTROL + 48), 0x6000_0000);
    for (cycle, value) in
        (50_000_000..).step_by(100_000).zip([0x9000_0000, 0x2001_fffc, 0x2000_0400, 1])
    {
        let store = crate::sim::script::Deed::Store { address: 0x2000_0010, bytes: 4, value };
        board.lock().script.push_back((cycle, store));
    }
    let faults_without = {
        let board = running(Workload::Freertos);
        threads_of(&board, 1.0);
        board.lock().bus_faults
    };
    let outcome = threads_of(&board, 1.0);
    assert!(outcome.switches().iter().any(|&(_, handle)| handle == 0x9000_0000));
    assert_eq!(outcome.setups.last().unwrap().threads.len(), 4);
    let strays = outcome.setups.last().unwrap().stray_handles.iter();
    assert_eq!(Vec::from_iter(strays.map(|handle| handle.0)), [1, 0x9000_0000]);
    assert_eq!(board.lock().bus_faults, faults_without);
}

#[test]
fn the_watch_ends_with_its_plan_and_its_comparator_goes_to_no_variable() {
    let board = running(Workload::Freertos);
    let live = plan(&board, 1.6, |options| options.plan = Plan::Threads);
    let control = std::sync::Arc::new(std::sync::OnceLock::<Control>::new());
    let mut instruments = Instruments::default();
    for address in [0x2000_0100, 0x2000_0104, 0x2000_0108, 0x2000_010c] {
        let mut watch = Watchpoint::default();
        watch.variable.address.0 = address;
        watch.variable.size = 4;
        instruments.watches.push(watch);
    }
    let [first, second] = [control.clone(), control.clone()];
    at_second(&board, 0.6, move |_| first.wait().set_plan(Plan::Interrupts));
    at_second(&board, 1.1, move |_| second.wait().set_instruments(instruments));
    let capture = Capture::start(live);
    control.set(capture.control()).unwrap();
    let outcome = Outcome::of(capture).ok();

    let is_off = |event: &&Event| matches!(event.kind, EventKind::Note(note) if note.threads_off);
    let off_at = outcome.events.iter().find(is_off).unwrap().cycles.0;
    assert!(outcome.switches().last().unwrap().0 < off_at);
    assert_eq!(outcome.exceptions_after(0), outcome.exceptions_after(off_at));
    assert_eq!(outcome.setups.last().unwrap().instruments.watches.len(), 3);
}
