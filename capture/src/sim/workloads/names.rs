//! What a workload's ELF and source would declare.

use swoscope_decoder::firmware::{
    self, AsyncTask, CodeMap, Kernel, Location, Mark, MarkKind, Names, Place, Priority,
    RticVersion, TaskKind, ValueKind, Variable,
};
use swoscope_decoder::{Address, Exception};

use super::{
    CURRENT_THREAD, IDLE_PC, LIST_BYTES, MAX_STEPS, READY_LISTS, RX_QUEUE, Role, Task, Workload,
    demo,
};

impl Workload {
    pub(in crate::sim) fn names(self) -> Names {
        let tasks = self.tasks();
        let mut names = Names::default();
        for task in tasks.iter().filter(|task| Exception(task.exception).irq().is_some()) {
            names.interrupts.insert(Exception(task.exception), task.interrupt.into());
        }
        if tasks.iter().any(|task| task.role == Role::Dispatcher) {
            names.rtic = Some(RticVersion::V2);
            for task in &tasks {
                declare(task, &mut names);
            }
        }
        let word = |name, address, kind| Variable::new(name, Address(address), 4, kind);
        if self == Self::Freertos {
            let words = [("pxCurrentTCB", CURRENT_THREAD), ("rx_queue", RX_QUEUE)];
            names.variables = words.map(|(name, at)| word(name, at, ValueKind::Unsigned)).into();
            names.kernel = Kernel::with_symbols(&[
                ("pxCurrentTCB", Address(CURRENT_THREAD), 4),
                ("pxReadyTasksLists", Address(READY_LISTS), 7 * LIST_BYTES),
            ]);
        }
        if self == Self::Embassy {
            declare_pools(&tasks, &mut names);
        }
        if self == Self::Demo {
            let speed = word("SPEED", demo::SPEED, ValueKind::Signed);
            names.variables = [speed, word("ODOMETER", demo::ODOMETER, ValueKind::Unsigned)].into();
            let lock = demo::SETPOINT;
            let mut resource = firmware::Resource::default();
            resource.name = lock.name.into();
            resource.ceiling = Some(Priority(lock.ceiling as u16));
            names.resources.push(resource);
            names.marks.insert(lock.mark, Mark::new(MarkKind::Lock, lock.name));
        }
        names.places = places(&tasks).into();
        names
    }
}

fn declare(task: &Task, names: &mut Names) {
    let exception = Some(Exception(task.exception));
    let priority = Some(Priority(task.priority as u16));
    if task.role == Role::Dispatcher {
        let mut dispatcher = firmware::Dispatcher::default();
        dispatcher.interrupt = task.interrupt.into();
        dispatcher.exception = exception;
        dispatcher.priority = priority;
        return names.dispatchers.push(dispatcher);
    }
    let mut named = firmware::Task::default();
    named.name = task.name.into();
    named.priority = priority;
    named.interrupt = Some(task.interrupt.into());
    named.exception = exception;
    let mut kind = MarkKind::Ready;
    if task.role == Role::Async {
        named.kind = TaskKind::Software;
        kind = MarkKind::Task;
    }
    names.marks.extend(task.mark.map(|mark| (mark, Mark::new(kind, task.name))));
    names.tasks.push(named);
}

fn declare_pools(tasks: &[Task], names: &mut Names) {
    let mut pools =
        vec![("app::__embassy_main::POOL".to_owned(), Address(Task::EXECUTOR.header()))];
    for task in tasks.iter().filter(|task| task.role == Role::Polled) {
        pools.push((format!("app::{}::POOL", task.name), Address(task.header())));
        names.async_tasks.push(AsyncTask::new(task.name, Address(task.header()), 1));
        let mut named = firmware::Task::default();
        named.name = task.name.into();
        named.kind = TaskKind::Software;
        names.tasks.push(named);
    }
    let symbols: Vec<_> = pools.iter().map(|(name, at)| (name.as_str(), *at, 32)).collect();
    names.kernel = Kernel::with_symbols(&symbols);
}

fn places(tasks: &[Task]) -> CodeMap {
    let steps = tasks.iter().flat_map(|task| (0..MAX_STEPS).map(|left| (task.name, task.pc(left))));
    CodeMap::new(steps.chain([("idle", IDLE_PC)]).map(|(function, pc)| {
        let line = ((pc - IDLE_PC) / 16).saturating_sub(1).max(1);
        let location = Some(Location { file: "simulated.rs".into(), line });
        (Address(pc), Some(Place { function: function.into(), location }))
    }))
}
