//! Priority inversions: a thread waited for a mutex that a less urgent one had.

use super::Witness;
use crate::model::{Hold, TaskId, Tasks};

/// All the times that one thread waited for one mutex which one other thread had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Contention {
    /// The track of those waits.
    pub(crate) wait: TaskId,
    pub(crate) holder: TaskId,
    pub(crate) count: u64,
    /// As stamped.
    pub(crate) longest: Witness,
}

impl Contention {
    pub(super) fn add(all: &mut Vec<Self>, wait: TaskId, hold: &Hold) {
        let this = Witness { value: hold.span.len(), at: hold.span.start };
        match all.iter_mut().find(|known| (known.wait, known.holder) == (wait, hold.by)) {
            Some(known) => {
                known.count += 1;
                if this.value > known.longest.value {
                    known.longest = this;
                }
            }
            None => all.push(Self { wait, holder: hold.by, count: 1, longest: this }),
        }
    }
}

/// The thread that waited, and the mutex, if `holder` is less urgent than that.
pub(crate) fn inversion(tasks: &Tasks, wait: TaskId, holder: TaskId) -> Option<(TaskId, &str)> {
    let thread = tasks[wait].host.filter(|&thread| tasks.is_less_urgent(holder, thread))?;
    Some((thread, tasks[wait].mutex.as_deref()?))
}
