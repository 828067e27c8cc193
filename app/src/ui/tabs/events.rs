//! The table of all events.

use std::collections::HashMap;

use eframe::egui::{TextEdit, Ui};
use swoscope_decoder::firmware::{MarkAction, MarkKind};
use swoscope_decoder::{Access, Action, Cycles, Dating, Event, EventKind};

use super::working;
use crate::analysis::cause_label;
use crate::text::{counted, grouped, harmless};
use crate::timeline::{Store, TaskId};
use crate::trace::Trace;
use crate::ui::lazy::Lazy;
use crate::ui::long_list::{LongList, Row};
use crate::ui::message::{Outbox, Scene};
use crate::ui::view::{Motion, Selection, ViewMessage};

#[derive(Default)]
pub(super) struct EventsTab {
    filter: String,
    /// The numbers of the events that pass the filter.
    matches: Lazy<String, Vec<usize>>,
    list: LongList,
    /// The time and the filter that the list was last scrolled for.
    followed: (Option<Cycles>, String),
}

/// Who an event is about and what they did, which the filter looks at, and then its data.
fn describe(trace: &Trace<Store>, event: &Event) -> (Option<TaskId>, [String; 3]) {
    let (tasks, names) = (trace.tasks(), &trace.setup.names);
    if let Some((mark, action)) =
        names.mark_in(event).and_then(|(byte, action)| Some((names.marks.get(&byte)?, action)))
    {
        let verb = match (action, mark.kind) {
            (MarkAction::Ready, _) => "ready",
            (MarkAction::Begin, MarkKind::Lock) => "lock",
            (_, MarkKind::Lock) => "unlock",
            (MarkAction::Begin, _) => "begin",
            _ => "end",
        };
        let name = harmless(&mark.name);
        return (
            tasks.ids().find(|&id| tasks[id].name == name && tasks[id].kind.is_task()),
            [name, verb.into(), String::new()],
        );
    }
    let (who, what, data) = match event.kind {
        EventKind::Exception { number, action } => {
            let task = tasks.handler(number);
            let verb = ["enter", "exit", "resume"]
                [[Action::Enter, Action::Exit].iter().position(|&a| a == action).unwrap_or(2)];
            return (
                task,
                [
                    task.map_or(number.to_string(), |id| tasks[id].name.clone()),
                    verb.into(),
                    format!("exception {}", number.0),
                ],
            );
        }
        EventKind::Stimulus { port, width, value } => {
            let text = char::from_u32(value)
                .filter(char::is_ascii)
                .map(|c| format!("  '{}'", harmless(&c.to_string())));
            (
                format!("port {}", port.0),
                "write",
                format!(
                    "{value:#0digits$x}{}",
                    text.unwrap_or_default(),
                    digits = 2 + 2 * width.bytes()
                ),
            )
        }
        EventKind::Watch(watch) => {
            let verb = watch
                .access()
                .map_or("match", |access| if access == Access::Read { "read" } else { "write" });
            let parts = [
                watch.value().map(|(_, value)| format!("{value} ({value:#x})")),
                watch.pc().map(|pc| format!("at {pc}")),
            ];
            (
                format!("comparator {}", watch.comparator.0),
                verb,
                parts.into_iter().flatten().collect::<Vec<_>>().join(" "),
            )
        }
        EventKind::PcSample(pc) => {
            ("PC".into(), "sample", pc.map_or("asleep".into(), |pc| pc.to_string()))
        }
        EventKind::Counter(counters) => {
            ("counter".into(), "wrap", counters.names().collect::<Vec<_>>().join(", "))
        }
        EventKind::Gap(gap) => ("gap".into(), cause_label(gap.cause), String::new()),
        _ => ("PMU".into(), "overflow", String::new()),
    };
    (None, [who, what.into(), data])
}

/// Every word of the filter has to occur.
fn matches(trace: &Trace<Store>, filter: &str) -> Vec<usize> {
    let (log, filter) = (&trace.sink().events, filter.to_lowercase());
    let mut verdicts = HashMap::new();
    let passes = |&index: &usize| {
        *verdicts.entry(log.sort_of(index)).or_insert_with(|| {
            let Some((_, [who, what, _])) = log.get(index).map(|event| describe(trace, &event))
            else {
                return false;
            };
            let text = format!("{who} {what}").to_lowercase();
            filter.split_whitespace().all(|word| text.contains(word))
        })
    };
    (0..log.len()).filter(passes).collect()
}

impl EventsTab {
    pub(super) fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let (log, filter) = (&scene.store().events, self.filter.trim().to_owned());
        let filtered = (!filter.is_empty()).then(|| {
            self.matches.get(ui.ctx(), scene.trace, &filter, |trace, text| matches(trace, text))
        });
        ui.horizontal(|ui| {
            let field = TextEdit::singleline(&mut self.filter)
                .hint_text("Filter, e.g. control enter")
                .desired_width(220.0);
            ui.add(field).accessible_name("Filter events");
            match filtered {
                None => drop(ui.weak(counted(log.len() as u64, "event"))),
                Some(None) => working(ui),
                Some(Some(found)) => drop(ui.weak(format!(
                    "{} of {}",
                    grouped(found.len() as u64),
                    counted(log.len() as u64, "event")
                ))),
            }
        });
        let Some(filtered) = filtered.map_or(Some(None), |found| found.map(Some)) else { return };
        let (len, number) = (filtered.map_or(log.len(), Vec::len), |row: usize| {
            filtered.map_or(row, |found| found[row])
        });

        let selected = scene.view.selected_span(scene.store());
        let followed = (selected.map(|span| span.start), filter);
        if scene.view.motion == Motion::Following && !scene.trace.is_finished {
            self.list.scroll_to(len);
        } else if self.followed != followed {
            let first = followed.0.map(|time| log.before(time));
            first.into_iter().for_each(|first| {
                self.list.scroll_to(
                    filtered.map_or(first, |found| found.partition_point(|&n| n < first)),
                )
            });
            self.followed = followed;
        }
        let row = |row: usize| {
            let event = log.get(number(row))?;
            let (task, [who, what, data]) = describe(scene.trace, &event);
            let doubt = match event.dating {
                Dating::Late => "by ",
                Dating::Unsure => "after ",
                _ => "",
            };
            let time = format!("{doubt}{}", scene.scale.instant(event.cycles));
            let color = if let EventKind::Gap(_) = event.kind {
                Some(scene.palette.warning)
            } else {
                task.map(|task| scene.color(task))
            };
            let is_selected =
                selected.is_some_and(|span| (span.start..=span.end).contains(&event.cycles));
            Some(Row {
                cells: vec![(170.0, time), (160.0, who), (120.0, what), (0.0, data)],
                color,
                is_selected,
            })
        };
        let Some(event) = self.list.show(ui, len, row).and_then(|row| log.get(number(row))) else {
            return;
        };
        let run =
            describe(scene.trace, &event).0.map(|task| scene.store().run_at(task, event.cycles));
        let run = run
            .and_then(|id| Some((id, scene.store().run(id)?.span)))
            .filter(|(_, span)| span.end >= event.cycles);
        // The row that was clicked stays under the pointer.
        self.followed.0 = run.map(|(_, span)| span.start);
        out.send(ViewMessage::Select(run.map(|(id, _)| Selection::Run(id))));
        out.send(ViewMessage::Center(event.cycles));
    }
}
