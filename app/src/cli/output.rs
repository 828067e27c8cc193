//! Results go to standard output or a file; notes and progress go to standard error.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Context;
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

/// Not even `--force` lets a result take the place of its trace.
pub(super) fn refuse_the_trace(path: &Path, trace: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(
        !crate::text::is_same_file(path, trace),
        "{} is the trace being read. Choose another name",
        path.display()
    );
    Ok(())
}

pub(super) fn refuse_to_replace(path: &Path, force: bool) -> anyhow::Result<()> {
    // An empty file, a pipe or a device holds nothing that could be lost.
    let holds_data = path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > 0);
    anyhow::ensure!(
        force || !holds_data,
        "{} exists. Choose another name, or replace it with --force",
        path.display()
    );
    Ok(())
}

/// Opens `path`, or standard output without one.
pub(super) fn create(
    path: Option<&Path>,
    force: bool,
) -> anyhow::Result<BufWriter<Box<dyn Write>>> {
    let Some(path) = path.filter(|&path| path != Path::new("-")) else {
        return Ok(BufWriter::new(Box::new(io::stdout().lock())));
    };
    refuse_to_replace(path, force)?;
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
    check_range(&trace, span.unwrap_or(Span::ALL))?;
    Ok(trace)
}

pub(super) fn check_range<S>(trace: &Trace<S>, span: Span) -> anyhow::Result<()> {
    let (extent, scale) = (trace.nesting.extent(), trace.scale());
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
    Ok(())
}

/// Reads a whole trace, showing progress on a terminal. `observe` sees each update first.
pub(super) fn read_into<S: Sink>(
    trace: &mut Trace<S>,
    capture: Capture,
    mut observe: impl FnMut(&mut Trace<S>, &Update) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut progress = Progress::default();
    for update in capture {
        observe(trace, &update)?;
        trace.apply(update)?;
        progress.show(trace.progress);
    }
    anyhow::ensure!(trace.is_finished, "reading stopped before the end of the trace");
    Ok(())
}

/// A bar, for a file that is large enough to be worth one.
#[derive(Default)]
pub(super) struct Progress(Option<ProgressBar>);

impl Progress {
    pub(super) fn show(&mut self, progress: swoscope_capture::Progress) {
        const WORTH_A_BAR_BYTES: u64 = 64 << 20;
        if let Some(total) = progress.total_bytes.filter(|&total| total > WORTH_A_BAR_BYTES) {
            let style =
                || ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
            let new = || {
                ProgressBar::new(total).with_style(style().unwrap_or(ProgressStyle::default_bar()))
            };
            self.0.get_or_insert_with(new).set_position(progress.done_bytes);
        }
    }
}
