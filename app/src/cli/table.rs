//! Aligned columns for a terminal.

use comfy_table::{CellAlignment, presets};

use crate::base::text::escape_controls;

const COLUMN_SPACING: u16 = 2;

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// Its first columns are text and flush left, and the rest are numbers and flush right.
pub(super) struct Table {
    text_columns: usize,
    cells: comfy_table::Table,
}

impl Table {
    pub(super) fn untitled(text_columns: usize) -> Self {
        let mut cells = comfy_table::Table::new();
        cells.load_preset(presets::NOTHING);
        Self { text_columns, cells }
    }

    pub(super) fn new(titles: impl IntoIterator<Item: AsRef<str>>, text_columns: usize) -> Self {
        let mut table = Self::untitled(text_columns);
        table.cells.set_header(titles.into_iter().map(|title| title.as_ref().to_owned()));
        table
    }

    pub(super) fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        self.cells.add_row(cells.into_iter().map(|cell| escape_controls(cell.as_ref())));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub(super) fn into_text(mut self) -> String {
        for (index, column) in self.cells.column_iter_mut().enumerate() {
            column.set_padding((0, COLUMN_SPACING));
            if index >= self.text_columns {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.cells.trim_fmt() + "\n"
    }

    /// After an empty line, unless it has no rows: then it is left out.
    pub(super) fn into_section(self) -> String {
        if self.is_empty() { String::new() } else { format!("\n{}", self.into_text()) }
    }
}
