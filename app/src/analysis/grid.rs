//! Lateness without marks: fits a grid under a periodic task's starts.
//!
//! A start can be late but never early, so the grid is the line that touches the starts from
//! below. It is fitted afresh for each few hundred starts, which follows a drifting period. A
//! delay that every run has cannot be seen this way.

use swoscope_decoder::Cycles;

use super::{Distribution, Witness};
use crate::model::{Edge, Run, Span};

/// A periodic task has stopped once it has been silent for so many periods.
pub(super) const SILENT_PERIODS: u64 = 10;
/// A task that skips more than one release in so many is driven by events, and misses nothing.
pub(super) const MIN_STARTS_FOR_A_MISS: u64 = 20;
/// Starts in one fit. The last fit takes up to twice as many.
const WINDOW: usize = 128;
const MIN_STARTS: usize = 8;
/// How far before its estimated release, in periods, a start may still belong to it.
const EARLY_SHARE: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Start {
    at: Cycles,
    /// No start can have been lost since the one before.
    follows: bool,
}

/// How a periodic task kept to its grid. All of it is inferred.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Lateness {
    pub(crate) distribution: Distribution,
    /// Grid points at which it did not start, outside gaps.
    pub(crate) missed_releases: u64,
    /// The longest from one start to the next with such a point between.
    pub(crate) longest_miss: Option<Span>,
    fitted_cycles: f64,
    fitted_periods: u64,
}

impl Lateness {
    #[cold]
    fn add_miss(&mut self, releases: u64, span: Span) {
        self.missed_releases += releases;
        if self.longest_miss.is_none_or(|longest| longest.len() < span.len()) {
            self.longest_miss = Some(span);
        }
    }

