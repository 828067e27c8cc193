//! How the timeline, the inspector and the tabs share the window.

use eframe::egui::{CentralPanel, Frame, Margin, Panel, Ui};

use crate::ui::gantt::Gantt;
use crate::ui::panels::inspector;
use crate::ui::scene::{Outbox, Scene};
use crate::ui::tabs::Tabs;
use crate::ui::widgets::Palette;

const TITLES_HEIGHT: f32 = 36.0;

pub(super) struct PanelLayout {
    pub(super) is_inspector_collapsed: bool,
    /// The tabs keep their share of the height when that changes.
    tabs_share: f32,
    height: f32,
}

impl Default for PanelLayout {
    fn default() -> Self {
        Self { is_inspector_collapsed: false, tabs_share: 0.33, height: 0.0 }
    }
}

impl PanelLayout {
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        scene: Scene<'_>,
        gantt: &mut Gantt,
        tabs: &mut Tabs,
        out: &mut Outbox,
    ) {
        let palette = scene.palette;
        if scene.has_only_instructions() {
            // There is nothing to put on a timeline, or to inspect.
            CentralPanel::default()
                .frame(bar(palette, 10, 6))
                .show(ui, |ui| tabs.show(ui, scene, out));
            return;
        }
        if self.is_inspector_collapsed {
            let panel = Panel::right("inspector strip").frame(bar(palette, 0, 0)).resizable(false);
            panel.exact_size(30.0).show(ui, |ui| inspector::strip(ui, scene, out));
        } else {
            let panel = Panel::right("inspector").frame(bar(palette, 0, 0)).default_size(310.0);
            panel.size_range(240.0..=520.0).show(ui, |ui| inspector::show(ui, scene, out));
        }
        self.tabs(ui, scene, tabs, out);
        canvas(palette).show(ui, |ui| gantt.show(ui, scene, out));
    }

    fn tabs(&mut self, ui: &mut Ui, scene: Scene<'_>, tabs: &mut Tabs, out: &mut Outbox) {
        let height = if tabs.is_collapsed { 0.0 } else { ui.available_height() };
        let is_as_before =
            std::mem::replace(&mut self.height, height) == height && !tabs.is_collapsed;
        let panel =
            Panel::bottom("tabs").frame(bar(scene.palette, 10, 6)).resizable(!tabs.is_collapsed);
        let panel = match is_as_before {
            true => {
                panel.size_range(2.0 * TITLES_HEIGHT..=(height - 140.0).max(2.0 * TITLES_HEIGHT))
            }
            false => panel.exact_size((height * self.tabs_share).round().max(TITLES_HEIGHT)),
        };
        let shown = panel.show(ui, |ui| tabs.show(ui, scene, out)).response;
        if is_as_before && ui.ctx().dragged_id().is_some() {
            self.tabs_share = shown.rect.height() / height;
        }
    }
}

pub(super) fn bar(palette: &Palette, x_margin: i8, y_margin: i8) -> Frame {
    Frame::new().fill(palette.panel).inner_margin(Margin::symmetric(x_margin, y_margin))
}

pub(super) fn canvas(palette: &Palette) -> CentralPanel {
    CentralPanel::default().frame(Frame::new().fill(palette.canvas))
}
