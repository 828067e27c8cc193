//! The table of all events.

use eframe::egui::{TextEdit, Ui};
use swoscope_decoder::Cycles;

use super::shared::{Shared, Tab};
use crate::base::text::{counted, grouped};
use crate::model::RunId;
use crate::session::{EventFilter, EventText, Listing};
use crate::ui::scene::{Outbox, Scene, ViewMessage};
use crate::ui::widgets::{ListRow, LongList, long_list};

const COLUMNS: [(f32, &str); 4] = [(170.0, "Time"), (160.0, "Who"), (120.0, "What"), (0.0, "Data")];

#[derive(Default)]
pub(super) struct EventsTab {
    filter: String,
    /// For a filter, and the number of tasks and signals that it has the names of.
    listing: Listing<(String, usize), EventFilter>,
    list: LongList,
    /// The time and the filter that the list was last scrolled for.
    followed: (Option<Cycles>, String),
    /// The event that was clicked last. The list stays as it is for the run that holds it.
    clicked: Option<Cycles>,
}

impl Tab for EventsTab {
    fn title(&self) -> &'static str {
        "Events"
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        let tasks = scene.trace.tasks();
        let signals = &scene.trace.timeline().signals;
        let pages = scene.pages();
        let words = self.filter.trim().to_lowercase();
        let key = (words.clone(), tasks.ids().count() + signals.iter().count());
        let len = self.listing.refresh(scene.runner, scene.trace, key, |(words, _)| {
            EventFilter::new(words.clone(), tasks.clone(), signals.clone())
        });
        ui.horizontal(|ui| {
            let field = TextEdit::singleline(&mut self.filter)
                .hint_text("Filter, e.g. control enter")
                .desired_width(220.0);
            ui.add(field).accessible_name("Filter events");
            let all = counted(scene.trace.timeline().events, "event");
            if words.is_empty() {
                ui.weak(all);
            } else if let Some(len) = len {
                ui.weak(format!("{} of {all}", grouped(len as u64)));
            }
            scene.show_status(ui, self.listing.status());
        });
        let Some(len) = len else { return };
        self.follow_view(scene, len, words);

        long_list::titles(ui, &COLUMNS);
        let row = |row: usize| {
            let Some(event) = self.listing.row(pages, row) else { return Some(ListRow::gone()) };
            let EventText { task, is_gap, who, what, data } = EventText::of(tasks, signals, &event);
            let color = if is_gap {
                Some(scene.palette.warning)
            } else {
                task.map(|task| scene.color(task))
            };
            let time = EventText::time(&event, scene.scale);
            let cells =
                COLUMNS.iter().map(|column| column.0).zip([time, who, what.into(), data]).collect();
            Some(ListRow { cells, color, is_selected: is_selected(scene, event.cycles) })
        };
        if let Some(row) = self.list.show(ui, len, row)
            && let Some(event) = self.listing.row(pages, row)
        {
            self.clicked = Some(event.cycles);
            let run = EventText::of(tasks, signals, &event)
                .task
                .map(|task| RunId { task, at: event.cycles });
            out.send(ViewMessage::SelectRunning(run));
            out.send(ViewMessage::Center(event.cycles));
        }
    }
}

impl EventsTab {
    /// Scrolls to the newest of `len` events, or to the selection, or else to the start of the view.
    fn follow_view(&mut self, scene: Scene<'_>, len: usize, words: String) {
        let view = scene.view.viewport.visible();
        let selected = scene
            .view
            .selected_span()
            .filter(|span| span.start < view.end && view.start <= span.end);
        let start = selected.unwrap_or(view).start;
        let followed = (Some(start), words);
        if scene.is_following() {
            self.list.scroll_to(len);
        } else if self.followed != followed && !scene.view.is_gliding() {
            self.followed = followed;
            let was_clicked = self.clicked.take().is_some_and(|time| view.contains(time));
            if !was_clicked && let Some(row) = self.listing.before(scene.pages(), start) {
                self.list.scroll_to(row);
            }
        }
    }
}

fn is_selected(scene: Scene<'_>, time: Cycles) -> bool {
    scene.view.selected_span().is_some_and(|span| (span.start..=span.end).contains(&time))
}
