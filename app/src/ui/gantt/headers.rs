//! The column of track names, with the filter above it.

use eframe::egui::{
    Align, Align2, CursorIcon, Id, Key, Layout, Painter, Pos2, Rangef, Rect, Response, Role, Sense,
    Shape, Stroke, TextEdit, Ui, UiBuilder, WidgetInfo, pos2, vec2,
};

use super::rows::{CHOSEN_HEIGHTS, TrackRow, TrackRows};
use super::{track_menu, values};
use crate::analysis::Case;
use crate::base::text::counted;
use crate::base::units::Scale;
use crate::model::{Figure, TaskId, TaskKind, Track, Wording};
use crate::storage::Direction;
use crate::ui::panels::describe;
use crate::ui::scene::{Command, Outbox, Scene, ShownTrack, TrackMessage, ViewMessage, bind};
use crate::ui::widgets::{self, theme};

/// The room at the left of a name, for the sign that collapses it.
const GUTTER: f32 = 18.0;
const GRIP_HEIGHT: f32 = 4.0;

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
    let unseen = layout.unseen_count(scene.trace.timeline());
    let show_all = |ui: &mut Ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        for (sign, name, direction, command) in [
            ("←", "Back", Direction::Back, Command::Back),
            ("→", "Forward", Direction::Forward, Command::Forward),
        ] {
            let button = ui.add_enabled(
                scene.view.can_retrace(direction),
                widgets::quiet_button(sign).small(),
            );
            bind(button.accessible_name(name), command, out);
        }
        unseen > 0 && ui.link(format!("Show {unseen} hidden")).clicked()
    };
    if widgets::row(ui, show_all, unit) {
        out.send(TrackMessage::ShowAll);
    }
    ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, Stroke::new(1.0, scene.palette.line));
}

pub(super) fn show(ui: &Ui, scene: Scene<'_>, rows: &TrackRows, column: Rect, out: &mut Outbox) {
    for row in &rows.rows {
        let rect = Rect::from_x_y_ranges(column.x_range(), row.visible);
        let mut is_lit =
            row.task().is_some() && scene.view.selected_run().map(|(id, _)| id.task) == row.task();
        if let Some(shown) = &row.shown {
            let response = ui.interact(
                rect,
                ui.scope_id().with(("header", shown.track)),
                Sense::CLICK | Sense::DRAG,
            );
            response.widget_info(|| WidgetInfo::labeled(Role::RowHeader, true, name(scene, shown)));
            interact(ui, scene, shown, rows, &response, out);
            handles(ui, scene, row, shown, rect, out);
            is_lit |= response.hovered() || response.dragged() || response.context_menu_opened();
        }
        if is_lit {
            ui.painter().rect_filled(rect, 0.0, scene.palette.raised.gamma_multiply(0.7));
        }
        paint_header(&ui.painter_at(rect), scene, row, rect);
    }
}

fn name(scene: Scene<'_>, shown: &ShownTrack) -> String {
    match shown.track {
        Track::Task(task) => scene.task(task).name.clone(),
        Track::Group(group) => counted(shown.guests.len() as u64, group.noun()),
        track => scene.track_name(track),
    }
}

/// The sign that collapses it, and the edge that resizes it.
fn handles(
    ui: &Ui,
    scene: Scene<'_>,
    row: &TrackRow,
    shown: &ShownTrack,
    rect: Rect,
    out: &mut Outbox,
) {
    let track = shown.track;
    if let Some(is_collapsed) = shown.is_collapsed {
        let sign = ui.interact(
            rect.with_max_x(rect.left() + GUTTER),
            ui.scope_id().with(("collapse", track)),
            Sense::CLICK,
        );
        let verb = if is_collapsed { "Expand" } else { "Collapse" };
        sign.widget_info(|| {
            WidgetInfo::labeled(Role::Button, true, format!("{verb} {}", name(scene, shown)))
        });
        if sign.on_hover_cursor(CursorIcon::PointingHand).clicked() {
            out.send(TrackMessage::ToggleCollapse(track));
        }
    }
    if track.signal().is_none() || row.visible.max < row.y.max {
        return;
    }
    let grip = rect.with_min_y(rect.bottom() - GRIP_HEIGHT);
    let grip = ui.interact(grip, ui.scope_id().with(("grip", track)), Sense::CLICK | Sense::DRAG);
    grip.widget_info(|| {
        WidgetInfo::labeled(Role::Splitter, true, format!("Height of {}", name(scene, shown)))
    });
    let grip = grip.on_hover_and_drag_cursor(CursorIcon::ResizeVertical);
    if grip.double_clicked() {
        out.send(TrackMessage::Resize(track, None));
    } else if let Some(pointer) = grip.interact_pointer_pos()
        && grip.dragged()
    {
        let height = CHOSEN_HEIGHTS.clamp(pointer.y.min(ui.max_rect().bottom()) - row.y.min);
        out.send(TrackMessage::Resize(track, Some(height as u16)));
    }
}

