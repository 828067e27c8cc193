//! The readers of source, ELF and SVD files.

#![allow(clippy::unwrap_used)]

mod elf;
mod source;

use swoscope_decoder::firmware::{Firmware, Names, TaskKind};

/// Each task as `name:priority@interrupt#exception`, with `~` before a software task.
fn describe(names: &Names) -> String {
    let part = |sign: char, value: Option<String>| {
        value.map(|value| format!("{sign}{value}")).unwrap_or_default()
    };
    let tasks = names.tasks.iter().map(|task| {
        let kind = if task.kind == TaskKind::Software { "~" } else { "" };
        let priority = part(':', task.priority.map(|priority| priority.0.to_string()));
        let number = part('#', task.exception.map(|number| number.0.to_string()));
        format!("{kind}{}{priority}{}{number}", task.name, part('@', task.interrupt.clone()))
    });
    tasks.collect::<Vec<_>>().join(" ")
}

fn names_of(fill: impl FnOnce(&mut Firmware)) -> Names {
    let mut firmware = Firmware::default();
    fill(&mut firmware);
    firmware.names(&Names::default())
}
