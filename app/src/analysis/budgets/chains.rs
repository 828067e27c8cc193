//! Judges a budget on a chain.

use swoscope_decoder::Cycles;

use super::judge::{Limit, in_cycles};
use super::percentile::Values;
use super::{Budget, BudgetProblem, Outcome, Rule, Verdict};
use crate::analysis::chains::Chain;
use crate::analysis::{Case, TraceFacts};
use crate::base::text::{counted, grouped};
use crate::base::units::Scale;
use crate::model::{Figure, Wording};

pub(super) fn judge(
    budget: &Budget,
    facts: TraceFacts<'_>,
    accepts_breaks: bool,
) -> Result<Outcome, BudgetProblem> {
    let limit = Limit::parse(budget)?;
    let Some(chain) = facts.chains.iter().find(|chain| budget.is_on(&chain.name)) else {
        return Ok(Outcome::new(Verdict::Unsure, "it is being worked out"));
    };
    if let Some(problem) = &chain.problem {
        return Err(problem.clone().into());
    }
    let Limit::Time(time) = limit else {
        let count = chain.latency.count() + chain.bounded();
        let verdict = match limit {
            Limit::Runs(least) if count >= least => Verdict::Held,
            _ if chain.may_hide_worse || chain.unknown > 0 => Verdict::Unsure,
            _ => Verdict::Broken,
        };
        return Ok(Outcome::new(verdict, format!("{} seen", grouped(count))));
    };
    let limit = in_cycles(time, budget.rule, facts.setup.clock)?;
    let scale = Scale::new(true, facts.setup.clock);
    let unknown = chain.unknown - if accepts_breaks { chain.broken_off } else { 0 };
    let judged = match budget.rule {
        Rule::P99(_) => Values {
            exact: &chain.latency,
            inexact: chain.inexact,
            unknown,
            overdue: chain.unfinished.counts_over(limit)[0],
        }
        .judge_p99(limit, scale),
        _ => judge_max(chain, unknown, limit, scale),
    };
    let (verdict, detail) = judged.unwrap_or((Verdict::Unsure, "no instance was measured".into()));
    let mut outcome = Outcome {
        worst: chain.worst.as_ref().map(|worst| Case::Instance(worst.span)),
        ..Outcome::new(verdict, detail)
    };
    if verdict == Verdict::Held && chain.was_untraced {
        outcome.verdict = Verdict::Unsure;
        outcome.detail += ", but a step was not traced all the time";
    }
    Ok(outcome)
}

fn judge_max(
    chain: &Chain,
    unknown: u64,
    limit: Cycles,
    scale: Scale,
) -> Option<(Verdict, String)> {
    let worst = chain.worst.as_ref()?;
    let place = format!(
        "{} at {}",
        Figure::from(worst.latency).length(Wording::Words, scale),
        scale.instant(worst.span.start)
    );
    if worst.latency.least > limit {
        return Some((Verdict::Broken, format!("reached {place}")));
    }
    let possible = chain.evidence().max_at_most?;
    Some(if possible.value > limit {
        (
            Verdict::Unsure,
            format!(
                "a loss allows {} at {}",
                scale.length(possible.value),
                scale.instant(possible.at)
            ),
        )
    } else if unknown > 0 {
        (
            Verdict::Unsure,
            format!(
                "worst seen {place}, and {} seen but not measured",
                counted(unknown, "instance")
            ),
        )
    } else {
        (Verdict::Held, format!("worst seen {place}"))
    })
}
