//! Reading and writing clocks and times. Cycles become seconds only here.

use std::time::Duration;

use swoscope_capture::{Baud, Rolling};
use swoscope_decoder::firmware::Priority;
use swoscope_decoder::{Cycles, Exception, Hz};

use crate::text::grouped;

/// Splits `1.5 ms` into its number and its lower-case unit.
fn number_and_unit(text: &str) -> Option<(f64, String)> {
    let text: String = text.trim().chars().filter(|&c| c != '_').collect();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_lowercase();
    let number: f64 = number.trim_end().parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some((number, unit))
}

/// A rate with an optional k, M or G, and optionally one of `units`.
fn rate(text: &str, units: &[&str]) -> Option<f64> {
    number_and_unit(text).and_then(|(number, unit)| {
        let prefixes = [("", 1.0), ("k", 1e3), ("m", 1e6), ("g", 1e9)];
        let prefix = units.iter().find_map(|name| unit.strip_suffix(name)).unwrap_or(&unit);
        prefixes.iter().find(|(name, _)| *name == prefix).map(|(_, factor)| number * factor)
    })
}

pub(crate) fn parse_baud(text: &str) -> Result<Baud, String> {
    match rate(text, &["baud", "bd", "bps", "hz"]) {
        Some(baud @ 300.0..=1e9) => Ok(Baud(baud.round() as u32)),
        _ => Err("write a baud rate like 2M or 115200".into()),
    }
}

/// `SysTick=2`, `IRQ 28=3`, or an exception's number as in `44=3`.
pub(crate) fn parse_priority(text: &str) -> Result<(Exception, Priority), String> {
    let parsed = text.split_once('=').and_then(|(handler, priority)| {
        let plain = |name: &str| name.to_lowercase().replace(' ', "");
        let is_meant = |number: &Exception| {
            [number.to_string(), number.0.to_string()]
                .iter()
                .any(|name| plain(name) == plain(handler))
        };
        let number = (1..Exception::COUNT as u16).map(Exception).find(is_meant)?;
        Some((number, Priority(priority.trim().parse().ok()?)))
    });
    parsed.ok_or_else(|| "write a priority like SysTick=2, IRQ28=3 or 44=3".into())
}

/// A length of time as a user wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Time {
    Wall(Duration),
    Cycles(Cycles),
}

impl Time {
    /// `None` for a time in seconds when there is no clock.
    pub(crate) fn in_cycles(self, clock: Option<Hz>, round_up: bool) -> Option<Cycles> {
        let scaled = match self {
            Self::Cycles(cycles) => return Some(cycles),
            Self::Wall(time) => time.as_nanos() * u128::from(clock?.0),
        };
        let cycles = if round_up { scaled.div_ceil(1_000_000_000) } else { scaled / 1_000_000_000 };
        Some(Cycles(cycles.try_into().unwrap_or(u64::MAX)))
    }
}

/// `1%`, or `0.01`. A bare `1` could mean either, and is refused.
pub(crate) fn parse_share(text: &str) -> Result<f64, String> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
        None => text.trim().parse().ok().filter(|&share| share < 1.0),
    };
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("write a share like 1% or 0.01".into())
}

pub(crate) fn parse_time(text: &str) -> Result<Time, String> {
    let time = number_and_unit(text).and_then(|(number, unit)| {
        let seconds = match unit.as_str() {
            "cy" | "cycle" | "cycles" if number.fract() == 0.0 => {
                return Some(Time::Cycles(Cycles(number as u64)));
            }
            "" if number == 0.0 => return Some(Time::Cycles(Cycles::ZERO)),
            "ns" => 1e-9,
            // The micro sign, and the Greek letter that looks the same.
            "us" | "\u{b5}s" | "\u{3bc}s" => 1e-6,
            "ms" => 1e-3,
            "s" | "sec" => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        Some(Time::Wall(Duration::from_nanos((number * seconds * 1e9).round() as u64)))
    });
    time.ok_or_else(|| "write a time with its unit, like 40us, 1.5ms, 10s, 2h or 3400cy".into())
}

/// `1:02:03`, or `2:03` under an hour.
pub(crate) fn stopwatch(time: Duration) -> String {
    match (time.as_secs() / 3600, time.as_secs() / 60 % 60, time.as_secs() % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

pub(crate) fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

/// `500MB`, `2 GB`, `2G` or `1.5GiB`.
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    let bytes = number_and_unit(text).and_then(|(number, unit)| {
        let prefix = unit.strip_suffix('b').unwrap_or(&unit);
        let (prefix, base) =
            prefix.strip_suffix('i').map_or((prefix, 1000f64), |prefix| (prefix, 1024.0));
        let power = ["k", "m", "g", "t"].iter().position(|&known| known == prefix)?;
        Some((number * base.powi(power as i32 + 1)) as u64)
    });
    bytes.ok_or_else(|| "write a size with its unit, like 500MB or 2GB".into())
}

/// A time that passes on the host, where there are no cycles.
pub(crate) fn parse_wall_time(text: &str) -> Result<Duration, String> {
    match parse_time(text) {
        Ok(Time::Wall(time)) => Ok(time),
        Ok(Time::Cycles(Cycles::ZERO)) => Ok(Duration::ZERO),
        _ => Err("write a time with its unit, like 500ms, 10s or 2h".into()),
    }
}

/// A size such as `2GB`, or a time such as `10min`.
pub(crate) fn parse_rolling(text: &str) -> Result<Rolling, String> {
    let mut rolling = Rolling::default();
    match (parse_size(text), parse_wall_time(text)) {
        (Ok(_), Ok(_)) => return Err("m could be minutes or megabytes. Write min or MB".into()),
        (Ok(..1_000_000), _) => return Err("a recording needs 1MB at least".into()),
        (Ok(bytes), _) => rolling.bytes = Some(bytes),
        (_, Ok(time)) if !time.is_zero() => rolling.time = Some(time),
        _ => return Err("write a size like 2GB, or a time like 10min".into()),
    }
    Ok(rolling)
}

pub(crate) fn parse_clock(text: &str) -> Result<Hz, String> {
    match rate(text, &["hz"]) {
        Some(hertz @ 1e3..=1e10) => Ok(Hz(hertz.round() as u64)),
        Some(_) => Err("a core clock lies between 1 kHz and 10 GHz; write it like 84MHz".into()),
        None => Err("write a clock like 84MHz, 84M or 84000000".into()),
    }
}

pub(crate) fn parse_sync_period(text: &str) -> Result<Cycles, String> {
    let cycles = text.trim().trim_end_matches("cy").replace('_', "").parse().ok();
    cycles
        .filter(|&cycles| cycles > 0)
        .map(Cycles)
        .ok_or("give a number of cycles, such as 16777216".into())
}

/// `None` for a field that is left empty.
pub(crate) fn optional<T>(
    text: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(parse).transpose()
}

/// How times are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scale {
    Cycles,
    Seconds(Hz),
    /// The trace has no timestamps, and its axis counts events.
    Events,
}

const SECOND_UNITS: [(&str, f64); 4] = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)];

