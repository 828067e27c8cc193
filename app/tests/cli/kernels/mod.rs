//! Real kernels and executors. Their stores and exceptions in QEMU are made again behind the
//! simulated probe, which the product then sets up, reads and decodes as it would a board.

mod executors;
mod freertos;
mod logs;
mod recorder;
mod recorder_cost;

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use swoscope_capture::script::{Deed, Script};
use swoscope_capture::{
    Baud, Capture, Destination, Live, Overrides, Plan, ProbeOptions, SimulatedBoard, Source, Update,
};
use swoscope_decoder::Event;
use swoscope_decoder::firmware::{Elf, Firmware, RticApp};

use super::*;

const TICK_CYCLES: u64 = 96_000;
const ENTRY_CYCLES: u64 = 12;
const RETURN_CYCLES: u64 = 10;
const VTOR: u32 = 0xe000_ed08;
const FIRMWARE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target-firmware");

#[derive(Clone, Copy, Debug)]
struct Machine {
    name: &'static str,
    flash: u32,
    /// An instruction takes two to this power of nanoseconds.
    shift: u32,
}

const NETDUINO: Machine = Machine { name: "netduinoplus2", flash: 0x0800_0000, shift: 3 };
const MICROBIT: Machine = Machine { name: "microbit", flash: 0, shift: 6 };

fn built(name: &str) -> PathBuf {
    Path::new(FIRMWARE).join("target/thumbv7em-none-eabihf/release").join(name)
}

fn recipe() -> PathBuf {
    std::env::var("SWOSCOPE_FREERTOS_RECIPE").unwrap().into()
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// As binutils has it.
fn symbol(elf: &Path, end_of_name: &str) -> Range<u32> {
    let listed = Command::new("arm-none-eabi-nm").arg("-CS").arg(elf).output().unwrap().stdout;
    let listed = String::from_utf8(listed).unwrap();
    let line = listed.lines().find(|line| line.ends_with(end_of_name)).unwrap();
    let [start, size] = [0, 9].map(|at| u32::from_str_radix(&line[at..at + 8], 16).unwrap());
    start..start + size
}

/// Up to so many SysTicks. QEMU gets only the flash image, since it would clear an ELF's RAM at a reset.
fn qemu_log(elf: &Path, Machine { name, flash, shift }: Machine, ticks: usize) -> String {
    let folder = tempfile::tempdir().unwrap();
    let [plugin, image] = ["watch.so", "image.bin"].map(|name| folder.path().join(name));
    run(Command::new("cc")
        .args(["-O2", "-shared", "-fPIC", "-o"])
        .arg(&plugin)
        .arg(recipe().join("watch.c")));
    run(Command::new("arm-none-eabi-objcopy").arg("-Obinary").arg(elf).arg(&image));
    let flags = format!(
        "-M {name} -display none -monitor none -serial none -icount shift={shift},sleep=off -d plugin \
         -trace nvic_acknowledge_irq -trace nvic_complete_irq -trace nvic_sysreg_write -D /dev/stdout"
    );
    let mut qemu = Command::new("qemu-system-arm");
    qemu.args(flags.split_whitespace()).arg("-kernel").arg(image).arg("-plugin");
    qemu.arg(format!(
        "{},from=0x20000000,to=0x20020000,vectors=100,base={flash}",
        plugin.display()
    ));
    let mut qemu = qemu.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut seen = 0;
    let lines = BufReader::new(qemu.stdout.take().unwrap()).lines().map(Result::unwrap);
    let log: Vec<_> = lines
        .take_while(|line| {
            seen += usize::from(line.contains("acknowledge IRQ: 15 "));
            seen <= ticks
        })
        .collect();
    qemu.kill().and_then(|()| qemu.wait()).unwrap();
    log.join("\n")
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
            [.., "addr", "0xd08", "data", table, _, _] => {
                let now = script.back().map_or(first_cycle, |&(cycle, _)| cycle);
                script.push_back((
                    now,
                    Deed::Store { address: VTOR, bytes: 4, value: hex(&table[2..]) },
                ));
            }
            // It resets the chip.
            [.., "addr", "0xd0c", "data", "0x5fa0004", _, _] => {
                active.clear();
                let now = script.back().unwrap().0;
                script.push_back((now, Deed::Store { address: VTOR, bytes: 4, value: 0 }));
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

fn firmware_of(elf: &Path) -> Firmware {
    let mut firmware = Firmware::default();
    firmware.elf = Some(Elf::parse(&std::fs::read(elf).unwrap()).unwrap());
    firmware
}

struct Recorded {
    folder: tempfile::TempDir,
    origin: u64,
    events: Vec<Event>,
    report: Value,
}

impl Recorded {
    fn of(script: &Script, elf: &Path, source: Option<&Path>, link: Link, follow: &[&str]) -> Self {
        let mut firmware = firmware_of(elf);
        firmware.app = source
            .map(|path| RticApp::parse(&std::fs::read_to_string(path).unwrap(), "main.rs", None));
        let board = SimulatedBoard::replaying(script.clone(), link == Link::Fast);
        board.load_flash(firmware.elf.as_ref().unwrap().image());
        Self::from_board(&board, script.back().unwrap().0 / TICK_CYCLES, |options, overrides| {
            options.baud = (link == Link::Fast).then_some(Baud(24_000_000));
            options.follow = follow.iter().map(|&name| name.into()).collect();
            overrides.firmware = Some(Arc::new(firmware));
        })
    }

    fn from_board(
        board: &SimulatedBoard,
        milliseconds: u64,
        adjust: impl FnOnce(&mut ProbeOptions, &mut Overrides),
    ) -> Self {
        let (mut options, mut overrides) = (ProbeOptions::default(), Overrides::default());
        options.board = Some(board.clone());
        options.plan = Plan::Auto;
        adjust(&mut options, &mut overrides);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kernel.swo");
        let mut live = Live::new(Source::Probe(options));
        live.duration = Some(Duration::from_millis(milliseconds));
        live.overrides = overrides;
        live.destination = Some(Destination::new(path.clone()));
        let mut events = Vec::new();
        for update in Capture::start(live) {
            match update {
                Update::Batch(batch) => events.extend(batch.events),
                Update::Finished(result) => result.unwrap(),
                _ => {}
            }
        }
        assert_eq!(board.halts(), 0);
        let report = swoscope(&["report", "--json", path.to_str().unwrap()]).json();
        Self { folder, origin: board.trace_origin(), events, report }
    }

    /// Runs a verb on the recording, which is given no ELF.
    fn run(&self, args: &[&str]) -> Outcome {
        swoscope(&[args, &[self.folder.path().join("kernel.swo").to_str().unwrap()]].concat())
    }

    /// The exported events of one type.
    fn exported(&self, kind: &str) -> Vec<Value> {
        let exported = self.run(&["export", "--format", "ndjson"]);
        let all = exported.text().lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        all.filter(|event| event["type"] == kind).collect()
    }

    fn task(&self, name: &str) -> &Value {
        task_where(&self.report, "name", name)
    }

    /// Of a task, or of one of its regions.
    fn runs(&self, name: &str, host: Option<&str>) -> Vec<SeenRun> {
        let exported = self.run(&["export", "--format", "csv"]);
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
