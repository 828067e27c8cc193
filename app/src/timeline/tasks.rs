//! The tasks that a trace has shown, and what to call them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use swoscope_capture::{Priority, Setup};
use swoscope_decoder::Exception;

/// A task's place in the order of first appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskId(pub(crate) u16);

impl TaskId {
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    /// This task's place in a list that grows as tasks appear.
    #[inline]
    pub(crate) fn slot<T: Default>(self, list: &mut Vec<T>) -> &mut T {
        if list.len() <= self.index() {
            list.resize_with(self.index() + 1, T::default);
        }
        &mut list[self.index()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TaskKind {
    Hardware,
    Thread,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Task {
    pub(crate) name: String,
    pub(crate) kind: TaskKind,
    pub(crate) exception: Option<Exception>,
    /// As RTIC counts: 0 is thread mode, and higher preempts lower.
    pub(crate) priority: Option<u16>,
}

#[derive(Clone, Debug)]
pub(crate) struct Tasks {
    tasks: Vec<Task>,
    by_exception: Vec<Option<TaskId>>,
    priorities: BTreeMap<Exception, Priority>,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            tasks: Vec::new(),
            by_exception: vec![None; Exception::COUNT],
            priorities: BTreeMap::new(),
        }
    }
}

impl Tasks {
    #[inline]
    pub(super) fn of_exception(&mut self, number: Exception) -> TaskId {
        let slot = usize::from(number.0) % Exception::COUNT;
        self.by_exception[slot].unwrap_or_else(|| {
            let id = TaskId(self.tasks.len() as u16);
            let kind =
                if number == Exception::THREAD { TaskKind::Thread } else { TaskKind::Hardware };
            let name = number.to_string();
            self.tasks.push(Task {
                name,
                kind,
                exception: Some(number),
                priority: self.priority(number),
            });
            *self.by_exception[slot].insert(id)
        })
    }

    /// Takes in what is known of the firmware, for the tasks seen so far and those to come.
    pub(crate) fn describe(&mut self, setup: &Setup) {
        self.priorities = setup.priorities.clone();
        for index in 0..self.tasks.len() {
            self.tasks[index].priority =
                self.tasks[index].exception.and_then(|number| self.priority(number));
        }
    }

    fn priority(&self, number: Exception) -> Option<u16> {
        self.priorities.get(&number).map(|priority| priority.0)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.tasks.len() as u16).map(TaskId)
    }

    /// The most urgent first, and thread mode last.
    pub(crate) fn by_priority(&self) -> Vec<TaskId> {
        let mut ids: Vec<_> = self.ids().collect();
        ids.sort_by_key(|&id| {
            let task = &self[id];
            (task.kind == TaskKind::Thread, Reverse(task.priority), task.exception)
        });
        ids
    }
}

impl std::ops::Index<TaskId> for Tasks {
    type Output = Task;

    fn index(&self, id: TaskId) -> &Task {
        &self.tasks[id.index()]
    }
}
