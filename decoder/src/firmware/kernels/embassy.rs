//! Embassy. Each task function has a pool of tasks, and each task that has been spawned points to
//! its executor, whose run queue is written at every wake.

use super::async_task::{AsyncTask, Storage};
use super::control_block::{Layout, Memory, word_at};
use super::{Declarations, Kernel, KernelKind, Meaning, RustStatic, Sensor, Thread, plus};
use crate::{Address, Exception};

pub(super) const CRATE: &str = "embassy_executor";
pub(super) const TYPES: [&str; 6] = [POOL, POOL_POINTER, HEADER, STATE, EXECUTOR, METADATA];
const POOL: &str = "TaskPool<";
/// Before 0.8, the static only points to a pool in an arena.
const POOL_POINTER: &str = "TaskPoolRef";
const HEADER: &str = "TaskHeader";
const STATE: &str = "State";
const EXECUTOR: &str = "SyncExecutor";
const METADATA: &str = "Metadata";
const MAIN: &str = "__embassy_main";
/// What the executor of thread mode has in place of an interrupt's number.
const THREAD_PENDER: u32 = u32::MAX;
const MAX_POOL_SIZE: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ExecutorLayout {
    /// In a task.
    executor: u32,
    /// In an executor.
    run_queue: u32,
    pender: u32,
}

pub(super) fn find(firmware: &Declarations) -> Option<Kernel> {
    let tasks = tasks(firmware);
    if tasks.is_empty() {
        return None;
    }
    let sorts_by = |member| firmware.rust_offset(METADATA, member).is_some();
    let executors = ExecutorLayout {
        executor: firmware.rust_offset(HEADER, "executor").unwrap_or(8),
        run_queue: firmware.rust_offset(EXECUTOR, "run_queue").unwrap_or(0),
        pender: firmware.rust_offset(EXECUTOR, "pender").unwrap_or(4),
    };
    let threads = tasks.iter().filter_map(|task| match task.storage {
        Storage::At(pool) => Some(Thread::called(&task.name, plus(pool, task.offset))),
        Storage::Behind(_) => None,
    });
    // Where it sorts its tasks, the queue does not say which is polled.
    let executors = (!sorts_by("priority") && !sorts_by("deadline")).then_some(executors);
    let layout = Layout { executors, ..Layout::default() };
    Some(Kernel::new(KernelKind::Embassy, None, threads.collect(), layout))
}

pub(super) fn tasks(firmware: &Declarations) -> Vec<AsyncTask> {
    let functions = firmware.rust_statics.iter().filter_map(|pool| {
        let (module, function) = pool.path.strip_suffix("::POOL")?.rsplit_once("::")?;
        Some((pool, module, function))
    });
    let functions: Vec<_> = functions.collect();
    // Anybody can call a static `POOL`.
    let has_types = firmware.rust_types(HEADER).next().is_some();
    if !has_types && !firmware.has_embassy_code && functions.iter().all(|(.., name)| *name != MAIN)
    {
        return Vec::new();
    }
    let mut tasks = Vec::new();
    for &(pool, module, function) in &functions {
        let is_ambiguous = functions.iter().filter(|(.., other)| *other == function).count() > 1;
        let name = match function {
            MAIN => "main".into(),
            _ if is_ambiguous => format!("{module}::{function}"),
            _ => function.to_owned(),
        };
        let future = format!("<{module}::__{function}_task::");
        let shape = firmware.rust_types(POOL).find(|(it, _)| it.contains(&future));
        let shape = shape.and_then(|(it, ty)| {
            Some((it.rsplit_once(',')?.1.trim_matches([' ', '>']).parse().ok()?, ty.size))
        });
        if shape.is_some() || !has_types {
            tasks.extend(slots(&name, pool, shape.unwrap_or((1, pool.size)), firmware));
        }
    }
    tasks
}

fn slots(
    name: &str,
    pool: &RustStatic,
    (count, bytes): (u32, u32),
    firmware: &Declarations,
) -> Vec<AsyncTask> {
    let is_pointer = firmware.rust_types(POOL_POINTER).next().is_some() || pool.size == 4;
    let storage =
        if is_pointer { Storage::Behind(pool.address) } else { Storage::At(pool.address) };
    let flag = firmware.rust_offset(HEADER, "state").unwrap_or(0)
        + firmware.rust_offset(STATE, "run_queued").unwrap_or(1);
    let slot = |index| AsyncTask {
        name: if count > 1 { format!("{name}[{index}]") } else { name.into() },
        storage,
        offset: index * (bytes / count),
        flag,
    };
    (0..count.min(MAX_POOL_SIZE)).map(slot).collect()
}

impl Kernel {
    /// Whether its async tasks can all be seen through their executors' queues.
    pub fn has_run_queues(&self) -> bool {
        self.layout.executors.is_some()
    }

    /// The run queue of the async task at `handle`. `None` until that has been spawned.
    pub fn run_queue_of(&self, handle: Address, memory: &mut impl Memory) -> Option<Sensor> {
        let layout = self.layout.executors?;
        let executor = Address(word_at(plus(handle, layout.executor), memory)?);
        if executor.0 == 0 || !executor.0.is_multiple_of(4) {
            return None;
        }
        let host = match word_at(plus(executor, layout.pender), memory)? {
            THREAD_PENDER => Exception::THREAD,
            irq if (irq as usize) < Exception::COUNT - 16 => Exception::from_irq(irq as u16),
            _ => return None,
        };
        let meaning = Meaning::RunQueue { host };
        Some(Sensor::new(plus(executor, layout.run_queue), 4, meaning))
    }
}
