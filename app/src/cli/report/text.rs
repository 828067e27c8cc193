//! `report` as tables.

use std::collections::BTreeMap;

use swoscope_decoder::Cycles;

use super::FirstGaps;
use super::json;
use crate::analysis::{ASLEEP, Figures, Quality, Quantity, UNRESOLVED, how_to_get_latency};
use crate::base::text::{counted, escape_controls, grouped, percent};
use crate::cli::output::reason_list;
use crate::cli::table::{Table, or_dash};
use crate::model::{Figure, Metric, TaskId, TaskKind, Wording};
use crate::session::Trace;

const MAX_LISTED_FUNCTIONS: usize = 20;
const MAX_LISTED_HITS: usize = 20;

pub(super) fn report(name: &str, trace: &Trace<FirstGaps>, quality: &Quality) -> String {
    let ids = trace.tasks().by_priority();
    let mut out = heading(name, trace);
    out += &super::faults::text(trace);
    out += &tasks(trace, &ids);
    for quantity in Quantity::all() {
        out += &figures(trace, &ids, quantity);
    }
    out += &bounds(trace, &ids);
    out += &doubtful(trace, &ids);
    out += &preemptions(trace, &ids);
    out += &inversions(trace);
    out += &watches(trace);
    out += &profile(trace);
    out += &hits(trace);
    out + &confidence(quality)
}

fn heading(name: &str, trace: &Trace<FirstGaps>) -> String {
    let mut out =
        format!("{}: {}", escape_controls(name), counted(trace.timeline().events, "event"));
    if let Some(duration) = trace.statistics().duration() {
        out += &format!(" in {}", trace.scale().length(duration));
    }
    if let Some(clock) = trace.setup.clock {
        out += &format!(" at {clock}");
    }
    if let Some(chip) = &trace.setup.chip {
        out += &format!(", {}", escape_controls(chip));
    }
    out + if trace.setup.simulated { " (simulated)\n" } else { "\n" }
}

fn tasks(trace: &Trace<FirstGaps>, ids: &[TaskId]) -> String {
    if ids.is_empty() {
        return "\nNo tasks: the trace has no exception packets.\n".into();
    }
    let load = trace.statistics().load_title();
    let titles = ["Task", "Exception", "Priority", "Runs", "Unmeasured", "Preemptions", &load];
    let mut table = Table::new(titles, 1);
    for &id in ids {
        let task = &trace.tasks()[id];
        let numbers = trace.statistics().task(id);
        let has_runs = task.kind != TaskKind::Thread && trace.statistics().counts_runs(id);
        let count = |count| or_dash(has_runs.then(|| grouped(count)));
        table.row([
            match task.kind {
                TaskKind::Lock => format!("  {} (lock)", task.name),
                TaskKind::Span => format!("  {} (span)", task.name),
                kind if kind.is_condition() => format!("  {}", task.name),
                _ if task.is_inferred => format!("{} (inferred)", task.name),
                _ => trace.tasks().name_and_core(id),
            },
            or_dash(task.exception.map(|number| number.0)),
            or_dash(task.own_priority()),
            count(numbers.measured_runs),
            count(numbers.unmeasured_runs),
            trace.statistics().preemptions(id).map_or("-".into(), count),
            or_dash(trace.statistics().load(id).map(|load| load.percent(Wording::Words))),
        ]);
    }
    table.into_section()
}

fn figures(trace: &Trace<FirstGaps>, ids: &[TaskId], quantity: Quantity) -> String {
    let statistics = trace.statistics();
    let scale = trace.scale();
    let has_grid = quantity == Quantity::Lateness;
    let grid_titles = if has_grid { &["grid", "missed"][..] } else { &[] };
    let mut table = Table::new([&[quantity.label()], &Figures::NAMES[..], grid_titles].concat(), 1);
    for &id in ids.iter().filter(|&&id| quantity.applies_to(trace.tasks()[id].kind)) {
        let Some(figures) = quantity.distribution(statistics.task(id)).figures() else { continue };
        let mut row = vec![trace.tasks().full_name(id)];
        row.extend(figures.in_order().map(|cycles| scale.length(cycles)));
        row[Figures::NAMES.len()] = statistics.worst(id, figures.max).length(Wording::Words, scale);
        if has_grid && let Some(lateness) = statistics.task(id).lateness() {
            row.push(scale.length(Cycles(lateness.period_cycles().round() as u64)));
            row.push(grouped(lateness.missed_releases));
        }
        table.row(row);
    }
    let could_have_latency = ids.iter().any(|&id| statistics.task(id).has_starts());
    if table.is_empty() && quantity == Quantity::Of(Metric::Latency) && could_have_latency {
        return format!("\n{}\n", how_to_get_latency(statistics, trace.timeline()));
    }
    table.into_section()
}

