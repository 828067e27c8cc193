//! Programs the trace units, and puts them back as they were.

use std::time::Duration;

use swoscope_decoder::Hz;

use super::clock::BaudSetting;
use super::families::{Dbgmcu, Family, Output, PortB, h7};
use super::link::Link;
use super::registers::{LAR_OFFSET, Register, UNLOCK_KEY, debug, dwt, etm, itm, tpiu};
use crate::Diagnosis;
use crate::host_clock::HostClock;

/// Some bits of a register that we set, and what they were before.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub(super) register: Register,
    mask: u32,
    ours: u32,
    theirs: u32,
    /// Whether trace stops or goes wrong when these bits change.
    is_vital: bool,
}

impl Setting {
    pub(super) fn holds(&self, link: &mut Link) -> Result<bool, Diagnosis> {
        Ok(link.read(self.register)? & self.mask == self.ours)
    }
}

pub(super) struct TraceUnits {
    family: Family,
    /// In the order in which they were first made.
    settings: Vec<Setting>,
    enabled_debug: bool,
}

impl TraceUnits {
    pub(super) fn new(family: Family) -> Self {
        Self { family, settings: Vec::new(), enabled_debug: false }
    }

    pub(super) fn vital_settings(&self) -> impl Iterator<Item = &Setting> {
        self.settings.iter().filter(|setting| setting.is_vital)
    }

    /// Powers the units and starts the cycle counter, with no trace coming out.
    pub(super) fn prepare(&mut self, link: &mut Link, host: &HostClock) -> Result<(), Diagnosis> {
        self.start_counter(link, true)?;
        self.silence(link, host)
    }

    /// Starts the cycle counter, and keeps the core's clock running while it sleeps.
    pub(super) fn start_counter(
        &mut self,
        link: &mut Link,
        with_pin: bool,
    ) -> Result<(), Diagnosis> {
        // Whether trace needs this depends on the chip. By itself it does not halt the core.
        if link.read(debug::DHCSR)? & debug::C_DEBUGEN == 0 {
            link.write(debug::DHCSR, debug::DBGKEY | debug::C_DEBUGEN)?;
            self.enabled_debug = true;
        }
        self.set(link, debug::DEMCR, debug::TRCENA, debug::TRCENA)?;
        if let Some(dbgmcu) = self.family.dbgmcu {
            let all = dbgmcu.enable | dbgmcu.trace_mode;
            let awake = dbgmcu.enable & Dbgmcu::LOW_POWER;
            let (mask, value) = if with_pin { (all, dbgmcu.enable) } else { (awake, awake) };
            self.set(link, dbgmcu.control(), mask, value)?;
        }
        link.write(itm::LAR, UNLOCK_KEY)?;
        link.write(dwt::LAR, UNLOCK_KEY)?;
        // The counter is never stopped or written, since firmware may keep time by it.
        self.set(link, dwt::CTRL, dwt::CYCCNTENA, dwt::CYCCNTENA)
    }

    /// Stops the sources first, and then waits for the ITM to run dry.
    fn silence(&mut self, link: &mut Link, host: &HostClock) -> Result<(), Diagnosis> {
        if self.settings.iter().any(|setting| setting.register == etm::CR) {
            super::etm::pause(link, self, host)?;
        }
        self.set_unchecked(link, dwt::CTRL, dwt::OTHER_SOURCES, 0)?;
        self.set(link, dwt::CTRL, dwt::EXCTRCENA | dwt::SYNCTAP, 0)?;
        self.set(link, itm::TCR, itm::TCR_FIELDS, 0)?;
        // An ITM whose output is blocked stays busy, and can be set up all the same.
        for _ in 0..20 {
            if link.read(itm::TCR)? & itm::BUSY == 0 {
                break;
            }
            host.sleep(Duration::from_millis(1));
        }
        link.stop_swo();
        Ok(())
    }

