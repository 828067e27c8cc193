//! The text that firmware wrote to stimulus ports.

use eframe::egui::{Popup, TextEdit, Ui};
use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Cycles, Port};

use crate::model::{LogLine, RunId, SignalOrigin};
use crate::storage::SealedPage;
use crate::ui::listing::{Filter, Listing};
use crate::ui::long_list::{LongList, Row};
use crate::ui::message::{Outbox, Scene};
use crate::ui::view::{Motion, Selection, ViewMessage};
use crate::ui::widgets;

#[derive(Default)]
pub(super) struct LogTab {
    search: String,
    listing: Listing<Search, Search>,
    list: LongList,
    followed: Option<Cycles>,
    clicked: Option<LogLine>,
}

/// Lets through the lines that have a text, and whose port is not plotted.
#[derive(Clone, PartialEq)]
struct Search {
    text: String,
    plotted: Vec<Port>,
}

impl Filter for Search {
    type Row = LogLine;
    const WANTS_LINES: bool = true;

    fn line(&mut self, line: &LogLine, rows: &mut Vec<LogLine>) {
        if !self.plotted.contains(&line.port) && line.text.to_lowercase().contains(&self.text) {
            rows.push(line.clone());
        }
    }

    fn count(&self, page: &SealedPage) -> Option<u64> {
        (page.lines == 0 || (self.text.is_empty() && self.plotted.is_empty())).then_some(page.lines)
    }

    fn time(line: &LogLine) -> Cycles {
        line.at
    }
}

impl LogTab {
    pub(super) fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let signals = scene.trace.timeline().signals.iter();
        let ports: Vec<_> = signals
            .filter_map(|(_, signal)| {
                if let SignalOrigin::Port(port) = signal.origin { Some(port) } else { None }
            })
            .collect();
        if ports.is_empty() {
            ui.weak("Nothing was written to a stimulus port. Text from ITM_SendChar, iprintln! or log_byte appears here.");
            return;
        }
        let (plotted, pages) = (scene.view.plotted_ports.keys().copied().collect(), scene.pages());
        let search = Search { text: self.search.trim().to_lowercase(), plotted };
        let len = self.listing.refresh(scene, search, Search::clone);
        ui.horizontal_wrapped(|ui| {
            ui.add(TextEdit::singleline(&mut self.search).hint_text("Search").desired_width(220.0))
                .accessible_name("Search the log");
            if scene.trace.timeline().source.sees.values {
                ports.into_iter().for_each(|port| port_menu(ui, scene, port, out));
            }
            self.listing.status(ui, scene);
        });
        let Some(len) = len else { return };
        let selected = scene.view.selected_span();
        let start = selected.map(|span| span.start);
        if scene.view.motion == Motion::Following && !scene.trace.is_finished() {
            self.list.scroll_to(len);
        } else if let Some(span) =
            selected.filter(|_| std::mem::replace(&mut self.followed, start) != start)
        {
            // The row that was clicked stays under the pointer.
            let was_clicked = self
                .clicked
                .as_ref()
                .is_some_and(|line| (span.start..=span.end).contains(&line.at));
            let row = self.listing.before(pages, span.start).filter(|_| !was_clicked);
            row.into_iter().for_each(|row| self.list.scroll_to(row));
        }
        let row = |row: usize| {
            let Some(line) = self.listing.row(pages, row) else { return Some(Row::gone()) };
            let (time, task) =
                (scene.scale.instant(line.at), scene.trace.tasks().context(line.task).into());
            let (color, is_selected) =
                (line.task.map(|task| scene.color(task)), self.clicked.as_ref() == Some(&line));
            let cells = vec![
                (150.0, time),
                (130.0, task),
                (80.0, format!("{} {}", scene.trace.timeline().source.log_stream, line.port.0)),
                (0.0, line.text),
            ];
            Some(Row { cells, color, is_selected })
        };
        if let Some(line) =
            self.list.show(ui, len, row).and_then(|row| self.listing.row(pages, row))
        {
            out.send(ViewMessage::Center(line.at));
            if let Some(task) = line.task.filter(|&task| scene.task(task).kind.is_task()) {
                out.send(ViewMessage::GoTo(Selection::Run(RunId { task, at: line.at })));
            }
            self.clicked = Some(line);
        }
    }
}

fn port_menu(ui: &mut Ui, scene: Scene<'_>, port: Port, out: &mut Outbox) {
    let current = scene.view.plotted_ports.get(&port);
    let choices = [
        ("text", None),
        ("unsigned", Some(ValueKind::Unsigned)),
        ("signed", Some(ValueKind::Signed)),
        ("floats", Some(ValueKind::Float)),
    ];
    let label =
        choices.iter().find(|(_, kind)| kind.as_ref() == current).map_or("", |choice| choice.0);
    Popup::menu(&ui.add(widgets::menu_button(&format!("Port {} as {label}", port.0)))).show(|ui| {
        for (label, kind) in choices {
            if ui
                .selectable_label(
                    kind.as_ref() == current,
                    if kind.is_some() { format!("Plot as {label}") } else { "Show as text".into() },
                )
                .clicked()
            {
                out.send(ViewMessage::PlotPort(port, kind));
            }
        }
    });
}
