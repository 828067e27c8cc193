//! The chips that are known here, a row for each family.

use super::families::Core::{M0, M3, M4, M7, M33};
use super::families::{
    Core, Dbgmcu, Dma, Family, GENERIC, Gate, Maker, Output, Part, PortB, gate, h7,
};
use super::registers::Register;

const CLASSIC: Dbgmcu = Dbgmcu {
    idcode: Register::at("DBGMCU_IDCODE", 0xe004_2000),
    clock: None,
    sleep: 1,
    stop: 6,
    trace: 1 << 5,
    trace_mode: 3 << 6,
    trace_reads_back: true,
};
const WB: Dbgmcu = Dbgmcu { trace_mode: 0, ..CLASSIC };
/// Its TRACE_IOEN is needed, and is not in the manual.
const WL: Dbgmcu = Dbgmcu { trace_reads_back: false, ..WB };
/// These have no bit for sleep, and a second one for trace.
const U5: Dbgmcu = Dbgmcu {
    idcode: Register::at("DBGMCU_IDCODE", 0xe004_4000),
    sleep: 0,
    trace: 3 << 4,
    ..CLASSIC
};
const H5: Dbgmcu = Dbgmcu { idcode: Register::at("DBGMCU_IDCODE", 0x4402_4000), ..U5 };
/// Trace needs the trace clock, and the debug clocks of both domains.
const H7: Dbgmcu = Dbgmcu { idcode: h7::IDC, trace: 7 << 20, trace_mode: 0, ..CLASSIC };
const G0: Dbgmcu = small(0, gate(0x4002_103c, 27));
/// Sources differ on where its clock is switched on, so its Stop bits are left alone.
const U0: Dbgmcu = Dbgmcu { clock: None, stop: 0, ..G0 };

/// That of a Cortex-M0, which is a peripheral with a clock of its own.
const fn small(sleep: u32, clock: Gate) -> Dbgmcu {
    let idcode = Register::at("DBGMCU_IDCODE", 0x4001_5800);
    Dbgmcu { idcode, clock: Some(clock), sleep, trace: 0, trace_mode: 0, ..CLASSIC }
}

const F1_DMA: Option<Dma> = dma(gate(0x4002_1014, 0));
const F4_DMA: Option<Dma> = dma_at(gate(0x4002_3830, 21), 0x4002_6000, 0xd0);
const L1_DMA: Option<Dma> = dma_at(gate(0x4002_381c, 24), 0x4002_6000, 0x90);
const L4_DMA: Option<Dma> = dma(gate(0x4002_1048, 0));
const WB_DMA: Option<Dma> = dma(gate(0x5800_0048, 0));
const G0_DMA: Option<Dma> = dma(gate(0x4002_1038, 0));
const H5_DMA: Option<Dma> = gpdma(0x4402_0c88, 8);

const fn dma_at(clock: Gate, address: u32, bytes: usize) -> Option<Dma> {
    Some(Dma { clock, registers: (Register::at("DMA1", address), bytes / 4) })
}

const fn dma(clock: Gate) -> Option<Dma> {
    dma_at(clock, 0x4002_0000, 0xa8)
}

const fn gpdma(clock: u32, channels: usize) -> Option<Dma> {
    dma_at(gate(clock, 0), 0x4002_0000, 0x50 + 0x80 * channels)
}

const F4_PORT: Option<PortB> = port(0x4002_0400, gate(0x4002_3830, 1));
const L4_PORT: Option<PortB> = port(0x4800_0400, gate(0x4002_104c, 1));
const WB_PORT: Option<PortB> = port(0x4800_0400, gate(0x5800_004c, 1));

const fn port(address: u32, clock: Gate) -> Option<PortB> {
    Some(PortB { moder: Register::at("GPIOB_MODER", address), clock })
}

const fn m33_port(clock: u32) -> Option<PortB> {
    port(0x4202_0400, gate(clock, 1))
}

/// An STM32's name goes without its "STM32".
const fn part(id: u32, flashed_as: &'static str, ram_kib: u32) -> Part {
    Part { id, flashed_as, ram_kib }
}

const fn stm32(
    name: &'static str,
    core: Core,
    dbgmcu: Dbgmcu,
    dma: Option<Dma>,
    port_b: Option<PortB>,
    parts: &'static [Part],
) -> Family {
    let (maker, dbgmcu) = (Some(Maker::St), Some(dbgmcu));
    Family { name, maker, core, priority_bits: 4, parts, dbgmcu, dma, port_b, ..GENERIC }
}

