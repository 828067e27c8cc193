//! Where each track lies from top to bottom.

use eframe::egui::{Rangef, Rect, Role, Sense, Ui, WidgetInfo};

use crate::model::{ChainId, SignalId, TaskId, Track};
use crate::ui::scene::{Scene, ShownTrack};
use crate::ui::widgets::Palette;

/// Tracks grow within these heights to use the room that there is.
const HEIGHTS: Rangef = Rangef { min: 24.0, max: 40.0 };
/// What a track can be dragged to.
pub(super) const CHOSEN_HEIGHTS: Rangef = Rangef { min: 18.0, max: 600.0 };
const SCROLL_BAR_WIDTH: f32 = 8.0;

#[derive(Clone, Debug)]
pub(super) struct TrackRow {
    /// With none, it is the CPU track.
    pub(super) shown: Option<ShownTrack>,
    pub(super) y: Rangef,
    /// The part of it that is not scrolled away.
    pub(super) visible: Rangef,
}

impl TrackRow {
    pub(super) fn track(&self) -> Option<Track> {
        self.shown.as_ref().map(|shown| shown.track)
    }

    pub(super) fn task(&self) -> Option<TaskId> {
        self.track()?.task()
    }

    pub(super) fn guests(&self) -> &[Track] {
        self.shown.as_ref().map_or(&[], |shown| &shown.guests)
    }

    /// Its own, and those that are drawn over it. A group shows none.
    pub(super) fn signals(&self) -> Vec<SignalId> {
        let Some(own) = self.track().and_then(Track::signal) else { return Vec::new() };
        std::iter::once(own)
            .chain(self.guests().iter().filter_map(|guest| guest.signal()))
            .collect()
    }

    /// Where its bars lie.
    pub(super) fn bar(&self) -> Rangef {
        self.y.shrink((self.y.span() * 0.17).round().min(8.0))
    }
}

pub(super) struct TrackRows {
    /// Those in sight: the CPU track and the pinned tracks, then the ones that scroll.
    pub(super) rows: Vec<TrackRow>,
    window: Rangef,
    content_height: f32,
    top: f32,
}

/// Where each row starts, and the last ends. Values alone share all of the `room`.
fn tops(scene: Scene<'_>, rows: &[Option<ShownTrack>], room: f32) -> Vec<f32> {
    let timeline = scene.trace.timeline();
    let is_value = |track: Track| track.signal().is_some_and(|id| !timeline.signals[id].is_log());
    let has_tasks = rows.iter().flatten().any(|row| row.track.signal().is_none());
    let chosen = |row: &Option<ShownTrack>| match row {
        Some(ShownTrack { height: Some(height), .. }) => {
            Some(CHOSEN_HEIGHTS.clamp(f32::from(*height)))
        }
        _ if !has_tasks && !row.as_ref().is_some_and(|row| is_value(row.track)) => {
            Some(HEIGHTS.min)
        }
        _ => None,
    };
    let weight = |row: &Option<ShownTrack>| match row.as_ref().map(|row| row.track) {
        Some(track) if is_value(track) => 1.6,
        Some(Track::Signal(_)) => 0.6,
        // A span or a lock is a part of the task above it, and takes less room.
        Some(Track::Task(task)) if scene.task(task).kind.is_region() => 0.6,
        _ => 1.0,
    };
    let left = room - rows.iter().filter_map(chosen).sum::<f32>();
    let unit =
        (left / rows.iter().filter(|row| chosen(row).is_none()).map(weight).sum::<f32>()).floor();
    let unit = unit.max(HEIGHTS.min).min(if has_tasks { HEIGHTS.max } else { room });
    let mut tops = vec![0.0];
    for row in rows {
        tops.push(
            tops[tops.len() - 1]
                + chosen(row).unwrap_or((unit * weight(row)).floor().max(CHOSEN_HEIGHTS.min)),
        );
    }
    tops
}