impl Scale {
    pub(crate) fn new(is_timed: bool, clock: Option<Hz>) -> Self {
        if is_timed { clock.map_or(Self::Cycles, Self::Seconds) } else { Self::Events }
    }

    /// A length of time: exact in cycles, and to four digits in seconds.
    pub(crate) fn length(self, cycles: Cycles) -> String {
        match self {
            Self::Cycles => format!("{} cy", grouped(cycles.0)),
            Self::Events => crate::text::counted(cycles.0, "event"),
            Self::Seconds(_) => {
                let seconds = self.number(cycles);
                let (unit, size) = unit_for(seconds * 1.000_05);
                let value = seconds / size;
                let decimals = [1e3, 1e2, 1e1].iter().filter(|&&limit| value * 1.000_05 < limit);
                match decimals.count() {
                    _ if cycles == Cycles::ZERO => "0 ns".into(),
                    _ if unit == "ns" => format!("{value:.0} ns"),
                    decimals => format!("{value:.decimals$} {unit}"),
                }
            }
        }
    }

    /// As a number of seconds, or of cycles or events.
    pub(crate) fn number(self, cycles: Cycles) -> f64 {
        if let Self::Seconds(clock) = self {
            cycles.0 as f64 / clock.0 as f64
        } else {
            cycles.0 as f64
        }
    }

    /// A length with its exact cycles beside it.
    pub(crate) fn exact_length(self, cycles: Cycles) -> String {
        match self {
            Self::Seconds(_) => {
                format!("{} · {}", self.length(cycles), Self::Cycles.length(cycles))
            }
            _ => self.length(cycles),
        }
    }

    /// A point in time, with digits enough to tell one cycle from the next.
    pub(crate) fn instant(self, cycles: Cycles) -> String {
        match self {
            Self::Cycles => self.length(cycles),
            Self::Events => format!("event {}", grouped(cycles.0)),
            Self::Seconds(clock) => {
                let nanos = u128::from(cycles.0) * 1_000_000_000 / u128::from(clock.0);
                nanoseconds(u64::try_from(nanos).unwrap_or(u64::MAX), 1)
            }
        }
    }
}

fn unit_for(seconds: f64) -> (&'static str, f64) {
    SECOND_UNITS.into_iter().find(|&(_, size)| seconds >= size).unwrap_or(SECOND_UNITS[3])
}

/// A time in its largest unit, with the decimals that multiples of `step` nanoseconds need.
pub(crate) fn nanoseconds(nanos: u64, step: u64) -> String {
    let (unit, size) = unit_for(nanos.max(step) as f64 * 1.000_000_1e-9);
    let unit_digits = (size * 1e9).log10().round() as u32;
    let decimals = unit_digits.saturating_sub(step.max(1).ilog10()) as usize;
    let size = 10u64.pow(unit_digits);
    let mut text = grouped(nanos / size);
    let fraction = format!("{:01$}", nanos % size, unit_digits as usize);
    for (index, digit) in fraction.chars().take(decimals).enumerate() {
        if index.is_multiple_of(3) {
            text.push(if index == 0 { '.' } else { '\u{202f}' });
        }
        text.push(digit);
    }
    format!("{text} {unit}")
}

#[cfg(test)]
mod tests {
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
}
