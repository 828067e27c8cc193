//! What has changed between two traces by more than chance. `docs/sign-off.md` has the rules.

mod difference;
mod sample;
#[cfg(test)]
mod tests;
mod trial;

use self::sample::{MIN_VALUES, Sample};
use self::trial::Trial;
use super::budgets::Verdict;
use super::{Case, Comparison, Confidence};
use crate::base::text::counted;
use crate::model::Metric;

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
    /// Or a chain.
    pub(crate) task: String,
    pub(crate) metric: Option<Metric>,
    /// By what share the new figure is greater.
    pub(crate) share: Option<f64>,
    pub(crate) text: String,
    /// In the new trace.
    pub(crate) worst: Option<Case>,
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
        gate.judge_chains(comparison);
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

    fn judge_chains(&mut self, comparison: &Comparison<'_>) {
        for new in comparison.0[1].chains.iter() {
            let Some(old) = comparison.0[0].chains.iter().find(|old| old.name == new.name) else {
                continue;
            };
            let (task, worst) =
                (new.name.to_string(), new.worst.as_ref().map(|worst| Case::Instance(worst.span)));
            let sample = |side: usize| {
                let chain = [old, new][side];
                let (measured, others) = (
                    chain.latency.count(),
                    chain.bounded() + chain.unknown + chain.unfinished.count(),
                );
                if measured < MIN_VALUES.max(others) {
                    return None;
                }
                Sample::of(&chain.latency, comparison.scales()[side])
            };
            let (kind, share, text) = match sample(0).zip(sample(1)) {
                None => {
                    (ShiftKind::CannotTell, None, " has too few of its instances measured".into())
                }
                Some((old, new)) => {
                    self.judged.push(task.clone());
                    let Some(found) = self.compare(comparison, [old, new]) else { continue };
                    (found.kind, found.share(), found.in_words("latency", comparison))
                }
            };
            self.shifts.push(Shift {
                kind,
                text: format!("{task}{text}."),
                task,
                metric: None,
                share,
                worst,
            });
        }
    }

    /// What is said of `task` decides nothing from now on.
    pub(crate) fn skip(&mut self, task: &str) {
        for shift in self
            .shifts
            .iter_mut()
            .filter(|shift| shift.task == task && shift.verdict() != Verdict::Held)
        {
            shift.kind = ShiftKind::Note;
            shift.text += " It is skipped.";
        }
        self.shifts.sort_by_key(|shift| shift.kind);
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
