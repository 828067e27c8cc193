//! Interrupt names from a CMSIS-SVD file.

use std::collections::BTreeMap;

use roxmltree::Document;
use svd_parser::svd::Interrupt;
use svd_parser::{Config, Parse, ValidateLevel};

use super::Error;
use crate::Exception;

const MAX_NESTING: usize = 64;

/// What an SVD file says about a chip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Svd {
    pub(super) interrupts: BTreeMap<Exception, String>,
}

impl Svd {
    /// Reads the file's text. Vendors' files break the schema in small ways, so the registers are
    /// not looked at.
    pub fn parse(xml: &str) -> Result<Self, Error> {
        if nesting_depth(xml) > MAX_NESTING {
            return Err(Error::NotSvd(format!("it nests over {MAX_NESTING} deep")));
        }
        let xml = xml.trim_start_matches('\u{feff}').trim_start();
        let document = Document::parse(xml).map_err(|error| Error::NotSvd(error.to_string()))?;
        if !document.root_element().has_tag_name("device") {
            return Err(Error::NotSvd("it describes no device".into()));
        }
        let config = Config::default().validate_level(ValidateLevel::Disabled);
        let mut interrupts = BTreeMap::new();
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

/// The most elements that are open at once. The XML parser recurses, so this is measured first.
fn nesting_depth(mut xml: &str) -> usize {
    const OPAQUE: [(&str, &str); 3] = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
    let mut depth = 0usize;
    let mut deepest = 0;
    while let Some((_, tag)) = xml.split_once('<') {
        if let Some((inside, end)) =
            OPAQUE.iter().find_map(|(start, end)| Some((tag.strip_prefix(start)?, end)))
        {
            xml = inside.split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        let mut quote = None;
        let end = tag.find(|c| {
            match quote {
                Some(open) if open == c => quote = None,
                None if c == '"' || c == '\'' => quote = Some(c),
                _ => {}
            }
            c == '>' && quote.is_none()
        });
        let inside;
        (inside, xml) = tag.split_at(end.unwrap_or(tag.len()));
        if inside.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !inside.ends_with('/') {
            depth += 1;
            deepest = deepest.max(depth);
        }
    }
    deepest
}
