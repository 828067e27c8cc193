//! The benchmarks of `docs/performance.md`. They read Linux's `/proc` for memory and CPU time.

mod process;
mod throughput;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Parser, ValueEnum};

use crate::busy_firmware::BusyFirmware;

const USUAL_EVENTS: u64 = 100_000_000;

/// Measures Swoscope's speed and memory, beside the itm crate.
#[derive(Parser)]
struct Args {
    /// The benchmarks to run [default: all]
    only: Vec<Benchmark>,
    /// Multiplies the size of every trace
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Benchmark {
    Decode,
    Report,
}

/// Runs the benchmarks that the command line names. `folder` keeps the traces that they make.
pub fn main(folder: &Path, program: &Path) -> anyhow::Result<()> {
    let args = Args::parse();
    let events = (USUAL_EVENTS as f64 * args.scale) as u64;
    let chosen = if args.only.is_empty() { Benchmark::value_variants() } else { &args.only };
    for benchmark in chosen {
        match benchmark {
            Benchmark::Decode => throughput::decode(events),
            Benchmark::Report => throughput::report(program, &trace_file(folder, events)?)?,
        }
    }
    Ok(())
}

/// A raw file of the synthetic firmware's trace, which is made once.
fn trace_file(folder: &Path, events: u64) -> anyhow::Result<PathBuf> {
    let path = folder.join(format!("synthetic-{events}.bin"));
    let write = || {
        let draft = path.with_extension("part");
        let (mut file, mut firmware) = (File::create(&draft)?, BusyFirmware::new(1));
        while firmware.events < events {
            file.write_all(firmware.bytes(100_000))?;
        }
        file.sync_all().and_then(|()| std::fs::rename(draft, &path))
    };
    if !path.exists() {
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(path)
}

fn median(mut values: Vec<f64>) -> f64 {
    percentile(&mut values, 50)
}

fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}
