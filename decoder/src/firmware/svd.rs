//! Interrupt names from a CMSIS-SVD file.

use std::collections::BTreeMap;

use roxmltree::Document;
use svd_parser::svd::Interrupt;
use svd_parser::{Config, Parse, ValidateLevel};

use super::{Error, nesting};
use crate::Exception;

const DEEPEST_NESTING: usize = 64;

/// What an SVD file says about a chip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Svd {
    pub(super) interrupts: BTreeMap<Exception, String>,
}

impl Svd {
    /// Reads the file's text. Vendors' files break the schema in small ways, so the registers are
    /// not looked at.
    pub fn parse(xml: &str) -> Result<Self, Error> {
        if nesting::of_xml(xml) > DEEPEST_NESTING {
            return Err(Error::NotSvd(format!("it nests over {DEEPEST_NESTING} deep")));
        }
        let xml = xml.trim_start_matches('\u{feff}').trim_start();
        let document = Document::parse(xml).map_err(|error| Error::NotSvd(error.to_string()))?;
        if !document.root_element().has_tag_name("device") {
            return Err(Error::NotSvd("it describes no device".into()));
        }
        let (config, mut interrupts) =
            (Config::default().validate_level(ValidateLevel::Disabled), BTreeMap::new());
        for node in document.descendants().filter(|node| node.has_tag_name("interrupt")) {
            let interrupt = Interrupt::parse(&node, &config).map_err(|error| {
                let line = document.text_pos_at(node.range().start).row;
                Error::NotSvd(format!("the interrupt in line {line}: {error}"))
            })?;
            if let Ok(irq) = u16::try_from(interrupt.value) {
                interrupts
                    .entry(Exception::from_irq(irq))
                    .or_insert_with(|| interrupt.name.trim().to_owned());
            }
        }
        Ok(Self { interrupts })
    }
}
