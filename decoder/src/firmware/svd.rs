//! Interrupt names from a CMSIS-SVD file.

use std::collections::BTreeMap;

use svd_parser::{Config, ValidateLevel};

use super::Error;
use crate::Exception;

/// What an SVD file says about a chip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Svd {
    pub(super) interrupts: BTreeMap<Exception, String>,
}

impl Svd {
    /// Reads the file's text. Vendors' files break the schema in small ways, which is let pass.
    pub fn parse(xml: &str) -> Result<Self, Error> {
        let config = Config::default().validate_level(ValidateLevel::Disabled).ignore_enums(true);
        let device = svd_parser::parse_with_config(xml.trim_start(), &config)
            .map_err(|error| Error::NotSvd(error.root_cause().to_string()))?;
        let mut interrupts = BTreeMap::new();
        for interrupt in device.peripherals.iter().flat_map(|peripheral| &peripheral.interrupt) {
            if let Ok(irq) = u16::try_from(interrupt.value) {
                interrupts
                    .entry(Exception::from_irq(irq))
                    .or_insert_with(|| interrupt.name.trim().to_owned());
            }
        }
        Ok(Self { interrupts })
    }
}
