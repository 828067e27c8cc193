//! A [`View`]'s notes and tracks: changing them, undoing that, and keeping them in a notebook.

use swoscope_decoder::Cycles;

use super::{Motion, Selection, View};
use crate::model::{RunId, Span, Timeline, Track};
use crate::session::{Arrangement, Note, Notebook, Trace};
use crate::storage::{Direction, Pages};
use crate::ui::scene::track_layout::TrackMessage;
use crate::ui::scene::viewport::Viewport;

/// A marker this close, as a share of the view, is the one meant.
const MARKER_REACH: f64 = 0.006;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NoteMessage {
    /// At a time, or else at the selection or the middle of the view.
    ToggleMarker(Option<Cycles>),
    /// On the marker here, or the measured range in view, or else a new marker, with its text to be typed.
    Write(Option<Cycles>),
    /// These two go by its number.
    SetText(u32, String),
    Remove(u32),
    Undo(Direction),
}

pub(super) type Edited = (Vec<Note>, Arrangement);

/// Changes of one of these in a row are undone together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stroke {
    Typing(u32),
    Resizing(Track),
}

impl View {
    fn edited(&self) -> Edited {
        (self.notes.clone(), self.tracks.arranged.clone())
    }

    fn edit(&mut self, stroke: Option<Stroke>, change: impl FnOnce(&mut Self)) {
        let before = self.edited();
        change(self);
        if before != self.edited()
            && (std::mem::replace(&mut self.stroke, stroke) != stroke || stroke.is_none())
        {
            self.edits.push(before);
        }
    }

    pub(crate) fn arrange(&mut self, message: TrackMessage, timeline: &Timeline) {
        let stroke = if let TrackMessage::Resize(track, Some(_)) = message {
            Some(Stroke::Resizing(track))
        } else {
            None
        };
        self.edit(stroke, |view| view.tracks.apply(message, timeline));
    }

    pub(crate) fn annotate(&mut self, message: NoteMessage) {
        match message {
            NoteMessage::ToggleMarker(time) => {
                let place = self.point(time);
                match self.note_at(place) {
                    Some(number) => self.annotate(NoteMessage::Remove(number)),
                    None => _ = self.add_note(place),
                }
            }
            NoteMessage::Write(time) => {
                let (point, visible) = (self.point(time), self.viewport.visible());
                let range = self.range.filter(|range| {
                    !range.within(visible).is_empty() && self.note_at(point).is_none()
                });
                let place = range.unwrap_or(point);
                let number = self.note_at(place).unwrap_or_else(|| self.add_note(place));
                self.note_to_type = (number, self.note_to_type.1 + 1);
            }
            NoteMessage::SetText(number, text) => self.edit(Some(Stroke::Typing(number)), |view| {
                if let Some(note) = view.notes.iter_mut().find(|note| note.number == number) {
                    note.text = text;
                }
            }),
            NoteMessage::Remove(number) => {
                self.edit(None, |view| view.notes.retain(|note| note.number != number))
            }
            NoteMessage::Undo(direction) => {
                self.stroke = None;
                if let Some(state) = self.edits.step(direction == Direction::Back, self.edited()) {
                    (self.notes, self.tracks.arranged) = state;
                }
            }
        }
    }

    fn point(&self, time: Option<Cycles>) -> Span {
        let at =
            time.or(self.selected_span().map(|span| span.start)).unwrap_or(self.viewport.time(0.5));
        Span::new(at, at)
    }

    fn note_at(&self, place: Span) -> Option<u32> {
        let is_near =
            |a, b| (self.viewport.position(a) - self.viewport.position(b)).abs() < MARKER_REACH;
        let is_it = |note: &&Note| {
            note.span.is_empty() == place.is_empty()
                && is_near(note.span.start, place.start)
                && is_near(note.span.end, place.end)
        };
        self.notes.iter().find(is_it).map(|note| note.number)
    }

    fn add_note(&mut self, span: Span) -> u32 {
        let number = self.notes.iter().map(|note| note.number).max().unwrap_or(0).saturating_add(1);
        self.edit(None, |view| {
            view.notes.push(Note { number, span, text: String::new() });
            view.notes.sort_by_key(|note| note.span.start);
        });
        number
    }

    /// All but its budgets.
    pub(crate) fn notebook(&self, timeline: &Timeline) -> Notebook {
        if let Some(waiting) = &self.waiting_notebook {
            return waiting.clone();
        }
        let mut notebook = Notebook::default();
        let viewport = self.heading();
        notebook.view = (self.motion == Motion::Still)
            .then(|| Span::new(viewport.time(0.0), viewport.time(1.0)));
        notebook.range = self.range;
        notebook.selection = match self.selection {
            Some(Selection::Run(run)) => Some((Some(Track::Task(run.task).key(timeline)), run.at)),
            Some(Selection::Gap(gap)) => Some((None, gap.span.start)),
            None => self.waiting_selection.clone(),
        };
        (notebook.notes, notebook.tracks) = self.edited();
        notebook
    }

    pub(crate) fn restore(&mut self, notebook: Notebook) {
        self.tracks.arranged.clone_from(&notebook.tracks);
        if notebook.end.is_some() {
            self.waiting_notebook = Some(notebook);
            return;
        }
        if let Some(view) = notebook.view {
            self.jump(Viewport::around(view, 0.0));
        }
        self.notes = notebook.notes;
        self.range = notebook.range;
        self.waiting_selection = notebook.selection;
    }

    /// What still holds when the same trace is read again, which can give it other tasks.
    pub(crate) fn for_same_trace(&self, timeline: &Timeline) -> Self {
        let waiting_selection = self.notebook(timeline).selection;
        Self {
            selection: None,
            waiting_selection,
            places: Default::default(),
            sought: None,
            ..self.clone()
        }
    }

    /// Restores what had to wait for the trace to be read.
    pub(crate) fn catch_up(&mut self, trace: &mut Trace<Pages>) {
        if !trace.is_finished() {
            return;
        }
        if let Some(notebook) = self.waiting_notebook.take() {
            self.restore(notebook.fitted_to(trace.timeline().extent));
        }
        let (Some((key, at)), None) = (self.waiting_selection.take(), self.selection) else {
            return;
        };
        let timeline = trace.timeline();
        let selection = match key {
            Some(key) => {
                let task =
                    timeline.tasks.ids().find(|&task| Track::Task(task).key(timeline) == key);
                task.map(|task| Selection::Run(RunId { task, at }))
            }
            None => trace.sink_mut().fetch_gap(at).map(Selection::Gap),
        };
        self.set_selection(selection, trace.sink_mut());
    }
}
