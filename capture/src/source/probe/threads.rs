//! Reads the threads that a kernel's switches name, and what they wait for, while the core runs.
//!
//! It walks none of the kernel's lists, which change under a reader: each handle comes from the trace.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use swoscope_decoder::firmware::{Kernel, Meaning, Memory, Thread, ThreadNews};
use swoscope_decoder::{Address, Event, EventKind, KernelEvent};

use super::chip_memory::ChipMemory;
use super::connection::Connection;
use crate::Setup;

/// Further handles and objects go without names.
const MAX_HANDLES: usize = 1024;
const MAX_OBJECTS: usize = 64;
const MAX_STRAY_HANDLES: usize = 8;
/// Where it is not known when a handle went to another thread, it gets no more names than this.
const MAX_NAMES: usize = 4;
/// Where that is known, a set-up has only so many of its latest threads. The trace has passed the
/// others. And after so many changes in all, a handle's further threads go without names.
const MAX_TENANTS: usize = 32;
const MAX_CHANGES: usize = 4096;
/// One of the threads that are known is read again, with its stack, this often.
const REREAD_INTERVAL: Duration = Duration::from_millis(50);
/// New names are gathered for so long, and stacks for longer.
const NAME_DELAY: Duration = Duration::from_millis(100);
const STACK_DELAY: Duration = Duration::from_secs(2);

/// Puts the names, the priorities and the stacks of the threads that have run into the set-up.
#[derive(Default)]
pub(super) struct ThreadReader {
    /// The kernel's census as the trace last had it, and whether something has been lost since.
    census: u32,
    has_lost: bool,
    /// Each with the census when it was last switched in.
    seen: BTreeMap<Address, u32>,
    seen_since_step: BTreeSet<Address>,
    unread: VecDeque<Address>,
    /// Those that may have gone to another thread, each with the earliest census for that.
    suspects: BTreeMap<Address, u32>,
    changes: usize,
    /// Those that have been read, in the order in which they are read again.
    rotation: VecDeque<Address>,
    next_reread: Duration,
    objects: BTreeSet<Address>,
    unread_objects: Vec<Address>,
    /// When the set-up is to be sent, if it has changed.
    due: Option<Duration>,
}

impl ThreadReader {
    pub(super) fn see(&mut self, event: &Event, setup: &Setup) {
        self.has_lost |= matches!(event.kind, EventKind::Gap(_));
        let watch = match event.kind {
            EventKind::Watch(watch) => watch,
            EventKind::Kernel(KernelEvent::Runs(handle)) => return self.see_switch(handle),
            EventKind::Kernel(KernelEvent::WaitsFor { object, .. }) => {
                return self.see_object(object);
            }
            _ => return,
        };
        let Some(value) = watch.word_written() else { return };
        if Some(watch.comparator) == setup.thread_comparator {
            return self.see_switch(Address(value));
        }
        match setup.sensors.get(&watch.comparator).map(|sensor| &sensor.meaning) {
            Some(Meaning::Census) => self.census = value,
            Some(Meaning::Thread(_, field))
                if let Some(ThreadNews::WaitsFor(object)) = field.read(value, 4) =>
            {
                self.see_object(object);
            }
            _ => {}
        }
    }

    pub(super) fn has_seen_any(&self) -> bool {
        !self.seen.is_empty()
    }

    fn see_object(&mut self, object: Address) {
        if self.objects.len() < MAX_OBJECTS && self.objects.insert(object) {
            self.unread_objects.push(object);
        }
    }

    fn see_switch(&mut self, handle: Address) {
        if self.seen.len() >= MAX_HANDLES && !self.seen.contains_key(&handle) {
            return;
        }
        self.seen_since_step.insert(handle);
        match self.seen.insert(handle, self.census) {
            None => self.unread.push_back(handle),
            // It takes a deletion and a creation to give a handle to another thread.
            Some(before) if self.census.wrapping_sub(before) >= 2 => {
                self.suspects.entry(handle).or_insert(self.census);
            }
            Some(_) => {}
        }
    }

    /// Reads what decides how the latest bytes are understood, which are still being held back,
    /// and at most one other thread.
    pub(super) fn step(&mut self, connection: &mut Connection<'_>) {
        self.look_for_lost_census(connection);
        while let Some((handle, census)) = self.suspects.pop_first() {
            self.read(handle, Reason::MayBeReused { census }, connection);
        }
        self.read_objects(connection);
        let now = connection.now();
        if let Some(handle) = self.unread.pop_front() {
            self.read(handle, Reason::IsNew, connection);
            self.rotation.push_back(handle);
        } else if now >= self.next_reread
            && let Some(handle) = self.rotation.pop_front()
        {
            self.read(handle, Reason::IsDue, connection);
            self.rotation.push_back(handle);
            self.next_reread = connection.now() + REREAD_INTERVAL;
        }
        if self.due.take_if(|due| *due <= connection.now()).is_some() {
            connection.send_setup();
        }
    }

    /// The capture is ending, and the target still answers.
    pub(super) fn finish(&mut self, connection: &mut Connection<'_>) {
        self.step(connection);
        while let Some(handle) = self.unread.pop_front() {
            self.read(handle, Reason::IsNew, connection);
        }
        if self.due.take().is_some() {
            connection.send_setup();
        }
    }

