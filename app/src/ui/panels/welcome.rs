//! What the window shows before a trace is open.

use eframe::egui::{
    Align, Align2, Button, Id, LayerId, Layout, Order, Rect, RichText, ScrollArea, Sense, Stroke,
    StrokeKind, Ui, UiBuilder, vec2,
};

use super::connect;
use crate::base::text::escape_controls;
use crate::ui::scene::{Command, Devices, Outbox, Settings, SourceMessage, bind};
use crate::ui::widgets::{self, Palette, focus, theme};

const WIDTH: f32 = 560.0;

pub(crate) fn show(ui: &mut Ui, settings: &Settings, devices: &Devices, out: &mut Outbox) {
    let area = ui.max_rect();
    let column = Rect::from_center_size(area.center(), vec2(WIDTH, area.height()));
    let mut ui =
        ui.new_child(UiBuilder::new().max_rect(column).layout(Layout::top_down(Align::Min)));
    focus::scrolling(ScrollArea::vertical(), &mut ui, |ui| {
        ui.add_space((area.height() * 0.5 - 250.0).max(16.0));
        heading(ui);
        ui.add_space(24.0);
        connect::probe_list(ui, devices, "Connect", out);
        ui.add_space(8.0);
        ui.horizontal(|ui| {
            ui.spacing_mut().button_padding = vec2(12.0, 6.0);
            bind(ui.button("Open a trace…"), Command::Open, out);
            bind(ui.button("Other sources…"), Command::ChooseSource, out);
            bind(ui.button("Check a board…"), Command::Doctor, out);
        });
        ui.weak("Or drop a recording or raw SWO bytes here.");
        recent_files(ui, settings, out);
    });
}

fn heading(ui: &mut Ui) {
    let palette = Palette::of(ui);
    ui.horizontal(|ui| {
        // The mark is a small Gantt chart: a task, and two others that preempt it.
        let (mark, _) = ui.allocate_exact_size(vec2(52.0, 40.0), Sense::hover());
        for (row, left, width, color) in
            [(0.0, 20.0, 8.0, 1), (1.0, 11.0, 26.0, 2), (2.0, 0.0, 46.0, 0)]
        {
            let bar =
                Rect::from_min_size(mark.min + vec2(left, 2.0 + row * 13.0), vec2(width, 10.0));
            ui.painter().rect_filled(bar, 3.0, theme::series(color));
        }
        ui.label(RichText::new("Swoscope").font(theme::bold(30.0)).color(palette.strong));
    });
    ui.add_space(4.0);
    ui.label(RichText::new("See what your Cortex-M really did, to the cycle.").size(15.0));
}

fn recent_files(ui: &mut Ui, settings: &Settings, out: &mut Outbox) {
    if settings.recent.is_empty() {
        return;
    }
    ui.add_space(12.0);
    widgets::section(ui, "Recent");
    for recent in &settings.recent {
        let name = recent.name();
        let folder =
            escape_controls(&recent.path.parent().unwrap_or(&recent.path).to_string_lossy());
        let row = Button::new(name).shortcut_text(folder).frame_when_inactive(false).truncate();
        if ui.add(row.min_size(vec2(WIDTH, 24.0))).clicked() {
            out.send(SourceMessage::Open(recent.path.clone()));
        }
    }
}

/// Covers the window while a file is dragged over it.
pub(crate) fn drop_hint(ui: &Ui) {
    if ui.input(|input| input.raw.hovered_files.is_empty()) {
        return;
    }
    let palette = Palette::of(ui);
    let rect = ui.ctx().content_rect();
    let painter = ui.ctx().layer_painter(LayerId::new(Order::Foreground, Id::unique("drop hint")));
    painter.rect_filled(rect, 0.0, palette.canvas.gamma_multiply(0.85));
    painter.rect_stroke(
        rect.shrink(16.0),
        12.0,
        Stroke::new(2.0, palette.accent),
        StrokeKind::Inside,
    );
    painter.text(
        rect.center(),
        Align2::CENTER_CENTER,
        "Drop to open",
        theme::bold(22.0),
        palette.strong,
    );
}
