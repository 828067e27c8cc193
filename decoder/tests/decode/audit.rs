use fastrand::Rng;
use swoscope_decoder::{Dating, Decoder, TransportLoss};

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

/// A stretch of 40 ticks with `words` in its middle, between whole ones.
fn around(words: &str) -> String {
    [&period(7), &period(40), &TICK.repeat(20), words, " ", &period(20), &period(40), TICK].concat()
}

#[test]
fn a_stretch_that_lost_bytes_is_in_doubt_as_a_whole() {
    assert_eq!(audit(&around("80")), "Malformed[4700..8780] Malformed[6690..6780]");
    assert_eq!(audit(&around("70")), "Overflow[6700..6790]");
}

#[test]
fn so_are_the_stretches_before_the_first_sync_and_after_the_last() {
    let torn = [&TICK.repeat(10), "80 ", &TICK.repeat(10)].concat();
    let head = audit(&[&torn, "sync ", &period(40), TICK].concat());
    assert_eq!(head, "Malformed[90..2080] Malformed[990..1080]");
    assert_eq!(
        audit(&[period(7), period(40), torn].concat()),
        "Malformed[4700..6690] Malformed[5690..5780]"
    );
}

#[test]
fn a_jump_is_a_gap_and_the_audit_goes_on() {
    for jump in [4100, 32_000, 1_000_000] {
        let bytes = stream(&around(&format!(">15 +{jump} <15 +4000")));
        let (events, decoder) = decode_with(&bytes, audited(4000));
        assert_eq!(gaps(&events).len(), 1, "{jump}");
        assert_eq!(decoder.counts().audited_cycles.0, 8000);
    }
}

#[test]
fn syncs_that_stop_or_never_come_only_lower_the_audited_share() {
    for (syncs, vouched) in [(String::new(), 0), (period(7) + &period(40), 4000)] {
        let mut decoder = Decoder::new(audited(4000));
        let events = decoder.feed(&stream(&(syncs + &TICK.repeat(200)))).to_vec();
        assert_eq!(gaps(&events), []);
        assert_eq!((decoder.held_events(), decoder.counts().audited_cycles.0), (1, vouched));
    }
}

#[test]
fn a_loss_that_hides_in_the_quiet_around_one_sync_shows_against_the_others() {
    let busy = ">15 +10 <15 +3980 =0 +10 sync ".repeat(3);
    let quiet = |cycles: u32| format!(">15 +10 <15 +2990 sync =0 +{cycles} ");
    let words = |short: &str| [">15 +10 <15 +10 =0 +10 sync ", &busy, &quiet(1000), short].concat();
    let counts = |short| decode_with(&stream(&words(short)), audited(4000)).1.counts();
    assert_eq!(counts(">15 +10 <15 +3980 =0 +10 sync >15 +10").unplaced_losses, 0);
    assert!(counts(">15 +10 <15 +3480 =0 +10 sync >15 +10").may_hide_damage());
}

#[test]
fn a_reset_casts_no_doubt_on_what_came_before_it_and_a_full_buffer_does() {
    for (loss, is_doubted) in
        [(TransportLoss::TargetReset, false), (TransportLoss::BufferFull, true)]
    {
        let mut decoder = Decoder::new(audited(4000));
        let before = [&period(7), &period(40), &TICK.repeat(9), ">3 +50 01 21 +9"].concat();
        let mut events = decoder.feed(&stream(&before)).to_vec();
        events.extend(decoder.lose(loss));
        events.extend(decoder.feed(&stream(&[&period(15), &period(40), TICK].concat())));
        let fault = if is_doubted { ">3@? p0:21@?" } else { ">3@5650 p0:21@5659" };
        assert!(describe(&events).contains(fault), "{loss:?}");
        assert_eq!(gaps(&events).len(), 1 + usize::from(is_doubted));
    }
}
