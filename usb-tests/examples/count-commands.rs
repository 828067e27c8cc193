//! Prints how many USB commands a capture sends, by kind. It runs in real time, so use an idle host:
//! `cargo run --manifest-path usb-tests/Cargo.toml --target-dir target --example count-commands`.

use std::thread;
use std::time::{Duration, Instant};

use swoscope_capture::stand_in::Nucleo;
use swoscope_capture::{Capture, Error, Live, ProbeOptions, Source, Update};
use swoscope_usb_tests::{Bench, CommandKind, Tally};

const BOARDS: [(Nucleo, &str); 3] =
    [(Nucleo::F411re, "V2-1, F411"), (Nucleo::U575zi, "V3, U575"), (Nucleo::H743zi, "V3, H743")];
/// Time for the search for RTT to end.
const SETTLING_TIME: Duration = Duration::from_secs(8);
const COUNTING_TIME: Duration = Duration::from_secs(5);

struct Measurement {
    to_connect: Tally,
    steady: Tally,
    steady_time: Duration,
}

fn measure(nucleo: Nucleo) -> Result<Measurement, Error> {
    let bench = Bench::new(nucleo);
    let mut capture = Capture::start(Live::new(Source::Probe(ProbeOptions::default())));
    let control = capture.control();
    for update in &mut capture {
        match update {
            Update::Setup(_) => break,
            Update::Finished(result) => result?,
            _ => {}
        }
    }
    let to_connect = bench.tally();
    let consumer = thread::spawn(move || capture.last());

    thread::sleep(SETTLING_TIME);
    let (before, start) = (bench.tally(), Instant::now());
    thread::sleep(COUNTING_TIME);
    let (steady, steady_time) = (bench.tally() - before, start.elapsed());

    control.stop();
    if let Ok(Some(Update::Finished(result))) = consumer.join() {
        result?;
    }
    Ok(Measurement { to_connect, steady, steady_time })
}

fn print_table(board: &str, measurement: &Measurement) {
    let Measurement { to_connect, steady, steady_time } = measurement;
    let row = |name: &str, count: &dyn Fn(&Tally) -> u32| {
        let per_second = f64::from(count(steady)) / steady_time.as_secs_f64();
        println!("{name:<16}{:>12}{per_second:>14.0}", count(to_connect));
    };
    println!("{board:<16}{:>12}{:>14}", "To connect", "Each second");
    for kind in CommandKind::ALL {
        row(&format!("{kind:?}"), &|tally| tally.of(kind));
    }
    row("All commands", &Tally::commands);
    row("SWO transfers", &|tally| tally.swo_reads);
    println!();
}

fn main() -> Result<(), Error> {
    for (nucleo, board) in BOARDS {
        print_table(board, &measure(nucleo)?);
    }
    Ok(())
}
