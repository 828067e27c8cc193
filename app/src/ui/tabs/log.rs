//! The lines that firmware has logged.

use eframe::egui::{Popup, TextEdit, Ui};
use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Cycles, Port};

use super::shared::{Shared, Tab};
use crate::base::text::source_line;
use crate::model::{Level, LogLine, RunId, SignalOrigin};
use crate::session::{LineFilter, Listing, Trace};
use crate::storage::Pages;
use crate::ui::panels::describe;
use crate::ui::scene::{Message, Outbox, Scene, Selection, TrackMessage, ViewMessage};
use crate::ui::widgets::{self, ListRow, LongList};

#[derive(Default)]
pub(super) struct LogTab {
    search: String,
    least: Level,
    listing: Listing<LineFilter, LineFilter>,
    list: LongList,
    followed: Option<Cycles>,
    clicked: Option<LogLine>,
}

impl Tab for LogTab {
    fn title(&self) -> &'static str {
        "Log"
    }

    fn is_offered(&self, scene: Scene<'_>) -> bool {
        scene.is_capturing() || has_log(scene.trace)
    }

    fn is_first_for(&self, trace: &Trace<Pages>) -> bool {
        trace.tasks().ids().next().is_none() && has_log(trace)
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        let ports: Vec<_> = written_ports(scene.trace).collect();
        let has_writers = !ports.is_empty();
        if !has_log(scene.trace) {
            ui.weak(
                "Nothing has been logged. Text and defmt from RTT appear here, and so does what \
                 ITM_SendChar or iprintln! writes to a stimulus port.",
            );
            return;
        }
        let plotted = scene.view.tracks.arranged.plotted_ports.keys().copied().map(Port).collect();
        let pages = scene.pages();
        let has_levels = scene.trace.setup.names.log_table.is_some();
        let search =
            LineFilter { text: self.search.trim().to_lowercase(), least: self.least, plotted };
        let len = self.listing.refresh(scene.runner, scene.trace, search, LineFilter::clone);
        ui.horizontal_wrapped(|ui| {
            ui.add(TextEdit::singleline(&mut self.search).hint_text("Search").desired_width(220.0))
                .accessible_name("Search the log");
            if has_levels {
                level_menu(ui, &mut self.least);
            }
            if scene.trace.timeline().source.sees.values {
                for port in ports {
                    port_menu(ui, scene, port, out);
                }
            }
            if let Some(location) = self.clicked.as_ref().and_then(|line| line.location.as_ref())
                && ui.link(format!("Show {}", source_line(location))).clicked()
            {
                out.send(Message::ShowSource(location.clone()));
            }
            scene.show_status(ui, self.listing.status());
        });
        let Some(len) = len else { return };
        self.follow_view(scene, len);
        let row = |row: usize| {
            let Some(line) = self.listing.row(pages, row) else { return Some(ListRow::gone()) };
            let time = scene.scale.instant(line.at);
            let alarm =
                line.level.filter(|&level| level >= Level::Warn).map(|it| scene.level_color(it));
            let color = alarm.or(line.task.map(|task| scene.color(task)));
            let is_selected = self.clicked.as_ref() == Some(&line);
            let mut cells = vec![(130.0, time), (130.0, describe::line_timing(scene.scale, &line))];
            if has_levels {
                let level = line.level.map_or("", Level::name);
                cells.extend([
                    (60.0, level.into()),
                    (130.0, line.source_line().unwrap_or_default()),
                ]);
            } else {
                cells.push((80.0, line.stream.name(scene.trace.timeline().source.log_stream)));
            }
            if has_writers {
                cells.push((130.0, scene.trace.tasks().context(line.task).into()));
            }
            cells.push((0.0, line.text));
            Some(ListRow { cells, color, is_selected })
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

impl LogTab {
    /// Scrolls to the newest of `len` lines, or to a new selection.
    fn follow_view(&mut self, scene: Scene<'_>, len: usize) {
        if scene.is_following() {
            self.list.scroll_to(len);
        } else if let Some(span) = scene.view.selected_span()
            && self.followed != Some(span.start)
        {
            self.followed = Some(span.start);
            // The row that was clicked stays under the pointer.
            let is_inside = |line: &LogLine| (span.start..=span.end).contains(&line.at);
            if !self.clicked.as_ref().is_some_and(is_inside)
                && let Some(row) = self.listing.before(scene.pages(), span.start)
            {
                self.list.scroll_to(row);
            }
        }
    }
}

fn has_log(trace: &Trace<Pages>) -> bool {
    written_ports(trace).next().is_some()
        || trace.timeline().signals.iter().any(|(_, signal)| signal.is_log())
}

fn level_menu(ui: &mut Ui, least: &mut Level) {
    let label = |level| match level {
        Level::Trace => "All levels".into(),
        Level::Error => "ERROR only".into(),
        _ => format!("{} and above", level.name()),
    };
    Popup::menu(&ui.add(widgets::menu_button(&label(*least)))).show(|ui| {
        for level in Level::ALL {
            ui.selectable_value(least, level, label(level));
        }
    });
}

fn written_ports(trace: &Trace<Pages>) -> impl Iterator<Item = Port> {
    trace.timeline().signals.iter().filter_map(|(_, signal)| match signal.origin {
        SignalOrigin::Port(port) => Some(port),
        _ => None,
    })
}

fn port_menu(ui: &mut Ui, scene: Scene<'_>, port: Port, out: &mut Outbox) {
    let current = scene.view.tracks.plotted_as(port);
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
                out.send(TrackMessage::PlotPort(port, kind));
            }
        }
    });
}
