//! Watches a trace go by for faults, broken budgets, values and log text.

mod condition;
#[cfg(test)]
mod tests;

use swoscope_capture::Setup;
use swoscope_decoder::firmware::{ValueKind, Variable};
use swoscope_decoder::{Action, Cycles, Event, EventKind, Exception, Hz};

pub(crate) use self::condition::Condition;
use super::budgets::{Rule, RunLimit};
use crate::text::harmless;
use crate::timeline::{
    Gap, Line, Metric, Nesting, Origin, Past, Run, RunId, Sample, SignalId, Sink, TaskId, Tasks,
};
use crate::units::Scale;

/// Further ones are only counted.
const MOST_HITS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
enum What {
    Fault(Exception),
    Budget(TaskId, Rule, Cycles),
    /// The budget is broken already, and how badly is known only once the run ends or comes.
    Unfinished(TaskId, Rule),
    Text(String),
}

/// A moment at which a condition was met.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hit {
    pub(crate) at: Cycles,
    task: Option<TaskId>,
    what: What,
}

impl Hit {
    /// The run in which it happened.
    pub(crate) fn run(&self, tasks: &Tasks) -> Option<RunId> {
        let task =
            if let What::Fault(number) = self.what { tasks.handler(number) } else { self.task };
        task.filter(|&task| tasks[task].kind != crate::timeline::TaskKind::Thread)
            .map(|task| RunId { task, at: self.at })
    }

    pub(crate) fn text(&self, tasks: &Tasks, scale: Scale) -> String {
        match &self.what {
            What::Fault(number) => format!("{number} was entered"),
            What::Budget(task, rule, value) => {
                format!(
                    "{} broke {} with {}",
                    tasks.full_name(*task),
                    rule.key(),
                    scale.length(*value)
                )
            }
            What::Unfinished(task, rule) => {
                format!("{} broke {}, with no end in sight", tasks.full_name(*task), rule.key())
            }
            What::Text(text) => text.clone(),
        }
    }
}

/// A condition, and what it refers to in this trace.
#[derive(Clone, Debug)]
struct Armed {
    condition: Condition,
    limit: Option<RunLimit>,
    signal: Option<(SignalId, ValueKind)>,
    /// Why it cannot be met, as things stand.
    problem: Option<String>,
    past: Option<Past>,
    /// A hit has been given for the run that has yet to end, or for the value that still holds.
    is_met: bool,
    /// Whether any run of its task has had a ready mark.
    has_ready: bool,
}

