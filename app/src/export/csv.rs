//! One table of runs, gaps, values and log lines.

use std::io::{self, Write};

use swoscope_decoder::Cycles;

use super::{ExportedTrace, Item, Writer, certainty, clock};
use crate::analysis::cause_key;
use crate::base::text::escape_controls;
use crate::model::{Metric, Span};

/// The byte order mark tells spreadsheets that it is UTF-8.
const HEADER: &str = "\u{feff}type,name,start_seconds,start_cycles,end_cycles,elapsed_cycles,\
                      execution_cycles,latency_cycles,certainty,value,task,simulated\r\n";

#[derive(Default)]
pub(super) struct Csv {
    has_header: bool,
}

/// A spreadsheet takes text that starts with a sign for a formula, also inside quotes.
fn cell(text: &str) -> String {
    let text = escape_controls(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if text.is_empty() { text } else { format!("\"{guard}{}\"", text.replace('"', "\"\"")) }
}

impl Csv {
    fn header(&mut self, out: &mut dyn Write) -> io::Result<()> {
        match std::mem::replace(&mut self.has_header, true) {
            true => Ok(()),
            false => out.write_all(HEADER.as_bytes()),
        }
    }
}

impl Writer for Csv {
    fn item(
        &mut self,
        trace: ExportedTrace<'_>,
        item: &Item,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (tasks, none) = (&trace.timeline.tasks, String::new);
        let time = |cycles: Option<Cycles>| {
            cycles.filter(|_| trace.timeline.is_timed).map_or(none(), |cycles| cycles.0.to_string())
        };
        let who = |task| cell(tasks.context(task));
        let (kind, name, start, end, value, task) = match item {
            Item::Busy(..) => return Ok(()),
            Item::Run(task, run) => {
                let host = tasks[*task].host.map_or(none(), |host| who(Some(host)));
                ("run", tasks[*task].name.clone(), run.span.start, Some(run.span.end), none(), host)
            }
            Item::Gap(gap) => (
                "gap",
                cause_key(gap.cause).into(),
                gap.span.start,
                Some(gap.span.end),
                none(),
                none(),
            ),
            Item::Value(signal, sample) => {
                let signal = &trace.timeline.signals[*signal];
                let text =
                    sample.value.map_or(none(), |(width, bits)| signal.kind().text(width, bits));
                let value = if text.parse().is_ok_and(f64::is_finite) { text } else { cell(&text) };
                let is_read = sample.access == Some(swoscope_decoder::Access::Read);
                (
                    if is_read { "read" } else { "value" },
                    signal.name(),
                    sample.at,
                    None,
                    value,
                    who(sample.task),
                )
            }
            Item::Line(line) => (
                "log",
                format!("port {}", line.port.0),
                line.at,
                None,
                cell(&line.text),
                who(line.task),
            ),
        };
        let run = if let Item::Run(_, run) = item { Some(run) } else { None };
        let [elapsed, execution, latency] = [Metric::Elapsed, Metric::Execution, Metric::Latency]
            .map(|metric| time(run.and_then(|run| run.value(metric, None))));
        let seconds =
            clock(trace).map_or(none(), |hz| format!("{:.9}", start.0 as f64 / hz.0 as f64));
        self.header(out)?;
        write!(
            out,
            "{kind},{},{seconds},{},{},{elapsed},{execution},{latency},{},{value},{task},{}\r\n",
            cell(&name),
            time(Some(start)),
            time(end),
            run.map_or("", certainty),
            trace.setup.simulated
        )
    }

    fn end(&mut self, _: ExportedTrace<'_>, _: Span, out: &mut dyn Write) -> io::Result<()> {
        self.header(out)
    }
}
