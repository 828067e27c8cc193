//! Which tracks show, and in what order.

use std::collections::BTreeSet;

use crate::model::{TaskId, Tasks};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TrackMessage {
    Hide(TaskId),
    ShowAll,
    TogglePin(TaskId),
    /// Puts the first task where the second is.
    Move(TaskId, TaskId),
    SortByPriority,
    Filter(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TrackLayout {
    /// The user's order. Tasks that are not in it follow, by priority.
    order: Vec<TaskId>,
    pub(crate) hidden: BTreeSet<TaskId>,
    pub(crate) pinned: BTreeSet<TaskId>,
    pub(crate) filter: String,
}

impl TrackLayout {
    fn all(&self, tasks: &Tasks) -> Vec<TaskId> {
        let rest = tasks.by_priority().into_iter().filter(|id| !self.order.contains(id));
        self.order.iter().copied().chain(rest).collect()
    }

    /// The pinned tracks, which no filter hides, and then the others.
    pub(crate) fn shown(&self, tasks: &Tasks) -> Vec<TaskId> {
        let filter = self.filter.trim().to_lowercase();
        let mut ids = self.all(tasks);
        ids.retain(|id| {
            let matches =
                self.pinned.contains(id) || tasks.full_name(*id).to_lowercase().contains(&filter);
            matches && !self.hidden.contains(id)
        });
        ids.sort_by_key(|id| !self.pinned.contains(id));
        ids
    }

    /// Undoes whatever keeps `task` from showing.
    pub(crate) fn reveal(&mut self, task: TaskId, tasks: &Tasks) {
        self.hidden.remove(&task);
        if !self.shown(tasks).contains(&task) {
            self.filter.clear();
        }
    }

    pub(crate) fn apply(&mut self, message: TrackMessage, tasks: &Tasks) {
        match message {
            TrackMessage::Hide(task) => {
                self.hidden.insert(task);
            }
            TrackMessage::ShowAll => {
                self.hidden.clear();
                self.filter.clear();
            }
            TrackMessage::TogglePin(task) => {
                if !self.pinned.remove(&task) {
                    self.pinned.insert(task);
                }
            }
            TrackMessage::Move(task, place) => {
                self.order = self.all(tasks);
                let index = self.order.iter().position(|&id| id == place).unwrap_or(0);
                self.order.retain(|&id| id != task);
                self.order.insert(index, task);
            }
            TrackMessage::SortByPriority => self.order.clear(),
            TrackMessage::Filter(filter) => self.filter = filter,
        }
    }
}
