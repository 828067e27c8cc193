//! A value change dump (IEEE 1364): a wire for each task that is high while it has the core.
//!
//! The header has to name every wire, and the changes have to be in order. So they wait in two
//! temporary files, each in order by itself, which are merged at the end.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use serde::{Deserialize, Serialize};
use swoscope_decoder::Cycles;
use vcd::{IdCode, Value, VarType};

use super::{ExportedTrace, FormatWriter, Item};
use crate::model::{SignalOrigin, Span};

const PICOSECONDS: u64 = 1_000_000_000_000;

#[derive(Serialize, Deserialize)]
enum Change {
    /// The tasks that have the core, by their places. None means that it is not known.
    Busy(Vec<usize>),
    Gap,
    /// Of the signal at this place.
    Value(usize, Option<f64>),
}

/// Changes that wait on disk.
struct ChangeFile(BufWriter<File>);

impl ChangeFile {
    fn new() -> io::Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile()?)))
    }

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
    contexts: ChangeFile,
    values: ChangeFile,
    /// The latest stretch, whose task may yet be joined by its regions.
    latest: Option<(Span, Change)>,
}

impl Vcd {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { contexts: ChangeFile::new()?, values: ChangeFile::new()?, latest: None })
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

impl FormatWriter for Vcd {
    fn items(
        &mut self,
        trace: ExportedTrace<'_>,
        items: &[Item],
        _: &mut dyn Write,
    ) -> io::Result<()> {
        for item in items {
            match (item, &mut self.latest) {
                (Item::Busy(task, span), Some((latest, Change::Busy(tasks)))) if latest == span => {
                    tasks.push(task.index());
                }
                (Item::Busy(task, span), _) => {
                    self.begin(Some((*span, Change::Busy(vec![task.index()]))))?
                }
                (Item::Gap(gap), _) => self.begin(Some((gap.span, Change::Gap)))?,
                (Item::Value(signal, sample), _) => {
                    let value = sample.number(&trace.timeline.signals[*signal].kind());
                    self.values.push(sample.at, Change::Value(signal.0, value))?;
                }
                (Item::Run(..) | Item::Line(_) | Item::Untraced(..), _) => {}
            }
        }
        Ok(())
    }

    fn end(
        &mut self,
        trace: ExportedTrace<'_>,
        extent: Span,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.begin(None)?;
        let mut dump = Dump::start(trace, out)?;
        let start = std::iter::once(Ok((extent.start, Change::Busy(Vec::new()))));
        let mut contexts = start.chain(self.contexts.read()?).peekable();
        let mut values = self.values.read()?.peekable();
        let time = |next: &io::Result<(Cycles, Change)>| next.as_ref().ok().map(|(at, _)| *at);
        loop {
            let is_value_next = values.peek().is_some_and(|value| {
                contexts.peek().is_none_or(|context| time(value) < time(context))
            });
            let next = if is_value_next { values.next() } else { contexts.next() };
            let Some((at, change)) = next.transpose()? else { return Ok(()) };
            dump.change(trace.in_units(at, PICOSECONDS), &change)?;
        }
    }
}

/// A wire, and what it was last set to.
struct Wire {
    code: IdCode,
    level: Option<Value>,
}

impl Wire {
    fn new(code: &str) -> io::Result<Self> {
        Ok(Self { code: id_code(code)?, level: None })
    }

    fn set(&mut self, level: Value, out: &mut vcd::Writer<&mut dyn Write>) -> io::Result<()> {
        if self.level == Some(level) {
            return Ok(());
        }
        self.level = Some(level);
        out.change_scalar(self.code, level)
    }
}

fn id_code(text: &str) -> io::Result<IdCode> {
    text.parse().map_err(io::Error::other)
}

/// The file, once its header has been written.
struct Dump<'a> {
    out: vcd::Writer<&'a mut dyn Write>,
    picoseconds: Option<u64>,
    gap: Wire,
    /// These two are by place. A signal that is left out has no code.
    tasks: Vec<Wire>,
    signals: Vec<Option<IdCode>>,
    /// The wires that are high. With none, all are unknown or have not been set.
    busy: Vec<usize>,
}

impl<'a> Dump<'a> {
    fn start(trace: ExportedTrace<'_>, out: &'a mut dyn Write) -> io::Result<Self> {
        // The crate would spread these over three lines each.
        writeln!(out, "$version Swoscope $end")?;
        for caveat in trace.caveats() {
            writeln!(out, "$comment {caveat} $end")?;
        }
        writeln!(out, "$timescale 1ps $end")?;

        let mut out = vcd::Writer::new(out);
        let mut taken = HashSet::new();
        let mut define = |out: &mut vcd::Writer<_>, kind, code, name: &str| {
            let width = if kind == VarType::Real { 64 } else { 1 };
            out.var_def(kind, width, code, &unique_identifier(name, &mut taken), None)
        };
        out.add_module(if trace.setup.simulated { "simulated" } else { "trace" })?;
        let gap = Wire::new("g")?;
        define(&mut out, VarType::Wire, gap.code, "gap")?;
        let known = &trace.timeline.tasks;
        let wires = known.ids().map(|task| Wire::new(&format!("t{}", task.index())));
        let tasks: Vec<_> = wires.collect::<Result<_, _>>()?;
        for task in known.by_priority() {
            define(&mut out, VarType::Wire, tasks[task.index()].code, &known.full_name(task))?;
        }
        let mut signals = Vec::new();
        for (id, signal) in trace.timeline.signals.iter() {
            if !matches!(
                signal.origin,
                SignalOrigin::Watch(_) | SignalOrigin::Counter(_) | SignalOrigin::Mark(_)
            ) {
                signals.push(None);
                continue;
            }
            let code = id_code(&format!("v{}", id.0))?;
            define(&mut out, VarType::Real, code, &signal.name())?;
            signals.push(Some(code));
        }
        out.upscope()?;
        out.enddefinitions()?;
        Ok(Self { out, picoseconds: None, gap, tasks, signals, busy: Vec::new() })
    }

    fn change(&mut self, picoseconds: u64, change: &Change) -> io::Result<()> {
        if Some(picoseconds) > self.picoseconds {
            self.picoseconds = Some(picoseconds);
            self.out.timestamp(picoseconds)?;
        }
        match change {
            Change::Value(signal, value) => match self.signals[*signal] {
                Some(code) => self.out.change_real(code, value.unwrap_or(f64::NAN)),
                None => Ok(()),
            },
            Change::Busy(busy) => self.set_context(busy, false),
            Change::Gap => self.set_context(&[], true),
        }
    }

    fn set_context(&mut self, busy: &[usize], is_gap: bool) -> io::Result<()> {
        // A write may have been lost, so no value is held through a gap.
        if is_gap || self.gap.level.is_none() {
            for &code in self.signals.iter().flatten() {
                self.out.change_real(code, f64::NAN)?;
            }
        }
        let changes_all = self.gap.level.is_none() || self.busy.is_empty() != busy.is_empty();
        self.gap.set(is_gap.into(), &mut self.out)?;
        let mut changed = std::mem::replace(&mut self.busy, busy.into());
        changed.extend(busy);
        if changes_all {
            changed = (0..self.tasks.len()).collect();
        }
        changed.sort_unstable();
        for task in changed {
            let level = if busy.is_empty() { Value::X } else { busy.contains(&task).into() };
            self.tasks[task].set(level, &mut self.out)?;
        }
        Ok(())
    }
}

/// A name has no spaces, and brackets would make it a vector.
fn unique_identifier(name: &str, taken: &mut HashSet<String>) -> String {
    let mut name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    while name.is_empty() || !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}
