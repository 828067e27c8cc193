//! probe-rs's ST-LINK driver without the product.

use probe_rs::architecture::arm::dp::{DpAddress, DpRegisterAddress};
use probe_rs::architecture::arm::sequences::DefaultArmSequence;
use probe_rs::architecture::arm::{
    ArmDebugInterface, ArmError, FullyQualifiedApAddress, SwoConfig,
};
use probe_rs::probe::list::Lister;
use swoscope_capture::Baud;
use swoscope_decoder::{Address, Hz};

const CORE_PORT: FullyQualifiedApAddress = FullyQualifiedApAddress::v1_with_default_dp(0);
const DP_ABORT: DpRegisterAddress = DpRegisterAddress { address: 0, bank: None };
const CLEAR_STICKY_FLAGS: u32 = 0x1e;

pub(crate) struct Driver(Box<dyn ArmDebugInterface>);

impl Driver {
    pub(crate) fn attach() -> Self {
        let mut probe = Lister::new().list_all()[0].open().unwrap();
        probe.attach_to_unspecified().unwrap();
        Self(probe.try_into_arm_debug_interface(DefaultArmSequence::create()).unwrap())
    }

    pub(crate) fn read(&mut self, address: Address) -> Result<u32, ArmError> {
        self.0.memory_interface(&CORE_PORT)?.read_word_32(address.0.into())
    }

    pub(crate) fn write(&mut self, address: Address, value: u32) -> Result<(), ArmError> {
        self.0.memory_interface(&CORE_PORT)?.write_word_32(address.0.into(), value)
    }

    pub(crate) fn write_abort(&mut self) {
        self.0.write_raw_dp_register(DpAddress::Default, DP_ABORT, CLEAR_STICKY_FLAGS).unwrap();
    }

    /// Drives NRST, which is bit 7 of the pins.
    pub(crate) fn hold_reset(&mut self, held: bool) {
        self.0.swj_pins(u32::from(!held) << 7, 1 << 7, 0).unwrap();
    }

    pub(crate) fn start_swo(&mut self, clock: Hz, baud: Baud) {
        let config = SwoConfig::new(clock.0.try_into().unwrap()).set_baud(baud.0);
        self.0.enable_swo(&config).unwrap();
    }

    pub(crate) fn read_swo(&mut self) -> Vec<u8> {
        self.0.read_swo().unwrap()
    }
}
