//! Whether every task will always meet its deadline, if the worst that was measured is the worst.
//! `docs/sign-off.md` has the model.

mod arrivals;
mod observations;
mod response;
mod system;
#[cfg(test)]
mod tests;
mod what_if;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use swoscope_decoder::Cycles;

pub(crate) use self::arrivals::Pattern;
pub(crate) use self::observations::Observations;
use self::response::{Demand, WorstRun, worst_run};
use self::system::{Level, Section};
pub(crate) use self::system::{ModelledTask, Place, System};
pub(crate) use self::what_if::{Key, WhatIf};
use super::budgets::Verdict;
use super::{Confidence, Quality, TraceFacts};
use crate::base::text::{counted, grouped};
use crate::base::units::Scale;
use crate::model::{Figure, TaskId, Wording};

/// With more tasks, the search for each one's margins takes too long.
const MAX_TASKS_WITH_MARGINS: usize = 100;

const ASSUMPTIONS: [&str; 5] = [
    "Measured maxima are not proofs. A path, a burst or a critical section that the trace does not have is in no bound.",
    "Priorities are fixed, and all tasks can become ready at once. Those of one priority can run in any order.",
    "A periodic task keeps its period and its jitter. Any other can come at its shortest interval without end.",
    "A deadline is a max_response budget, or else the period. It counts from when the task became ready.",
    "Entering and leaving a handler takes 24 cycles, or what was measured. A dispatcher's time and two switches of threads count for each run.",
];

/// A part of a bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    pub(crate) label: String,
    pub(crate) cycles: Cycles,
    pub(crate) task: Option<TaskId>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bound {
    pub(crate) response: Cycles,
    /// They add up to the response and the head start.
    pub(crate) terms: Vec<Term>,
    /// For how long the core had been busy when the worst run became ready.
    pub(crate) head_start: Cycles,
}

impl Bound {
    /// Its largest terms, and the sum of the rest.
    pub(crate) fn in_words(&self, scale: Scale) -> String {
        const MAX_NAMED: usize = 6;
        let (named, rest) = self.terms.split_at(self.terms.len().min(MAX_NAMED));
        let mut words: Vec<_> = named
            .iter()
            .map(|term| format!("{} {}", term.label, scale.length(term.cycles)))
            .collect();
        if !rest.is_empty() {
            words.push(format!(
                "{} {}",
                counted(rest.len() as u64, "other"),
                scale.length(rest.iter().map(|term| term.cycles).sum())
            ));
        }
        if self.head_start.0 > 0 {
            words.push(format!("less {} before it was ready", scale.length(self.head_start)));
        }
        words.join(", ")
    }
}

/// How far one task's figures can go, while those of the others stay, and it and all beneath it meet their deadlines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Margins {
    pub(crate) longest_execution: Option<Cycles>,
    pub(crate) shortest_period: Option<Cycles>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prospect {
    pub(crate) task: ModelledTask,
    pub(crate) blocking: Cycles,
    /// `None` if it is unbounded, or lacks a figure of its own.
    pub(crate) bound: Option<Bound>,
    pub(crate) verdict: Verdict,
    /// For one that is unbounded, who asks the most of the core.
    pub(crate) overload: Option<String>,
    /// Why it cannot be told.
    pub(crate) doubt: Option<String>,
    pub(crate) margins: Margins,
}

impl Prospect {
    pub(crate) fn response_in_words(&self, wording: Wording, scale: Scale) -> String {
        match &self.bound {
            Some(bound) => {
                Figure::seen(bound.response, self.doubt.is_some()).length(wording, scale)
            }
            None if self.verdict == Verdict::Broken => "unbounded".into(),
            None => Figure::<Cycles>::Unknown.length(wording, scale),
        }
    }

    /// It is less than nothing for one that can miss its deadline.
    pub(crate) fn slack(&self) -> Option<i64> {
        let response = self.bound.as_ref().filter(|_| self.verdict != Verdict::Unsure)?.response;
        self.task.deadline()?.0.checked_signed_diff(response.0)
    }

    pub(crate) fn slack_in_words(&self, scale: Scale) -> Option<String> {
        let slack = self.slack()?;
        Some(format!(
            "{}{}",
            if slack < 0 { "−" } else { "" },
            scale.length(Cycles(slack.unsigned_abs()))
        ))
    }

