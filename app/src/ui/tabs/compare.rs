//! The open trace beside an earlier one.

use std::sync::Arc;

use eframe::egui::{ComboBox, RichText, ScrollArea, Ui, vec2};

use super::shared::histograms::{self, Layer};
use super::shared::{RangeUse, Shared, Tab};
use crate::analysis::budgets::Verdict;
use crate::analysis::{ComparedTrace, Comparison, Gate, TraceFacts};
use crate::base::text::escape_controls;
use crate::model::{Metric, TaskKind, Wording};
use crate::ui::scene::{AnalysisMessage, Command, Outbox, Scene, ViewMessage, bind};
use crate::ui::widgets::{self, TableRow, focus, theme};

pub(super) const TITLE: &str = "Compare";

/// A change smaller than this is not coloured.
const NOTABLE_SHARE: f64 = 0.05;
/// Of the columns' widths. A maximum can have a sign before it.
const SHARES: [f32; 11] = [1.35, 1.35, 0.9, 0.9, 0.75, 0.9, 0.9, 0.75, 1.2, 1.2, 0.8];

#[derive(Default)]
pub(super) struct CompareTab {
    metric: Option<Metric>,
    /// The one whose histograms show.
    task: Option<String>,
    shows_table: bool,
}

impl Tab for CompareTab {
    fn title(&self) -> &'static str {
        TITLE
    }

    fn outlives_trace(&self) -> bool {
        true
    }

    fn range_use(&self) -> RangeUse {
        RangeUse::Statistics
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, shared: Shared<'_>, out: &mut Outbox) {
        let facts = TraceFacts { statistics: shared.statistics, ..scene.trace.facts() };
        let new = ComparedTrace::of(scene.source.title.clone(), facts);
        let metric = self.metric.get_or_insert(Metric::Execution);
        ui.horizontal(|ui| {
            bind(ui.button("Choose the old trace…"), Command::ChooseBaseline, out);
            if ui.button("Keep this one as old").clicked() {
                out.send(AnalysisMessage::SetBaseline(Arc::new(new.clone())));
            }
            ui.spacing_mut().item_spacing.x = 2.0;
            if scene.baseline.is_some() {
                ui.add_space(6.0);
                ui.selectable_value(&mut self.shows_table, false, "Changes");
                ui.selectable_value(&mut self.shows_table, true, "All figures");
                ui.separator();
                for choice in Metric::ALL {
                    ui.selectable_value(metric, choice, choice.label());
                }
            }
        });
        let metric = *metric;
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
        if self.shows_table {
            focus::scrolling(ScrollArea::both().auto_shrink(false), ui, |ui| {
                table(ui, scene, &comparison, metric)
            });
            return;
        }
        let gate = Gate::of(&comparison, Gate::USUAL_TOLERANCE);
        let size = ui.available_size();
        ui.horizontal_top(|ui| {
            ui.allocate_ui(vec2(size.x * 0.58, size.y), |ui| {
                focus::scrolling(ScrollArea::vertical().auto_shrink(false), ui, |ui| {
                    ui.vertical(|ui| self.changes(ui, scene, &gate, out))
                });
            });
            ui.vertical(|ui| self.histograms(ui, scene, &comparison, &gate, metric));
        });
    }
}

impl CompareTab {
    fn changes(&mut self, ui: &mut Ui, scene: Scene<'_>, gate: &Gate, out: &mut Outbox) {
        ui.label(gate.summary());
        for hole in &gate.holes {
            ui.colored_label(scene.palette.warning, hole);
        }
        for shift in &gate.shifts {
            ui.horizontal_wrapped(|ui| {
                let color = match shift.verdict() {
                    Verdict::Held if !shift.is_better() => scene.palette.faint,
                    verdict => scene.palette.verdict(verdict),
                };
                widgets::pill(ui, color, shift.label());
                let Some(worst) = shift.worst else {
                    ui.label(&shift.text);
                    return;
                };
                if ui
                    .link(&shift.text)
                    .on_hover_text("Go to its worst run, and see both histograms")
                    .clicked()
                {
                    self.task = Some(shift.task.clone());
                    self.metric = shift.metric.or(self.metric);
                    out.send(ViewMessage::GoToCase(worst));
                }
            });
        }
    }

    fn histograms(
        &mut self,
        ui: &mut Ui,
        scene: Scene<'_>,
        comparison: &Comparison<'_>,
        gate: &Gate,
        metric: Metric,
    ) {
        let mut pairs = comparison.pairs();
        pairs.retain(|pair| {
            [0, 1].iter().any(|&side| {
                comparison.0[side]
                    .distribution(pair.ids[side], metric)
                    .is_some_and(|values| values.count() > 0)
            })
        });
        let wanted =
            self.task.iter().chain(gate.shifts.iter().map(|shift| &shift.task)).chain(&gate.judged);
        let Some(pair) = wanted
            .filter_map(|name| pairs.iter().find(|pair| pair.name == *name))
            .chain(&pairs)
            .next()
        else {
            ui.weak("No task has this figure.");
            return;
        };
        let colors =
            [scene.palette.faint.gamma_multiply(0.7), scene.palette.accent.gamma_multiply(0.7)];
        ui.horizontal(|ui| {
            let picker = ComboBox::from_id_salt("compared task").selected_text(&pair.name).show_ui(
                ui,
                |ui| {
                    for other in &pairs {
                        ui.selectable_value(&mut self.task, Some(other.name.clone()), &other.name);
                    }
                },
            );
            picker.response.accessible_name("Compared task");
            for (color, label) in colors.into_iter().zip(["old", "new"]) {
                widgets::swatch(ui, color);
                ui.weak(label);
            }
        });
        let layer = |side: usize| {
            Some(Layer {
                values: comparison.0[side].distribution(pair.ids[side], metric)?,
                scale: comparison.scales()[side],
                color: colors[side],
            })
        };
        let layers: Vec<_> = [0, 1].into_iter().filter_map(layer).collect();
        histograms::show(ui, scene, "Both histograms", &layers, ui.available_size());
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
