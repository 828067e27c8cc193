//! Paints the runs of each task, and the CPU track that sums them up.

use eframe::egui::{Color32, Painter, Rangef, Rect, Stroke, Ui};
use swoscope_decoder::Cycles;

use super::paint::Quads;
use super::rows::{Row, Rows};
use crate::analysis::{Part, explain_wait};
use crate::timeline::{Edge, Metric, Piece, Run, Span, Stretch, TaskId, TaskKind};
use crate::ui::explanation;
use crate::ui::message::Scene;
use crate::ui::theme::{self, INK};
use crate::ui::viewport::Axis;
use crate::ui::widgets::paint_label;
use crate::units::Scale;

/// The faintest that a bucket with any run in it gets, so that a lone spike still shows.
const FAINTEST: f32 = 0.5;
/// How far an open edge fades out, in points.
const FADE: f32 = 22.0;
const LABEL_PADDING: f32 = 5.0;
const NARROWEST_LABEL: f32 = 34.0;

pub(super) fn show(ui: &Ui, scene: Scene<'_>, axis: &Axis, rows: &Rows) {
    let (view, bucket) = (axis.viewport.visible(), axis.bucket(1.0));
    let stretches_of = |task| {
        let mut stretches = Vec::new();
        scene.store().track(task).stretches(view, bucket, |stretch| stretches.push(stretch));
        stretches
    };
    let stretches: Vec<Vec<Stretch>> = scene.trace.tasks().ids().map(stretches_of).collect();
    for row in &rows.rows {
        let rect = Rect::from_x_y_ranges(axis.x, row.visible);
        let name = || {
            row.signal
                .map(|id| scene.trace.nesting.signals[id].name())
                .or(row.task.map(|task| scene.trace.tasks().full_name(task)))
                .unwrap_or("CPU".into())
        };
        super::name_area(
            ui,
            rect,
            ui.scope_id().with(("track", row.task, row.signal.map(|id| id.0))),
            || format!("{} track", name()),
        );
        let lane = Lane { painter: ui.painter_at(rect), scene, axis, row, bucket };
        lane.painter.hline(
            axis.x,
            row.y.max - 0.5,
            Stroke::new(1.0, scene.palette.line.gamma_multiply(0.7)),
        );
        match row.task {
            Some(task) => lane.task(task, &stretches[task.index()]),
            None if let Some(id) = row.signal => super::values::show(ui, scene, axis, row, id),
            None => lane.cpu(&stretches),
        }
    }
}

struct Lane<'a> {
    painter: Painter,
    scene: Scene<'a>,
    axis: &'a Axis,
    row: &'a Row,
    bucket: Cycles,
}

