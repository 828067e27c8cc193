//! Editing budgets, and the runs that break them.

use eframe::egui::{
    Button, ComboBox, Label, Response, RichText, ScrollArea, TextEdit, TextWrapMode, Ui, vec2,
};

use super::shared::{Shared, Tab};
use crate::analysis::budgets::{
    Budget, BudgetError, Budgets, Outcome, Rule, Scope, Verdict, Violation,
};
use crate::base::text::{counted, escape_controls, sentence};
use crate::model::{Metric, TaskKind};
use crate::ui::scene::{AnalysisMessage, Command, Outbox, Scene, Selection, ViewMessage, bind};
use crate::ui::widgets::{self, ListRow, LongList, focus};

pub(super) const TITLE: &str = "Budgets";

#[derive(Default)]
pub(super) struct BudgetsTab {
    list: LongList,
    /// The last budget has just been added, and wants its limit typed.
    has_new_row: bool,
}

impl Tab for BudgetsTab {
    fn title(&self) -> &'static str {
        TITLE
    }

    fn outlives_trace(&self) -> bool {
        true
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        let mut budgets = scene.budgets.clone();
        ui.horizontal(|ui| self.buttons(ui, scene, &mut budgets, out));
        if budgets.list.is_empty() {
            ui.weak(
                "A budget is a limit on a task, such as its longest latency. Runs that break one \
                 are flagged on the timeline, and “swoscope check” guards the saved file in CI.",
            );
        } else {
            self.columns(ui, scene, &mut budgets, out);
        }
        if budgets != *scene.budgets {
            out.send(AnalysisMessage::SetBudgets(budgets));
        }
    }
}

impl BudgetsTab {
    fn buttons(&mut self, ui: &mut Ui, scene: Scene<'_>, budgets: &mut Budgets, out: &mut Outbox) {
        let tasks = scene.trace.tasks();
        let selected = scene.view.selected_run().map(|(id, _)| id.task);
        let task = selected
            .into_iter()
            .chain(tasks.by_priority())
            .find(|&id| tasks[id].kind != TaskKind::Thread);
        if let Some(task) = task
            && ui.button("Add a budget").clicked()
        {
            budgets.list.push(new_budget(budgets, tasks.full_name(task)));
            self.has_new_row = true;
        }
        bind(ui.button("Load…"), Command::LoadBudgets, out);
        let save = ui.add_enabled(!budgets.list.is_empty(), Button::new("Save…"));
        bind(save, Command::SaveBudgets, out);
        let label = ui.label("Accept unobserved");
        let field = TextEdit::singleline(&mut budgets.accept_unobserved)
            .hint_text("0%")
            .desired_width(50.0);
        ui.add(field)
            .labelled_by(label.id)
            .on_hover_text("The share of the trace that may lie in gaps, such as 1%");
        if scene.trace.statistics().is_time_missing() || !budgets.accept_missing.is_empty() {
            let label = ui.label("Accept missing");
            let field = TextEdit::singleline(&mut budgets.accept_missing)
                .hint_text("none")
                .desired_width(50.0);
            ui.add(field).labelled_by(label.id).on_hover_text(
                "The time that breaks may hide, by the host's clock, such as 500ms or 1%",
            );
        }
    }

    fn columns(&mut self, ui: &mut Ui, scene: Scene<'_>, budgets: &mut Budgets, out: &mut Outbox) {
        let size = ui.available_size();
        ui.horizontal_top(|ui| {
            let width = (size.x - 350.0).max(size.x * 0.62);
            ui.allocate_ui(vec2(width, size.y), |ui| {
                focus::scrolling(ScrollArea::vertical().auto_shrink(false), ui, |ui| {
                    ui.vertical(|ui| self.editor(ui, scene, budgets, out))
                });
            });
            ui.separator();
            ui.vertical(|ui| self.violation_list(ui, scene, out));
        });
    }

