//! Real kernels and executors. Their stores and exceptions in QEMU are made again behind the
//! simulated probe, which the product then sets up, reads and decodes as it would a board.

mod executors;
mod freertos;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use swoscope_capture::script::{Deed, Script};
use swoscope_capture::{
    Baud, Capture, Destination, Live, Plan, ProbeOptions, SimulatedBoard, Source, Update,
};
use swoscope_decoder::firmware::{Elf, Firmware, RticApp};

use super::*;

const TICK_CYCLES: u64 = 96_000;
const ENTRY_CYCLES: u64 = 12;
const RETURN_CYCLES: u64 = 10;

fn recipe() -> PathBuf {
    std::env::var("SWOSCOPE_FREERTOS_RECIPE").unwrap().into()
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The log of the recipe's plugin has `W count pc address size value` for a store, and `@ count`
/// after the lines of an exception. An instruction takes 1.3 cycles.
fn script(log: &str, first_cycle: u64) -> Script {
    let hex = |text| u32::from_str_radix(text, 16).unwrap();
    let mut script = Script::new();
    let mut undated = Vec::new();
    let mut active = Vec::new();
    // QEMU counts no instruction in sleep, so each tick is put in its place.
    let [mut base_cycle, mut base_count, mut ticks] = [first_cycle, 0, 0];
    for line in log.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [.., "acknowledge", "IRQ:", number, _, _, _, _] => {
                undated.push(Deed::Enter(number.parse().unwrap()));
            }
            [.., "complete", "IRQ", number, _, _] => {
                undated.push(Deed::Exit(number.parse().unwrap()))
            }
            ["@", count] if !undated.is_empty() => {
                let count = count.parse().unwrap();
                base_cycle += (count - std::mem::replace(&mut base_count, count)) * 13 / 10;
                if let Some(&Deed::Exit(_)) = undated.last() {
                    undated.push(Deed::Return(0));
                }
                for mut deed in undated.drain(..) {
                    match &mut deed {
                        Deed::Enter(number) => {
                            ticks += u64::from(*number == 15);
                            base_cycle =
                                (base_cycle + ENTRY_CYCLES).max(first_cycle + ticks * TICK_CYCLES);
                            active.push(*number);
                        }
                        Deed::Return(number) => {
                            base_cycle += RETURN_CYCLES;
                            *number = active.last().copied().unwrap_or(0);
                        }
                        _ => _ = active.pop(),
                    }
                    script.push_back((base_cycle, deed));
                }
            }
            ["W", count, _, address, bytes, value] => {
                let cycle = base_cycle + (count.parse::<u64>().unwrap() - base_count) * 13 / 10;
                let bytes = hex(bytes).min(4) as u8;
                script.push_back((
                    cycle,
                    Deed::Store { address: hex(address), bytes, value: hex(value) },
                ));
            }
            _ => {}
        }
    }
    script
}

/// The cycle and the value of each store to `place`.
fn stores(script: &Script, place: u32) -> Vec<(u64, u32)> {
    let store = |&(cycle, deed): &(u64, Deed)| match deed {
        Deed::Store { address, value, .. } if address == place => Some((cycle, value)),
        _ => None,
    };
    script.iter().filter_map(store).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Link {
    /// 2 Mbaud.
    Stock,
    /// 24 Mbaud.
    Fast,
}

/// A row of the exported table, on the script's clock.
#[derive(Clone, Debug)]
struct SeenRun {
    start: Option<(u64, u64)>,
    end: Option<(u64, u64)>,
    latency: Option<u64>,
    is_measured: bool,
}

struct Recorded {
    folder: tempfile::TempDir,
    origin: u64,
    report: Value,
}

impl Recorded {
    fn of(script: &Script, elf: &Path, source: Option<&Path>, link: Link, follow: &[&str]) -> Self {
        let mut firmware = Firmware::default();
        firmware.elf = Some(Elf::parse(&std::fs::read(elf).unwrap()).unwrap());
        firmware.app = source
            .map(|path| RticApp::parse(&std::fs::read_to_string(path).unwrap(), "main.rs", None));
        let board = SimulatedBoard::replaying(script.clone(), link == Link::Fast);
        board.load_flash(firmware.elf.as_ref().unwrap().image());
        let mut options = ProbeOptions::default();
        options.board = Some(board.clone());
        options.plan = Plan::Auto;
        options.baud = (link == Link::Fast).then_some(Baud(24_000_000));
        options.follow = follow.iter().map(|&name| name.into()).collect();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kernel.swo");
        let mut live = Live::new(Source::Probe(options));
        live.duration = Some(Duration::from_millis(script.back().unwrap().0 / TICK_CYCLES));
        live.overrides.firmware = Some(Arc::new(firmware));
        live.destination = Some(Destination::new(path.clone()));
        for update in Capture::start(live) {
            if let Update::Finished(result) = update {
                result.unwrap();
            }
        }
        assert_eq!(board.halts(), 0);
        let report = swoscope(&["report", "--json", path.to_str().unwrap()]).json();
        Self { folder, origin: board.trace_origin(), report }
    }

    fn task(&self, name: &str) -> &Value {
        task_where(&self.report, "name", name)
    }

    /// Of a task, or of one of its regions.
    fn runs(&self, name: &str, host: Option<&str>) -> Vec<SeenRun> {
        let path = self.folder.path().join("kernel.swo");
        let exported = swoscope(&["export", "--format", "csv", path.to_str().unwrap()]);
        let mut table = csv::Reader::from_reader(&exported.stdout[..]);
        let rows = table.records().map(Result::unwrap);
        let own = rows.filter(|row| {
            &row[0] == "run" && &row[1] == name && host.is_none_or(|host| &row[10] == host)
        });
        own.map(|row| {
            let time = |column: usize| Some(row[column].parse::<u64>().ok()? + self.origin);
            SeenRun {
                start: time(12).zip(time(13)),
                end: time(14).zip(time(15)),
                latency: row[7].parse().ok(),
                is_measured: &row[8] == "measured",
            }
        })
        .collect()
    }
}

/// Whether one of `times`, which are in order, lies within `bounds` or up to `slack` from them.
fn has_one_within(times: &[u64], (earliest, latest): (u64, u64), slack: u64) -> bool {
    times
        .get(times.partition_point(|&time| time + slack < earliest))
        .is_some_and(|&time| time <= latest + slack)
}
