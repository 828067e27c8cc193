//! `swoscope inspect`.

use std::collections::BTreeMap;

use anyhow::bail;
use serde::Serialize;
use swoscope_decoder::Exception;
use swoscope_decoder::firmware::{
    Dispatcher, Mark, Monotonic, Names, Priority, Resource, Task, TaskKind,
};

use super::table::{or_dash, table};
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
    notes: &'a [String],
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
    names.notes.iter().for_each(|note| output::note(&format!("note: {}", escape_controls(note))));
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
        notes,
    })
}

fn text(names: &Names) -> String {
    let level = |priority: Option<Priority>| or_dash(priority.map(|priority| priority.0));
    let number = |exception: Option<Exception>| or_dash(exception.map(|number| number.0));
    let section = |header: &[&str], text_columns, rows: Vec<Vec<String>>| {
        let header = vec![header.iter().map(|&title| title.into()).collect()];
        (!rows.is_empty()).then(|| table(&[header, rows].concat(), text_columns))
    };
    let tasks = names.tasks.iter().map(|task| {
        let kind = if task.kind == TaskKind::Software { "software" } else { "hardware" };
        let condition = task
            .condition
            .as_ref()
            .map(|condition| format!(" (if {condition})"))
            .unwrap_or_default();
        let (name, interrupt) =
            (format!("{}{condition}", task.name), or_dash(task.interrupt.as_ref()));
        vec![
            name,
            kind.into(),
            level(task.priority),
            interrupt,
            number(task.exception),
            or_dash(task.location.as_ref()),
        ]
    });
    let dispatchers = names.dispatchers.iter().map(|dispatcher| {
        let priority =
            dispatcher.priority.map_or("spare".into(), |priority| priority.0.to_string());
        vec![dispatcher.interrupt.clone(), priority, number(dispatcher.exception)]
    });
    let monotonics = names.monotonics.iter().map(|timer| {
        vec![
            timer.name.clone(),
            or_dash(timer.interrupt.as_ref()),
            level(timer.priority),
            number(timer.exception),
        ]
    });
    let resources = names.resources.iter().map(|resource| {
        let users = names.tasks.iter().filter(|task| task.shared.contains(&resource.name));
        let idle = resource.used_by_idle.then_some("idle");
        vec![
            resource.name.clone(),
            level(resource.ceiling),
            users.map(|task| task.name.as_str()).chain(idle).collect::<Vec<_>>().join(", "),
        ]
    });
    let marks = names.marks.iter().map(|(id, mark)| {
        vec![mark.name.clone(), format!("{:?}", mark.kind).to_lowercase(), id.to_string()]
    });
    // Beside tasks or notes, the chip's whole list would only be in the way.
    let interrupts =
        names.interrupts.iter().filter(|_| names.tasks.is_empty() && names.notes.is_empty());
    let sections = [
        names.rtic.map(|version| format!("RTIC {}\n", version as u8)),
        section(
            &["Task", "Kind", "Priority", "Interrupt", "Exception", "Source"],
            6,
            tasks.collect(),
        ),
        section(&["Dispatcher", "Priority", "Exception"], 1, dispatchers.collect()),
        section(&["Monotonic", "Interrupt", "Priority", "Exception"], 2, monotonics.collect()),
        section(&["Resource", "Ceiling", "Tasks that use it"], 3, resources.collect()),
        section(&["Mark", "Kind", "ID"], 2, marks.collect()),
        section(
            &["Interrupt", "Exception"],
            1,
            interrupts.map(|(n, name)| vec![name.clone(), n.0.to_string()]).collect(),
        ),
    ];
    let text = sections.into_iter().flatten().collect::<Vec<_>>().join("\n");
    if text.is_empty() { "No tasks or handlers were found.\n".into() } else { text }
}
