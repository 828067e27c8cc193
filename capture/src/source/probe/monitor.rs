//! Watches the target's registers while it is traced, one read at a time between SWO reads.

use std::time::Duration;

use swoscope_decoder::Hz;

use super::clock::CounterSample;
use super::link::Link;
use super::registers::debug;
use super::trace_units::TraceUnits;
use crate::Diagnosis;
use crate::host_clock::HostClock;

/// The time between two reads. A round of the clock, the core's state and a setting takes three.
pub(super) const READ_INTERVAL: Duration = Duration::from_millis(10);
/// Rounds in a row that must disagree with the clock. Firmware that writes the counter spoils one.
const CLOCK_STRIKES: u32 = 2;
/// Over a longer time the counter can wrap.
const MAX_SAMPLE_AGE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    Nothing,
    /// The core ran on at the expected clock for a whole round, without a reset.
    RoundPassed,
    Halted,
    Reset,
    ClockChanged(Hz),
    SettingChanged(&'static str),
}

pub(super) struct Monitor {
    clock: Hz,
    reads: usize,
    last_sample: Option<CounterSample>,
    strikes: u32,
}

impl Monitor {
    pub(super) fn new(clock: Hz) -> Self {
        Self { clock, reads: 0, last_sample: None, strikes: 0 }
    }

    pub(super) fn step(
        &mut self,
        link: &mut Link,
        units: &TraceUnits,
        host: &HostClock,
    ) -> Result<Finding, Diagnosis> {
        let read = self.reads;
        self.reads += 1;
        match read % 3 {
            0 => self.check_clock(link, host),
            1 => self.check_core(link),
            _ => check_setting(link, units, read / 3),
        }
    }

    fn check_clock(&mut self, link: &mut Link, host: &HostClock) -> Result<Finding, Diagnosis> {
        let sample = CounterSample::take(link, host)?;
        let rate = match self.last_sample.replace(sample) {
            Some(earlier) if sample.time - earlier.time < MAX_SAMPLE_AGE => {
                Some(sample.rate_since(earlier))
            }
            _ => None,
        };
        match rate {
            Some(rate) if !rate.agrees_with(self.clock) => {
                self.strikes += 1;
                if self.strikes >= CLOCK_STRIKES {
                    return Ok(Finding::ClockChanged(rate.rounded()));
                }
            }
            _ => self.strikes = 0,
        }
        Ok(Finding::Nothing)
    }

    fn check_core(&mut self, link: &mut Link) -> Result<Finding, Diagnosis> {
        let status = link.read(debug::DHCSR)?;
        if status & (debug::S_RESET_ST | debug::S_HALT) == 0 {
            return Ok(if self.strikes == 0 { Finding::RoundPassed } else { Finding::Nothing });
        }
        self.last_sample = None;
        self.strikes = 0;
        Ok(if status & debug::S_RESET_ST != 0 { Finding::Reset } else { Finding::Halted })
    }
}

/// Each round looks at another of the settings.
fn check_setting(link: &mut Link, units: &TraceUnits, round: usize) -> Result<Finding, Diagnosis> {
    let count = units.vital_settings().count().max(1);
    match units.vital_settings().nth(round % count) {
        Some(setting) if !setting.holds(link)? => {
            Ok(Finding::SettingChanged(setting.register.name))
        }
        _ => Ok(Finding::Nothing),
    }
}
