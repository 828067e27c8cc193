//! The tasks, dispatchers and marks that a file's header names.

use serde_json::Value;
use swoscope_decoder::firmware::{Dispatcher, Mark, MarkKind, Names, ScopeMarks, Task, TaskKind};
use swoscope_decoder::{Comparator, Exception};

use super::json::{items, named_exception, vector};

pub(super) fn from_header(header: &Value, first_irq: u64) -> Names {
    let maps = &header["maps"];
    let mut names = Names::default();
    let entries = |key| maps[key].as_object().into_iter().flatten();
    let exception = |number: u64| Some(Exception(number.try_into().ok()?));
    let hardware = items(&maps["hardware"]).map(|pair| (vector(&pair[0], first_irq), &pair[1]));
    let old = entries("exceptions").chain(entries("interrupts"));
    let old = old.map(|(key, name)| (named_exception(key).or(key.parse().ok()), name));
    for (number, name) in hardware.chain(old) {
        let mut task = Task::default();
        task.name = path(name);
        task.exception = number.and_then(exception);
        if name[0].is_array() {
            task.interrupt = name[1].as_str().map(Into::into);
        }
        names.tasks.push(task);
    }
    let software = items(&maps["software"]["map"]).map(|pair| (pair[0].as_u64(), &pair[1]));
    for (id, name) in software.chain(entries("sw_assocs").map(|(id, name)| (id.parse().ok(), name)))
    {
        let mut task = Task::default();
        task.name = path(name);
        task.kind = TaskKind::Software;
        if let Some(id) = id.and_then(|id| u8::try_from(id).ok()) {
            names.marks.insert(id, Mark::new(MarkKind::Task, &task.name));
        }
        names.tasks.push(task);
    }
    let dispatchers = items(&maps["software"]["task_dispatchers"]);
    for number in dispatchers.filter_map(|value| exception(vector(value, first_irq)?)) {
        let mut dispatcher = Dispatcher::default();
        dispatcher.interrupt = number.to_string();
        dispatcher.exception = Some(number);
        names.dispatchers.push(dispatcher);
    }
    let comparator = |action: &str, old_key: &str, usual: Comparator| {
        let pair = items(&maps["software"]["comparators"]).find(|pair| pair[1] == action);
        let number = pair.map_or(&header["manip"][old_key], |pair| &pair[0]).as_u64();
        number.and_then(|number| number.try_into().ok()).map_or(usual, Comparator)
    };
    let usual = ScopeMarks::default();
    names.scope = (!names.marks.is_empty()).then(|| ScopeMarks {
        enter: comparator("Entered", "dwt_enter_id", usual.enter),
        exit: comparator("Exited", "dwt_exit_id", usual.exit),
    });
    names
}

fn path(parts: &Value) -> String {
    // Version 0.2.0 has the interrupt's name beside it.
    let parts = if parts[0].is_array() { &parts[0] } else { parts };
    items(parts).filter_map(Value::as_str).collect::<Vec<_>>().join("::")
}
