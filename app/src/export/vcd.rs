//! A value change dump (IEEE 1364): a wire for each task that is high while it has the core.
//!
//! The header has to name every wire, and the changes have to be in order. So they wait in two
//! temporary files, each in order by itself, which are merged at the end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use serde::{Deserialize, Serialize};
use swoscope_decoder::Cycles;

use super::{ExportedTrace, Item, Writer, caveats, in_units};
use crate::model::{SignalOrigin, Span};

const PICOSECONDS: u64 = 1_000_000_000_000;

#[derive(Serialize, Deserialize)]
enum Change {
    /// The tasks that have the core, by their places. None means that it is not known.
    Busy(Vec<usize>),
    Gap,
    Value(usize, Option<f64>),
}

struct Spool(BufWriter<File>);

impl Spool {
    fn push(&mut self, at: Cycles, change: Change) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, &(at, change))?;
        self.0.write_all(b"\n")
    }

    fn read(&mut self) -> io::Result<impl Iterator<Item = io::Result<(Cycles, Change)>>> {
        self.0.rewind()?;
        Ok(BufReader::new(self.0.get_ref()).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
    }
}

pub(super) struct Vcd {
    contexts: Spool,
    values: Spool,
    /// The latest stretch, whose task may yet be joined by its regions.
    latest: Option<(Span, Change)>,
}

impl Vcd {
    pub(super) fn new() -> io::Result<Self> {
        let spool = || tempfile::tempfile().map(BufWriter::new).map(Spool);
        Ok(Self { contexts: spool()?, values: spool()?, latest: None })
    }

    fn begin(&mut self, next: Option<(Span, Change)>) -> io::Result<()> {
        let next_start = next.as_ref().map(|(span, _)| span.start);
        let Some((span, change)) = std::mem::replace(&mut self.latest, next) else { return Ok(()) };
        self.contexts.push(span.start, change)?;
        match next_start {
            Some(start) if start <= span.end => Ok(()),
            _ => self.contexts.push(span.end, Change::Busy(Vec::new())),
        }
    }
}

/// A name has no spaces, and brackets would make it a vector.
fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl Writer for Vcd {
    fn item(&mut self, trace: ExportedTrace<'_>, item: &Item, _: &mut dyn Write) -> io::Result<()> {
        match (item, &mut self.latest) {
            (Item::Busy(task, span), Some((latest, Change::Busy(tasks)))) if latest == span => {
                tasks.push(task.index());
                Ok(())
            }
            (Item::Busy(task, span), _) => {
                self.begin(Some((*span, Change::Busy(vec![task.index()]))))
            }
            (Item::Gap(gap), _) => self.begin(Some((gap.span, Change::Gap))),
            (Item::Value(signal, sample), _) => {
                let value = sample.number(&trace.timeline.signals[*signal].kind());
                self.values.push(sample.at, Change::Value(signal.0, value))
            }
            (Item::Run(..) | Item::Line(_), _) => Ok(()),
        }
    }

    fn end(
        &mut self,
        trace: ExportedTrace<'_>,
        extent: Span,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.begin(None)?;
        let (tasks, mut names) =
            (&trace.timeline.tasks, std::collections::HashSet::from(["gap".to_owned()]));
        let mut unique = |name: String| {
            let mut name = identifier(&name);
            while name.is_empty() || !names.insert(name.clone()) {
                name.push('_');
            }
            name
        };
        writeln!(out, "$version Swoscope $end")?;
        caveats(trace).try_for_each(|caveat| writeln!(out, "$comment {caveat} $end"))?;
        let scope = if trace.setup.simulated { "simulated" } else { "trace" };
        writeln!(out, "$timescale 1ps $end\n$scope module {scope} $end\n$var wire 1 g gap $end")?;
        for task in tasks.by_priority() {
            writeln!(out, "$var wire 1 t{} {} $end", task.index(), unique(tasks.full_name(task)))?;
        }
        let mut signals = Vec::new();
        for (id, signal) in trace.timeline.signals.iter() {
            if matches!(signal.origin, SignalOrigin::Watch(_) | SignalOrigin::Counter(_)) {
                writeln!(out, "$var real 64 v{} {} $end", id.0, unique(signal.name()))?;
                signals.push(id.0);
            }
        }
        writeln!(out, "$upscope $end\n$enddefinitions $end")?;

        let start = std::iter::once(Ok((extent.start, Change::Busy(Vec::new()))));
        let mut contexts = start.chain(self.contexts.read()?).peekable();
        let mut values = self.values.read()?.peekable();
        let (mut now, mut levels, mut in_gap) = (None, vec![' '; tasks.ids().count()], None);
        loop {
            let time = |next: &io::Result<(Cycles, Change)>| next.as_ref().ok().map(|(at, _)| *at);
            let is_value_next = values.peek().is_some_and(|value| {
                contexts.peek().is_none_or(|context| time(value) < time(context))
            });
            let next = if is_value_next { values.next() } else { contexts.next() };
            let Some((at, change)) = next.transpose()? else { return Ok(()) };
            let at = Some(in_units(trace, at, PICOSECONDS));
            if let Some(later) = at.filter(|_| at > now) {
                writeln!(out, "#{later}")?;
                now = at;
            }
            let busy = match &change {
                Change::Value(signal, value) => {
                    writeln!(out, "r{} v{signal}", value.unwrap_or(f64::NAN))?;
                    continue;
                }
                Change::Busy(busy) => &busy[..],
                Change::Gap => &[],
            };
            let is_gap = matches!(change, Change::Gap);
            // A write may have been lost, so no value is held through a gap.
            if is_gap || in_gap.is_none() {
                signals.iter().try_for_each(|signal| writeln!(out, "rNaN v{signal}"))?;
            }
            if in_gap.replace(is_gap) != Some(is_gap) {
                writeln!(out, "{}g", u8::from(is_gap))?;
            }
            for (task, level) in levels.iter_mut().enumerate() {
                let new = if busy.is_empty() {
                    'x'
                } else if busy.contains(&task) {
                    '1'
                } else {
                    '0'
                };
                if std::mem::replace(level, new) != new {
                    writeln!(out, "{new}t{task}")?;
                }
            }
        }
    }
}
