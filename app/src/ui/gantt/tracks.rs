//! Paints the runs of each task, and the CPU track that sums them up.

use eframe::egui::{Color32, Painter, Rangef, Rect, Stroke, Ui};
use swoscope_capture::Plan;
use swoscope_decoder::Cycles;

use super::load_stack::LoadBar;
use super::paint::{self, ColoredRect, RectMesh, name_area};
use super::rows::{TrackRow, TrackRows};
use super::tiles::{LONE, SOLID, TilesInView};
use super::{chains, values};
use crate::base::units::Scale;
use crate::model::{Aspect, Bounds, Figure, Metric, Run, Span, TaskId, TaskKind, Track, Wording};
use crate::storage::BusyStretch;
use crate::ui::scene::{Axis, Scene};
use crate::ui::widgets;
use crate::ui::widgets::theme::{self, INK};

/// Below the faintest that a bucket with any run in it gets, so that it still shows.
const FAINTEST: f32 = 0.16;
/// A range of times that is narrower than this many points gets no whisker.
const NARROWEST_WHISKER: f32 = 3.0;
/// How far an open edge fades out, in points.
const FADE: f32 = 22.0;
const LABEL_PADDING: f32 = 5.0;
const NARROWEST_LABEL: f32 = 34.0;

pub(super) fn show(
    ui: &Ui,
    scene: Scene<'_>,
    axis: &Axis,
    rows: &TrackRows,
    in_view: &TilesInView<'_>,
) {
    for row in &rows.rows {
        let rect = Rect::from_x_y_ranges(axis.x, row.visible);
        let name = || row.track().map_or("CPU".into(), |track| scene.track_name(track));
        name_area(ui, rect, ui.scope_id().with(("track", row.track())), || {
            format!("{} track", name())
        });
        let track = TrackPainter { painter: ui.painter_at(rect), scene, axis, row, in_view };
        track.painter.hline(
            axis.x,
            row.y.max - 0.5,
            Stroke::new(1.0, scene.palette.line.gamma_multiply(0.7)),
        );
        match row.track() {
            Some(Track::Task(task)) => track.task(task),
            Some(Track::Signal(_)) => values::show(ui, scene, axis, row, in_view),
            Some(Track::Group(_)) => track.group(),
            Some(Track::Chain(id)) => chains::show(ui, scene, axis, row, id),
            None => track.cpu(),
        }
    }
}

struct TrackPainter<'a> {
    painter: Painter,
    scene: Scene<'a>,
    axis: &'a Axis,
    row: &'a TrackRow,
    in_view: &'a TilesInView<'a>,
}

