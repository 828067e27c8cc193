//! What an instrumented kernel says of its threads.

use crate::{Address, Exception};

/// One report of a kernel. A thread is known by its handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KernelEvent {
    /// The thread runs from here on, and may have been running already.
    Runs(Address),
    /// It was woken.
    Ready(Address),
    /// It cannot run until it is woken.
    Blocked(Address),
    /// It is gone, and its handle can go to another.
    Ended(Address),
    /// The stretch of code with this ID began.
    MarkBegan(u32),
    /// It ended.
    MarkEnded(u32),
    /// The function of the kernel with this ID was called.
    Call(u32),
    /// The next bytes of a name, padded with zeros.
    NamePart([u8; 8]),
    /// The parts since the last such event are the name of this.
    Named(Named),
}

impl KernelEvent {
    /// The handle that stands for the kernel's idling.
    pub const IDLE: Address = Address(0);
    /// The one that stands for its own work between two threads.
    pub const SCHEDULER: Address = Address(1);
}

/// What has been given a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Named {
    /// A thread.
    Thread {
        /// Its handle.
        handle: Address,
        /// As its kernel counts.
        priority: Option<i16>,
    },
    /// An interrupt.
    Handler(Exception),
    /// The mark with this ID.
    Mark(u32),
    /// The kernel itself.
    Kernel,
}
