//! Editing budgets, and the runs that break them.

use crate::base::jobs::Runner;
use eframe::egui::{Button, ComboBox, Label, RichText, ScrollArea, TextEdit, Ui, vec2};

use super::go_to;
use crate::analysis::budgets::{
    Budget, BudgetError, Budgets, FoundViolations, Outcome, Rule, RunLimit, Verdict, Violation,
    Violations,
};
use crate::base::text::{counted, escape_controls, sentence};
use crate::model::{Metric, TaskKind};
use crate::session::Query;
use crate::session::Trace;
use crate::storage::Pages;
use crate::ui::commands::Command;
use crate::ui::focus;
use crate::ui::long_list::{LongList, Row};
use crate::ui::message::{Outbox, Scene};
use crate::ui::view::{Selection, ViewMessage};
use crate::ui::widgets;

#[derive(Default)]
pub(in crate::ui) struct BudgetsTab {
    pub(in crate::ui) budgets: Budgets,
    violations: Query<Vec<RunLimit>, Violations>,
    list: LongList,
    /// The last budget has just been added, and wants its limit typed.
    has_new_row: bool,
}

impl BudgetsTab {
    pub(super) fn forget_trace(&mut self) {
        self.violations = Query::default();
    }

    pub(in crate::ui) fn violations(
        &mut self,
        runner: &Runner,
        trace: &Trace<Pages>,
    ) -> FoundViolations {
        let limits = trace.run_limits(&self.budgets);
        if limits.is_empty() {
            self.forget_trace();
            return FoundViolations::default();
        }
        let found = self.violations.get(runner, trace, limits, |limits| Violations::of(limits));
        found.cloned().unwrap_or_default()
    }

