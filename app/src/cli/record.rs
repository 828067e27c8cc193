//! `swoscope record`.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use swoscope_capture::{
    Destination, Error, Live, ProbeOptions, Rolling, SimulatedBoard, Source, Watchpoint,
};

use swoscope_decoder::firmware::Program;

use super::{args, check, output};

use crate::analysis::triggers::Condition;
use crate::base::text::{counted, escape_controls, sentence};
use crate::base::units::{self, Time, stopwatch};
use crate::export::{Export, Format, NewItems, WriteError, frontend};
use crate::session::Session;
use crate::session::Trace;
use crate::session::sources::SERIAL_BAUD;
use crate::session::traced_function::{self, BANDWIDTH_WARNING};
use crate::session::watch_spec::{self, WatchError};

/// The shell's code for a program that Ctrl-C killed.
const INTERRUPTED: i32 = 130;
const MAX_TOLD_HITS: usize = 20;
/// By then the tasks that a trigger names have usually run.
const SETTLING: Duration = Duration::from_secs(2);

pub(super) fn run(args: &args::Record) -> anyhow::Result<()> {
    let keeping = args.keeping.keeping();
    let (live, mut exports) = (plan(args)?, Vec::new());
    for name in &args.frontend {
        exports.push(frontend::start(name)?);
    }
    if args.ndjson {
        exports.extend(Export::new(Format::Ndjson, || output::create(None, false))?);
    }
    let mut session = Session::start(live, NewItems::for_exports(&exports));
    session.trace_mut().keep(keeping);
    let control = session.control();
    let stop =
        move || if control.is_stopped() { std::process::exit(INTERRUPTED) } else { control.stop() };
    ctrlc::set_handler(stop).context("cannot listen for Ctrl-C")?;

    let name = escape_controls(&args.output.to_string_lossy());
    let line = ProgressBar::no_length().with_style(ProgressStyle::with_template("{wide_msg}")?);
    let note = |text: String| line.suspend(|| output::note(&text));
    let (mut diagnosis, mut result, mut told) = (None, Ok(()), Told::default());
    let mut has_announced = false;
    while let Some(applied) = session.advance() {
        let written = session.write_new_items(&mut exports);
        let trace = session.trace();
        result = result.and(applied);
        for (index, written) in written.into_iter().enumerate().rev() {
            let Err(error) = written else { continue };
            exports.remove(index);
            // As with `| head`, a reader that has seen enough ends the capture.
            let is_closed = matches!(&error, WriteError::Write(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe);
            if is_closed && exports.is_empty() {
                session.control().stop();
            } else {
                note(format!(
                    "warning: A live output has ended, and the recording goes on: {}",
                    escape_controls(&error.to_string())
                ));
            }
        }
        if trace.setup.source.is_some() && !has_announced {
            has_announced = true;
            let source = trace.setup.source.iter().map(|source| escape_controls(source));
            let source = source.chain(trace.source_facts()).collect::<Vec<_>>().join(", ");
            note(format!("Recording to {name} from {source}. Ctrl-C ends it."));
        }

        told.news(trace).into_iter().for_each(note);
        let Some(link) = &trace.link else { continue };
        if link.diagnosis != diagnosis {
            diagnosis.clone_from(&link.diagnosis);
            diagnosis
                .iter()
                .for_each(|found| note(format!("warning: {}", sentence(&found.to_string()))));
        }
        let usage = link.usage.map(|usage| format!(", link {:.0}% used", usage * 100.0));
        line.set_message(format!(
            "{}  {}{}",
            stopwatch(link.elapsed),
            totals(trace),
            usage.unwrap_or_default()
        ));
    }
    line.finish_and_clear();
    let trace = session.trace();

    let is_unwritten = matches!(result, Err(Error::Write { .. } | Error::Exists { .. }));
    if trace.setup.source.is_some() && !is_unwritten {
        let size = args.output.metadata().map_or(0, |file| file.len());
        output::note(&match keeping.rolling == Rolling::default() {
            true => format!("Saved {name} ({}): {}.", units::size(size), totals(trace)),
            false => format!(
                "Captured {}. {name} ({}) keeps the latest of it.",
                totals(trace),
                units::size(size)
            ),
        });
        if trace.triggers().is_armed() && trace.triggers().count == 0 {
            output::note("No trigger fired.");
        }
        output::note_reasons(&trace.quality_of_events());
    }
    result.map_err(|error| match error {
        Error::Exists { name } => {
            anyhow!("{name} exists. Choose another name, or replace it with --force")
        }
        error => error.into(),
    })
}

fn totals(trace: &Trace<NewItems>) -> String {
    let (events, gaps) =
        (counted(trace.timeline().events, "event"), counted(trace.statistics().gap_count(), "gap"));
    let hits = Some(trace.triggers().count).filter(|&count| count > 0);
    let hits = hits.map(|count| format!(", {}", counted(count, "trigger"))).unwrap_or_default();
    let windows = Some(trace.windows.count()).filter(|&count| count > 0);
    let windows =
        windows.map(|count| format!(", {}", counted(count, "ETM window"))).unwrap_or_default();
    format!("{} of trace, {events}, {gaps}{windows}{hits}", units::size(trace.counts.bytes))
}

/// What the user has been told of the triggers.
#[derive(Default)]
struct Told {
    hits: usize,
    problems: bool,
}

impl Told {
    fn news(&mut self, trace: &Trace<NewItems>) -> Vec<String> {
        let (triggers, scale, mut news) = (trace.triggers(), trace.scale(), Vec::new());
        for hit in triggers.hits.iter().take(MAX_TOLD_HITS).skip(self.hits) {
            news.push(format!(
                "Trigger at {}: {}",
                scale.instant(hit.at),
                hit.text(trace.tasks(), scale)
            ));
            self.hits += 1;
        }
        if !self.problems && (trace.host_time.end >= SETTLING || trace.is_finished()) {
            news.extend(triggers.problems().map(|problem| format!("warning: So far, {problem}")));
            self.problems = true;
        }
        news
    }
}

/// The conditions that the flags and the budget file give.
fn conditions(args: &args::Record) -> anyhow::Result<Vec<Condition>> {
    let mut conditions = args.options.trigger.clone();
    if let Some(path) = &args.keeping.budgets {
        conditions.extend(Condition::of_budgets(&check::read_budgets(path)?));
        ensure!(
            conditions.len() > args.options.trigger.len(),
            "no budget in {} is on single runs, so none can trigger. Add one such as max_execution",
            path.display()
        );
    }
    ensure!(
        args.keeping.keeping().stop_after.is_none() || !conditions.is_empty(),
        "there is no trigger to stop at. Give one with --trigger or --budgets"
    );
    Ok(conditions)
}

fn plan(args: &args::Record) -> anyhow::Result<Live> {
    ensure!(args.output.as_os_str() != "-", "a recording needs a file. Name one with -o");
    let (mut overrides, conditions) = (args.options.overrides_with_names()?, conditions(args)?);
    overrides.triggers = Some(conditions.iter().map(Condition::to_string).collect());
    let source = if let Some(address) = &args.source.tcp {
        Source::Tcp(address.clone())
    } else if let Some(device) = &args.source.serial {
        Source::Serial(device.clone(), args.options.baud.unwrap_or(SERIAL_BAUD))
    } else {
        let mut options = ProbeOptions::default();
        options.selector = args.source.probe.clone().flatten();
        options.board = args.source.simulated.then(|| SimulatedBoard::new(args.seed));
        (options.chip, options.baud, options.reset) =
            (args.chip.clone(), args.options.baud, args.reset);
        let known = options.board.as_ref().map(SimulatedBoard::names).unwrap_or_default();
        let names =
            overrides.firmware.as_ref().map_or(known.clone(), |firmware| firmware.names(&known));
        let watches = args.watch.iter().map(|text| {
            watch_spec::parse(text, &names).map_err(|error| match error {
                WatchError::NoVariables(name) => anyhow!(
                    "{name:?} needs --elf to be found. Or give an address, like 0x20000010:i16"
                ),
                other => other.into(),
            })
        });
        options.instruments.watches = watches.collect::<Result<_, _>>()?;
        options.rtt = args.rtt;
        let elf = overrides.firmware.as_ref().and_then(|firmware| firmware.elf.as_ref());
        if let Some((name, elf)) = args.etm.as_ref().zip(elf) {
            let function = traced_function::named(&Program::of(elf), &names, name);
            options.function = Some(function?);
            output::note(&format!("warning: {BANDWIDTH_WARNING}"));
        }
        if !args.rtt {
            watch_spec::add_for(&conditions, &names, &mut options.instruments.watches);
        }
        // These need no probe to be refused.
        options.instruments.watches.iter().try_for_each(Watchpoint::check)?;
        options.instruments.sample_interval = args.sample.map(swoscope_decoder::Cycles);
        Source::Probe(options)
    };
    let mut destination = Destination::new(args.output.clone());
    destination.replace = args.force;
    let mut live = Live::new(source);
    (live.overrides, live.destination) = (overrides, Some(destination));
    live.duration = match (args.duration, live.overrides.clock) {
        (None, _) => None,
        (Some(Time::Wall(time)), _) => Some(time),
        (Some(Time::Cycles(cycles)), Some(clock)) => {
            Duration::try_from_secs_f64(cycles.0 as f64 / clock.0 as f64).ok()
        }
        (Some(Time::Cycles(_)), None) => {
            anyhow::bail!("a --duration in cycles needs --clock. Give that, or a time such as 10s")
        }
    };
    Ok(live)
}
