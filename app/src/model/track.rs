//! The rows of a timeline, and how to know each again in another reading of a trace.

use serde::{Deserialize, Serialize};

use super::{SignalId, SignalOrigin, TaskId, TaskKind, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Track {
    Task(TaskId),
    Signal(SignalId),
    /// The one row that a collapsed group has.
    Group(Group),
    Chain(ChainId),
}

/// A chain's place among those that are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ChainId(pub(crate) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Group {
    Interrupts,
    Tasks,
    Threads,
    Values,
}

impl Group {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Interrupts => "interrupt",
            Self::Tasks => "software task",
            Self::Threads => "thread",
            Self::Values => "value",
        }
    }
}

/// A handler keeps its key when it gets another name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct TrackKey(String);

impl Track {
    pub(crate) fn task(self) -> Option<TaskId> {
        if let Self::Task(task) = self { Some(task) } else { None }
    }

    pub(crate) fn signal(self) -> Option<SignalId> {
        if let Self::Signal(signal) = self { Some(signal) } else { None }
    }

    pub(crate) fn name(self, timeline: &Timeline) -> String {
        match self {
            Self::Task(task) => timeline.tasks.full_name(task),
            Self::Signal(signal) => timeline.signals[signal].name(),
            Self::Group(group) => format!("{}s", group.noun()),
            Self::Chain(chain) => format!("chain {}", chain.0 + 1),
        }
    }

    pub(crate) fn key(self, timeline: &Timeline) -> TrackKey {
        TrackKey(match self {
            Self::Task(id) => match (&timeline.tasks[id], timeline.tasks.region_host(id)) {
                (task, Some(host)) => format!("{}/{}", Self::Task(host).key(timeline).0, task.name),
                (task, _)
                    if let Some(number) = task.exception
                        && task.kind != TaskKind::Software =>
                {
                    format!("core {} exception {}", task.core.0, number.0)
                }
                (task, _) => format!("core {} task {}", task.core.0, task.name),
            },
            Self::Signal(id) => match &timeline.signals[id] {
                signal if let SignalOrigin::Log(stream) = signal.origin => {
                    format!("log of {}", stream.name("port"))
                }
                signal => format!("value {}", signal.name()),
            },
            Self::Group(_) | Self::Chain(_) => self.name(timeline),
        })
    }

    /// Thread mode and logs are in none.
    pub(crate) fn group(self, timeline: &Timeline) -> Option<Group> {
        match self {
            Self::Task(id) => {
                match timeline.tasks[timeline.tasks.region_host(id).unwrap_or(id)].kind {
                    TaskKind::Hardware | TaskKind::Dispatcher => Some(Group::Interrupts),
                    TaskKind::Software => Some(Group::Tasks),
                    TaskKind::KernelThread => Some(Group::Threads),
                    _ => None,
                }
            }
            Self::Signal(id) => (!timeline.signals[id].is_log()).then_some(Group::Values),
            Self::Group(group) => Some(group),
            Self::Chain(_) => None,
        }
    }
}
