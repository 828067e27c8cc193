//! Each family's set-up, against a model of that family which is described separately.

use swoscope_decoder::Hz;

use super::*;
use crate::sim::part::F411;

const M3: u32 = 0x411f_c231;
const M4: u32 = 0x410f_c241;
const M7: u32 = 0x411f_c272;
const M33: u32 = 0x410f_d214;

fn classic(cpuid: u32, id: u32, megahertz: u64) -> Part {
    let idcode = Some(((0, 0xe004_2000), 0x1000_6000 | id));
    Part { cpuid, idcode, clock_hz: megahertz * 1_000_000, port_b: None, preset: &[], ..F411 }
}

fn armv8(port: u8, idcode: u32, id: u32, megahertz: u64) -> Part {
    let idcode = Some(((port, idcode), id));
    let output = (port, 0xe004_0000);
    Part {
        core_port: port,
        idcode,
        output,
        pin_bits: 0x30,
        sleep_bit: 0,
        ..classic(M33, 0, megahertz)
    }
}

/// It runs from PLL1, whose R output is four times slower than its P output.
fn h7(id: u32, has_funnel: bool) -> Part {
    Part {
        idcode: Some(((2, 0xe00e_1000), id)),
        pin_bits: 0x70_0000,
        output: (2, 0xe00e_3000),
        output_divider: 4,
        funnel: has_funnel.then_some((2, 0xe00e_4000)),
        preset: &[(0x5802_4410, 3 << 3), (0x5802_442c, 1 << 18), (0x5802_4430, 7 << 24 | 1 << 9)],
        ..classic(M7, 0, 120)
    }
}

#[test]
fn each_family_is_recognised_and_traces() {
    let parts = [
        ("STM32F401", classic(M4, 0x433, 84)),
        ("STM32F411", F411),
        ("STM32F1", classic(M3, 0x410, 72)),
        ("STM32F2", classic(M3, 0x411, 120)),
        ("STM32F3", classic(M4, 0x422, 64)),
        ("STM32F4", classic(M4, 0x421, 90)),
        ("STM32F7", classic(M7, 0x449, 108)),
        ("STM32L4", classic(M4, 0x415, 80)),
        ("STM32G4", classic(M4, 0x468, 85)),
        ("STM32H72x/H73x", h7(0x483, false)),
        ("STM32H74x/H75x", h7(0x450, true)),
        ("STM32H7Ax/H7Bx", h7(0x480, false)),
        ("STM32L5", armv8(0, 0xe004_4000, 0x472, 110)),
        ("STM32U5", armv8(0, 0xe004_4000, 0x482, 16)),
        ("STM32H5", armv8(1, 0x4402_4000, 0x484, 100)),
        ("Cortex-M4", Part { idcode: None, pin_bits: 0, sleep_bit: 0, ..classic(M4, 0, 64) }),
    ];
    assert_eq!(parts.len(), chip_families().count());
    for (name, part) in parts {
        let board = board_of(part);
        let outcome = capture(&board, 0.5).ok();
        assert_eq!(
            (outcome.setups[0].chip.as_deref(), outcome.setups[0].clock),
            (Some(name), Some(Hz(part.clock_hz)))
        );
        assert!(outcome.ticks_at_the_end() as u64 > part.clock_hz / 400_000, "{name}");
        assert_eq!((board.halts(), outcome.breaks()), (0, vec![]), "{name}");
    }
}

#[test]
fn an_m0_is_told_that_it_has_no_itm() {
    let board = board_of(classic(0x410c_c601, 0x460, 64));
    board.lock().set_rtt(None);
    assert_eq!(capture(&board, 1.0).refusal(), Diagnosis::NoItm { core: "Cortex-M0+" });
}

#[test]
fn an_h7_without_its_trace_clock_is_told_so() {
    let board = board_of(Part { preset: &[(0x5802_4410, 3 << 3)], ..h7(0x450, true) });
    assert_eq!(capture(&board, 1.0).refusal(), Diagnosis::NoTraceClock);
}
