//! Reads a trace to its end, for a verb.

use indicatif::{ProgressBar, ProgressStyle};
use swoscope_capture::{Capture, Update};

use super::args::{RangeArgs, TraceArgs};
use crate::timeline::{Sink, Span};
use crate::trace::Trace;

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
