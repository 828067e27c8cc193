//! The tabs under the timeline.

mod budgets;
mod compare;
mod etm;
mod events;
mod load;
mod log;
mod matrix;
mod plots;
mod profile;
mod runs;
mod statistics;
mod table;
mod triggers;
mod watches;

use eframe::egui::{ComboBox, Ui};

pub(super) use self::budgets::BudgetsTab;
pub(super) use self::compare::CompareTab;
use super::message::{Outbox, Scene};
use super::names::Loaded;
use super::view::{Selection, ViewMessage};
use crate::analysis::{Quantity, Statistics, Witness};
use crate::model::{Metric, RunId, SignalOrigin, Span, TaskId, TaskKind};
use crate::session::Query;
use crate::session::Trace;
use crate::storage::{Direction, Pages};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Tab {
    #[default]
    Statistics,
    Plots,
    Load,
    Preemptions,
    Runs,
    Profile,
    Events,
    Log,
    Watches,
    Budgets,
    Triggers,
    Compare,
    Instructions,
    Coverage,
}
impl Tab {
    /// The tabs that have something to say about a trace, and their titles.
    pub(super) fn offered(scene: Scene<'_>) -> impl Iterator<Item = (Self, &'static str)> {
        let has_etm = etm::apply_to(scene);
        Self::ALL
            .into_iter()
            .filter(move |(tab, _)| has_etm || !matches!(tab, Self::Instructions | Self::Coverage))
    }

    const ALL: [(Self, &str); 14] = [
        (Self::Statistics, "Statistics"),
        (Self::Plots, "Plots"),
        (Self::Load, "CPU load"),
        (Self::Preemptions, "Preemptions"),
        (Self::Runs, "Find runs"),
        (Self::Profile, "Profile"),
        (Self::Events, "Events"),
        (Self::Log, "Log"),
        (Self::Watches, "Watches"),
        (Self::Budgets, "Budgets"),
        (Self::Triggers, "Triggers"),
        (Self::Compare, "Compare"),
        (Self::Instructions, "Instructions"),
        (Self::Coverage, "Coverage"),
    ];
}

/// The task and the quantity that the tabs are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Subject {
    task: Option<TaskId>,
    quantity: Quantity,
}

impl Default for Subject {
    fn default() -> Self {
        Self { task: None, quantity: Quantity::Of(Metric::Execution) }
    }
}

impl Subject {
    fn quantity_picker(&mut self, ui: &mut Ui) {
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            Quantity::all().for_each(|quantity| {
                drop(ui.selectable_value(&mut self.quantity, quantity, quantity.label()))
            });
        });
    }

    /// Shows both pickers, and returns the task: the one picked, or else the busiest.
    fn pickers(&mut self, ui: &mut Ui, scene: Scene<'_>) -> Option<TaskId> {
        let (tasks, statistics) = (scene.trace.tasks(), scene.trace.statistics());
        let load = |&id: &TaskId| statistics.load(id).unwrap_or(0.0);
        let busiest = tasks
            .ids()
            .filter(|&id| tasks[id].kind.is_task())
            .max_by(|a, b| load(a).total_cmp(&load(b)));
        let mut task = *self.task.get_or_insert(busiest?);
        let picker = ComboBox::from_id_salt("task")
            .selected_text(tasks.full_name(task))
            .width(150.0)
            .show_ui(ui, |ui| {
                for id in
                    tasks.by_priority().into_iter().filter(|&id| tasks[id].kind != TaskKind::Thread)
                {
                    ui.selectable_value(&mut task, id, tasks.full_name(id));
                }
            });
        picker.response.accessible_name("Task");
        self.quantity_picker(ui);
        Some(*self.task.insert(task))
    }
}

/// What the tabs hold about one trace.
#[derive(Default)]
struct PerTrace {
    subject: Subject,
    followed: Option<Selection>,
    of_range: Query<Span, Statistics>,
    statistics: statistics::StatisticsTab,
    plots: plots::PlotsTab,
    load: load::LoadTab,
    runs: runs::RunsTab,
    events: events::EventsTab,
    log: log::LogTab,
    profile: profile::ProfileTab,
    watches: watches::WatchesTab,
    etm: etm::EtmTabs,
}

#[derive(Default)]
pub(super) struct Tabs {
    pub(super) current: Tab,
    /// A step to the next tab, which waits for the frame that knows which are offered.
    pub(super) step: Option<Direction>,
    /// The current tab's title.
    pub(super) title: Option<eframe::egui::Id>,
    pub(super) budgets: BudgetsTab,
    pub(super) compare: CompareTab,
    triggers: triggers::TriggersTab,
    trace: PerTrace,
}

impl Tabs {
    #[cfg(feature = "benchmarks")]
    pub(super) fn has_range_figures(&self) -> bool {
        self.trace.of_range.current().is_some()
    }

