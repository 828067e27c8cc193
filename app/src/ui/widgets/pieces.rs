//! Small pieces that the panels share.

use eframe::egui::text::{LayoutJob, TextWrapping};
use eframe::egui::{
    Align, Align2, Button, Color32, FontId, Frame, Label, Layout, Margin, Painter, Rangef, Rect,
    Response, RichText, Role, Sense, TextWrapMode, Ui, WidgetInfo, pos2, vec2,
};

use super::theme::{self, Palette, ROW_HEIGHT};

pub(crate) fn primary_button(ui: &Ui, text: &str) -> Button<'static> {
    Button::new(RichText::new(text).color(Color32::WHITE).font(theme::bold(12.5)))
        .fill(Palette::of(ui).accent.lerp_to_gamma(Color32::from_rgb(0x1d, 0x4e, 0xd8), 0.6))
}

/// A button that shows no surface until it is pointed at.
pub(crate) fn quiet_button(text: &str) -> Button<'static> {
    Button::new(text.to_owned()).frame_when_inactive(false)
}

/// A button that opens a menu.
pub(crate) fn menu_button(text: &str) -> Button<'static> {
    Button::new((text.to_owned(), RichText::new("▼").size(7.0)))
}

pub(crate) fn section(ui: &mut Ui, title: &str) {
    ui.add_space(12.0);
    ui.label(RichText::new(title).font(theme::bold(11.0)).color(Palette::of(ui).faint));
}

pub(crate) fn swatch(ui: &mut Ui, color: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
    ui.painter().rect_filled(rect, 3.0, color);
}

pub(crate) fn title(ui: &mut Ui, color: Option<Color32>, text: &str) {
    ui.horizontal(|ui| {
        if let Some(color) = color {
            swatch(ui, color);
        }
        let text = RichText::new(text).font(theme::bold(14.0)).color(Palette::of(ui).strong);
        ui.add(Label::new(text).truncate());
    });
}

/// The heading of a dialog, with its Close button.
pub(crate) fn dialog_title(ui: &mut Ui, text: &str) {
    let close = |ui: &mut Ui| {
        if ui.button("Close").clicked() {
            ui.close();
        }
    };
    row(ui, |ui| title(ui, None, text), close);
}

/// A short word on a tinted pill.
pub(crate) fn pill(ui: &mut Ui, color: Color32, text: &str) -> Response {
    let galley = ui.painter().layout_no_wrap(text.into(), theme::bold(11.0), color);
    let (rect, response) = ui.allocate_exact_size(galley.size() + vec2(16.0, 6.0), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, text));
    ui.painter().rect_filled(rect, 10.0, color.gamma_multiply(0.16));
    ui.painter().galley((rect.center() - galley.size() / 2.0).round(), galley, color);
    response
}

/// One dense row with something on the left and something on the right.
pub(crate) fn row<R>(
    ui: &mut Ui,
    left: impl FnOnce(&mut Ui) -> R,
    right: impl FnOnce(&mut Ui),
) -> R {
    let size = vec2(ui.available_width(), ROW_HEIGHT - ui.spacing().item_spacing.y);
    ui.allocate_ui_with_layout(size, Layout::right_to_left(Align::Center), |ui| {
        ui.style_mut().wrap_mode = Some(TextWrapMode::Truncate);
        right(ui);
        ui.with_layout(Layout::left_to_right(Align::Center), left).inner
    })
    .inner
}

pub(crate) fn fact(ui: &mut Ui, name: &str, value: &str) {
    let value = |ui: &mut Ui| {
        ui.colored_label(Palette::of(ui).strong, value);
    };
    row(ui, |ui| ui.weak(name), value);
}

/// A few sentences on a tinted ground.
pub(crate) fn callout(ui: &mut Ui, color: Color32, text: &str) {
    let frame = Frame::new().fill(color.gamma_multiply(0.12)).corner_radius(6);
    frame.inner_margin(Margin::symmetric(10, 7)).show(ui, |ui| {
        ui.take_available_width();
        ui.add(Label::new(text).wrap());
    });
}

/// A message for a terminal has its commands in backticks, which become quotes here.
pub(crate) fn quoted(text: &str) -> String {
    let mut quotes = ['“', '”'].into_iter().cycle();
    text.chars().filter_map(|c| if c == '`' { quotes.next() } else { Some(c) }).collect()
}

pub(crate) fn keycap(ui: &mut Ui, text: &str) {
    let palette = Palette::of(ui);
    let frame =
        Frame::new().fill(palette.raised).corner_radius(4).inner_margin(Margin::symmetric(6, 1));
    frame.show(ui, |ui| {
        ui.add(
            Label::new(RichText::new(text).font(theme::bold(11.5)).color(palette.strong)).extend(),
        )
    });
}

/// One line of text from the left of `x`, cut short to fit. Returns its width.
pub(crate) fn paint_label(
    painter: &Painter,
    x: Rangef,
    center_y: f32,
    text: &str,
    font: FontId,
    color: Color32,
) -> f32 {
    let mut job = LayoutJob::simple_singleline(text.into(), font, color);
    job.wrap = TextWrapping::truncate_at_width(x.span());
    let galley = painter.layout_job(job);
    let size = galley.size();
    painter.galley(pos2(x.min, (center_y - size.y / 2.0).round()), galley, color);
    size.x
}

/// A label in `rect` that takes no part in the layout, and so costs a fraction of one that does.
pub(crate) fn painted_label(
    ui: &Ui,
    rect: Rect,
    align: Align2,
    text: &str,
    color: Color32,
) -> Response {
    let mut job = LayoutJob::simple_singleline(text.into(), theme::BODY, color);
    job.wrap = TextWrapping::truncate_at_width(rect.width());
    let galley = ui.painter().layout_job(job);
    let place = align.align_size_within_rect(galley.size(), rect);
    let id = ui.scope_id().with((rect.left() as i32, rect.top() as i32, align.x() == Align::Min));
    let mut response = ui.interact(place, id, Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, text));
    if galley.elided {
        response = response.on_hover_text(text);
    }
    ui.painter().galley(place.min.round(), galley, color);
    response
}

/// A swatch and a name, in the same way.
pub(crate) fn painted_name(ui: &Ui, rect: Rect, color: Color32, name: &str) {
    let swatch =
        Rect::from_center_size(pos2(rect.left() + 5.0, rect.center().y.round()), vec2(10.0, 10.0));
    ui.painter().rect_filled(swatch, 3.0, color);
    painted_label(
        ui,
        rect.with_min_x(rect.left() + 18.0),
        Align2::LEFT_CENTER,
        name,
        Palette::of(ui).text,
    );
}

/// A tab's title. The current one is underlined, and the only one that the focus stops at.
pub(crate) fn tab_title(ui: &mut Ui, text: &str, is_current: bool) -> Response {
    let palette = Palette::of(ui);
    let color = if is_current { palette.strong } else { palette.faint };
    let response = ui.add(
        Button::new(RichText::new(text).font(theme::bold(12.0)).color(color))
            .frame_when_inactive(false)
            .sense(if is_current { Sense::click() } else { Sense::CLICK }),
    );
    if is_current {
        ui.painter().hline(
            response.rect.x_range().shrink(8.0),
            response.rect.bottom() + 1.0,
            (2.0, palette.accent),
        );
    }
    response
}

/// In a narrower window, the less-used buttons move into the File menu.
pub(crate) fn is_roomy(ui: &Ui) -> bool {
    ui.ctx().content_rect().width() >= 1240.0
}
