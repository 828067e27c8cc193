//! `swoscope record`.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use swoscope_capture::{
    Capture, Destination, Error, Live, ProbeOptions, SimulatedBoard, Source, Update, Watchpoint,
};

use super::{args, output};
use crate::analysis::Quality;
use crate::sources::{self, SERIAL_BAUD};
use crate::text::{counted, harmless, sentence};
use crate::trace::Trace;
use crate::units::{Time, size, stopwatch};
use crate::watch_spec;

/// The shell's code for a program that Ctrl-C killed.
const INTERRUPTED: i32 = 130;

pub(super) fn run(args: &args::Record) -> anyhow::Result<()> {
    let capture = Capture::start(plan(args)?);
    let control = capture.control();
    let stop =
        move || if control.is_stopped() { std::process::exit(INTERRUPTED) } else { control.stop() };
    ctrlc::set_handler(stop).context("cannot listen for Ctrl-C")?;

    let name = harmless(&args.output.to_string_lossy());
    let line = ProgressBar::no_length().with_style(ProgressStyle::with_template("{wide_msg}")?);
    let note = |text: String| line.suspend(|| output::note(&text));
    let (mut trace, mut diagnosis, mut result) = (Trace::<()>::default(), None, Ok(()));
    for update in capture {
        let is_first_setup = matches!(update, Update::Setup(_)) && trace.setup.source.is_none();
        result = result.and(trace.apply(update));
        if is_first_setup {
            let source = trace.setup.source.iter().map(|source| harmless(source));
            let source = source.chain(sources::facts(&trace.setup)).collect::<Vec<_>>().join(", ");
            note(format!("Recording to {name} from {source}. Ctrl-C ends it."));
        }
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
            totals(&trace),
            usage.unwrap_or_default()
        ));
    }
    line.finish_and_clear();

    let is_unwritten = matches!(result, Err(Error::Write { .. } | Error::Exists { .. }));
    if trace.setup.source.is_some() && !is_unwritten {
        output::note(&format!("Saved {name}: {}.", totals(&trace)));
        output::note_reasons(&Quality::of(&trace));
    }
    result.map_err(|error| match error {
        Error::Exists { name } => {
            anyhow!("{name} exists. Choose another name, or replace it with --force")
        }
        error => error.into(),
    })
}

fn totals(trace: &Trace<()>) -> String {
    let (events, gaps) =
        (counted(trace.nesting.events, "event"), counted(trace.statistics().gap_count(), "gap"));
    format!("{}, {events}, {gaps}", size(trace.counts.bytes))
}

fn plan(args: &args::Record) -> anyhow::Result<Live> {
    ensure!(args.output.as_os_str() != "-", "a recording needs a file. Name one with -o");
    let overrides = args.options.overrides_with_names()?;
    let source = if let Some(address) = &args.source.tcp {
        Source::Tcp(address.clone())
    } else if let Some(device) = &args.source.serial {
        Source::Serial(device.clone(), args.baud.unwrap_or(SERIAL_BAUD))
    } else {
        let mut options = ProbeOptions::default();
        options.selector = args.source.probe.clone().flatten();
        options.board = args.source.simulated.then(|| SimulatedBoard::new(args.seed));
        (options.chip, options.baud, options.reset) = (args.chip.clone(), args.baud, args.reset);
        let known = options.board.as_ref().map(SimulatedBoard::names).unwrap_or_default();
        let names =
            overrides.firmware.as_ref().map_or(known.clone(), |firmware| firmware.names(&known));
        let watches = args
            .watch
            .iter()
            .map(|text| watch_spec::parse(text, &names).map_err(anyhow::Error::msg));
        options.instruments.watches = watches.collect::<Result<_, _>>()?;
        // Refusing now leaves the file that --force would replace.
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
