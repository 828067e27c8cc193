//! What the mouse does over the tracks, and what it is pointing at.

use eframe::egui::{CursorIcon, PointerButton, PopupAnchor, Pos2, Response, Tooltip, Ui};
use swoscope_decoder::Cycles;

use super::overlay::NARROWEST_GAP;
use super::rows::Rows;
use crate::base::text::counted;
use crate::model::{Gap, RunId, Sample, SignalId, Span, TaskId, TaskKind};
use crate::storage::{DetailStore, Row, Spans};
use crate::ui::panels::describe;
use crate::ui::scene::{Axis, Outbox, Scene, Selection, ViewMessage};
use crate::ui::widgets;

/// How near, in points, counts as on a run, and as on an edge.
const HIT_RADIUS: f32 = 3.0;
const SNAP_RADIUS: f32 = 7.0;

#[derive(Default)]
pub(super) struct Pointer {
    /// The time under the pointer, snapped to an edge.
    pub(super) time: Option<Cycles>,
    /// Where a measurement being dragged began.
    anchor: Option<Cycles>,
}

enum Hit {
    /// A run, and how many are too close to it to tell apart, where that is known.
    Run(RunId, Option<usize>),
    Gap(Gap),
    Sample(SignalId, Sample),
    Unknown,
}

impl Pointer {
    /// `store` is the detail of the view, if it is drawn from that.
    pub(super) fn handle(
        &mut self,
        response: &Response,
        scene: Scene<'_>,
        axis: &Axis,
        rows: &Rows,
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

        let (zoom, scroll) = ctx.input(|input| (input.zoom_delta(), input.smooth_scroll_delta().x));
        if zoom != 1.0 {
            out.send(ViewMessage::Zoom {
                factor: f64::from(zoom).powi(2),
                position: axis.position_from_x(position.x),
            });
        }
        let is_panning = [PointerButton::Middle, PointerButton::Secondary]
            .iter()
            .any(|&b| response.dragged_by(b));
        let pan = scroll + if is_panning { response.drag_delta().x } else { 0.0 };
        if pan != 0.0 {
            out.send(ViewMessage::Pan(f64::from(-pan / axis.x.span())));
        }
        if is_panning {
            self.time = None;
            return ctx.set_cursor_icon(CursorIcon::Grabbing);
        }

        if response.drag_started_by(PointerButton::Primary) {
            self.anchor = ctx.input(|input| input.pointer.press_origin()).map(snap);
        }
        if response.dragged_by(PointerButton::Primary)
            || response.drag_stopped_by(PointerButton::Primary)
        {
            let ends = self.anchor.zip(self.time.take());
            return out
                .send(ViewMessage::Measure(ends.map(|(a, b)| Span::new(a.min(b), a.max(b)))));
        }

        let near = axis.span_near(position.x, HIT_RADIUS);
        let hit = match store.or_else(|| scene.pages().detail(near)) {
            Some(store) => hit(scene, store, axis, rows, position),
            None if scene.pages().has_detail(near) => None,
            None => rows.at(position.y).and_then(|row| {
                Some(Hit::Run(scene.pages().longest_of_pages(row.task?, near)?, None))
            }),
        };
        let selection = match hit {
            Some(Hit::Run(run, _)) => Some(Selection::Run(run)),
            Some(Hit::Gap(gap)) => Some(Selection::Gap(gap)),
            Some(Hit::Sample(_, sample)) => {
                sample.task.map(|task| Selection::Run(RunId { task, at: sample.at }))
            }
            Some(Hit::Unknown) | None => None,
        };
        if let Some(selection) = selection.filter(|_| response.double_clicked()) {
            out.send(ViewMessage::GoTo(selection));
        } else if response.clicked() {
            out.send(ViewMessage::Measure(None));
            out.send(ViewMessage::Select(selection));
        }
        if let Some(hit) = hit {
            let tooltip = Tooltip::always_open(
                ctx.clone(),
                response.layer_id,
                response.id,
                PopupAnchor::Pointer,
            );
            tooltip.gap(16.0).show(|ui| details(ui, scene, &hit));
        }
    }
}

