//! The open trace beside an earlier one.

use std::sync::Arc;

use eframe::egui::{RichText, ScrollArea, Ui};

use super::shared::{Shared, Tab};
use crate::analysis::Comparison;
use crate::base::text::escape_controls;
use crate::model::{Metric, TaskKind, Wording};
use crate::ui::scene::{AnalysisMessage, Command, Outbox, Scene, bind};
use crate::ui::widgets::{self, TableRow, focus, theme};

pub(super) const TITLE: &str = "Compare";

/// A change smaller than this is not coloured.
const NOTABLE_SHARE: f64 = 0.05;
/// Of the columns' widths. A maximum can have a sign before it.
const SHARES: [f32; 11] = [1.35, 1.35, 0.9, 0.9, 0.75, 0.9, 0.9, 0.75, 1.2, 1.2, 0.8];

#[derive(Default)]
pub(super) struct CompareTab {
    metric: Option<Metric>,
}

impl Tab for CompareTab {
    fn title(&self) -> &'static str {
        TITLE
    }

    fn outlives_trace(&self) -> bool {
        true
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        let new = scene.trace.to_compare(scene.source.title.clone());
        let metric = self.metric.get_or_insert(Metric::Execution);
        ui.horizontal(|ui| {
            bind(ui.button("Choose the old trace…"), Command::ChooseBaseline, out);
            if ui.button("Keep this one as old").clicked() {
                out.send(AnalysisMessage::SetBaseline(Arc::new(new.clone())));
            }
            ui.spacing_mut().item_spacing.x = 2.0;
            if scene.baseline.is_some() {
                for choice in Metric::ALL {
                    ui.selectable_value(metric, choice, choice.label());
                }
            }
        });
        let Some(old) = scene.baseline else {
            ui.weak(
                "Choose an earlier trace to compare this one with. Or keep this one, and then \
                 open or capture the next.",
            );
            return;
        };
        let comparison = Comparison([old, &new]);
        ui.horizontal(|ui| {
            for (label, side) in ["Old", "New"].into_iter().zip(comparison.0) {
                ui.label(format!(
                    "{label}: {}{}",
                    escape_controls(&side.name),
                    if side.is_simulated { " (simulated)" } else { "" }
                ));
                let confidence = side.quality.confidence;
                let text = format!("{} confidence", confidence.label());
                let mut pill = widgets::pill(ui, scene.palette.confidence(confidence), &text);
                for reason in side.quality.doubts() {
                    pill = pill.on_hover_text(escape_controls(&reason.text));
                }
            }
        });
        focus::scrolling(ScrollArea::both().auto_shrink(false), ui, |ui| {
            table(ui, scene, &comparison, *metric)
        });
    }
}

fn table(ui: &mut Ui, scene: Scene<'_>, comparison: &Comparison<'_>, metric: Metric) {
    let figures = Comparison::FIGURES
        .map(|(name, _)| [format!("old {name}"), format!("new {name}"), "change".into()]);
    let [old, new] = comparison.0.map(|side| side.statistics.load_title().to_lowercase());
    let titles = [vec![format!("old {old}"), format!("new {new}")], figures.concat()].concat();
    let mut header = TableRow::new(ui, titles.len(), false).with_shares(&SHARES);
    header.name(None, "");
    for title in &titles {
        header.cell(|ui| ui.label(RichText::new(title).font(theme::bold(11.0)).weak()));
    }
    for pair in comparison
        .pairs()
        .iter()
        .filter(|pair| pair.ids[1].is_none_or(|id| scene.task(id).kind != TaskKind::Thread))
    {
        let mut row = TableRow::new(ui, titles.len(), false).with_shares(&SHARES);
        row.name(pair.ids[1].map(|id| scene.color(id)), &pair.name);
        for (side, id) in comparison.0.into_iter().zip(pair.ids) {
            let load = |id| side.statistics.load(id).map(|load| load.percent(Wording::Signs));
            row.text(id.map_or(Some("absent".into()), load));
        }
        for (name, figure) in Comparison::FIGURES {
            let change = comparison.change(pair, metric, figure);
            for side in [0, 1] {
                row.text(change.values[side].map(|_| comparison.cell(pair, side, name, &change)));
            }
            let color = match change.share.unwrap_or(0.0) {
                share if share > NOTABLE_SHARE => scene.palette.warning,
                share if share < -NOTABLE_SHARE => scene.palette.good,
                _ => scene.palette.faint,
            };
            let label = if change.share.is_some() { change.label() } else { "–".into() };
            row.tinted(&label, color);
        }
    }
}
