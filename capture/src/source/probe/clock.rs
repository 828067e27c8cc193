//! Measures the core clock against the host's, and divides a baud rate from it.

use std::time::Duration;

use swoscope_decoder::Hz;

use super::link::Link;
use super::registers::{dwt, tpiu};
use crate::host_clock::HostClock;
use crate::{Baud, Diagnosis};

const MEASURING_TIME: Duration = Duration::from_millis(200);
/// Two crystals differ by less than this.
const CRYSTAL_ERROR: f64 = 2e-4;
/// How far apart the two ends of a UART may be.
pub(super) const UART_TOLERANCE: f64 = 0.03;

/// The cycle counter at a moment that is known to within `slack` either way.
#[derive(Clone, Copy, Debug)]
pub(super) struct CounterSample {
    pub(super) time: Duration,
    slack: Duration,
    cycles: u32,
}

/// A frequency, and its relative error.
#[derive(Clone, Copy, Debug)]
pub(super) struct MeasuredRate {
    pub(super) hertz: f64,
    error: f64,
}

impl CounterSample {
    pub(super) fn take(link: &mut Link, host: &HostClock) -> Result<Self, Diagnosis> {
        let before = host.now();
        let cycles = link.read(dwt::CYCCNT)?;
        let slack = (host.now() - before) / 2;
        Ok(Self { time: before + slack, slack, cycles })
    }

    /// The quickest of a few, since the host can be busy during any one.
    fn take_best(link: &mut Link, host: &HostClock) -> Result<Self, Diagnosis> {
        let mut best = Self::take(link, host)?;
        for _ in 0..6 {
            let next = Self::take(link, host)?;
            if next.slack < best.slack {
                best = next;
            }
        }
        Ok(best)
    }

    pub(super) fn rate_since(self, earlier: Self) -> MeasuredRate {
        let seconds = (self.time - earlier.time).as_secs_f64().max(1e-9);
        let hertz = f64::from(self.cycles.wrapping_sub(earlier.cycles)) / seconds;
        MeasuredRate {
            hertz,
            error: (self.slack + earlier.slack).as_secs_f64() / seconds + CRYSTAL_ERROR,
        }
    }
}

impl MeasuredRate {
    /// Whether a UART that was set up for `clock` can still be working.
    pub(super) fn agrees_with(self, clock: Hz) -> bool {
        (self.hertz / clock.0 as f64 - 1.0).abs() <= UART_TOLERANCE + self.error
    }

    /// The roundest frequency that the measurement allows.
    pub(super) fn rounded(self) -> Hz {
        let nearest = |step: f64| (self.hertz / step).round() * step;
        let is_allowed = |&hertz: &f64| (hertz - self.hertz).abs() <= self.hertz * self.error;
        let steps = [4e6, 1e6, 1e5, 1e4, 1e3].into_iter();
        Hz(steps.map(nearest).find(is_allowed).unwrap_or(self.hertz) as u64)
    }
}

/// The cycle counter must be running.
pub(super) fn measure(link: &mut Link, host: &HostClock) -> Result<Hz, Diagnosis> {
    // Firmware that is starting up changes its clock and clears the counter, so two halves must agree.
    for _ in 0..5 {
        let mut samples = vec![CounterSample::take_best(link, host)?];
        for _ in 0..2 {
            host.sleep(MEASURING_TIME / 2);
            samples.push(CounterSample::take_best(link, host)?);
        }
        let clock = samples[2].rate_since(samples[0]).rounded();
        let is_steady = samples
            .windows(2)
            .map(|pair| pair[1].rate_since(pair[0]))
            .all(|half| (half.hertz / clock.0 as f64 - 1.0).abs() <= 2.0 * half.error + 1e-3);
        if clock.0 >= 1000 && is_steady {
            return Ok(clock);
        }
    }
    Err(Diagnosis::NoCycleCounter)
}

/// A baud rate that the chip can make, and the divisor that makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BaudSetting {
    pub(super) baud: Baud,
    pub(super) divisor: u32,
}

/// The rate nearest to `wanted`, or else the fastest up to `fastest` that divides the clock.
pub(super) fn divide(
    clock: Hz,
    fastest: Baud,
    wanted: Option<Baud>,
) -> Result<BaudSetting, Diagnosis> {
    let divisor = match wanted {
        Some(Baud(baud)) => (clock.0 as f64 / f64::from(baud)).round() as u64,
        None => {
            // A clock with no handy factor gets a rate that is off by less than one baud.
            let min_divisor = clock.0.div_ceil(fastest.0.into());
            (min_divisor..=min_divisor + min_divisor / 4)
                .find(|&divisor| clock.0.is_multiple_of(divisor))
                .unwrap_or(min_divisor)
        }
    }
    .clamp(1, u64::from(tpiu::ACPR_PRESCALER) + 1);
    let baud = Baud((clock.0 / divisor) as u32);
    match wanted {
        Some(wanted) if (f64::from(baud.0) / f64::from(wanted.0) - 1.0).abs() > UART_TOLERANCE => {
            Err(Diagnosis::ImpossibleBaud { baud: wanted.0, clock })
        }
        _ => Ok(BaudSetting { baud, divisor: divisor as u32 }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_rate_that_divides_the_clock_is_chosen() {
        let chosen = |clock, fastest| divide(Hz(clock), Baud(fastest), None).unwrap().baud.0;
        for clock in [16, 84, 96, 100, 180] {
            assert_eq!(chosen(clock * 1_000_000, 2_000_000), 2_000_000);
        }
        assert_eq!(chosen(25_000_000, 2_000_000), 1_562_500);
        assert_eq!(chosen(100_000_000, 24_000_000), 20_000_000);
        assert_eq!(chosen(84_000_000, 24_000_000), 21_000_000);
        assert_eq!(chosen(1_000_000, 24_000_000), 1_000_000);
    }

    #[test]
    fn a_rate_that_cannot_be_made_is_refused() {
        let asked = |baud| {
            divide(Hz(100_000_000), Baud(2_000_000), Some(Baud(baud))).map(|d| d.divisor).ok()
        };
        assert_eq!(
            [115_200, 24_000_000, 400_000_000, 300, 0].map(asked),
            [Some(868), None, None, None, None]
        );
    }

    #[test]
    fn a_measurement_is_rounded_only_within_its_error() {
        let rounded = |hertz, error| MeasuredRate { hertz, error }.rounded().0;
        assert_eq!(rounded(84.3e6, 0.01), 84_000_000);
        assert_eq!(rounded(84.31e6, 0.001), 84_300_000);
    }
}
