//! Watches a kernel's switches, and reads the threads that they name while the core runs.
//!
//! It walks none of the kernel's lists, which change under a reader: each handle comes from the trace.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use swoscope_decoder::firmware::{Elf, Kernel, Memory, Thread, ValueKind, Variable};
use swoscope_decoder::{Address, Comparator};

use super::connection::Connection;
use super::link::Link;
use super::registers::Register;
use super::target::Target;
use super::{chip, comparators};
use crate::{Accesses, Diagnosis, FirmwareMatch, Plan, Watchpoint};

/// Further handles go without names.
const MAX_HANDLES: usize = 1024;
/// One handle gets no more names than this.
const MAX_NAMES: usize = 4;
/// One of the threads that are known is read again, with its stack, this often.
const REREAD_INTERVAL: Duration = Duration::from_millis(50);
/// A recording has each set-up whole, so new names are gathered for so long, and stacks for longer.
const NAME_DELAY: Duration = Duration::from_millis(100);
const STACK_DELAY: Duration = Duration::from_secs(2);

/// A comparator on the word that names the running thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SwitchWatch {
    pub(super) comparator: Comparator,
    word: Address,
}

impl SwitchWatch {
    /// The word to watch, if the plan that is asked for shows threads.
    pub(super) fn wanted_word(connection: &Connection<'_>) -> Option<Address> {
        let is_wanted = match connection.feed.plan {
            Plan::Auto => connection.setup.firmware != FirmwareMatch::Mismatch,
            plan => plan == Plan::Threads,
        };
        // The ETM needs the comparators for itself.
        let kernel =
            connection.feed.kernel.as_ref().filter(|_| connection.setup.function.is_none());
        kernel.filter(|_| is_wanted).map(|kernel| kernel.switch_word)
    }

    /// Keeps a comparator for the rest of the capture, so that its packets never mean anything else.
    pub(super) fn claim(
        connection: &mut Connection<'_>,
        word: Address,
    ) -> Result<Option<Self>, Diagnosis> {
        let Connection { target, setup, .. } = connection;
        if setup.thread_comparator.is_none() {
            let (free, _) = comparators::free(&mut target.link)?;
            let is_unused = |comparator: &Comparator| !setup.comparators.contains_key(comparator);
            setup.thread_comparator = free.into_iter().rfind(is_unused);
        }
        Ok(setup.thread_comparator.map(|comparator| Self { comparator, word }))
    }

    pub(super) fn arm(self, Target { link, settings, .. }: &mut Target) -> Result<(), Diagnosis> {
        let variable = Variable::new("", self.word, 4, ValueKind::Unsigned);
        let watch = Watchpoint::new(variable, Accesses::Writes, false);
        comparators::arm(link, settings, self.comparator, &watch)
    }

    pub(super) fn disarm(
        self,
        Target { link, settings, .. }: &mut Target,
    ) -> Result<(), Diagnosis> {
        comparators::disarm(link, settings, self.comparator)
    }
}

/// Puts the names, the priorities and the stacks of the threads that have run into the set-up.
#[derive(Default)]
pub(super) struct ThreadReader {
    seen: BTreeSet<Address>,
    unread: VecDeque<Address>,
    /// The others, in the order in which they are read again.
    rotation: VecDeque<Address>,
    next_reread: Duration,
    /// When the set-up is to be sent, if it has changed.
    due: Option<Duration>,
}

impl ThreadReader {
    pub(super) fn see(&mut self, handle: Address) {
        if self.seen.len() < MAX_HANDLES && self.seen.insert(handle) {
            self.unread.push_back(handle);
        }
    }

    /// Reads at most one thread.
    pub(super) fn step(&mut self, connection: &mut Connection<'_>) {
        let now = connection.now();
        if let Some(handle) = self.unread.pop_front() {
            self.read(handle, false, connection);
        } else if now >= self.next_reread
            && let Some(handle) = self.rotation.pop_front()
        {
            self.read(handle, true, connection);
            self.next_reread = connection.now() + REREAD_INTERVAL;
        }
        if self.due.take_if(|due| *due <= now).is_some() {
            connection.send_setup();
        }
    }

    /// The capture is ending, and the target still answers.
    pub(super) fn finish(&mut self, connection: &mut Connection<'_>) {
        while let Some(handle) = self.unread.pop_front() {
            self.read(handle, false, connection);
        }
        if self.due.take().is_some() {
            connection.send_setup();
        }
    }

    fn read(&mut self, handle: Address, with_stack: bool, connection: &mut Connection<'_>) {
        self.rotation.push_back(handle);
        let Connection { target: Target { link, chip, .. }, setup, feed, .. } = connection;
        let Some(kernel) = &feed.kernel else { return };
        let elf = feed.overrides().firmware.as_ref().and_then(|firmware| firmware.elf.as_ref());
        let elf = elf.filter(|_| setup.firmware != FirmwareMatch::Mismatch);
        let mut ram = chip::ram(link, chip);
        // Firmware knows of more RAM than is sure to be there, such as a CCM.
        let running = elf.filter(|_| setup.firmware == FirmwareMatch::Match);
        ram.extend(running.into_iter().flat_map(Elf::ram).map(|ram| ram.start.0..ram.end.0));
        let mut memory = ChipMemory { link, ram, elf };
        let Some(mut thread) = kernel.read_thread(handle, &mut memory) else { return };
        if with_stack {
            thread.stack = kernel.read_stack(handle, &mut memory);
        }
        // A block that is being filled in for a new thread can be read half way.
        let again = kernel.read_thread(handle, &mut memory);
        if again.is_none_or(|again| again.name != thread.name) {
            return;
        }
        if let Some(delay) = merge(kernel, thread, &mut setup.threads) {
            let due = feed.clock.now() + delay;
            self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
        }
    }
}

/// Returns how long what has changed can wait.
fn merge(kernel: &Kernel, read: Thread, threads: &mut Vec<Thread>) -> Option<Duration> {
    let namesakes = threads.iter().filter(|known| known.handle == read.handle).count();
    let is_same = |known: &&mut Thread| known.handle == read.handle && known.name == read.name;
    let Some(known) = threads.iter_mut().find(is_same) else {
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

/// RAM as the probe reads it, and flash as the ELF has it. A read elsewhere could fault the bus, or
/// change a peripheral.
struct ChipMemory<'a> {
    link: &'a mut Link,
    ram: Vec<Range<u32>>,
    elf: Option<&'a Elf>,
}

impl Memory for ChipMemory<'_> {
    fn bytes(&mut self, Address(start): Address, len: u32) -> Option<Vec<u8>> {
        let end = start.checked_add(len)?;
        if !self.ram.iter().any(|ram| ram.start <= start && end <= ram.end) {
            return self.constant(start, len);
        }
        let skipped = start % 4;
        let first = Register::at("a thread", start - skipped);
        let words = self.link.read_memory(first, (skipped + len).div_ceil(4) as usize).ok()?;
        let bytes = words.into_iter().flat_map(u32::to_le_bytes);
        Some(bytes.skip(skipped as usize).take(len as usize).collect())
    }
}

impl ChipMemory<'_> {
    /// A name can be the last thing in its segment, so zeros stand for what follows that.
    fn constant(&self, start: u32, len: u32) -> Option<Vec<u8>> {
        let rest = self.elf?.image().iter().find_map(|segment| {
            let offset = start.checked_sub(segment.address.0)?;
            segment.bytes.get(offset as usize..).filter(|rest| !rest.is_empty())
        })?;
        Some(rest.iter().copied().chain(std::iter::repeat(0)).take(len as usize).collect())
    }
}
