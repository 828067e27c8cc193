//! A dense table of ordinary widgets, for a few dozen rows.

use eframe::egui::{
    Align, Align2, Color32, Layout, Rect, Response, Sense, TextWrapMode, Ui, UiBuilder, vec2,
};

use super::pieces;
use super::theme::{Palette, ROW_HEIGHT};

const NAME_WIDTH: f32 = 170.0;
const WIDEST_COLUMN: f32 = 120.0;

/// One row: a name, and then cells of equal width that are flush right.
pub(crate) struct TableRow<'a> {
    ui: &'a mut Ui,
    rest: Rect,
    column_width: f32,
    cells: usize,
    shares: &'a [f32],
}

impl<'a> TableRow<'a> {
    pub(crate) fn new(ui: &'a mut Ui, columns: usize, is_selected: bool) -> Self {
        ui.spacing_mut().item_spacing.y = 0.0;
        let column_width = ((ui.available_width() - NAME_WIDTH - 12.0) / columns as f32)
            .clamp(64.0, WIDEST_COLUMN);
        let size = vec2(NAME_WIDTH + column_width * columns as f32 + 4.0, ROW_HEIGHT);
        let (rest, _) = ui.allocate_exact_size(size, Sense::hover());
        if is_selected || ui.rect_contains_pointer(rest) {
            ui.painter().rect_filled(rest, 3.0, Palette::of(ui).raised.gamma_multiply(0.7));
        }
        Self { ui, rest, column_width, cells: 0, shares: &[] }
    }

    /// Makes the cells after the name wider or narrower by these factors, whose mean should be 1.
    pub(crate) fn with_shares(self, shares: &'a [f32]) -> Self {
        Self { shares, ..self }
    }

    pub(crate) fn is_visible(&self) -> bool {
        self.ui.is_rect_visible(self.rest)
    }

    fn take(&mut self, width: f32) -> Rect {
        let width = width
            * self.cells.checked_sub(1).and_then(|cell| self.shares.get(cell)).unwrap_or(&1.0);
        self.cells += 1;
        let (rect, rest) = self.rest.split_left_right_at_x(self.rest.left() + width);
        self.rest = rest;
        rect.with_min_x(rect.left() + 4.0)
    }

    fn place<R>(&mut self, width: f32, layout: Layout, add: impl FnOnce(&mut Ui) -> R) -> R {
        let rect = self.take(width);
        // Rows out of sight are skipped, so an ID that counted cells would change with scrolling.
        let row = ((rect.top() - self.ui.min_rect().top()) / ROW_HEIGHT).round() as i32;
        let id = self.ui.scope_id().with((row, self.cells));
        let mut ui = self.ui.new_child(UiBuilder::new().scope_id(id).max_rect(rect).layout(layout));
        ui.style_mut().wrap_mode = Some(TextWrapMode::Truncate);
        add(&mut ui)
    }

    pub(crate) fn first<R>(&mut self, add: impl FnOnce(&mut Ui) -> R) -> R {
        self.place(NAME_WIDTH, Layout::left_to_right(Align::Center), add)
    }

    pub(crate) fn name(&mut self, color: Option<Color32>, name: &str) {
        let rect = self.take(NAME_WIDTH);
        pieces::painted_name(self.ui, rect, color.unwrap_or(Color32::TRANSPARENT), name);
    }

    pub(crate) fn cell<R>(&mut self, add: impl FnOnce(&mut Ui) -> R) -> R {
        self.wide_cell(1, add)
    }

    pub(crate) fn wide_cell<R>(&mut self, columns: usize, add: impl FnOnce(&mut Ui) -> R) -> R {
        self.place(self.column_width * columns as f32, Layout::right_to_left(Align::Center), add)
    }

    /// Painted without a `Ui` of its own, which would take most of the time of a long table.
    pub(crate) fn text(&mut self, text: Option<String>) {
        let palette = Palette::of(self.ui);
        let color = if text.is_some() { palette.text } else { palette.faint };
        self.tinted(text.as_deref().unwrap_or("–"), color);
    }

    pub(crate) fn tinted(&mut self, text: &str, color: Color32) -> Response {
        let rect = self.take(self.column_width);
        pieces::painted_label(self.ui, rect, Align2::RIGHT_CENTER, text, color)
    }
}