    fn look_for_lost_census(&mut self, connection: &mut Connection<'_>) {
        let seen = std::mem::take(&mut self.seen_since_step);
        let Connection { target, setup, feed, .. } = connection;
        if !std::mem::take(&mut self.has_lost) || setup.census().is_none() {
            return;
        }
        let census = read_census(setup, &mut ChipMemory::new(target, feed, setup));
        if let Some(census) = census.filter(|&census| census != self.census) {
            for handle in seen {
                self.suspects.entry(handle).or_insert(self.census + 1);
            }
            self.census = census;
        }
    }

    fn read_objects(&mut self, connection: &mut Connection<'_>) {
        while let Some(address) = self.unread_objects.pop() {
            let Connection { target, setup, feed, .. } = connection;
            let Some(kernel) = &feed.names.kernel else { return };
            let mut memory = ChipMemory::new(target, feed, setup);
            setup.objects.push(kernel.read_object(address, &feed.names.variables, &mut memory));
            self.due = Some(Duration::ZERO);
        }
    }

    fn read(&mut self, handle: Address, reason: Reason, connection: &mut Connection<'_>) {
        let Connection { target, setup, feed, .. } = connection;
        let Some(kernel) = &feed.names.kernel else { return };
        let mut memory = ChipMemory::new(target, feed, setup);
        let is_stray = handle.0 != 0 && !memory.is_ram(handle, 4);
        let delay = if is_stray || setup.stray_handles.contains(&handle) {
            note_stray(handle, is_stray, setup)
        } else {
            let Some(mut thread) = kernel.read_thread(handle, &mut memory) else { return };
            if reason == Reason::IsDue {
                thread.stack = kernel.read_stack(handle, &mut memory);
            }
            let is_known =
                setup.latest_thread(handle).map(|known| &known.name) == Some(&thread.name);
            // A block that is being filled in for a new thread can be read half way.
            let is_torn = |memory: &mut ChipMemory<'_>| {
                kernel.read_thread(handle, memory).is_none_or(|again| again.name != thread.name)
            };
            if (!is_known || thread.stack.is_some()) && is_torn(&mut memory) {
                return;
            }
            let is_successor = !is_known && setup.latest_thread(handle).is_some();
            if is_successor && let Some(census) = read_census(setup, &mut memory) {
                self.succeed(thread, reason, census, setup)
            } else {
                merge(kernel, thread, setup)
            }
        };
        if let Some(delay) = delay {
            let due = feed.clock.now() + delay;
            self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
        }
    }

    /// `thread` was found at another's handle while the kernel's count was `census`. That proves it
    /// to be the one that was switched in at that count or the one before, and at no earlier one.
    fn succeed(
        &mut self,
        mut thread: Thread,
        reason: Reason,
        census: u32,
        setup: &mut Setup,
    ) -> Option<Duration> {
        let handle = thread.handle;
        let mut nameless = Thread::default();
        nameless.handle = handle;
        let latest = setup.latest_thread(handle)?;
        self.changes += 1;
        if self.changes > MAX_CHANGES {
            latest.name.as_ref()?;
            thread = nameless.clone();
        }
        let proved = census.saturating_sub(1);
        nameless.since = match reason {
            Reason::MayBeReused { census } => census,
            Reason::IsNew | Reason::IsDue => proved,
        }
        .max(latest.since + 1);
        thread.since = proved.max(nameless.since);
        if nameless.since < thread.since {
            setup.threads.push(nameless);
        }
        setup.threads.push(thread);
        let tenants = setup.threads.iter().filter(|known| known.handle == handle).count();
        let mut excess = tenants.saturating_sub(MAX_TENANTS);
        setup.threads.retain(|known| {
            let is_dropped = known.handle == handle && excess > 0;
            excess -= usize::from(is_dropped);
            !is_dropped
        });
        Some(Duration::ZERO)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    IsNew,
    MayBeReused { census: u32 },
    IsDue,
}

fn read_census(setup: &Setup, memory: &mut impl Memory) -> Option<u32> {
    Some(u32::from_le_bytes(*memory.bytes(setup.census()?.address, 4)?.first_chunk()?))
}

/// More RAM is known once the flash has been compared with the ELF, so a handle can cease to be one.
fn note_stray(handle: Address, is_stray: bool, setup: &mut Setup) -> Option<Duration> {
    let strays = &mut setup.stray_handles;
    let has_changed = if is_stray {
        strays.len() < MAX_STRAY_HANDLES && strays.insert(handle)
    } else {
        strays.remove(&handle)
    };
    has_changed.then_some(NAME_DELAY)
}

/// Returns how long what has changed can wait.
fn merge(kernel: &Kernel, read: Thread, setup: &mut Setup) -> Option<Duration> {
    let threads = &mut setup.threads;
    let namesakes = threads.iter().filter(|known| known.handle == read.handle).count();
    let is_same = |known: &&mut Thread| known.handle == read.handle && known.name == read.name;
    let Some(known) = threads.iter_mut().rfind(is_same) else {
        return (namesakes < MAX_NAMES).then(|| threads.push(read)).map(|()| NAME_DELAY);
    };
    let before = known.clone();
    // A priority that is inherited for a while is more urgent than the thread's own.
    let priorities = known.priority.into_iter().chain(read.priority);
    known.priority = priorities.min_by_key(|&priority| kernel.kind.urgency(priority));
    known.is_idle |= read.is_idle;
    known.stack = known.stack.into_iter().chain(read.stack).min_by_key(|stack| stack.free_bytes);
    (*known != before).then_some(STACK_DELAY)
}
