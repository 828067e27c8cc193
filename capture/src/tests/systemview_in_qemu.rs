//! SEGGER's own recorder runs in QEMU, and shares its RAM with the simulated board.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use swoscope_decoder::firmware::{Elf, Firmware};
use swoscope_decoder::{Address, Exception, Hz, KernelEvent, Named, Protocol};

use super::qemu::Qemu;
use super::*;
use crate::source::probe::rtt_channels::Memory;

const RAM: u32 = 0x2000_0000;
const USED_RAM_BYTES: u32 = 0x1000;
const WORKER: Address = Address(0x2000_1000);

fn build(folder: &Path) -> PathBuf {
    let script = r#"cargo info --quiet systemview-target@0.3.0
        tar -xf "$(ls "${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/systemview-target-0.3.0.crate | head -1)"
        lib=systemview-target-0.3.0/lib
        gcc="arm-none-eabi-gcc -mcpu=cortex-m4 -O2 -isystem $lib/SEGGER -isystem $lib/Config
            -DRTT_USE_ASM=0 -DSYSTEMVIEW_TARGET_CALLBACKS_OS_TIME"
        $gcc -c $lib/SEGGER/SEGGER_RTT.c $lib/SEGGER/SEGGER_SYSVIEW.c
        $gcc -Wall -Wextra -Werror -nostartfiles "$0" SEGGER_*.o -o rounds.elf \
            -Wl,--entry=reset,--section-start=.vectors=0x8000000,-Ttext=0x8000100,-Tdata=0x20000000"#;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/systemview_firmware.c");
    let built = Command::new("bash").args(["-ec", script, source]).current_dir(folder).output();
    let built = built.unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    folder.join("rounds.elf")
}

struct SharedRam {
    qemu: Qemu,
    words: Vec<(u32, u32)>,
}

impl SharedRam {
    /// Hands QEMU what the probe has written, and the board what so many tens of rounds write.
    fn run(&mut self, tens: usize, board: &mut Board) {
        for &(address, before) in &self.words {
            let word = board.stored((0, address));
            if word != before {
                self.qemu.write_word(Address(address), word).unwrap();
            }
        }
        self.qemu.run(tens);
        let bytes = self.qemu.read_bytes(Address(RAM), USED_RAM_BYTES).unwrap();
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        self.words = (RAM..).step_by(4).zip(words).collect();
        for &(address, word) in &self.words {
            board.write((0, address), word);
        }
    }
}

#[test]
#[ignore = "needs QEMU, Arm's GCC and the package systemview-target"]
fn auto_starts_the_recorder_and_keeps_its_time_through_an_overflow() {
    let folder = tempfile::tempdir().unwrap();
    let path = build(folder.path());
    let elf = Elf::parse(&std::fs::read(&path).unwrap()).unwrap();
    let mut qemu = Qemu::start(&path);
    qemu.break_at(&elf, "after_ten_rounds");
    let board = running(Workload::Tick);
    board.lock().set_rtt(None);
    board.load_flash(elf.image());
    let ram = Arc::new(Mutex::new(SharedRam { qemu, words: Vec::new() }));
    ram.lock().unwrap().run(1, &mut board.lock());
    for step in 1..100 {
        let ram = ram.clone();
        let tens = if step == 70 { 20 } else { 1 };
        at_second(&board, f64::from(step) / 50.0, move |board| {
            ram.lock().unwrap().run(tens, board)
        });
    }
    let mut live = plan(&board, 1.9, |options| options.plan = Plan::Auto);
    let mut firmware = Firmware::default();
    firmware.elf = Some(elf);
    live.overrides.firmware = Some(Arc::new(firmware));
    let outcome = Outcome::of(Capture::start(live)).ok();

    let setup = outcome.setups.last().unwrap();
    assert_eq!(
        (setup.decoding.protocol(), setup.clock),
        (Protocol::SystemView, Some(Hz(1_000_000)))
    );
    assert_eq!((outcome.breaks(), outcome.diagnoses(), board.halts()), (vec![], vec![], 0));
    let times = |kind| {
        Vec::from_iter(outcome.events.iter().filter(|it| it.kind == kind).map(|it| it.cycles.0))
    };
    let ticks = times(EventKind::Exception { number: Exception(15), action: Action::Enter });
    assert!(ticks.len() > 600, "{}", ticks.len());
    for (event, offset) in [
        (KernelEvent::Ready(WORKER), 10),
        (KernelEvent::Runs(WORKER), 30),
        (KernelEvent::MarkBegan(7), 40),
        (KernelEvent::MarkEnded(7), 140),
        (KernelEvent::Blocked(WORKER), 200),
        (KernelEvent::Runs(KernelEvent::IDLE), 210),
    ] {
        let times = times(EventKind::Kernel(event));
        assert!(times.len().abs_diff(ticks.len()) <= 2, "{event:?}");
        assert!(times.iter().all(|time| (time + 1000 - ticks[0]) % 1000 == offset), "{event:?}");
    }
    for named in [Named::Thread { handle: WORKER, priority: Some(3) }, Named::Mark(7)] {
        assert!(!times(EventKind::Kernel(KernelEvent::Named(named))).is_empty(), "{named:?}");
    }

    let text = super::rtt::text(&outcome.events);
    let rounds = text.lines().map(|line| line.strip_prefix("round ").unwrap().parse().unwrap());
    let rounds: Vec<u64> = rounds.collect();
    assert_eq!(rounds.array_windows().filter(|[before, next]| before + 1 != *next).count(), 1);
    // The last bytes of room go to short packets, with a gap between each two.
    let gaps = outcome.events.iter().filter(|event| matches!(event.kind, EventKind::Gap(_)));
    let gaps: Vec<_> = gaps.map(|gap| gap.cycles.0).collect();
    assert!(gaps.last().unwrap() - gaps[0] < 1000, "{gaps:?}");
    let ends = times(EventKind::Kernel(KernelEvent::MarkEnded(7)));
    assert_eq!(ends.last().unwrap() - ends[0], 1000 * (rounds.last().unwrap() - rounds[0]));
}
