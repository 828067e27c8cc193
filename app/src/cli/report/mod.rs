//! `swoscope report`.

mod faults;
mod json;
mod text;

pub(super) use self::json::TaskReport;
use super::{args, output, reading};
use crate::ingest::Sink;
use crate::model::Gap;

/// A saturated link makes millions of gaps, and memory has to stay bounded.
const MAX_LISTED_GAPS: usize = 100_000;

#[derive(Default)]
struct FirstGaps(Vec<Gap>);

impl Sink for FirstGaps {
    fn gap(&mut self, gap: &Gap) {
        if self.0.len() < MAX_LISTED_GAPS {
            self.0.push(*gap);
        }
    }
}

pub(super) fn run(args: &args::Report) -> anyhow::Result<()> {
    let trace = reading::read::<FirstGaps>(args.trace.open()?, args.range.range())?;
    let quality = trace.quality();
    if args.json {
        output::note_reasons(&quality);
        output::print_json(&json::report(&trace, &quality))
    } else {
        output::print(&text::report(&args::input(&args.trace.trace).name(), &trace, &quality))
    }
}
