//! The colour of each task, which is the same in the window and in a report.

use super::{TaskId, Tasks};

/// Hues after Okabe and Ito and after Paul Tol, without their reds.
const TASK_COLORS: [u32; 10] = [
    0x7fd6d0, 0xf0a05a, 0x56b4e9, 0x2fb88f, 0xd9d060, 0xcc79a7, 0x8592f2, 0xb8957a, 0xc3a6f0,
    0x9bb545,
];

/// As `0xRRGGBB`.
pub(crate) fn series_color(index: usize) -> u32 {
    TASK_COLORS[index % TASK_COLORS.len()]
}

/// Going by the firmware's own order gives a task the same colour in every trace of it.
pub(crate) fn task_color(tasks: &Tasks, id: TaskId) -> u32 {
    series_color(place_in_firmware(tasks, id, &tasks[id].name))
}

/// Tasks that the firmware does not declare come after those that it does.
fn place_in_firmware(tasks: &Tasks, id: TaskId, name: &str) -> usize {
    if let Some(place) = tasks.declared().position(|declared| declared == name) {
        return place;
    }
    let is_undeclared = |&other: &TaskId| {
        tasks[other].kind.is_task() && tasks.declared().all(|name| name != tasks[other].name)
    };
    tasks.declared().count() + tasks.ids().take(id.index()).filter(is_undeclared).count()
}
