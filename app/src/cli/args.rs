//! The verbs and their flags.

use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand, ValueEnum};
use swoscope_capture::{Capture, Input, Overrides};
use swoscope_decoder::{Cycles, Hz, Prescaler, StreamId};

use crate::units::parse_clock;

/// Shows what a Cortex-M really did, from its SWO trace.
///
/// With no command, it opens the window.
#[derive(Debug, Parser)]
#[command(name = "swoscope", version, args_conflicts_with_subcommands = true)]
pub(super) struct Args {
    #[command(subcommand)]
    pub(super) verb: Option<Verb>,
    #[command(flatten)]
    pub(super) window: Window,
}

#[derive(Debug, clap::Args)]
pub(super) struct Window {
    /// A trace to open; - is standard input
    pub(super) trace: Option<PathBuf>,
    #[command(flatten)]
    pub(super) options: TraceOptions,
}

#[derive(Debug, Subcommand)]
pub(super) enum Verb {
    /// Print each task's timing, and how far it can be trusted
    Report(Report),
    /// Write a trace's events in another format
    Export(Export),
}

#[derive(Debug, clap::Args)]
pub(super) struct Report {
    #[command(flatten)]
    pub(super) trace: TraceArgs,
    /// Print JSON instead of tables
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Debug, clap::Args)]
pub(super) struct Export {
    #[command(flatten)]
    pub(super) trace: TraceArgs,
    #[arg(long, value_enum, ignore_case = true)]
    pub(super) format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Replace the output file if it exists
    #[arg(long)]
    pub(super) force: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// One JSON event a line
    Ndjson,
}

#[derive(Debug, clap::Args)]
pub(super) struct TraceArgs {
    /// The trace, recognised by its content; - is standard input
    pub(super) trace: PathBuf,
    #[command(flatten)]
    pub(super) options: TraceOptions,
}

impl TraceArgs {
    pub(super) fn open(&self) -> Capture {
        Capture::open(input(&self.trace), self.options.overrides())
    }
}

pub(super) fn input(path: &Path) -> Input {
    if path == Path::new("-") { Input::Stdin } else { Input::File(path.into()) }
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "How the trace was made")]
pub(super) struct TraceOptions {
    /// The core clock, such as 84MHz. Without one, times are in cycles
    #[arg(long, value_parser = parse_clock)]
    clock: Option<Hz>,
    /// The formatter stream to read [default: the lowest ITM stream]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..0x70))]
    stream: Option<u8>,
    /// The timestamp prescaler: 1, 4, 16 or 64
    #[arg(long, value_name = "N", value_parser = parse_prescaler)]
    prescaler: Option<Prescaler>,
    /// The cycles between sync packets, such as 16777216. Finds bytes that a probe dropped
    #[arg(long, value_name = "CYCLES", value_parser = parse_sync_period)]
    sync_period: Option<Cycles>,
}

impl TraceOptions {
    pub(super) fn overrides(&self) -> Overrides {
        let mut overrides = Overrides::default();
        overrides.clock = self.clock;
        overrides.stream = self.stream.map(StreamId);
        overrides.prescaler = self.prescaler;
        overrides.sync_period = self.sync_period;
        overrides
    }
}

fn parse_prescaler(text: &str) -> Result<Prescaler, &'static str> {
    text.trim()
        .parse()
        .ok()
        .and_then(Prescaler::from_divisor)
        .ok_or("the ITM divides by 1, 4, 16 or 64")
}

fn parse_sync_period(text: &str) -> Result<Cycles, &'static str> {
    let cycles = text.trim().trim_end_matches("cy").replace('_', "").parse().ok();
    cycles
        .filter(|&cycles| cycles > 0)
        .map(Cycles)
        .ok_or("give a number of cycles, such as 16777216")
}
