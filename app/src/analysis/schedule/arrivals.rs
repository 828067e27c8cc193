//! How closely a task's releases can follow each other.
//!
//! Without a ready mark, a release lies anywhere in the time for which others kept the core before
//! the start. The jitter is the least that explains the trace, so that interference is not counted twice.

use std::collections::VecDeque;

use swoscope_decoder::Cycles;

use crate::analysis::ReleaseGrid;
use crate::base::units::Scale;
use crate::model::{Figure, Run, Span, Wording};

/// Releases are compared with so many before them.
const DEPTH: usize = 32;
/// With fewer intervals, a task is not taken to be periodic.
const MIN_INTERVALS: u64 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    Periodic {
        period: Cycles,
        jitter: Cycles,
    },
    /// By its shortest interval.
    Sporadic(Cycles),
    /// It was never seen to start twice.
    Once,
}

impl Pattern {
    pub(crate) fn in_words(self, wording: Wording, scale: Scale) -> String {
        match self {
            Self::Periodic { period, .. } => scale.length(period),
            Self::Sporadic(shortest) => Figure::AtLeast(shortest).length(wording, scale),
            Self::Once => "once".into(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Arrivals {
    /// The earliest that each of the latest releases can have been, the last first.
    latest: VecDeque<Cycles>,
    last: Option<Run>,
    /// The shortest that one interval, two in a row, and so on, were proved to be within.
    tightest: Vec<Cycles>,
    shortest: Option<Cycles>,
    grid: ReleaseGrid,
    /// Of the intervals with no loss in them.
    sum: Cycles,
    count: u64,
}

impl Arrivals {
    /// `last_break` is the latest before it, across which no time is known.
    pub(super) fn add(&mut self, run: &Run, release: Span, last_break: Option<Cycles>) {
        self.grid.push(run, &mut |_| {});
        let before = self
            .last
            .replace(*run)
            .filter(|before| last_break.is_none_or(|at| at <= before.span.start));
        match before {
            Some(before) => self.add_interval(&before, run),
            None => self.latest.clear(),
        }
        self.tightest.resize(self.tightest.len().max(self.latest.len()), Cycles::MAX);
        for (tightest, &earlier) in self.tightest.iter_mut().zip(&self.latest) {
            *tightest = (release.end - earlier).min(*tightest);
        }
        self.latest.push_front(release.start);
        self.latest.truncate(DEPTH);
    }

    fn add_interval(&mut self, before: &Run, run: &Run) {
        let interval = match before.ready.zip(run.ready) {
            Some((before, ready)) => ready.at - (before.at - before.slack),
            None => run.span.start - before.widest_span().start,
        };
        self.shortest = Some(self.shortest.map_or(interval, |shortest| shortest.min(interval)));
        if run.follows {
            self.sum += run.span.start - before.span.start;
            self.count += 1;
        }
    }

    pub(super) fn pattern(&self) -> Pattern {
        let Some(shortest) = self.shortest else { return Pattern::Once };
        let fitted = self.grid.summary().map(|grid| grid.period_cycles());
        let mean = (self.count >= MIN_INTERVALS).then(|| self.sum.0 as f64 / self.count as f64);
        let periodic = fitted.into_iter().chain(mean).find_map(|period| {
            let period = Cycles(period.round() as u64);
            let early = (1..)
                .zip(&self.tightest)
                .map(|(count, &tightest)| Cycles(period.0.saturating_mul(count)) - tightest);
            let jitter = early.max()?;
            (jitter.0 < period.0 / 2).then_some(Pattern::Periodic { period, jitter })
        });
        periodic.unwrap_or(Pattern::Sporadic(shortest.max(Cycles(1))))
    }
}
