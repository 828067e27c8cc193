//! Damage that leaves well-formed packets, and the chips that send such packets of their own accord.

use fastrand::Rng;
use swoscope_decoder::{Dating, Decoder, Event, EventKind, Options};

use crate::support::*;

const RUN: &str = ">22 +900 <22 +100 =0 +8 ";

/// Decodes `words` in the middle of a stream that has shown its habits.
fn amid(usual: &str, words: &str) -> Vec<Event> {
    let words = [&usual.repeat(100), words, " ", &usual.repeat(20)].concat();
    decode_chunked(&stream(&words), Options::default(), &mut Rng::with_seed(1))
}

fn has(events: &[Event], word: &str) -> bool {
    describe(events).split(' ').any(|event| event.starts_with(word))
}

#[test]
fn each_sign_is_a_gap_around_it() {
    for words in [
        ">22 +900 +100 <22 +100 =0 +8",
        ">22 +900 <22 +100 >22 +900 <22 +100 =0 +8",
        ">22 +900 =0 +8",
        ">22 +900 >22 +900 <22 +100 =0 +8",
        ">22 <22 +100 =0 +8",
        ">22 +900 <22 +100 =0 +900",
        ">22 +900 <22 +3000000 =0 +8",
        ">22 +900 <22 8d 07 +100 =0 +8",
    ] {
        let events = amid(RUN, words);
        let gaps = describe(&gaps(&events));
        assert!(gaps.starts_with("Implausible") && !gaps.contains(' '), "{words}: {gaps}");
        let doubted = events.iter().filter(|event| event.is_doubted()).count();
        assert!((2..=4).contains(&doubted), "{words}: {doubted}");
    }
}

#[test]
fn what_a_chip_always_does_is_no_sign() {
    for usual in [
        ">22 +900 <22 +100 ",
        ">22 +900 <22 =0 +8 ",
        ">22 +900 <22 +100 >0 +8 ",
        ">22 +900 <22 +100 =0 +9000 ",
        ">22 +30000000 <22 +100 =0 +8 ",
        ">22 +900 <22 +100 =0 +8 +500 ",
    ] {
        assert_eq!(describe(&gaps(&amid(usual, ""))), "", "{usual}");
    }
    assert_eq!(describe(&gaps(&amid(RUN, "+2000000 +2000000 +8388608"))).matches('[').count(), 1);
    assert_eq!(describe(&gaps(&amid(RUN, "+2000000 +2000000 sync +50"))), "");
}

#[test]
fn a_timestamp_may_end_a_stream() {
    assert_eq!(gaps(&decode(&stream(&(RUN.repeat(100) + "+10")))), []);
}

#[test]
fn the_timestamp_before_a_packet_that_junk_tore_is_in_doubt() {
    let events = amid(RUN, ">22 c0 f7 bc 0e 22 10");
    assert!(describe(&events[300..]).starts_with(">22@? Malformed[100800.."));
}

#[test]
fn an_overflow_casts_no_doubt() {
    let events = amid(RUN, ">22 +900 70 =0 +108");
    assert!(describe(&gaps(&events)).starts_with("Overflow") && gaps(&events).len() == 1);
    assert!(!events.iter().any(Event::is_doubted));
}

#[test]
fn samples_that_move_against_the_clock_are_a_sign() {
    let sample = "17 00 01 00 08 ";
    let usual = format!("{sample} +16384 ");
    assert_eq!(gaps(&amid(&usual, &format!("{sample} +16000"))).len(), 1);
    assert_eq!(gaps(&amid(&usual, &format!("{sample} +16484 {sample} +16284"))), []);
    assert_eq!(gaps(&amid(&usual, &format!("{sample} +5000 ").repeat(20))), []);
}

#[test]
fn a_stray_packet_invents_nothing() {
    for (words, invented) in [
        (">6 +900 <22 +100 =0 +8", ">6"),
        (">23 +900 <22 +100 =0 +8", ">23"),
        (">22 +900 <54 +100 =0 +8", "<54"),
        (">22 +900 <22 +100 =4 +8", "=4"),
        (">22 +900 >3 +50 <22 +50 =0 +8", ">3"),
        (">3", ">3"),
        ("ad 7b", "w2"),
        ("ad 7b 51 07 80", "w2"),
        ("ad 7b 51 07 80", "p10"),
    ] {
        let events = amid(RUN, words);
        assert!(!has(&events, invented) && !gaps(&events).is_empty(), "{words}");
    }
}