    /// Sets up the pin, then the probe, and the sources last, so that the first byte is good.
    pub(super) fn start(
        &mut self,
        link: &mut Link,
        trace_clock: Hz,
        rate: BaudSetting,
        is_framed: bool,
    ) -> Result<(), Diagnosis> {
        let port = match self.family.output {
            Output::Tpiu => {
                self.set_unchecked(link, tpiu::CSPSR, u32::MAX, 1)?;
                self.set(
                    link,
                    tpiu::FFCR,
                    tpiu::FFCR_ENFCONT,
                    if is_framed { tpiu::FFCR_ENFCONT } else { 0 },
                )?;
                tpiu::BASE
            }
            Output::H7 { has_funnel } => {
                self.route_h7(link, has_funnel)?;
                h7::SWO
            }
        };
        self.set(
            link,
            port.offset("TPIU_ACPR", tpiu::ACPR_OFFSET),
            tpiu::ACPR_PRESCALER,
            rate.divisor - 1,
        )?;
        self.set(
            link,
            port.offset("TPIU_SPPR", tpiu::SPPR_OFFSET),
            tpiu::SPPR_TXMODE,
            tpiu::SPPR_UART,
        )?;

        link.start_swo(trace_clock, rate.baud)?;
        // Changing the pin's mode makes glitches.
        for _ in 0..64 {
            if link.read_swo().is_none_or(|bytes| bytes.is_empty()) {
                break;
            }
        }

        self.set_unchecked(link, itm::TER, u32::MAX, 0)?;
        self.set_unchecked(link, itm::TPR, 0xf, 0)?;
        self.set(
            link,
            itm::TCR,
            itm::TCR_FIELDS,
            itm::ITMENA | itm::TSENA | itm::SYNCENA | itm::TXENA | itm::BUS_ID_1,
        )?;
        self.set(
            link,
            dwt::CTRL,
            dwt::EXCTRCENA | dwt::SYNCTAP,
            dwt::EXCTRCENA | dwt::SYNCTAP_BIT_24,
        )?;
        // The ports open last, so that no ready mark comes without the entry that answers it.
        self.set_unchecked(link, itm::TER, u32::MAX, u32::MAX)?;
        Ok(())
    }

    fn route_h7(&mut self, link: &mut Link, has_funnel: bool) -> Result<(), Diagnosis> {
        link.write(h7::SWO.offset("SWO_LAR", LAR_OFFSET), UNLOCK_KEY)?;
        if has_funnel {
            link.write(h7::FUNNEL.offset("SWTF_LAR", LAR_OFFSET), UNLOCK_KEY)?;
            self.set(link, h7::FUNNEL, h7::FUNNEL_PORTS, h7::FUNNEL_PORT_M7)?;
        }
        if let Some(port) = self.family.port_b {
            // The clock stays on afterwards: firmware may have come to need it.
            let clocks = link.read(port.clock)?;
            link.write(port.clock, clocks | port.clock_enable)?;
            self.set_unchecked(link, port.speed(), PortB::PIN_3_MODE, PortB::PIN_3_MODE)?;
        }
        Ok(())
    }

    /// Leaves the cycle counter running afterwards. Firmware that sets itself up while the counter
    /// runs cannot be seen to switch it on, and may depend on it.
    pub(super) fn keep_counter_running(&mut self) {
        for setting in &mut self.settings {
            let is_counter = (setting.register, setting.mask) == (dwt::CTRL, dwt::CYCCNTENA);
            if is_counter || setting.register == debug::DEMCR {
                setting.theirs = setting.ours;
            }
        }
    }

    /// Undoes our settings, apart from those that firmware has changed since.
    pub(super) fn restore(&mut self, link: &mut Link, host: &HostClock) -> Result<(), Diagnosis> {
        if self.settings.iter().any(|setting| setting.register == itm::TCR) {
            self.silence(link, host)?;
        }
        for setting in std::mem::take(&mut self.settings).into_iter().rev() {
            let value = link.read(setting.register)?;
            if value & setting.mask == setting.ours {
                link.write(setting.register, value & !setting.mask | setting.theirs)?;
            }
        }
        // Switching debug off would also resume a core that a breakpoint has halted.
        if std::mem::take(&mut self.enabled_debug) && link.read(debug::DHCSR)? & debug::S_HALT == 0
        {
            link.write(debug::DHCSR, debug::DBGKEY)?;
        }
        Ok(())
    }

    /// Sets bits that trace depends on, and reads them back.
    pub(super) fn set(
        &mut self,
        link: &mut Link,
        register: Register,
        mask: u32,
        value: u32,
    ) -> Result<(), Diagnosis> {
        let setting = self.set_unchecked(link, register, mask, value)?;
        setting.is_vital = true;
        if setting.holds(link)? {
            Ok(())
        } else {
            Err(Diagnosis::SetupRefused { register: register.name })
        }
    }

    /// Sets bits that a chip may not have, or that firmware is free to change.
    pub(super) fn set_unchecked(
        &mut self,
        link: &mut Link,
        register: Register,
        mask: u32,
        ours: u32,
    ) -> Result<&mut Setting, Diagnosis> {
        let found = link.read(register)?;
        let theirs = found & mask;
        let index =
            match self.settings.iter().position(|s| (s.register, s.mask) == (register, mask)) {
                Some(index) => index,
                None => {
                    self.settings.push(Setting { register, mask, ours, theirs, is_vital: false });
                    self.settings.len() - 1
                }
            };
        let setting = &mut self.settings[index];
        // If firmware has been here since, its value is the one to go back to.
        if theirs != setting.ours {
            setting.theirs = theirs;
        }
        setting.ours = ours;
        link.write(register, found & !mask | ours)?;
        Ok(setting)
    }
}
