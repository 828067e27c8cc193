//! The tasks that a trace has shown, and what to call them.

mod labels;
mod threads;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use swoscope_capture::Setup;
use swoscope_decoder::firmware::{Location, Mark, Names, Priority};
use swoscope_decoder::{Address, Exception};

pub(crate) use self::labels::{has_run_marks, tasks_served_by};
use self::threads::ThreadFacts;

/// Beyond this many tracks, only handlers get one.
pub(crate) const MAX_TRACKS: usize = 4096;

/// A core of the chip, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CoreId(pub(crate) u8);

impl CoreId {
    pub(crate) const FIRST: Self = Self(0);

    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// The byte by which firmware refers to a task, a span or a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MarkId(pub(crate) u8);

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
    /// Thread mode, where no thread of a kernel is known to have it.
    Thread,
    KernelThread,
    #[serde(rename = "kernel_thread")]
    IdleThread,
    Span,
    Lock,
}

impl TaskKind {
    /// A region is a part of its host's runs, and takes no time away from them.
    pub(crate) fn is_region(self) -> bool {
        matches!(self, Self::Span | Self::Lock)
    }

    /// Whether it is something that the core is given to, other than what has it otherwise.
    pub(crate) fn is_task(self) -> bool {
        !self.is_region() && !self.is_background()
    }

    pub(crate) fn is_background(self) -> bool {
        matches!(self, Self::Thread | Self::IdleThread)
    }

    pub(crate) fn is_kernel_thread(self) -> bool {
        matches!(self, Self::KernelThread | Self::IdleThread)
    }
}

/// What tells one track from another.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Key {
    Exception(CoreId, Exception),
    Software(CoreId, String),
    Thread(CoreId, Address),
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
    pub(crate) serves_marked: bool,
    /// Whether each ready mark stands for a run of its own, as in RTIC 1's queues.
    pub(crate) is_queued: bool,
    /// For a kernel's thread, whose priority is not on the scale of the others.
    pub(crate) thread: Option<ThreadFacts>,
}

impl Task {
    /// Its priority as its firmware would write it.
    pub(crate) fn own_priority(&self) -> Option<i32> {
        let of_thread = self.thread.as_ref().and_then(|thread| thread.priority);
        self.priority.map(i32::from).or(of_thread.map(i32::from))
    }
}

/// Clones share what they have in common.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tasks {
    tasks: Arc<Vec<Task>>,
    /// For each core.
    by_exception: Arc<Vec<[Option<TaskId>; Exception::COUNT]>>,
    /// In these two, `None` stands for one that there was no room for.
    software: Arc<BTreeMap<(CoreId, MarkId), Option<TaskId>>>,
    regions: Arc<BTreeMap<(MarkId, TaskId), Option<TaskId>>>,
    threads: Arc<BTreeMap<(CoreId, Address), TaskId>>,
    known_threads: Arc<BTreeMap<Address, ThreadFacts>>,
    priorities: Arc<BTreeMap<Exception, Priority>>,
    names: Arc<Names>,
    /// A mark or a thread was left out for want of a track.
    pub(crate) is_overfull: bool,
}

impl Tasks {
    /// Takes in what is known of the firmware, for the tasks seen so far and those to come.
    pub(crate) fn describe(&mut self, setup: &Setup) {
        self.names = Arc::new(setup.names.clone());
        self.priorities = Arc::new(setup.priorities.clone());
        self.known_threads = Arc::new(threads::known(setup));
        self.software = Arc::default();
        self.regions = Arc::default();
        self.relabel();
    }

    /// The track of a handler or of thread mode, which is added if it is new.
    #[inline]
    pub(crate) fn of_exception(&mut self, core: CoreId, number: Exception) -> TaskId {
        self.handler(core, number).unwrap_or_else(|| self.add_exception(core, number))
    }

    #[cold]
    fn add_exception(&mut self, core: CoreId, number: Exception) -> TaskId {
        let id = self.intern(Key::Exception(core, number));
        let tables = Arc::make_mut(&mut self.by_exception);
        if tables.len() <= core.index() {
            tables.resize(core.index() + 1, [None; Exception::COUNT]);
        }
        if let Some(slot) = tables[core.index()].get_mut(usize::from(number.0)) {
            *slot = Some(id);
        }
        id
    }