fn details(ui: &mut Ui, scene: Scene<'_>, hit: &Hit) {
    ui.set_width(250.0);
    match *hit {
        Hit::Run(id, crowd) => {
            widgets::title(ui, Some(scene.color(id.task)), &scene.task(id.task).name);
            match crowd {
                Some(0 | 1) => {}
                Some(crowd) => {
                    drop(ui.weak(format!("The longest of {} here", counted(crowd as u64, "run"))))
                }
                None => drop(ui.weak("The longest run here")),
            }
            let run = scene.pages().detail(Span::at(id.at)).and_then(|store| store.run(id));
            run.inspect(|run| describe::run(ui, scene, id, run));
        }
        Hit::Gap(gap) => describe::gap(ui, scene, &gap),
        Hit::Sample(id, sample) => describe::sample(ui, scene, id, &sample),
        Hit::Unknown => {
            widgets::title(ui, None, "Unknown context");
            ui.label(
                "The trace has not yet said who was running here. That is not the same as idle.",
            );
        }
    }
}

fn hit(
    scene: Scene<'_>,
    store: &DetailStore,
    axis: &Axis,
    rows: &Rows,
    position: Pos2,
) -> Option<Hit> {
    let row = rows.at(position.y)?;
    if let Some(id) = row.signal {
        let (values, time) = (store.values.get(&id)?, axis.time_from_x(position.x));
        let around = values.before(time).saturating_sub(1)..values.before(time) + 1;
        let nearest = around
            .filter_map(|index| values.get(index))
            .min_by_key(|sample| sample.at.0.abs_diff(time.0));
        return nearest.map(|sample| Hit::Sample(id, sample));
    }
    let run_near = |task: TaskId, radius: f32| {
        let (track, span) = (store.track(task), axis.span_near(position.x, radius));
        let near = track.runs.touching(span);
        let awaited = || {
            Some(track.runs.starting_before(span.start))
                .filter(|&index| index < track.runs.len() && !track.waits.touching(span).is_empty())
        };
        track.runs.longest(near.clone()).or_else(awaited).map(|index| {
            Hit::Run(RunId { task, at: track.runs.span(index).start }, Some(near.len()))
        })
    };
    let is_task = |&task: &TaskId| scene.task(task).kind != TaskKind::Thread;
    let run = match row.task {
        Some(task) => Some(task)
            .filter(is_task)
            .and_then(|task| run_near(task, 0.5).or(run_near(task, HIT_RADIUS))),
        None => [0.5, HIT_RADIUS].into_iter().find_map(|radius| {
            let busy = |&task: &TaskId| store.track(task).busy(axis.span_near(position.x, radius));
            let busiest = scene
                .trace
                .tasks()
                .ids()
                .filter(|&task| scene.task(task).kind.is_task())
                .max_by_key(busy);
            run_near(busiest.filter(|task| busy(task).0 > 0)?, radius)
        }),
    };
    let gaps = store.gaps();
    let is_unknown = || !store.unknown.touching(axis.span_near(position.x, 0.0)).is_empty();
    run.or_else(|| {
        gaps.longest(gaps.touching(axis.span_near(position.x, NARROWEST_GAP)))
            .and_then(|index| store.gap_at(index))
            .map(Hit::Gap)
    })
    .or_else(|| is_unknown().then_some(Hit::Unknown))
    .or_else(|| run_near(row.task?, 0.5))
}

/// The nearest edge in the track under the pointer, or in any track from elsewhere.
fn snap(scene: Scene<'_>, store: &DetailStore, axis: &Axis, rows: &Rows, position: Pos2) -> Cycles {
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
    let own = rows.at(position.y).and_then(|row| row.task);
    let mut others = rows
        .rows
        .iter()
        .filter_map(|row| row.task)
        .flat_map(edges_of)
        .chain(edges(store.gaps(), time))
        .chain(scene.view.markers.iter().map(|marker| marker.at));
    own.and_then(|task| nearest(&mut edges_of(task)))
        .or_else(|| nearest(&mut others))
        .unwrap_or(time)
}
