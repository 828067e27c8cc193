use fastrand::Rng;
use swoscope_decoder::firmware::{Mark, MarkKind};

use super::system::{HANDLER_CYCLES, Section};
use super::*;
use crate::analysis::budgets::Budgets;
use crate::dev::task_sets::TaskSet;
use crate::dev::testing::{bound_tasks, itm, load_into};
use crate::model::{CoreId, Span};
use crate::session::Trace;

impl Default for Observations {
    fn default() -> Self {
        Self::of_range(Span::ALL)
    }
}

/// Each task's period and execution, the most urgent first.
fn system(tasks: &[(u64, u64)]) -> System {
    let task = |(place, &(period, execution)): (usize, &(u64, u64))| ModelledTask {
        name: format!("t{place}"),
        id: None,
        core: CoreId::FIRST,
        thread_order: None,
        priority: Some((tasks.len() - place) as i32),
        pattern: Pattern::Periodic { period: Cycles(period), jitter: Cycles::ZERO },
        execution: Some(Cycles(execution)),
        overhead: Cycles::ZERO,
        given_deadline: None,
        seen: None,
        lapse: None,
    };
    System { tasks: tasks.iter().enumerate().map(task).collect(), ..System::default() }
}

/// Each with its holder, its resource and its length.
fn share(system: &mut System, sections: &[(usize, usize, u64)], inherits: bool) {
    let section = |&(holder, resource, length): &(usize, usize, u64)| Section {
        resource: format!("r{resource}"),
        holder_name: format!("t{holder}"),
        holder: Some(Place(holder)),
        core: CoreId::FIRST,
        length: Cycles(length),
        users: sections
            .iter()
            .filter(|other| other.1 == resource)
            .map(|other| Place(other.0))
            .collect(),
        ceiling: None,
        inherits,
    };
    system.sections = sections.iter().map(section).collect();
}

fn responses(system: &System) -> Vec<Option<u64>> {
    system.solve().prospects.iter().map(|it| Some(it.bound.as_ref()?.response.0)).collect()
}

#[test]
fn it_reproduces_published_examples() {
    // Burns and Wellings, Real-Time Systems and Programming Languages: task sets D and C.
    assert_eq!(responses(&system(&[(7, 3), (12, 3), (20, 5)])), [3, 6, 20].map(Some));
    assert_eq!(responses(&system(&[(20, 5), (40, 10), (80, 40)])), [5, 15, 80].map(Some));
    // Lehoczky, Fixed Priority Scheduling of Periodic Task Sets with Arbitrary Deadlines, 1990: the fifth run is the worst.
    let schedule = system(&[(70, 26), (100, 62)]).solve();
    let bound = schedule.prospects[1].bound.as_ref().unwrap();
    assert_eq!(
        (bound.response.0, bound.head_start.0, schedule.verdict()),
        (118, 400, Verdict::Broken)
    );
    assert_eq!(bound.terms.iter().map(|term| term.cycles).sum::<Cycles>(), Cycles(518));
}

#[test]
fn blocking_is_as_published_under_inheritance_and_under_ceilings() {
    // Buttazzo, Hard Real-Time Computing Systems: four tasks and three semaphores.
    let sections = [
        (0, 0, 1),
        (0, 1, 2),
        (1, 1, 9),
        (1, 2, 3),
        (2, 0, 8),
        (2, 1, 7),
        (3, 0, 6),
        (3, 1, 5),
        (3, 2, 4),
    ];
    for (inherits, blocking) in [(true, [17, 14, 6, 0]), (false, [9, 8, 6, 0])] {
        let mut system = system(&[(1000, 20); 4]);
        share(&mut system, &sections, inherits);
        assert_eq!(
            system.solve().prospects.iter().map(|it| it.blocking.0).collect::<Vec<_>>(),
            blocking
        );
    }
}

#[test]
fn overload_is_unbounded_and_a_margin_is_the_last_figure_that_meets() {
    assert_eq!(responses(&system(&[(10, 6), (10, 5)])), [Some(6), None]);
    let mut full = system(&[(1 << 40, 1 << 39), ((1 << 40) + 2, (1 << 39) + 1), (1 << 50, 1)]);
    share(&mut full, &[(1, 0, 1), (2, 0, 1)], false);
    assert_eq!(responses(&full)[1..], [None, None]);

    let margins = system(&[(10, 2), (20, 5)]).solve().prospects[0].margins;
    assert_eq!(
        margins,
        Margins { longest_execution: Some(Cycles(7)), shortest_period: Some(Cycles(3)) }
    );
}

