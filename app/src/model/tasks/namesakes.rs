//! A budget or a comparison finds a track by its name, so no two may have the same.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Task, TaskId, Tasks};

impl Task {
    /// Its name before anything is added to that.
    fn own_name(&self) -> &str {
        self.thread.as_ref().and_then(|thread| thread.name.as_deref()).unwrap_or(&self.name)
    }
}

impl Tasks {
    pub(super) fn tell_all_apart(&mut self) {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for id in self.ids().filter(|&id| !self[id].kind.is_region()) {
            by_name.entry(self[id].own_name()).or_default().push(id);
        }
        for namesakes in Vec::from_iter(by_name.into_values()) {
            self.tell_apart(&namesakes);
        }
    }

    pub(super) fn tell_namesakes_apart(&mut self, id: TaskId) {
        let is_namesake = |&other: &TaskId| {
            !self[other].kind.is_region() && self[other].own_name() == self[id].own_name()
        };
        self.tell_apart(&Vec::from_iter(self.ids().filter(is_namesake)));
    }

    fn tell_apart(&mut self, namesakes: &[TaskId]) {
        for &id in namesakes {
            let same_core: Vec<_> = namesakes
                .iter()
                .copied()
                .filter(|&other| self[other].core == self[id].core)
                .collect();
            let name = self.thread_name(id, &same_core);
            let task = &mut Arc::make_mut(&mut self.tasks)[id.index()];
            task.is_on_other_cores = same_core.len() < namesakes.len();
            if let Some(name) = name {
                task.name = name;
            }
        }
    }

    /// A handle tells threads apart only for as long as each track has one thread.
    fn thread_name(&self, id: TaskId, namesakes: &[TaskId]) -> Option<String> {
        let thread = self[id].thread.as_ref()?;
        let name = thread.name.as_ref()?;
        let is_group =
            |&id: &TaskId| self[id].thread.as_ref().is_some_and(|thread| thread.is_group);
        Some(if namesakes.len() == 1 && self.declared().all(|declared| declared != name) {
            name.clone()
        } else if namesakes.iter().any(is_group) {
            format!("{name} #{}", namesakes.iter().position(|&other| other == id)? + 1)
        } else {
            format!("{name} ({:#010x})", thread.handle.0)
        })
    }
}
