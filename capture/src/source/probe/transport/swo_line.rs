//! Finds a baud rate at which the SWO line works.

use swoscope_decoder::Hz;

use crate::source::probe::rates::{self, BaudSetting};
use crate::source::probe::target::Target;
use crate::source::probe::{chip, pattern};
use crate::{Baud, Diagnosis, ProbeOptions};

/// The choice of a baud rate, and what has been learnt of the line.
pub(super) struct SwoLine {
    wanted: Option<Baud>,
    trace_clock: Option<Hz>,
    /// The rates that have been found to garble trace are at least this.
    too_fast: Option<Baud>,
    has_slower_rate: bool,
    has_tried_all: bool,
    /// Whether the test pattern came through, which shows that the clock is right.
    pub(super) is_proven: bool,
}

impl SwoLine {
    pub(super) fn new(options: &ProbeOptions) -> Self {
        Self {
            wanted: options.baud,
            trace_clock: options.trace_clock,
            too_fast: None,
            has_slower_rate: false,
            has_tried_all: false,
            is_proven: false,
        }
    }

    pub(super) fn may_step_down(&self) -> bool {
        self.wanted.is_none() && !self.has_tried_all
    }

    /// Trace is garbled at `baud`. If it is at the slowest rate too, speed is not the cause.
    pub(super) fn step_down_from(&mut self, baud: Baud) {
        self.too_fast = self.has_slower_rate.then_some(baud);
        self.has_tried_all = !self.has_slower_rate;
    }

    /// The rate to use, and the fastest that both ends should be able to make.
    pub(super) fn choose(
        &mut self,
        target: &mut Target,
        core_clock: Hz,
    ) -> Result<(BaudSetting, Baud), Diagnosis> {
        let clock = match self.trace_clock {
            Some(clock) => clock,
            None => chip::trace_clock(&mut target.link, &target.chip.family, core_clock)?,
        };
        let ladder = match self.wanted {
            Some(wanted) => vec![BaudSetting::asked_for(clock, wanted)?],
            None => rates::ladder(clock, target.link.receiver()),
        };
        let fastest = *ladder.first().ok_or(Diagnosis::NoCommonBaud { clock })?;
        let is_untried = |rate: &BaudSetting| self.too_fast.is_none_or(|baud| rate.baud < baud);
        let untried: Vec<_> = ladder.iter().copied().filter(is_untried).collect();
        let good = pattern::first_good(target, &untried)?;
        // Where no rate carries the pattern, trace still may get through.
        let rate = good.or(untried.first().copied()).unwrap_or(fastest);
        self.is_proven = good.is_some();
        self.has_slower_rate = ladder.last() != Some(&rate);
        Ok((rate, fastest.baud))
    }
}
