//! Picks lines out of the log.

use swoscope_decoder::{Cycles, Port};

use super::RowFilter;
use crate::model::{Level, LogLine, LogStream};
use crate::storage::SealedPage;

/// Lets through the lines that have a text and a level, and whose port is not plotted.
#[derive(Clone, PartialEq)]
pub(crate) struct LineFilter {
    /// In lower case.
    pub(crate) text: String,
    pub(crate) least: Level,
    pub(crate) plotted: Vec<Port>,
}

impl RowFilter for LineFilter {
    type Row = LogLine;
    const WANTS_LINES: bool = true;

    fn line(&mut self, line: &LogLine, rows: &mut Vec<LogLine>) {
        let is_plotted =
            matches!(line.stream, LogStream::Port(port) if self.plotted.contains(&port));
        if !is_plotted
            && line.rank() >= self.least
            && line.to_string().to_lowercase().contains(&self.text)
        {
            rows.push(line.clone());
        }
    }

    fn count(&self, page: &SealedPage) -> Option<u64> {
        let lets_all =
            self.text.is_empty() && self.plotted.is_empty() && self.least == Level::Trace;
        (page.lines == 0 || lets_all).then_some(page.lines)
    }

    fn time(line: &LogLine) -> Cycles {
        line.at
    }
}
