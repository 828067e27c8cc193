//! What to call a kernel's threads: what was read from the chip, else a symbol, else the handle.

use std::collections::BTreeMap;

use swoscope_capture::Setup;
use swoscope_decoder::Address;
use swoscope_decoder::firmware::{KernelKind, StackUse, Thread};

use super::{Task, TaskKind, Tasks};
use crate::base::text::{escape_controls, grouped};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadFacts {
    pub(crate) handle: Address,
    name: Option<String>,
    /// As its kernel counts.
    pub(super) priority: Option<i16>,
    pub(super) urgency: Option<i32>,
    is_idle: bool,
    pub(crate) stack: Option<StackUse>,
    /// Threads of several names have had this handle, and it is not known when.
    pub(crate) is_shared: bool,
}

impl ThreadFacts {
    fn of(handle: Address, threads: &[&Thread], kernel: Option<KernelKind>) -> Self {
        let names: Vec<_> = threads.iter().filter_map(|thread| thread.name.as_deref()).collect();
        let only = if let [only] = threads { Some(only) } else { None };
        let priority = only.and_then(|thread| thread.priority);
        Self {
            handle,
            name: (!names.is_empty()).then(|| escape_controls(&names.join(" or "))),
            priority,
            urgency: kernel.zip(priority).map(|(kernel, priority)| kernel.urgency(priority)),
            is_idle: only.is_some_and(|thread| thread.is_idle),
            stack: only.and_then(|thread| thread.stack),
            is_shared: names.len() > 1,
        }
    }

    pub(crate) fn free_stack_in_words(&self) -> String {
        let Some(stack) = self.stack else { return "unknown".into() };
        let free = grouped(stack.free_bytes.into());
        match stack.size_bytes {
            Some(size) => format!("{free} of {} bytes", grouped(size.into())),
            None => format!("{free} bytes"),
        }
    }

    pub(crate) fn is_named(&self) -> bool {
        self.name.is_some() || self.handle.0 == 0
    }
}

pub(super) fn known(setup: &Setup) -> BTreeMap<Address, ThreadFacts> {
    let kernel = setup.names.kernel.as_ref();
    let mut by_handle = BTreeMap::<_, Vec<_>>::new();
    for thread in &setup.threads {
        by_handle.entry(thread.handle).or_default().push(thread);
    }
    for declared in kernel.iter().flat_map(|kernel| &kernel.threads) {
        by_handle.entry(declared.handle).or_insert_with(|| vec![declared]);
    }
    let kind = kernel.map(|kernel| kernel.kind);
    let mut known: Vec<_> =
        by_handle.iter().map(|(&handle, threads)| ThreadFacts::of(handle, threads, kind)).collect();

    // A budget or a comparison finds a track by its name, so no two may have the same.
    let mut uses = BTreeMap::<String, usize>::new();
    let tasks = setup.names.tasks.iter().map(|task| &task.name);
    for name in known.iter().filter_map(|thread| thread.name.as_ref()).chain(tasks) {
        *uses.entry(name.clone()).or_default() += 1;
    }
    for thread in &mut known {
        if let Some(name) = thread.name.as_mut().filter(|name| uses[name.as_str()] > 1) {
            *name = format!("{name} ({:#010x})", thread.handle.0);
        }
    }
    known.into_iter().map(|thread| (thread.handle, thread)).collect()
}

impl Tasks {
    pub(super) fn label_thread(&self, handle: Address, blank: Task) -> Task {
        let unknown = || ThreadFacts { handle, ..ThreadFacts::default() };
        let facts = self.known_threads.get(&handle).cloned().unwrap_or_else(unknown);
        let (name, is_idle) = match (&facts.name, handle.0) {
            (Some(name), _) => (name.clone(), facts.is_idle),
            (None, 0) => ("no thread".into(), true),
            (None, address) => (format!("thread {address:#010x}"), facts.is_idle),
        };
        let kind = if is_idle { TaskKind::IdleThread } else { TaskKind::KernelThread };
        Task { name, kind, thread: Some(facts), ..blank }
    }
}
