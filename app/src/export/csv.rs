//! One table of runs, gaps, values and log lines.

use std::io::{self, Write};

use csv::{QuoteStyle, Terminator, WriterBuilder};
use serde::Serialize;
use swoscope_decoder::{Access, Cycles};

use super::{ExportedTrace, FormatWriter, Item, certainty};
use crate::analysis::{aspect_key, cause_key};
use crate::base::text::escape_controls;
use crate::model::{Metric, Sample, SignalId, Span};

/// The byte order mark tells spreadsheets that it is UTF-8.
const HEADER: &str = "\u{feff}type,name,start_seconds,start_cycles,end_cycles,elapsed_cycles,\
                      execution_cycles,latency_cycles,certainty,value,task,simulated,\
                      start_earliest_cycles,start_latest_cycles,end_earliest_cycles,end_latest_cycles\r\n";

/// In the order of the header. Text from a trace has been through [`quoted`].
#[derive(Default, Serialize)]
struct Row {
    kind: &'static str,
    name: String,
    start_seconds: Option<String>,
    start_cycles: Option<Cycles>,
    end_cycles: Option<Cycles>,
    elapsed_cycles: Option<Cycles>,
    execution_cycles: Option<Cycles>,
    latency_cycles: Option<Cycles>,
    certainty: &'static str,
    value: String,
    task: String,
    simulated: bool,
    start_earliest_cycles: Option<Cycles>,
    start_latest_cycles: Option<Cycles>,
    end_earliest_cycles: Option<Cycles>,
    end_latest_cycles: Option<Cycles>,
}

/// Text is always in quotes, and keywords never are, which no style of the `csv` crate does. A
/// spreadsheet takes text that starts with a sign for a formula, also inside quotes.
fn quoted(text: &str) -> String {
    let text = escape_controls(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if text.is_empty() { text } else { format!("\"{guard}{}\"", text.replace('"', "\"\"")) }
}

impl Row {
    fn new(trace: ExportedTrace<'_>, kind: &'static str, name: &str, start: Cycles) -> Self {
        Self {
            kind,
            name: quoted(name),
            start_seconds: trace.clock().map(|hz| format!("{:.9}", start.0 as f64 / hz.0 as f64)),
            start_cycles: trace.timeline.is_timed.then_some(start),
            simulated: trace.setup.simulated,
            ..Self::default()
        }
    }

    fn spanning(trace: ExportedTrace<'_>, kind: &'static str, name: &str, span: Span) -> Self {
        let end_cycles = trace.timeline.is_timed.then_some(span.end);
        Self { end_cycles, ..Self::new(trace, kind, name, span.start) }
    }

    fn of_value(trace: ExportedTrace<'_>, signal: SignalId, sample: &Sample) -> Self {
        let signal = &trace.timeline.signals[signal];
        let text = sample.value.map(|(width, bits)| signal.kind().text(width, bits));
        let text = text.unwrap_or_default();
        let kind = if sample.access == Some(Access::Read) { "read" } else { "value" };
        Self {
            value: if text.parse().is_ok_and(f64::is_finite) { text } else { quoted(&text) },
            task: quoted(trace.timeline.tasks.context(sample.task)),
            ..Self::new(trace, kind, &signal.name(), sample.at)
        }
    }

    fn of(trace: ExportedTrace<'_>, item: &Item) -> Option<Self> {
        let tasks = &trace.timeline.tasks;
        let blur = Cycles(2 * (trace.setup.decoding.prescaler.divisor() - 1));
        Some(match item {
            Item::Busy(..) => return None,
            Item::Untraced(aspect, span) => {
                Self::spanning(trace, "untraced", aspect_key(*aspect), *span)
            }
            Item::Run(task, run) => Self {
                start_earliest_cycles: run.start_bounds().map(|start| start.least - blur),
                start_latest_cycles: run.start_bounds().map(|start| start.most + blur),
                end_earliest_cycles: run.end_bounds().map(|end| end.least - blur),
                end_latest_cycles: run.end_bounds().map(|end| end.most + blur),
                elapsed_cycles: run.value(Metric::Elapsed, None),
                execution_cycles: run.value(Metric::Execution, None),
                latency_cycles: run.value(Metric::Latency, None),
                certainty: certainty(run),
                task: tasks[*task]
                    .host
                    .map(|host| quoted(&tasks.name_and_core(host)))
                    .unwrap_or_default(),
                ..Self::spanning(trace, "run", &tasks.name_and_core(*task), run.span)
            },
            Item::Gap(gap) => Self::spanning(trace, "gap", cause_key(gap.cause), gap.span),
            Item::Value(signal, sample) => Self::of_value(trace, *signal, sample),
            Item::Line(line) => Self {
                value: quoted(&line.to_string()),
                start_earliest_cycles: line.earliest,
                start_latest_cycles: line.earliest.and(Some(line.at)),
                task: quoted(tasks.context(line.task)),
                ..Self::new(trace, "log", &line.stream.name("port"), line.at)
            },
        })
    }
}

#[derive(Default)]
pub(super) struct Csv {
    has_header: bool,
}

impl FormatWriter for Csv {
    fn items(
        &mut self,
        trace: ExportedTrace<'_>,
        items: &[Item],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if !self.has_header {
            self.has_header = true;
            out.write_all(HEADER.as_bytes())?;
        }
        // The crate's error would hide that the reader has closed a pipe, so it writes to memory.
        let mut bytes = Vec::new();
        let mut table = WriterBuilder::new()
            .has_headers(false)
            .quote_style(QuoteStyle::Never)
            .terminator(Terminator::CRLF)
            .from_writer(&mut bytes);
        for row in items.iter().filter_map(|item| Row::of(trace, item)) {
            table.serialize(row)?;
        }
        drop(table);
        out.write_all(&bytes)
    }
}