fn paint_sign(painter: &Painter, scene: Scene<'_>, center: Pos2, is_collapsed: bool) {
    let corners = [vec2(-3.5, -2.0), vec2(3.5, -2.0), vec2(0.0, 2.5)];
    let corners = corners.map(|corner| center + if is_collapsed { corner.rot90() } else { corner });
    painter.add(Shape::convex_polygon(corners.into(), scene.palette.faint, Stroke::NONE));
}

fn paint_header(painter: &Painter, scene: Scene<'_>, row: &TrackRow, rect: Rect) {
    let palette = scene.palette;
    let middle = row.y.center();
    painter.hline(
        rect.x_range(),
        row.y.max - 0.5,
        Stroke::new(1.0, palette.line.gamma_multiply(0.7)),
    );
    let mut text_x = Rangef::new(rect.left() + GUTTER, rect.right() - 10.0);
    if (row.task().is_some() || row.shown.is_none())
        && let Some(aside) = aside(scene, row.task())
    {
        let anchor = pos2(text_x.max, middle);
        text_x.max =
            painter.text(anchor, Align2::RIGHT_CENTER, aside, theme::SMALL, palette.faint).left()
                - 6.0;
    }
    let Some(shown) = &row.shown else {
        widgets::paint_label(painter, text_x, middle, "CPU", theme::bold(12.5), palette.strong);
        return;
    };
    if shown.is_pinned {
        painter.rect_filled(rect.with_max_x(rect.left() + 3.0), 0.0, palette.accent);
    }
    if let Some(is_collapsed) = shown.is_collapsed {
        paint_sign(painter, scene, pos2(rect.left() + 10.0, middle.round()), is_collapsed);
    }
    let line = |middle: f32, swatch, is_thin: bool, text: &str, ink| {
        let left = text_x.min + if is_thin && row.task().is_some() { 14.0 } else { 0.0 };
        let place = Rect::from_center_size(
            pos2(left + 5.0, middle.round()),
            vec2(10.0, if is_thin { 4.0 } else { 10.0 }),
        );
        painter.rect_filled(place, 3.0, swatch);
        widgets::paint_label(
            painter,
            Rangef::new(left + 16.0, text_x.max),
            middle,
            text,
            theme::BODY,
            ink,
        );
    };
    match shown.track {
        Track::Task(task) if scene.task(task).kind.is_region() => {
            line(middle, scene.color(task), true, &name(scene, shown), palette.text)
        }
        Track::Task(task) => {
            line(middle, scene.color(task), false, &name(scene, shown), palette.strong)
        }
        Track::Group(_) => line(middle, palette.faint, false, &name(scene, shown), palette.text),
        Track::Chain(_) => line(middle, palette.accent, true, &name(scene, shown), palette.strong),
        Track::Signal(_) => {
            let signals = row.signals();
            let first = middle - 8.0 * (signals.len() - 1) as f32;
            for (place, &id) in signals.iter().enumerate() {
                let color = values::line_color(scene, place);
                line(
                    first + 16.0 * place as f32,
                    color,
                    true,
                    &scene.trace.timeline().signals[id].name(),
                    palette.strong,
                );
            }
        }
    }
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
    shown: &ShownTrack,
    rows: &TrackRows,
    response: &Response,
    out: &mut Outbox,
) {
    let track = shown.track;
    match track {
        Track::Task(task) if response.clicked() => out.send(ViewMessage::Longest(task)),
        Track::Chain(id) if response.clicked() => {
            if let Some(worst) = scene.trace.chains.get(id.0).and_then(|chain| chain.worst.as_ref())
            {
                out.send(ViewMessage::GoToCase(Case::Instance(worst.span)));
            }
        }
        Track::Group(_) if response.clicked() => out.send(TrackMessage::ToggleCollapse(track)),
        _ => {}
    }

    let target = response.interact_pointer_pos().and_then(|pos| rows.at(pos.y));
    if let Some((place, y)) =
        target.and_then(|row| Some((row.track()?, row.y))).filter(|&(place, _)| {
            place != track && [place, track].iter().all(|it| !matches!(it, Track::Chain(_)))
        })
    {
        if response.dragged() {
            let edge = if y.min > response.rect.top() { y.max } else { y.min };
            ui.ctx().set_cursor_icon(CursorIcon::Grabbing);
            ui.painter().hline(
                response.rect.x_range(),
                edge,
                Stroke::new(3.0, scene.palette.accent),
            );
        } else if response.drag_stopped() {
            out.send(TrackMessage::Move(track, place));
        }
    }

    response.context_menu(|ui| track_menu::show(ui, scene, shown, out));
    response.clone().on_hover_ui(|ui| {
        ui.strong(name(scene, shown));
        if let Track::Task(task) = track {
            ui.label(describe::identity(scene.trace.tasks(), task));
        }
        ui.weak(match track {
            Track::Task(_) => "Click for its longest run in view, drag to reorder, right-click to follow, pin or hide.",
            Track::Signal(_) => "Drag to reorder, drag its lower edge to resize, right-click for more.",
            Track::Group(_) => "Click to expand.",
            Track::Chain(_) => "Click for its worst instance.",
        });
    });
}
