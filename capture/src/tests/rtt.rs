//! Marks over RTT from the simulated board.

use swoscope_decoder::{Hz, TransportLoss};

use super::*;
use crate::sim::rtt::{Rtt, Timer};

const MICROSECOND_TIMER: Timer = Timer { bits: 16, stated_hz: 1_000_000, cycles_per_tick: 100 };

fn over_rtt(board: &SimulatedBoard, seconds: f64) -> Outcome {
    Outcome::of(Capture::start(plan(board, seconds, |options| options.rtt = true)))
}

pub(super) fn text(events: &[Event]) -> String {
    let bytes = events.iter().flat_map(|event| match event.kind {
        EventKind::Text { channel: 0, bytes } => bytes,
        _ => [0; 4],
    });
    String::from_utf8(bytes.filter(|&byte| byte != 0).collect()).unwrap()
}

/// The times from each start of the ADC's handler to the next. It has the highest periodic priority.
fn adc_periods(outcome: &Outcome) -> Vec<u64> {
    let is_start = |event: &&Event| matches!(event.kind, EventKind::Exception { number, action: Action::Enter } if number.0 == 34);
    let starts: Vec<_> = outcome.events.iter().filter(is_start).map(|event| event.cycles).collect();
    starts.array_windows().map(|&[a, b]| (b - a).0).collect()
}

#[test]
fn the_block_is_found_by_scanning_and_read_without_a_halt() {
    let board = board();
    let outcome = over_rtt(&board, 1.0).ok();
    assert_eq!((board.halts(), outcome.setups[0].clock), (0, Some(Hz(100_000_000))));
    assert!(
        !outcome.events.iter().any(|event| matches!(event.kind, EventKind::Gap(_))),
        "the backlog is no gap"
    );
    assert!((990..=1001).contains(&outcome.ticks_at_the_end()));
    assert!(text(&outcome.events).matches(" rpm\nspeed ").count() >= 3);
}

#[test]
fn a_capture_over_swo_finds_out_that_rtt_is_there() {
    assert!(capture(&board(), 0.3).ok().setups.last().unwrap().has_rtt);
    let board = board();
    board.lock().set_rtt(Some(Rtt::new(Timer::CYCLE_COUNTER, false)));
    assert!(!capture(&board, 0.3).ok().setups.last().unwrap().has_rtt);
}

#[test]
fn an_m0_is_read_over_rtt_unasked_through_many_wraps_of_its_timer() {
    let board = board_of(Part { clock_hz: 100_000_000, ..families::stm32g0() });
    board.lock().set_rtt(Some(Rtt::new(MICROSECOND_TIMER, true)));
    let outcome = capture(&board, 0.45).ok();
    assert_eq!((outcome.setups[0].clock, outcome.breaks()), (Some(Hz(1_000_000)), vec![]));
    let periods = adc_periods(&outcome);
    assert!(periods.len() > 440 && periods.iter().all(|period| period.abs_diff(1000) <= 1));
}

#[test]
fn a_full_buffer_is_a_gap_that_keeps_the_time() {
    let outcome =
        over_rtt(&board_that(|board| board.host.spend(Duration::from_millis(300))), 2.0).ok();
    let gaps = outcome.events.iter().filter_map(|event| {
        if let EventKind::Gap(gap) = event.kind { Some(gap.cause) } else { None }
    });
    let mut gaps: Vec<_> = gaps.collect();
    gaps.dedup();
    assert_eq!(gaps, [GapCause::RttFull]);
    let longest = adc_periods(&outcome).into_iter().max().unwrap();
    assert!(longest > 20_000_000 && (longest + 1000) % 100_000 < 2000, "{longest}");
}

#[test]
fn time_in_which_the_timer_can_have_wrapped_is_a_break() {
    let stall = |board: &mut Board| board.host.spend(Duration::from_millis(80));
    let halt = |board: &mut Board| board.write((0, 0xe000_edf0), 0xa05f_0003);
    let resume = |board: &mut Board| board.write((0, 0xe000_edf0), 0xa05f_0001);
    let halted = board_that(halt);
    halted.lock().incidents.push_back((Duration::from_millis(1200), Box::new(resume)));
    for (board, loss) in
        [(board_that(stall), TransportLoss::MissedRead), (halted, TransportLoss::TimerWrap)]
    {
        board.lock().set_rtt(Some(Rtt::new(MICROSECOND_TIMER, true)));
        assert_eq!(over_rtt(&board, 2.0).ok().breaks(), [GapCause::Transport(loss)]);
    }
}

#[test]
fn a_reset_is_a_break_after_which_the_marks_go_on() {
    let outcome = over_rtt(&board_that(Board::reset), 2.0).ok();
    assert_eq!(outcome.breaks(), [GapCause::Transport(TransportLoss::TargetReset)]);
    assert!(outcome.ticks_at_the_end() > 700);
}

#[test]
fn text_alone_is_a_log_and_nothing_at_all_is_refused() {
    let board = board();
    board.lock().set_rtt(Some(Rtt::new(Timer::CYCLE_COUNTER, false)));
    let outcome = over_rtt(&board, 1.0).ok();
    assert!(outcome.events.iter().all(|event| matches!(event.kind, EventKind::Text { .. })));
    assert!(
        text(&outcome.events).contains(" rpm\n") && outcome.diagnoses() == [Diagnosis::NoRttMarks]
    );
    board.lock().set_rtt(None);
    assert_eq!(over_rtt(&board, 1.0).refusal(), Diagnosis::NoRtt);
}
