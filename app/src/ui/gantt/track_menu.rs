//! What a right-click on a track's name offers.

use eframe::egui::Ui;

use super::follow_menu;
use crate::analysis::chains::{ChainName, Step};
use crate::model::{Group, SignalId, Track};
use crate::ui::scene::{Message, Outbox, Scene, ShownTrack, TrackMessage};
use crate::ui::widgets::focus;

fn item(ui: &mut Ui, label: &str, message: TrackMessage, out: &mut Outbox) {
    if ui.button(label).clicked() {
        out.send(message);
    }
}

pub(super) fn show(ui: &mut Ui, scene: Scene<'_>, shown: &ShownTrack, out: &mut Outbox) {
    let track = shown.track;
    let group = track.group(scene.trace.timeline());
    match track {
        Track::Task(task) => follow_menu::show(ui, scene, scene.task(task), out),
        Track::Signal(id) if group == Some(Group::Values) => of_value(ui, scene, id, shown, out),
        Track::Signal(_) => {}
        Track::Group(_) => return item(ui, "Expand", TrackMessage::ToggleCollapse(track), out),
        Track::Chain(id) => {
            let name = scene.trace.chains.get(id.0).map(|chain| &chain.name);
            if name.is_some_and(|name| scene.budgets.list.iter().any(|budget| budget.is_on(name))) {
                ui.weak("It stays for as long as it has a budget.");
                return;
            }
            return item(ui, "Remove this chain", scene.view.tracks.change_chain(name, None), out);
        }
    }
    of_step(ui, scene, track, out);
    item(
        ui,
        if shown.is_pinned { "Unpin" } else { "Pin to the top" },
        TrackMessage::TogglePin(track),
        out,
    );
    item(ui, "Hide", TrackMessage::Hide(track), out);
    if let Some(group) = group {
        item(
            ui,
            &format!("Collapse all {}s", group.noun()),
            TrackMessage::ToggleCollapse(Track::Group(group)),
            out,
        );
    }
    item(ui, "Show all tracks", TrackMessage::ShowAll, out);
    item(ui, "Sort by priority", TrackMessage::SortByPriority, out);
}

fn of_step(ui: &mut Ui, scene: Scene<'_>, track: Track, out: &mut Outbox) {
    let timeline = scene.trace.timeline();
    let step = track.task().map(Step::Task).or(track.signal().map(Step::Write));
    let Some(step) = step.filter(|&step| Step::all(timeline).any(|known| known == step)) else {
        return;
    };
    let (name, layout) = (step.name(timeline), &scene.view.tracks);
    let last = layout.arranged.chains.last();
    if let Some(last) = last {
        item(
            ui,
            &format!("Add to the chain {last}"),
            layout.change_chain(Some(last), Some(last.then(&name))),
            out,
        );
    }
    if ui.button("Start a chain here").clicked() {
        out.send(layout.change_chain(
            last.filter(|last| !last.is_whole()),
            Some(ChainName::starting_with(&name)),
        ));
        out.send(Message::ShowChains);
    }
    ui.separator();
}

fn of_value(ui: &mut Ui, scene: Scene<'_>, id: SignalId, shown: &ShownTrack, out: &mut Outbox) {
    let timeline = scene.trace.timeline();
    let is_hex = scene.view.tracks.arranged.in_hex.contains(&shown.track.key(timeline));
    item(
        ui,
        if is_hex { "Show in decimal" } else { "Show in hex" },
        TrackMessage::ToggleHex(id),
        out,
    );
    let rows = scene.view.tracks.shown(timeline).into_iter().filter_map(|row| row.track.signal());
    let hosts: Vec<_> =
        rows.filter(|&other| other != id && !timeline.signals[other].is_log()).collect();
    if !hosts.is_empty() {
        focus::submenu(ui, "Overlay on", |ui| {
            for host in hosts {
                item(
                    ui,
                    &timeline.signals[host].name(),
                    TrackMessage::Overlay(id, Some(host)),
                    out,
                );
            }
        });
    }
    for guest in shown.guests.iter().filter_map(|guest| guest.signal()) {
        item(
            ui,
            &format!("Give {} its own track", timeline.signals[guest].name()),
            TrackMessage::Overlay(guest, None),
            out,
        );
    }
    if shown.height.is_some() {
        item(ui, "Usual height", TrackMessage::Resize(shown.track, None), out);
    }
    ui.separator();
}
