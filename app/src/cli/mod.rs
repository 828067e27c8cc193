//! The command line. Its verbs, flags, JSON keys and exit codes are a public contract.

mod args;
#[cfg(feature = "gui")]
mod cargo;
mod export;
mod inspect;
mod listings;
mod ndjson;
mod output;
mod record;
mod report;
mod table;

use std::process::ExitCode;

use clap::Parser;

use self::args::{Args, Verb};
use crate::text::harmless;

/// Bad usage, or an input or device that cannot be used.
const UNUSABLE: u8 = 2;

pub fn main() -> ExitCode {
    exit_code(run(Args::parse()))
}

#[cfg(feature = "gui")]
pub fn cargo_main() -> ExitCode {
    exit_code(cargo::run(cargo::Cargo::parse()))
}

fn exit_code(result: anyhow::Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen all that it wants, as with `| head`.
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(&format!("error: {}", harmless(&format!("{error:#}"))));
            ExitCode::from(UNUSABLE)
        }
    }
}

fn run(args: Args) -> anyhow::Result<()> {
    match args.verb {
        Some(Verb::Report(args)) => report::run(&args),
        Some(Verb::Export(args)) => export::run(&args),
        Some(Verb::Inspect(args)) => inspect::run(&args),
        Some(Verb::Record(args)) => record::run(&args),
        Some(Verb::Probes(args)) => listings::probes(&args),
        Some(Verb::List(args)) => listings::recordings(&args),
        None => window(args.window),
    }
}

#[cfg(feature = "gui")]
fn window(args: args::Window) -> anyhow::Result<()> {
    use crate::ui::{Launch, Origin};
    let demo = args.demo.then(|| Origin::Live(crate::sources::demo()));
    let origin = args.trace.as_deref().map(args::input).map(Origin::Saved).or(demo);
    crate::ui::run(Launch {
        origin,
        overrides: args.options.overrides(),
        files: args.options.names.files(),
    })
}

#[cfg(not(feature = "gui"))]
fn window(_: args::Window) -> anyhow::Result<()> {
    anyhow::bail!("this build has no window. Use `swoscope report TRACE`, or see `swoscope --help`")
}
