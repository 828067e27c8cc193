//! What differs between chips, as rows of a table.

use super::registers::Register;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Core {
    M3,
    M4,
    M7,
    M33,
    /// A later core with an ITM, or one that is not known here.
    Other,
}

/// The vendor's block that lets trace out of the chip, and keeps its clock running in sleep.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dbgmcu {
    pub(super) idcode: Register,
    pub(super) enable: u32,
    /// The field that must be zero for the pin to be asynchronous.
    pub(super) trace_mode: u32,
}

impl Dbgmcu {
    /// The bits that keep clocks running in sleep, stop and standby.
    pub(super) const LOW_POWER: u32 = 0x7;

    pub(super) const fn control(&self) -> Register {
        self.idcode.offset("DBGMCU_CR", 4)
    }
}

/// GPIO port B, whose pin 3 is SWO on every STM32.
#[derive(Clone, Copy, Debug)]
pub(super) struct PortB {
    pub(super) moder: Register,
    pub(super) clock: Register,
    pub(super) clock_enable: u32,
}

impl PortB {
    pub(super) const PIN_3_MODE: u32 = 3 << 6;
    pub(super) const PIN_3_ALTERNATE: u32 = 2 << 6;
    pub(super) const PIN_3_FUNCTION: u32 = 0xf << 12;

    const fn at(base: u32, clock: u32, clock_bit: u32) -> Option<Self> {
        let moder = Register::at("GPIOB_MODER", base);
        let clock = Register::at("RCC_AHBENR", clock);
        Some(Self { moder, clock, clock_enable: 1 << clock_bit })
    }

    pub(super) const fn speed(&self) -> Register {
        self.moder.offset("GPIOB_OSPEEDR", 0x08)
    }

    pub(super) const fn function(&self) -> Register {
        self.moder.offset("GPIOB_AFRL", 0x20)
    }
}

/// What drives the pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Output {
    /// The core's TPIU, on the core clock.
    Tpiu,
    /// A separate SWO block on a clock of its own, behind a funnel on some parts.
    H7 { has_funnel: bool },
}

/// RM0433, "Debug infrastructure" and "Reset and clock control".
pub(super) mod h7 {
    use super::Register;

    pub(crate) const SWO: Register = Register::at("SWO", 0xe00e_3000).via(2);
    pub(crate) const FUNNEL: Register = Register::at("SWTF_CTRL", 0xe00e_4000).via(2);
    pub(crate) const FUNNEL_PORT_M7: u32 = 1;
    pub(crate) const FUNNEL_PORTS: u32 = 3;
    const RCC: Register = Register::at("RCC", 0x5802_4400);
    pub(crate) const CFGR: Register = RCC.offset("RCC_CFGR", 0x10);
    pub(crate) const SWS: u32 = 7 << 3;
    pub(crate) const SWS_PLL1: u32 = 3 << 3;
    pub(crate) const D1CFGR: Register = RCC.offset("RCC_D1CFGR", 0x18);
    pub(crate) const PLLCFGR: Register = RCC.offset("RCC_PLLCFGR", 0x2c);
    pub(crate) const DIVR1EN: u32 = 1 << 18;
    pub(crate) const PLL1DIVR: Register = RCC.offset("RCC_PLL1DIVR", 0x30);
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Family {
    pub(super) name: &'static str,
    pub(super) core: Core,
    /// The low 12 bits of DBGMCU_IDCODE, each with a part of that die to flash it as.
    pub(super) parts: &'static [(u32, &'static str)],
    pub(super) dbgmcu: Option<Dbgmcu>,
    pub(super) port_b: Option<PortB>,
    pub(super) output: Output,
}

const fn dbgmcu(address: u32, enable: u32) -> Dbgmcu {
    Dbgmcu { idcode: Register::at("DBGMCU_IDCODE", address), enable, trace_mode: 3 << 6 }
}

/// DBG_SLEEP, DBG_STOP, DBG_STANDBY and TRACE_IOEN.
const CLASSIC: Dbgmcu = dbgmcu(0xe004_2000, 0x27);
/// DBG_STOP, DBG_STANDBY, TRACE_IOEN and TRACE_EN. These clocks run in sleep anyway.
const L5_U5: Dbgmcu = dbgmcu(0xe004_4000, 0x36);
const H5: Dbgmcu = dbgmcu(0x4402_4000, 0x36);
/// The low-power bits, and the trace and debug clocks of both domains.
const H7: Dbgmcu = Dbgmcu {
    idcode: Register::at("DBGMCU_IDC", 0xe00e_1000).via(2),
    enable: 0x0070_0007,
    trace_mode: 0,
};

const F4_PORT: Option<PortB> = PortB::at(0x4002_0400, 0x4002_3830, 1);
const L4_PORT: Option<PortB> = PortB::at(0x4800_0400, 0x4002_104c, 1);
const H7_PORT: Option<PortB> = PortB::at(0x5802_0400, 0x5802_44e0, 1);

