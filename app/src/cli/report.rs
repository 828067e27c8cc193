//! `swoscope report`.

use std::collections::BTreeMap;

use serde::Serialize;
use swoscope_capture::FirmwareMatch;
use swoscope_decoder::{Cycles, Exception, Hz};

use super::table::{or_dash, table};
use super::{args, output, reading, report_data};
use crate::analysis::{
    Confidence, Figures, HOW_TO_GET_LATENCY, Quality, Quantity, Reason, Statistics, TaskStatistics,
    cause_key,
};
use crate::base::text::{counted, escape_controls, grouped, percent};
use crate::ingest::Sink;
use crate::model::{Gap, Metric, TaskId, TaskKind, Tasks};
use crate::session::Trace;

/// The first gaps of a trace. A saturated link makes millions, and memory has to stay bounded.
#[derive(Default)]
struct FirstGaps(Vec<Gap>);

impl Sink for FirstGaps {
    fn gap(&mut self, gap: &Gap) {
        if self.0.len() < 100_000 {
            self.0.push(*gap);
        }
    }
}

pub(super) fn run(args: &args::Report) -> anyhow::Result<()> {
    let trace = reading::read::<FirstGaps>(args.trace.open()?, args.range.range())?;
    let quality = trace.quality();
    if args.json {
        output::note_reasons(&quality);
        output::print_json(&json(&trace, &quality))
    } else {
        output::print(&text(&args::input(&args.trace.trace).name(), &trace, &quality))
    }
}

#[derive(Serialize)]
struct Report<'a> {
    simulated: bool,
    chip: Option<&'a str>,
    clock_hz: Option<Hz>,
    duration_cycles: Option<Cycles>,
    tasks: Vec<TaskReport<'a>>,
    watches: Vec<report_data::WatchReport>,
    profile: Vec<report_data::ProfileEntry>,
    /// Spans and locks.
    regions: Vec<TaskReport<'a>>,
    trigger_count: u64,
    triggers: Vec<report_data::HitReport>,
    quality: QualityReport<'a>,
}

#[derive(Serialize)]
pub(super) struct TaskReport<'a> {
    name: &'a str,
    kind: TaskKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<&'a str>,
    exception: Option<Exception>,
    priority: Option<u16>,
    runs: u64,
    unmeasured_runs: u64,
    bounded_runs: u64,
    preemptions: u64,
    load: Option<f64>,
    execution_cycles: Option<Figures>,
    elapsed_cycles: Option<Figures>,
    period_cycles: Option<Figures>,
    latency_cycles: Option<Figures>,
    response_cycles: Option<Figures>,
    jitter_cycles: Option<Figures>,
    /// For a task with bounded runs: what they and the measured ones together say of each maximum.
    max_bounds_cycles: Option<BTreeMap<String, MaxBounds>>,
    inferred: Option<GridReport>,
    preempted_by: Vec<IntrusionReport<'a>>,
}

#[derive(Serialize)]
struct MaxBounds {
    at_least: Cycles,
    at_most: Cycles,
}

impl MaxBounds {
    fn of(task: &TaskStatistics, metric: Metric) -> Option<Self> {
        let evidence = Some(task.evidence(metric)).filter(|_| task.bounded_runs > 0)?;
        let at_least = evidence.max_at_least?.value;
        Some(Self { at_least, at_most: evidence.max_at_most?.value.max(at_least) })
    }
}

#[derive(Serialize)]
struct GridReport {
    period_cycles: f64,
    missed_releases: u64,
    lateness_cycles: Option<Figures>,
}

#[derive(Serialize)]
struct IntrusionReport<'a> {
    name: &'a str,
    count: u64,
    cycles: Option<Cycles>,
}

