//! The defmt log of the Embassy example, as `defmt-rtt` wrote it in QEMU.

use super::*;

const JOIN_CYCLES: u64 = 20 * TICK_CYCLES;

fn log_line(level: &str) -> usize {
    let source =
        std::fs::read_to_string(Path::new(FIRMWARE).join("examples/embassy-sensor/src/log.rs"));
    source.unwrap().lines().position(|line| line.contains(&format!("defmt::{level}!"))).unwrap() + 1
}

fn record(flashed: &Path, given: Option<&Path>, script: &Script) -> Recorded {
    let script: Script =
        script.iter().map(|&(at, deed)| (at.saturating_sub(JOIN_CYCLES), deed)).collect();
    let board = SimulatedBoard::replaying(script, false);
    board.load_flash(firmware_of(flashed).elf.unwrap().image());
    Recorded::from_board(&board, 900, |options, overrides| {
        options.plan = Plan::Interrupts;
        overrides.firmware = given.map(|elf| Arc::new(firmware_of(elf)));
    })
}

fn assert_has_the_log(perfetto: &Outcome) {
    let exported = String::from_utf8_lossy(&perfetto.stdout);
    for (level, text) in [
        ("debug", "block 13 has flags 0101"),
        ("info", "block 14 goes to the pump"),
        ("warn", "block 19 is uneven: [Low, High { by: 0.5 }]"),
    ] {
        let line = format!("{} {text} (log.rs:{})", level.to_uppercase(), log_line(level));
        assert!(exported.contains(&line), "{line}");
    }
    assert!(!exported.contains("could not be decoded"));
}

#[test]
#[ignore = "needs the example firmware, QEMU and the plugin that SWOSCOPE_FREERTOS_RECIPE names"]
fn defmt_is_read_beside_swo_or_through_it_and_only_by_its_own_table() {
    let elf = built("embassy-sensor-log");
    let script = script(&qemu_log(&elf, NETDUINO, 1500), 0);
    let export = ["export", "--format", "perfetto", "-o", "-"];
    let recorded = record(&elf, Some(&elf), &script);
    assert_has_the_log(&recorded.run(&export));
    let reads = recorded.exported("defmt");
    let doubt = |read: &Value| Some(read["cycles"].as_u64()? - read["earliest_cycles"].as_u64()?);
    // Those that were waiting before the capture have no earliest time.
    let doubts: Vec<_> = reads.iter().filter_map(doubt).collect();
    assert!(doubts.len() * 4 > reads.len() * 3 && doubts.iter().all(|&it| it < 30 * TICK_CYCLES));

    let without_elf = record(&elf, None, &script);
    assert!(without_elf.run(&["report"]).text().contains("no table to read that by"));
    assert_has_the_log(
        &without_elf.run(&[&export[..], &["--elf", elf.to_str().unwrap()]].concat()),
    );
    let other_build = record(&built("embassy-sensor"), Some(&elf), &script);
    assert!(other_build.run(&["report"]).text().contains("table is another firmware's"));

    // The same firmware with defmt-itm would have no RTT, and send these bytes to port 0.
    let over_itm = recorded.folder.path().join("over-itm.elf");
    run(Command::new("arm-none-eabi-objcopy").arg("-N_SEGGER_RTT").arg(&elf).arg(&over_itm));
    let bytes = reads.iter().flat_map(|read| read["bytes"].as_array().unwrap());
    let itm: Vec<_> = bytes.flat_map(|byte| [1, byte.as_u64().unwrap() as u8, 0xc0, 100]).collect();
    let args =
        [&export[..], &["-", "--clock", "16MHz", "--elf", over_itm.to_str().unwrap()]].concat();
    assert_has_the_log(&swoscope_with_input(&args, &itm));
}
