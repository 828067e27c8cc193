//! The watches, the profile and the triggers of a report.

use std::collections::BTreeMap;

use serde::Serialize;
use swoscope_decoder::{Comparator, Cycles};

use super::table::table;
use crate::analysis::triggers::Hit;
use crate::analysis::{ASLEEP, Grouping, UNRESOLVED};
use crate::base::text::{grouped, percent};
use crate::model::{SignalOrigin, TaskId};
use crate::session::Trace;

const MAX_LISTED_FUNCTIONS: usize = 20;

#[derive(Serialize)]
pub(super) struct WatchReport {
    comparator: Comparator,
    name: Option<String>,
    writes: u64,
    reads: u64,
    writers: BTreeMap<String, u64>,
    readers: BTreeMap<String, u64>,
    lost_updates: u64,
}

#[derive(Serialize)]
pub(super) struct ProfileEntry {
    function: String,
    samples: u64,
}

pub(super) fn watches<S>(trace: &Trace<S>) -> Vec<WatchReport> {
    let by_name = |counts: &BTreeMap<Option<TaskId>, u64>| {
        counts.iter().map(|(&task, &count)| (trace.tasks().context(task).into(), count)).collect()
    };
    let reports = trace.timeline().signals.iter().filter_map(|(id, signal)| {
        let SignalOrigin::Watch(comparator) = signal.origin else { return None };
        let summary = trace.statistics().accesses.get(&id).cloned().unwrap_or_default();
        Some(WatchReport {
            comparator,
            name: signal.variable.as_ref().map(|variable| variable.name.clone()),
            writes: summary.writers.values().sum(),
            reads: summary.readers.values().sum(),
            writers: by_name(&summary.writers),
            readers: by_name(&summary.readers),
            lost_updates: summary.lost_update_count,
        })
    });
    reports.collect()
}

pub(super) fn profile<S>(trace: &Trace<S>) -> Vec<ProfileEntry> {
    let groups =
        trace.statistics().profile.grouped(Grouping::Function, &trace.setup.names, trace.tasks());
    groups.into_iter().map(|(function, samples)| ProfileEntry { function, samples }).collect()
}

pub(super) fn text<S>(trace: &Trace<S>) -> String {
    let list = |counts: &BTreeMap<String, u64>| {
        counts
            .iter()
            .map(|(task, &count)| format!("{task} {}", grouped(count)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut rows =
        vec![["Watch", "Written by", "Read by", "Lost updates"].map(String::from).to_vec()];
    rows.extend(watches(trace).into_iter().map(|watch| {
        let name = watch.name.unwrap_or(format!("Comparator {}", watch.comparator.0));
        vec![name, list(&watch.writers), list(&watch.readers), grouped(watch.lost_updates)]
    }));
    let mut out = if rows.len() > 1 { format!("\n{}", table(&rows, 3)) } else { String::new() };

    let entries = profile(trace);
    let total: u64 = entries.iter().map(|entry| entry.samples).sum();
    let mut rows = vec![["Profile", "Samples", "Share"].map(String::from).to_vec()];
    let listed = entries.iter().take(MAX_LISTED_FUNCTIONS);
    rows.extend(listed.map(|entry| {
        vec![
            entry.function.clone(),
            grouped(entry.samples),
            percent(entry.samples as f64 / total as f64),
        ]
    }));
    out.extend((total > 0).then(|| format!("\n{}", table(&rows, 1))));
    if total > 0
        && entries.iter().all(|entry| [ASLEEP, UNRESOLVED].contains(&entry.function.as_str()))
    {
        out += "Give the firmware's --elf to see functions.\n";
    }
    out
}

#[derive(Serialize)]
pub(super) struct HitReport {
    cycles: Option<Cycles>,
    text: String,
}

pub(super) fn hits<S>(trace: &Trace<S>) -> Vec<HitReport> {
    let report = |hit: &Hit| HitReport {
        cycles: trace.timeline().is_timed.then_some(hit.at),
        text: hit.text(trace.tasks(), trace.scale()),
    };
    trace.triggers().hits.iter().map(report).collect()
}

pub(super) fn hits_text<S>(trace: &Trace<S>) -> String {
    const MAX_ROWS: usize = 20;
    let (triggers, scale) = (trace.triggers(), trace.scale());
    let mut rows =
        vec![vec!["Trigger at".into(), format!("What ({} in all)", grouped(triggers.count))]];
    let row = |hit: &Hit| vec![scale.instant(hit.at), hit.text(trace.tasks(), scale)];
    rows.extend(triggers.hits.iter().take(MAX_ROWS).map(row));
    match triggers.count {
        0 if triggers.is_armed() => "\nNo trigger fired.\n".into(),
        0 => String::new(),
        _ => format!("\n{}", table(&rows, 2)),
    }
}
