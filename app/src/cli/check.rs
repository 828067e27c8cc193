//! `swoscope check`.

use std::path::Path;

use anyhow::anyhow;
use serde_json::json;

use super::table::Table;
use super::{args, output, reading};
use crate::analysis::budgets::{Budget, Budgets, Judgement, Outcome, Verdict};
use crate::base::text::escape_controls;
use crate::session::Trace;
use crate::session::budget_files::{self, LoadError};
use crate::storage::Pages;

const JUNIT_HEAD: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"swoscope\"";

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
    let mut trace = reading::read(args.trace.open_for_details()?, args.range.range())?;
    let judgement = trace.judge(&budgets);
    let mut results = Vec::new();
    for (budget, outcome) in budgets.list.iter().zip(outcomes(&judgement, &args.budgets)?) {
        let cause =
            if outcome.verdict == Verdict::Broken { trace.cause(budget, &outcome) } else { None };
        results.push(Judged { budget, outcome, cause });
    }

    if let Some(path) = &args.junit {
        output::write_result(path, args.force, JUNIT_HEAD, &junit(&results, &judgement, &trace))?;
    }
    let printed = if args.json {
        output::print_json(&json(&results, &judgement, &trace))
    } else {
        output::print(&text(&results, &judgement, &trace))
    };
    // The verdict is the point, whether or not anyone reads on.
    printed.or_else(|error| if output::is_closed_pipe(&error) { Ok(()) } else { Err(error) })?;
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
        let witness = outcome.witness.map(|(_, witness)| witness);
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

fn junit(results: &[Judged<'_>], judgement: &Judgement, trace: &Trace<Pages>) -> String {
    let xml = |text: &str| {
        let text = escape_controls(text).replace(['\u{fffe}', '\u{ffff}'], "");
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
    };
    let count = |verdict| results.iter().filter(|it| it.outcome.verdict == verdict).count();
    let totals = format!(
        r#"tests="{}" failures="{}" errors="{}""#,
        results.len(),
        count(Verdict::Broken),
        count(Verdict::Unsure)
    );
    let suite = if trace.setup.simulated { "timing budgets (simulated)" } else { "timing budgets" };
    let mut out = format!("{JUNIT_HEAD} {totals}>\n  <testsuite name=\"{suite}\" {totals}>\n");
    for Judged { budget, outcome, cause } in results {
        let inside = match outcome.verdict {
            Verdict::Held => format!("<system-out>{}</system-out>", xml(&outcome.detail)),
            Verdict::Broken => {
                let [detail, cause] =
                    [&outcome.detail, cause.as_deref().unwrap_or_default()].map(xml);
                format!("<failure message=\"{detail}\">{cause}</failure>")
            }
            Verdict::Unsure => format!(
                "<error message=\"cannot tell: {}. {}\"/>",
                xml(&outcome.detail),
                xml(&judgement.holes.join(" "))
            ),
        };
        let name = xml(&format!("{} {}", budget.rule.key(), budget.limit));
        out += &format!(
            "    <testcase classname=\"{}\" name=\"{name}\">{inside}</testcase>\n",
            xml(&budget.task)
        );
    }
    let caveats: Vec<_> = output::reason_list(judgement.caveats()).lines().map(xml).collect();
    if !caveats.is_empty() {
        out += &format!("    <system-out>{}</system-out>\n", caveats.join("\n"));
    }
    out + "  </testsuite>\n</testsuites>\n"
}
