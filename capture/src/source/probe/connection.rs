//! An attached target: what every transport needs, and what is put back afterwards.

use std::time::Duration;

use swoscope_decoder::Address;

use super::families::{Family, GENERIC};
use super::flash_check::FlashCheck;
use super::link::Link;
use super::registers::{debug, scs};
use super::trace_units::TraceUnits;
use super::{ProbeOptions, chip};
use crate::source::Feed;
use crate::{Diagnosis, FirmwareMatch, Setup, SimulatedBoard};

/// How long firmware gets to start before it is looked at.
const BOOT_TIME: Duration = Duration::from_millis(100);
/// A target in reset does not answer, so it is given this long before it counts as gone.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);
/// A read of memory that takes a few milliseconds, which a link of ordinary speed can spare.
pub(super) const LARGE_READ_BYTES: usize = 512;

pub(super) struct Connection<'a> {
    pub(super) link: Link,
    pub(super) family: Family,
    /// Why the core cannot trace over SWO, if it cannot.
    pub(super) no_itm: Option<Diagnosis>,
    /// Whatever is set through these is put back at the end.
    pub(super) units: TraceUnits,
    pub(super) setup: Setup,
    pub(super) feed: &'a mut Feed,
    flash_check: FlashCheck,
}

impl<'a> Connection<'a> {
    /// Attaches and identifies the chip, without writing to it.
    pub(super) fn open(options: &ProbeOptions, feed: &'a mut Feed) -> Result<Self, Diagnosis> {
        let mut link = Link::open(options)?;
        let (family, no_itm) = match chip::identify(&mut link, options.chip.as_deref()) {
            Ok(family) => (family, None),
            Err(no_itm @ Diagnosis::NoItm { core }) => {
                (Family { name: core, ..GENERIC }, Some(no_itm))
            }
            Err(diagnosis) => return Err(diagnosis),
        };
        let setup = Setup {
            source: Some(link.name.clone()),
            simulated: options.board.is_some(),
            chip: Some(family.name.into()),
            names: options.board.as_ref().map(SimulatedBoard::names).unwrap_or_default(),
            ..Setup::default()
        };
        let units = TraceUnits::new(family);
        Ok(Self { link, family, no_itm, units, setup, feed, flash_check: FlashCheck::default() })
    }

    pub(super) fn now(&self) -> Duration {
        self.feed.clock.now()
    }

    pub(super) fn sleep(&self, time: Duration) {
        self.feed.clock.sleep(time);
    }

    /// Passes the set-up on as it is now. The first time, that starts the recording.
    pub(super) fn send_setup(&mut self) {
        self.feed.set_up(self.setup.clone());
    }

    /// Where the ELF has its RTT control block.
    pub(super) fn rtt_block(&self) -> Option<Address> {
        self.feed.overrides().firmware.as_ref()?.elf.as_ref()?.rtt_block()
    }

    /// Nothing can be measured or found in firmware that does not run, so a halted core is reset
    /// if it `may_reset`, and is else refused.
    pub(super) fn ensure_running(&mut self, may_reset: bool) -> Result<(), Diagnosis> {
        if self.link.read(debug::DHCSR)? & debug::S_HALT == 0 {
            return Ok(());
        }
        if !may_reset {
            return Err(Diagnosis::CoreHalted);
        }
        self.reset()?;
        self.wait_for_boot()
    }

    pub(super) fn reset(&mut self) -> Result<(), Diagnosis> {
        self.units.keep_counter_running();
        let demcr = self.link.read(debug::DEMCR)?;
        self.link.write(debug::DEMCR, demcr & !debug::VC_CORERESET)?;
        self.link.write(debug::DHCSR, debug::DBGKEY | debug::C_DEBUGEN)?;
        // The reset can cut off the answer to this write.
        let _ = self.link.write(scs::AIRCR, scs::AIRCR_SYSRESETREQ);
        Ok(())
    }

    pub(super) fn wait_for_boot(&mut self) -> Result<(), Diagnosis> {
        self.sleep(BOOT_TIME);
        // Reading it clears the note of the reset.
        self.link.read(debug::DHCSR)?;
        Ok(())
    }

    /// Compares a little more of the flash with the ELF, and says whether there is more to do.
    pub(super) fn check_flash(&mut self, max_bytes: usize) -> bool {
        let firmware = self.feed.overrides().firmware.clone();
        if let Some((image, matches)) = self.flash_check.step(&mut self.link, firmware, max_bytes) {
            self.setup.image = Some(image);
            self.setup.firmware =
                if matches { FirmwareMatch::Match } else { FirmwareMatch::Mismatch };
            self.send_setup();
        }
        self.flash_check.is_under_way()
    }

    /// For after a reset, since the target may have been flashed.
    pub(super) fn restart_flash_check(&mut self) {
        self.flash_check = FlashCheck::default();
    }

    pub(super) fn restore(&mut self) -> Result<(), Diagnosis> {
        self.units.restore(&mut self.link, &self.feed.clock)
    }
}
