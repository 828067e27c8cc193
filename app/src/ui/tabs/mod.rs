//! The tabs under the timeline. Each is one file with a [`Tab`], and one line of [`TABS`].
//!
//! They read the scene and send messages. They know nothing of each other, or of the app.

mod budgets;
mod compare;
mod coverage;
mod events;
mod instructions;
mod load;
mod log;
mod plots;
mod preemptions;
mod profile;
mod runs;
mod shared;
mod statistics;
mod triggers;
mod watches;

use eframe::egui::{Id, Ui};

use self::shared::{EtmHeading, Needs, RangeUse, Shared, Subject, Tab};
use crate::session::Trace;
use crate::storage::{Direction, Pages};
use crate::ui::scene::{Outbox, Scene};
use crate::ui::widgets;

/// In the order of their titles.
const TABS: &[fn() -> Box<dyn Tab>] = &[
    new::<statistics::StatisticsTab>,
    new::<plots::PlotsTab>,
    new::<load::LoadTab>,
    new::<preemptions::PreemptionsTab>,
    new::<runs::RunsTab>,
    new::<profile::ProfileTab>,
    new::<events::EventsTab>,
    new::<log::LogTab>,
    new::<watches::WatchesTab>,
    new::<budgets::BudgetsTab>,
    new::<triggers::TriggersTab>,
    new::<compare::CompareTab>,
    new::<instructions::InstructionsTab>,
    new::<coverage::CoverageTab>,
];

fn new<T: Tab + Default + 'static>() -> Box<dyn Tab> {
    Box::<T>::default()
}

/// The row of titles, and the current tab under it.
pub(crate) struct Tabs {
    tabs: Vec<Box<dyn Tab>>,
    current: usize,
    /// A step to the next tab, which waits for the frame that knows which are offered.
    step: Option<Direction>,
    /// The widget that is the current tab's title.
    title_id: Option<Id>,
    subject: Subject,
    etm: EtmHeading,
}

impl Default for Tabs {
    fn default() -> Self {
        Self {
            tabs: TABS.iter().map(|new| new()).collect(),
            current: 0,
            step: None,
            title_id: None,
            subject: Subject::default(),
            etm: EtmHeading::default(),
        }
    }
}

impl Tabs {
    /// The titles of the tabs that a file can be loaded into.
    pub(crate) const BUDGETS: &str = budgets::TITLE;
    pub(crate) const COMPARE: &str = compare::TITLE;

    #[cfg(test)]
    pub(crate) fn current_title(&self) -> &'static str {
        self.tabs[self.current].title()
    }

    pub(crate) fn title_id(&self) -> Option<Id> {
        self.title_id
    }

    pub(crate) fn offered_titles(&self, scene: Scene<'_>) -> Vec<&'static str> {
        self.tabs.iter().filter(|tab| tab.is_offered(scene)).map(|tab| tab.title()).collect()
    }

    pub(crate) fn turn_to(&mut self, title: &str) {
        if let Some(index) = self.tabs.iter().position(|tab| tab.title() == title) {
            self.current = index;
        }
    }

    pub(crate) fn step(&mut self, direction: Direction) {
        self.step = Some(direction);
    }

    /// Forgets the last trace, and turns to the tab that the new one is about, if there is one.
    pub(crate) fn begin(&mut self, trace: &Trace<Pages>) {
        self.subject = Subject::default();
        self.etm = EtmHeading::default();

        for (tab, new) in self.tabs.iter_mut().zip(TABS) {
            if !tab.outlives_trace() {
                *tab = new();
            }
        }
        // The later a tab comes, the more special it is.
        if let Some(index) = self.tabs.iter().rposition(|tab| tab.is_first_for(trace)) {
            self.current = index;
        }
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, out: &mut Outbox) {
        self.subject.follow_selection(scene);
        let offered: Vec<_> =
            (0..self.tabs.len()).filter(|&index| self.tabs[index].is_offered(scene)).collect();
        self.settle_on_one_of(&offered);
        let range = match self.tabs[self.current].range_use() {
            RangeUse::Statistics => scene.range_figures,
            RangeUse::Scope | RangeUse::Ignored => None,
        };
        ui.horizontal_wrapped(|ui| {
            self.titles(ui, scene, &offered);
            if let Some(range) = range {
                ui.add_space(6.0);
                scene.show_status(ui, range.status);
            }
        });
        ui.add_space(4.0);

        let statistics = range.map_or(Some(scene.trace.statistics()), |range| range.latest);
        if range.is_some_and(|range| range.is_stale) {
            ui.multiply_opacity(0.5);
        }
        let tab = &mut self.tabs[self.current];
        if let Some(advice) = what_is_missing(tab.needs(), scene) {
            ui.weak(advice);
        } else if let Some(statistics) = statistics {
            let shared = Shared { statistics, subject: &mut self.subject, etm: &mut self.etm };
            tab.show(ui, scene, shared, out);
        }
        ui.take_available_space();
    }

    /// Takes the step that is waiting. A tab that is no longer offered gives way to the first.
    fn settle_on_one_of(&mut self, offered: &[usize]) {
        let step = match self.step.take() {
            Some(Direction::Back) => offered.len() - 1,
            Some(Direction::Forward) => 1,
            None => 0,
        };
        let place = offered.iter().position(|&index| index == self.current).unwrap_or(0);
        self.current = offered[(place + step) % offered.len()];
    }

    fn titles(&mut self, ui: &mut Ui, scene: Scene<'_>, offered: &[usize]) {
        ui.spacing_mut().item_spacing.x = 0.0;
        ui.spacing_mut().button_padding.x = 7.0;
        for &index in offered {
            let title = widgets::tab_title(ui, self.tabs[index].title(), self.current == index);
            if title.clicked() {
                self.current = index;
            }
            if self.current == index {
                self.title_id = Some(title.id);
            }
        }
        if scene.view.range.is_some() && self.tabs[self.current].range_use() != RangeUse::Ignored {
            widgets::pill(ui, scene.palette.accent, "Range")
                .on_hover_text("Of the measured range only. Esc clears it.");
        }
    }
}

fn what_is_missing(needs: Needs, scene: Scene<'_>) -> Option<&'static str> {
    if needs == Needs::Nothing {
        None
    } else if !scene.trace.tasks().ids().any(|id| scene.task(id).kind.is_task()) {
        Some("No task has run. The Events tab shows what the trace does hold.")
    } else if needs == Needs::TimedTasks && !scene.trace.timeline().is_timed {
        Some("This needs timestamps. Switch them on (TSENA in ITM_TCR) when capturing.")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_title_names_one_tab() {
        let titles: BTreeSet<_> = TABS.iter().map(|new| new().title()).collect();
        assert_eq!(titles.len(), TABS.len());
    }
}
