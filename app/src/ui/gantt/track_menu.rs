//! What a right-click on a track's name offers.

use eframe::egui::Ui;

use super::follow_menu;
use crate::model::{Group, SignalId, Track};
use crate::ui::scene::{Outbox, Scene, ShownTrack, TrackMessage};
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
    }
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
