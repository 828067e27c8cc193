//! Picks lines out of the log.

use swoscope_decoder::{Cycles, Port};

use super::RowFilter;
use crate::model::LogLine;
use crate::storage::SealedPage;

/// Lets through the lines that have a text, and whose port is not plotted.
#[derive(Clone, PartialEq)]
pub(crate) struct LineFilter {
    /// In lower case.
    pub(crate) text: String,
    pub(crate) plotted: Vec<Port>,
}

impl RowFilter for LineFilter {
    type Row = LogLine;
    const WANTS_LINES: bool = true;

    fn line(&mut self, line: &LogLine, rows: &mut Vec<LogLine>) {
        if !self.plotted.contains(&line.port) && line.text.to_lowercase().contains(&self.text) {
            rows.push(line.clone());
        }
    }

    fn count(&self, page: &SealedPage) -> Option<u64> {
        (page.lines == 0 || (self.text.is_empty() && self.plotted.is_empty())).then_some(page.lines)
    }

    fn time(line: &LogLine) -> Cycles {
        line.at
    }
}
