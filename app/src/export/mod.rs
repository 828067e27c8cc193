//! Writes a trace, or a range of it, for other tools. Memory does not grow with the trace.

mod csv;
pub(crate) mod frontend;
mod ndjson;
mod perfetto;
mod vcd;

use std::io::{self, Write};

use anyhow::{Context, ensure};
use clap::ValueEnum;
use swoscope_capture::{Capture, Update};
use swoscope_decoder::{Event, Hz};

use crate::timeline::{Gap, Line, Origin, Run, Sample, SignalId, Sink, Span, TaskId};
use crate::trace::Trace;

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

/// A thing on the timeline.
#[derive(Clone, Debug)]
enum Item {
    Run(TaskId, Run),
    Busy(TaskId, Span),
    Gap(Gap),
    Value(SignalId, Sample),
    Line(Line),
}

/// What the latest update brought.
#[derive(Debug, Default)]
pub(crate) struct Fresh {
    wants_events: bool,
    wants_items: bool,
    events: Vec<Event>,
    items: Vec<Item>,
}

impl Fresh {
    fn push(&mut self, item: Item) {
        self.items.extend(self.wants_items.then_some(item));
    }
}

impl Sink for Fresh {
    fn sample(&mut self, signal: SignalId, origin: Origin, sample: &Sample) {
        if matches!(origin, Origin::Watch(_) | Origin::Counter(_)) && sample.value.is_some() {
            self.push(Item::Value(signal, *sample));
        }
    }
    fn wants_lines(&self) -> bool {
        self.wants_items
    }
    fn line(&mut self, line: &Line) {
        self.push(Item::Line(line.clone()));
    }
    fn events(&mut self, events: &[Event]) {
        self.events.extend(events.iter().filter(|_| self.wants_events));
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
            | Self::Line(Line { at, .. }) => range.contains(at).then_some(self),
        }
    }
}

/// One format's part.
trait Writer {
    /// Whether it is given the events in order, instead of the items as they become known.
    fn takes_events(&self) -> bool {
        false
    }

    fn events(&mut self, _: &Trace<Fresh>, _: &[Event], _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
    fn item(&mut self, _: &Trace<Fresh>, _: &Item, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
    fn end(&mut self, _: &Trace<Fresh>, _: Span, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

type Create<'a> = Box<dyn FnOnce() -> anyhow::Result<Box<dyn Write>> + 'a>;

pub(crate) struct Export<'a> {
    range: Span,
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

    /// Writes all of `capture` to `target`. `observe` sees each update first, and may set the range.
    pub(crate) fn run(
        mut self,
        capture: Capture,
        target: &str,
        mut observe: impl FnMut(&Trace<Fresh>, &Update, &mut Span) -> anyhow::Result<()>,
    ) -> anyhow::Result<Trace<Fresh>> {
        let mut trace = Trace::default();
        // What `create` refuses has its own words.
        let explain =
            |error: anyhow::Error| match error.chain().count() == 1 && error.is::<io::Error>() {
                true => error.context(format!("cannot write {target}")),
                false => error,
            };
        for update in capture {
            observe(&trace, &update, &mut self.range)?;
            let (written, applied) = feed(&mut trace, update, std::slice::from_mut(&mut self));
            applied?;
            written.into_iter().try_for_each(|result| result.map_err(explain))?;
        }
        ensure!(trace.is_finished, "reading stopped before the end of the trace");
        Ok(trace)
    }

    fn with(writer: Box<dyn Writer>, create: Create<'a>) -> Self {
        Self { range: Span::ALL, writer, create: Some(create), out: Box::new(io::sink()) }
    }

    fn write(&mut self, trace: &Trace<Fresh>, fresh: &Fresh, is_whole: bool) -> anyhow::Result<()> {
        let range = self.range;
        let is_in_range = |event: &&Event| match event.kind {
            swoscope_decoder::EventKind::Gap(gap) => {
                event.earliest() < range.end && gap.end() >= range.start
            }
            _ => range.contains(event.cycles),
        };
        let events: Vec<_> = fresh.events.iter().filter(is_in_range).copied().collect();
        let items: Vec<_> =
            fresh.items.iter().filter_map(|item| item.clone().within(range)).collect();
        if events.is_empty() && items.is_empty() && !is_whole {
            return Ok(());
        }
        if let Some(create) = self.create.take() {
            self.out = create()?;
        }
        let out = &mut self.out;
        self.writer.events(trace, &events, out)?;
        items.iter().try_for_each(|item| self.writer.item(trace, item, out))?;
        if is_whole {
            self.writer.end(trace, trace.nesting.extent().within(range), out)?;
        }
        Ok(out.flush()?)
    }
}

/// Applies an update to `trace`, and passes on what it brought. Returns what came of each export,
/// and then of the update itself.
pub(crate) fn feed(
    trace: &mut Trace<Fresh>,
    update: Update,
    exports: &mut [Export<'_>],
) -> (Vec<anyhow::Result<()>>, Result<(), swoscope_capture::Error>) {
    let fresh = trace.sink_mut();
    fresh.wants_events = exports.iter().any(|export| export.writer.takes_events());
    fresh.wants_items = exports.iter().any(|export| !export.writer.takes_events());
    let applied = trace.apply(update);
    let is_whole = trace.is_finished && (applied.is_ok() || trace.nesting.events > 0);
    let fresh = std::mem::take(trace.sink_mut());
    (exports.iter_mut().map(|export| export.write(trace, &fresh, is_whole)).collect(), applied)
}

/// The clock, if times can be given in seconds.
fn clock(trace: &Trace<Fresh>) -> Option<Hz> {
    trace.setup.clock.filter(|_| trace.nesting.is_timed())
}

/// Cycles as units of which a second has `per_second`. Without a clock, a cycle counts as 1 ns.
fn in_units(trace: &Trace<Fresh>, cycles: swoscope_decoder::Cycles, per_second: u64) -> u64 {
    let hz = u128::from(clock(trace).map_or(1_000_000_000, |clock| clock.0));
    ((u128::from(cycles.0) * u128::from(per_second) + hz / 2) / hz).try_into().unwrap_or(u64::MAX)
}

/// What a reader of the export has to know.
fn caveats(trace: &Trace<Fresh>) -> impl Iterator<Item = &'static str> {
    let unit = match (trace.nesting.is_timed(), clock(trace)) {
        (false, _) => Some("no timestamps: 1 ns is one event"),
        (true, None) => Some("no clock: 1 ns is one cycle"),
        _ => None,
    };
    trace.setup.simulated.then_some("simulated").into_iter().chain(unit)
}

fn certainty(run: &Run) -> &'static str {
    match run.certainty() {
        crate::timeline::Certainty::Measured => "measured",
        crate::timeline::Certainty::Bounded => "bounded",
        crate::timeline::Certainty::Unknown => "unmeasured",
    }
}
