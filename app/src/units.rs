//! Reading and writing clocks and times. Cycles become seconds only here.

use swoscope_decoder::{Cycles, Hz};

use crate::text::grouped;

/// Splits `1.5 ms` into its number and its lower-case unit.
fn number_and_unit(text: &str) -> Option<(f64, String)> {
    let text: String = text.trim().chars().filter(|&c| c != '_').collect();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_lowercase();
    let number: f64 = number.trim_end().parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some((number, unit))
}

pub(crate) fn parse_clock(text: &str) -> Result<Hz, String> {
    let hertz = number_and_unit(text).and_then(|(number, unit)| {
        let prefixes = [("", 1.0), ("k", 1e3), ("m", 1e6), ("g", 1e9)];
        let prefix = unit.strip_suffix("hz").unwrap_or(&unit);
        prefixes.iter().find(|(name, _)| *name == prefix).map(|(_, factor)| number * factor)
    });
    match hertz {
        Some(hertz @ 1e3..=1e10) => Ok(Hz(hertz.round() as u64)),
        Some(_) => Err("a core clock lies between 1 kHz and 10 GHz; write it like 84MHz".into()),
        None => Err("write a clock like 84MHz, 84M or 84000000".into()),
    }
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
            Self::Seconds(clock) => {
                let seconds = cycles.0 as f64 / clock.0 as f64;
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
