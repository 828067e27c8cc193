//! How one trace is being looked at: the viewport, the selection, markers and tracks.

use std::collections::BTreeMap;

use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Cycles, Port};

use super::track_layout::TrackLayout;
use super::viewport::Viewport;
use crate::model::{Edge, Gap, Metric, Run, RunId, Span, TaskId, TaskKind};
use crate::session::Trace;
use crate::storage::{Direction, Lane, Pages};

const GLIDE_SECONDS: f32 = 0.22;
const WHOLE_MARGIN: f64 = 0.015;
const SELECTION_MARGIN: f64 = 0.5;
/// Where the newest event sits while the view follows it.
const FOLLOW_POSITION: f64 = 0.985;
/// A following view that is narrower than this many seconds would be a blur if it scrolled, so it
/// shows a new picture this often instead.
const FOLLOW_SECONDS: f32 = 0.3;
const LIVE_WIDTH_CYCLES: f64 = 1.2e6;
/// A marker this close, as a share of the view, is the one meant.
const MARKER_REACH: f64 = 0.006;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    Run(RunId),
    Gap(Gap),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Motion {
    /// All of the trace, however it grows.
    #[default]
    Whole,
    Following,
    Still,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ViewMessage {
    /// By a share of the view's width.
    Pan(f64),
    Zoom {
        factor: f64,
        position: f64,
    },
    Center(Cycles),
    Show(Span),
    /// The measured range, else the selection, else everything.
    Fit,
    FitAll,
    Select(Option<Selection>),
    /// Selects a run only if it has not ended before its ID's time.
    SelectRunning(Option<RunId>),
    /// Selects, and zooms there.
    GoTo(Selection),
    Step(Direction),
    /// To the nearest run of the next track that has any.
    StepTrack(Direction),
    /// To the selected task's longest execution.
    Worst,
    /// To a task's longest run in view, or else its longest of all.
    Longest(TaskId),
    StepGap(Direction),
    Measure(Option<Span>),
    /// Makes the range reach over the selection. With none, it measures what is in view.
    MeasureSelection,
    /// At a time, or else at the selection or the middle of the view.
    ToggleMarker(Option<Cycles>),
    RemoveMarker(usize),
    Clear,
    ToggleFollow,
    Follow,

    /// `None` shows the port as text again.
    PlotPort(Port, Option<ValueKind>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marker {
    pub(crate) at: Cycles,
    pub(crate) number: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct View {
    pub(crate) viewport: Viewport,
    pub(crate) motion: Motion,
    /// Where the viewport is heading, and the seconds that it has left to get there.
    glide: Option<(Viewport, f32)>,
    seconds_since_jump: f32,
    pub(crate) selection: Option<Selection>,
    /// The selected run, kept here so that it is known wherever the view goes.
    run: Option<Run>,
    pub(crate) range: Option<Span>,
    /// In order of time.
    pub(crate) markers: Vec<Marker>,
    pub(crate) tracks: TrackLayout,
    pub(crate) plotted_ports: BTreeMap<Port, ValueKind>,
}

impl View {
    /// Follows the newest events, at a zoom at which single runs of a typical firmware show.
    pub(crate) fn start_following(&mut self) {
        (self.motion, self.viewport.width_cycles) = (Motion::Following, LIVE_WIDTH_CYCLES);
    }

    /// What still holds when the same trace is read again with other tasks.
    pub(crate) fn for_same_trace(&self) -> Self {
        Self { selection: None, tracks: TrackLayout::default(), ..self.clone() }
    }

    /// Moves the viewport on by one frame, and says whether it wants another.
    pub(crate) fn advance(&mut self, trace: &Trace<Pages>, seconds: f32) -> bool {
        let extent = trace.timeline().extent;
        if let Some((id, _)) = self.selected_run().filter(|(_, run)| run.end == Edge::Open) {
            self.run =
                trace.sink().detail(Span::at(id.at)).and_then(|store| store.run(id)).or(self.run);
        }
        if let Some((target, left)) = self.glide.take() {
            // The first frame after an idle spell must not count as a long one.
            let seconds = seconds.min(GLIDE_SECONDS / 4.0);
            // Each frame covers a growing share of what is left, which eases the arrival.
            let share = 1.0 - (1.0 - seconds / left).max(0.0).powi(2);
            self.glide = (seconds < left).then_some((target, left - seconds));
            self.viewport =
                self.glide.map_or(target, |_| self.viewport.towards(target, share.into()));
            return true;
        }
        match self.motion {
            Motion::Still => false,
            Motion::Whole => {
                self.viewport = Viewport::around(extent, WHOLE_MARGIN);
                false
            }
            Motion::Following => self.follow(trace, seconds),
        }
    }

    fn follow(&mut self, trace: &Trace<Pages>, seconds: f32) -> bool {
        let newest = self.viewport.placing(trace.timeline().extent.end, FOLLOW_POSITION);
        let lag = self.viewport.position(trace.timeline().extent.end) - FOLLOW_POSITION;
        self.seconds_since_jump += seconds;
        let clock = trace.setup.clock.map_or(1e8, |clock| clock.0 as f64);
        let scrolls = self.viewport.width_cycles / clock > 2.0 * f64::from(FOLLOW_SECONDS)
            && lag.abs() < 1.0
            && !trace.is_finished();
        if scrolls {
            self.viewport =
                self.viewport.towards(newest, (seconds / FOLLOW_SECONDS).min(1.0).into());
        } else if self.seconds_since_jump >= FOLLOW_SECONDS || trace.is_finished() {
            (self.viewport, self.seconds_since_jump) = (newest, 0.0);
        }
        lag.abs() > 0.001 && scrolls
    }

    pub(crate) fn selected_run(&self) -> Option<(RunId, Run)> {
        let Selection::Run(id) = self.selection? else { return None };
        Some((id, self.run?))
    }

    pub(crate) fn selected_span(&self) -> Option<Span> {
        match self.selection? {
            Selection::Run(_) => self.run.map(|run| run.span),
            Selection::Gap(gap) => Some(gap.span),
        }
    }

    /// A run that is no longer in the recording leaves nothing selected.
    fn select(&mut self, selection: Option<Selection>, pages: &mut Pages) {
        self.selection = selection;
        if let Some(Selection::Run(id)) = selection {
            self.run = pages.fetch_run(id);
            self.selection = self.run.map(|run| Selection::Run(RunId { at: run.span.start, ..id }));
        }
    }

    pub(crate) fn apply(&mut self, message: ViewMessage, trace: &mut Trace<Pages>) {
        let extent = trace.timeline().extent;
        match message {
            ViewMessage::Pan(widths) => self.jump(self.viewport.panned(widths).tethered(extent)),
            ViewMessage::Zoom { factor, position } => {
                let widest = extent.len().0 as f64 * 1.5;
                if self.motion == Motion::Following && !trace.is_finished() {
                    self.viewport = self.viewport.zoomed(factor, FOLLOW_POSITION, widest);
                } else {
                    self.jump(self.viewport.zoomed(factor, position, widest).tethered(extent));
                }
            }
            ViewMessage::Center(time) => {
                self.jump(self.viewport.placing(time, 0.5).tethered(extent))
            }
            ViewMessage::Show(span) => self.glide_to(Viewport::around(span, 0.05)),
            ViewMessage::Fit => match (self.range, self.selected_span()) {
                (Some(range), _) => self.apply(ViewMessage::Show(range), trace),
                (None, Some(span)) => self.glide_to(self.framing(span, trace)),
                (None, None) => self.apply(ViewMessage::FitAll, trace),
            },
            ViewMessage::FitAll => {
                self.glide_to(Viewport::around(extent, WHOLE_MARGIN));
                self.motion = Motion::Whole;
            }
            ViewMessage::Select(selection) => {
                self.select(selection, trace.sink_mut());
                // What was clicked must not scroll away.
                if selection.is_some() && self.motion == Motion::Following {
                    self.motion = Motion::Still;
                }
            }
            ViewMessage::SelectRunning(id) => {
                let id = id.filter(|&id| {
                    trace.sink_mut().fetch_run(id).is_some_and(|run| run.span.end >= id.at)
                });
                self.apply(ViewMessage::Select(id.map(Selection::Run)), trace);
            }
            ViewMessage::GoTo(selection) => {
                self.select_and_reveal(selection, trace);
                match (self.selected_span(), selection) {
                    (Some(span), _) => self.glide_to(self.framing(span, trace)),
                    (None, Selection::Run(id)) => self.glide_to(self.viewport.placing(id.at, 0.5)),
                    (None, Selection::Gap(_)) => {}
                }
            }
            ViewMessage::Step(direction) => {
                self.step_to(self.neighbouring_run(direction, trace), trace)
            }
            ViewMessage::StepTrack(direction) => {
                self.step_to(self.run_on_next_track(direction, trace), trace)
            }
            ViewMessage::Worst => {
                let Some(Selection::Run(RunId { task, .. })) = self.selection else { return };
                if let Some([_, worst]) =
                    trace.statistics().task(task).distribution(Metric::Execution).extremes()
                {
                    self.apply(
                        ViewMessage::GoTo(Selection::Run(RunId { task, at: worst.at })),
                        trace,
                    );
                }
            }
            ViewMessage::Longest(task) => {
                let pages = trace.sink_mut();
                if let Some(run) = pages.fetch_longest(task, self.viewport.visible()) {
                    self.apply(ViewMessage::Select(Some(Selection::Run(run))), trace);
                } else if let Some(run) = pages.longest_of_pages(task, Span::ALL) {
                    self.apply(ViewMessage::GoTo(Selection::Run(run)), trace);
                }
            }
            ViewMessage::StepGap(direction) => {
                let current = self.selection.and_then(|s| {
                    if let Selection::Gap(gap) = s { Some(gap.span.start) } else { None }
                });
                let start = self.neighbour(Lane::Gap, current, direction, trace.sink_mut());
                if let Some(gap) = start.and_then(|start| trace.sink_mut().fetch_gap(start)) {
                    self.apply(ViewMessage::GoTo(Selection::Gap(gap)), trace);
                }
            }
            ViewMessage::Measure(range) => {
                self.range = range.filter(|range| range.len().0 > 0);
                if self.motion == Motion::Following {
                    self.motion = Motion::Still;
                }
            }
            ViewMessage::MeasureSelection => {
                let span = match (self.selected_span(), self.range) {
                    (Some(span), Some(range)) => {
                        Span::new(span.start.min(range.start), span.end.max(range.end))
                    }
                    (span, _) => span.unwrap_or(self.viewport.visible().within(extent)),
                };
                self.apply(ViewMessage::Measure(Some(span)), trace);
            }
            ViewMessage::ToggleMarker(time) => {
                let selected = self.selected_span().map(|span| span.start);
                self.toggle_marker(time.or(selected).unwrap_or(self.viewport.time(0.5)));
            }
            ViewMessage::RemoveMarker(index) => drop(self.markers.remove(index)),
            ViewMessage::Clear => (self.selection, self.range) = (None, None),
            ViewMessage::ToggleFollow if self.motion == Motion::Following => {
                self.motion = Motion::Still
            }
            ViewMessage::ToggleFollow if trace.is_finished() => {}
            ViewMessage::ToggleFollow | ViewMessage::Follow => {
                (self.motion, self.glide) = (Motion::Following, None);
            }
            ViewMessage::PlotPort(port, Some(kind)) => drop(self.plotted_ports.insert(port, kind)),
            ViewMessage::PlotPort(port, None) => drop(self.plotted_ports.remove(&port)),
        }
    }

    fn jump(&mut self, viewport: Viewport) {
        (self.viewport, self.glide, self.motion) = (viewport, None, Motion::Still);
    }

    fn glide_to(&mut self, target: Viewport) {
        (self.glide, self.motion) = (Some((target, GLIDE_SECONDS)), Motion::Still);
    }

    /// A view of the selection's `span`, the wait before it, and what is around them.
    /// An instant has no size to go by.
    fn framing(&self, mut span: Span, trace: &Trace<Pages>) -> Viewport {
        span = self.selected_run().map_or(span, |(_, run)| run.with_wait());
        let least = Cycles((trace.timeline().extent.len().0 / 20).clamp(4, 100));
        if span.len().0 > 1 {
            Viewport::around(span, SELECTION_MARGIN)
        } else {
            Viewport::around(Span::new(span.start - least, span.end + least), 0.0)
        }
    }

    fn select_and_reveal(&mut self, selection: Selection, trace: &mut Trace<Pages>) {
        self.select(Some(selection), trace.sink_mut());
        if let Selection::Run(run) = selection {
            self.tracks.reveal(run.task, trace.tasks());
        }
    }

    fn step_to(&mut self, run: Option<RunId>, trace: &mut Trace<Pages>) {
        if let Some(run) = run {
            self.select_and_reveal(Selection::Run(run), trace);
            self.keep_in_sight(self.selected_span().unwrap_or(Span::at(run.at)));
        }
    }

    fn keep_in_sight(&mut self, span: Span) {
        let viewport = self.glide.map_or(self.viewport, |(target, _)| target);
        let (left, right) = (viewport.position(span.start), viewport.position(span.end));
        if left < 0.0 || right > 1.0 {
            self.glide_to(viewport.placing(span.start, ((1.0 - (right - left)) / 2.0).max(0.05)));
        } else if self.motion == Motion::Following {
            self.motion = Motion::Still;
        }
    }

    /// The selected task's next or previous run; with none selected, a run of the top track.
    fn neighbouring_run(&self, direction: Direction, trace: &mut Trace<Pages>) -> Option<RunId> {
        let (task, current) = match self.selection {
            Some(Selection::Run(run)) => (run.task, Some(run.at)),
            _ => {
                let mut shown = self.tracks.shown(trace.tasks()).into_iter();
                (shown.find(|&id| trace.tasks()[id].kind.is_task())?, None)
            }
        };
        self.neighbour(Lane::Task(task), current, direction, trace.sink_mut())
            .map(|at| RunId { task, at })
    }

    /// With no run selected, the first track in that direction is the next.
    fn run_on_next_track(&self, direction: Direction, trace: &mut Trace<Pages>) -> Option<RunId> {
        let mut tracks = self.tracks.shown(trace.tasks());
        tracks.retain(|&id| trace.tasks()[id].kind != TaskKind::Thread);
        if direction == Direction::Back {
            tracks.reverse();
        }
        let selected = self.selected_run().map(|(id, _)| id);
        let passed = tracks.iter().position(|&task| selected.is_some_and(|id| id.task == task));
        let time = selected.map_or(self.viewport.time(0.5), |id| id.at);
        tracks.into_iter().skip(passed.map_or(0, |place| place + 1)).find_map(|task| {
            let start = |side| trace.sink_mut().start_beside(Lane::Task(task), time, side);
            let starts = [Direction::Back, Direction::Forward].into_iter().filter_map(start);
            starts.min_by_key(|at| at.0.abs_diff(time.0)).map(|at| RunId { task, at })
        })
    }

    /// The start next to `current`; without one, the nearest to the view's left edge.
    fn neighbour(
        &self,
        lane: Lane,
        current: Option<Cycles>,
        direction: Direction,
        pages: &mut Pages,
    ) -> Option<Cycles> {
        let (is_forward, edge) = (direction == Direction::Forward, self.viewport.time(0.0));
        let from = current.map_or(edge, |start| start + Cycles(is_forward.into()));
        pages.start_beside(lane, from, direction).or_else(|| {
            let other = if is_forward { Direction::Back } else { Direction::Forward };
            current.is_none().then(|| pages.start_beside(lane, edge, other))?
        })
    }

    fn toggle_marker(&mut self, at: Cycles) {
        let position = |time| self.viewport.position(time);
        let is_near = |marker: &Marker| (position(marker.at) - position(at)).abs() < MARKER_REACH;
        match self.markers.iter().position(is_near) {
            Some(index) => drop(self.markers.remove(index)),
            None => {
                let number = self.markers.iter().map(|marker| marker.number).max().unwrap_or(0) + 1;
                self.markers.push(Marker { at, number });
                self.markers.sort_by_key(|marker| marker.at);
            }
        }
    }
}
