use std::time::Duration;

use swoscope_decoder::{Cycles, Hz};

use super::*;

#[test]
fn clocks_may_be_written_many_ways() {
    for text in
        ["84MHz", "84M", "84 mhz", "84000000", "84_000_000", "84e6", " 0.084GHz", "84000 kHz"]
    {
        assert_eq!(parse_clock(text), Ok(Hz(84_000_000)), "{text}");
    }
    for text in ["", "84", "0", "-84M", "fast", "inf", "NaN", "84 MB", "1e400", "84,5MHz"] {
        assert!(parse_clock(text).is_err(), "{text}");
    }
}

#[test]
fn times_may_be_written_many_ways() {
    for text in ["40us", "40 µs", "40μs", "0.04ms", "40000 NS", "4e-5s"] {
        assert_eq!(parse_time(text), Ok(Time::Wall(Duration::from_micros(40))), "{text}");
    }
    assert_eq!(parse_time("3_400cy"), Ok(Time::Cycles(Cycles(3400))));
    assert_eq!(parse_time("2h"), Ok(Time::Wall(Duration::from_secs(7200))));
    for text in ["40", "us", "-1s", "1,5ms", "1.5cy", "3 days"] {
        assert!(parse_time(text).is_err(), "{text}");
    }
}

#[test]
fn lengths_keep_four_digits() {
    let lengths = [0, 14, 227, 75_000, 99_999, 250_000_000];
    assert_eq!(
        lengths.map(|cycles| Scale::Seconds(Hz(100_000_000)).length(Cycles(cycles))),
        ["0 ns", "140 ns", "2.270 µs", "750.0 µs", "1.000 ms", "2.500 s"]
    );
}

#[test]
fn instants_tell_cycles_apart_after_ten_hours() {
    let scale = Scale::Seconds(Hz(480_000_000));
    assert_eq!(scale.instant(Cycles(17_280_000_000_001)), "36,000.000\u{202f}000\u{202f}002 s");
    assert_eq!(nanoseconds(1_500_000, 500_000), "1.5 ms");
    assert_eq!(nanoseconds(0, 20_000), "0 µs");
}