impl Lane<'_> {
    fn task(&self, task: TaskId, stretches: &[Stretch]) {
        let (color, bar) = (self.scene.color(task), self.row.bar());
        let is_thread = self.scene.task(task).kind == TaskKind::Thread;
        let runs = &self.scene.store().track(task).runs;
        let mut quads = Quads::default();
        self.waits(&mut quads, task);
        let mut wide_runs = Vec::new();
        for piece in runs.pieces(self.axis.viewport.visible(), self.bucket) {
            let index = match piece {
                Piece::Wide(index) => index,
                Piece::Crowd { indexes, .. } if indexes.len() == 1 => indexes.start,
                Piece::Crowd { .. } => continue,
            };
            let Some(run) = runs.get(index) else { continue };
            let x = self.axis.xs_from_span(run.span, 1.0);
            if run.span.len() >= self.bucket && !is_thread {
                // What the solid stretches leave of this is where the run was preempted.
                quads.rect(x, bar, color.gamma_multiply(0.14));
                quads.rect(
                    x,
                    Rangef::point(bar.center().round()).expand(1.0),
                    color.gamma_multiply(0.75),
                );
            }
            let neighbour =
                |index: Option<usize>| index.filter(|&i| i < runs.len()).map(|i| runs.span(i));
            let before = neighbour(index.checked_sub(1))
                .map_or(f32::MIN, |span| self.axis.x_from_time(span.end));
            let after = neighbour(Some(index + 1))
                .map_or(f32::MAX, |span| self.axis.x_from_time(span.start));
            if !is_thread {
                self.open_edges(&mut quads, &run, Rangef::new(before, after), color);
            }
            if x.span() >= 3.0 && !is_thread {
                wide_runs.push(run);
            }
        }
        for (index, stretch) in stretches.iter().enumerate() {
            let elbow_room = Cycles(stretch.bucket.map_or(0, |bucket| 4 * bucket.len().0));
            let is_clear_before =
                index == 0 || stretches[index - 1].span.end + elbow_room < stretch.span.start;
            let is_clear_after = stretches
                .get(index + 1)
                .is_none_or(|next| stretch.span.end + elbow_room < next.span.start);
            if stretch.bucket.is_some() && is_clear_before && is_clear_after && !is_thread {
                // Standing alone, it cannot be mistaken for a heavy load.
                quads.rect(self.axis.xs_from_span(stretch.span, 2.0), bar, color);
                continue;
            }
            let is_sliver = is_thread && stretch.busy < self.bucket;
            let whole =
                if is_sliver || stretch.bucket.is_some() { self.bucket } else { stretch.busy }
                    .0
                    .max(1);
            let share = (stretch.busy.0 as f32 / whole as f32).min(1.0);
            // A run must never vanish, but a thread that got no cycles must not seem to have run.
            let faintest = if is_thread { 0.0 } else { FAINTEST };
            let shade = color.gamma_multiply(faintest + (1.0 - faintest) * share);
            // A crowd fills its bucket, or the pixels between two crowds would look like a pause.
            let span = stretch.bucket.filter(|_| !is_thread).unwrap_or(stretch.span);
            quads.rect(self.axis.xs_from_span(span, 1.0), bar, shade);
        }
        wide_runs.iter().for_each(|run| self.seen_edges(&mut quads, run));
        quads.paint(&self.painter);
        wide_runs.iter().for_each(|run| self.run_label(run, stretches));
    }

    /// A hollow bar from ready to start.
    fn waits(&self, quads: &mut Quads, task: TaskId) {
        let (waits, color) = (&self.scene.store().track(task).waits, self.scene.color(task));
        let bar = self.row.bar().shrink((self.row.bar().span() * 0.12).round());
        for piece in waits.pieces(self.axis.viewport.visible(), self.bucket) {
            let Piece::Wide(index) = piece else { continue };
            let (wait, palette) = (waits.span(index), self.scene.palette);
            let x = self.axis.xs_from_span(wait, 1.0);
            let parts = (x.span() >= 6.0)
                .then(|| explain_wait(self.scene.store(), self.scene.trace.tasks(), task, wait));
            let inversion = parts.into_iter().flatten().find(Part::is_inversion);
            let color = if inversion.is_some() { palette.warning } else { color };
            quads.rect(x, bar, color.gamma_multiply(if inversion.is_some() { 0.22 } else { 0.0 }));
            quads.rect(Rangef::new(x.min, x.min + 1.0), bar, color);
            for edge in [bar.min, bar.max - 1.0] {
                quads.rect(x, Rangef::new(edge, edge + 1.0), color.gamma_multiply(0.85));
            }
            let text = || match inversion {
                Some(part) => format!("⚠ {}", explanation::label(self.scene, &part)),
                None => format!("ready {}", self.scene.scale.length(wait.len())),
            };
            if x.intersection(self.axis.x).span() > 100.0 && bar.span() >= 10.0 {
                self.label(wait, palette.strong, text);
            }
        }
    }

    /// Fades outwards where an end of the run is not known, as far as there is `room`.
    fn open_edges(&self, quads: &mut Quads, run: &Run, room: Rangef, color: Color32) {
        let (x, bar, color) =
            (self.axis.xs_from_span(run.span, 1.0), self.row.bar(), color.gamma_multiply(0.75));
        if run.start == Edge::Open {
            quads.fade(x.min, (x.min - FADE).max(room.min.midpoint(x.min)), bar, color);
        }
        if run.end == Edge::Open {
            quads.fade(x.max, (x.max + FADE).min(room.max.midpoint(x.max)), bar, color);
        }
    }

    /// Parts the run from the one before, and shows the range that a late timestamp leaves.
    fn seen_edges(&self, quads: &mut Quads, run: &Run) {
        let (bar, palette) = (self.row.bar(), self.scene.palette);
        let start = self.axis.x_from_time(run.span.start);
        if run.start != Edge::Open {
            quads.rect(Rangef::new(start - 1.0, start), bar, palette.canvas);
        }
        for (edge, at) in [(run.start, run.span.start), (run.end, run.span.end)] {
            let Some(slack) = edge.slack().filter(|slack| slack.0 > 0) else { continue };
            let x = self.axis.xs_from_span(Span::new(at - slack, at), 1.0);
            let (line, cap) = (
                Rangef::new(bar.max + 1.0, bar.max + 2.0),
                Rangef::new(bar.max - 2.0, bar.max + 4.0),
            );
            quads.rect(x, bar, palette.canvas.gamma_multiply(0.45));
            quads.rect(x, line, palette.text);
            for end in [x.min, x.max - 1.0] {
                quads.rect(Rangef::new(end, end + 1.0), cap, palette.text);
            }
        }
    }

    /// Writes the execution time on the run's longest solid stretch.
    fn run_label(&self, run: &Run, stretches: &[Stretch]) {
        let first = stretches.partition_point(|stretch| stretch.span.start < run.span.start);
        let own = stretches[first..].iter().take_while(|stretch| stretch.span.start < run.span.end);
        let Some(longest) = own.max_by_key(|stretch| stretch.busy) else { return };
        let scale = self.scene.scale;
        self.label(longest.span, INK, || match run.measure(Metric::Execution, None) {
            None if scale == Scale::Events
                || self.axis.xs_from_span(longest.span, 0.0).span() < 80.0 =>
            {
                String::new()
            }
            None => "unmeasured".into(),
            Some(bounds) if bounds.exact().is_some() => scale.length(bounds.most),
            Some(bounds) => format!("≤ {}", scale.length(bounds.most)),
        });
    }

    fn label(&self, span: Span, color: Color32, text: impl FnOnce() -> String) {
        let x = self.axis.xs_from_span(span, 0.0).intersection(self.axis.x).shrink(LABEL_PADDING);
        if x.span() >= NARROWEST_LABEL {
            // A name can be cut short, but half a number would mislead.
            let text = Some(text()).filter(|text| {
                !text.contains(char::is_numeric) || 6.2 * text.chars().count() as f32 <= x.span()
            });
            paint_label(
                &self.painter,
                x,
                self.row.y.center(),
                &text.unwrap_or_default(),
                theme::SMALL,
                color,
            );
        }
    }

    /// Whoever had the core. Where several share a bucket, they are stacked by their busy time.
    fn cpu(&self, stretches: &[Vec<Stretch>]) {
        let (bar, view) = (self.row.bar(), self.axis.viewport.visible());
        let first_bucket = view.start.0 / self.bucket.0;
        let mut heights = vec![0.0_f32; (view.end.0 / self.bucket.0 - first_bucket) as usize + 1];
        let (mut ground, mut quads) = (Quads::default(), Quads::default());
        let mut labels = Vec::new();
        for task in self
            .scene
            .trace
            .tasks()
            .by_priority()
            .into_iter()
            .filter(|&task| !self.scene.task(task).kind.is_region())
        {
            let (color, is_thread) =
                (self.scene.color(task), self.scene.task(task).kind == TaskKind::Thread);
            for stretch in &stretches[task.index()] {
                let x = self.axis.xs_from_span(stretch.span, 1.0);
                if is_thread {
                    ground.rect(x, bar, color.gamma_multiply(0.45));
                } else if stretch.bucket.is_none() && stretch.busy >= self.bucket {
                    quads.rect(x, bar, color);
                    labels.push((task, stretch.span));
                } else {
                    let index = (stretch.span.start.0 / self.bucket.0).saturating_sub(first_bucket);
                    let Some(stacked) = heights.get_mut(index as usize) else { continue };
                    let height =
                        (stretch.busy.0 as f32 / self.bucket.0 as f32 * bar.span()).max(2.0);
                    let top = (*stacked + height).min(bar.span());
                    let start = Cycles((first_bucket + index) * self.bucket.0);
                    let x = self.axis.xs_from_span(Span::new(start, start + self.bucket), 1.0);
                    quads.rect(
                        x,
                        Rangef::new(bar.max - top.round(), bar.max - stacked.round()),
                        color,
                    );
                    *stacked = top;
                }
            }
        }
        ground.paint(&self.painter);
        quads.paint(&self.painter);
        for (task, span) in labels {
            self.label(span, INK, || self.scene.task(task).name.clone());
        }
    }
}
