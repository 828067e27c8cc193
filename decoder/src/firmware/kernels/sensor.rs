//! The words besides the switch word that a comparator can watch, and what a write to each says.

use serde::{Deserialize, Serialize};

use super::{Kernel, Member, freertos, plus};
use crate::{Address, Exception};

/// A place in RAM whose writes tell of scheduling. A recording stores it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sensor {
    /// Where it is.
    pub address: Address,
    /// Its size in bytes.
    pub size: u32,
    /// What a write says.
    pub meaning: Meaning,
}

impl Sensor {
    /// A sensor.
    pub fn new(address: Address, size: u32, meaning: Meaning) -> Self {
        Self { address, size, meaning }
    }

    /// Whether it is written at each block and wake, and is the first to do without.
    pub fn is_costly(&self) -> bool {
        matches!(
            self.meaning,
            Meaning::Thread(_, ThreadField::List { .. } | ThreadField::LastReady { .. })
        )
    }

    /// One that tells nearly as much in half the writes, for a thread of this priority.
    pub fn thriftier(&self, priority: i16) -> Option<Self> {
        freertos::last_ready(self, priority.try_into().ok()?)
    }

    /// Whether it tells of async tasks, and not of threads.
    pub fn is_of_tasks(&self) -> bool {
        matches!(self.meaning, Meaning::Pending { .. } | Meaning::RunQueue { .. })
    }
}

/// What a write to a [`Sensor`] says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Meaning {
    /// The number of threads that have been created, plus the number that have been deleted.
    Census,
    /// Something of the thread with this handle.
    Thread(Address, ThreadField),
    /// 1 when the async task is woken, and 0 just before it is polled.
    Pending {
        /// Its name.
        task: String,
    },
    /// The handle of each async task that is woken, and 0 when the executor takes them all. It then
    /// polls them, the newest first.
    RunQueue {
        /// The interrupt that the executor runs in, or thread mode.
        host: Exception,
    },
}

/// A member of a thread's control block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ThreadField {
    /// The list that it is in. There is a list of ready threads for each priority, from 0 up.
    List { ready_lists: Address, list_bytes: u32, priorities: u32 },
    /// Not a member, but the link to the last item of its ready list. That is written once where
    /// its own member is written twice, and tells of it only while no other thread is in the list.
    LastReady { own_item: Address, if_empty: Address },
    /// Under the mask, any other value than these means that it is blocked.
    State { mask: u32, ready: u32, running: Option<u32> },
    /// The object that it waits for. It is woken where that becomes null, or the list in which
    /// threads are `parked` until the scheduler resumes.
    WaitsFor { parked: Option<Address> },
    /// The priority that it has for now.
    Priority,
}

/// What has become of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ThreadNews {
    /// It can run. That may have been so before, where only its priority has changed.
    Ready {
        priority: Option<i16>,
    },
    Blocked,
    /// It is blocked, by the object that the kernel knows by this address.
    WaitsFor(Address),
    /// It waits for no object any more, so it is ready unless more is said.
    Released,
    /// It can run. That is news only if it was known to be blocked.
    Unblocked,
    /// Its next wake may not be seen.
    Hidden,
    Priority(i16),
}

impl ThreadField {
    /// What a write of `value` to a member of `size` bytes says, if anything.
    pub fn read(self, value: u32, size: u32) -> Option<ThreadNews> {
        match self {
            Self::List { .. } if value == 0 => None,
            Self::List { ready_lists, list_bytes, priorities } => {
                let index = value.wrapping_sub(ready_lists.0).checked_div(list_bytes)?;
                Some(if index < priorities {
                    ThreadNews::Ready { priority: index.try_into().ok() }
                } else {
                    ThreadNews::Blocked
                })
            }
            Self::LastReady { if_empty, .. } if value == if_empty.0 => Some(ThreadNews::Blocked),
            Self::LastReady { own_item, .. } if value == own_item.0 => Some(ThreadNews::Unblocked),
            Self::LastReady { .. } => Some(ThreadNews::Hidden),
            Self::State { mask, running, .. } if Some(value & mask) == running => None,
            Self::State { mask, ready, .. } if value & mask == ready => {
                Some(ThreadNews::Ready { priority: None })
            }
            Self::State { .. } => Some(ThreadNews::Blocked),
            Self::WaitsFor { parked } if value == 0 || parked == Some(Address(value)) => {
                Some(ThreadNews::Released)
            }
            Self::WaitsFor { .. } => Some(ThreadNews::WaitsFor(Address(value))),
            Self::Priority => priority_of(value, size).map(ThreadNews::Priority),
        }
    }
}

pub(super) fn priority_of(value: u32, size: u32) -> Option<i16> {
    if size == 1 { Some((value as i8).into()) } else { value.try_into().ok() }
}

impl Kernel {
    /// The count by which one thread is told from the next at the same handle, if it keeps one.
    pub fn census(&self) -> Option<Sensor> {
        Some(Sensor::new(self.layout.census?, 4, Meaning::Census))
    }

    /// What to watch in order to follow a thread, the most telling first.
    pub fn sensors_of(&self, thread: Address) -> Vec<Sensor> {
        let sensor = |&(Member { offset, size }, field): &(Member, ThreadField)| {
            Sensor::new(plus(thread, offset), size, Meaning::Thread(thread, field))
        };
        self.layout.fields.iter().map(sensor).collect()
    }
}
