//! `swoscope inspect`.

use std::collections::BTreeMap;

use anyhow::bail;
use serde::Serialize;
use swoscope_decoder::Exception;
use swoscope_decoder::firmware::{
    Dispatcher, Kernel, KernelKind, Mark, Monotonic, Names, Priority, Resource, Task, TaskKind,
};

use super::table::{Table, or_dash};
use super::{args, output};
use crate::base::text::escape_controls;
use crate::session::FileKind;

#[derive(Serialize)]
struct Inspection<'a> {
    rtic: Option<u8>,
    tasks: &'a [Task],
    dispatchers: &'a [Dispatcher],
    monotonics: &'a [Monotonic],
    resources: &'a [Resource],
    interrupts: &'a BTreeMap<Exception, String>,
    marks: &'a BTreeMap<u8, Mark>,
    kernel: Option<KernelReport<'a>>,
    notes: &'a [String],
}

#[derive(Serialize)]
struct KernelReport<'a> {
    name: KernelKind,
    watch_address: Option<u32>,
    threads: Vec<ThreadReport<'a>>,
}

#[derive(Serialize)]
struct ThreadReport<'a> {
    name: &'a str,
    handle: u32,
}

impl<'a> KernelReport<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        // Null stands for idling, and is no thread.
        let threads = kernel.threads.iter().filter(|thread| thread.handle.0 != 0);
        let threads = threads.filter_map(|thread| {
            Some(ThreadReport { name: thread.name.as_deref()?, handle: thread.handle.0 })
        });
        Self {
            name: kernel.kind,
            watch_address: kernel.switch_word.map(|word| word.0),
            threads: threads.collect(),
        }
    }
}

pub(super) fn run(args: &args::Inspect) -> anyhow::Result<()> {
    let mut files = args.names.files();
    // A file that cannot be read gets its error from the reader.
    let has_content = args.file.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > 0);
    let by_name = (!has_content || args.file.extension().is_some_and(|end| end == "rs"))
        .then_some(FileKind::Source);
    let Some(kind) = FileKind::of(&args.file).or(by_name) else {
        bail!(
            "{} is not an ELF, Rust source or an SVD file. For a trace, use `swoscope report`",
            args.file.display()
        );
    };
    *files.slot(kind) = Some(args.file.clone());
    let names = files.load()?.unwrap_or_default().names(&Names::default());
    for note in &names.notes {
        output::note(&format!("note: {}", escape_controls(note)));
    }
    if !args.json {
        return output::print(&text(&names));
    }
    let Names { tasks, dispatchers, monotonics, resources, interrupts, marks, notes, .. } = &names;
    let rtic = names.rtic.map(|version| version as u8);
    output::print_json(&Inspection {
        rtic,
        tasks,
        dispatchers,
        monotonics,
        resources,
        interrupts,
        marks,
        kernel: names.kernel.as_ref().map(KernelReport::new),
        notes,
    })
}

fn text(names: &Names) -> String {
    let mut tables = vec![
        threads(names),
        tasks(names),
        dispatchers(names),
        monotonics(names),
        resources(names),
        marks(names),
    ];
    // Beside tasks or notes, the chip's whole list would only be in the way.
    if names.tasks.is_empty() && names.notes.is_empty() {
        tables.push(interrupts(names));
    }
    let version = names.rtic.map(|version| format!("RTIC {}\n", version as u8));
    let kernel = names.kernel.as_ref().map(|kernel| match kernel.switch_word {
        Some(word) => {
            format!("{}, whose switches are watched at {:#010x}\n", kernel.kind.title(), word.0)
        }
        None => format!("{}, whose executors are found while it runs\n", kernel.kind.title()),
    });
    let tables = tables.into_iter().filter(|table| !table.is_empty()).map(Table::into_text);
    let text = version.into_iter().chain(kernel).chain(tables).collect::<Vec<_>>().join("\n");
    if text.is_empty() { "No tasks or handlers were found.\n".into() } else { text }
}

fn level(priority: Option<Priority>) -> String {
    or_dash(priority.map(|priority| priority.0))
}

fn number(exception: Option<Exception>) -> String {
    or_dash(exception.map(|number| number.0))
}

fn threads(names: &Names) -> Table {
    let mut table = Table::new(["Thread", "Handle"], 1);
    // Async tasks are among the tasks.
    let with_threads = names.kernel.iter().filter(|kernel| kernel.switch_word.is_some());
    for thread in with_threads.flat_map(|kernel| KernelReport::new(kernel).threads) {
        table.row([thread.name.into(), format!("{:#010x}", thread.handle)]);
    }
    table
}

fn tasks(names: &Names) -> Table {
    let mut table = Table::new(["Task", "Kind", "Priority", "Interrupt", "Exception", "Source"], 6);
    for task in &names.tasks {
        let kind = if task.kind == TaskKind::Software { "software" } else { "hardware" };
        table.row([
            match &task.condition {
                Some(condition) => format!("{} (if {condition})", task.name),
                None => task.name.clone(),
            },
            kind.into(),
            level(task.priority),
            or_dash(task.interrupt.as_ref()),
            number(task.exception),
            or_dash(task.location.as_ref()),
        ]);
    }
    table
}

fn dispatchers(names: &Names) -> Table {
    let mut table = Table::new(["Dispatcher", "Priority", "Exception"], 1);
    for dispatcher in &names.dispatchers {
        let priority =
            dispatcher.priority.map_or("spare".into(), |priority| priority.0.to_string());
        table.row([dispatcher.interrupt.clone(), priority, number(dispatcher.exception)]);
    }
    table
}

fn monotonics(names: &Names) -> Table {
    let mut table = Table::new(["Monotonic", "Interrupt", "Priority", "Exception"], 2);
    for timer in &names.monotonics {
        let interrupt = or_dash(timer.interrupt.as_ref());
        table.row([timer.name.clone(), interrupt, level(timer.priority), number(timer.exception)]);
    }
    table
}

fn resources(names: &Names) -> Table {
    let mut table = Table::new(["Resource", "Ceiling", "Tasks that use it"], 3);
    for resource in &names.resources {
        let tasks = names.tasks.iter().filter(|task| task.shared.contains(&resource.name));
        let mut users: Vec<_> = tasks.map(|task| task.name.as_str()).collect();
        if resource.used_by_idle {
            users.push("idle");
        }
        table.row([resource.name.clone(), level(resource.ceiling), users.join(", ")]);
    }
    table
}

fn marks(names: &Names) -> Table {
    let mut table = Table::new(["Mark", "Kind", "ID"], 2);
    for (id, mark) in &names.marks {
        table.row([mark.name.clone(), format!("{:?}", mark.kind).to_lowercase(), id.to_string()]);
    }
    table
}

fn interrupts(names: &Names) -> Table {
    let mut table = Table::new(["Interrupt", "Exception"], 1);
    for (number, name) in &names.interrupts {
        table.row([name.clone(), number.0.to_string()]);
    }
    table
}