    /// Forgets the last trace, and turns to the tab that the new one is about, if that is not tasks.
    pub(super) fn begin(&mut self, trace: &Trace<Pages>) {
        self.trace = PerTrace::default();
        self.budgets.forget_trace();
        let has_log = trace
            .timeline()
            .signals
            .iter()
            .any(|(_, signal)| matches!(signal.origin, SignalOrigin::Port(_)));
        let traces_function = trace.link.is_some() && trace.setup.function.is_some();
        if traces_function || (trace.timeline().events == 0 && trace.windows.count() > 0) {
            self.current = Tab::Instructions;
        } else if trace.tasks().ids().next().is_none() && has_log {
            self.current = Tab::Log;
        }
    }

    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        scene: Scene<'_>,
        title: &str,
        names: &Loaded,
        out: &mut Outbox,
    ) {
        let PerTrace {
            subject,
            followed,
            of_range,
            statistics,
            plots,
            load,
            runs,
            events,
            log,
            profile,
            watches,
            etm,
        } = &mut self.trace;
        if std::mem::replace(followed, scene.view.selection) != scene.view.selection
            && let Some(Selection::Run(run)) = scene.view.selection
        {
            subject.task = Some(run.task)
                .filter(|&task| scene.task(task).kind != TaskKind::Thread)
                .or(subject.task);
        }
        let offered: Vec<_> = Tab::offered(scene).map(|(tab, _)| tab).collect();
        let step = self
            .step
            .take()
            .map_or(0, |step| if step == Direction::Back { offered.len() - 1 } else { 1 });
        let place = offered.iter().position(|&tab| tab == self.current).unwrap_or(0);
        self.current = offered[(place + step) % offered.len()];
        let needs_figures =
            matches!(self.current, Tab::Statistics | Tab::Preemptions | Tab::Profile);
        let range = scene.view.range.filter(|_| needs_figures);
        let is_stale = range.is_some_and(|range| {
            of_range
                .get(scene.runner, scene.trace, range, |&range| Statistics::of_range(range))
                .is_none()
        });
        ui.horizontal_wrapped(|ui| {
            (ui.spacing_mut().item_spacing.x, ui.spacing_mut().button_padding.x) = (0.0, 7.0);
            for (tab, label) in Tab::offered(scene) {
                let title = super::widgets::tab(ui, label, self.current == tab);
                if title.clicked() {
                    self.current = tab;
                }
                if self.current == tab {
                    self.title = Some(title.id);
                }
            }
            let is_ranged = scene.view.range.is_some()
                && !matches!(
                    self.current,
                    Tab::Events
                        | Tab::Log
                        | Tab::Watches
                        | Tab::Budgets
                        | Tab::Triggers
                        | Tab::Compare
                        | Tab::Instructions
                        | Tab::Coverage
                );
            if is_ranged {
                super::widgets::pill(ui, scene.palette.accent, "Range")
                    .on_hover_text("Of the measured range only. Esc clears it.");
            }
            if range.is_some() {
                ui.add_space(6.0);
                scene.show_status(ui, of_range.status());
            }
        });
        ui.add_space(4.0);

        // While a range is being dragged, the figures of a moment ago are better than none.
        let figures =
            if range.is_some() { of_range.latest() } else { Some(scene.trace.statistics()) };
        if is_stale {
            ui.multiply_opacity(0.5);
        }
        let has_tasks = scene.trace.tasks().ids().any(|id| scene.task(id).kind.is_task());
        match (self.current, figures) {
            (Tab::Events, _) => events.show(ui, scene, out),
            (Tab::Log, _) => log.show(ui, scene, out),
            (Tab::Watches, _) => watches.show(ui, scene, out),
            (Tab::Profile, Some(figures)) => profile.show(ui, scene, figures, out),
            (Tab::Budgets, _) => self.budgets.show(ui, scene, out),
            (Tab::Triggers, _) => self.triggers.show(ui, scene, &self.budgets.budgets, out),
            (Tab::Compare, _) => self.compare.show(ui, scene, title, out),
            (tab @ (Tab::Instructions | Tab::Coverage), _) => etm.show(ui, tab, scene, names, out),
            _ if !has_tasks => {
                drop(ui.weak("No task has run. The Events tab shows what the trace does hold."))
            }
            (_, None) => {}
            (Tab::Statistics, Some(figures)) => statistics.show(ui, scene, figures, subject, out),
            (Tab::Preemptions, Some(figures)) => matrix::show(ui, scene, figures, out),
            _ if !scene.trace.timeline().is_timed => drop(
                ui.weak("This needs timestamps. Switch them on (TSENA in ITM_TCR) when capturing."),
            ),
            (Tab::Plots, _) => plots.show(ui, scene, subject, out),
            (Tab::Load, _) => load.show(ui, scene, out),
            (Tab::Runs, _) => runs.show(ui, scene, subject, out),
        }
        ui.take_available_space();
    }
}

/// The measured range, or else all of the trace.
fn scope(scene: Scene<'_>) -> Span {
    scene.view.range.unwrap_or(Span::ALL)
}

fn go_to(task: TaskId, witness: Witness, out: &mut Outbox) {
    out.send(ViewMessage::GoTo(Selection::Run(RunId { task, at: witness.at })));
}

/// Why a task has no value of a quantity, and how to get one.
fn why_none(quantity: Quantity) -> (&'static str, &'static str) {
    match quantity {
        Quantity::Of(Metric::Latency | Metric::Response) => {
            ("no ready mark", crate::analysis::HOW_TO_GET_LATENCY)
        }
        Quantity::Lateness => (
            "not periodic",
            "Lateness is inferred from a grid, which needs at least 8 evenly spaced starts.",
        ),
        _ => (
            "not measured",
            "No run of it has the exact timestamps that this takes, or it has too few runs.",
        ),
    }
}