#[test]
fn what_is_rare_and_real_is_kept() {
    for (words, kept) in [
        (">23 +900 <23 +100 =0 +8", ">23"),
        ("ad 7b +50", "w2"),
        // A fault and a reset, with and without junk between them.
        (">3 +900", ">3"),
        (">4 +900", ">4"),
        (">22 +900 >3 +50", ">3"),
        (">3 +900 00 00 00 fc", ">3"),
        (">3 +900 19 2a +30 00 00 00 fc", "p3:2a"),
        // The damage took only its exit.
        (">60 +900", ">60"),
    ] {
        assert!(has(&amid(RUN, words), kept), "{words}");
    }
}

#[test]
fn a_fault_reaches_a_live_consumer_by_the_next_heartbeat_or_with_its_message() {
    for after in ["+2000000", "01 21 +40 01 21 +40"] {
        let mut decoder = Decoder::new(Options::default());
        let bytes = stream(&format!("{} >3 +900 {after}", RUN.repeat(100)));
        assert!(has(decoder.feed(&bytes), ">3@"), "{after}");
    }
}

#[test]
fn noise_has_no_fault_entered() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = Vec::new();
        for _ in 0..40 {
            bytes.extend((0..60).map(|_| rng.u8(..)));
            bytes.extend(stream(&format!(">{} +70 >15 +20 <15 +9", rng.u8(3..8))));
        }
        bytes.extend((0..200).map(|_| rng.u8(..)));
        let events = decode_chunked(&bytes, Options::default(), &mut rng);
        assert!(
            !(3..8).any(|number| has(&events, &format!(">{number}@"))),
            "seed {seed}: {}",
            describe(&events[..30])
        );
    }
}

#[test]
fn a_start_inside_a_packet_invents_nothing() {
    let mut rng = Rng::with_seed(6);
    let mut bytes = Vec::new();
    for _ in 0..100 {
        bytes.extend(busy_stream(&mut rng, 1));
    }
    for start in 0..600 {
        let is_invented =
            |event: &Event| matches!(event.kind, EventKind::Watch(_) | EventKind::Stimulus { .. });
        let events = decode(&bytes[start..]);
        assert!(!events.iter().any(is_invented), "from {start}: {}", describe(&events[..4]));
    }
}

#[test]
fn one_drop_or_burst_of_junk_rarely_leaves_a_wrong_run_trusted() {
    const TRIALS: u64 = 500;
    let mut rng = Rng::with_seed(7);
    let mut bytes = Vec::new();
    for _ in 0..40 {
        for _ in 0..32 {
            let (wait, work) = (rng.u32(100..3000), rng.u32(500..=600));
            let rest = 8192 - wait - work - 8;
            bytes.extend(stream(&format!(">22 +{wait} <22 +{work} =0 +8 01 2e +{rest}")));
        }
        bytes.extend(SYNC);
    }
    let is_wrong = |pair: &[Event]| {
        pair.iter().all(|event| event.dating == Dating::Exact)
            && !(500..=600).contains(&(pair[1].cycles - pair[0].cycles).0)
            && matches!(
                &describe(pair).split(['@', ' ']).collect::<Vec<_>>()[..],
                [">22", _, "<22", _]
            )
    };
    let mut wrong = 0;
    for _ in 0..TRIALS {
        let mut bytes = bytes.clone();
        let at = rng.usize(..bytes.len() - 128);
        let len = 1 << rng.u8(..7);
        if rng.bool() {
            bytes.drain(at..at + len + rng.usize(..len));
        } else {
            bytes.splice(at..at, (0..len).map(|_| rng.u8(..)));
        }
        let events = decode_with(&bytes, audited(32 * 8192)).0;
        let mut entries = events.windows(2).filter(|pair| {
            matches!(
                pair[0].kind,
                EventKind::Exception { action: swoscope_decoder::Action::Enter, .. }
            )
        });
        wrong += u64::from(entries.any(is_wrong));
        let trusted = events.iter().filter(|event| event.dating == Dating::Exact).count();
        assert!(trusted * 100 >= 85 * 40 * 32 * 4);
    }
    assert!(wrong * 50 <= TRIALS, "{wrong} of {TRIALS}");
}
