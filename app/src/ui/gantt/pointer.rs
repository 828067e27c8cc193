//! What the mouse does over the tracks.

use eframe::egui::{CursorIcon, PointerButton, PopupAnchor, Pos2, Response, Tooltip};
use swoscope_decoder::Cycles;

use super::chains;
use super::hover::Hovered;
use super::rows::{TrackRow, TrackRows};
use crate::analysis::Case;
use crate::model::{Span, TaskId};
use crate::storage::{DetailStore, Row, Spans};
use crate::ui::panels::instance;
use crate::ui::scene::{Axis, Outbox, Scene, ViewMessage};

/// How near, in points, counts as on an edge.
const SNAP_RADIUS: f32 = 7.0;
const EDGE_RADIUS: f32 = 4.0;

#[derive(Default)]
pub(super) struct Pointer {
    /// The time under the pointer, snapped to an edge.
    pub(super) time: Option<Cycles>,
    /// Where a measurement being dragged began.
    anchor: Option<Cycles>,
}

impl Pointer {
    /// `store` is the detail of the view, if it is drawn from that.
    pub(super) fn handle(
        &mut self,
        response: &Response,
        scene: Scene<'_>,
        axis: &Axis,
        rows: &TrackRows,
        store: Option<&DetailStore>,
        out: &mut Outbox,
    ) {
        let ctx = &response.ctx;
        let snap = |at: Pos2| {
            store.map_or(axis.time_from_x(at.x), |store| snap(scene, store, axis, rows, at))
        };
        let position = response.interact_pointer_pos().or(response.hover_pos());
        self.time = position.map(snap);
        let Some(position) = position else { return };

        let is_panning = zoom_and_pan(response, axis, position, out);
        if is_panning {
            self.time = None;
            ctx.set_cursor_icon(CursorIcon::Grabbing);
            return;
        }

        if response.drag_started_by(PointerButton::Primary) {
            let origin = ctx.input(|input| input.pointer.press_origin());
            self.anchor =
                origin.map(|origin| far_edge(scene, axis, origin.x).unwrap_or(snap(origin)));
        }
        let is_on_edge = far_edge(scene, axis, position.x).is_some();
        if is_on_edge {
            ctx.set_cursor_icon(CursorIcon::ResizeHorizontal);
        }
        if response.dragged_by(PointerButton::Primary)
            || response.drag_stopped_by(PointerButton::Primary)
        {
            let ends = self.anchor.zip(self.time.take());
            out.send(ViewMessage::Measure(ends.map(|(a, b)| Span::new(a.min(b), a.max(b)))));
            return;
        }

        if is_on_edge && !response.clicked() {
            return;
        }
        let tooltip = || {
            Tooltip::always_open(ctx.clone(), response.layer_id, response.id, PopupAnchor::Pointer)
                .gap(16.0)
        };
        if let Some((chain, instance)) = chains::instance_at(scene, axis, rows, position) {
            if response.double_clicked() {
                out.send(ViewMessage::GoToCase(Case::Instance(instance.span)));
            } else if response.clicked() {
                out.send(ViewMessage::Select(None));
                out.send(ViewMessage::Measure(Some(instance.span)));
            }
            tooltip().show(|ui| {
                ui.set_width(250.0);
                instance::heading(ui, scene, chain, instance);
            });
            return;
        }
        let hovered = Hovered::at(scene, store, axis, rows, position);
        let selection = hovered.as_ref().and_then(Hovered::selection);
        if let Some(selection) = selection
            && response.double_clicked()
        {
            out.send(ViewMessage::GoTo(selection));
        } else if response.clicked() {
            out.send(ViewMessage::Measure(None));
            out.send(ViewMessage::Select(selection));
        }
        if let Some(hovered) = hovered {
            tooltip().show(|ui| hovered.describe(ui, scene));
        }
    }
}

/// If `x` is on an edge of the measured range, its other edge.
fn far_edge(scene: Scene<'_>, axis: &Axis, x: f32) -> Option<Cycles> {
    let Span { start, end } = scene.view.range?;
    let distance = |time| (axis.x_from_time(time) - x).abs();
    let (near, far) = if distance(start) < distance(end) { (start, end) } else { (end, start) };
    (distance(near) <= EDGE_RADIUS).then_some(far)
}

/// Returns whether the view is being dragged.
fn zoom_and_pan(response: &Response, axis: &Axis, position: Pos2, out: &mut Outbox) -> bool {
    let (zoom, scroll) =
        response.ctx.input(|input| (input.zoom_delta(), input.smooth_scroll_delta().x));
    if zoom != 1.0 {
        out.send(ViewMessage::Zoom {
            factor: f64::from(zoom).powi(2),
            position: axis.position_from_x(position.x),
        });
    }
    let is_panning =
        [PointerButton::Middle, PointerButton::Secondary].iter().any(|&b| response.dragged_by(b));
    let pan = scroll + if is_panning { response.drag_delta().x } else { 0.0 };
    if pan != 0.0 {
        out.send(ViewMessage::Pan(f64::from(-pan / axis.x.span())));
    }
    is_panning
}

/// The nearest edge in the track under the pointer, or in any track from elsewhere.
fn snap(
    scene: Scene<'_>,
    store: &DetailStore,
    axis: &Axis,
    rows: &TrackRows,
    position: Pos2,
) -> Cycles {
    fn edges<R: Row<N>, const N: usize>(
        spans: &Spans<R, N>,
        time: Cycles,
    ) -> impl Iterator<Item = Cycles> {
        let next = spans.starting_before(time);
        let around = next.saturating_sub(1)..spans.len().min(next + 1);
        around.map(|index| spans.span(index)).flat_map(|span| [span.start, span.end])
    }
    let time = axis.time_from_x(position.x);
    let nearest = |edges: &mut dyn Iterator<Item = Cycles>| {
        let is_near = |&edge: &Cycles| (axis.x_from_time(edge) - position.x).abs() <= SNAP_RADIUS;
        edges.filter(is_near).min_by_key(|edge| edge.0.abs_diff(time.0))
    };
    let edges_of = |task: TaskId| {
        let track = store.track(task);
        edges(&track.runs, time)
            .chain(edges(&track.waits, time))
            .chain(edges(&track.preemptions, time))
    };
    let own = rows.at(position.y).and_then(TrackRow::task);
    let mut others = rows
        .rows
        .iter()
        .filter_map(TrackRow::task)
        .flat_map(edges_of)
        .chain(edges(store.gaps(), time))
        .chain(scene.view.notes.iter().flat_map(|note| [note.span.start, note.span.end]));
    own.and_then(|task| nearest(&mut edges_of(task)))
        .or_else(|| nearest(&mut others))
        .unwrap_or(time)
}
