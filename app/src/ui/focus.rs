//! Shows where the keyboard's focus is, and keeps it in sight.

use eframe::egui::{Context, Painter, Response, ScrollArea, StrokeKind, Ui, vec2};

use super::theme::{Palette, ROW_HEIGHT};

fn focused(ctx: &Context) -> Option<Response> {
    ctx.read_response(ctx.memory(|memory| memory.focused())?)
}

/// To be called once everything is drawn. A text field has a frame of its own for this.
pub(super) fn ring(ui: &Ui) {
    let Some(response) = focused(ui.ctx()).filter(|_| !ui.ctx().text_edit_focused()) else {
        return;
    };
    let (rect, palette) = (response.interact_rect, Palette::of(ui));
    if rect.is_positive() {
        let painter = Painter::new(ui.ctx().clone(), response.layer_id, rect.expand(4.0));
        painter.rect_stroke(rect.expand(1.0), 5.0, (1.5, palette.strong), StrokeKind::Outside);
    }
}

/// Shows `area`, scrolled to whatever in it has just got the focus.
pub(super) fn scrolling<R>(area: ScrollArea, ui: &mut Ui, add: impl FnOnce(&mut Ui) -> R) -> R {
    let shown = area.show(ui, |ui| {
        let inner = add(ui);
        reveal(ui);
        inner
    });
    shown.inner
}

/// To be called at the end of a scroll area's content.
pub(super) fn reveal(ui: &Ui) {
    let is_inside = |response: &Response| {
        response.layer_id == ui.layer_id()
            && ui.min_rect().contains(response.rect.center())
            && response.interact_rect.y_range() == response.rect.intersect(ui.clip_rect()).y_range()
    };
    if let Some(response) = focused(ui.ctx()).filter(Response::gained_focus).filter(is_inside) {
        // A table draws only the rows in sight, so the next one has to come into it too.
        ui.scroll_to_rect(response.rect.expand2(vec2(0.0, ROW_HEIGHT)), None);
    }
}
