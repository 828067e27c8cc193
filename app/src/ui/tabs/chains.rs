//! Building chains, and their figures.

use eframe::egui::{Label, RichText, ScrollArea, Ui, vec2};

use super::shared::histograms::{self, Layer};
use super::shared::{Needs, Shared, Tab};
use crate::analysis::budgets::{Budget, Rule, Scope};
use crate::analysis::chains::{Chain, ChainName, Step};
use crate::analysis::{Case, Figures};
use crate::base::text::{counted, grouped, sentence};
use crate::model::{Metric, Wording};
use crate::ui::scene::{AnalysisMessage, Message, Outbox, Scene, ViewMessage};
use crate::ui::widgets::{self, focus, theme};

pub(super) const TITLE: &str = "Chains";
const ROW_HEIGHT: f32 = 96.0;

#[derive(Default)]
pub(super) struct ChainsTab;

impl Tab for ChainsTab {
    fn title(&self) -> &'static str {
        TITLE
    }

    fn needs(&self) -> Needs {
        Needs::TimedTasks
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        let layout = &scene.view.tracks;
        let names = ChainName::distinct(
            layout.arranged.chains.iter().cloned().chain(scene.budgets.chains()),
        );
        ui.horizontal(|ui| {
            if let Some(step) = step_menu(ui, scene, "New chain") {
                out.send(layout.change_chain(None, Some(ChainName::starting_with(&step))));
            }
            if names.is_empty() {
                ui.weak("A chain is tasks, threads, spans or variable writes in order, such as from a sensor to its actuator.");
            }
            scene.show_status(ui, scene.chains_status);
        });
        focus::scrolling(ScrollArea::vertical().auto_shrink(false), ui, |ui| {
            for (place, name) in names.iter().enumerate() {
                ui.separator();
                ui.push_id(place, |ui| row(ui, scene, name, out));
            }
        });
    }
}

fn step_menu(ui: &mut Ui, scene: Scene<'_>, label: &str) -> Option<String> {
    let timeline = scene.trace.timeline();
    let list = |ui: &mut Ui| {
        let names = Step::all(timeline).map(|step| step.name(timeline));
        names.filter(|name| ui.button(name).clicked()).last()
    };
    ui.menu_button(label, |ui| ScrollArea::vertical().max_height(360.0).show(ui, list).inner)
        .inner
        .flatten()
}

fn row(ui: &mut Ui, scene: Scene<'_>, name: &ChainName, out: &mut Outbox) {
    let chain = scene.trace.chains.iter().find(|chain| chain.name == *name);
    let width = ui.available_width() * 0.6;
    ui.horizontal_top(|ui| {
        ui.vertical(|ui| {
            ui.set_width(width);
            ui.horizontal_wrapped(|ui| heading(ui, scene, name, out));
            match chain {
                Some(Chain { problem: Some(problem), .. }) => {
                    _ = ui.add(
                        Label::new(RichText::new(sentence(&problem.to_string())).weak()).wrap(),
                    )
                }
                Some(chain) => figures(ui, scene, chain, out),
                None if name.is_whole() => {}
                None => {
                    _ = ui.weak("Add its next step here, or by a right-click on a track's name.")
                }
            }
        });
        if let Some(chain) = chain {
            let layer =
                Layer { values: &chain.latency, scale: scene.scale, color: scene.palette.accent };
            histograms::show(
                ui,
                scene,
                "Histogram of the chain",
                &[layer],
                vec2(ui.available_width(), ROW_HEIGHT),
            );
        }
    });
}

fn heading(ui: &mut Ui, scene: Scene<'_>, name: &ChainName, out: &mut Outbox) {
    ui.label(RichText::new(name.to_string()).font(theme::bold(12.5)).color(scene.palette.strong));
    if scene.budgets.list.iter().any(|budget| budget.is_on(name)) {
        if ui.button("Its budgets").clicked() {
            out.send(Message::ShowTab(super::Tabs::BUDGETS));
        }
        return;
    }
    let layout = &scene.view.tracks;
    if let Some(step) = step_menu(ui, scene, "Add a step") {
        out.send(layout.change_chain(Some(name), Some(name.then(&step))));
    }
    if name.is_whole() && ui.button("Set a budget").clicked() {
        let mut budgets = scene.budgets.clone();
        let (task, rule) = (name.as_given().into(), Rule::Max(Metric::Latency));
        budgets.list.push(Budget {
            scope: Scope::Chain,
            task,
            rule,
            limit: String::new(),
            lines: None,
        });
        out.send(AnalysisMessage::SetBudgets(budgets));
        out.send(Message::ShowTab(super::Tabs::BUDGETS));
    }
    if ui.add(widgets::quiet_button("×").small()).accessible_name("Remove this chain").clicked() {
        out.send(layout.change_chain(Some(name), None));
    }
}

fn figures(ui: &mut Ui, scene: Scene<'_>, chain: &Chain, out: &mut Outbox) {
    ui.horizontal_wrapped(|ui| {
        let values = chain.latency.figures().into_iter().flat_map(|figures| figures.in_order());
        for (name, value) in Figures::NAMES[..4].iter().zip(values) {
            ui.weak(*name);
            ui.label(scene.scale.length(value));
            ui.add_space(6.0);
        }
        if let Some((worst, longest)) = chain.worst.as_ref().zip(chain.longest()) {
            ui.weak("max");
            let link = ui
                .link(longest.length(Wording::Signs, scene.scale))
                .accessible_name(format!("Worst of {}", chain.name));
            if link.on_hover_text("Go to the worst instance, and see it step by step").clicked() {
                out.send(ViewMessage::GoToCase(Case::Instance(worst.span)));
            }
        }
    });
    let others = [
        (chain.bounded(), "with bounds"),
        (chain.unknown, "unknown"),
        (chain.unfinished.count(), "unfinished"),
    ];
    let others = others
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!(", {} {word}", grouped(count)));
    ui.weak(counted(chain.latency.count(), "measured instance") + &others.collect::<String>());
}