impl Armed {
    fn problem(&self) -> Option<String> {
        let needs_ready = matches!(
            self.limit.map(|limit| limit.rule),
            Some(Rule::Max(Metric::Latency | Metric::Response))
        );
        let lacks_it = needs_ready && self.past.is_some() && !self.has_ready;
        self.problem.clone().or(lacks_it.then(|| super::NO_READY_MARK.into()))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Triggers {
    armed: Vec<Armed>,
    unreadable: Vec<String>,
    /// The variables that were watched, and are no longer.
    dropped: Vec<Variable>,
    clock: Option<Hz>,
    /// In order of time.
    pub(crate) hits: Vec<Hit>,
    pub(crate) count: u64,
    /// The tasks and signals that the conditions have been matched against. The runs and samples
    /// of newer ones wait for the end of their batch, when their names are known.
    known: Option<(usize, usize)>,
    new_runs: Vec<(TaskId, Run)>,
    new_samples: Vec<(SignalId, Sample)>,
    last_gap_end: Cycles,
}

impl Triggers {
    pub(crate) fn is_armed(&self) -> bool {
        !self.armed.is_empty()
    }

    /// Why some conditions cannot be met, as far as the trace has gone.
    pub(crate) fn problems(&self) -> impl Iterator<Item = String> {
        let stuck = self
            .armed
            .iter()
            .filter_map(|armed| Some((armed.condition.to_string(), armed.problem()?)));
        let unreadable = self
            .unreadable
            .iter()
            .map(|text| (text.clone(), "this version does not know it".into()));
        stuck.chain(unreadable).map(|(condition, problem)| {
            harmless(&format!("the trigger {condition} cannot fire: {problem}"))
        })
    }

    fn hit(&mut self, hit: Hit) {
        self.count += 1;
        if self.hits.len() < MOST_HITS {
            self.hits.insert(self.hits.partition_point(|earlier| earlier.at <= hit.at), hit);
        }
    }

    fn each_armed(&mut self, mut check: impl FnMut(&mut Armed) -> Option<Hit>) {
        for index in 0..self.armed.len() {
            check(&mut self.armed[index]).into_iter().for_each(|hit| self.hit(hit));
        }
    }

    fn resolve(&mut self, nesting: &Nesting) {
        for armed in &mut self.armed {
            armed.problem = match &armed.condition {
                Condition::Budget(budget) => {
                    let limit = RunLimit::of(budget, &nesting.tasks, self.clock);
                    armed.limit = limit.clone().ok().flatten();
                    limit.err()
                }
                Condition::Value(test) => {
                    let plain = |name: &str| name.to_lowercase().replace(' ', "");
                    let signals =
                        || nesting.signals.iter().filter(|(_, signal)| signal.origin != Origin::Pc);
                    let found =
                        signals().filter(|(_, signal)| plain(&signal.name()) == plain(&test.name));
                    armed.signal = found.last().map(|(id, signal)| (id, signal.kind()));
                    let is_dropped = |id| {
                        nesting.signals[id]
                            .variable
                            .as_ref()
                            .is_some_and(|variable| self.dropped.contains(variable))
                    };
                    match &armed.signal {
                        Some((id, _)) if is_dropped(*id) => {
                            Some(format!("{:?} is no longer watched", test.name))
                        }
                        Some((_, kind)) => test.check(kind).err(),
                        None => {
                            let names: Vec<_> =
                                signals().map(|(_, signal)| signal.name()).collect();
                            let known =
                                if names.is_empty() { "none".into() } else { names.join(", ") };
                            Some(format!(
                                "{:?} is not watched. The trace's values are: {known}",
                                test.name
                            ))
                        }
                    }
                }
                Condition::Fault | Condition::Log(_) => None,
            };
        }
    }

    /// A handler that hangs never ends, and a task that has stopped never starts.
    fn check_unfinished(&mut self, nesting: &Nesting) {
        let (now, last_gap_end) = (nesting.extent().end, self.last_gap_end);
        self.each_armed(|armed| {
            let limit = armed.limit.filter(|_| !armed.is_met)?;
            let hit = match nesting.open_runs().find(|&(task, ..)| task == limit.task) {
                Some((_, mut run, above)) => {
                    run.preempted += above.map(|above| above.span.len()).unwrap_or_default();
                    Hit {
                        what: What::Unfinished(limit.task, limit.rule),
                        ..budget_hit(&limit, &run, armed.past.as_ref())?
                    }
                }
                None => {
                    let past =
                        armed.past.filter(|past| past.is_timed() && past.start >= last_gap_end)?;
                    let (at, what) =
                        (past.start + limit.limit, What::Unfinished(limit.task, limit.rule));
                    (limit.rule == Rule::Max(Metric::Period) && at < now).then_some(Hit {
                        at,
                        task: None,
                        what,
                    })?
                }
            };
            armed.is_met = true;
            Some(hit)
        });
    }
}

fn budget_hit(limit: &RunLimit, run: &Run, past: Option<&Past>) -> Option<Hit> {
    let what = What::Budget(limit.task, limit.rule, limit.violation(run, past)?.value);
    Some(Hit { at: run.span.start, task: Some(limit.task), what })
}

impl Sink for Triggers {
    #[inline]
    fn sample(&mut self, signal: SignalId, origin: Origin, sample: &Sample) {
        if self.armed.is_empty() || origin == Origin::Pc {
            return;
        } else if self.known.is_none_or(|(_, signals)| signal.0 >= signals) {
            return self.new_samples.push((signal, *sample));
        }
        self.each_armed(|armed| {
            let (Condition::Value(test), Some((id, kind))) = (&armed.condition, &armed.signal)
            else {
                return None;
            };
            let (width, bits) = sample.value.filter(|_| *id == signal)?;
            let was_met = std::mem::replace(&mut armed.is_met, test.holds(kind, width, bits));
            let text = || harmless(&format!("{} became {}", test.name, kind.text(width, bits)));
            (armed.is_met && !was_met).then(|| Hit {
                at: sample.at,
                task: sample.task,
                what: What::Text(text()),
            })
        });
    }

    fn wants_lines(&self) -> bool {
        self.armed.iter().any(|armed| matches!(armed.condition, Condition::Log(_)))
    }

    fn line(&mut self, line: &Line) {
        self.each_armed(|armed| {
            let Condition::Log(wanted) = &armed.condition else { return None };
            let what = || What::Text(format!("The log says: {}", line.text));
            line.text.to_lowercase().contains(wanted).then(|| Hit {
                at: line.at,
                task: line.task,
                what: what(),
            })
        });
    }

    fn setup(&mut self, setup: &Setup) {
        let before = std::mem::take(&mut self.armed);
        (self.clock, self.known, self.unreadable) = (setup.clock, None, Vec::new());
        let is_dropped = |variable: &Variable| {
            setup.instruments.watches.iter().all(|watch| watch.variable != *variable)
        };
        self.dropped = setup
            .comparators
            .values()
            .map(|watch| watch.variable.clone())
            .filter(is_dropped)
            .collect();
        for text in &setup.triggers {
            let Ok(condition) = text.parse() else {
                self.unreadable.push(text.clone());
                continue;
            };
            let same = before.iter().find(|armed| armed.condition == condition).cloned();
            self.armed.push(same.unwrap_or(Armed {
                condition,
                limit: None,
                signal: None,
                problem: None,
                past: None,
                is_met: false,
                has_ready: false,
            }));
        }
    }

    fn events(&mut self, events: &[Event]) {
        let is_wanted = self.armed.iter().any(|armed| armed.condition == Condition::Fault);
        for event in if is_wanted { events } else { &[] } {
            if let EventKind::Exception { number, action: Action::Enter } = event.kind
                && number.is_fault()
            {
                self.hit(Hit { at: event.cycles, task: None, what: What::Fault(number) });
            }
        }
    }

    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        if self.armed.is_empty() {
            return;
        } else if self.known.is_none_or(|(tasks, _)| task.index() >= tasks) {
            return self.new_runs.push((task, *run));
        }
        let mut revised = Vec::new();
        self.each_armed(|armed| {
            let limit = armed.limit.filter(|limit| limit.task == task)?;
            let (past, was_met) = (armed.past, std::mem::take(&mut armed.is_met));
            armed.past = Some(run.past(past.as_ref()));
            armed.has_ready |= run.ready.is_some();
            let hit = budget_hit(&limit, run, past.as_ref());
            if was_met {
                revised.extend(hit.map(|hit| (What::Unfinished(task, limit.rule), hit)));
                return None;
            }
            hit
        });
        for (early, hit) in revised {
            if let Some(index) = self.hits.iter().rposition(|known| known.what == early) {
                self.hits.remove(index);
                self.count -= 1;
                self.hit(hit);
            }
        }
    }

    fn gap(&mut self, gap: &Gap) {
        self.last_gap_end = gap.span.end;
    }

    fn settle(&mut self, nesting: &Nesting) {
        if self.armed.is_empty() {
            return;
        }
        let known = Some((nesting.tasks.ids().count(), nesting.signals.iter().count()));
        if std::mem::replace(&mut self.known, known) != known {
            self.resolve(nesting);
        }
        std::mem::take(&mut self.new_runs).iter().for_each(|(task, run)| self.run(*task, run));
        for (id, sample) in std::mem::take(&mut self.new_samples) {
            self.sample(id, nesting.signals[id].origin, &sample);
        }
        if nesting.is_exact() {
            self.check_unfinished(nesting);
        }
    }
}