    pub(crate) fn verdict_in_words(&self) -> &'static str {
        match self.verdict {
            Verdict::Held => "meets",
            Verdict::Unsure => "cannot tell",
            Verdict::Broken => "can miss",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Schedule {
    pub(crate) prospects: Vec<Prospect>,
    /// What all tasks ask of a core at their worst.
    pub(crate) utilisation: f64,
    pub(crate) assumptions: Vec<String>,
}

impl Schedule {
    pub(crate) fn of(system: &System, facts: TraceFacts<'_>) -> Self {
        let quality = Quality::of(facts);
        let is_weak = quality.confidence == Confidence::Low || facts.counts.may_hide_damage();
        let mut schedule = system.solve();
        for prospect in schedule.prospects.iter_mut().filter(|_| is_weak) {
            prospect.verdict = Verdict::Unsure;
            prospect.doubt.get_or_insert("the trace is too poor to rely on".into());
            prospect.margins = Margins::default();
        }
        if !system.sections.is_empty() {
            schedule.assumptions.push("A run is blocked by one lock or critical section, and once for each mutex with inheritance, each for as long as was seen.".into());
        }
        if facts.statistics.untraced().handlers.0 > 0.0 {
            schedule.assumptions.push("Interrupts were not always traced, and then count only as a part of what they preempted.".into());
        }
        if facts.statistics.gap_count() > 0 {
            let gaps = counted(facts.statistics.gap_count(), "gap");
            schedule.assumptions.push(format!("Nothing worse happened in the trace's {gaps}."));
        }
        schedule
    }

    pub(crate) fn verdict(&self) -> Verdict {
        self.prospects.iter().map(|prospect| prospect.verdict).max().unwrap_or(Verdict::Unsure)
    }

    /// Each once.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let doubts: BTreeSet<_> =
            self.prospects.iter().filter_map(|prospect| prospect.doubt.as_ref()).collect();
        doubts.into_iter().map(|doubt| format!("{doubt}.")).collect()
    }

    pub(crate) fn summary(&self) -> String {
        if self.prospects.is_empty() {
            return "Cannot tell: the trace has no tasks.".into();
        }
        let count = |verdict| {
            grouped(self.prospects.iter().filter(|it| it.verdict == verdict).count() as u64)
        };
        let [misses, unsure, meets] = [Verdict::Broken, Verdict::Unsure, Verdict::Held].map(count);
        let load = self.utilisation * 100.0;
        let at_least = if self.prospects.iter().any(|it| it.task.execution.is_none()) {
            "at least "
        } else {
            ""
        };
        format!(
            "Deadlines: {meets} met, {misses} can be missed, {unsure} undecided. At their worst the tasks ask for {at_least}{load:.1}% of the core."
        )
    }
}

impl System {
    fn places(&self) -> impl Iterator<Item = Place> + use<> {
        (0..self.tasks.len()).map(Place)
    }

    fn demand(&self, place: Place) -> Option<Demand> {
        let task = &self.tasks[place.0];
        // One with no execution at all has been left out.
        let cost = task
            .execution
            .map(|execution| if execution.0 > 0 { execution + task.overhead } else { execution })?;
        Some(Demand { cost, period: task.period(), jitter: task.jitter() })
    }

    /// Those that can be at least as urgent.
    fn rivals(&self, place: Place, level: Level) -> impl Iterator<Item = Place> {
        let core = self.tasks[place.0].core;
        self.places().filter(move |&other| {
            other != place
                && self.tasks[other.0].core == core
                && self.tasks[other.0].highest_level() >= level
        })
    }

    /// Those of them that are known to be. A handler of any priority is above every thread.
    fn interferers(&self, place: Place, level: Level) -> impl Iterator<Item = (Place, Demand)> {
        let is_placed = move |other: &Place| {
            let task = &self.tasks[other.0];
            task.level().is_some()
                || (task.thread_order.is_none() && matches!(level, Level::Thread(_)))
        };
        self.rivals(place, level)
            .filter(is_placed)
            .filter_map(|other| Some((other, self.demand(other)?)))
    }

