//! How one trace is being looked at: the viewport, the selection, notes and tracks.

mod history;
mod motion;
mod notes;
mod stepping;

use swoscope_decoder::Cycles;

use self::history::History;
pub(crate) use self::notes::NoteMessage;
use self::notes::{Edited, Stroke};
use super::track_layout::TrackLayout;
use super::viewport::Viewport;
use crate::analysis::Case;
use crate::model::{Gap, Metric, Run, RunId, Span, TaskId, Track, TrackKey};
use crate::session::{Note, Notebook, Trace};
use crate::storage::{Direction, Pages};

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
    Clear,
    ToggleFollow,
    Follow,
    /// Shows a finding's case.
    GoToCase(Case),
    /// Measures it, and zooms there.
    GoToRange(Span),
    /// Puts it in the middle, closely enough to see what is there.
    GoToTime(Cycles),
    /// To where the view was before a jump, or forward again.
    Retrace(Direction),
}

impl ViewMessage {
    fn is_jump(&self) -> bool {
        use ViewMessage::*;
        matches!(
            self,
            Center(_)
                | Show(_)
                | Fit
                | FitAll
                | GoTo(_)
                | GoToCase(_)
                | GoToRange(_)
                | GoToTime(_)
                | Worst
                | Longest(_)
                | StepGap(_)
        )
    }
}

/// What Back returns to.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Place {
    viewport: Viewport,
    is_whole: bool,
    selection: Option<Selection>,
    range: Option<Span>,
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
    pub(crate) notes: Vec<Note>,
    /// The number of the note whose text is to be typed, and how often that has been asked for.
    pub(crate) note_to_type: (u32, u64),
    pub(crate) tracks: TrackLayout,
    /// The track to scroll to, and a number that changes each time that one is.
    pub(crate) sought: Option<(Track, u64)>,
    /// The finding's case that was last gone to.
    pub(crate) case: Option<Case>,
    places: History<Place>,
    edits: History<Edited>,
    stroke: Option<Stroke>,
    /// These two wait for the trace's end.
    waiting_notebook: Option<Notebook>,
    waiting_selection: Option<(Option<TrackKey>, Cycles)>,
}

impl View {
    pub(crate) fn can_retrace(&self, direction: Direction) -> bool {
        self.places.can_step(direction == Direction::Back)
    }

    fn place(&self) -> Place {
        let Self { selection, range, .. } = *self;
        Place { viewport: self.heading(), is_whole: self.motion == Motion::Whole, selection, range }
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
        let (before, is_jump) = (self.place(), message.is_jump());
        self.carry_out(message, trace);
        if (self.selection, self.range) != (before.selection, before.range) && !is_jump {
            self.case = None;
        }
        if is_jump && self.place() != before {
            self.places.push(before);
        }
    }

    fn carry_out(&mut self, message: ViewMessage, trace: &mut Trace<Pages>) {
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
            ViewMessage::Clear => {
                self.selection = None;
                self.range = None;
            }
            ViewMessage::ToggleFollow if self.motion == Motion::Following => self.stop_following(),
            ViewMessage::ToggleFollow if trace.is_finished() => {}
            ViewMessage::ToggleFollow | ViewMessage::Follow => self.resume_following(),
            ViewMessage::GoToCase(case) => self.go_to_case(case, trace),
            ViewMessage::GoToRange(span) => {
                self.measure(Some(span));
                self.show(span);
            }
            ViewMessage::GoToTime(time) => self.go_to_time(time),
            ViewMessage::Retrace(direction) => self.retrace(direction, trace),
        }
    }

    fn retrace(&mut self, direction: Direction, trace: &mut Trace<Pages>) {
        let Some(place) = self.places.step(direction == Direction::Back, self.place()) else {
            return;
        };
        self.set_selection(place.selection, trace.sink_mut());
        self.range = place.range;
        if place.is_whole {
            self.fit_all(trace.timeline().extent)
        } else {
            self.glide_to(place.viewport)
        }
    }

    fn go_to_case(&mut self, case: Case, trace: &mut Trace<Pages>) {
        self.range = None;
        match case {
            Case::Run(run) => self.go_to(Selection::Run(run), trace),
            Case::Gap(gap) => self.go_to(Selection::Gap(gap), trace),
            Case::Absence(task, span) => {
                self.selection = None;
                self.range = Some(span);
                self.seek(Track::Task(task), trace);
                self.glide_to(Viewport::around(span, 1.0));
            }
            Case::Instance(span) => {
                self.selection = None;
                self.measure(Some(span));
                self.glide_to(Viewport::around(span, 0.5));
            }
            Case::Race(signal, race) => {
                self.select_and_reveal(
                    Selection::Run(RunId { task: race.lost_task, at: race.lost_at }),
                    trace,
                );
                self.seek(Track::Signal(signal), trace);
                self.glide_to(Viewport::around(Span::new(race.read_at, race.written_at), 1.0));
            }
        }
        self.case = Some(case);
    }

    fn seek(&mut self, track: Track, trace: &Trace<Pages>) {
        self.tracks.reveal(track, trace.timeline());
        self.sought = Some((track, self.sought.map_or(0, |(_, number)| number + 1)));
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
        self.case = None;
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
            self.seek(Track::Task(run.task), trace);
        }
    }
}
