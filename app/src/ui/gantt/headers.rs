//! The column of track names, with the filter above it.

use eframe::egui::{
    Align, Align2, CursorIcon, Id, Key, Layout, Rangef, Rect, Response, Role, Sense, Stroke,
    TextEdit, Ui, UiBuilder, WidgetInfo, pos2, vec2,
};

use super::follow_menu;
use super::rows::{TrackRow, TrackRows};
use crate::base::units::Scale;
use crate::model::{Figure, TaskId, TaskKind, Wording};
use crate::ui::panels::describe;
use crate::ui::scene::{Outbox, Scene, Selection, TrackMessage, ViewMessage};
use crate::ui::widgets::{self, theme};

pub(super) fn filter_id() -> Id {
    Id::unique("track filter")
}

pub(super) fn corner(ui: &mut Ui, scene: Scene<'_>, rect: Rect, out: &mut Outbox) {
    let layout = &scene.view.tracks;
    let builder = UiBuilder::new()
        .max_rect(rect.shrink2(vec2(10.0, 7.0)))
        .layout(Layout::top_down(Align::Min));
    let ui = &mut ui.new_child(builder);
    let mut filter = layout.filter.clone();
    let field = TextEdit::singleline(&mut filter).id(filter_id()).hint_text("Filter tracks  /");
    let field =
        ui.add(field.desired_width(f32::INFINITY).margin([8, 4])).accessible_name("Filter tracks");
    if field.lost_focus() && ui.input(|input| input.key_pressed(Key::Escape)) {
        filter.clear();
    }
    if filter != layout.filter {
        out.send(TrackMessage::Filter(filter));
    }

    ui.add_space(4.0);
    ui.style_mut().override_font_id = Some(theme::SMALL);
    let unit = |ui: &mut Ui| {
        ui.weak(match scene.scale {
            Scale::Cycles => "cycles",
            Scale::Seconds(_) => "time",
            Scale::Events => "event order",
        });
    };
    let unseen = scene.trace.tasks().ids().count() - layout.shown(scene.trace.tasks()).len();
    let show_all = |ui: &mut Ui| unseen > 0 && ui.link(format!("Show {unseen} hidden")).clicked();
    if widgets::row(ui, show_all, unit) {
        out.send(TrackMessage::ShowAll);
    }
    ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, Stroke::new(1.0, scene.palette.line));
}

pub(super) fn show(ui: &Ui, scene: Scene<'_>, rows: &TrackRows, column: Rect, out: &mut Outbox) {
    for row in &rows.rows {
        let rect = Rect::from_x_y_ranges(column.x_range(), row.visible);
        let mut is_lit = false;
        if let Some(task) = row.task {
            let id = ui.scope_id().with(("header", task));
            let response = ui.interact(rect, id, Sense::CLICK | Sense::DRAG);
            response
                .widget_info(|| WidgetInfo::labeled(Role::RowHeader, true, &scene.task(task).name));
            interact(ui, scene, task, rows, &response, out);
            is_lit = response.hovered() || response.dragged() || response.context_menu_opened();
        }
        let is_selected =
            matches!(scene.view.selection, Some(Selection::Run(run)) if Some(run.task) == row.task);

        if is_selected || is_lit {
            ui.painter().rect_filled(rect, 0.0, scene.palette.raised.gamma_multiply(0.7));
        }
        paint_header(ui, scene, row, rect);
    }
}

