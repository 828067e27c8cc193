//! `swoscope check`.

use std::path::Path;

use anyhow::anyhow;
use serde_json::json;

use super::junit::{Suite, TestCase};
use super::table::Table;
use super::{args, output, reading};
use crate::analysis::budgets::{Budget, Budgets, Judgement, Outcome, Verdict};
use crate::analysis::chains::ChainName;
use crate::analysis::{Case, Witness};
use crate::base::text::escape_controls;
use crate::session::Trace;
use crate::session::budget_files::{self, LoadError};
use crate::storage::Pages;

struct Judged<'a> {
    budget: &'a Budget,
    outcome: Outcome,
    /// Of one that is broken.
    cause: Option<String>,
}

pub(super) fn run(args: &args::Check) -> anyhow::Result<Verdict> {
    if let Some(path) = &args.junit {
        output::refuse_the_trace(path, &args.trace.trace)?;
    }
    let budgets = read_budgets(&args.budgets)?;
    let mut session = args.trace.open_for_details()?;
    session.trace_mut().follow_chains(&ChainName::distinct(budgets.chains()));
    let mut trace = reading::read(session, args.range.range())?;
    let judgement = trace.judge(&budgets);
    let mut results = Vec::new();
    for (budget, outcome) in budgets.list.iter().zip(outcomes(&judgement, &args.budgets)?) {
        let cause =
            if outcome.verdict == Verdict::Broken { trace.cause(budget, &outcome) } else { None };
        results.push(Judged { budget, outcome, cause });
    }

    if let Some(path) = &args.junit {
        junit(&results, &judgement, &trace).write(path, args.force)?;
    }
    let printed = if args.json {
        output::print_json(&json(&results, &judgement, &trace))
    } else {
        output::print(&text(&results, &judgement, &trace))
    };
    output::whoever_reads(printed)?;
    Ok(judgement.verdict())
}

/// Refuses budgets, from the file at `path`, that cannot be applied to the trace.
pub(super) fn outcomes(judgement: &Judgement, path: &Path) -> anyhow::Result<Vec<Outcome>> {
    let outcomes: Result<_, _> = judgement.outcomes.iter().cloned().collect();
    outcomes.map_err(|problem| anyhow!("{}, {problem}", path.display()))
}

pub(super) fn read_budgets(path: &Path) -> anyhow::Result<Budgets> {
    budget_files::load(path).map_err(|error| match error {
        LoadError::Unreadable(cause) => {
            anyhow!(cause).context(format!("cannot read {}", path.display()))
        }
        LoadError::Mistake(mistake) => anyhow!("{}, {mistake}", path.display()),
    })
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Held => "held",
        Verdict::Unsure => "cannot tell",
        Verdict::Broken => "BROKEN",
    }
}

fn text(results: &[Judged<'_>], judgement: &Judgement, trace: &Trace<Pages>) -> String {
    let mut table = Table::untitled(4);
    let mut causes = String::new();
    for Judged { budget, outcome, cause } in results {
        if let Some(cause) = cause {
            let line = format!("Why {} broke {}: {cause}", budget.task, budget.rule.key());
            causes += &(escape_controls(&line) + "\n");
        }
        let limit = format!("{} {}", budget.rule.key(), budget.limit);
        table.row([word(outcome.verdict), &budget.task, &limit, &outcome.detail]);
    }
    let mut out = table.into_text() + "\n" + &causes;
    for hole in &judgement.holes {
        out += &format!("{}\n", escape_controls(hole));
    }
    out += &output::reason_list(judgement.caveats());
    let count = |verdict| results.iter().filter(|it| it.outcome.verdict == verdict).count();
    let [broken, unsure, held] = [Verdict::Broken, Verdict::Unsure, Verdict::Held].map(count);
    let label = if trace.setup.simulated { ", on a simulated trace" } else { "" };
    out + &format!("{broken} broken, {unsure} undecided, {held} held{label}\n")
}

fn json(results: &[Judged<'_>], judgement: &Judgement, trace: &Trace<Pages>) -> serde_json::Value {
    let budgets = results.iter().map(|Judged { budget, outcome, cause }| {
        let of_instance = |case| if let Case::Instance(span) = case { Some(Witness { value: span.len(), at: span.start }) } else { None };
        let witness = outcome.witness.map(|(_, witness)| witness).or(outcome.worst.and_then(of_instance));
        json!({
            "task": budget.task, "key": budget.rule.key(), "limit": budget.limit, "verdict": outcome.verdict,
            "detail": outcome.detail, "cause": cause, "worst_cycles": witness.map(|w| w.value), "at_cycles": witness.map(|w| w.at),
        })
    });
    let budgets: Vec<_> = budgets.collect();
    json!({
        "verdict": judgement.verdict(),
        "simulated": trace.setup.simulated,
        "holes": judgement.holes,
        "budgets": budgets,
        "quality": {
            "confidence": judgement.quality.confidence,
            "reasons": judgement.quality.reasons,
            "audited_share": trace.facts().audited_share().0,
            "time_is_missing": trace.statistics().is_time_missing(),
        },
    })
}

fn junit(results: &[Judged<'_>], judgement: &Judgement, trace: &Trace<Pages>) -> Suite {
    let case = |Judged { budget, outcome, cause }: &Judged<'_>| TestCase {
        class: budget.task.clone(),
        name: format!("{} {}", budget.rule.key(), budget.limit),
        verdict: outcome.verdict,
        message: match outcome.verdict {
            Verdict::Unsure => format!("{}. {}", outcome.detail, judgement.holes.join(" ")),
            _ => outcome.detail.clone(),
        },
        cause: cause.clone().unwrap_or_default(),
    };
    Suite {
        name: "timing budgets",
        is_simulated: trace.setup.simulated,
        cases: results.iter().map(case).collect(),
        caveats: output::reason_list(judgement.caveats()),
    }
}
