//! The example firmware's RTT buffer, read out of QEMU's RAM through its GDB stub.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use swoscope_decoder::firmware::{Elf, Program};
use swoscope_decoder::{Address, Decoder, Exception, Hz, Options};

use super::*;
use crate::source::probe::rtt_channels::{ControlBlockSearch, Memory};

const ELF: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../target-firmware/target/thumbv7em-none-eabihf/release/rtic2-motor-rtt"
);

struct Qemu(Child, BufReader<ChildStdout>);

impl Qemu {
    fn start() -> Self {
        let flags = "-M netduinoplus2 -display none -monitor none -serial none -icount shift=3,sleep=off -S -gdb stdio -kernel";
        let mut command = Command::new("qemu-system-arm");
        let mut child = command
            .args(flags.split(' '))
            .arg(ELF)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn ask(&mut self, packet: &str) -> String {
        let sum = packet.bytes().fold(0u8, u8::wrapping_add);
        self.0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("+${packet}#{sum:02x}").as_bytes())
            .unwrap();
        let mut answer = Vec::new();
        self.1.skip_until(b'$').and_then(|_| self.1.read_until(b'#', &mut answer)).unwrap();
        assert_eq!(answer.pop(), Some(b'#'), "QEMU has ended");
        String::from_utf8(answer).unwrap()
    }

    /// Runs to the breakpoint so many times.
    fn run(&mut self, times: usize) {
        for _ in 0..times {
            self.ask("s");
            self.ask("c");
        }
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

impl Memory for Qemu {
    fn read_bytes(&mut self, address: Address, len: u32) -> Result<Vec<u8>, Diagnosis> {
        let part = |offset: u32| {
            self.ask(&format!("m{:x},{:x}", address.0 + offset, (len - offset).min(1024)))
        };
        let hex: String = (0..len).step_by(1024).map(part).collect();
        let byte = |at: usize| u8::from_str_radix(hex.get(2 * at..2 * at + 2)?, 16).ok();
        (0..len as usize)
            .map(byte)
            .collect::<Option<_>>()
            .ok_or(Diagnosis::NoAnswer { cause: hex.clone() })
    }

    fn write_word(&mut self, address: Address, value: u32) -> Result<(), Diagnosis> {
        assert_eq!(self.ask(&format!("M{:x},4:{:08x}", address.0, value.swap_bytes())), "OK");
        Ok(())
    }
}

#[test]
#[ignore = "needs the example firmware and QEMU"]
fn the_example_is_joined_late_read_and_left_to_overflow() {
    let elf = Elf::parse(&std::fs::read(ELF).unwrap()).unwrap();
    let program = Program::of(&elf);
    let mut qemu = Qemu::start();
    // It runs for the planner every 10 ticks, and for the telemetry every 50.
    let dispatcher = program.functions().iter().find(|function| function.name == "SPI1").unwrap();
    qemu.ask(&format!("Z0,{:x},2", dispatcher.code.start.0));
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
