//! How closely a task's releases can follow each other.
//!
//! Without a ready mark, a release lies anywhere in the time for which others kept the core before
//! the start. The jitter is the least that explains the trace, so that interference is not counted twice.

use std::collections::VecDeque;

use swoscope_decoder::Cycles;

use super::system::HANDLER_CYCLES;
use crate::analysis::{MIN_STARTS_FOR_A_MISS, ReleaseGrid, SILENT_PERIODS};
use crate::base::units::Scale;
use crate::model::{Figure, Run, Span, Wording};

/// Releases are compared with so many before them.
const DEPTH: usize = 32;
/// With fewer intervals, a task is not taken to be periodic.
const MIN_INTERVALS: u64 = 7;
const MAX_PERIODS_BEHIND: f64 = 8.0;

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
    /// The best known release since the last loss, and the intervals since that.
    anchor: Option<(Span, u64)>,
    /// The least and the greatest period that would explain all releases with no jitter.
    strict: Option<[f64; 2]>,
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
        self.narrow(release, run.follows);
        self.latest.push_front(release.start);
        self.latest.truncate(DEPTH);
    }

    fn narrow(&mut self, release: Span, follows: bool) {
        let anchor =
            if follows { self.anchor.map(|(anchor, count)| (anchor, count + 1)) } else { None };
        if let Some((anchor, count)) = anchor {
            let [least, most] = [
                release.start - anchor.end - HANDLER_CYCLES,
                release.end - anchor.start + HANDLER_CYCLES,
            ]
            .map(|all| all.0 as f64 / count as f64);
            self.strict = Some(
                self.strict
                    .map_or([least, most], |known| [known[0].max(least), known[1].min(most)]),
            );
        }
        self.anchor =
            anchor.filter(|(anchor, _)| anchor.len() <= release.len()).or(Some((release, 0)));
    }

    /// Whether a periodic task has not started for long before `end`.
    pub(super) fn has_stopped(&self, end: Cycles) -> bool {
        let (Pattern::Periodic { period, .. }, Some(last)) = (self.pattern(), self.last) else {
            return false;
        };
        self.grid.summary().is_some_and(|grid| grid.missed_releases == 0)
            && (end - last.span.start).0 / SILENT_PERIODS > period.0
    }

    /// Those of a task that otherwise keeps to its grid.
    pub(super) fn missed_releases(&self) -> u64 {
        let grid = self.grid.summary().filter(|grid| {
            grid.missed_releases * MIN_STARTS_FOR_A_MISS <= grid.distribution.count()
        });
        grid.map_or(0, |grid| grid.missed_releases)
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
        // One that keeps to a grid can catch up on it after a delay. Of any other only the mean is known.
        let mut candidates = fitted
            .map(|period| (period, MAX_PERIODS_BEHIND))
            .into_iter()
            .chain(mean.map(|period| (period, 0.5)));
        let periodic = candidates.find_map(|(period, most_behind)| {
            let strict = self.strict.filter(|[least, most]| least <= most);
            let period = Cycles(
                strict.map_or(period, |[least, most]| period.clamp(least, most)).round() as u64,
            );
            let early = (1..)
                .zip(&self.tightest)
                .map(|(count, &tightest)| Cycles(period.0.saturating_mul(count)) - tightest);
            let jitter = early.max()?;
            ((jitter.0 as f64) < period.0 as f64 * most_behind)
                .then_some(Pattern::Periodic { period, jitter })
        });
        periodic.unwrap_or(Pattern::Sporadic(shortest.max(Cycles(1))))
    }
}