    pub(super) fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        self.buttons(ui, scene, out);
        if self.budgets.list.is_empty() {
            ui.weak("A budget is a limit on a task, such as its longest latency. Runs that break one are flagged on the timeline, and “swoscope check” guards the saved file in CI.");
            return;
        }
        let size = ui.available_size();
        ui.horizontal_top(|ui| {
            let width = (size.x - 350.0).max(size.x * 0.62);
            ui.allocate_ui(vec2(width, size.y), |ui| {
                focus::scrolling(ScrollArea::vertical().auto_shrink(false), ui, |ui| {
                    ui.vertical(|ui| self.editor(ui, scene, out))
                });
            });
            ui.separator();
            ui.vertical(|ui| self.violation_list(ui, scene, out));
        });
    }

    fn buttons(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let tasks = scene.trace.tasks();
        let selected = scene.view.selection.and_then(|selection| {
            if let Selection::Run(run) = selection { Some(run.task) } else { None }
        });
        let task = selected
            .into_iter()
            .chain(tasks.by_priority())
            .find(|&id| tasks[id].kind != TaskKind::Thread);
        ui.horizontal(|ui| {
            if let Some(task) = task.filter(|_| ui.button("Add a budget").clicked()) {
                let (task, list) = (tasks.full_name(task), &mut self.budgets.list);
                let is_new = |&rule: &Rule| {
                    list.iter().all(|budget| (&budget.task, budget.rule) != (&task, rule))
                };
                let rule = Rule::ALL
                    .map(|(_, rule)| rule)
                    .into_iter()
                    .find(is_new)
                    .unwrap_or(Rule::Max(Metric::Execution));
                list.push(Budget { task, rule, limit: String::new(), lines: None });
                self.has_new_row = true;
            }
            widgets::bind(ui.button("Load…"), Command::LoadBudgets, out);
            widgets::bind(
                ui.add_enabled(!self.budgets.list.is_empty(), Button::new("Save…")),
                Command::SaveBudgets,
                out,
            );
            let label = ui.label("Accept unobserved");
            let field = TextEdit::singleline(&mut self.budgets.accept_unobserved)
                .hint_text("0%")
                .desired_width(50.0);
            ui.add(field)
                .labelled_by(label.id)
                .on_hover_text("The share of the trace that may lie in gaps, such as 1%");
        });
    }

    fn editor(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let (judgement, tasks) = (scene.trace.judge(&self.budgets), scene.trace.tasks());
        let mut removed = None;
        for (index, (budget, outcome)) in
            self.budgets.list.iter_mut().zip(&judgement.outcomes).enumerate()
        {
            ui.horizontal(|ui| {
                if ui
                    .add(widgets::quiet_button("×").small())
                    .accessible_name("Remove this budget")
                    .clicked()
                {
                    removed = Some(index);
                }
                let picker = ComboBox::from_id_salt(("task", index))
                    .selected_text(escape_controls(&budget.task))
                    .width(120.0)
                    .truncate();
                let picker = picker.show_ui(ui, |ui| {
                    for name in tasks.by_priority().into_iter().map(|id| tasks.full_name(id)) {
                        ui.selectable_value(&mut budget.task, name.clone(), name);
                    }
                });
                picker.response.accessible_name("Budget's task");
                let picker = ComboBox::from_id_salt(("rule", index))
                    .selected_text(budget.rule.key())
                    .width(130.0)
                    .show_ui(ui, |ui| {
                        Rule::ALL.into_iter().for_each(|(key, rule)| {
                            drop(ui.selectable_value(&mut budget.rule, rule, key))
                        });
                    });
                picker.response.accessible_name("Budget's rule");
                let limit =
                    TextEdit::singleline(&mut budget.limit).hint_text("limit").desired_width(64.0);
                let limit = ui.add(limit).accessible_name("Limit");
                if index + 1 == judgement.outcomes.len() && std::mem::take(&mut self.has_new_row) {
                    limit.request_focus();
                }
                match (budget.limit.is_empty(), budget.rule) {
                    (true, Rule::Max(_)) => drop(ui.weak("Type a limit, like 40us.")),
                    _ => verdict(ui, scene, outcome, out),
                }
            });
        }
        removed.map(|index| self.budgets.list.remove(index));
        judgement.holes.iter().for_each(|hole| {
            drop(ui.add(Label::new(RichText::new(escape_controls(hole)).weak()).wrap()))
        });
    }

    fn violation_list(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        ui.horizontal(|ui| {
            ui.weak(counted(scene.violations.count, "violation"));
            scene.show_status(ui, self.violations.status());
        });
        let row = |index: usize| {
            let Violation { run, span, rule, value } = *scene.violations.listed.get(index)?;
            let what =
                format!("{} {}", rule.key().trim_start_matches("max_"), scene.scale.length(value));
            let cells = vec![
                (140.0, what),
                (
                    0.0,
                    format!("{} at {}", scene.task(run.task).name, scene.scale.length(span.start)),
                ),
            ];
            Some(Row {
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

fn verdict(
    ui: &mut Ui,
    scene: Scene<'_>,
    outcome: &Result<Outcome, BudgetError>,
    out: &mut Outbox,
) {
    ui.style_mut().wrap_mode = Some(eframe::egui::TextWrapMode::Truncate);
    let Outcome { verdict, detail, witness } = match outcome {
        Ok(outcome) => outcome,
        Err(problem) => return drop(ui.weak(sentence(&problem.to_string()))),
    };
    match verdict {
        Verdict::Held => widgets::pill(ui, scene.palette.good, "Held"),
        Verdict::Unsure => widgets::pill(ui, scene.palette.warning, "Cannot tell"),
        Verdict::Broken => widgets::pill(ui, scene.palette.fault, "Broken"),
    };
    match witness {
        Some((task, witness)) => {
            let short = detail.rsplit_once(" at ").map_or(&**detail, |(short, _)| short);
            if ui.link(short).on_hover_text(detail).clicked() {
                go_to(*task, *witness, out);
            }
        }
        None => drop(ui.label(detail)),
    }
}
