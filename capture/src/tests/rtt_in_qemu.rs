//! The example firmware's RTT buffer, read out of QEMU's RAM through its GDB stub.

use swoscope_decoder::firmware::Elf;
use swoscope_decoder::{Decoder, Exception, Hz, Options};

use super::qemu::Qemu;
use super::*;
use crate::source::probe::rtt_channels::ControlBlockSearch;

const ELF: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../target-firmware/target/thumbv7em-none-eabihf/release/rtic2-motor-rtt"
);

#[test]
#[ignore = "needs the example firmware and QEMU"]
fn the_example_is_joined_late_read_and_left_to_overflow() {
    let elf = Elf::parse(&std::fs::read(ELF).unwrap()).unwrap();
    let mut qemu = Qemu::start(ELF.as_ref());
    // It runs for the planner every 10 ticks, and for the telemetry every 50.
    qemu.break_at(&elf, "SPI1");
    qemu.run(12);

    assert!(ControlBlockSearch::at(elf.rtt_block().unwrap()).step(&mut qemu, 1024).is_some());
    let mut scan = ControlBlockSearch::through(Some(0x2000_0000..u32::MAX), 64 * 1024);
    let mut channels = (0..64).find_map(|_| scan.step(&mut qemu, 1024)).unwrap();
    let timer = channels.timer().unwrap();
    assert_eq!((timer.bits, timer.rate), (32, Some(Hz(16_000_000))));
    channels.skip_backlog(&mut qemu).unwrap();

    let mut decoder = Decoder::new(Options::default());
    let mut events = decoder.feed(&timer.sync()).to_vec();
    for stops in [[1; 18].as_slice(), &[12], &[1; 6]].concat() {
        qemu.run(stops);
        let polled = channels.poll(&mut qemu).unwrap().unwrap();
        events.extend(decoder.feed(&[polled.marks, polled.text].concat()));
    }
    let is_gap =
        |event: &Event| matches!(event.kind, EventKind::Gap(gap) if gap.cause == GapCause::RttFull);
    let [before, after] = events.split(is_gap).collect::<Vec<_>>()[..] else {
        panic!("not one gap")
    };
    let starts = |events: &[Event], number| {
        let entry = EventKind::Exception { number: Exception(number), action: Action::Enter };
        events
            .iter()
            .filter(|event| event.kind == entry)
            .map(|event| event.cycles.0)
            .collect::<Vec<_>>()
    };
    // Each tick starts the ADC's handler, and every tenth the planner, which starts it again.
    let ticks = starts(before, 15);
    let samples = starts(before, 34);
    assert!(
        ticks.len() > 140 && samples.len().abs_diff(ticks.len() * 11 / 10) <= 2,
        "{} {}",
        ticks.len(),
        samples.len()
    );
    let period = (ticks[140] - ticks[0]) as f64 / 140.0;
    let last = starts(after, 15).pop().unwrap();
    // The gap is over 50 ticks long. QEMU can skip one as it goes on from a breakpoint.
    let elapsed = (last - ticks[0]) as f64 / period;
    assert!((298.5..301.5).contains(&elapsed), "time is lost in the gap: {elapsed} ticks");
    assert!(super::rtt::text(&events).matches(" rpm\n").count() >= 3);
    let counts = decoder.counts();
    assert!(
        counts.dropped_records > 300 && (counts.malformed_bytes, counts.stray_marks) == (0, 0),
        "{counts:?}"
    );
}
