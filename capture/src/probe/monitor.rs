//! Watches the target's registers while it is traced, one read at a time between SWO reads.

use std::time::Duration;

use swoscope_decoder::Hz;

use super::clock::Sample;
use super::link::Link;
use super::registers::debug;
use super::trace_units::TraceUnits;
use crate::Diagnosis;
use crate::host_clock::HostClock;

/// The time between two reads. A round of the clock, the core's state and a setting takes three.
pub(super) const READ_INTERVAL: Duration = Duration::from_millis(10);
/// Rounds in a row that must disagree with the clock. Firmware that writes the counter spoils one.
const CLOCK_STRIKES: u32 = 2;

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
    last_sample: Option<Sample>,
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
        let (round, turn) = (self.reads / 3, self.reads % 3);
        self.reads += 1;
        Ok(match turn {
            0 => {
                let sample = Sample::take(link, host)?;
                // Over a longer time the counter can wrap.
                let earlier = self
                    .last_sample
                    .replace(sample)
                    .filter(|s| sample.time - s.time < Duration::from_secs(2));
                match earlier.map(|earlier| sample.rate_since(earlier)) {
                    Some(rate) if !rate.agrees_with(self.clock) => {
                        self.strikes += 1;
                        if self.strikes >= CLOCK_STRIKES {
                            Finding::ClockChanged(rate.rounded())
                        } else {
                            Finding::Nothing
                        }
                    }
                    _ => {
                        self.strikes = 0;
                        Finding::Nothing
                    }
                }
            }
            1 => match link.read(debug::DHCSR)? {
                status if status & (debug::S_RESET_ST | debug::S_HALT) != 0 => {
                    (self.last_sample, self.strikes) = (None, 0);
                    if status & debug::S_RESET_ST != 0 { Finding::Reset } else { Finding::Halted }
                }
                _ if self.strikes == 0 => Finding::RoundPassed,
                _ => Finding::Nothing,
            },
            _ => match units.vital_settings().nth(round % units.vital_settings().count().max(1)) {
                Some(setting) if !setting.holds(link)? => {
                    Finding::SettingChanged(setting.register.name)
                }
                _ => Finding::Nothing,
            },
        })
    }
}
