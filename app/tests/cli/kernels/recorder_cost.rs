//! The instructions that the recorder takes on a Cortex-M4, as QEMU runs them one by one.

use std::collections::HashMap;

use super::recorder::built_in_c;
use super::*;
use crate::qemu::{self, Step};

/// Loading a mark's ID and its kind, putting the two together, and the call.
const CALL_INSTRUCTIONS: usize = 4;

/// By address, as binutils has them.
fn disassembly(elf: &Path) -> HashMap<u32, String> {
    let mut objdump = Command::new("arm-none-eabi-objdump");
    let listed = objdump.args(["-d", "--no-show-raw-insn"]).arg(elf).output().unwrap().stdout;
    let instruction = |line: &str| {
        let (address, text) = line.split_once(":\t")?;
        Some((u32::from_str_radix(address.trim(), 16).ok()?, text.to_lowercase()))
    };
    String::from_utf8(listed).unwrap().lines().filter_map(instruction).collect()
}

#[test]
#[ignore = "needs the example firmware and QEMU"]
fn a_run_and_a_mark_take_at_most_25_instructions_and_mask_for_12() {
    for elf in [built("flight-recorder"), built_in_c("nucleo")] {
        let qemu::Log { steps, addresses } = qemu::run(&elf, 100_000);
        let entries: Vec<_> =
            steps.iter().filter(|(_, step)| matches!(step, Step::Enter(_))).collect();
        let addresses = &addresses[entries[0].0 as usize..];
        let cost = |name| {
            let function = symbol(&elf, name);
            let calls = addresses.iter().filter(|&&address| address == function.start).count();
            assert!(calls > 10, "{name}");
            addresses.iter().filter(|address| function.contains(address)).count().div_ceil(calls)
        };
        let [mark, value] =
            [" swoscope_put", " swoscope_put_with"].map(|name| cost(name) + CALL_INSTRUCTIONS);
        let text = disassembly(&elf);
        let masked = addresses.split(|address| text[address].starts_with("cpsid")).skip(1);
        let masked = masked
            .filter_map(|rest| rest.iter().position(|at| text[at].starts_with("msr\tprimask")));
        let masked = masked.max().unwrap();
        assert_eq!(cost(" swoscope_wrapper"), 25, "the ring's header tells the host so");
        assert_eq!([mark, value, masked], [23, 28, 12]);
    }
}
