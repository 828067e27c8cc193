//! Setting triggers and what the recording keeps, and the list of what has fired.

use std::error::Error;

use eframe::egui::{Button, Key, Label, RichText, ScrollArea, TextEdit, Ui};
use swoscope_capture::Rolling;

use super::shared::{Shared, Tab};
use crate::analysis::budgets::Budgets;
use crate::analysis::triggers::Condition;
use crate::base::text::{counted, escape_controls, grouped, sentence};
use crate::base::units::{optional, parse_rolling, parse_wall_time};
use crate::session::{KeepPolicy, USUAL_AFTER, watch_spec};
use crate::ui::scene::{Outbox, Scene, Selection, SourceMessage, ViewMessage};
use crate::ui::widgets::{ListRow, LongList, focus};

/// The form. Nothing in it takes effect before it is applied.
#[derive(Default)]
pub(super) struct TriggersTab {
    on_fault: bool,
    on_budgets: bool,
    value: String,
    log: String,
    stops: bool,
    before: String,
    after: String,
    rolling: String,
    list: LongList,
}

/// What applying the form would set.
struct TriggerPlan {
    triggers: Vec<String>,
    policy: KeepPolicy,
}

#[derive(Debug, thiserror::Error)]
enum FormError {
    #[error("add a budget on a time in the Budgets tab first")]
    NoBudget,
    #[error("choose a trigger to stop at")]
    NothingToStopAt,
    #[error("{label}: {error}")]
    Field { label: &'static str, error: Box<dyn Error> },
}

/// `None` for an empty field.
fn read<T, E: Error + 'static>(
    label: &'static str,
    text: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, FormError> {
    optional(text, parse).map_err(|error| FormError::Field { label, error: Box::new(error) })
}

/// Returns whether Enter was pressed in it.
fn field(ui: &mut Ui, label: &str, text: &mut String, hint: &str, width: f32) -> bool {
    let label = ui.label(label);
    let field = ui
        .add(TextEdit::singleline(text).hint_text(hint).desired_width(width))
        .labelled_by(label.id);
    field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter))
}

impl Tab for TriggersTab {
    fn title(&self) -> &'static str {
        "Triggers"
    }

    fn outlives_trace(&self) -> bool {
        true
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        ui.columns_const(|[left, right]| {
            focus::scrolling(ScrollArea::vertical().auto_shrink(false), left, |ui| {
                ui.vertical(|ui| self.form(ui, scene, out))
            });
            right.vertical(|ui| self.hits(ui, scene, out));
        });
    }
}

impl TriggersTab {
    fn plan(&self, budgets: &Budgets, is_capturing: bool) -> Result<TriggerPlan, FormError> {
        let mut conditions = Vec::new();
        if self.on_budgets {
            conditions.extend(Condition::of_budgets(budgets));
            if conditions.is_empty() {
                return Err(FormError::NoBudget);
            }
        }
        if self.on_fault {
            conditions.push(Condition::Fault);
        }
        conditions.extend(read("Value", &self.value, |text| {
            format!("value:{text}").parse::<Condition>()
        })?);
        conditions.extend(read("Log text", &self.log, |text| {
            format!("log:{text}").parse::<Condition>()
        })?);
        let mut policy = KeepPolicy::default();
        if is_capturing {
            policy.rolling =
                read("Keep only the latest", &self.rolling, parse_rolling)?.unwrap_or_default();
        }
        if is_capturing && self.stops {
            if conditions.is_empty() {
                return Err(FormError::NothingToStopAt);
            }
            policy.rolling.time =
                read("Before", &self.before, parse_wall_time)?.or(policy.rolling.time);
            policy.stop_after = read("After", &self.after, parse_wall_time)?.or(Some(USUAL_AFTER));
        }
        Ok(TriggerPlan { triggers: conditions.iter().map(Condition::to_string).collect(), policy })
    }

    /// Returns whether Enter was pressed in one of them.
    fn fields(&mut self, ui: &mut Ui, scene: Scene<'_>) -> bool {
        let mut is_entered = false;
        ui.horizontal_wrapped(|ui| {
            ui.checkbox(&mut self.on_fault, "A fault");
            ui.checkbox(&mut self.on_budgets, "A broken budget");
        });
        ui.horizontal_wrapped(|ui| {
            is_entered |= field(ui, "Value", &mut self.value, "e.g. SPEED > 2900", 130.0);
            is_entered |= field(ui, "Log text", &mut self.log, "e.g. panic", 100.0);
        });
        if scene.is_capturing() {
            ui.horizontal_wrapped(|ui| {
                ui.checkbox(&mut self.stops, "Stop, and keep");
                ui.add_enabled_ui(self.stops, |ui| {
                    is_entered |= field(ui, "Before", &mut self.before, "all", 56.0);
                    is_entered |= field(ui, "After", &mut self.after, "1s", 56.0);
                });
            });
            ui.horizontal(|ui| {
                is_entered |=
                    field(ui, "Keep only the latest", &mut self.rolling, "e.g. 2GB or 10min", 130.0)
            });
        }
        is_entered
    }

