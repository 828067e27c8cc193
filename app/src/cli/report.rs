//! `swoscope report`.

use serde::Serialize;
use swoscope_capture::FirmwareMatch;
use swoscope_decoder::{Cycles, Exception, Hz};

use super::table::{or_dash, table};
use super::{args, output};
use crate::analysis::{Confidence, Figures, Quality, Reason, cause_key};
use crate::text::{counted, grouped, harmless, percent};
use crate::timeline::{Gap, Metric, Sink, TaskId, TaskKind};
use crate::trace::Trace;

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
    let mut trace = Trace::<FirstGaps>::default();
    output::read_into(&mut trace, args.trace.open()?, |_, _| Ok(()))?;
    let quality = Quality::of(&trace);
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
    /// Spans and locks.
    regions: Vec<TaskReport<'a>>,
    quality: QualityReport<'a>,
}

#[derive(Serialize)]
struct TaskReport<'a> {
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
    let (statistics, is_timed) = (trace.statistics(), trace.nesting.is_timed());
    let task_report = |id: TaskId| {
        let (task, numbers) = (&trace.tasks()[id], statistics.task(id));
        let figures = |metric| numbers.distribution(metric).figures();
        TaskReport {
            name: &task.name,
            kind: task.kind,
            task: task
                .host
                .filter(|_| task.kind.is_region())
                .map(|host| trace.tasks()[host].name.as_str()),
            exception: task.exception,
            priority: task.priority,
            runs: numbers.measured_runs,
            unmeasured_runs: numbers.unmeasured_runs,
            bounded_runs: numbers.bounded_runs,
            preemptions: numbers.preemptions,
            load: statistics.load(id),
            execution_cycles: figures(Metric::Execution),
            elapsed_cycles: figures(Metric::Elapsed),
            period_cycles: figures(Metric::Period),
            latency_cycles: figures(Metric::Latency),
            response_cycles: figures(Metric::Response),
        }
    };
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
        regions,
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
            gaps: trace.sink().0.iter().map(gap_report).collect(),
        },
    }
}

fn text(name: &str, trace: &Trace<FirstGaps>, quality: &Quality) -> String {
    let (statistics, scale) = (trace.statistics(), trace.scale());
    let mut out = format!("{}: {}", harmless(name), counted(trace.nesting.events, "event"));
    out.extend(statistics.duration().map(|duration| format!(" in {}", scale.length(duration))));
    out.extend(trace.setup.clock.map(|clock| format!(" at {clock}")));
    out.extend(trace.setup.chip.as_ref().map(|chip| format!(", {}", harmless(chip))));
    out += if trace.setup.simulated { " (simulated)\n\n" } else { "\n\n" };

    let ids = trace.tasks().by_priority();
    if ids.is_empty() {
        out += "No tasks: the trace has no exception packets.\n";
    } else {
        out += &task_table(trace, &ids);
    }
    for metric in Metric::ALL {
        out += &metric_table(trace, &ids, metric);
    }

    out += &format!("\nConfidence: {}\n", quality.confidence.label());
    for reason in &quality.reasons {
        out += &format!("- {}\n", harmless(&reason.text));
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
            count(numbers.preemptions),
            or_dash(trace.statistics().load(id).map(percent)),
        ]);
    }
    table(&rows, 1)
}

fn metric_table(trace: &Trace<FirstGaps>, ids: &[TaskId], metric: Metric) -> String {
    let (statistics, scale) = (trace.statistics(), trace.scale());
    let mut rows =
        vec![[metric.label(), "min", "mean", "p50", "p99", "max"].map(String::from).to_vec()];
    for &id in ids {
        let Some(figures) = statistics.task(id).distribution(metric).figures() else { continue };
        let Figures { min, mean, p50, p99, max } = figures;
        let mut row = vec![trace.tasks().full_name(id)];
        row.extend([min, Cycles(mean.round() as u64), p50, p99].map(|cycles| scale.length(cycles)));
        let at_least = if statistics.may_hide_worse(id) { "at least " } else { "" };
        row.push(format!("{at_least}{}", scale.length(max)));
        rows.push(row);
    }
    if rows.len() > 1 { format!("\n{}", table(&rows, 1)) } else { String::new() }
}