    /// The track of a software task, which is added if it is new and there is room.
    pub(crate) fn of_software(&mut self, core: CoreId, mark: MarkId) -> Option<TaskId> {
        if let Some(&id) = self.software.get(&(core, mark)) {
            return id;
        }
        let name = self.names.marks.get(&mark.0)?.name.clone();
        let id = self.intern_if_room(Key::Software(core, name));
        Arc::make_mut(&mut self.software).insert((core, mark), id);
        id
    }

    /// The track of a kernel's thread, which is added if it is new and there is room.
    pub(crate) fn of_thread(&mut self, core: CoreId, handle: Address) -> Option<TaskId> {
        if let Some(&id) = self.threads.get(&(core, handle)) {
            return Some(id);
        }
        // A word that is no kernel's can have any number of values.
        if self.tasks.len() >= MAX_TRACKS {
            self.is_overfull = true;
            return None;
        }
        let id = self.intern(Key::Thread(core, handle));
        Arc::make_mut(&mut self.threads).insert((core, handle), id);
        Some(id)
    }

    pub(crate) fn has_threads(&self) -> bool {
        !self.threads.is_empty()
    }

    /// The track of a span or a lock inside `host`, which is added if it is new and there is room.
    pub(crate) fn of_region(&mut self, mark: MarkId, host: TaskId) -> Option<TaskId> {
        if let Some(&id) = self.regions.get(&(mark, host)) {
            return id;
        }
        let id = self.intern_if_room(Key::Region(self.names.marks.get(&mark.0)?.clone(), host));
        Arc::make_mut(&mut self.regions).insert((mark, host), id);
        id
    }

    /// A software task was seen to start inside `host`, which an ELF alone does not tell.
    #[inline]
    pub(crate) fn learn_host(&mut self, task: TaskId, host: TaskId) {
        let can_host = |kind: TaskKind| kind != TaskKind::Software && !kind.is_kernel_thread();
        if self[task].host.is_none() && can_host(self[host].kind) {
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

    /// The most urgent first, then a kernel's threads, and thread mode last, each followed by its regions.
    pub(crate) fn by_priority(&self) -> Vec<TaskId> {
        let mut ids: Vec<_> = self.ids().collect();
        ids.sort_by_key(|&id| {
            let is_region = self[id].kind.is_region();
            let task = &self[self.region_host(id).unwrap_or(id)];
            let group =
                (task.kind == TaskKind::Thread, task.kind.is_background(), task.thread.is_some());
            let urgency = (task.priority, task.thread.as_ref().and_then(|thread| thread.urgency));
            let place = (group, Reverse(urgency), task.exception, task.kind);
            (place, &task.name, is_region, &self[id].name)
        });
        ids
    }

    #[inline]
    pub(crate) fn handler(&self, core: CoreId, number: Exception) -> Option<TaskId> {
        *self.by_exception.get(core.index())?.get(usize::from(number.0))?
    }

    /// The dispatcher of a software task, or thread mode, as declared or as seen.
    pub(crate) fn handler_beneath(&self, id: TaskId) -> Option<Exception> {
        let in_thread = (self[id].priority == Some(0)).then_some(Exception::THREAD);
        self[id].exception.or(in_thread).or_else(|| self[self[id].host?].exception)
    }

    /// For a span or a lock, the task that it is a part of.
    pub(crate) fn region_host(&self, id: TaskId) -> Option<TaskId> {
        if self[id].kind.is_region() { self[id].host } else { None }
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
        match self.region_host(id) {
            Some(host) => format!("{} in {}", self[id].name, self[host].name),
            None => self[id].name.clone(),
        }
    }

    fn intern_if_room(&mut self, key: Key) -> Option<TaskId> {
        let has_room =
            self.tasks.len() < MAX_TRACKS || self.tasks.iter().any(|task| task.key == key);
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
}

impl std::ops::Index<TaskId> for Tasks {
    type Output = Task;

    fn index(&self, id: TaskId) -> &Task {
        &self.tasks[id.index()]
    }
}