    fn editor(&mut self, ui: &mut Ui, scene: Scene<'_>, budgets: &mut Budgets, out: &mut Outbox) {
        let judgement = scene.trace.judge(budgets);
        let mut removed = None;
        for (index, (budget, outcome)) in
            budgets.list.iter_mut().zip(&judgement.outcomes).enumerate()
        {
            ui.horizontal(|ui| {
                let remove = ui.add(widgets::quiet_button("×").small());
                if remove.accessible_name("Remove this budget").clicked() {
                    removed = Some(index);
                }
                let limit = fields(ui, scene, index, budget);
                if index + 1 == judgement.outcomes.len() && std::mem::take(&mut self.has_new_row) {
                    limit.request_focus();
                }
                if budget.limit.is_empty() && budget.rule.metric().is_some() {
                    ui.weak("Type a limit, like 40us.");
                } else {
                    verdict(ui, scene, outcome, out);
                }
            });
        }
        if let Some(index) = removed {
            budgets.list.remove(index);
        }
        for hole in &judgement.holes {
            ui.add(Label::new(RichText::new(escape_controls(hole)).weak()).wrap());
        }
    }

    fn violation_list(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        ui.horizontal(|ui| {
            ui.weak(counted(scene.violations.count, "violation"));
            scene.show_status(ui, scene.violations_status);
        });
        let row = |index: usize| {
            let Violation { run, rule, value, .. } = *scene.violations.listed.get(index)?;
            let what =
                format!("{} {}", rule.key().trim_start_matches("max_"), scene.scale.length(value));
            let cells = vec![
                (140.0, what),
                (0.0, format!("{} at {}", scene.task(run.task).name, scene.scale.length(run.at))),
            ];
            Some(ListRow {
                cells,
                color: Some(scene.color(run.task)),
                is_selected: scene.view.selection == Some(Selection::Run(run)),
            })
        };
        if let Some(index) = self.list.show(ui, scene.violations.listed.len(), row) {
            out.send(ViewMessage::GoTo(Selection::Run(scene.violations.listed[index].run)));
        }
    }
}

/// Its rule is the first that `task` has no budget for yet.
fn new_budget(budgets: &Budgets, task: String) -> Budget {
    let is_new = |&rule: &Rule| {
        !budgets.list.iter().any(|budget| budget.task == task && budget.rule == rule)
    };
    let mut rules = Rule::ALL.into_iter().map(|(_, rule)| rule);
    let rule = rules.find(is_new).unwrap_or(Rule::Max(Metric::Execution));
    Budget { scope: Scope::Task, task, rule, limit: String::new(), lines: None }
}

/// The task, the rule and the limit. Returns the limit's field.
fn fields(ui: &mut Ui, scene: Scene<'_>, index: usize, budget: &mut Budget) -> Response {
    let picker = ComboBox::from_id_salt(("task", index))
        .selected_text(escape_controls(&budget.task))
        .width(120.0)
        .truncate();
    let picker = picker.show_ui(ui, |ui| {
        let tasks = scene.trace.tasks();
        let names: Vec<_> = match budget.scope {
            Scope::Task => tasks.by_priority().into_iter().map(|id| tasks.full_name(id)).collect(),
            Scope::Chain => {
                scene.trace.chains.iter().map(|chain| chain.name.as_given().into()).collect()
            }
        };
        for name in names {
            ui.selectable_value(&mut budget.task, name.clone(), name);
        }
    });
    picker.response.accessible_name("Budget's task");
    let picker = ComboBox::from_id_salt(("rule", index)).selected_text(budget.rule.key());
    let picker = picker.width(130.0).show_ui(ui, |ui| {
        for (key, rule) in budget.scope.rules() {
            ui.selectable_value(&mut budget.rule, rule, key);
        }
    });
    picker.response.accessible_name("Budget's rule");
    let limit = TextEdit::singleline(&mut budget.limit).hint_text("limit").desired_width(64.0);
    ui.add(limit).accessible_name("Limit")
}

fn verdict(
    ui: &mut Ui,
    scene: Scene<'_>,
    outcome: &Result<Outcome, BudgetError>,
    out: &mut Outbox,
) {
    ui.style_mut().wrap_mode = Some(TextWrapMode::Wrap);
    let Outcome { verdict, detail, worst, .. } = match outcome {
        Ok(outcome) => outcome,
        Err(problem) => {
            ui.weak(sentence(&problem.to_string()));
            return;
        }
    };
    match verdict {
        Verdict::Held => widgets::pill(ui, scene.palette.good, "Held"),
        Verdict::Unsure => widgets::pill(ui, scene.palette.warning, "Cannot tell"),
        Verdict::Broken => widgets::pill(ui, scene.palette.fault, "Broken"),
    };
    match worst {
        Some(case) => {
            if ui.link(detail).clicked() {
                out.send(ViewMessage::GoToCase(*case));
            }
        }
        None => {
            ui.label(detail);
        }
    }
}