    /// The sections that together hold a task up the longest.
    fn blockers(&self, place: Place, level: Level) -> Vec<&Section> {
        let level_of = |place: &Place| self.tasks[place.0].level();
        let blocks = |section: &&Section| {
            let ceiling = section.users.iter().filter_map(level_of).chain(section.ceiling).max();
            section.core == self.tasks[place.0].core
                && section
                    .holder
                    .is_none_or(|holder| level_of(&holder).is_some_and(|holder| holder < level))
                && ceiling >= Some(level)
                && section.length.0 > 0
        };
        let (mutexes, locks): (Vec<_>, Vec<_>) =
            self.sections.iter().filter(blocks).partition(|section| section.inherits);
        // With inheritance a run is blocked once for each holder at most, and once for each mutex.
        let longest_by = |key: fn(&Section) -> &String| {
            let mut longest: BTreeMap<&String, &Section> = BTreeMap::new();
            for &section in &mutexes {
                let known = longest.entry(key(section)).or_insert(section);
                *known = std::cmp::max_by_key(*known, section, |section| section.length);
            }
            longest.into_values().collect::<Vec<_>>()
        };
        let choices =
            [longest_by(|section| &section.holder_name), longest_by(|section| &section.resource)];
        let mut blockers =
            choices.into_iter().min_by_key(|sections| total(sections)).unwrap_or_default();
        blockers.extend(locks.into_iter().max_by_key(|section| section.length));
        blockers
    }

    fn worst_run(&self, place: Place, level: Level, limit: Cycles) -> Option<WorstRun> {
        let others: Vec<_> = self.interferers(place, level).map(|(_, demand)| demand).collect();
        worst_run(self.demand(place)?, total(&self.blockers(place, level)), &others, limit)
    }

    fn bound(&self, place: Place, level: Level) -> Option<Bound> {
        let (run, task) = (self.worst_run(place, level, Cycles::MAX)?, &self.tasks[place.0]);
        let (own, execution) = (self.demand(place)?, task.execution?);
        let own_term = |label: String, cycles| Term { label, cycles, task: task.id };
        let mut terms = vec![
            own_term("Own execution".into(), execution),
            Term { label: "Entry and exit".into(), cycles: own.cost - execution, task: None },
            own_term(
                format!("Its own earlier runs ×{}", run.earlier_runs),
                own.cost_of(run.earlier_runs),
            ),
        ];
        terms.extend(self.blockers(place, level).into_iter().map(|section| Term {
            label: format!("Blocked by {} ({})", section.holder_name, section.resource),
            cycles: section.length,
            task: section.holder.and_then(|holder| self.tasks[holder.0].id),
        }));
        terms.extend(self.interferers(place, level).map(|(other, demand)| {
            let (other, count) = (&self.tasks[other.0], demand.releases_in(run.end));
            Term {
                label: format!("{} ×{}", other.name, grouped(count)),
                cycles: demand.cost_of(count),
                task: other.id,
            }
        }));
        terms.retain(|term| term.cycles.0 > 0);
        terms.sort_by_key(|term| Reverse(term.cycles));
        Some(Bound { response: run.response(), terms, head_start: run.release })
    }

    fn overload(&self, place: Place, level: Level) -> String {
        const MAX_NAMED: usize = 4;
        let all = self.interferers(place, level).chain(self.demand(place).map(|own| (place, own)));
        let mut shares: Vec<_> = all
            .map(|(place, demand)| (&self.tasks[place.0].name, demand.share() * 100.0))
            .collect();
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        let named: Vec<_> = shares
            .iter()
            .take(MAX_NAMED)
            .map(|(name, share)| format!("{name} {share:.1}%"))
            .collect();
        format!(
            "{:.1}% of the core: {}",
            shares.iter().map(|(_, share)| share).sum::<f64>(),
            named.join(", ")
        )
    }

    /// What `place` lacks, in words.
    fn lack(&self, place: Place) -> Option<String> {
        let task = &self.tasks[place.0];
        match (task.execution, task.priority) {
            (None, _) => Some(format!(
                "{} has no measured run. Give it an execution and a period as a what-if, or 0 to leave it out",
                task.name
            )),
            (Some(execution), None) if execution.0 > 0 => {
                Some(format!("{} has no priority. Give it one as a what-if", task.name))
            }
            _ => None,
        }
    }

