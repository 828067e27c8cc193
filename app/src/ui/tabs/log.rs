//! The text that firmware wrote to stimulus ports.

use std::collections::BTreeMap;

use eframe::egui::{Popup, TextEdit, Ui};
use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Cycles, Port};

use crate::timeline::Origin;
use crate::ui::lazy::Lazy;
use crate::ui::long_list::{LongList, Row};
use crate::ui::message::{Outbox, Scene};
use crate::ui::view::{Motion, ViewMessage};
use crate::ui::widgets;

#[derive(Default)]
pub(super) struct LogTab {
    search: String,
    /// The numbers of the lines that have the search text and whose port is not plotted.
    matches: Lazy<(String, BTreeMap<Port, ValueKind>), Vec<usize>>,
    list: LongList,
    followed: Option<Cycles>,
    clicked: Option<usize>,
}

impl LogTab {
    pub(super) fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let signals = scene.trace.nesting.signals.iter();
        let ports: Vec<_> = signals
            .filter_map(
                |(_, signal)| {
                    if let Origin::Port(port) = signal.origin { Some(port) } else { None }
                },
            )
            .collect();
        if ports.is_empty() {
            ui.weak("Nothing was written to a stimulus port. Text from `ITM_SendChar`, `iprintln!` or `log_byte` appears here.");
            return;
        }
        ui.horizontal_wrapped(|ui| {
            ui.add(TextEdit::singleline(&mut self.search).hint_text("Search").desired_width(220.0))
                .accessible_name("Search the log");
            ports.into_iter().for_each(|port| port_menu(ui, scene, port, out));
        });
        let question = (self.search.trim().to_lowercase(), scene.view.plotted_ports.clone());
        let found =
            self.matches.get(ui.ctx(), scene.trace, &question, |trace, (search, plotted)| {
                let lines = trace.sink().log.lines.iter().enumerate();
                lines
                    .filter(|(_, line)| {
                        !plotted.contains_key(&line.port)
                            && line.text.to_lowercase().contains(search)
                    })
                    .map(|(index, _)| index)
                    .collect()
            });
        let (Some(found), lines) = (found, &scene.store().log.lines) else {
            return super::working(ui);
        };
        let selected = scene.view.selected_span(scene.store()).map(|span| span.start);
        if scene.view.motion == Motion::Following && !scene.trace.is_finished {
            self.list.scroll_to(found.len());
        } else if let Some(time) =
            selected.filter(|_| std::mem::replace(&mut self.followed, selected) != selected)
        {
            self.list.scroll_to(found.partition_point(|&index| lines[index].at < time));
        }
        let row = |row: usize| {
            let line = &lines[*found.get(row)?];
            let (time, task) =
                (scene.scale.instant(line.at), scene.trace.tasks().context(line.task).into());
            let cells = vec![
                (150.0, time),
                (130.0, task),
                (60.0, format!("port {}", line.port.0)),
                (0.0, line.text.clone()),
            ];
            Some(Row {
                cells,
                color: line.task.map(|task| scene.color(task)),
                is_selected: self.clicked == Some(found[row]),
            })
        };
        if let Some(index) = self.list.show(ui, found.len(), row).map(|row| found[row]) {
            let (line, at) = (&lines[index], lines[index].at);
            let run = line
                .task
                .map(|task| scene.store().run_at(task, at))
                .filter(|run| scene.task(run.task).kind.is_task());
            (self.clicked, self.followed) =
                (Some(index), run.and_then(|id| scene.store().run(id)).map(|run| run.span.start));
            out.send(ViewMessage::Center(at));
            run.into_iter()
                .for_each(|run| out.send(ViewMessage::GoTo(crate::ui::view::Selection::Run(run))));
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