const fn stm32h7(
    name: &'static str,
    has_funnel: bool,
    port_clock: u32,
    parts: &'static [Part],
) -> Family {
    let port_b = port(0x5802_0400, gate(port_clock, 1));
    Family { output: Output::H7 { has_funnel }, ..stm32(name, M7, H7, None, port_b, parts) }
}

const fn nrf52(name: &'static str, pin: u32, parts: &'static [Part]) -> Family {
    let output = Output::Nrf52 { pin: Register::at("PIN_CNF", pin) };
    Family { name, maker: Some(Maker::Nordic), core: M4, parts, output, ..GENERIC }
}

const fn raspberry_pi(name: &'static str, core: Core, parts: &'static [Part]) -> Family {
    let maker = Some(Maker::RaspberryPi);
    Family { name, maker, core, priority_bits: 4, parts, output: Output::None, ..GENERIC }
}

/// A part number takes the first row whose name starts it.
#[rustfmt::skip]
pub(super) const FAMILIES: &[Family] = &[
    stm32("STM32F401", M4, CLASSIC, F4_DMA, F4_PORT, &[
        part(0x423, "F401RC", 64), part(0x433, "F401RE", 96),
    ]),
    stm32("STM32F411", M4, CLASSIC, F4_DMA, F4_PORT, &[part(0x431, "F411RE", 128)]),
    // The F1 routes its pins through AFIO, whose setting cannot be read back.
    stm32("STM32F1", M3, CLASSIC, F1_DMA, None, &[
        part(0x410, "F103RB", 20), part(0x412, "F103R6", 10), part(0x414, "F103RE", 64),
        part(0x418, "F107RC", 64), part(0x420, "F100RB", 8), part(0x428, "F100RE", 32),
        part(0x430, "F103RG", 96),
    ]),
    stm32("STM32F2", M3, CLASSIC, F4_DMA, F4_PORT, &[part(0x411, "F207ZG", 128)]),
    stm32("STM32F3", M4, CLASSIC, F1_DMA, port(0x4800_0400, gate(0x4002_1014, 18)), &[
        part(0x422, "F303RC", 40), part(0x432, "F373RC", 32), part(0x438, "F334R8", 12),
        part(0x439, "F302R8", 16), part(0x446, "F303RE", 64),
    ]),
    stm32("STM32F4", M4, CLASSIC, F4_DMA, F4_PORT, &[
        part(0x413, "F407VG", 128), part(0x419, "F429ZI", 192), part(0x421, "F446RE", 128),
        part(0x434, "F469NI", 320), part(0x441, "F412ZG", 256), part(0x458, "F410RB", 32),
        part(0x463, "F413ZH", 320),
    ]),
    stm32("STM32F7", M7, CLASSIC, F4_DMA, F4_PORT, &[
        part(0x449, "F746ZG", 320), part(0x451, "F767ZI", 512), part(0x452, "F722ZE", 256),
    ]),
    stm32("STM32L1", M3, CLASSIC, L1_DMA, port(0x4002_0400, gate(0x4002_381c, 1)), &[
        part(0x416, "L151RB", 16), part(0x429, "L151RB", 16), part(0x427, "L152RC", 32),
        part(0x436, "L152RD", 48), part(0x437, "L152RE", 80),
    ]),
    stm32("STM32L4", M4, CLASSIC, L4_DMA, L4_PORT, &[
        part(0x415, "L476RG", 96), part(0x435, "L433RC", 64), part(0x461, "L496ZG", 320),
        part(0x462, "L452RE", 160), part(0x464, "L412RB", 40), part(0x470, "L4R5ZI", 640),
        part(0x471, "L4P5ZG", 320),
    ]),
    stm32("STM32G4", M4, CLASSIC, L4_DMA, L4_PORT, &[
        part(0x468, "G431RB", 32), part(0x469, "G474RE", 128), part(0x479, "G491RE", 112),
    ]),
    stm32("STM32WB", M4, WB, WB_DMA, WB_PORT, &[
        part(0x494, "WB15CC", 12), part(0x495, "WB55RG", 64), part(0x496, "WB35CE", 32),
    ]),
    stm32("STM32WL", M4, WL, WB_DMA, WB_PORT, &[part(0x497, "WLE5JC", 32)]),
    stm32h7("STM32H72x/H73x", false, 0x5802_44e0, &[part(0x483, "H723ZG", 128)]),
    stm32h7("STM32H74x/H75x", true, 0x5802_44e0, &[part(0x450, "H743ZI", 128)]),
    stm32h7("STM32H7Ax/H7Bx", false, 0x5802_4540, &[part(0x480, "H7A3ZI", 128)]),
    Family { priority_bits: 3, ..stm32("STM32L5", M33, U5, L4_DMA, m33_port(0x4002_104c), &[
        part(0x472, "L552ZE", 256),
    ]) },
    stm32("STM32U3", M33, U5, gpdma(0x4003_0c88, 12), m33_port(0x4003_0c8c), &[
        part(0x454, "U385RG", 256), part(0x42a, "", 256),
    ]),
    stm32("STM32U5", M33, U5, gpdma(0x4602_0c88, 16), m33_port(0x4602_0c8c), &[
        part(0x455, "U545RE", 256), part(0x476, "U5G9ZJ", 3008), part(0x481, "U5A5ZJ", 2496),
        part(0x482, "U575ZI", 768),
    ]),
    Family { core_port: 1, ..stm32("STM32H5", M33, H5, H5_DMA, m33_port(0x4402_0c8c), &[
        part(0x474, "H503RB", 32), part(0x478, "H533RE", 272), part(0x484, "H563ZI", 640),
    ]) },
    stm32("STM32F0", M0, small(0, gate(0x4002_1018, 22)), F1_DMA, None, &[
        part(0x440, "F030R8", 8), part(0x442, "F091RC", 32), part(0x444, "F031K6", 4),
        part(0x445, "F042K6", 6), part(0x448, "F072RB", 16),
    ]),
    stm32("STM32G0", M0, G0, G0_DMA, None, &[
        part(0x456, "G051K8", 18), part(0x460, "G071RB", 36), part(0x466, "G031K8", 8),
        part(0x467, "G0B1RE", 144),
    ]),
    stm32("STM32C0", M0, G0, G0_DMA, None, &[
        part(0x443, "C011F6", 6), part(0x453, "C031C6", 12), part(0x493, "C071RB", 24),
        part(0x44c, "C051C8", 12), part(0x44d, "C092RC", 30),
    ]),
    stm32("STM32L0", M0, small(1, gate(0x4002_1034, 22)), dma(gate(0x4002_1030, 0)), None, &[
        part(0x457, "L011K4", 2), part(0x425, "L031K6", 8), part(0x417, "L053R8", 8),
        part(0x447, "L073RZ", 20),
    ]),
    stm32("STM32U0", M0, U0, L4_DMA, None, &[
        part(0x459, "U031R8", 12), part(0x489, "U083RC", 40),
    ]),
    nrf52("nRF52832", 0x5000_0748, &[part(0x52832, "nRF52832_xxAA", 32)]),
    nrf52("nRF52833/nRF52840", 0x5000_0a00, &[
        part(0x52833, "nRF52833_xxAA", 128), part(0x52840, "nRF52840_xxAA", 256),
    ]),
    raspberry_pi("RP2040", M0, &[part(0x1002, "RP2040", 264)]),
    raspberry_pi("RP235x", M33, &[part(0x40, "RP235x", 520)]),
    GENERIC,
];