fn paint_header(ui: &Ui, scene: Scene<'_>, row: &TrackRow, rect: Rect) {
    let palette = scene.palette;
    let painter = ui.painter_at(rect);
    let middle = row.y.center();
    painter.hline(
        rect.x_range(),
        row.y.max - 0.5,
        Stroke::new(1.0, palette.line.gamma_multiply(0.7)),
    );

    let mut text_x = Rangef::new(rect.left() + 12.0, rect.right() - 10.0);
    if let Some(id) = row.signal {
        widgets::paint_label(
            &painter,
            text_x,
            middle,
            &scene.trace.timeline().signals[id].name(),
            theme::BODY,
            palette.strong,
        );
        return;
    }
    if let Some(aside) = aside(scene, row.task) {
        let anchor = pos2(text_x.max, middle);
        text_x.max =
            painter.text(anchor, Align2::RIGHT_CENTER, aside, theme::SMALL, palette.faint).left()
                - 6.0;
    }
    let Some(task) = row.task else {
        widgets::paint_label(&painter, text_x, middle, "CPU", theme::bold(12.5), palette.strong);
        return;
    };
    let is_region = scene.task(task).kind.is_region();
    text_x.min += if is_region { 14.0 } else { 0.0 };
    let swatch = Rect::from_center_size(
        pos2(text_x.min + 5.0, middle.round()),
        vec2(10.0, if is_region { 4.0 } else { 10.0 }),
    );
    painter.rect_filled(swatch, 3.0, scene.color(task));
    if scene.view.tracks.pinned.contains(&task) {
        painter.rect_filled(rect.with_max_x(rect.left() + 3.0), 0.0, palette.accent);
    }
    text_x.min += 18.0;
    widgets::paint_label(
        &painter,
        text_x,
        middle,
        &scene.task(task).name,
        theme::BODY,
        if is_region { palette.text } else { palette.strong },
    );
}

/// What is written at the right of a task's header, or with none of the CPU's.
fn aside(scene: Scene<'_>, task: Option<TaskId>) -> Option<String> {
    match task {
        Some(task) => match scene.task(task) {
            task if task.kind == TaskKind::Dispatcher
                && task.interrupt.as_ref() == Some(&task.name) =>
            {
                Some("dispatcher".into())
            }
            task if task.kind == TaskKind::Lock => Some("lock".into()),
            task if task.is_inferred => Some("inferred".into()),
            task if scene.trace.tasks().cores().len() > 1 && !task.kind.is_region() => {
                Some(format!("core {}", task.core.0))
            }
            task => describe::level(task),
        },
        None => {
            let statistics = scene.trace.statistics();
            let load = statistics.load_of_all_tasks(scene.trace.tasks())?;
            // There is no room to say what a load means beside a break.
            let is_telling = matches!(load, Figure::Sampled(..))
                || (load.least().0 > 0.0 && !statistics.is_time_missing());
            is_telling.then(|| format!("{} in tasks", load.percent(Wording::Signs)))
        }
    }
}

fn interact(
    ui: &Ui,
    scene: Scene<'_>,
    task: TaskId,
    rows: &TrackRows,
    response: &Response,
    out: &mut Outbox,
) {
    if response.clicked() {
        out.send(ViewMessage::Longest(task));
    }

    let target = response
        .interact_pointer_pos()
        .and_then(|pos| rows.at(pos.y))
        .filter(|row| row.task != Some(task));
    if let Some(&TrackRow { task: Some(place), y, .. }) = target {
        if response.dragged() {
            let edge = if y.min > response.rect.top() { y.max } else { y.min };
            ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
            ui.painter().hline(
                response.rect.x_range(),
                edge,
                Stroke::new(3.0, scene.palette.accent),
            );
        } else if response.drag_stopped() {
            out.send(TrackMessage::Move(task, place));
        }
    }

    response.context_menu(|ui| {
        follow_menu::show(ui, scene, scene.task(task), out);
        let pin = if scene.view.tracks.pinned.contains(&task) { "Unpin" } else { "Pin to the top" };
        for (label, message) in [
            (pin, TrackMessage::TogglePin(task)),
            ("Hide", TrackMessage::Hide(task)),
            ("Show all tracks", TrackMessage::ShowAll),
            ("Sort by priority", TrackMessage::SortByPriority),
        ] {
            if ui.button(label).clicked() {
                out.send(message);
            }
        }
    });
    response.clone().on_hover_ui(|ui| {
        ui.strong(&scene.task(task).name);
        ui.label(describe::identity(scene.trace.tasks(), task));
        ui.weak("Click for its longest run in view, drag to reorder, right-click to follow, pin or hide.");
    });
}
