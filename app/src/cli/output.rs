//! Results go to standard output or a file; notes and progress go to standard error.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use swoscope_capture::{Capture, Update};

use super::args::{RangeArgs, TraceArgs};
use crate::analysis::Quality;
use crate::text::harmless;
use crate::timeline::{Sink, Span};
use crate::trace::Trace;

/// Unlike `eprintln!`, this does not panic when nobody is listening.
pub(super) fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub(super) fn note_reasons(quality: &Quality) {
    for reason in &quality.reasons {
        let advice = reason.advice.unwrap_or_default();
        note(format!("note: {} {advice}", harmless(&reason.text)).trim_end());
    }
}

pub(super) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let is_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    error.chain().filter_map(|cause| cause.downcast_ref()).any(is_pipe)
}

pub(super) fn print(text: &str) -> anyhow::Result<()> {
    io::stdout().lock().write_all(text.as_bytes()).context("cannot write to standard output")
}

pub(super) fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Opens `path`, or standard output without one.
pub(super) fn create(
    path: Option<&Path>,
    force: bool,
) -> anyhow::Result<BufWriter<Box<dyn Write>>> {
    let Some(path) = path.filter(|&path| path != Path::new("-")) else {
        return Ok(BufWriter::new(Box::new(io::stdout().lock())));
    };
    // An empty file, a pipe or a device holds nothing that could be lost.
    let holds_data = path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > 0);
    if holds_data && !force {
        return Err(anyhow!(
            "{} exists. Choose another name, or replace it with --force",
            path.display()
        ));
    }
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(BufWriter::new(Box::new(file)))
}

/// Reads a whole trace, with statistics for the range that was asked for.
pub(super) fn read<S: Sink + Default>(
    args: &TraceArgs,
    range: &RangeArgs,
) -> anyhow::Result<Trace<S>> {
    let (mut trace, mut span) = (Trace::default(), None);
    read_into(&mut trace, args.open()?, |trace, update| {
        if let (Update::Setup(setup), None) = (update, span) {
            trace.restrict(*span.insert(range.span(setup.clock)?));
        }
        Ok(())
    })?;
    let (span, extent, scale) = (span.unwrap_or(Span::ALL), trace.nesting.extent(), trace.scale());
    if span != Span::ALL {
        anyhow::ensure!(
            trace.nesting.is_timed(),
            "the trace has no timestamps, so --from and --to cannot apply"
        );
        let [start, end] = [extent.start, extent.end].map(|time| scale.instant(time));
        anyhow::ensure!(
            span.within(extent).len().0 > 0,
            "the range is outside the trace, which runs from {start} to {end}"
        );
    }
    Ok(trace)
}

/// Reads a whole trace, showing progress on a terminal. `observe` sees each update first.
pub(super) fn read_into<S: Sink>(
    trace: &mut Trace<S>,
    capture: Capture,
    mut observe: impl FnMut(&mut Trace<S>, &Update) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    const WORTH_A_BAR_BYTES: u64 = 64 << 20;
    let mut bar = None;
    for update in capture {
        observe(trace, &update)?;
        trace.apply(update)?;
        if let Some(total) = trace.progress.total_bytes.filter(|&total| total > WORTH_A_BAR_BYTES) {
            let style =
                || ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
            let new = || {
                ProgressBar::new(total).with_style(style().unwrap_or(ProgressStyle::default_bar()))
            };
            bar.get_or_insert_with(new).set_position(trace.progress.done_bytes);
        }
    }
    anyhow::ensure!(trace.is_finished, "reading stopped before the end of the trace");
    Ok(())
}
