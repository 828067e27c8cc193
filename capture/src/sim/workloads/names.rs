//! What a workload's ELF and source would declare.

use swoscope_decoder::firmware::{
    self, CodeMap, Kernel, Location, Mark, MarkKind, Names, Place, Priority, RticVersion, TaskKind,
    ValueKind, Variable,
};
use swoscope_decoder::{Address, Exception};

use super::{CURRENT_THREAD, IDLE_PC, MAX_STEPS, Role, Task, Workload, demo};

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
            names.variables = [word("pxCurrentTCB", CURRENT_THREAD, ValueKind::Unsigned)].into();
            names.kernel = Kernel::with_symbols(&[("pxCurrentTCB", Address(CURRENT_THREAD))]);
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

fn places(tasks: &[Task]) -> CodeMap {
    let steps = tasks.iter().flat_map(|task| (0..MAX_STEPS).map(|left| (task.name, task.pc(left))));
    CodeMap::new(steps.chain([("idle", IDLE_PC)]).map(|(function, pc)| {
        let line = ((pc - IDLE_PC) / 16).saturating_sub(1).max(1);
        let location = Some(Location { file: "simulated.rs".into(), line });
        (Address(pc), Some(Place { function: function.into(), location }))
    }))
}