    pub(crate) fn period_cycles(&self) -> f64 {
        self.fitted_cycles / self.fitted_periods.max(1) as f64
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ReleaseGrid {
    starts: Vec<Start>,
    skipped_a_run: bool,
    lateness: Lateness,
    periodic_starts: usize,
    other_starts: usize,
}

impl ReleaseGrid {
    /// `emit` gets each start's lateness once that is known.
    #[inline]
    pub(crate) fn push(&mut self, run: &Run, emit: &mut impl FnMut(Witness)) {
        if run.start != Edge::EXACT {
            self.skipped_a_run = true;
            return;
        }
        let follows = !std::mem::take(&mut self.skipped_a_run) && run.follows;
        self.starts.push(Start { at: run.span.start, follows });
        if self.starts.len() == 2 * WINDOW {
            // The last start is fitted again with the next window, to see what was missed between.
            self.fit(WINDOW + 1, WINDOW, emit);
        }
    }

    /// Fits what is left, because the clock has a break here or the trace is over.
    pub(crate) fn flush(&mut self, emit: &mut impl FnMut(Witness)) {
        self.fit(self.starts.len(), self.starts.len(), emit);
    }

    /// `None` unless the task is periodic nearly throughout.
    pub(crate) fn summary(&self) -> Option<Lateness> {
        let mut grid = self.clone();
        grid.flush(&mut |_| {});
        (grid.periodic_starts > 4 * grid.other_starts).then_some(grid.lateness)
    }

    fn fit(&mut self, len: usize, used: usize, emit: &mut impl FnMut(Witness)) {
        let starts = &self.starts[..len];
        let mut points = Vec::with_capacity(len);
        match fit(starts, &mut points) {
            Some(line) => {
                for (start, &point) in starts.iter().zip(&points).take(used) {
                    let value = Cycles((line.lateness(point) + 0.5) as i64 as u64);
                    self.lateness.distribution.add(value, start.at);
                    emit(Witness { value, at: start.at });
                }
                for ([a, b], [before, after]) in points.array_windows().zip(starts.array_windows())
                {
                    if b.slot - a.slot > 1.0 && after.follows {
                        self.lateness
                            .add_miss((b.slot - a.slot) as u64 - 1, Span::new(before.at, after.at));
                    }
                }
                self.lateness.fitted_periods += points[len - 1].slot as u64;
                self.lateness.fitted_cycles += points[len - 1].slot * line.period;
                self.periodic_starts += used;
            }
            None if len >= MIN_STARTS => self.other_starts += used,
            None => {}
        }
        self.starts.drain(..used);
    }
}

/// A start: the grid point that it belongs to, and its time. Both count from the first start.
#[derive(Clone, Copy)]
struct Point {
    slot: f64,
    time: f64,
}

struct Line {
    through: Point,
    period: f64,
}

impl Line {
    fn lateness(&self, point: Point) -> f64 {
        point.time - self.through.time - (point.slot - self.through.slot) * self.period
    }
}

fn fit(starts: &[Start], points: &mut Vec<Point>) -> Option<Line> {
    if starts.len() < MIN_STARTS {
        return None;
    }
    let first = starts[0].at;
    let mut steps: Vec<_> = starts.windows(2).map(|pair| pair[1].at - pair[0].at).collect();
    let typical = *steps.select_nth_unstable((starts.len() - 1) / 2).1;
    number(
        starts.iter().map(|start| (start.at - first).0 as i64 as f64),
        typical.0 as f64,
        points,
    )?;

    // Of the lines below all starts, the closest is the lower hull's edge under their middle.
    let hull = lower_hull(points.clone());
    let middle = points.iter().map(|point| point.slot).sum::<f64>() / points.len() as f64;
    let &[a, b] = hull.array_windows().find(|[_, b]| b.slot >= middle)?;
    let line = Line { through: a, period: (b.time - a.time) / (b.slot - a.slot) };

    let single_steps = points.windows(2).filter(|pair| pair[1].slot - pair[0].slot == 1.0).count();
    let punctual = points.iter().filter(|&&point| line.lateness(point) < line.period / 8.0).count();
    (3 * single_steps >= 2 * points.len() && punctual > points.len() / 2).then_some(line)
}

/// Drops each point that lies on or above the line between its neighbours, until none does. That
/// has no branch to mispredict, which makes it quicker than one scan with a stack.
fn lower_hull(mut points: Vec<Point>) -> Vec<Point> {
    loop {
        let len = points.len();
        let mut kept = 1;
        let mut a = points[0];
        for index in 1..len - 1 {
            let b = points[index];
            let c = points[index + 1];
            points[kept] = b;
            kept += usize::from(
                (b.time - a.time) * (c.slot - b.slot) < (c.time - b.time) * (b.slot - a.slot),
            );
            a = b;
        }
        points[kept] = points[len - 1];
        points.truncate(kept + 1);
        if points.len() == len {
            return points;
        }
    }
}

/// Numbers the starts by their grid points. `None` if two fall on one.
fn number(times: impl Iterator<Item = f64>, period: f64, points: &mut Vec<Point>) -> Option<()> {
    let mut release = 0.0;
    let mut release_before = 0.0;
    let mut slot = 0.0;
    let one_step = (1.0 - EARLY_SHARE) * period..(2.0 - EARLY_SHARE) * period;
    points.push(Point { slot, time: 0.0 });
    for time in times.skip(1) {
        let mut steps = 1.0;
        if !one_step.contains(&(time - release)) {
            let steps_from = |release: f64| ((time - release) / period + EARLY_SHARE).floor();
            match points[..] {
                _ if steps_from(release) >= 1.0 => {}
                // The start before was not early for its grid point, but very late for an earlier one.
                [.., before, ref mut last] if last.slot - before.slot > 1.0 => {
                    slot -= 1.0;
                    last.slot = slot;
                    release = release_before + (slot - before.slot) * period;
                }
                // The first start was a late one, and gave a release that was too late.
                [_] => release = time - period,
                _ => return None,
            }
            steps = Some(steps_from(release)).filter(|&steps| (1.0..1e12).contains(&steps))?;
        }
        slot += steps;
        points.push(Point { slot, time });
        let expected = release + steps * period;
        // The estimate drops to an early start at once, and creeps towards late ones.
        let creep = lesser((time - expected) / 4.0, period / 50.0);
        release_before = release;
        release = lesser(time, expected + creep);
    }
    Some(())
}

/// `f64::min` takes three more instructions, to deal with NaN.
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn fitted(starts: impl Iterator<Item = u64>) -> (Option<Lateness>, Vec<Witness>) {
        let mut grid = ReleaseGrid::default();
        let mut emitted = Vec::new();
        let run = |at| Run { follows: true, ..Run::begin(Cycles(at), Edge::EXACT) };
        for at in starts {
            grid.push(&run(at), &mut |late| emitted.push(late));
        }
        let summary = grid.summary();
        grid.flush(&mut |late| emitted.push(late));
        (summary, emitted)
    }

    #[test]
    fn lateness_and_missed_releases_are_found_under_drift() {
        for seed in 0..40 {
            let mut rng = Rng::with_seed(seed);
            let mut release = 0.0;
            let mut period = rng.f64() * 50_000.0 + 50_000.0;
            let mut missed = 0;
            let drift = if seed % 2 == 0 { 0.0 } else { 0.01 };
            let mut truth = Vec::new();
            for index in 0..2000 {
                release += period;
                period += drift;
                match rng.u8(..100) {
                    0 if (1..1999).contains(&index) => missed += 1,
                    1..4 => truth.push((release as u64, rng.u64(..(period * 0.7) as u64))),
                    4..50 => truth.push((release as u64, rng.u64(..2000))),
                    _ => truth.push((release as u64, 0)),
                }
            }
            let (summary, emitted) = fitted(truth.iter().map(|(release, late)| release + late));
            assert_eq!(
                (summary.unwrap().missed_releases, emitted.len()),
                (missed, truth.len()),
                "seed {seed}"
            );
            let tolerance = if drift == 0.0 { 2 } else { 100 };
            for (found, (_, late)) in emitted.iter().zip(truth) {
                assert!(
                    found.value.0.abs_diff(late) <= tolerance,
                    "seed {seed}: {found:?} for {late}"
                );
            }
        }
    }

    #[test]
    fn a_start_that_is_nearly_a_period_late_is_not_a_missed_one() {
        let (summary, emitted) =
            fitted((0..20).map(|index| index * 1000 + if index == 9 { 950 } else { 0 }));
        assert_eq!((summary.unwrap().missed_releases, emitted[9].value), (0, Cycles(950)));
    }

    #[test]
    fn a_task_that_is_not_periodic_gets_no_grid() {
        for seed in 0..50 {
            let mut rng = Rng::with_seed(seed);
            let mut now = 0;
            let least = [1, 400][seed as usize % 2];
            let sporadic = |_| {
                now += rng.u64(least..1000);
                now
            };
            assert_eq!(fitted((0..300).map(sporadic)).0, None, "seed {seed}");
        }
        assert_eq!(fitted((0..5).map(|index| index * 1000)).0, None);
    }
}
