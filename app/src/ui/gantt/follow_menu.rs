//! The entries of a track's menu that follow a thread or an async task.

use eframe::egui::{Button, Ui};
use swoscope_decoder::firmware::Meaning;

use crate::base::text::escape_controls;
use crate::model::{Task, TaskKind};
use crate::ui::scene::{Outbox, Scene, SourceMessage};

/// There are comparators for no more beside a run queue or a watch.
const MAX_FOLLOWED_TASKS: usize = 3;

pub(super) fn show(ui: &mut Ui, scene: Scene<'_>, task: &Task, out: &mut Outbox) {
    let entries = entries(scene, task);
    for (label, follow) in &entries {
        let button = ui.add_enabled(scene.has_probe(), Button::new(label));
        let clicked = button
            .on_hover_text("Following shows when it becomes ready, and what a thread waits for. A change starts a new capture.")
            .on_disabled_hover_text("That takes a capture over SWO, through a probe.")
            .clicked();
        if clicked {
            out.send(SourceMessage::Follow(follow.clone()));
        }
    }
    if !entries.is_empty() {
        ui.separator();
    }
}

/// Each with all that would then be followed.
fn entries(scene: Scene<'_>, task: &Task) -> Vec<(String, Vec<String>)> {
    let setup = &scene.trace.setup;
    if let Some(thread) = task.thread.as_ref().filter(|_| task.kind == TaskKind::KernelThread) {
        let plain_name = thread.name.clone().filter(|name| *name == task.name && !thread.is_shared);
        let name = plain_name.unwrap_or(format!("thread {:#010x}", thread.handle.0));
        return match setup.follow.contains(&name) {
            _ if setup.thread_comparator.is_none() => Vec::new(),
            true => vec![("Stop following".into(), Vec::new())],
            false => vec![("Follow this thread".into(), vec![name])],
        };
    }
    let followed = setup.sensors.values().rev().filter_map(|sensor| match &sensor.meaning {
        Meaning::Pending { task } => Some(task.clone()),
        _ => None,
    });
    let followed: Vec<_> = followed.collect();
    let is_here = |name: &&String| {
        let shown = escape_controls(name);
        (task.name == shown || task.serves.contains(&shown))
            && setup.names.marks.values().all(|mark| mark.name != **name)
    };
    let entry = |name: &String| {
        let mut others = followed.clone();
        others.retain(|other| other != name);
        if others.len() < followed.len() {
            return (format!("Stop following {}", escape_controls(name)), others);
        }
        others.drain(..others.len().saturating_sub(MAX_FOLLOWED_TASKS - 1));
        others.push(name.clone());
        (format!("Follow {}", escape_controls(name)), others)
    };
    setup.names.async_tasks.iter().map(|task| &task.name).filter(is_here).map(entry).collect()
}
