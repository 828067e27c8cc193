//! `swoscope report`.

mod faults;
mod html;
mod json;
mod markdown;
mod tables;

use std::ops::ControlFlow;

pub(super) use self::json::TaskReport;
use self::tables::Block;
use super::table::Table;
use super::{args, check, output, reading};
use crate::analysis::budgets::{Budgets, FoundViolations};
use crate::analysis::{Finding, Quality};
use crate::base::text::escape_controls;
use crate::ingest::Sink;
use crate::model::{Gap, Span};
use crate::session::{Note, Notebook, Trace};
use crate::storage::{Question, QuestionPass};

/// A saturated link makes millions of gaps, and memory has to stay bounded.
const MAX_LISTED_GAPS: usize = 100_000;
const NO_FINDINGS: &str = "No findings.";

#[derive(Clone, Default)]
struct FirstGaps(Vec<Gap>);

impl Sink for FirstGaps {
    fn gap(&mut self, gap: &Gap) {
        if self.0.len() < MAX_LISTED_GAPS {
            self.0.push(*gap);
        }
    }
}

impl Question for FirstGaps {
    type Value = Vec<Gap>;

    fn answer(self) -> Vec<Gap> {
        self.0
    }
}

/// What every form of the report has, beside the figures.
struct Contents {
    name: String,
    findings: Vec<Finding>,
    notes: Vec<Note>,
    quality: Quality,
}

impl Contents {
    fn of(
        args: &args::Report,
        trace: &Trace<impl Sized>,
        notebook: Notebook,
        findings: Vec<Finding>,
    ) -> Self {
        let notes =
            notebook.fitted_to(trace.timeline().extent).within(trace.statistics().range).notes;
        let name = escape_controls(&args::input(&args.trace.trace).name());
        Self { name, findings, notes, quality: trace.quality() }
    }

    fn note_table(&self, trace: &Trace<impl Sized>) -> Table {
        let mut table = Table::new(["Note", "At", "Text"], 3);
        for note in &self.notes {
            table.row([note.name(), place(trace, note.span), note.text.clone()]);
        }
        table
    }
}

fn place(trace: &Trace<impl Sized>, span: Span) -> String {
    let [start, end] = [span.start, span.end].map(|time| trace.scale().instant(time));
    if span.is_empty() { start } else { format!("{start} to {end}") }
}

/// Where a finding's worst case is, as a sentence to follow it.
fn worst_place(trace: &Trace<impl Sized>, finding: &Finding) -> String {
    let Some(at) = finding.worst.map(|case| trace.scale().instant(case.at())) else {
        return String::new();
    };
    if finding.text.contains(&at) { String::new() } else { format!(" See {at}.") }
}

pub(super) fn run(args: &args::Report) -> anyhow::Result<()> {
    if let Some(path) = &args.html {
        output::refuse_the_trace(path, &args.trace.trace)?;
        output::refuse_to_replace(path, args.force || output::begins_with(path, html::HEAD))?;
    }
    let given = args.budgets.as_deref().map(check::read_budgets).transpose()?;
    if args.html.is_none() && given.is_none() {
        let trace = reading::read::<FirstGaps>(args.trace.open()?, args.range.range())?;
        let notebook = reading::notebook(&args.trace.trace, &trace.setup);
        let budgets = notebook.parsed_budgets();
        // To count the runs that break a budget, a file is read again.
        if trace.run_limits(&budgets).is_empty() || !args.trace.trace.is_file() {
            let findings = trace.findings(&budgets, &FoundViolations::default());
            return print(
                args,
                &trace,
                &Contents::of(args, &trace, notebook, findings),
                &trace.sink().0,
            );
        }
    }
    with_details(args, given)
}

fn with_details(args: &args::Report, given: Option<Budgets>) -> anyhow::Result<()> {
    let mut trace = reading::read(args.trace.open_for_details()?, args.range.range())?;
    if let Some((budgets, path)) = given.as_ref().zip(args.budgets.as_deref()) {
        check::outcomes(&trace.judge(budgets), path)?;
    }
    let notebook = reading::notebook(&args.trace.trace, &trace.setup);
    let budgets = given.unwrap_or_else(|| notebook.parsed_budgets());
    let findings = trace.findings(&budgets, &trace.violations(&budgets));
    let contents = Contents::of(args, &trace, notebook, findings);
    if let Some(path) = &args.html {
        output::write_result(path, args.force, html::HEAD, &html::page(&mut trace, &contents))?;
        if path.as_os_str() == "-" {
            return Ok(());
        }
    }
    let list_gaps = || {
        QuestionPass::new(FirstGaps::default())
            .run(trace.sink().replay_log(), |_| ControlFlow::Continue(()))
    };
    let gaps = args.json.then(list_gaps).flatten().map(|answer| answer.value).unwrap_or_default();
    print(args, &trace, &contents, &gaps)
}

fn print(
    args: &args::Report,
    trace: &Trace<impl Sized>,
    contents: &Contents,
    gaps: &[Gap],
) -> anyhow::Result<()> {
    if args.json {
        output::note_reasons(&contents.quality);
        output::print_json(&json::report(trace, contents, gaps))
    } else if args.markdown {
        output::print(&markdown::report(trace, contents))
    } else {
        output::print(&text(trace, contents))
    }
}

fn text(trace: &Trace<impl Sized>, contents: &Contents) -> String {
    let mut out = format!("{}: {}\n\n", contents.name, tables::summary(trace));
    out += if contents.findings.is_empty() { NO_FINDINGS } else { "Findings" };
    out += "\n";
    for (number, finding) in (1..).zip(&contents.findings) {
        let text = escape_controls(&finding.text);
        out +=
            &format!("{number}. {}: {text}{}\n", finding.kind.label(), worst_place(trace, finding));
    }
    out += &contents.note_table(trace).into_section();
    for block in tables::blocks(trace) {
        out += &match block {
            Block::Table(table) => table.into_section(),
            Block::Remark(text) => format!("\n{text}\n"),
        };
    }
    let Quality { confidence, reasons } = &contents.quality;
    out + &format!("\nConfidence: {}\n{}", confidence.label(), output::reason_list(reasons))
}
