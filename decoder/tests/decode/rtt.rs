//! RTT records, written out as `docs/rtt.md` gives them.

use fastrand::Rng;
use swoscope_decoder::*;

use crate::support::*;

const BOOT: [u8; 8] = [0xff, b'S', b'w', 0x40 | 16, 0, 0, 0, 0];

fn record(kind: u8, id: u8, exception: u16, depth: u16, time: u32) -> [u8; 8] {
    let ([low, high], [a, b, c, d]) = ((exception | depth << 9).to_le_bytes(), time.to_le_bytes());
    [kind, id, low, high, a, b, c, d]
}

fn run(id: u8, exception: u16, start: u32, end: u32) -> Vec<u8> {
    [record(0xfb, id, exception, 0, start), record(0xfc, id, exception, 0, end)].concat()
}

#[test]
fn a_preemption_is_nested_across_the_wrap_of_a_16_bit_timer() {
    let bytes = [
        BOOT,
        record(0xfb, 1, 15, 0, 65_000),
        record(0xf8, 2, 15, 1, 65_500),
        record(0xfb, 2, 44, 1, 64),
        record(0xfc, 2, 44, 1, 164),
        record(0xfc, 1, 15, 0, 464),
    ];
    let expected = ">15@1 p30:1@1 p29:2@501 >44@601 p30:2@601 p31:2@701 <44@701 =15@701 \
                    p31:1@1001 <15@1001 =0@1001";
    for seed in 0..8 {
        let events = decode_chunked(&bytes.concat(), Options::default(), &mut Rng::with_seed(seed));
        assert_eq!(describe(&events), expected);
    }
}

#[test]
fn drops_are_a_gap_that_loses_no_time() {
    let dropped = record(0xfd, 0, 0, 0, 7);
    let bytes = [&BOOT[..], &run(1, 15, 100, 200), &dropped, &run(1, 15, 5100, 5200)].concat();
    let (events, decoder) = decode_with(&bytes, Options::default());
    assert_eq!(describe(&gaps(&events)), "RttFull[101..5001]");
    assert_eq!(
        (decoder.counts().dropped_records, events.last().unwrap().cycles),
        (7, Cycles(5101))
    );
}

#[test]
fn a_stream_is_joined_at_its_next_sync_and_junk_is_a_gap() {
    let sync = [0xff, b'S', b'w', 16, 0, 0, 0, 0];
    let good = [&sync[..], &run(1, 15, 10, 20), &run(1, 15, 30, 40)].concat();
    let joined = decode(&[&run(9, 20, 1, 2)[3..], &good].concat());
    assert_eq!(joined, decode(&good));
    let damaged = decode(&[&good[..], b"some text", &run(9, 20, 50, 60), &good].concat());
    assert_eq!((gaps(&damaged).len(), damaged.len()), (1, 2 * joined.len() + 1));
}

#[test]
fn text_is_never_taken_for_marks() {
    let mut options = Options::default();
    options.is_rtt = true;
    let text = "grüne Drehzahl: 3000 U/min ✓\n".repeat(40);
    assert_eq!(decode_with(text.as_bytes(), options).0, []);
}
