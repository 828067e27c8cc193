//! What has changed between two traces by more than chance. `docs/sign-off.md` has the rules.

mod sample;
#[cfg(test)]
mod tests;

use swoscope_decoder::Cycles;

use self::sample::{Interval, MIN_VALUES, Sample};
use super::budgets::Verdict;
use super::{ComparedTrace, Comparison, Confidence, Pair, Witness};
use crate::base::text::{counted, percent};
use crate::model::{Figure, Metric, TaskId, Wording};

/// Periods are chosen, and jitter follows from the others.
const METRICS: [Metric; 4] =
    [Metric::Execution, Metric::Elapsed, Metric::Latency, Metric::Response];
/// A wait state or an alignment moves a time by this much.
const LEAST_CHANGE: Cycles = Cycles(8);
/// A task that would have run so often is missed when it does not.
const MANY_RUNS: f64 = 30.0;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ShiftKind {
    Worse,
    CannotTell,
    Better,
    /// It is worth knowing, and proves nothing.
    Note,
}

/// One thing that has changed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shift {
    pub(crate) kind: ShiftKind,
    pub(crate) task: String,
    pub(crate) metric: Option<Metric>,
    /// By what share the new figure is greater.
    pub(crate) share: Option<f64>,
    pub(crate) text: String,
    /// In the new trace.
    pub(crate) worst: Option<(TaskId, Witness)>,
}

