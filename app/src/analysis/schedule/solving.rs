//! Works out each task's bound and its margins from a [`System`].

use std::cmp::Reverse;
use std::collections::BTreeMap;

use swoscope_decoder::Cycles;

use super::response::{Demand, WorstRun, worst_run};
use super::system::{Level, Section};
use super::{ASSUMPTIONS, Bound, Margins, ModelledTask, Place, Prospect, Schedule, System, Term};
use crate::analysis::budgets::Verdict;
use crate::base::text::grouped;

/// With more tasks, the search for each one's margins takes too long.
const MAX_TASKS_WITH_MARGINS: usize = 100;

impl System {
    pub(super) fn places(&self) -> impl Iterator<Item = Place> + use<> {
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

    pub(super) fn prospect(&self, place: Place) -> Prospect {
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
        let (Some(level), None) = (blank.task.level(), &blank.doubt) else {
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

    pub(super) fn solve(&self) -> Schedule {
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
