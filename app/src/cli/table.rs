//! Aligned columns for a terminal.

use comfy_table::{CellAlignment, presets};

use crate::base::text::escape_controls;

const COLUMN_SPACING: u16 = 2;

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// Its first columns are text and flush left, and the rest are numbers and flush right.
pub(super) struct Table {
    pub(super) text_columns: usize,
    pub(super) titles: Vec<String>,
    pub(super) rows: Vec<Vec<String>>,
}

impl Table {
    pub(super) fn untitled(text_columns: usize) -> Self {
        Self { text_columns, titles: Vec::new(), rows: Vec::new() }
    }

    pub(super) fn new(titles: impl IntoIterator<Item: AsRef<str>>, text_columns: usize) -> Self {
        let titles = titles.into_iter().map(|title| title.as_ref().into()).collect();
        Self { titles, ..Self::untitled(text_columns) }
    }

    pub(super) fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| escape_controls(cell.as_ref())).collect());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn into_text(self) -> String {
        let mut cells = comfy_table::Table::new();
        cells.load_preset(presets::NOTHING).add_rows(self.rows);
        if !self.titles.is_empty() {
            cells.set_header(self.titles);
        }
        for (index, column) in cells.column_iter_mut().enumerate() {
            column.set_padding((0, COLUMN_SPACING));
            if index >= self.text_columns {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        cells.trim_fmt() + "\n"
    }

    /// After an empty line, unless it has no rows: then it is left out.
    pub(super) fn into_section(self) -> String {
        if self.is_empty() { String::new() } else { format!("\n{}", self.into_text()) }
    }
}

/// One part of a report, in any of its forms.
pub(super) enum Block {
    Table(Table),
    Remark(String),
    List(&'static str, Vec<String>),
}

impl Block {
    /// After an empty line.
    pub(super) fn into_section(self) -> String {
        match self {
            Self::Table(table) => table.into_section(),
            Self::Remark(text) => format!("\n{text}\n"),
            Self::List(title, items) => {
                let lines: String =
                    items.iter().map(|item| format!("- {}\n", escape_controls(item))).collect();
                format!("\n{title}:\n{lines}")
            }
        }
    }
}
