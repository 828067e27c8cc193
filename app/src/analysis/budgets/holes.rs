//! What a trace lacks for any budget to hold, and what a budget file accepts of that.

use std::time::Duration;

use super::{BudgetProblem, Budgets};
use crate::analysis::{Confidence, Quality, TraceFacts};
use crate::base::text::{counted, percent};
use crate::base::units::{Scale, Time, parse_share, parse_time};

/// How much time may be missing.
pub(super) enum Allowance {
    Time(Duration),
    Share(f64),
}

impl Allowance {
    pub(super) fn parse(text: &str) -> Result<Self, BudgetProblem> {
        match (parse_time(text), parse_share(text)) {
            (Ok(Time::Wall(time)), _) => Ok(Self::Time(time)),
            (_, Ok(share)) => Ok(Self::Share(share)),
            _ => Err(BudgetProblem::BadAllowance(text.into())),
        }
    }
}

pub(super) struct Holes {
    pub(super) sentences: Vec<String>,
    /// The breaks are accepted, and so are the runs that they cut.
    pub(super) accepts_breaks: bool,
}

impl Holes {
    pub(super) fn of(budgets: &Budgets, facts: TraceFacts<'_>, quality: &Quality) -> Self {
        let statistics = facts.statistics;
        let grave = quality.reasons.iter().filter(|reason| reason.limit == Confidence::Low);
        let mut sentences: Vec<_> = grave.map(|reason| reason.text.clone()).collect();
        let accepted = parse_share(&budgets.accept_unobserved).unwrap_or(0.0);
        let refusal =
            if statistics.is_time_missing() { why_not_accepted(budgets, facts) } else { None };
        let accepts_breaks = statistics.is_time_missing() && refusal.is_none();
        let (count, unobserved) = if accepts_breaks {
            (statistics.gap_count() - statistics.break_count(), statistics.share_in_other_gaps())
        } else {
            (statistics.gap_count(), 1.0 - statistics.observed_share())
        };
        match refusal {
            Some(sentence) if accepted < 1.0 => sentences.push(sentence),
            _ if count > 0 && (unobserved > accepted || accepted == 0.0) => {
                let (gaps, [unobserved, accepted]) =
                    (counted(count, "gap"), [unobserved, accepted].map(percent));
                sentences.push(format!("{unobserved} of the trace lies in {gaps}, and accept_unobserved allows {accepted}."));
            }
            _ => {}
        }
        if facts.timeline.contradictions > 0 {
            let places = counted(facts.timeline.contradictions, "place");
            sentences.push(format!("An entry or exit is missing in {places}."));
        }
        Self { sentences, accepts_breaks }
    }
}

/// Of the time that is missing, in a sentence. `None` if it is accepted.
fn why_not_accepted(budgets: &Budgets, facts: TraceFacts<'_>) -> Option<String> {
    let Some((off_axis, clock)) = facts.most_missing_time().zip(facts.setup.clock) else {
        return Some(
            "Time is missing from the trace, so the share that was not observed is not known."
                .into(),
        );
    };
    let missing = off_axis + facts.statistics.time_in_breaks();
    let whole = facts.statistics.duration().unwrap_or_default() + off_axis;
    let share = missing.0 as f64 / whole.0.max(1) as f64;
    let is_accepted = match Allowance::parse(&budgets.accept_missing) {
        Ok(Allowance::Time(time)) => {
            Time::Wall(time).in_cycles(Some(clock), false) >= Some(missing)
        }
        Ok(Allowance::Share(accepted)) => share <= accepted,
        Err(_) => false,
    };
    if is_accepted {
        return None;
    }
    let accepted =
        Some(budgets.accept_missing.trim()).filter(|text| !text.is_empty()).unwrap_or("none");
    let (missing, share) = (Scale::Seconds(clock).length(missing), percent(share));
    Some(format!(
        "Time is missing from the trace: by the host's clock at most {missing}, or {share}. accept_missing allows {accepted}."
    ))
}
