use fastrand::Rng;
use swoscope_decoder::{Dating, Decoder, EventKind, Options, TransportLoss};

use crate::support::*;

#[test]
fn junk_before_the_first_packet_is_no_gap() {
    let (events, decoder) = decode_with(&stream("1f 80 ff 00 >22 +10 <22 +5"), Options::default());
    assert_eq!(describe(&events), ">22@10 <22@15");
    assert_eq!(decoder.counts().malformed_bytes, 4);
}

#[test]
fn junk_is_a_gap_and_swallows_nothing() {
    let run = ">22 +100 <22 +50 =0 30";
    check(
        &format!("{run} {run} 80 13 ff {run}"),
        ">22@100 <22@150 =0@154 >22@254 <22@304 =0@308 Malformed[308..408] >22@408 <22@458 =0@462",
    );
}

#[test]
fn a_timestamp_that_junk_follows_is_not_believed() {
    let run = ">22 +100 <22 +50";
    check(
        &format!("{run} {run} >22 +100 <22 c0 b6 16 80 {run}"),
        ">22@100 <22@150 >22@250 <22@300 >22@400 <22@? Malformed[400..500] >22@500 <22@550",
    );
}

#[test]
fn a_sync_is_found_inside_a_torn_packet() {
    let run = ">22 +100 <22 +50";
    check(
        &format!("{run} {run} 17 aa sync {run}"),
        ">22@100 <22@150 >22@250 <22@300 Malformed[300..400] >22@400 <22@450",
    );
}

#[test]
fn a_reported_loss_drops_the_packet_that_it_cut() {
    let mut decoder = Decoder::new(Options::default());
    let mut events = decoder.feed(&stream(">22 +100 <22 c0 b6")).to_vec();
    events.extend(decoder.lose(TransportLoss::BufferFull));
    events.extend(decoder.feed(&stream("16 10 >23 +20 <23 +7")));
    events.extend(decoder.finish());
    assert_eq!(describe(&events), ">22@100 <22@? Transport(BufferFull)[100..120] >23@120 <23@127");
}

#[test]
fn doubtful_bytes_lie_in_one_gap() {
    let mut options = Options::default();
    options.framing = Some(swoscope_decoder::Framing::Plain);
    let mut decoder = Decoder::new(options);
    let run = stream(">22 +100 <22 +50");
    let mut events = decoder.feed(&run).to_vec();
    events.extend(decoder.feed_doubtful(&run, TransportLoss::TargetReset));
    events.extend(decoder.feed(&run));
    events.extend(decoder.finish());
    assert_eq!(
        describe(&events),
        ">22@100 <22@150 Transport(TargetReset)[150..400] >22@? <22@? >22@400 <22@450"
    );
}

#[test]
fn a_stream_may_start_at_any_byte() {
    let bytes = busy_stream(&mut Rng::with_seed(3), 60);
    let exceptions = |bytes: &[u8]| -> Vec<_> {
        let kinds = decode(bytes).into_iter().map(|event| event.kind);
        kinds.filter(|kind| matches!(kind, EventKind::Exception { .. })).collect()
    };
    let all = exceptions(&bytes);
    for start in 0..200 {
        let found = exceptions(&bytes[start..]);
        assert!(all.ends_with(&found), "an exception was made up when starting at {start}");
        assert!(found.len() + start / 4 + 4 >= all.len(), "slow to lock from {start}");
    }
}

#[test]
fn a_burst_of_junk_costs_only_its_neighbours() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let before = busy_stream(&mut rng, 30);
        let after = busy_stream(&mut rng, 30);
        let junk: Vec<u8> = (0..rng.usize(20..200)).map(|_| rng.u8(..)).collect();
        let bytes = [&before[..], &junk, &after].concat();
        let events = decode_chunked(&bytes, Options::default(), &mut rng);
        assert!(!gaps(&events).is_empty(), "seed {seed}");
        let head = decode(&before);
        let tail = decode(&after);
        let kept = head.len() - 1;
        assert_eq!(describe(&events[..kept]), describe(&head[..kept]), "seed {seed}");
        for (found, wanted) in events.iter().rev().zip(tail[3..].iter().rev()) {
            assert_eq!((found.kind, found.dating), (wanted.kind, Dating::Exact), "seed {seed}");
        }
    }
}

#[test]
fn arbitrary_bytes_never_panic_or_turn_the_clock_back() {
    let alphabets: [&[u8]; 4] = [
        &[0, 0, 0, 0, 0x80, 0xc0, 0x10],
        &[0xff, 0x7f, 0xff, 0x03, 0x01],
        &[0x0e, 0x10, 0x20, 0x30, 0x70, 0xd0, 0xe0, 0x47, 0x8f, 0x88, 0x78],
        &[],
    ];
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let alphabet = alphabets[rng.usize(..4)];
        let mut bytes = Vec::new();
        for _ in 0..rng.usize(..60) {
            match rng.u8(..4) {
                0 => bytes.extend(busy_stream(&mut rng, 5)),
                1 => bytes.extend(SYNC),
                _ => {
                    for _ in 0..rng.usize(..40) {
                        bytes.push(rng.choice(alphabet).copied().unwrap_or_else(|| rng.u8(..)));
                    }
                }
            }
        }
        let options = if rng.bool() { audited(rng.u64(1..1 << 20)) } else { Options::default() };
        let events = decode_chunked(&bytes, options, &mut rng);
        assert!(events.is_sorted_by_key(|event| event.cycles), "seed {seed}");
    }
}

/// What a UART makes of `bytes` when its clock runs at `ratio` times the sender's.
fn misread(bytes: &[u8], ratio: f64) -> Vec<u8> {
    let frame = |&byte: &u8| (0..10).map(move |bit| (0x200 | u16::from(byte) << 1) >> bit & 1);
    let line: Vec<u16> = bytes.iter().flat_map(frame).collect();
    let mut at = 0.0;
    let mut out = Vec::new();
    while at + 10.0 / ratio < line.len() as f64 {
        if line[at as usize] == 1 {
            at = at.floor() + 1.0;
            continue;
        }
        let sample = |bit: u8| line[(at + (1.5 + f64::from(bit)) / ratio) as usize] << bit;
        out.push((0..8).map(sample).sum::<u16>() as u8);
        at += 9.5 / ratio;
    }
    out
}

#[test]
fn a_wrong_baud_rate_is_noise() {
    let bytes = busy_stream(&mut Rng::with_seed(5), 2000);
    assert_eq!(misread(&bytes, 1.0).len(), bytes.len() - 1);
    for ratio in [0.16, 0.25, 0.5, 0.72, 0.84, 0.9, 1.1, 1.19, 1.5, 2.0, 4.0, 6.25] {
        let counts = decode_with(&misread(&bytes, ratio), Options::default()).1.counts();
        assert!(counts.is_noise(), "{ratio}: {counts:?}");
    }
}
