//! The facts about a chip that the model enforces.

/// An access port, and an address on it.
pub(crate) type BusAddress = (u8, u32);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub(crate) cpuid: u32,
    pub(crate) core_port: u8,
    pub(crate) clock_hz: u64,
    /// DBGMCU_IDCODE and its value. DBGMCU_CR follows it.
    pub(crate) idcode: Option<(BusAddress, u32)>,
    /// The bits of DBGMCU_CR without which nothing reaches the pin.
    pub(crate) pin_bits: u32,
    /// The bit of DBGMCU_CR without which the core's clock stops in WFI.
    pub(crate) sleep_bit: u32,
    /// The unit that drives the pin, and how many core cycles make one of its own.
    pub(crate) output: BusAddress,
    pub(crate) output_divider: u64,
    pub(crate) funnel: Option<BusAddress>,
    /// GPIOB_MODER.
    pub(crate) port_b: Option<u32>,
    /// What its firmware has left in other registers.
    pub(crate) preset: &'static [(u32, u32)],
}

pub(crate) const F411: Part = Part {
    cpuid: 0x410f_c241,
    core_port: 0,
    clock_hz: 100_000_000,
    idcode: Some(((0, 0xe004_2000), 0x1000_6431)),
    pin_bits: 0x20,
    sleep_bit: 1,
    output: (0, 0xe004_0000),
    output_divider: 1,
    funnel: None,
    port_b: Some(0x4002_0400),
    // RCC_AHB1ENR, with ports A, B and C on.
    preset: &[(0x4002_3830, 0x7)],
};