impl<'a> TaskReport<'a> {
    pub(super) fn new(tasks: &'a Tasks, statistics: &Statistics, id: TaskId) -> Self {
        let (task, numbers) = (&tasks[id], statistics.task(id));
        let figures = |metric| numbers.distribution(metric).figures();
        let inferred = numbers.lateness().filter(|_| Quantity::Lateness.applies_to(task.kind)).map(
            |lateness| GridReport {
                period_cycles: lateness.period_cycles(),
                missed_releases: lateness.missed_releases,
                lateness_cycles: lateness.distribution.figures(),
            },
        );
        let preempted_by = numbers.preempted_by.iter().map(|intrusion| IntrusionReport {
            name: &tasks[intrusion.by].name,
            count: intrusion.count,
            cycles: statistics.duration().map(|_| intrusion.cost),
        });
        Self {
            name: &task.name,
            kind: task.kind,
            task: task.host.filter(|_| task.kind.is_region()).map(|host| tasks[host].name.as_str()),
            exception: task.exception,
            priority: task.priority,
            runs: numbers.measured_runs,
            unmeasured_runs: numbers.unmeasured_runs,
            bounded_runs: numbers.bounded_runs,
            preemptions: numbers.preemptions(),
            load: statistics.load(id),
            execution_cycles: figures(Metric::Execution),
            elapsed_cycles: figures(Metric::Elapsed),
            period_cycles: figures(Metric::Period),
            latency_cycles: figures(Metric::Latency),
            response_cycles: figures(Metric::Response),
            jitter_cycles: figures(Metric::Jitter),
            max_bounds_cycles: (numbers.bounded_runs > 0).then(|| {
                Metric::ALL
                    .into_iter()
                    .filter_map(|metric| {
                        Some((metric.label().to_lowercase(), MaxBounds::of(numbers, metric)?))
                    })
                    .collect()
            }),
            inferred,
            preempted_by: preempted_by.collect(),
        }
    }
}

#[derive(Serialize)]
struct QualityReport<'a> {
    confidence: Confidence,
    reasons: &'a [Reason],
    timestamps: bool,
    overflows: u64,
    resyncs: u64,
    malformed_bytes: u64,
    firmware: FirmwareMatch,
    observed_share: f64,
    gap_count: u64,
    gaps: Vec<GapReport>,
}

#[derive(Serialize)]
struct GapReport {
    start_cycles: Option<Cycles>,
    end_cycles: Option<Cycles>,
    cause: &'static str,
}

fn json<'a>(trace: &'a Trace<FirstGaps>, quality: &'a Quality) -> Report<'a> {
    let (statistics, is_timed) = (trace.statistics(), trace.timeline().is_timed);
    let task_report = |id| TaskReport::new(trace.tasks(), statistics, id);
    let (regions, tasks) = trace
        .tasks()
        .by_priority()
        .into_iter()
        .map(task_report)
        .partition(|task| task.kind.is_region());
    let gap_report = |gap: &Gap| GapReport {
        start_cycles: is_timed.then_some(gap.span.start),
        end_cycles: is_timed.then_some(gap.span.end),
        cause: cause_key(gap.cause),
    };
    Report {
        simulated: trace.setup.simulated,
        chip: trace.setup.chip.as_deref(),
        clock_hz: trace.setup.clock,
        duration_cycles: statistics.duration(),
        tasks,
        watches: report_data::watches(trace),
        profile: report_data::profile(trace),
        regions,
        trigger_count: trace.triggers().count,
        triggers: report_data::hits(trace),
        quality: QualityReport {
            confidence: quality.confidence,
            reasons: &quality.reasons,
            timestamps: is_timed,
            overflows: trace.counts.overflows,
            resyncs: trace.counts.resyncs,
            malformed_bytes: trace.counts.malformed_bytes,
            firmware: trace.setup.firmware,
            observed_share: statistics.observed_share(),
            gap_count: statistics.gap_count(),
            gaps: trace
                .sink()
                .0
                .iter()
                .filter(|gap| statistics.covers(gap))
                .map(gap_report)
                .collect(),
        },
    }
}

fn text(name: &str, trace: &Trace<FirstGaps>, quality: &Quality) -> String {
    let (statistics, scale) = (trace.statistics(), trace.scale());
    let mut out =
        format!("{}: {}", escape_controls(name), counted(trace.timeline().events, "event"));
    out.extend(statistics.duration().map(|duration| format!(" in {}", scale.length(duration))));
    out.extend(trace.setup.clock.map(|clock| format!(" at {clock}")));
    out.extend(trace.setup.chip.as_ref().map(|chip| format!(", {}", escape_controls(chip))));
    out += if trace.setup.simulated { " (simulated)\n\n" } else { "\n\n" };

    let ids = trace.tasks().by_priority();
    if ids.is_empty() {
        out += "No tasks: the trace has no exception packets.\n";
    } else {
        out += &task_table(trace, &ids);
    }
    out.extend(Quantity::all().map(|quantity| quantity_table(trace, &ids, quantity)));
    out += &bounds_table(trace, &ids);
    out += &preemption_table(trace, &ids);
    out += &report_data::text(trace);
    out += &report_data::hits_text(trace);

    out += &format!("\nConfidence: {}\n", quality.confidence.label());
    for reason in &quality.reasons {
        out += &format!("- {}\n", escape_controls(&reason.text));
        out.extend(reason.advice.map(|advice| format!("  {advice}\n")));
    }
    out
}