    fn form(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let is_entered = self.fields(ui, scene);
        let plan = self.plan(scene.budgets, scene.is_capturing());
        ui.horizontal_wrapped(|ui| apply_button(ui, scene, plan, is_entered, out));
        let active = &scene.trace.setup.triggers;
        if !active.is_empty() {
            ui.add(
                Label::new(
                    RichText::new(escape_controls(&format!("Set: {}", active.join(", ")))).weak(),
                )
                .wrap(),
            );
        }
        for problem in scene.trace.triggers().problems() {
            ui.add(
                Label::new(RichText::new(sentence(&problem)).color(scene.palette.warning)).wrap(),
            );
        }
    }

    fn hits(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        let triggers = scene.trace.triggers();
        let tasks = scene.trace.tasks();
        ui.weak(match triggers.count {
            0 if triggers.is_armed() => "No trigger has fired.".into(),
            0 => "A trigger sets a marker where something happens, or stops a capture there. \
                  Choose what to wait for, and apply it."
                .into(),
            count if count > triggers.hits.len() as u64 => format!(
                "The first {} of {}",
                grouped(triggers.hits.len() as u64),
                counted(count, "trigger")
            ),
            count => counted(count, "trigger"),
        });
        let row = |index: usize| {
            let hit = triggers.hits.get(index)?;
            let cells = vec![
                (52.0, format!("T{}", index + 1)),
                (90.0, scene.scale.length(hit.at)),
                (0.0, hit.text(tasks, scene.scale)),
            ];
            let is_selected = scene.view.selected_span().is_some_and(|span| span.contains(hit.at));
            Some(ListRow { cells, color: Some(scene.palette.fault), is_selected })
        };
        if let Some(hit) =
            self.list.show(ui, triggers.hits.len(), row).map(|index| &triggers.hits[index])
        {
            out.send(
                hit.run(tasks).map_or(ViewMessage::Center(hit.at), |run| {
                    ViewMessage::GoTo(Selection::Run(run))
                }),
            );
        }
    }
}

/// Enter counts as a click, unless that would delete a part of the recording.
fn apply_button(
    ui: &mut Ui,
    scene: Scene<'_>,
    plan: Result<TriggerPlan, FormError>,
    is_entered: bool,
    out: &mut Outbox,
) {
    let active = &scene.trace.setup.triggers;
    let is_new = |plan: &&TriggerPlan| {
        plan.triggers != *active
            || (scene.is_capturing() && plan.policy != scene.trace.trigger_stop.policy)
    };
    let change = plan.as_ref().ok().filter(is_new);
    let deletes = change.is_some_and(|plan| plan.policy.rolling != Rolling::default());
    let removes = change.is_some_and(|plan| plan.triggers.is_empty() && !active.is_empty());
    let button = Button::new(if removes { "Remove the triggers" } else { "Apply" });
    let is_clicked = ui.add_enabled(change.is_some(), button).clicked();
    if let Some(plan) = change
        && (is_clicked || (is_entered && !deletes))
    {
        send(scene, plan, out);
    }
    if let Err(error) = &plan {
        ui.colored_label(scene.palette.warning, sentence(&error.to_string()));
    } else if deletes {
        ui.colored_label(scene.palette.warning, "Older parts of this recording will be deleted.");
    }
}

/// Asks for the triggers, and first for the watches that they take.
fn send(scene: Scene<'_>, plan: &TriggerPlan, out: &mut Outbox) {
    let setup = &scene.trace.setup;
    let mut instruments = setup.instruments.clone();
    let conditions: Vec<_> = plan.triggers.iter().filter_map(|text| text.parse().ok()).collect();
    watch_spec::add_for(&conditions, &setup.names, &mut instruments.watches);
    if scene.has_probe() && instruments != setup.instruments {
        out.send(SourceMessage::SetInstruments(instruments));
    }
    out.send(SourceMessage::SetTriggers(plan.triggers.clone(), plan.policy));
}