const fn stm32(
    name: &'static str,
    core: Core,
    parts: &'static [(u32, &'static str)],
    dbgmcu: Dbgmcu,
    port_b: Option<PortB>,
) -> Family {
    Family { name, core, parts, dbgmcu: Some(dbgmcu), port_b, output: Output::Tpiu }
}

const fn stm32h7(
    name: &'static str,
    parts: &'static [(u32, &'static str)],
    has_funnel: bool,
) -> Family {
    Family { output: Output::H7 { has_funnel }, ..stm32(name, Core::M7, parts, H7, H7_PORT) }
}

/// Any Cortex-M with an ITM. Its firmware has to route the pin and keep the clock running.
pub(super) const GENERIC: Family = Family {
    name: "Cortex-M",
    core: Core::Other,
    parts: &[],
    dbgmcu: None,
    port_b: None,
    output: Output::Tpiu,
};

/// A part number takes the first row whose name starts it.
#[rustfmt::skip]
pub(super) const FAMILIES: [Family; 16] = [
    stm32("STM32F401", Core::M4, &[(0x423, "F401RC"), (0x433, "F401RE")], CLASSIC, F4_PORT),
    stm32("STM32F411", Core::M4, &[(0x431, "F411RE")], CLASSIC, F4_PORT),
    // The F1 routes its pins through AFIO, whose setting cannot be read back.
    stm32("STM32F1", Core::M3, &[
        (0x410, "F103RB"), (0x412, "F103R6"), (0x414, "F103RE"), (0x418, "F107RC"),
        (0x420, "F100RB"), (0x428, "F100RE"), (0x430, "F103RG"),
    ], CLASSIC, None),
    stm32("STM32F3", Core::M4, &[
        (0x422, "F303RC"), (0x432, "F373RC"), (0x438, "F334R8"), (0x439, "F302R8"),
        (0x446, "F303RE"),
    ], CLASSIC, PortB::at(0x4800_0400, 0x4002_1014, 18)),
    stm32("STM32F4", Core::M4, &[
        (0x413, "F407VG"), (0x419, "F429ZI"), (0x421, "F446RE"), (0x434, "F469NI"),
        (0x441, "F412ZG"), (0x458, "F410RB"), (0x463, "F413ZH"),
    ], CLASSIC, F4_PORT),
    stm32("STM32F7", Core::M7, &[
        (0x449, "F746ZG"), (0x451, "F767ZI"), (0x452, "F722ZE"),
    ], CLASSIC, F4_PORT),
    stm32("STM32L4", Core::M4, &[
        (0x415, "L476RG"), (0x435, "L433RC"), (0x461, "L496ZG"), (0x462, "L452RE"),
        (0x464, "L412RB"), (0x470, "L4R5ZI"), (0x471, "L4P5ZG"),
    ], CLASSIC, L4_PORT),
    stm32("STM32G4", Core::M4, &[
        (0x468, "G431RB"), (0x469, "G474RE"), (0x479, "G491RE"),
    ], CLASSIC, L4_PORT),
    stm32h7("STM32H72x/H73x", &[(0x483, "H723ZG")], false),
    stm32h7("STM32H74x/H75x", &[(0x450, "H743ZI")], true),
    stm32h7("STM32H7Ax/H7Bx", &[(0x480, "H7A3ZI")], false),
    stm32("STM32L5", Core::M33, &[
        (0x472, "L552ZE"),
    ], L5_U5, PortB::at(0x4202_0400, 0x4002_104c, 1)),
    stm32("STM32U5", Core::M33, &[
        (0x455, "U545RE"), (0x476, "U5G9ZJ"), (0x481, "U5A5ZJ"), (0x482, "U575ZI"),
    ], L5_U5, PortB::at(0x4202_0400, 0x4602_0c8c, 1)),
    stm32("STM32H5", Core::M33, &[
        (0x474, "H503RB"), (0x478, "H533RE"), (0x484, "H563ZI"),
    ], H5, PortB::at(0x4202_0400, 0x4402_0c8c, 1)),
    stm32("STM32F2", Core::M3, &[(0x411, "F207ZG")], CLASSIC, F4_PORT),
    GENERIC,
];

/// The chip families that can be named.
pub fn chip_families() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().map(|family| family.name)
}

/// The family of a part number such as `STM32F411RETx`, `f411` or `H743`.
pub(super) fn family_named(name: &str) -> Option<Family> {
    let bare = |name: &str| name.trim().to_uppercase().trim_start_matches("STM32").to_owned();
    let starts_it = |pattern: &str| bare(name).starts_with(bare(pattern).trim_end_matches('X'));
    FAMILIES.into_iter().find(|family| family.name.split('/').any(starts_it))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_part_number_names_its_family() {
        let typed = ["STM32F411RETx", "f407", "H753ZI", "stm32h7b0", "cortex-m7", "nRF52840"];
        assert_eq!(
            typed.map(|name| super::family_named(name).map_or("", |family| family.name)),
            ["STM32F411", "STM32F4", "STM32H74x/H75x", "STM32H7Ax/H7Bx", "Cortex-M", ""]
        );
    }
}
