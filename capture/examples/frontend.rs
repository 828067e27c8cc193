//! A frontend of its own: prints how often each handler started.
//!
//!     cargo run --example frontend              # the simulated board, for a second
//!     cargo run --example frontend -- TRACE     # any file that Swoscope opens

use std::collections::BTreeMap;
use std::time::Duration;

use swoscope_capture::{Capture, Input, Live, Overrides, Setup, SimulatedBoard, Source, Update};
use swoscope_decoder::{Action, EventKind};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let capture = match std::env::args_os().nth(1) {
        Some(path) => Capture::open(Input::File(path.into()), Overrides::default()),
        None => {
            let mut live = Live::new(Source::simulated(SimulatedBoard::new(1)));
            live.duration = Some(Duration::from_secs(1));
            Capture::start(live)
        }
    };
    let mut setup = Setup::default();
    let mut starts = BTreeMap::new();
    let mut gaps = 0;
    for update in capture {
        match update {
            Update::Setup(new) => setup = *new,
            Update::Batch(batch) => {
                for event in batch.events {
                    match event.kind {
                        EventKind::Exception { number, action: Action::Enter } => {
                            *starts.entry(number).or_insert(0u64) += 1;
                        }
                        EventKind::Gap(_) => gaps += 1,
                        _ => {}
                    }
                }
            }
            Update::Finished(result) => result?,
            _ => {}
        }
    }
    for (number, count) in starts {
        println!("{count:>8}  {number}");
    }
    let simulated = if setup.simulated { " The trace is simulated." } else { "" };
    println!("Gaps, which may hide more: {gaps}.{simulated}");
    Ok(())
}
