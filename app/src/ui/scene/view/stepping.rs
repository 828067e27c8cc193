//! How a [`View`] steps from one run or gap to the next.

use swoscope_decoder::Cycles;

use super::{Selection, View};
use crate::model::{RunId, Span, TaskId, TaskKind};
use crate::session::Trace;
use crate::storage::{Direction, Lane, Pages};

impl View {
    pub(super) fn step_run(&mut self, direction: Direction, trace: &mut Trace<Pages>) {
        if let Some(run) = self.neighbouring_run(direction, trace) {
            self.step_to(run, trace);
        }
    }

    pub(super) fn step_track(&mut self, direction: Direction, trace: &mut Trace<Pages>) {
        if let Some(run) = self.run_on_next_track(direction, trace) {
            self.step_to(run, trace);
        }
    }

    pub(super) fn step_gap(&mut self, direction: Direction, trace: &mut Trace<Pages>) {
        let current = match self.selection {
            Some(Selection::Gap(gap)) => Some(gap.span.start),
            _ => None,
        };
        if let Some(start) = self.neighbour(Lane::Gap, current, direction, trace.sink_mut())
            && let Some(gap) = trace.sink_mut().fetch_gap(start)
        {
            self.go_to(Selection::Gap(gap), trace);
        }
    }

    fn shown_tasks(&self, trace: &Trace<Pages>) -> Vec<TaskId> {
        self.tracks.shown(trace.timeline()).iter().filter_map(|row| row.track.task()).collect()
    }

    fn step_to(&mut self, run: RunId, trace: &mut Trace<Pages>) {
        self.select_and_reveal(Selection::Run(run), trace);
        self.keep_in_sight(self.selected_span().unwrap_or(Span::at(run.at)));
    }

    /// The selected task's next or previous run; with none selected, a run of the top track.
    fn neighbouring_run(&self, direction: Direction, trace: &mut Trace<Pages>) -> Option<RunId> {
        let (task, current) = match self.selection {
            Some(Selection::Run(run)) => (run.task, Some(run.at)),
            _ => {
                let mut shown = self.shown_tasks(trace).into_iter();
                (shown.find(|&id| trace.tasks()[id].kind.is_task())?, None)
            }
        };
        self.neighbour(Lane::Task(task), current, direction, trace.sink_mut())
            .map(|at| RunId { task, at })
    }

    /// With no run selected, the first track in that direction is the next.
    fn run_on_next_track(&self, direction: Direction, trace: &mut Trace<Pages>) -> Option<RunId> {
        let mut tracks = self.shown_tasks(trace);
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
        let is_forward = direction == Direction::Forward;
        let edge = self.viewport.time(0.0);
        let from = current.map_or(edge, |start| start + Cycles(is_forward.into()));
        let start = pages.start_beside(lane, from, direction);
        if start.is_some() || current.is_some() {
            return start;
        }
        let other = if is_forward { Direction::Back } else { Direction::Forward };
        pages.start_beside(lane, edge, other)
    }
}
