//! The tasks that a trace has shown, and what to call them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use swoscope_capture::Setup;
use swoscope_decoder::Exception;
use swoscope_decoder::firmware::{self, Location, Mark, MarkKind, Names, Priority, RticVersion};

use crate::text::harmless;

/// Beyond this many tracks, only handlers get one.
pub(crate) const MOST_TRACKS: usize = 4096;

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
            self.make_room(list);
        }
        &mut list[self.index()]
    }

    #[cold]
    fn make_room<T: Default>(self, list: &mut Vec<T>) {
        list.resize_with(self.index() + 1, T::default);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TaskKind {
    Hardware,
    Software,
    Dispatcher,
    Thread,
    Span,
    Lock,
}

impl TaskKind {
    /// A region is a part of its host's runs, and takes no time away from them.
    pub(crate) fn is_region(self) -> bool {
        matches!(self, Self::Span | Self::Lock)
    }

    /// Whether it is something that the core is given to, other than thread mode.
    pub(crate) fn is_task(self) -> bool {
        !self.is_region() && self != Self::Thread
    }
}

/// What tells one track from another.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Key {
    Exception(Exception),
    Software(String),
    /// A function can be active in several tasks at once, so each of them has a track for it.
    Region(Mark, TaskId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Task {
    key: Key,
    pub(crate) name: String,
    pub(crate) kind: TaskKind,
    /// For a software task, these two are its dispatcher's.
    pub(crate) exception: Option<Exception>,
    pub(crate) interrupt: Option<String>,
    /// As RTIC counts: 0 is thread mode, and higher preempts lower. For a lock, its ceiling.
    pub(crate) priority: Option<u16>,
    pub(crate) location: Option<Location>,
    /// What it runs inside: a region's task, or the dispatcher that a software task was seen in.
    pub(crate) host: Option<TaskId>,
    /// For a dispatcher, the tasks that it runs and whether any of them is marked.
    pub(crate) serves: Vec<String>,
    pub(super) serves_marked: bool,
    /// Whether each ready mark stands for a run of its own, as in RTIC 1's queues.
    pub(super) is_queued: bool,
}

/// What a mark's byte refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    /// A task whose starts and ends exception trace gives, so that only its ready marks count.
    Handler(TaskId),
    Software(TaskId),
    Region,
    /// A task that has no track to put the mark on.
    Nothing,
}

/// Clones share what they have in common.
#[derive(Clone, Debug)]
pub(crate) struct Tasks {
    tasks: Arc<Vec<Task>>,
    by_exception: Arc<[Option<TaskId>; Exception::COUNT]>,
    targets: Arc<BTreeMap<u8, Target>>,
    regions: Arc<BTreeMap<(u8, TaskId), Option<TaskId>>>,
    priorities: Arc<BTreeMap<Exception, Priority>>,
    pub(super) names: Arc<Names>,
    /// A mark was left out for want of a track.
    pub(crate) is_overfull: bool,
}

impl Default for Tasks {
    fn default() -> Self {
        let (tasks, targets, regions, priorities, names) = Default::default();
        let by_exception = Arc::new([None; Exception::COUNT]);
        Self { tasks, by_exception, targets, regions, priorities, names, is_overfull: false }
    }
}

impl Tasks {
    /// Takes in what is known of the firmware, for the tasks seen so far and those to come.
    pub(super) fn describe(&mut self, setup: &Setup) {
        (self.priorities, self.names) =
            (setup.priorities.clone().into(), setup.names.clone().into());
        (self.targets, self.regions) = Default::default();
        self.relabel();
    }

    #[inline]
    pub(super) fn of_exception(&mut self, number: Exception) -> TaskId {
        let slot = usize::from(number.0) % Exception::COUNT;
        self.by_exception[slot].unwrap_or_else(|| {
            let id = self.intern(Key::Exception(number));
            *Arc::make_mut(&mut self.by_exception)[slot].insert(id)
        })
    }

    /// `None` for a byte that the names do not have.
    #[inline]
    pub(super) fn target(&mut self, byte: u8) -> Option<Target> {
        if let Some(&target) = self.targets.get(&byte) {
            return Some(target);
        }
        let mark = self.names.marks.get(&byte)?.clone();
        let task = self
            .names
            .task(&mark.name)
            .filter(|_| matches!(mark.kind, MarkKind::Task | MarkKind::Ready));
        let target = match task.map(|task| (task.kind, task.exception)) {
            Some((firmware::TaskKind::Software, _)) if self.is_marked(&mark.name) => self
                .intern_if_room(Key::Software(mark.name))
                .map_or(Target::Nothing, Target::Software),
            Some((kind, Some(number)))
                if kind == firmware::TaskKind::Hardware || self.served_by(number).count() == 1 =>
            {
                Target::Handler(self.of_exception(number))
            }
            None if mark.kind != MarkKind::Ready => Target::Region,
            _ => Target::Nothing,
        };
        Arc::make_mut(&mut self.targets).insert(byte, target);
        Some(target)
    }

    pub(super) fn region(&mut self, byte: u8, host: TaskId) -> Option<TaskId> {
        if let Some(&id) = self.regions.get(&(byte, host)) {
            return id;
        }
        let id = self.intern_if_room(Key::Region(self.names.marks.get(&byte)?.clone(), host));
        Arc::make_mut(&mut self.regions).insert((byte, host), id);
        id
    }

    /// A software task was seen to start inside `host`, which an ELF alone does not tell.
    #[inline]
    pub(super) fn learn_host(&mut self, task: TaskId, host: TaskId) {
        if self[task].host.is_none() && self[host].kind != TaskKind::Software {
            Arc::make_mut(&mut self.tasks)[task.index()].host = Some(host);
            self.relabel();
        }
    }

    pub(crate) fn names(&self) -> &Names {
        &self.names
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.tasks.len() as u16).map(TaskId)
    }

    /// The most urgent first and thread mode last, each followed by its regions.
    pub(crate) fn by_priority(&self) -> Vec<TaskId> {
        let mut ids: Vec<_> = self.ids().collect();
        ids.sort_by_key(|&id| {
            let is_region = self[id].kind.is_region();
            let task = &self[self[id].host.filter(|_| is_region).unwrap_or(id)];
            let place =
                (task.kind == TaskKind::Thread, Reverse(task.priority), task.exception, task.kind);
            (place, &task.name, is_region, &self[id].name)
        });
        ids
    }

    pub(crate) fn handler(&self, number: Exception) -> Option<TaskId> {
        *self.by_exception.get(usize::from(number.0))?
    }

    /// The tasks that the firmware has, whether or not they ran.
    pub(crate) fn declared(&self) -> impl Iterator<Item = &str> {
        self.names.tasks.iter().map(|task| task.name.as_str())
    }

    /// Who had the core, in words.
    pub(crate) fn context(&self, task: Option<TaskId>) -> &str {
        task.map_or("(unknown context)", |task| &self[task].name)
    }

    /// A name that stands by itself: a region's includes its task's.
    pub(crate) fn full_name(&self, id: TaskId) -> String {
        match self[id].host.filter(|_| self[id].kind.is_region()) {
            Some(host) => format!("{} in {}", self[id].name, self[host].name),
            None => self[id].name.clone(),
        }
    }

    fn is_marked(&self, task: &str) -> bool {
        self.names.marks.values().any(|mark| mark.kind == MarkKind::Task && mark.name == task)
    }

    fn served_by(&self, dispatcher: Exception) -> impl Iterator<Item = &firmware::Task> {
        let tasks = self.names.tasks.iter();
        tasks.filter(move |task| {
            task.kind == firmware::TaskKind::Software && task.exception == Some(dispatcher)
        })
    }

    fn intern_if_room(&mut self, key: Key) -> Option<TaskId> {
        let has_room =
            self.tasks.len() < MOST_TRACKS || self.tasks.iter().any(|task| task.key == key);
        self.is_overfull |= !has_room;
        has_room.then(|| self.intern(key))
    }

    #[cold]
    fn intern(&mut self, key: Key) -> TaskId {
        let index = self.tasks.iter().position(|task| task.key == key).unwrap_or_else(|| {
            let task = self.label(key, None, TaskId(self.tasks.len() as u16));
            Arc::make_mut(&mut self.tasks).push(task);
            self.tasks.len() - 1
        });
        TaskId(index as u16)
    }

    fn relabel(&mut self) {
        // Software tasks take facts from their dispatchers, and those from their tasks.
        for id in self.ids().chain(self.ids()) {
            let task = self.label(self[id].key.clone(), self[id].host, id);
            Arc::make_mut(&mut self.tasks)[id.index()] = task;
        }
    }

    fn label(&self, key: Key, host: Option<TaskId>, id: TaskId) -> Task {
        let blank = |name: &str, kind| Task {
            key: key.clone(),
            name: harmless(name),
            kind,
            exception: None,
            interrupt: None,
            priority: None,
            location: None,
            host,
            serves: Vec::new(),
            serves_marked: false,
            is_queued: false,
        };
        match &key {
            Key::Exception(Exception::THREAD) => Task {
                exception: Some(Exception::THREAD),
                ..blank("Thread mode", TaskKind::Thread)
            },
            Key::Exception(number) => {
                self.label_handler(*number, id, blank("", TaskKind::Hardware))
            }
            Key::Software(name) => {
                let (declared, seen_in) = (self.names.task(name), host.map(|host| &self[host]));
                let in_thread = seen_in.is_some_and(|host| host.kind == TaskKind::Thread);
                let seen_in = seen_in.filter(|_| !in_thread);
                Task {
                    exception: declared
                        .and_then(|task| task.exception)
                        .or(seen_in.and_then(|host| host.exception)),
                    interrupt: seen_in.and_then(|host| host.interrupt.clone()),
                    priority: (seen_in.and_then(|host| host.priority).or(in_thread.then_some(0)))
                        .or(declared.and_then(|task| Some(task.priority?.0))),
                    location: declared.and_then(|task| task.location.clone()),
                    is_queued: self.names.rtic == Some(RticVersion::V1),
                    ..blank(name, TaskKind::Software)
                }
            }
            Key::Region(mark, host) => {
                let is_lock = mark.kind == MarkKind::Lock;
                let resource = self
                    .names
                    .resources
                    .iter()
                    .find(|resource| is_lock && resource.name == mark.name);
                let kind = if is_lock { TaskKind::Lock } else { TaskKind::Span };
                Task {
                    host: Some(*host),
                    priority: resource.and_then(|r| Some(r.ceiling?.0)),
                    ..blank(&mark.name, kind)
                }
            }
        }
    }

    fn label_handler(&self, number: Exception, id: TaskId, blank: Task) -> Task {
        let bound = |task: &&firmware::Task| {
            task.kind == firmware::TaskKind::Hardware && task.exception == Some(number)
        };
        let served: Vec<_> = self.served_by(number).collect();
        let seen_inside = self
            .tasks
            .iter()
            .filter(|task| task.kind == TaskKind::Software && task.host == Some(id));
        let mut serves: Vec<_> = served.iter().map(|task| harmless(&task.name)).collect();
        serves.extend(
            seen_inside
                .map(|task| task.name.clone())
                .filter(|name| served.iter().all(|t| t.name != *name)),
        );
        let serves_marked = serves.iter().any(|name| self.is_marked(name));
        let namesake = match served[..] {
            [only] if !serves_marked => Some(only),
            _ => self.names.tasks.iter().find(bound),
        };
        let interrupt =
            number.core_name().or(self.names.interrupts.get(&number).map(String::as_str));
        let monotonic =
            self.names.monotonics.iter().find(|monotonic| monotonic.exception == Some(number));
        let declared = namesake.or(served.first().copied()).and_then(|task| task.priority);
        Task {
            name: namesake
                .map(|task| task.name.as_str())
                .or(interrupt)
                .map_or(number.to_string(), harmless),
            kind: if serves.is_empty() { TaskKind::Hardware } else { TaskKind::Dispatcher },
            exception: Some(number),
            interrupt: interrupt.map(harmless),
            priority: self
                .priorities
                .get(&number)
                .copied()
                .or(declared)
                .or(monotonic.and_then(|m| m.priority))
                .map(|p| p.0),
            location: namesake.and_then(|task| task.location.clone()),
            serves,
            serves_marked,
            ..blank
        }
    }
}

impl std::ops::Index<TaskId> for Tasks {
    type Output = Task;

    fn index(&self, id: TaskId) -> &Task {
        &self.tasks[id.index()]
    }
}