impl TrackRows {
    /// Limits `scroll`, and moves it as far as needed to show each of `reveal`, the last for certain.
    pub(super) fn new(scene: Scene<'_>, y: Rangef, scroll: &mut f32, reveal: &[Track]) -> Self {
        let shown = scene.view.tracks.shown(scene.trace.timeline());
        let cpu = (shown.is_empty() || scene.trace.tasks().ids().next().is_some()).then_some(None);
        let followed = (0..)
            .map(ChainId)
            .zip(scene.trace.chains.iter())
            .filter(|(_, chain)| chain.problem.is_none());
        let chains = followed.map(|(id, _)| ShownTrack::of_chain(id));
        let all: Vec<_> = cpu.into_iter().chain(chains.chain(shown).map(Some)).collect();
        let tops = tops(scene, &all, y.span());
        // Pinned tracks scroll after all once they would leave no room for the rest.
        let stays = |&(row, &bottom): &(&Option<ShownTrack>, &f32)| {
            row.as_ref().is_none_or(|row| row.is_pinned && bottom <= y.span() - 2.0 * HEIGHTS.min)
        };
        let fixed = all.iter().zip(&tops[1..]).take_while(stays).count();
        let window = Rangef::new((y.min + tops[fixed]).min(y.max), y.max);
        let content_height = tops[all.len()] - tops[fixed];
        for track in reveal {
            let has_it = |row: &ShownTrack| row.track == *track || row.guests.contains(track);
            if let Some(index) =
                (fixed..all.len()).find(|&index| all[index].as_ref().is_some_and(has_it))
            {
                *scroll = scroll
                    .max(tops[index + 1] - tops[fixed] - window.span())
                    .min(tops[index] - tops[fixed]);
            }
        }
        *scroll = scroll.min(content_height - window.span()).max(0.0);

        let place = |(index, shown): (usize, _)| {
            let (shift, clip) = if index < fixed { (0.0, y) } else { (scroll.round(), window) };
            let y = Rangef::new(y.min + tops[index] - shift, y.min + tops[index + 1] - shift);
            TrackRow { shown, y, visible: y.intersection(clip) }
        };
        let rows =
            all.into_iter().enumerate().map(place).filter(|row| row.visible.span() > 0.0).collect();
        Self { rows, window, content_height, top: y.min }
    }

    pub(super) fn at(&self, y: f32) -> Option<&TrackRow> {
        self.rows.iter().find(|row| row.visible.contains(y))
    }

    pub(super) fn of(&self, task: TaskId) -> Option<&TrackRow> {
        self.rows.iter().find(|row| row.task() == Some(task))
    }

    /// From the top of the first track to the bottom of the last.
    pub(super) fn used(&self) -> Rangef {
        Rangef::new(self.top, self.rows.last().map_or(self.top, |row| row.visible.max))
    }

    pub(super) fn scroll_bar_width(&self) -> f32 {
        if self.content_height > self.window.span() { SCROLL_BAR_WIDTH } else { 0.0 }
    }

    pub(super) fn scroll_bar(&self, ui: &Ui, right: f32, scroll: &mut f32) {
        if self.scroll_bar_width() == 0.0 {
            return;
        }
        let rail = Rect::from_x_y_ranges(right - SCROLL_BAR_WIDTH..=right, self.window);
        let response = ui.interact(rail, ui.scope_id().with("scroll bar"), Sense::DRAG);
        response.widget_info(|| WidgetInfo::labeled(Role::ScrollBar, true, "Scroll the tracks"));
        let scale = self.window.span() / self.content_height;
        let top = self.window.min + *scroll * scale;
        let thumb = Rect::from_x_y_ranges(
            rail.x_range().shrink(2.0),
            top..=top + self.window.span() * scale,
        );
        let strength = if response.hovered() || response.dragged() { 1.0 } else { 0.6 };
        ui.painter().rect_filled(thumb, 2.0, Palette::of(ui).faint.gamma_multiply(strength));
        *scroll += response.drag_delta().y / scale;
    }
}