/// Part numbers that start like a row's name, and are other chips.
const LOOKALIKES: [&str; 3] = ["WBA", "WB0", "WL3"];

/// The chip families that can be named.
pub fn chip_families() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().map(|family| family.name)
}

/// The family of a part number such as `STM32F411RETx`, `f411` or `H743`.
pub(super) fn family_named(name: &str) -> Option<&'static Family> {
    let bare = |name: &str| name.trim().to_uppercase().trim_start_matches("STM32").to_owned();
    let starts_it = |pattern: &str| bare(name).starts_with(bare(pattern).trim_end_matches('X'));
    let family = FAMILIES.iter().find(|family| family.name.split('/').any(starts_it));
    family.filter(|_| !LOOKALIKES.into_iter().any(starts_it))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_part_number_names_its_family() {
        for (typed, family) in [
            ("STM32F411RETx", "STM32F411"),
            ("f407", "STM32F4"),
            ("H753ZI", "STM32H74x/H75x"),
            ("stm32h7b0", "STM32H7Ax/H7Bx"),
            ("cortex-m7", "Cortex-M"),
            ("nRF52840_xxAA", "nRF52833/nRF52840"),
            ("rp2350", "RP235x"),
            ("STM32WB55RG", "STM32WB"),
            ("STM32WBA52", ""),
            ("LPC55S69", ""),
        ] {
            assert_eq!(super::family_named(typed).map_or("", |family| family.name), family);
        }
    }
}
