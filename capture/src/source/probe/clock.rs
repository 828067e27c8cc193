//! Measures the core clock against the host's.
//!
//! A reading of the cycle counter is dated only to within a USB round trip, so a line is fitted
//! through many.

use std::time::Duration;

use swoscope_decoder::Hz;

use super::families::{Output, nrf52};
use super::link::Link;
use super::rates::UART_TOLERANCE;
use super::registers::{debug, dwt};
use super::target::Target;
use crate::Diagnosis;

const STEP_TIME: Duration = Duration::from_millis(50);
const MIN_TIME: Duration = Duration::from_millis(200);
/// A slow probe gets no longer than this. Its figure is improved during the capture.
const MAX_TIME: Duration = Duration::from_millis(2500);
/// Two crystals differ by less than this.
const CRYSTAL_ERROR: f64 = 1e-4;
/// The measurement goes on until its relative error is this small.
pub(super) const WANTED_ERROR: f64 = 2.5e-4;
/// Firmware that is starting up changes its clock and clears the counter, which spoils a try.
const TRIES: u32 = 5;
/// How far an nRF52's own oscillator can be from 64 MHz.
const NRF52_TOLERANCE: f64 = 0.08;

/// The cycle counter at a moment that is known to within `slack` either way.
#[derive(Clone, Copy, Debug)]
pub(super) struct CounterSample {
    pub(super) time: Duration,
    pub(super) slack: Duration,
    pub(super) cycles: u32,
}

/// A frequency, and its relative error.
#[derive(Clone, Copy, Debug)]
pub(super) struct MeasuredRate {
    pub(super) hertz: f64,
    pub(super) error: f64,
}

impl CounterSample {
    pub(super) fn take(link: &mut Link) -> Result<Self, Diagnosis> {
        link.drain_if_due();
        let before = link.host.now();
        let cycles = link.read(dwt::CYCCNT)?;
        let slack = (link.host.now() - before) / 2;
        Ok(Self { time: before + slack, slack, cycles })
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
        self.distance_from(clock) <= UART_TOLERANCE + self.error
    }

    pub(super) fn distance_from(self, clock: Hz) -> f64 {
        (self.hertz / clock.0 as f64 - 1.0).abs()
    }

    /// The roundest frequency that the measurement allows.
    pub(super) fn rounded(self) -> Hz {
        let nearest = |step: f64| (self.hertz / step).round() * step;
        let is_allowed = |&hertz: &f64| (hertz - self.hertz).abs() <= self.hertz * self.error;
        let steps = [1e6, 1e5, 1e4, 1e3].into_iter();
        Hz(steps.map(nearest).find(is_allowed).unwrap_or(self.hertz) as u64)
    }
}

/// The rate over samples that are less than a wrap of the counter apart, unless it was not steady.
pub(super) fn fit(samples: &[CounterSample]) -> Option<MeasuredRate> {
    let first = samples.first()?;
    let mut slacks: Vec<_> = samples.iter().map(|sample| sample.slack).collect();
    slacks.sort();
    // The host was busy during the slowest.
    let max_slack = slacks[slacks.len() * 3 / 4];

    let mut points = Vec::new();
    let mut cycles = 0.0;
    for [earlier, sample] in samples.array_windows() {
        cycles += f64::from(sample.cycles.wrapping_sub(earlier.cycles));
        if sample.slack <= max_slack {
            points.push((cycles, (sample.time - first.time).as_secs_f64()));
        }
    }
    let count = points.len() as f64;
    let mean_cycles = points.iter().map(|point| point.0).sum::<f64>() / count;
    let mean_time = points.iter().map(|point| point.1).sum::<f64>() / count;
    let centred = || points.iter().map(|point| (point.0 - mean_cycles, point.1 - mean_time));
    let spread: f64 = centred().map(|(cycles, _)| cycles * cycles).sum();
    let period = centred().map(|(cycles, time)| cycles * time).sum::<f64>() / spread;
    let misses = || centred().map(|(cycles, time)| time - cycles * period);

    let allowed_miss = 2.0 * max_slack.as_secs_f64() + 1e-3 * mean_time;
    let is_steady = count > 4.0 && misses().all(|miss| miss.abs() <= allowed_miss);
    let deviation = (misses().map(|miss| miss * miss).sum::<f64>() / (count - 2.0) / spread).sqrt();
    is_steady.then(|| MeasuredRate {
        hertz: 1.0 / period,
        error: 3.5 * deviation / period + CRYSTAL_ERROR,
    })
}

/// The cycle counter must be running.
pub(super) fn measure(link: &mut Link) -> Result<MeasuredRate, Diagnosis> {
    let mut has_counted = false;
    for _ in 0..TRIES {
        let began = link.host.now();
        let mut samples = Vec::new();
        loop {
            let until = (link.host.now() + STEP_TIME).max(began + MIN_TIME);
            while link.host.now() < until {
                samples.push(CounterSample::take(link)?);
            }
            let stands = samples.array_windows().filter(|[a, b]| a.cycles == b.cycles).count();
            has_counted |= stands + 1 < samples.len();
            // Regular naps can pass for a steady, slow clock.
            let Some(rate) = fit(&samples).filter(|_| stands <= 2) else { break };
            if rate.error <= WANTED_ERROR || link.host.now() >= began + MAX_TIME {
                return Ok(rate);
            }
        }
    }
    if has_counted && share_asleep(link)? > 0.0 {
        return Err(Diagnosis::CounterStopsInSleep);
    }
    Err(Diagnosis::NoCycleCounter)
}

/// How much of the time the core is found asleep.
pub(super) fn share_asleep(link: &mut Link) -> Result<f64, Diagnosis> {
    const LOOKS: u32 = 200;
    let mut asleep = 0;
    for _ in 0..LOOKS {
        asleep += u32::from(link.read(debug::DHCSR)? & debug::S_SLEEP != 0);
    }
    Ok(f64::from(asleep) / f64::from(LOOKS))
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CoreClock {
    pub(super) rate: Hz,
    /// Without one, the rate is the user's word, or the data sheet's.
    pub(super) measurement: Option<MeasuredRate>,
}

pub(super) fn core_clock(target: &mut Target, given: Option<Hz>) -> Result<CoreClock, Diagnosis> {
    if let Some(rate) = given {
        return Ok(CoreClock { rate, measurement: None });
    }
    let measured = measure(&mut target.link);
    let is_nominal = |rate: &MeasuredRate| rate.distance_from(nrf52::CORE_CLOCK) < NRF52_TOLERANCE;
    if matches!(target.family().output, Output::Nrf52 { .. })
        && !measured.as_ref().is_ok_and(is_nominal)
    {
        return Ok(CoreClock { rate: nrf52::CORE_CLOCK, measurement: None });
    }
    measured.map(|rate| CoreClock { rate: rate.rounded(), measurement: Some(rate) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measurement_is_rounded_only_within_its_error() {
        let rounded = |hertz, error| MeasuredRate { hertz, error }.rounded().0;
        assert_eq!(rounded(84.3e6, 0.01), 84_000_000);
        assert_eq!(rounded(84.31e6, 0.001), 84_300_000);
        assert_eq!(rounded(550.3e6, 0.01), 550_000_000);
    }
}
