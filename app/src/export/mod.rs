//! Writes a trace, or a range of it, for other tools. Memory does not grow with the trace.
//!
//! It knows nothing of probes, sessions or egui.

mod csv;
pub(crate) mod frontend;
mod ndjson;
mod perfetto;
mod vcd;

use std::io::{self, Write};

use anyhow::Context;
use clap::ValueEnum;
use swoscope_capture::Setup;
use swoscope_decoder::{Event, Hz};

use crate::ingest::Sink;
use crate::model::{Gap, LogLine, Run, Sample, SignalId, SignalOrigin, Span, TaskId, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// One JSON event a line
    Ndjson,
    /// Runs, gaps, values and log lines, for a spreadsheet
    Csv,
    /// Tracks, counters and gaps, for the Perfetto UI
    Perfetto,
    /// Who had the core, and values, for a waveform viewer
    Vcd,
    /// The bytes as they came from the SWO pin
    Raw,
}

impl Format {
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Ndjson => "ndjson",
            Self::Csv => "csv",
            Self::Perfetto => "pftrace",
            Self::Vcd => "vcd",
            Self::Raw => "bin",
        }
    }
}

/// What an export may know of its trace.
#[derive(Clone, Copy)]
pub(crate) struct ExportedTrace<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) timeline: &'a Timeline,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    /// The face that names the output has its own words for why it cannot be made.
    #[error(transparent)]
    Create(anyhow::Error),
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// A thing on the timeline.
#[derive(Clone, Debug)]
enum Item {
    Run(TaskId, Run),
    Busy(TaskId, Span),
    Gap(Gap),
    Value(SignalId, Sample),
    Line(LogLine),
}

/// What the latest update brought.
#[derive(Debug, Default)]
pub(crate) struct NewItems {
    wants_events: bool,
    wants_items: bool,
    events: Vec<Event>,
    items: Vec<Item>,
}

impl NewItems {
    /// It collects only what one of `exports` writes.
    pub(crate) fn for_exports(exports: &[Export<'_>]) -> Self {
        Self {
            wants_events: exports.iter().any(|export| export.writer.takes_events()),
            wants_items: exports.iter().any(|export| !export.writer.takes_events()),
            ..Self::default()
        }
    }

    fn push(&mut self, item: Item) {
        if self.wants_items {
            self.items.push(item);
        }
    }
}

impl Sink for NewItems {
    fn sample(&mut self, signal: SignalId, origin: SignalOrigin, sample: &Sample) {
        if matches!(origin, SignalOrigin::Watch(_) | SignalOrigin::Counter(_))
            && sample.value.is_some()
        {
            self.push(Item::Value(signal, *sample));
        }
    }
    fn wants_lines(&self) -> bool {
        self.wants_items
    }
    fn line(&mut self, line: &LogLine) {
        self.push(Item::Line(line.clone()));
    }
    fn events(&mut self, events: &[Event]) {
        if self.wants_events {
            self.events.extend(events);
        }
    }
    fn run(&mut self, task: TaskId, run: &Run) {
        self.push(Item::Run(task, *run));
    }
    fn busy(&mut self, task: TaskId, span: Span) {
        self.push(Item::Busy(task, span));
    }
    fn gap(&mut self, gap: &Gap) {
        self.push(Item::Gap(*gap));
    }
}

impl Item {
    /// A run belongs to the range that it starts in, as in the statistics. Stretches are cut to it.
    fn within(self, range: Span) -> Option<Self> {
        let cut = |span: Span| {
            Some(span.within(range)).filter(|part| part.len().0 > 0 || range.contains(span.start))
        };
        match self {
            Self::Busy(task, span) => Some(Self::Busy(task, cut(span)?)),
            Self::Gap(gap) => Some(Self::Gap(Gap { span: cut(gap.span)?, ..gap })),
            Self::Run(_, Run { span: Span { start: at, .. }, .. })
            | Self::Value(_, Sample { at, .. })
            | Self::Line(LogLine { at, .. }) => range.contains(at).then_some(self),
        }
    }
}

/// One format's part.
trait Writer {
    /// Whether it is given the events in order, instead of the items as they become known.
    fn takes_events(&self) -> bool {
        false
    }

