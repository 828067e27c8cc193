//! Where each track lies from top to bottom.

use eframe::egui::{Rangef, Rect, Role, Sense, Ui, WidgetInfo};

use crate::model::{SignalId, TaskId};
use crate::ui::scene::Scene;
use crate::ui::widgets::Palette;

/// Tracks grow within these heights to use the room that there is.
const HEIGHTS: Rangef = Rangef { min: 24.0, max: 40.0 };
const SCROLL_BAR_WIDTH: f32 = 8.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct TrackRow {
    /// With neither of these, it is the CPU track.
    pub(super) task: Option<TaskId>,
    pub(super) signal: Option<SignalId>,
    pub(super) y: Rangef,
    /// The part of it that is not scrolled away.
    pub(super) visible: Rangef,
}

impl TrackRow {
    /// Where its bars lie.
    pub(super) fn bar(&self) -> Rangef {
        self.y.shrink((self.y.span() * 0.17).round())
    }
}

pub(super) struct TrackRows {
    /// Those in sight: the CPU track and the pinned tracks, then the ones that scroll.
    pub(super) rows: Vec<TrackRow>,
    window: Rangef,
    content_height: f32,
    top: f32,
}

impl TrackRows {
    /// Limits `scroll`, and moves it as far as needed to show `reveal`.
    pub(super) fn new(
        scene: Scene<'_>,
        y: Rangef,
        scroll: &mut f32,
        reveal: Option<TaskId>,
    ) -> Self {
        let layout = &scene.view.tracks;
        let shown = layout.shown(scene.trace.tasks());
        // A span or a lock is a part of the task above it, and takes less room.
        let weight = |(task, signal): &(Option<TaskId>, Option<SignalId>)| {
            if let Some(id) = signal {
                if scene.trace.timeline().signals[*id].is_log() { 0.6 } else { 1.6 }
            } else if task.is_some_and(|task| scene.task(task).kind.is_region()) {
                0.6
            } else {
                1.0
            }
        };
        let pinned = shown.iter().filter(|id| layout.pinned.contains(id)).count();
        let tasks: Vec<_> = std::iter::once(None)
            .chain(shown.into_iter().map(Some))
            .map(|task| (task, None))
            .chain(scene.plotted().map(|id| (None, Some(id))))
            .collect();
        let height = HEIGHTS.clamp((y.span() / tasks.iter().map(weight).sum::<f32>()).floor());
        let mut tops = vec![0.0];
        for task in &tasks {
            tops.push(tops[tops.len() - 1] + (height * weight(task)).floor().max(18.0));
        }
        // Pinned tracks scroll after all once they would leave no room for the rest.
        let fixed = 1 + pinned.min(((y.span() / height) as usize).saturating_sub(3));
        let window = Rangef::new((y.min + tops[fixed]).min(y.max), y.max);
        let content_height = tops[tasks.len()] - tops[fixed];
        if let Some(index) =
            (fixed..tasks.len()).find(|&index| reveal.is_some() && tasks[index].0 == reveal)
        {
            *scroll = scroll
                .max(tops[index + 1] - tops[fixed] - window.span())
                .min(tops[index] - tops[fixed]);
        }
        *scroll = scroll.min(content_height - window.span()).max(0.0);

        let place = |(index, (task, signal)): (usize, _)| {
            let (shift, clip) = if index < fixed { (0.0, y) } else { (scroll.round(), window) };
            let y = Rangef::new(y.min + tops[index] - shift, y.min + tops[index + 1] - shift);
            TrackRow { task, signal, y, visible: y.intersection(clip) }
        };
        let rows = tasks
            .into_iter()
            .enumerate()
            .map(place)
            .filter(|row| row.visible.span() > 0.0)
            .collect();
        Self { rows, window, content_height, top: y.min }
    }

    pub(super) fn at(&self, y: f32) -> Option<&TrackRow> {
        self.rows.iter().find(|row| row.visible.contains(y))
    }

    pub(super) fn of(&self, task: TaskId) -> Option<&TrackRow> {
        self.rows.iter().find(|row| row.task == Some(task))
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