fn task_table(trace: &Trace<FirstGaps>, ids: &[TaskId]) -> String {
    let header = ["Task", "Exception", "Priority", "Runs", "Unmeasured", "Preemptions", "Load"];
    let mut rows = vec![header.map(String::from).to_vec()];

    for &id in ids {
        let (task, numbers) = (&trace.tasks()[id], trace.statistics().task(id));
        let count = |count| or_dash((task.kind != TaskKind::Thread).then(|| grouped(count)));
        rows.push(vec![
            if task.kind.is_region() {
                format!(
                    "  {} ({})",
                    task.name,
                    if task.kind == TaskKind::Lock { "lock" } else { "span" }
                )
            } else {
                task.name.clone()
            },
            or_dash(task.exception.map(|number| number.0.to_string())),
            or_dash(task.priority.map(|priority| priority.to_string())),
            count(numbers.measured_runs),
            count(numbers.unmeasured_runs),
            count(numbers.preemptions()),
            or_dash(trace.statistics().load(id).map(percent)),
        ]);
    }
    table(&rows, 1)
}

fn quantity_table(trace: &Trace<FirstGaps>, ids: &[TaskId], quantity: Quantity) -> String {
    let (statistics, scale) = (trace.statistics(), trace.scale());
    let grid = if quantity == Quantity::Lateness { &["grid", "missed"][..] } else { &[] };
    let mut rows = vec![
        [&[quantity.label()][..], &Figures::NAMES, grid]
            .concat()
            .into_iter()
            .map(String::from)
            .collect(),
    ];
    for &id in ids.iter().filter(|&&id| quantity.applies_to(trace.tasks()[id].kind)) {
        let Some(figures) = quantity.distribution(statistics.task(id)).figures() else { continue };
        let mut row = vec![trace.tasks().full_name(id)];
        row.extend(figures.in_order().map(|cycles| scale.length(cycles)));
        if statistics.may_hide_worse(id) {
            row[Figures::NAMES.len()].insert_str(0, "at least ");
        }
        if let Some(lateness) = statistics.task(id).lateness().filter(|_| !grid.is_empty()) {
            row.extend([
                scale.length(Cycles(lateness.period_cycles().round() as u64)),
                grouped(lateness.missed_releases),
            ]);
        }
        rows.push(row);
    }
    match rows.len() {
        1 if quantity == Quantity::Of(Metric::Latency)
            && trace.timeline().is_timed
            && !ids.is_empty() =>
        {
            format!("\n{HOW_TO_GET_LATENCY}\n")
        }
        1 => String::new(),
        _ => format!("\n{}", table(&rows, 1)),
    }
}

fn bounds_table(trace: &Trace<FirstGaps>, ids: &[TaskId]) -> String {
    let mut rows = vec![
        ["With late timestamps", "Bounded runs", "Longest execution"].map(String::from).to_vec(),
    ];
    for &id in ids {
        let (numbers, scale) = (trace.statistics().task(id), trace.scale());
        rows.extend(MaxBounds::of(numbers, Metric::Execution).map(
            |MaxBounds { at_least, at_most }| {
                let range = if at_least == at_most {
                    scale.length(at_most)
                } else {
                    format!("{} to {}", scale.length(at_least), scale.length(at_most))
                };
                vec![trace.tasks().full_name(id), grouped(numbers.bounded_runs), range]
            },
        ));
    }
    if rows.len() > 1 { format!("\n{}", table(&rows, 1)) } else { String::new() }
}

fn preemption_table(trace: &Trace<FirstGaps>, ids: &[TaskId]) -> String {
    let (tasks, scale) = (trace.tasks(), trace.scale());
    let mut rows =
        vec![["Preempted", "By", "Times", "In all", "Longest"].map(String::from).to_vec()];
    for &id in ids.iter().filter(|&&id| tasks[id].kind.is_task()) {
        rows.extend(trace.statistics().task(id).preempted_by.iter().map(|intrusion| {
            let [cost, longest] = [intrusion.cost, intrusion.longest.value]
                .map(|cycles| or_dash(trace.timeline().is_timed.then(|| scale.length(cycles))));
            vec![
                tasks.full_name(id),
                tasks.full_name(intrusion.by),
                grouped(intrusion.count),
                cost,
                longest,
            ]
        }));
    }
    if rows.len() > 1 { format!("\n{}", table(&rows, 2)) } else { String::new() }
}