impl TrackPainter<'_> {
    fn task(&self, task: TaskId) {
        let color = self.scene.color(task);
        let bar = self.row.bar();
        let mut mesh = RectMesh::default();
        self.untraced(Aspect::of(self.scene.task(task).kind));
        self.waits(&mut mesh, task);
        let runs = || {
            self.in_view.each_once(task, |track| &track.runs, |(run, _)| run.widest_span().start)
        };
        for (run, room) in runs() {
            let is_broken_up = run.preempted.0 > 0 || run.end.is_open();
            if is_broken_up && run.span.len().0 as f64 >= self.axis.cycles_per_point() {
                // What the solid stretches leave of this is where the run was preempted.
                let certain_end =
                    run.end_bounds().map_or(run.span.end, |end| end.least.max(run.span.start));
                let x = self.axis.xs_from_span(Span::new(run.span.start, certain_end), 1.0);
                mesh.rect(x, bar, color.gamma_multiply(0.14));
                mesh.rect(
                    x,
                    Rangef::point(bar.center().round()).expand(1.0),
                    color.gamma_multiply(0.75),
                );
            }
            self.open_edges(&mut mesh, run, *room, color);
            self.whiskers(&mut mesh, run, color);
        }

        self.blocks(&mut mesh, task);

        let at_least = |points: f32| {
            let cycles = (f64::from(points) * self.axis.cycles_per_point()) as u64;
            runs().map(|(run, _)| run).filter(move |run| run.span.len().0 >= cycles)
        };
        // It is parted from the one before.
        for run in at_least(3.0).filter(|run| {
            run.start.slack().is_none_or(|slack| slack.0 == 0) && !run.start.is_open()
        }) {
            let start = self.axis.x_from_time(run.span.start);
            mesh.rect(Rangef::new(start - 1.0, start), bar, self.scene.palette.canvas);
        }
        mesh.paint(&self.painter);
        for run in at_least(NARROWEST_LABEL) {
            self.run_label(task, run);
        }
    }

    fn blocks(&self, mesh: &mut RectMesh, task: TaskId) {
        let (color, bar) = (self.scene.color(task), self.row.bar());
        // A run must never vanish, but a thread that got no cycles must not seem to have run.
        let faintest = if self.scene.task(task).kind.is_background() { 0.0 } else { FAINTEST };
        let shades: [Color32; LONE as usize + 1] = std::array::from_fn(|shade| {
            color.gamma_multiply(
                faintest + (1.0 - faintest) * (shade as f32 / f32::from(SOLID)).min(1.0),
            )
        });
        let tracks = self.in_view.tiles.iter().filter_map(|tile| tile.tracks.get(task.index()));
        mesh.reserve(tracks.clone().map(|track| track.blocks.len()).sum());
        for track in tracks {
            mesh.rects(track.blocks.iter().map(|block| {
                let x =
                    self.axis.xs_from_span(block.span, if block.shade == LONE { 2.0 } else { 1.0 });
                ColoredRect { x, y: bar, color: shades[usize::from(block.shade)] }
            }));
        }
    }

    /// The runs of all its tasks in one row.
    fn group(&self) {
        let mut mesh = RectMesh::default();
        let mut tasks = self.row.guests().iter().rev().filter_map(|guest| guest.task()).peekable();
        if let Some(&first) = tasks.peek() {
            self.untraced(Aspect::of(self.scene.task(first).kind));
        }
        for task in tasks {
            self.blocks(&mut mesh, task);
        }
        mesh.paint(&self.painter);
    }

    /// A hollow bar from ready to start.
    fn waits(&self, mesh: &mut RectMesh, task: TaskId) {
        let color = self.scene.color(task);
        let palette = self.scene.palette;
        let bar = self.row.bar().shrink((self.row.bar().span() * 0.12).round());
        for &(wait, inversion) in
            self.in_view.each_once(task, |track| &track.waits, |(wait, _)| wait.start)
        {
            let x = self.axis.xs_from_span(wait, 1.0);
            let color = if inversion.is_some() { palette.warning } else { color };
            mesh.rect(x, bar, color.gamma_multiply(if inversion.is_some() { 0.22 } else { 0.0 }));
            mesh.rect(Rangef::new(x.min, x.min + 1.0), bar, color);
            for edge in [bar.min, bar.max - 1.0] {
                mesh.rect(x, Rangef::new(edge, edge + 1.0), color.gamma_multiply(0.85));
            }
            let text = || match inversion {
                Some(part) => format!("⚠ {}", part.label(self.scene.trace.tasks())),
                None => format!("ready {}", self.scene.scale.length(wait.len())),
            };
            if x.intersection(self.axis.x).span() > 100.0 && bar.span() >= 10.0 {
                self.label(wait, palette.strong, text);
            }
        }
    }

    /// Fades outwards where an end of the run is not known, as far as there is `room`.
    fn open_edges(&self, mesh: &mut RectMesh, run: &Run, room: Span, color: Color32) {
        if !run.start.is_open() && !run.end.is_open() {
            return;
        }
        let x = self.axis.xs_from_span(run.span, 1.0);
        let room = self.axis.xs_from_span(room, 0.0);
        let bar = self.row.bar();
        let color = color.gamma_multiply(0.75);
        // A short run must not look like a long one.
        let fade = x.span().clamp(FADE / 5.0, FADE);
        if run.start.is_open() {
            mesh.fade(x.min, (x.min - fade).max(room.min.midpoint(x.min)), bar, color);
        }
        if run.end.is_open() {
            mesh.fade(x.max, (x.max + fade).min(room.max.midpoint(x.max)), bar, color);
        }
    }

    /// A line with a cap over the range in which each late or lost edge lies.
    fn whiskers(&self, mesh: &mut RectMesh, run: &Run, color: Color32) {
        let bar = self.row.bar();
        let middle = Rangef::point(bar.center().round());
        let has_core = run.end_bounds().is_none_or(|end| end.least > run.span.start);
        for (bounds, is_start) in [(run.start_bounds(), true), (run.end_bounds(), false)] {
            let Some(Bounds { least, most }) = bounds else { continue };
            let x = self.axis.xs_from_span(Span::new(least, most), 0.0);
            if x.span() >= NARROWEST_WHISKER {
                let outer = if is_start { x.min } else { x.max - 1.0 };
                mesh.rect(
                    x,
                    Rangef::new(middle.min - 1.0, middle.max + 1.0),
                    color.gamma_multiply(0.8),
                );
                mesh.rect(
                    Rangef::new(outer, outer + 1.0),
                    middle.expand((bar.span() / 4.0).round()),
                    color,
                );
            } else if !has_core {
                // All that is certain of it is this edge.
                mesh.rect(Rangef::new(x.min, x.min + 2.0), bar, color);
            }
        }
    }

    /// A flat veil, since nothing was lost there.
    fn untraced(&self, aspect: Aspect) {
        let blocks = self.in_view.tiles.iter().flat_map(|tile| &tile.untraced[aspect]);
        let veil = self.scene.palette.faint;
        let mut mesh = RectMesh::default();
        for block in blocks.clone() {
            let color = veil.gamma_multiply(0.1 * block.strength().powi(2));
            mesh.rect(self.axis.xs_from_span(block.span, 0.0), self.row.y.shrink(1.0), color);
        }
        mesh.paint(&self.painter);
        if self.scene.trace.setup.plan == Plan::Sampled {
            return;
        }
        let whole = blocks.filter(|block| block.shade == SOLID);
        for x in paint::joined(whole.map(|block| self.axis.xs_from_span(block.span, 0.0))) {
            let x = x.intersection(self.axis.x);
            let is_first_row = self.row.shown.is_none();
            if x.span() > if is_first_row { 90.0 } else { self.axis.x.span() / 2.0 } {
                let x = Rangef::new(x.center() - 28.0, x.max);
                widgets::paint_label(
                    &self.painter,
                    x,
                    self.row.y.center(),
                    "not traced",
                    theme::SMALL,
                    veil,
                );
            }
        }
    }

    /// Writes the execution time on the run's longest solid stretch.
    fn run_label(&self, task: TaskId, run: &Run) {
        let Some(store) = self.in_view.store else { return };
        let seen = run.span.within(self.axis.viewport.visible());
        let mut longest = None::<BusyStretch>;
        store.track(task).stretches(seen, self.axis.bucket(1.0), |stretch| {
            longest = longest.filter(|longest| longest.busy > stretch.busy).or(Some(stretch));
        });
        let Some(longest) = longest else { return };
        let scale = self.scene.scale;
        let kind = self.scene.task(task).kind;
        let is_dim = kind.is_background() || kind == TaskKind::Wait;
        // The figure is of the whole run, of which this stretch may be a part.
        let whole = if run.preempted.0 > 0 { " in all" } else { "" };
        let ink = if is_dim { self.scene.palette.strong } else { INK };
        self.label(longest.span, ink, || match run.measure(Metric::Execution, None) {
            None if scale == Scale::Events
                || self.axis.xs_from_span(longest.span, 0.0).span() < 80.0 =>
            {
                String::new()
            }
            None => "unmeasured".into(),
            Some(bounds) if bounds.exact().is_some() => scale.length(bounds.most) + whole,
            // A bar has room for one number.
            Some(bounds) => {
                Figure::between(Cycles::ZERO, bounds.most).length(Wording::Signs, scale) + whole
            }
        });
    }

    fn label(&self, span: Span, color: Color32, text: impl FnOnce() -> String) {
        let x = self.axis.xs_from_span(span, 0.0).intersection(self.axis.x).shrink(LABEL_PADDING);
        if x.span() >= NARROWEST_LABEL {
            // A name can be cut short, but half a number would mislead.
            let text = Some(text()).filter(|text| {
                !text.contains(char::is_numeric) || 6.2 * text.chars().count() as f32 <= x.span()
            });
            widgets::paint_label(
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
    fn cpu(&self) {
        let bar = self.row.bar();
        let tasks = self.scene.trace.tasks();
        let colors: Vec<_> = tasks.ids().map(|task| self.scene.color(task)).collect();
        self.untraced(Aspect::of_cpu(tasks));
        let mut mesh = RectMesh::default();
        for thread in tasks.ids().filter(|&id| tasks[id].kind.is_background()) {
            let tracks =
                self.in_view.tiles.iter().filter_map(|tile| tile.tracks.get(thread.index()));
            let xs = tracks
                .flat_map(|track| &track.blocks)
                .map(|block| self.axis.xs_from_span(block.span, 1.0));
            let color = colors[thread.index()].gamma_multiply(0.45);
            mesh.rects(paint::joined(xs).into_iter().map(|x| ColoredRect { x, y: bar, color }));
        }
        mesh.reserve(self.in_view.tiles.iter().map(|tile| tile.cpu.len()).sum());
        let mut solid: Vec<LoadBar> = Vec::new();
        for tile in &self.in_view.tiles {
            mesh.load_bars(&tile.cpu, self.axis, bar.max, &colors);
            solid.extend(
                tile.cpu.iter().filter(|load_bar| load_bar.heights == (0, bar.span() as u8)),
            );
        }
        mesh.paint(&self.painter);
        solid.sort_unstable_by_key(|load_bar| load_bar.span.start);
        for parts in solid.chunk_by(|a, b| (a.task, a.span.end) == (b.task, b.span.start)) {
            let span = Span::new(parts[0].span.start, parts[parts.len() - 1].span.end);
            self.label(span, INK, || tasks[parts[0].task].name.clone());
        }
    }
}
