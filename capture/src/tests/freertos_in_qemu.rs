//! The real FreeRTOS: its stores in QEMU are made again behind the simulated probe.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use swoscope_decoder::firmware::{Elf, Firmware, KernelKind};

use super::*;
use crate::sim::script::{Script, Store};

const TICK_CYCLES: u64 = 96_000;
/// The firmware starts once the capture has.
const FIRST_CYCLE: u64 = 500 * TICK_CYCLES;

/// The recipe's log has `W count pc address size value` for a store, and `@ count` after an exception.
fn script(log: &str) -> Script {
    let hex = |text| u32::from_str_radix(text, 16).unwrap();
    let mut script = Script::new();
    let mut is_tick = false;
    // QEMU counts no instruction in sleep, so each tick is put in its place.
    let [mut tick_cycle, mut tick_count] = [FIRST_CYCLE, 0];
    for line in log.lines() {
        is_tick |= line.contains("acknowledge IRQ: 15 ");
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["@", count] if std::mem::take(&mut is_tick) => {
                tick_cycle += TICK_CYCLES;
                tick_count = count.parse().unwrap();
            }
            ["W", count, _, address, bytes, value] => {
                let cycle = tick_cycle + (count.parse::<u64>().unwrap() - tick_count) * 13 / 10;
                let bytes = hex(bytes).min(4);
                script.push_back(Store { cycle, address: hex(address), bytes, value: hex(value) });
            }
            _ => {}
        }
    }
    script
}

fn shares(switches: &[(u64, u32)]) -> BTreeMap<u32, f64> {
    let whole = (switches[switches.len() - 1].0 - switches[0].0) as f64;
    let mut shares = BTreeMap::new();
    for &[(start, handle), (end, _)] in switches.array_windows() {
        *shares.entry(handle).or_default() += (end - start) as f64 / whole;
    }
    shares
}

fn run(folder: &Path, program: &str, args: &[&str]) {
    let output = Command::new(program).args(args).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Builds with `flags`, and takes the debug info away unless it `keeps_types`.
fn trace_the_kernel(flags: &[&str], keeps_types: bool) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let recipe = std::env::var("SWOSCOPE_FREERTOS_RECIPE").unwrap();
    for file in std::fs::read_dir(recipe).unwrap().map(Result::unwrap) {
        std::fs::write(folder.join(file.file_name()), std::fs::read(file.path()).unwrap()).unwrap();
    }
    run(folder, "bash", &[&["run.sh"], flags].concat());
    if !keeps_types {
        run(folder, "arm-none-eabi-strip", &["--strip-debug", "out/app.elf"]);
    }
    let elf = Elf::parse(&std::fs::read(folder.join("out/app.elf")).unwrap()).unwrap();
    let script = script(&std::fs::read_to_string(folder.join("out/run.log")).unwrap());

    let board = running(Workload::Tick);
    board.load_flash(elf.image());
    let mut firmware = Firmware::default();
    firmware.elf = Some(elf);
    let kernel = firmware.names(&Default::default()).kernel.unwrap();
    assert_eq!(kernel.kind, KernelKind::FreeRtos);
    let writes = script.iter().filter(|store| store.address == kernel.switch_word.0);
    let truth: Vec<_> = writes.map(|store| (store.cycle, store.value)).collect();
    board.lock().script = script;
    let mut live = plan(&board, 2.0, |options| options.plan = Plan::Threads);
    live.overrides.firmware = Some(firmware.into());
    let outcome = Outcome::of(Capture::start(live)).ok();

    let seen = outcome.switches();
    let loads = shares(&seen);
    let error = |(handle, share): (u32, f64)| (loads.get(&handle).unwrap_or(&0.0) - share).abs();
    let worst = shares(&truth).into_iter().map(error).fold(0.0, f64::max);
    println!(
        "{} of {} switches, loads within {:.2} points",
        seen.len(),
        truth.len(),
        worst * 100.0
    );
    assert!(seen.len() * 100 >= truth.len() * 95 && worst < 0.005);

    // Twenty short-lived threads of two names take turns at one handle.
    let mut names = outcome.thread_names();
    names.retain(|name| !["even", "odd"].contains(name));
    assert_eq!(names, ["IDLE", "boss", "high", "low", "mid", "rx"]);
    let priorities = [("IDLE", 0), ("low", 1), ("mid", 2), ("high", 3), ("rx", 4), ("boss", 5)];
    let threads = &outcome.setups.last().unwrap().threads;
    for (name, priority) in priorities {
        let thread = threads.iter().find(|thread| thread.name.as_deref() == Some(name)).unwrap();
        assert_eq!((thread.priority, thread.is_idle), (Some(priority), name == "IDLE"), "{name}");
        assert!((100..512).contains(&thread.stack.unwrap().free_bytes), "{thread:?}");
    }
    assert_eq!(board.halts(), 0);
}

#[test]
#[ignore = "needs QEMU, Arm's GCC and the recipe that SWOSCOPE_FREERTOS_RECIPE names"]
fn its_threads_are_found_without_debug_info() {
    trace_the_kernel(&[], false);
}

#[test]
#[ignore = "needs QEMU, Arm's GCC and the recipe that SWOSCOPE_FREERTOS_RECIPE names"]
fn debug_info_finds_the_members_that_an_option_has_moved() {
    trace_the_kernel(&["-DconfigUSE_LIST_DATA_INTEGRITY_CHECK_BYTES=1"], true);
}