fn bounds(trace: &Trace<FirstGaps>, ids: &[TaskId]) -> String {
    let title =
        if trace.setup.watches_tasks() { "With an end in doubt" } else { "With a full FIFO" };
    let mut table = Table::new([title, "Bounded runs", "Longest execution"], 1);
    let scale = trace.scale();
    for &id in ids {
        let numbers = trace.statistics().task(id);
        if numbers.bounded_runs > 0
            && let Some(bounds) = trace.statistics().max_bounds(id, Metric::Execution)
        {
            let longest = Figure::from(bounds).length(Wording::Words, scale);
            table.row([trace.tasks().full_name(id), grouped(numbers.bounded_runs), longest]);
        }
    }
    table.into_section()
}

fn doubtful(trace: &Trace<FirstGaps>, ids: &[TaskId]) -> String {
    let mut table = Table::new(["Doubtful, and left out", "Figure", "If believed", "At"], 2);
    let scale = trace.scale();
    for &id in ids {
        for metric in Metric::ALL {
            let extremes = trace.statistics().task(id).doubtful_extremes(metric);
            for witness in extremes.into_iter().flatten() {
                table.row([
                    trace.tasks().full_name(id),
                    metric.label().into(),
                    scale.length(witness.value),
                    scale.instant(witness.at),
                ]);
            }
        }
    }
    table.into_section()
}

fn preemptions(trace: &Trace<FirstGaps>, ids: &[TaskId]) -> String {
    let mut table = Table::new(["Preempted", "By", "Times", "In all", "Longest"], 2);
    let tasks = trace.tasks();
    let length = |figure: Figure<Cycles>| {
        or_dash(trace.timeline().is_timed.then(|| figure.length(Wording::Words, trace.scale())))
    };
    for &id in ids.iter().filter(|&&id| tasks[id].kind.is_task()) {
        for intrusion in &trace.statistics().task(id).preempted_by {
            table.row([
                tasks.full_name(id),
                tasks.full_name(intrusion.by),
                grouped(intrusion.count),
                length(intrusion.cost_figure()),
                length(intrusion.longest_figure()),
            ]);
        }
    }
    table.into_section()
}

fn inversions(trace: &Trace<FirstGaps>) -> String {
    let titles =
        ["Priority inversion", "Waited for", "Held by (inferred)", "Times", "Longest", "At"];
    let mut table = Table::new(titles, 3);
    for inversion in json::inversions(trace) {
        table.row([
            inversion.thread.into(),
            inversion.mutex.into(),
            inversion.holder.into(),
            grouped(inversion.count),
            trace.scale().length(inversion.longest_cycles),
            trace.scale().instant(inversion.at_cycles),
        ]);
    }
    table.into_section()
}

fn watches(trace: &Trace<FirstGaps>) -> String {
    let list = |counts: &BTreeMap<String, u64>| {
        let each = counts.iter().map(|(task, &count)| format!("{task} {}", grouped(count)));
        each.collect::<Vec<_>>().join(", ")
    };
    let mut table = Table::new(["Watch", "Written by", "Read by", "Lost updates"], 3);
    for watch in json::watches(trace) {
        let name = watch.name.unwrap_or(format!("Comparator {}", watch.comparator.0));
        let lost_updates = if watch.races_checked {
            watch.lost_updates_figure.text(Wording::Words, grouped)
        } else {
            "not checked".into()
        };
        table.row([name, list(&watch.writers), list(&watch.readers), lost_updates]);
    }
    table.into_section()
}

fn profile(trace: &Trace<FirstGaps>) -> String {
    let entries = json::profile(trace);
    let total: u64 = entries.iter().map(|entry| entry.samples).sum();
    let mut table = Table::new(["Profile", "Samples", "Share"], 1);
    for entry in entries.iter().take(MAX_LISTED_FUNCTIONS) {
        let share = percent(entry.samples as f64 / total as f64);
        table.row([entry.function.clone(), grouped(entry.samples), share]);
    }
    let mut out = table.into_section();
    let lacks_functions =
        entries.iter().all(|entry| [ASLEEP, UNRESOLVED].contains(&entry.function.as_str()));
    if total > 0 && lacks_functions {
        out += "Give the firmware's --elf to see functions.\n";
    }
    out
}

fn hits(trace: &Trace<FirstGaps>) -> String {
    let triggers = trace.triggers();
    if triggers.count == 0 && triggers.is_armed() {
        return "\nNo trigger fired.\n".into();
    }
    let what = format!("What ({} in all)", grouped(triggers.count));
    let mut table = Table::new(["Trigger at", &what], 2);
    for hit in triggers.hits.iter().take(MAX_LISTED_HITS) {
        table.row([trace.scale().instant(hit.at), hit.text(trace.tasks(), trace.scale())]);
    }
    table.into_section()
}

fn confidence(quality: &Quality) -> String {
    format!("\nConfidence: {}\n{}", quality.confidence.label(), reason_list(&quality.reasons))
}
