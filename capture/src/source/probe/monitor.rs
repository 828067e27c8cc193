//! Watches the target's registers while it is traced, one read at a time between SWO reads.

use std::collections::VecDeque;
use std::time::Duration;

use swoscope_decoder::Hz;

use super::clock::{self, CounterSample};
use super::link::Link;
use super::registers::debug;
use super::settings::Settings;
use crate::Diagnosis;

/// The time between two reads. A round of the clock, the core's state and a setting takes three.
pub(super) const READ_INTERVAL: Duration = Duration::from_millis(10);
/// Rounds in a row that must disagree with the clock. Firmware that writes the counter spoils one.
const CLOCK_STRIKES: u32 = 2;
/// Over a longer time the counter can wrap.
const MAX_SAMPLE_AGE: Duration = Duration::from_secs(2);
/// A small change of the clock hides in the USB's delays, unless it is looked at over many rounds.
const RECENT_ROUNDS: usize = 16;
/// The clock is measured once more, over so many rounds: about ten seconds.
const REFINING_ROUNDS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    Nothing,
    /// The core ran on at the expected clock for a whole round, without a reset.
    RoundPassed,
    Halted,
    Reset,
    ClockChanged(Hz),
    /// It has not changed, but the first measurement was off.
    ClockRefined(Hz),
    SettingChanged(&'static str),
}

pub(super) struct Monitor {
    clock: Hz,
    reads: usize,
    /// The latest last.
    recent: VecDeque<CounterSample>,
    strikes: u32,
    /// The samples for the second measurement, until that has been made.
    samples: Option<Vec<CounterSample>>,
}

impl Monitor {
    pub(super) fn new(clock: Hz) -> Self {
        Self { clock, reads: 0, recent: VecDeque::new(), strikes: 0, samples: Some(Vec::new()) }
    }

    pub(super) fn step(
        &mut self,
        link: &mut Link,
        settings: &Settings,
    ) -> Result<Finding, Diagnosis> {
        let read = self.reads;
        self.reads += 1;
        match read % 3 {
            0 => self.check_clock(link, settings),
            1 => self.check_core(link),
            _ => check_setting(link, settings, read / 3),
        }
    }

    fn check_clock(&mut self, link: &mut Link, settings: &Settings) -> Result<Finding, Diagnosis> {
        let sample = CounterSample::take(link)?;
        self.recent.retain(|earlier| sample.time - earlier.time < MAX_SAMPLE_AGE);
        let mut rates = self.recent.iter().rev().map(|&earlier| sample.rate_since(earlier));
        let disagreeing = rates.find(|rate| !rate.agrees_with(self.clock));
        let has_jumped = self
            .recent
            .back()
            .is_some_and(|&last| !sample.rate_since(last).agrees_with(self.clock));
        if has_jumped {
            self.recent.clear();
        } else if self.recent.len() == RECENT_ROUNDS {
            self.recent.pop_front();
        }
        self.recent.push_back(sample);
        self.strikes = if disagreeing.is_some() { self.strikes + 1 } else { 0 };
        if let Some(rate) = disagreeing.filter(|_| self.strikes >= CLOCK_STRIKES) {
            // The counter also slows down or stops when firmware undoes a setting.
            for setting in settings.vital() {
                if !setting.holds(link)? {
                    return Ok(Finding::SettingChanged(setting.register.name));
                }
            }
            return Ok(Finding::ClockChanged(rate.rounded()));
        }
        Ok(self.refine(sample).map_or(Finding::Nothing, Finding::ClockRefined))
    }

    fn refine(&mut self, sample: CounterSample) -> Option<Hz> {
        let samples = self.samples.as_mut()?;
        samples.push(sample);
        if samples.len() < REFINING_ROUNDS {
            return None;
        }
        // After a halt or a reset among them, the next ones are tried.
        let rate = clock::fit(&std::mem::take(samples))?;
        self.samples = None;
        (rate.distance_from(self.clock) > rate.error.max(clock::WANTED_ERROR))
            .then(|| rate.rounded())
    }

    fn check_core(&mut self, link: &mut Link) -> Result<Finding, Diagnosis> {
        let status = link.read(debug::DHCSR)?;
        if status & (debug::S_RESET_ST | debug::S_HALT) == 0 {
            return Ok(if self.strikes == 0 { Finding::RoundPassed } else { Finding::Nothing });
        }
        self.recent.clear();
        self.strikes = 0;
        Ok(if status & debug::S_RESET_ST != 0 { Finding::Reset } else { Finding::Halted })
    }
}

/// Each round looks at another of the settings.
fn check_setting(link: &mut Link, settings: &Settings, round: usize) -> Result<Finding, Diagnosis> {
    let count = settings.vital().count().max(1);
    match settings.vital().nth(round % count) {
        Some(setting) if !setting.holds(link)? => {
            Ok(Finding::SettingChanged(setting.register.name))
        }
        _ => Ok(Finding::Nothing),
    }
}
