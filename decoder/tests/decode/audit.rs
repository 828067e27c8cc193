use fastrand::Rng;
use swoscope_decoder::Dating;

use crate::support::*;

const TICK: &str = ">15 +90 <15 +10 ";

fn period(ticks: usize) -> String {
    TICK.repeat(ticks) + "sync "
}

fn audit(words: &str) -> String {
    describe(&gaps(&decode_chunked(&stream(words), audited(4000), &mut Rng::with_seed(2))))
}

#[test]
fn whole_periods_pass() {
    assert_eq!(audit(&[&period(7), &period(40), &period(40), TICK].concat()), "");
}

#[test]
fn a_short_period_puts_its_whole_stretch_in_doubt() {
    let words = [&period(7), &period(40), &period(30), &period(40), TICK].concat();
    assert_eq!(audit(&words), "ClockAudit[4700..7790]");
    let events = decode_with(&stream(&words), audited(4000)).0;
    assert_eq!(events.iter().filter(|event| event.dating == Dating::Unsure).count(), 61);
}

#[test]
fn a_lost_sync_and_a_loss_at_the_end_are_found() {
    assert_eq!(audit(&[&period(7), &period(65), TICK].concat()), "ClockAudit[700..7290]");
    assert_eq!(audit(&[&period(7), &period(25), TICK].concat()), "ClockAudit[700..3290]");
}

#[test]
fn extra_syncs_are_no_loss() {
    assert_eq!(audit(&[&period(7), &period(10), &period(12), &period(18), TICK].concat()), "");
    assert_eq!(audit(&["sync ", &period(7), &period(10), "sync ", TICK].concat()), "");
}

#[test]
fn only_stretches_that_add_up_count_as_audited() {
    let words = [&period(7), &period(40), &period(30), &period(40), TICK].concat();
    let (events, decoder) = decode_with(&stream(&words), audited(4000));
    assert_eq!(decoder.counts().audited_cycles.0, 8000);
    assert_eq!(events.iter().filter(|event| event.is_doubted()).count(), 60);
}