    fn prospect(&self, place: Place) -> Prospect {
        let task = self.tasks[place.0].clone();
        let blank = Prospect {
            task,
            blocking: Cycles::ZERO,
            bound: None,
            overload: None,
            verdict: Verdict::Unsure,
            doubt: self.lack(place),
            margins: Margins::default(),
        };
        let Some(level) = blank.task.level().filter(|_| blank.doubt.is_none()) else {
            return blank;
        };
        let bound = self.bound(place, level);
        let response = bound.as_ref().map(|bound| bound.response);
        let known: Vec<_> = self.interferers(place, level).map(|(other, _)| other).collect();
        let lacking = self
            .rivals(place, level)
            .filter(|other| !known.contains(other))
            .find_map(|other| self.lack(other));
        let is_outdone = !self.is_edited
            && blank.task.seen.zip(response).is_some_and(|((_, seen), bound)| seen.value > bound);
        let unexplained = blank.task.lapse.as_deref().or(is_outdone.then_some("take longer"));
        let doubt = lacking.or(unexplained.map(|what| {
            format!("{} was seen to {what}, for a reason that the model lacks", blank.task.name)
        }));
        let verdict = match response {
            Some(response) if response <= blank.task.deadline().unwrap_or(Cycles::MAX) => {
                if doubt.is_some() { Verdict::Unsure } else { Verdict::Held }
            }
            _ => Verdict::Broken,
        };
        let overload = bound.is_none().then(|| self.overload(place, level));
        Prospect {
            overload,
            blocking: total(&self.blockers(place, level)),
            bound,
            verdict,
            doubt,
            ..blank
        }
    }

    /// Of the tasks that `place` bears on, and that have the figures for it.
    fn all_meet_beneath(&self, place: Place) -> bool {
        let top = self.tasks[place.0].highest_level();
        self.places().all(|other| {
            let task = &self.tasks[other.0];
            let level = task.level().filter(|&level| {
                level <= top
                    && task.core == self.tasks[place.0].core
                    && task.execution > Some(Cycles::ZERO)
            });
            level.is_none_or(|level| {
                self.worst_run(other, level, task.deadline().unwrap_or(Cycles::MAX)).is_some()
            })
        })
    }

    fn margins(&self, place: Place) -> Margins {
        let task = &self.tasks[place.0];
        let longest_deadline =
            self.tasks.iter().filter_map(ModelledTask::deadline).max().unwrap_or_default();
        let mut trial = self.clone();
        let too_long = first_where(Cycles(1), longest_deadline + Cycles(1), |execution| {
            trial.tasks[place.0].execution = Some(execution);
            !trial.all_meet_beneath(place)
        });
        trial.tasks[place.0].execution = task.execution;
        let shortest_period =
            first_where(Cycles(1), longest_deadline + longest_deadline, |period| {
                trial.tasks[place.0].pattern = task.pattern.with_period(period);
                trial.all_meet_beneath(place)
            });
        Margins {
            longest_execution: too_long
                .map(|cycles| cycles - Cycles(1))
                .filter(|cycles| cycles.0 > 0),
            shortest_period,
        }
    }

    fn solve(&self) -> Schedule {
        let with_margins = |place: Place| {
            let prospect = self.prospect(place);
            let has_margins =
                prospect.doubt.is_none() && self.tasks.len() <= MAX_TASKS_WITH_MARGINS;
            if has_margins {
                Prospect { margins: self.margins(place), ..prospect }
            } else {
                prospect
            }
        };
        let is_left_in = |place: &Place| self.tasks[place.0].execution != Some(Cycles::ZERO);
        let prospects = self.places().filter(is_left_in).map(with_margins).collect();
        let mut shares = BTreeMap::new();
        for place in self.places() {
            *shares.entry(self.tasks[place.0].core).or_insert(0.0) +=
                self.demand(place).map_or(0.0, |it| it.share());
        }
        let utilisation = shares.into_values().fold(0.0, f64::max);
        Schedule { prospects, utilisation, assumptions: ASSUMPTIONS.map(String::from).into() }
    }
}

fn total(sections: &[&Section]) -> Cycles {
    sections.iter().map(|section| section.length).sum()
}

/// The least from `low` to `high` for which it holds, given that it then holds for all above.
fn first_where(
    mut low: Cycles,
    mut high: Cycles,
    mut holds: impl FnMut(Cycles) -> bool,
) -> Option<Cycles> {
    if high < low || !holds(high) {
        return None;
    }
    while low < high {
        let middle = Cycles(low.0.midpoint(high.0));
        if holds(middle) { high = middle } else { low = middle + Cycles(1) }
    }
    Some(high)
}
