//! The judging of one task.

use super::difference::Difference;
use super::sample::{Interval, MIN_VALUES, Sample};
use super::{Gate, Shift, ShiftKind};
use crate::analysis::{Case, ComparedTrace, Comparison, Pair, SILENT_PERIODS};
use crate::base::text::{counted, percent};
use crate::model::{Figure, Metric, RunId, Share, TaskId, Wording};

/// Periods are chosen, and jitter follows from the others.
const METRICS: [Metric; 4] =
    [Metric::Execution, Metric::Elapsed, Metric::Latency, Metric::Response];
/// A task that would have run so often is missed when it does not.
const MANY_RUNS: f64 = 30.0;
/// A new task that takes less of the core fails nothing.
const LEAST_NEW_LOAD: f64 = 0.01;

pub(super) struct Trial<'a> {
    pub(super) comparison: &'a Comparison<'a>,
    pub(super) pair: &'a Pair,
    pub(super) gate: &'a mut Gate,
}

impl Trial<'_> {
    fn side(&self, side: usize) -> Option<(&ComparedTrace, TaskId)> {
        Some((self.comparison.0[side], self.pair.ids[side]?))
    }

    /// Those that were measured, and all.
    fn runs(&self, side: usize) -> (u64, u64) {
        let numbers = self.side(side).map(|(trace, id)| trace.statistics.task(id));
        numbers.map_or((0, 0), |it| (it.measured_runs, it.measured_runs + it.unmeasured_runs))
    }

    fn samples(&self, metric: Metric) -> Option<[Sample; 2]> {
        let sample = |side: usize| {
            Sample::of(
                self.comparison.0[side].distribution(self.pair.ids[side], metric)?,
                self.comparison.scales()[side],
            )
        };
        Some([sample(0)?, sample(1)?])
    }

    fn add(&mut self, kind: ShiftKind, metric: Option<Metric>, share: Option<f64>, text: String) {
        let worst = self.side(1).and_then(|(trace, id)| {
            let numbers = trace.statistics.task(id);
            let longest = numbers.evidence(metric.unwrap_or(Metric::Execution)).max_at_least;
            Some(Case::Run(RunId {
                task: id,
                at: longest.map(|it| it.at).or(numbers.last_start())?,
            }))
        });
        let task = self.pair.name.clone();
        self.gate.shifts.push(Shift {
            kind,
            text: format!("{task}{text}."),
            task,
            metric,
            share,
            worst,
        });
    }

    pub(super) fn judge(&mut self) {
        let [(old_measured, old), (new_measured, new)] = [0, 1].map(|side| self.runs(side));
        let [old_length, new_length] = [0, 1].map(|side| {
            self.comparison.scales()[side]
                .number(self.comparison.0[side].statistics.duration().unwrap_or_default())
        });
        match (old, new) {
            (0, 0) => {}
            (0, _)
                if self.side(1).is_some_and(|(trace, id)| trace.entered_faults.contains(&id)) =>
            {
                self.add(
                    ShiftKind::Worse,
                    None,
                    None,
                    " is a fault that the old trace does not have".into(),
                );
            }
            (0, _) => self.judge_newcomer(new),
            (_, 0) => {
                let is_missed = (old as f64).min(old as f64 * new_length / old_length) >= MANY_RUNS;
                let kind = if is_missed { ShiftKind::CannotTell } else { ShiftKind::Note };
                self.add(
                    kind,
                    None,
                    None,
                    format!(" is only in the old trace, with {}", counted(old, "run")),
                );
            }
            // A link loses the runs that come close to others, so those that are left are no fair sample.
            _ if old_measured * 2 < old || new_measured * 2 < new => {
                if old.min(new) as f64 >= MANY_RUNS {
                    let [old, new] =
                        [old_measured as f64 / old as f64, new_measured as f64 / new as f64]
                            .map(percent);
                    self.add(
                        ShiftKind::CannotTell,
                        None,
                        None,
                        format!(
                            " has {old} of its runs measured in the old trace, and {new} in the new. The recorder or a faster link measures more"
                        ),
                    );
                }
            }
            _ => {
                if old_measured.min(new_measured) >= MIN_VALUES {
                    self.gate.judged.push(self.pair.name.clone());
                }
                self.judge_figures();
            }
        }
    }

    fn judge_figures(&mut self) {
        let mut told = Vec::new();
        for metric in METRICS {
            let found = self
                .samples(metric)
                .and_then(|samples| self.gate.compare(self.comparison, samples));
            // The elapsed time of a task that is never preempted is its execution again.
            let is_news = |found: &Difference| {
                !told.contains(found) && (found.kind, metric) != (ShiftKind::Note, Metric::Elapsed)
            };
            if let Some(found) = found.filter(is_news) {
                told.push(found);
                self.add(
                    found.kind,
                    Some(metric),
                    found.share(),
                    found.in_words(&metric.label().to_lowercase(), self.comparison),
                );
            }
        }
        self.judge_rate();
    }

    fn load(&self, side: usize) -> Figure<Share> {
        self.side(side).and_then(|(trace, id)| trace.statistics.load(id)).unwrap_or(Figure::Unknown)
    }

    /// A task that is new is worse if it adds much to what all the old ones took.
    fn judge_newcomer(&mut self, runs: u64) {
        let old = self.comparison.0[0];
        let before = old
            .statistics
            .load_of_all_tasks(&old.tasks)
            .and_then(Figure::most)
            .unwrap_or(Share::ALL);
        let is_task = self.side(1).is_some_and(|(trace, id)| trace.tasks[id].kind.is_task());
        let is_heavy = is_task
            && runs as f64 >= MANY_RUNS
            && self.load(1).least().0 > (before.0 * self.gate.tolerance).max(LEAST_NEW_LOAD);
        let text = format!(
            " is only in the new trace, with {} and a load of {}",
            counted(runs, "run"),
            self.load(1).percent(Wording::Words)
        );
        self.add(if is_heavy { ShiftKind::Worse } else { ShiftKind::Note }, None, None, text);
    }

    /// Where it runs more often or less, or has fallen silent.
    fn judge_rate(&mut self) {
        let (Some(executions), Some(periods)) =
            (self.samples(Metric::Execution), self.samples(Metric::Period))
        else {
            return;
        };
        let [executions, periods] =
            [executions, periods].map(|samples| Sample::means(samples.each_ref()));
        let [before, silence] = [0, 1].map(|side| {
            self.side(side).and_then(|(trace, id)| {
                trace.statistics.task(id).evidence(Metric::Period).max_at_least
            })
        });
        let longest = self.comparison.scales()[0].number(before.unwrap_or_default().value);
        let scale = self.comparison.scales()[1];
        let was_steady = self.runs(0).0 as f64 >= MANY_RUNS && longest < 2.0 * periods[0].value;
        if let Some(silence) = silence.filter(|silence| {
            was_steady && scale.number(silence.value) > longest * SILENT_PERIODS as f64
        }) {
            let text = format!(
                " ran steadily, and now does not start for at least {}",
                scale.length(silence.value)
            );
            return self.add(ShiftKind::Worse, Some(Metric::Period), None, text);
        }
        let [old, new] = [0, 1].map(|side| {
            let (execution, period) = (executions[side], periods[side]);
            Interval {
                low: execution.low / period.high,
                value: execution.value / period.value,
                high: execution.high / period.low.max(0.0),
            }
        });
        let (kind, often) = match self.gate.kind_of(self.comparison, periods[1], periods[0]) {
            Some(ShiftKind::Worse) if new.low > old.high * (1.0 + self.gate.tolerance) => {
                (ShiftKind::Worse, "more")
            }
            // It may have been slowed down, or be losing releases.
            Some(ShiftKind::Better) => (ShiftKind::Note, "less"),
            _ => return,
        };
        let [from, to] = [0, 1].map(|side| self.load(side).percent(Wording::Words));
        self.add(
            kind,
            None,
            Some(new.value / old.value - 1.0),
            format!(" runs {often} often, and its load was {from} and is {to}"),
        );
    }
}