    fn events(&mut self, _: ExportedTrace<'_>, _: &[Event], _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
    fn item(&mut self, _: ExportedTrace<'_>, _: &Item, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
    fn end(&mut self, _: ExportedTrace<'_>, _: Span, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

type Create<'a> = Box<dyn FnOnce() -> anyhow::Result<Box<dyn Write>> + 'a>;

pub(crate) struct Export<'a> {
    pub(crate) range: Span,
    writer: Box<dyn Writer>,
    /// Nothing is created until the input has proved to be a trace.
    create: Option<Create<'a>>,
    out: Box<dyn Write>,
}

impl<'a> Export<'a> {
    /// `None` for raw bytes, which are copied and not decoded.
    pub(crate) fn new<W: Write + 'static>(
        format: Format,
        create: impl FnOnce() -> anyhow::Result<W> + 'a,
    ) -> anyhow::Result<Option<Self>> {
        let writer: Box<dyn Writer> = match format {
            Format::Raw => return Ok(None),
            Format::Ndjson => Box::new(ndjson::Ndjson),
            Format::Csv => Box::<csv::Csv>::default(),
            Format::Perfetto => Box::<perfetto::Perfetto>::default(),
            Format::Vcd => Box::new(vcd::Vcd::new().context("cannot make a temporary file")?),
        };
        Ok(Some(Self::with(writer, Box::new(|| Ok(Box::new(create()?))))))
    }

    fn with(writer: Box<dyn Writer>, create: Create<'a>) -> Self {
        Self { range: Span::ALL, writer, create: Some(create), out: Box::new(io::sink()) }
    }

    pub(crate) fn write(
        &mut self,
        trace: ExportedTrace<'_>,
        new: &NewItems,
        is_end: bool,
    ) -> Result<(), WriteError> {
        let range = self.range;
        let is_in_range = |event: &&Event| match event.kind {
            swoscope_decoder::EventKind::Gap(gap) => {
                event.earliest() < range.end && gap.end() >= range.start
            }
            _ => range.contains(event.cycles),
        };
        let events: Vec<_> = new.events.iter().filter(is_in_range).copied().collect();
        let items: Vec<_> =
            new.items.iter().filter_map(|item| item.clone().within(range)).collect();
        if events.is_empty() && items.is_empty() && !is_end {
            return Ok(());
        }
        if let Some(create) = self.create.take() {
            self.out = create().map_err(WriteError::Create)?;
        }
        let out = &mut self.out;
        self.writer.events(trace, &events, out)?;
        items.iter().try_for_each(|item| self.writer.item(trace, item, out))?;
        if is_end {
            self.writer.end(trace, trace.timeline.extent.within(range), out)?;
        }
        Ok(out.flush()?)
    }
}

/// The clock, if times can be given in seconds.
fn clock(trace: ExportedTrace<'_>) -> Option<Hz> {
    trace.setup.clock.filter(|_| trace.timeline.is_timed)
}

/// Cycles as units of which a second has `per_second`. Without a clock, a cycle counts as 1 ns.
fn in_units(trace: ExportedTrace<'_>, cycles: swoscope_decoder::Cycles, per_second: u64) -> u64 {
    let hz = u128::from(clock(trace).map_or(1_000_000_000, |clock| clock.0));
    ((u128::from(cycles.0) * u128::from(per_second) + hz / 2) / hz).try_into().unwrap_or(u64::MAX)
}

/// What a reader of the export has to know.
fn caveats(trace: ExportedTrace<'_>) -> impl Iterator<Item = &'static str> {
    let unit = match (trace.timeline.is_timed, clock(trace)) {
        (false, _) => Some("no timestamps: 1 ns is one event"),
        (true, None) => Some("no clock: 1 ns is one cycle"),
        _ => None,
    };
    trace.setup.simulated.then_some("simulated").into_iter().chain(unit)
}

fn certainty(run: &Run) -> &'static str {
    match run.certainty() {
        crate::model::Certainty::Measured => "measured",
        crate::model::Certainty::Bounded => "bounded",
        crate::model::Certainty::Unknown => "unmeasured",
    }
}
