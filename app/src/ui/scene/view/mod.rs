//! How one trace is being looked at: the viewport, the selection, markers and tracks.

mod motion;
mod stepping;

use std::collections::BTreeMap;

use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Cycles, Port};

use super::track_layout::TrackLayout;
use super::viewport::Viewport;
use crate::model::{Gap, Metric, Run, RunId, Span, TaskId};
use crate::session::Trace;
use crate::storage::{Direction, Pages};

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
    /// What still holds when the same trace is read again with other tasks.
    pub(crate) fn for_same_trace(&self) -> Self {
        Self { selection: None, tracks: TrackLayout::default(), ..self.clone() }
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

    pub(crate) fn apply(&mut self, message: ViewMessage, trace: &mut Trace<Pages>) {
        let extent = trace.timeline().extent;
        match message {
            ViewMessage::Pan(widths) => self.jump(self.viewport.panned(widths).tethered(extent)),
            ViewMessage::Zoom { factor, position } => self.zoom(factor, position, trace),
            ViewMessage::Center(time) => {
                self.jump(self.viewport.placing(time, 0.5).tethered(extent))
            }
            ViewMessage::Show(span) => self.show(span),
            ViewMessage::Fit => match (self.range, self.selected_span()) {
                (Some(range), _) => self.show(range),
                (None, Some(span)) => self.glide_to(self.framing(span, trace)),
                (None, None) => self.fit_all(extent),
            },
            ViewMessage::FitAll => self.fit_all(extent),
            ViewMessage::Select(selection) => self.select(selection, trace.sink_mut()),
            ViewMessage::SelectRunning(id) => self.select_running(id, trace.sink_mut()),
            ViewMessage::GoTo(selection) => self.go_to(selection, trace),
            ViewMessage::Step(direction) => self.step_run(direction, trace),
            ViewMessage::StepTrack(direction) => self.step_track(direction, trace),
            ViewMessage::StepGap(direction) => self.step_gap(direction, trace),
            ViewMessage::Worst => self.go_to_worst(trace),
            ViewMessage::Longest(task) => self.select_longest(task, trace),
            ViewMessage::Measure(range) => self.measure(range),
            ViewMessage::MeasureSelection => self.measure_selection(extent),
            ViewMessage::ToggleMarker(time) => {
                let selected = self.selected_span().map(|span| span.start);
                self.toggle_marker(time.or(selected).unwrap_or(self.viewport.time(0.5)));
            }
            ViewMessage::RemoveMarker(index) => {
                self.markers.remove(index);
            }
            ViewMessage::Clear => {
                self.selection = None;
                self.range = None;
            }
            ViewMessage::ToggleFollow if self.motion == Motion::Following => self.stop_following(),
            ViewMessage::ToggleFollow if trace.is_finished() => {}
            ViewMessage::ToggleFollow | ViewMessage::Follow => self.resume_following(),
            ViewMessage::PlotPort(port, Some(kind)) => {
                self.plotted_ports.insert(port, kind);
            }
            ViewMessage::PlotPort(port, None) => {
                self.plotted_ports.remove(&port);
            }
        }
    }

    fn show(&mut self, span: Span) {
        self.glide_to(Viewport::around(span, 0.05));
    }

    /// A run that is no longer in the recording leaves nothing selected.
    fn set_selection(&mut self, selection: Option<Selection>, pages: &mut Pages) {
        self.selection = selection;
        if let Some(Selection::Run(id)) = selection {
            self.run = pages.fetch_run(id);
            self.selection = self.run.map(|run| Selection::Run(RunId { at: run.span.start, ..id }));
        }
    }

    fn select(&mut self, selection: Option<Selection>, pages: &mut Pages) {
        self.set_selection(selection, pages);
        // What was clicked must not scroll away.
        if selection.is_some() {
            self.stop_following();
        }
    }

    fn select_running(&mut self, id: Option<RunId>, pages: &mut Pages) {
        let id = id.filter(|&id| pages.fetch_run(id).is_some_and(|run| run.span.end >= id.at));
        self.select(id.map(Selection::Run), pages);
    }

    fn select_longest(&mut self, task: TaskId, trace: &mut Trace<Pages>) {
        let pages = trace.sink_mut();
        if let Some(run) = pages.fetch_longest(task, self.viewport.visible()) {
            self.select(Some(Selection::Run(run)), pages);
        } else if let Some(run) = pages.longest_of_pages(task, Span::ALL) {
            self.go_to(Selection::Run(run), trace);
        }
    }

    fn go_to(&mut self, selection: Selection, trace: &mut Trace<Pages>) {
        self.select_and_reveal(selection, trace);
        match (self.selected_span(), selection) {
            (Some(span), _) => self.glide_to(self.framing(span, trace)),
            (None, Selection::Run(id)) => self.glide_to(self.viewport.placing(id.at, 0.5)),
            (None, Selection::Gap(_)) => {}
        }
    }

    fn go_to_worst(&mut self, trace: &mut Trace<Pages>) {
        let Some(Selection::Run(RunId { task, .. })) = self.selection else { return };
        let executions = trace.statistics().task(task).distribution(Metric::Execution);
        if let Some([_, worst]) = executions.extremes() {
            self.go_to(Selection::Run(RunId { task, at: worst.at }), trace);
        }
    }

    fn measure(&mut self, range: Option<Span>) {
        self.range = range.filter(|range| range.len().0 > 0);
        self.stop_following();
    }

    fn measure_selection(&mut self, extent: Span) {
        let span = match (self.selected_span(), self.range) {
            (Some(span), Some(range)) => {
                Span::new(span.start.min(range.start), span.end.max(range.end))
            }
            (span, _) => span.unwrap_or(self.viewport.visible().within(extent)),
        };
        self.measure(Some(span));
    }

    fn select_and_reveal(&mut self, selection: Selection, trace: &mut Trace<Pages>) {
        self.set_selection(Some(selection), trace.sink_mut());
        if let Selection::Run(run) = selection {
            self.tracks.reveal(run.task, trace.tasks());
        }
    }

    fn toggle_marker(&mut self, at: Cycles) {
        let position = |time| self.viewport.position(time);
        let is_near = |marker: &Marker| (position(marker.at) - position(at)).abs() < MARKER_REACH;
        if let Some(index) = self.markers.iter().position(is_near) {
            self.markers.remove(index);
        } else {
            let number = self.markers.iter().map(|marker| marker.number).max().unwrap_or(0) + 1;
            self.markers.push(Marker { at, number });
            self.markers.sort_by_key(|marker| marker.at);
        }
    }
}
