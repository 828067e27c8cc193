//! Writes times and sizes. Cycles become seconds only here.

use std::time::Duration;

use swoscope_decoder::{Cycles, Hz};

use crate::base::text::{counted, grouped};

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
            Self::Events => counted(cycles.0, "event"),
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
    // A short last group would read as a slip.
    let decimals = if decimals > 3 { decimals.next_multiple_of(3) } else { decimals };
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
