//! The table of all events.

use eframe::egui::{TextEdit, Ui};
use rustc_hash::FxHashMap;
use swoscope_decoder::firmware::{MarkAction, MarkKind};
use swoscope_decoder::{Access, Action, Cycles, Dating, Event, EventKind, GapCause};

use crate::analysis::cause_label;
use crate::base::text::{counted, escape_controls, grouped};
use crate::ingest::mark_in;
use crate::model::{CoreId, RunId, TaskId, Tasks};
use crate::storage::SealedPage;
use crate::ui::listing::{Filter, Listing};
use crate::ui::long_list::{LongList, Row};
use crate::ui::message::{Outbox, Scene};
use crate::ui::view::{Motion, ViewMessage};

#[derive(Default)]
pub(super) struct EventsTab {
    filter: String,
    /// For a filter, and the number of tasks that it has the names of.
    listing: Listing<(String, usize), Words>,
    list: LongList,
    /// The time and the filter that the list was last scrolled for.
    followed: (Option<Cycles>, String),
    /// The event that was clicked last. The list stays as it is for the run that holds it.
    clicked: Option<Cycles>,
}

/// Who an event is about and what they did, which the filter looks at, and then its data.
fn describe(tasks: &Tasks, event: &Event) -> (Option<TaskId>, [String; 3]) {
    if let Some(mark) = mark_in(tasks.names(), event) {
        let verb = match (mark.action, mark.kind) {
            (MarkAction::Ready, _) => "ready",
            (MarkAction::Begin, MarkKind::Lock) => "lock",
            (_, MarkKind::Lock) => "unlock",
            (MarkAction::Begin, _) => "begin",
            _ => "end",
        };
        let name = escape_controls(mark.name);
        return (
            tasks.ids().find(|&id| tasks[id].name == name && tasks[id].kind.is_task()),
            [name, verb.into(), String::new()],
        );
    }
    let (who, what, data) = match event.kind {
        EventKind::Exception { number, action } => {
            let task = tasks.handler(CoreId::FIRST, number);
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
                .map(|c| format!("  '{}'", escape_controls(&c.to_string())));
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
        EventKind::Text { channel, bytes } => {
            let text = String::from_utf8_lossy(&bytes);
            (format!("channel {channel}"), "text", escape_controls(text.trim_end_matches('\0')))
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

/// Lets through the events in whose description every word occurs.
#[derive(Clone)]
struct Words {
    text: String,
    tasks: Tasks,
    verdicts: FxHashMap<(u8, u32), bool>,
}

impl Words {
    /// Equal for events that differ only in their time and their data.
    fn sort_of(&self, event: &Event) -> (u8, u32) {
        match (mark_in(self.tasks.names(), event), event.kind) {
            (Some(mark), _) => (mark.action as u8, mark.id.0.into()),
            (_, EventKind::Exception { number, action }) => (3 + action as u8, number.0.into()),
            (_, EventKind::Stimulus { port, .. }) => (6, port.0.into()),
            (_, EventKind::Watch(watch)) => {
                (7 + watch.access().map_or(2, |access| access as u8), watch.comparator.0.into())
            }
            (_, EventKind::PcSample(_)) => (10, 0),
            (_, EventKind::Counter(_)) => (11, 0),
            (_, EventKind::Gap(gap)) => match gap.cause {
                GapCause::Overflow => (12, 0),
                GapCause::Malformed => (12, 1),
                GapCause::RttFull => (12, 3),
                GapCause::Transport(loss) => (12, 4 + loss as u32),
                _ => (12, 2),
            },
            (_, EventKind::Text { channel, .. }) => (14, channel.into()),
            _ => (13, 0),
        }
    }
}

impl Filter for Words {
    type Row = Event;

    fn events(&mut self, events: &[Event], rows: &mut Vec<Event>) {
        let passes = |event: &&Event| {
            self.text.is_empty()
                || *self.verdicts.entry(self.sort_of(event)).or_insert_with(|| {
                    let (_, [who, what, _]) = describe(&self.tasks, event);
                    let text = format!("{who} {what}").to_lowercase();
                    self.text.split_whitespace().all(|word| text.contains(word))
                })
        };
        rows.extend(events.iter().filter(|event| event.kind != EventKind::Tick).filter(passes));
    }

    fn count(&self, page: &SealedPage) -> Option<u64> {
        self.text.is_empty().then_some(page.events)
    }

    fn time(event: &Event) -> Cycles {
        event.cycles
    }
}

impl EventsTab {
    pub(super) fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let (filter, tasks, pages) =
            (self.filter.trim().to_lowercase(), scene.trace.tasks(), scene.pages());
        let len =
            self.listing.refresh(scene, (filter.clone(), tasks.ids().count()), |(text, _)| Words {
                text: text.clone(),
                tasks: tasks.clone(),
                verdicts: FxHashMap::default(),
            });
        ui.horizontal(|ui| {
            let field = TextEdit::singleline(&mut self.filter)
                .hint_text("Filter, e.g. control enter")
                .desired_width(220.0);
            ui.add(field).accessible_name("Filter events");
            let all = counted(scene.trace.timeline().events, "event");
            match len {
                _ if filter.is_empty() => drop(ui.weak(all)),
                Some(len) => drop(ui.weak(format!("{} of {all}", grouped(len as u64)))),
                None => {}
            }
            self.listing.status(ui, scene);
        });
        let Some(len) = len else { return };

        let selected = scene.view.selected_span();
        let is_selected =
            |time| selected.is_some_and(|span| (span.start..=span.end).contains(&time));
        let followed = (selected.map(|span| span.start), filter);
        if scene.view.motion == Motion::Following && !scene.trace.is_finished() {
            self.list.scroll_to(len);
        } else if self.followed != followed {
            let time = followed.0.filter(|_| !self.clicked.take().is_some_and(is_selected));
            time.and_then(|time| self.listing.before(pages, time))
                .into_iter()
                .for_each(|row| self.list.scroll_to(row));
            self.followed = followed;
        }
        let row = |row: usize| {
            let Some(event) = self.listing.row(pages, row) else { return Some(Row::gone()) };
            let (task, [who, what, data]) = describe(tasks, &event);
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
            let cells = vec![(170.0, time), (160.0, who), (120.0, what), (0.0, data)];
            Some(Row { cells, color, is_selected: is_selected(event.cycles) })
        };
        let Some(event) = self.list.show(ui, len, row).and_then(|row| self.listing.row(pages, row))
        else {
            return;
        };
        self.clicked = Some(event.cycles);
        let run = describe(tasks, &event).0.map(|task| RunId { task, at: event.cycles });
        out.send(ViewMessage::SelectRunning(run));
        out.send(ViewMessage::Center(event.cycles));
    }
}
