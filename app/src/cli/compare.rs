//! `swoscope compare`.

use std::path::Path;

use anyhow::ensure;
use serde_json::{Map, Value, json};

use super::report::TaskReport;
use super::table::{Table, or_dash};
use super::{args, output, reading};
use crate::analysis::{ComparedTrace, Comparison, Pair};
use crate::base::text::{escape_controls, grouped};
use crate::model::{Metric, TaskKind, Wording};
use crate::session::{Session, TimeRange};

pub(super) fn run(args: &args::Compare) -> anyhow::Result<()> {
    ensure!(
        args.old != args.new || args.old != Path::new("-"),
        "standard input can be only one of the two traces"
    );
    let overrides = args.options.overrides_with_names()?;
    let read = |path: &Path| {
        let input = args::input(path);
        let session = Session::open(input.clone(), overrides.clone(), ());
        anyhow::Ok(reading::read(session, TimeRange::default())?.to_compare(input.name()))
    };
    let old = read(&args.old)?;
    let new = read(&args.new)?;
    let comparison = Comparison([&old, &new]);
    if args.json {
        output::print_json(&json(&comparison))
    } else {
        output::print(&text(&comparison))
    }
}

fn json(comparison: &Comparison<'_>) -> Value {
    let [old, new] = comparison.0.map(|side| {
        json!({
            "trace": side.name, "simulated": side.is_simulated, "clock_hz": side.clock,
            "duration_cycles": side.statistics.duration(), "confidence": side.quality.confidence, "reasons": side.quality.reasons,
        })
    });
    let tasks = comparison.pairs().into_iter().map(|pair| {
        let [old, new] = [0, 1].map(|side| {
            let ComparedTrace { tasks, statistics, .. } = comparison.0[side];
            pair.ids[side].map(|id| TaskReport::new(tasks, statistics, id))
        });
        let shares = |metric| {
            Comparison::FIGURES.map(|(name, figure)| {
                (name.to_owned(), json!(comparison.change(&pair, metric, figure).share))
            })
        };
        let change = Metric::ALL.map(|metric| {
            (metric.label().to_lowercase(), Value::Object(Map::from_iter(shares(metric))))
        });
        json!({ "name": pair.name, "old": old, "new": new, "change": Map::from_iter(change) })
    });
    json!({ "old": old, "new": new, "tasks": tasks.collect::<Vec<_>>() })
}

fn text(comparison: &Comparison<'_>) -> String {
    let mut out = String::new();
    for (label, side) in ["Old", "New"].into_iter().zip(comparison.0) {
        let name = escape_controls(&side.name);
        let simulated = if side.is_simulated { " (simulated)" } else { "" };
        out += &format!(
            "{label}: {name}{simulated}, {} confidence\n",
            side.quality.confidence.label()
        );
        for reason in side.quality.doubts() {
            out += &format!("  {}\n", escape_controls(&reason.text));
        }
    }
    let pairs = comparison.pairs();
    out += &format!("\n{}", overview(comparison, &pairs).into_text());
    for metric in Metric::ALL {
        out += &changes(comparison, &pairs, metric).into_section();
    }
    out
}

fn overview(comparison: &Comparison<'_>, pairs: &[Pair]) -> Table {
    let [old, new] = comparison.0.map(|side| side.statistics.load_title().to_lowercase());
    let titles = ["Task", "Old runs", "New runs", &format!("Old {old}"), &format!("New {new}")];
    let mut table = Table::new(titles, 1);
    for pair in pairs {
        let sides = [0, 1].map(|side| pair.ids[side].map(|id| (comparison.0[side], id)));
        let runs = sides.map(|found| match found {
            Some((side, id)) if side.tasks[id].kind == TaskKind::Thread => "-".into(),
            Some((side, id)) => grouped(side.statistics.task(id).measured_runs),
            None => "absent".into(),
        });
        let loads = sides.map(|found| {
            let load = found.and_then(|(side, id)| side.statistics.load(id));
            or_dash(load.map(|load| load.percent(Wording::Words)))
        });
        table.row([&pair.name].into_iter().chain(&runs).chain(&loads));
    }
    table
}

fn changes(comparison: &Comparison<'_>, pairs: &[Pair], metric: Metric) -> Table {
    let mut titles = vec![metric.label().to_owned()];
    for (name, _) in Comparison::FIGURES {
        titles.extend([format!("old {name}"), format!("new {name}"), "change".into()]);
    }
    let mut table = Table::new(titles, 1);
    for pair in pairs {
        let mut row = vec![pair.name.clone()];
        let mut has_values = false;
        for (name, figure) in Comparison::FIGURES {
            let change = comparison.change(pair, metric, figure);
            has_values |= change.values != [None; 2];
            row.extend([0, 1].map(|side| comparison.cell(pair, side, name, &change)));
            row.push(change.label());
        }
        if has_values {
            table.row(row);
        }
    }
    table
}