impl Shift {
    pub(crate) fn label(&self) -> &'static str {
        match self.kind {
            ShiftKind::Worse => "Worse",
            ShiftKind::CannotTell => "Cannot tell",
            ShiftKind::Better => "Better",
            ShiftKind::Note => "Note",
        }
    }

    pub(crate) fn verdict(&self) -> Verdict {
        match self.kind {
            ShiftKind::Worse => Verdict::Broken,
            ShiftKind::CannotTell => Verdict::Unsure,
            ShiftKind::Better | ShiftKind::Note => Verdict::Held,
        }
    }

    pub(crate) fn is_better(&self) -> bool {
        self.kind == ShiftKind::Better
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Gate {
    pub(crate) tolerance: f64,
    pub(crate) shifts: Vec<Shift>,
    /// The tasks that had enough measured runs on both sides.
    pub(crate) judged: Vec<String>,
    /// Why nothing can be said to hold.
    pub(crate) holes: Vec<String>,
}

impl Gate {
    /// For where none is given.
    pub(crate) const USUAL_TOLERANCE: f64 = 0.05;

    pub(crate) fn of(comparison: &Comparison<'_>, tolerance: f64) -> Self {
        let mut gate =
            Self { tolerance, shifts: Vec::new(), judged: Vec::new(), holes: Vec::new() };
        for pair in comparison.pairs() {
            let sides = [0, 1].map(|side| pair.ids[side].map(|id| &comparison.0[side].tasks[id]));
            if sides
                .iter()
                .flatten()
                .all(|task| !task.kind.is_background() && !task.kind.is_condition())
            {
                Trial { comparison, pair: &pair, gate: &mut gate }.judge();
            }
        }
        for (label, side) in ["old", "new"].into_iter().zip(comparison.0) {
            if side.quality.confidence == Confidence::Low || side.may_hide_damage {
                gate.holes.push(format!("The {label} trace is too poor to rely on."));
            }
        }
        for shift in gate
            .shifts
            .iter_mut()
            .filter(|shift| shift.kind == ShiftKind::Worse && !gate.holes.is_empty())
        {
            shift.kind = ShiftKind::CannotTell;
        }
        if gate.judged.is_empty() {
            gate.holes.push(format!("No task has {MIN_VALUES} measured runs in both traces."));
        }
        let size = |shift: &Shift| shift.share.map_or(f64::INFINITY, f64::abs);
        gate.shifts.sort_by(|a, b| a.kind.cmp(&b.kind).then(size(b).total_cmp(&size(a))));
        gate
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let least = if self.holes.is_empty() { Verdict::Held } else { Verdict::Unsure };
        self.shifts.iter().map(Shift::verdict).fold(least, Verdict::max)
    }

    pub(crate) fn summary(&self) -> String {
        let tolerance = format!("{}%", (self.tolerance * 1e4).round() / 100.0);
        let count = self.shifts.iter().filter(|shift| shift.kind == ShiftKind::Worse).count();
        match self.verdict() {
            Verdict::Broken => {
                format!("{} of over {tolerance}.", counted(count as u64, "regression"))
            }
            Verdict::Unsure => format!("Cannot tell whether anything is over {tolerance} worse."),
            Verdict::Held => format!(
                "Nothing is proved to be over {tolerance} worse, in {}.",
                counted(self.judged.len() as u64, "task")
            ),
        }
    }
}

/// The judging of one task.
struct Trial<'a> {
    comparison: &'a Comparison<'a>,
    pair: &'a Pair,
    gate: &'a mut Gate,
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
            let any = || numbers.last_start().map(|at| Witness { at, ..Witness::default() });
            Some((
                id,
                numbers.evidence(metric.unwrap_or(Metric::Execution)).max_at_least.or_else(any)?,
            ))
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

    fn judge(&mut self) {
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
            (0, _) => self.add(
                ShiftKind::Note,
                None,
                None,
                format!(" is only in the new trace, with {}", counted(new, "run")),
            ),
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
                            " has {old} of its runs measured in the old trace, and {new} in the new"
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

    /// What `new` would have to be over, for `old` to have been outgrown.
    fn limit(&self, old: f64) -> f64 {
        let least_change = self.comparison.scales().map(|scale| scale.number(LEAST_CHANGE));
        (old * (1.0 + self.gate.tolerance)).max(old + least_change[0].max(least_change[1]))
    }

    fn kind_of(&self, old: Interval, new: Interval) -> Option<ShiftKind> {
        let worse = (new.low > self.limit(old.high)).then_some(ShiftKind::Worse);
        worse.or((old.low > self.limit(new.high)).then_some(ShiftKind::Better))
    }

    fn judge_figures(&mut self) {
        let mut told = Vec::new();
        for metric in METRICS {
            let Some([old, new]) = self.samples(metric) else { continue };
            let of_max = match (
                new.outdoes(&old, self.limit(old.max())),
                old.outdoes(&new, self.limit(new.max())),
            ) {
                (true, _) => Some(ShiftKind::Worse),
                (_, true) => Some(ShiftKind::Better),
                _ => (new.max() > self.limit(old.max()) && metric != Metric::Elapsed)
                    .then_some(ShiftKind::Note),
            };
            let of =
                |old: Interval, new: Interval| (self.kind_of(old, new), [old.value, new.value]);
            let figures = [
                ("mean", of(old.mean(&new), new.mean(&old))),
                ("p99", of(old.percentile(0.99), new.percentile(0.99))),
                ("median", of(old.percentile(0.5), new.percentile(0.5))),
                ("longest", (of_max, [old.max(), new.max()])),
            ];
            let gravest = figures
                .into_iter()
                .filter_map(|(name, (kind, values))| Some((kind?, name, values)))
                .min_by_key(|(kind, ..)| *kind);
            // The elapsed time of a task that is never preempted is its execution again.
            let Some((kind, name, values)) = gravest.filter(|it| !told.contains(it)) else {
                continue;
            };
            told.push((kind, name, values));
            let [from, to] = [0, 1].map(|side| {
                let scale = self.comparison.scales()[side];
                scale.length(Cycles((values[side] / scale.number(Cycles(1))).round() as u64))
            });
            let share = (values[0] > 0.0).then(|| values[1] / values[0] - 1.0);
            let by = share.map(|share| format!(" ({:+.1}%)", share * 100.0)).unwrap_or_default();
            let aside =
                if kind == ShiftKind::Note { ", in too few runs to tell from chance" } else { "" };
            self.add(
                kind,
                Some(metric),
                share,
                format!(
                    "'s {name} {} went from {from} to {to}{by}{aside}",
                    metric.label().to_lowercase()
                ),
            );
        }
        self.judge_load();
    }

    /// Where it runs more often, or less.
    fn judge_load(&mut self) {
        let (Some(executions), Some(periods)) =
            (self.samples(Metric::Execution), self.samples(Metric::Period))
        else {
            return;
        };
        let [executions, periods] =
            [executions, periods].map(|[old, new]| [old.mean(&new), new.mean(&old)]);
        let [old, new] = [0, 1].map(|side| {
            let (execution, period) = (executions[side], periods[side]);
            Interval {
                low: execution.low / period.high,
                value: execution.value / period.value,
                high: execution.high / period.low.max(0.0),
            }
        });
        let grows = |from: Interval, to: Interval| to.low > from.high * (1.0 + self.gate.tolerance);
        let kind = match self.kind_of(periods[1], periods[0]) {
            Some(ShiftKind::Worse) if grows(old, new) => ShiftKind::Worse,
            Some(ShiftKind::Better) if grows(new, old) => ShiftKind::Better,
            _ => return,
        };
        let [from, to] = [0, 1].map(|side| {
            let load = self.side(side).and_then(|(trace, id)| trace.statistics.load(id));
            load.unwrap_or(Figure::Unknown).percent(Wording::Words)
        });
        let often = if kind == ShiftKind::Worse { "more" } else { "less" };
        self.add(
            kind,
            None,
            Some(new.value / old.value - 1.0),
            format!(" runs {often} often, and its load was {from} and is {to}"),
        );
    }
}
