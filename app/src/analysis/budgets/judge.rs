//! Judges budgets against bounds: broken only when proved, and held only when proved.

use serde::Serialize;
use swoscope_decoder::{Cycles, Hz};

use super::{Budget, Budgets, Rule};
use crate::analysis::{Confidence, Quality, Witness};
use crate::text::suggestion;
use crate::text::{counted, grouped, percent};
use crate::timeline::{Metric, TaskId, TaskKind, Tasks};
use crate::trace::Trace;
use crate::units::{Scale, Time, parse_share, parse_time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Held,
    Unsure,
    Broken,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Limit {
    Time(Time),
    Runs(u64),
    Share(f64),
}

impl Limit {
    pub(super) fn parse(budget: &Budget) -> Result<Self, String> {
        match budget.rule {
            Rule::Max(_) | Rule::MinPeriod => parse_time(&budget.limit).map(Self::Time),
            Rule::MaxLoad => parse_share(&budget.limit).map(Self::Share),
            Rule::MinRuns => budget
                .limit
                .trim()
                .replace('_', "")
                .parse()
                .map(Self::Runs)
                .or(Err("write a whole number, like 100".into())),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) verdict: Verdict,
    pub(crate) detail: String,
    /// The run that the detail is about.
    pub(crate) witness: Option<(TaskId, Witness)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Judgement {
    /// One for each budget. An error is a budget that cannot be applied to this trace.
    pub(crate) outcomes: Vec<Result<Outcome, String>>,
    /// Why a budget that the trace keeps still cannot be said to hold.
    pub(crate) holes: Vec<String>,
}

impl Judgement {
    pub(crate) fn of<S>(budgets: &Budgets, trace: &Trace<S>, clock: Option<Hz>) -> Self {
        let holes = holes(budgets, trace);
        let judge = |budget| {
            let mut outcome = judge(budget, trace, clock)?;
            if !holes.is_empty() {
                outcome.verdict = outcome.verdict.max(Verdict::Unsure);
            }
            Ok(outcome)
        };
        Self { outcomes: budgets.list.iter().map(judge).collect(), holes }
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let verdicts = self
            .outcomes
            .iter()
            .map(|outcome| outcome.as_ref().map_or(Verdict::Unsure, |outcome| outcome.verdict));
        verdicts.max().unwrap_or(Verdict::Unsure)
    }
}

fn holes<S>(budgets: &Budgets, trace: &Trace<S>) -> Vec<String> {
    let (statistics, quality) = (trace.statistics(), Quality::of(trace));
    let grave = quality.reasons.iter().filter(|reason| reason.limit == Confidence::Low);
    let mut holes: Vec<_> = grave.map(|reason| reason.text.clone()).collect();
    let (accepted, unobserved) =
        (parse_share(&budgets.accept_unobserved).unwrap_or(0.0), 1.0 - statistics.observed_share());
    let gaps = counted(statistics.gap_count(), "gap");
    if statistics.gaps.iter().any(|(cause, _)| cause.loses_time()) && accepted < 1.0 {
        holes.push(format!(
            "Time is missing from the trace, so the share that its {gaps} hide is not known."
        ));
    } else if statistics.gap_count() > 0 && (unobserved > accepted || accepted == 0.0) {
        let (unobserved, accepted) = (percent(unobserved), percent(accepted));
        holes.push(format!(
            "{unobserved} of the trace lies in {gaps}, and accept_unobserved allows {accepted}."
        ));
    }
    if trace.nesting.contradictions > 0 {
        holes.push(format!(
            "An entry or exit is missing in {}.",
            counted(trace.nesting.contradictions, "place")
        ));
    }
    holes
}

/// `None` for a task that the firmware has but that never ran.
pub(super) fn find_task(name: &str, tasks: &Tasks) -> Result<Option<TaskId>, String> {
    let by_handler = |&id: &TaskId| {
        let task = &tasks[id];
        let is_called = task.interrupt.as_deref() == Some(name)
            || task.exception.is_some_and(|number| number.to_string() == name);
        is_called && task.kind != TaskKind::Software
    };
    let found = tasks
        .ids()
        .find(|&id| tasks.full_name(id) == name)
        .or_else(|| tasks.ids().find(by_handler));
    if found.is_some() || tasks.declared().any(|declared| declared == name) {
        return Ok(found);
    }
    let seen: Vec<_> = tasks.ids().map(|id| tasks.full_name(id)).collect();
    Err(format!(
        "the trace has no task {name:?}.{}",
        suggestion(name, seen.iter().map(String::as_str).chain(tasks.declared()))
    ))
}

/// The most cycles that keep a maximum, or the fewest that keep a minimum.
pub(super) fn in_cycles(time: Time, rule: Rule, clock: Option<Hz>) -> Result<Cycles, String> {
    time.in_cycles(clock, rule == Rule::MinPeriod).ok_or("a limit in seconds needs the core clock. Give it with --clock, or write the limit in cycles, like 3400cy".into())
}

fn judge<S>(budget: &Budget, trace: &Trace<S>, clock: Option<Hz>) -> Result<Outcome, String> {
    let task_line = budget.lines.map(|(line, _)| format!("line {line}: ")).unwrap_or_default();
    let key_line = budget.lines.map(|(_, line)| format!("line {line}: ")).unwrap_or_default();
    let task = find_task(&budget.task, trace.tasks()).map_err(|problem| task_line + &problem)?;
    let statistics = trace.statistics();
    let numbers = statistics.task(task.unwrap_or(TaskId(u16::MAX)));
    let outcome = |verdict, detail| Ok(Outcome { verdict, detail, witness: None });
    // What was not seen can still have happened in a gap. Nothing is proved by noise.
    let is_noise = trace.counts.is_noise();
    let broken = if is_noise { Verdict::Unsure } else { Verdict::Broken };
    let time = match Limit::parse(budget)? {
        Limit::Runs(least) => {
            let runs = numbers.measured_runs + numbers.unmeasured_runs;
            let too_few = if statistics.gap_count() == 0 { broken } else { Verdict::Unsure };
            return outcome(
                if runs >= least { Verdict::Held } else { too_few },
                format!("{} seen", grouped(runs)),
            );
        }
        _ if !trace.nesting.is_timed() => {
            return outcome(Verdict::Unsure, "the trace has no timestamps".into());
        }
        Limit::Share(most) => {
            let load = task.and_then(|task| statistics.load(task)).unwrap_or(0.0);
            let is_proved = load * statistics.observed_share() > most && numbers.bounded_runs == 0;
            let too_much =
                if is_proved && statistics.gaps.iter().all(|(cause, _)| !cause.loses_time()) {
                    broken
                } else {
                    Verdict::Unsure
                };
            return outcome(if load <= most { Verdict::Held } else { too_much }, percent(load));
        }
        Limit::Time(time) => time,
    };

    let (limit, scale) = (
        in_cycles(time, budget.rule, clock).map_err(|problem| key_line + &problem)?,
        Scale::new(true, clock),
    );
    let metric = if let Rule::Max(metric) = budget.rule { metric } else { Metric::Period };
    let (evidence, is_max) = (numbers.evidence(metric), budget.rule != Rule::MinPeriod);
    let breaks_it =
        |witness: &Witness| if is_max { witness.value > limit } else { witness.value < limit };
    let (proved, possible) = if is_max {
        (evidence.max_at_least, evidence.max_at_most)
    } else {
        (evidence.min_at_most, evidence.min_at_least)
    };
    let (verdict, witness, words) = match (proved.filter(breaks_it), possible) {
        (Some(witness), _) if Some(witness) == possible => (broken, witness, "reached"),
        (Some(witness), _) => {
            (broken, witness, if is_max { "reached at least" } else { "reached at most" })
        }
        (None, Some(witness)) if breaks_it(&witness) => {
            (Verdict::Unsure, witness, "a late timestamp allows")
        }
        (None, Some(witness)) => (Verdict::Held, witness, "worst seen"),
        (None, None)
            if matches!(metric, Metric::Latency | Metric::Response)
                && numbers.measured_runs > 0 =>
        {
            return outcome(Verdict::Unsure, crate::analysis::NO_READY_MARK.into());
        }
        (None, None) => return outcome(Verdict::Unsure, "nothing was measured".into()),
    };
    let detail =
        format!("{words} {} at {}", scale.length(witness.value), scale.instant(witness.at));
    Ok(Outcome { verdict, detail, witness: task.map(|task| (task, witness)) })
}
