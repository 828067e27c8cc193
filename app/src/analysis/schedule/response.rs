//! Response-time analysis for fixed priorities, with blocking, release jitter, and runs that can
//! outlast their period.

use swoscope_decoder::Cycles;

/// A busy period that has not ended after so many rounds is taken to have no end.
const MAX_ROUNDS: usize = 20_000;

/// What a task asks of the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Demand {
    pub(super) cost: Cycles,
    /// With none, it comes once.
    pub(super) period: Option<Cycles>,
    /// How much later than its period has it a release can be.
    pub(super) jitter: Cycles,
}

impl Demand {
    /// The most releases that a window can hold.
    pub(super) fn releases_in(&self, window: Cycles) -> u64 {
        self.period.map_or(1, |period| (window + self.jitter).0.div_ceil(period.0.max(1)))
    }

    pub(super) fn cost_of(&self, releases: u64) -> Cycles {
        Cycles(self.cost.0.saturating_mul(releases))
    }

    pub(super) fn share(&self) -> f64 {
        self.period.map_or(0.0, |period| self.cost.0 as f64 / period.0.max(1) as f64)
    }

    /// How soon after the first the release with this number can come.
    fn release(&self, number: u64) -> Cycles {
        match self.period {
            _ if number == 0 => Cycles::ZERO,
            Some(period) => Cycles(period.0.saturating_mul(number)) - self.jitter,
            None => Cycles::MAX,
        }
    }
}

/// The run that takes the longest, in a period in which the core is never free for a lower task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct WorstRun {
    /// From the start of that period.
    pub(super) release: Cycles,
    pub(super) end: Cycles,
    pub(super) earlier_runs: u64,
}

impl WorstRun {
    pub(super) fn response(&self) -> Cycles {
        self.end - self.release
    }
}

/// `others` are all that are at least as urgent. `None` if it is unbounded, or over `limit`.
pub(super) fn worst_run(
    own: Demand,
    blocking: Cycles,
    others: &[Demand],
    limit: Cycles,
) -> Option<WorstRun> {
    if others.iter().chain([&own]).map(Demand::share).sum::<f64>() > 1.0 + f64::EPSILON * 64.0 {
        return None;
    }
    let mut worst = WorstRun::default();
    let mut run = WorstRun { end: blocking + own.cost, ..worst };
    for _ in 0..MAX_ROUNDS {
        let interference =
            others.iter().map(|other| other.cost_of(other.releases_in(run.end))).sum();
        let end = blocking + own.cost_of(run.earlier_runs + 1) + interference;
        if end - run.release > limit || end == Cycles::MAX {
            return None;
        }
        if std::mem::replace(&mut run.end, end) != end {
            continue;
        }
        if run.response() > worst.response() {
            worst = run;
        }
        let release = own.release(run.earlier_runs + 1);
        if end <= release {
            return Some(worst);
        }
        run = WorstRun { release, end: end + own.cost, earlier_runs: run.earlier_runs + 1 };
    }
    None
}
