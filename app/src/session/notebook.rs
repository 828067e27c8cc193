//! What a user has made of a trace, which comes back with it. These types are the format of its text.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use swoscope_capture::Setup;
use swoscope_decoder::Cycles;
use swoscope_decoder::firmware::ValueKind;

use crate::analysis::budgets::Budgets;
use crate::analysis::chains::ChainName;
use crate::model::{Span, TrackKey};

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
#[error(
    "the recording's notes cannot be read ({0}), so they are left out. A newer Swoscope may read them"
)]
pub(crate) struct UnreadableNotes(String);

/// A marker, or with a length a range.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Note {
    pub(crate) number: u32,
    pub(crate) span: Span,
    pub(crate) text: String,
}

impl Note {
    /// `M1`, or `R2` for a range.
    pub(crate) fn name(&self) -> String {
        format!("{}{}", if self.span.is_empty() { 'M' } else { 'R' }, self.number)
    }
}

/// How the tracks are arranged. It may name some that a trace does not have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Arrangement {
    /// Tracks that are not in it follow, by priority.
    pub(crate) order: Vec<TrackKey>,
    pub(crate) hidden: BTreeSet<TrackKey>,
    pub(crate) pinned: BTreeSet<TrackKey>,
    /// Tasks without their spans and locks, and groups that are one row.
    pub(crate) collapsed: BTreeSet<TrackKey>,
    /// In points.
    pub(crate) heights: BTreeMap<TrackKey, u16>,
    /// Values that are drawn on another's track.
    pub(crate) overlays: BTreeMap<TrackKey, TrackKey>,
    pub(crate) in_hex: BTreeSet<TrackKey>,
    /// The stimulus ports that hold numbers, and not text.
    pub(crate) plotted_ports: BTreeMap<u8, ValueKind>,
    /// Each has a track. The last may have only its first step so far.
    pub(crate) chains: Vec<ChainName>,
}

impl Arrangement {
    /// Those that are whole, and those that `budgets` are on.
    pub(crate) fn chains_with(&self, budgets: &Budgets) -> Vec<ChainName> {
        ChainName::distinct(
            self.chains.iter().filter(|name| name.is_whole()).cloned().chain(budgets.chains()),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notebook {
    version: u32,
    /// In order of time.
    pub(crate) notes: Vec<Note>,
    /// With none, all of the trace.
    pub(crate) view: Option<Span>,
    pub(crate) range: Option<Span>,
    /// A run, by its track and its start, or else a gap.
    pub(crate) selection: Option<(Option<TrackKey>, Cycles)>,
    pub(crate) tracks: Arrangement,
    /// As a file of budgets has them.
    pub(crate) budgets: String,
    /// The end of the trace, if its recording may since have lost its start and so moved its clock.
    pub(crate) end: Option<Cycles>,
}

impl Default for Notebook {
    fn default() -> Self {
        Self {
            version: VERSION,
            notes: Vec::new(),
            view: None,
            range: None,
            selection: None,
            tracks: Arrangement::default(),
            budgets: String::new(),
            end: None,
        }
    }
}

impl Notebook {
    /// The one that a recording carries.
    pub(crate) fn of(setup: &Setup) -> Result<Self, UnreadableNotes> {
        let read = |text| ron::from_str(text).map_err(|error| UnreadableNotes(error.to_string()));
        setup.notebook.as_deref().map_or(Ok(Self::default()), read)
    }

    pub(crate) fn to_text(&self) -> String {
        ron::to_string(self).unwrap_or_default()
    }

    pub(crate) fn parsed_budgets(&self) -> Budgets {
        let mut budgets = Budgets::parse(&self.budgets).unwrap_or_default();
        budgets.forget_lines();
        budgets
    }

    /// One that is still being typed is left out.
    pub(crate) fn set_budgets(&mut self, budgets: &Budgets) {
        let mut sound = Budgets::default();
        for budget in &budgets.list {
            sound.list.push(budget.clone());
            if Budgets::parse(&sound.to_ron()).is_err() {
                sound.list.pop();
            }
        }
        let whole = Budgets { list: sound.list.clone(), ..budgets.clone() };
        let texts = [whole, sound].map(|budgets| budgets.to_ron());
        self.budgets =
            texts.into_iter().find(|text| Budgets::parse(text).is_ok()).unwrap_or_default();
    }

    /// On the clock of a trace that has been read to its end.
    pub(crate) fn fitted_to(mut self, extent: Span) -> Self {
        let Some(lost) = self.end.take().map(|end| end - extent.end) else { return self };
        let moved = |span: Span| {
            (span.start >= lost).then(|| Span::new(span.start - lost, span.end - lost))
        };
        self.notes = self
            .notes
            .into_iter()
            .filter_map(|note| Some(Note { span: moved(note.span)?, ..note }))
            .collect();
        self.view = self.view.and_then(moved);
        self.range = self.range.and_then(moved);
        self.selection =
            self.selection.and_then(|(track, at)| Some((track, moved(Span::at(at))?.start)));
        self
    }

    /// What goes with a cut of `span`.
    pub(crate) fn within(mut self, span: Span) -> Self {
        self.notes.retain(|note| note.span.start <= span.end && span.start <= note.span.end);
        self.selection = self.selection.filter(|&(_, at)| span.contains(at));
        Self { view: None, range: None, ..self }
    }
}