#[test]
fn what_lacks_a_figure_leaves_all_that_it_bears_on_undecided() {
    let verdicts = |change: fn(&mut ModelledTask)| {
        let mut system = system(&[(100, 1), (100, 1), (100, 1)]);
        change(&mut system.tasks[1]);
        system.solve().prospects.iter().map(|it| it.verdict).collect::<Vec<_>>()
    };
    assert_eq!(
        verdicts(|task| task.execution = None),
        [Verdict::Held, Verdict::Unsure, Verdict::Unsure]
    );
    assert_eq!(verdicts(|task| task.priority = None), [Verdict::Unsure; 3]);
    assert_eq!(
        verdicts(|task| (task.priority, task.execution) = (None, Some(Cycles::ZERO))),
        [Verdict::Held; 2]
    );
}

fn declared(set: &TaskSet) -> System {
    let mut system = system(&set.0.iter().map(|it| (it.period, it.execution)).collect::<Vec<_>>());
    for (task, handler) in system.tasks.iter_mut().zip(&set.0) {
        task.priority = Some(handler.priority.into());
        task.overhead = HANDLER_CYCLES;
        task.pattern = Pattern::Periodic {
            period: Cycles(handler.period),
            jitter: Cycles(if handler.is_sporadic { 0 } else { handler.jitter }),
        };
    }
    let locks = set
        .0
        .iter()
        .enumerate()
        .filter_map(|(place, it)| it.lock.map(|(resource, len)| (place, resource, len)));
    share(&mut system, &locks.collect::<Vec<_>>(), false);
    system
}

#[test]
fn no_true_response_exceeds_its_bound() {
    let (mut bounded, mut tight) = (0, 0);
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let set = TaskSet::random(&mut rng);
        let system = declared(&set);
        for (place, response) in system.places().zip(set.run(&mut rng, 300_000).responses) {
            let Some(bound) = system.prospect(place).bound else { continue };
            assert!(
                response <= bound.response.0,
                "seed {seed}, {place:?}: {response} for {bound:?}"
            );
            bounded += 1;
            tight += usize::from(response * 10 >= bound.response.0 * 9);
        }
    }
    assert!(bounded > 10_000 && tight * 5 > bounded, "{tight} of {bounded} come within a tenth");
}

#[test]
fn nor_does_it_when_every_figure_is_measured_from_the_trace() {
    let (mut met, mut periodic, mut found) = (0, 0, 0);
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let set = TaskSet::random(&mut rng);
        let outcome = set.run(&mut rng, 1_500_000);
        let tasks: Vec<_> = set
            .0
            .iter()
            .map(|it| (it.priority, it.lock.map(|lock| format!("r{}", lock.0)).unwrap_or_default()))
            .collect();
        let names =
            bound_tasks(&tasks, ["r0", "r1"].map(|name| Mark::new(MarkKind::Lock, name)).into());
        let trace: Trace<Observations> = load_into(&itm(&outcome.words), names);
        let system = System::measured(trace.facts(), trace.sink(), &Budgets::default());
        for place in system.places() {
            let Prospect { task, bound, verdict, doubt, .. } = system.prospect(place);
            let number: usize = task.name[1..].parse().unwrap();
            let handler = &set.0[number];
            // A sporadic task can happen to keep to a grid.
            assert!(
                doubt.is_none() || handler.is_sporadic || verdict == Verdict::Broken,
                "seed {seed}: {doubt:?}"
            );
            if verdict == Verdict::Held {
                let (truth, bound) = (outcome.responses[number], bound.unwrap());
                assert!(
                    truth <= bound.response.0,
                    "seed {seed}: {truth} for {bound:?} of {task:?}"
                );
                met += 1;
            }
            periodic += usize::from(!handler.is_sporadic);
            // Being held up by others is no jitter.
            let error = task
                .period()
                .unwrap()
                .0
                .abs_diff(handler.period)
                .max(task.jitter().0.saturating_sub(handler.jitter) / 2);
            found += usize::from(!handler.is_sporadic && error * 100 <= handler.period);
        }
    }
    assert!(
        met > 1000 && found * 100 >= periodic * 97,
        "{met} met, and {found} of {periodic} periods were found"
    );
}

#[test]
fn a_task_that_was_seen_to_miss_a_release_or_to_stop_is_not_said_to_meet() {
    let verdict = |is_left_out: fn(&u64) -> bool| {
        let run = |index: u64| {
            format!(" >20@{0} <20@{1} =0@{2}", index * 9000, index * 9000 + 99, index * 9000 + 110)
        };
        let words: String = (1..200).filter(|index| !is_left_out(index)).map(run).collect();
        let trace: Trace<Observations> = load_into(
            &itm(&(words + " >21@1800000 <21@1800050 =0@1800060")),
            bound_tasks(&[(1, String::new()), (2, String::new())], Vec::new()),
        );
        System::measured(trace.facts(), trace.sink(), &Budgets::default()).solve().verdict()
    };
    assert_eq!(
        [verdict(|_| false), verdict(|&index| index == 90), verdict(|&index| index > 90)],
        [Verdict::Held, Verdict::Unsure, Verdict::Unsure]
    );
}
