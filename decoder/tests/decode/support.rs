use fastrand::Rng;
use swoscope_decoder::{Action, Cycles, Dating, Decoder, Event, EventKind, Options};

pub(crate) const SYNC: [u8; 6] = [0, 0, 0, 0, 0, 0x80];

pub(crate) fn decode_with(bytes: &[u8], options: Options) -> (Vec<Event>, Decoder) {
    let mut decoder = Decoder::new(options);
    let mut events = decoder.feed(bytes).to_vec();
    events.extend(decoder.finish());
    (events, decoder)
}

pub(crate) fn decode(bytes: &[u8]) -> Vec<Event> {
    decode_with(bytes, Options::default()).0
}

pub(crate) fn audited(period: u64) -> Options {
    let mut options = Options::default();
    options.sync_period = Some(Cycles(period));
    options
}

/// Decodes in random pieces, and checks that this changes nothing.
pub(crate) fn decode_chunked(bytes: &[u8], options: Options, rng: &mut Rng) -> Vec<Event> {
    let (whole, reference) = decode_with(bytes, options.clone());
    let mut decoder = Decoder::new(options);
    let mut events = Vec::new();
    let mut rest = bytes;
    let largest = [1, 7, 300][rng.usize(..3)];
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rng.usize(0..=largest).min(rest.len()));
        events.extend(decoder.feed(chunk));
        rest = after;
    }
    events.extend(decoder.finish());
    assert!(events == whole, "chunking changed the events");
    assert_eq!(decoder.counts(), reference.counts());
    events
}

/// A long timestamp that moves the clock on by `cycles`.
pub(crate) fn stamp(cycles: u32, tc: u8) -> Vec<u8> {
    let mut bytes = vec![0xc0 | tc << 4];
    let mut delta = cycles - 1;
    while delta > 0x7f {
        bytes.push(delta as u8 | 0x80);
        delta >>= 7;
    }
    bytes.push(delta as u8);
    bytes
}

/// Builds a stream from words: `>22` enter, `<22` exit, `=22` return, `+30` an exact timestamp,
/// `~30` and `^30` late ones (TC 1 and 2), `sync`, and hex bytes.
pub(crate) fn stream(words: &str) -> Vec<u8> {
    let word = |word: &str| {
        let number = || word[1..].parse::<u32>().unwrap();
        let exception = |function: u8| vec![0x0e, number() as u8, function | (number() >> 8) as u8];
        match word.as_bytes()[0] {
            b'>' => exception(0x10),
            b'<' => exception(0x20),
            b'=' => exception(0x30),
            b'+' => stamp(number(), 0),
            b'~' => stamp(number(), 1),
            b'^' => stamp(number(), 2),
            b's' => SYNC.to_vec(),
            _ => vec![u8::from_str_radix(word, 16).unwrap()],
        }
    };
    words.split_whitespace().flat_map(word).collect()
}

pub(crate) fn describe(events: &[Event]) -> String {
    let describe = |event: &Event| {
        let what = match event.kind {
            EventKind::Gap(gap) => {
                return format!("{:?}[{}..{}]", gap.cause, event.earliest().0, gap.end().0);
            }
            EventKind::Exception { number, action: Action::Enter } => format!(">{}", number.0),
            EventKind::Exception { number, action: Action::Exit } => format!("<{}", number.0),
            EventKind::Exception { number, action: Action::Return } => format!("={}", number.0),
            EventKind::Stimulus { port, value, .. } => format!("p{}:{value:x}", port.0),
            EventKind::Watch(watch) => {
                let hex =
                    |bits: Option<(_, u32)>| bits.map_or("-".into(), |b| format!("{:x}", b.1));
                let parts = [watch.pc_bits(), watch.address_bits(), watch.value()].map(hex);
                format!("w{}:{}", watch.comparator.0, parts.join("/"))
            }
            other => format!("{other:?}"),
        };
        match event.dating {
            Dating::Exact => format!("{what}@{}", event.cycles.0),
            Dating::Late => format!("{what}@{}..{}", event.earliest().0, event.cycles.0),
            Dating::Unsure => format!("{what}@?"),
            Dating::Ordinal => format!("{what}#{}", event.cycles.0),
        }
    };
    events.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub(crate) fn check(words: &str, expected: &str) {
    let events = decode_chunked(&stream(words), Options::default(), &mut Rng::with_seed(1));
    assert_eq!(describe(&events), expected);
}

/// A clean, timed stream with a believable mix of packets.
pub(crate) fn busy_stream(rng: &mut Rng, rounds: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..rounds {
        let irq = rng.u32(15..60);
        let wait = rng.u32(50..90_000);
        let run = rng.u32(10..2000);
        bytes.extend(stream(&format!(">{irq} +{wait} <{irq} +{run} =0 +9")));
        if rng.bool() {
            bytes.extend([0x17, rng.u8(..) & 0xfe, rng.u8(..), 0, 8]);
            bytes.extend(stamp(rng.u32(8..5000), 0));
        }
    }
    bytes
}

pub(crate) fn gaps(events: &[Event]) -> Vec<Event> {
    events.iter().filter(|event| matches!(event.kind, EventKind::Gap(_))).copied().collect()
}
