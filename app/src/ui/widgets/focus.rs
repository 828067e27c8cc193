//! Shows where the keyboard's focus is, and keeps it in sight.

use eframe::egui::{
    Context, FocusDirection, Id, Key, Modifiers, Painter, Popup, Response, ScrollArea, StrokeKind,
    Ui, vec2,
};

use super::theme::{Palette, ROW_HEIGHT};

fn focused(ctx: &Context) -> Option<Response> {
    ctx.read_response(ctx.memory(|memory| memory.focused())?)
}

/// Takes the focus into the panels, and out of menus again.
#[derive(Debug, Default)]
pub(crate) struct Focus {
    /// What had the focus when the menu that is open was opened.
    opener: Option<Id>,
    had_menu: bool,
}

impl Focus {
    /// From the timeline, Tab goes to `start`. The first control of all would end a capture.
    pub(crate) fn begin_frame(&mut self, ctx: &Context, start: Option<Id>) {
        self.had_menu = Popup::is_any_open(ctx);
        let is_tab = ctx.input(|input| input.key_pressed(Key::Tab));
        ctx.memory_mut(|memory| {
            if let Some(start) = start
                && is_tab
                && memory.focused().is_none()
            {
                memory.move_focus(FocusDirection::None);
                memory.request_focus(start);
            }
        });
    }

    pub(crate) fn end_frame(&mut self, ui: &Ui) {
        let ctx = ui.ctx();
        let focused = focused(ui.ctx());
        if !self.had_menu {
            self.opener = focused.map(|response| response.id);
        } else {
            // egui closes a menu for a click of the pointer, and not for a key.
            let is_chosen =
                focused.is_some_and(|item| item.clicked() && Some(item.id) != self.opener);
            if is_chosen && !ctx.text_edit_focused() {
                Popup::close_all(ctx);
            }
            if let Some(opener) = self.opener
                && !Popup::is_any_open(ctx)
            {
                ctx.memory_mut(|memory| memory.request_focus(opener));
                ctx.request_repaint();
            }
        }
        ring(ui);
    }
}

/// A row that opens a submenu. The key that does so chooses nothing, so the menu stays open.
pub(crate) fn submenu(ui: &mut Ui, label: &str, add: impl FnOnce(&mut Ui)) {
    if ui.menu_button(label, add).response.has_focus() {
        ui.input_mut(|input| {
            for key in [Key::Enter, Key::Space] {
                input.consume_key(Modifiers::NONE, key);
            }
        });
    }
}

/// A text field has a frame of its own for this.
fn ring(ui: &Ui) {
    if ui.ctx().text_edit_focused() {
        return;
    }
    let Some(response) = focused(ui.ctx()) else { return };
    let rect = response.interact_rect;
    let palette = Palette::of(ui);
    if rect.is_positive() {
        let painter = Painter::new(ui.ctx().clone(), response.layer_id, rect.expand(4.0));
        painter.rect_stroke(rect.expand(1.0), 5.0, (1.5, palette.strong), StrokeKind::Outside);
    }
}

/// Shows `area`, scrolled to whatever in it has just got the focus.
pub(crate) fn scrolling<R>(area: ScrollArea, ui: &mut Ui, add: impl FnOnce(&mut Ui) -> R) -> R {
    let shown = area.show(ui, |ui| {
        let inner = add(ui);
        reveal(ui);
        inner
    });
    shown.inner
}

/// To be called at the end of a scroll area's content.
pub(crate) fn reveal(ui: &Ui) {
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
