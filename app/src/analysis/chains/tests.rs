use std::time::Duration;

use fastrand::Rng;
use swoscope_capture::{
    Capture, Input, Live, Overrides, Plan, ProbeOptions, SimulatedBoard, Source, Workload,
};
use swoscope_decoder::firmware::{Mark, MarkKind, Names, Thread};
use swoscope_decoder::{Address, Comparator};

use super::*;
use crate::dev::testing::{Schedule, ask, bound_tasks, itm, load_into, load_with};
use crate::session::Trace;
use crate::storage::Pages;

fn follow(trace: &Trace<Pages>, name: &str) -> Chain {
    ask(trace.sink(), Chains::new(&[ChainName::parse(name).unwrap()], Span::ALL, Cycles::MAX))[0]
        .clone()
}

/// `t0` to `t2` are exceptions 20 to 22, and their ready marks have their numbers.
fn names() -> Names {
    let marks = (0..3).map(|place| Mark::new(MarkKind::Ready, format!("t{place}"))).collect();
    bound_tasks(&[1, 2, 3].map(|priority| (priority, String::new())), marks)
}

/// Each instance's start and bounds.
fn instances(words: &str, name: &str) -> Vec<(u64, u64, u64)> {
    let chain = follow(&load_into(&itm(words), names()), name);
    chain.listed.iter().map(|it| (it.span.start.0, it.latency.least.0, it.latency.most.0)).collect()
}

/// A run or a write as it really happened.
#[derive(Clone, Copy)]
struct Deed {
    step: usize,
    start: u64,
    end: u64,
    cause: Option<(u16, u64)>,
}

const STEPS: [&str; 4] = ["t0", "t1", "t2", "Comparator 0"];

/// What is pending runs before thread mode does again.
fn is_served(later: &[(String, u64)], step: usize) -> bool {
    later
        .iter()
        .take_while(|(word, _)| word != "=0")
        .any(|(word, _)| *word == format!(">{}", 20 + step))
}

/// A random schedule with ready marks and writes, as words and as deeds in order of their starts.
fn random_story(rng: &mut Rng) -> (Vec<String>, Vec<Deed>) {
    let schedule = Schedule::random(rng, 60);
    let (mut words, mut deeds, mut ready) = (Vec::new(), Vec::new(), [None; 3]);
    for (place, (word, at)) in schedule.steps.iter().enumerate() {
        words.push(format!("{word}@{at}"));
        let running: u16 = word[1..].parse().unwrap();
        if word.starts_with('>') && running >= 20 {
            let end = schedule.runs.iter().find(|run| run.start == *at).unwrap().end;
            let step = usize::from(running - 20);
            deeds.push(Deed { step, start: *at, end, cause: ready[step].take() });
        }
        let (at, step) = (at + 2, rng.usize(..8));
        if word.starts_with('<') || step > 3 {
            continue;
        }
        if step == 3 {
            words.push(format!("T1@{at}"));
            deeds.push(Deed { step, start: at, end: at, cause: Some((running, at)) });
        } else if is_served(&schedule.steps[place + 1..], step) {
            words.push(format!("R{step}@{at}"));
            ready[step].get_or_insert((running, at));
        }
    }
    (words, deeds)
}

/// The start and the latency of each instance that ends.
fn naive(deeds: &[Deed], steps: &[usize]) -> Vec<(u64, u64)> {
    let next = |last: Deed, &step: &usize| {
        let mut all =
            deeds.iter().copied().filter(|deed| deed.step == step && deed.start != last.start);
        let is_caused = |deed: &Deed| {
            deed.cause.is_some_and(|(by, at)| {
                last.step < 3
                    && by == 20 + last.step as u16
                    && (last.start..=last.end).contains(&at)
            })
        };
        all.clone().find(is_caused).or_else(|| all.find(|deed| deed.start >= last.end))
    };
    let firsts = deeds.iter().filter(|deed| deed.step == steps[0]);
    firsts
        .filter_map(|first| {
            Some((first.start, steps[1..].iter().try_fold(*first, next)?.end - first.start))
        })
        .collect()
}

fn random_chain(rng: &mut Rng) -> (Vec<usize>, String) {
    let steps: Vec<_> = (0..rng.usize(2..=5)).map(|_| rng.usize(..4)).collect();
    let name = steps.iter().map(|&step| STEPS[step]).collect::<Vec<_>>().join(",");
    (steps, name)
}

#[test]
fn they_agree_with_a_naive_search_and_their_legs_add_up() {
    let mut count = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (words, deeds) = random_story(&mut rng);
        let (steps, name) = random_chain(&mut rng);
        let mut trace = load_into::<Pages>(&itm(&words.join(" ")), names());
        let chain = follow(&trace, &name);
        let exact =
            chain.listed.iter().filter_map(|it| Some((it.span.start.0, it.latency.exact()?.0)));
        assert_eq!(exact.collect::<Vec<_>>(), naive(&deeds, &steps), "seed {seed}: {name}");
        assert_eq!(chain.unknown + chain.bounded(), 0);
        for instance in chain.listed.iter().take(5) {
            assert_eq!(
                trace.legs_of(instance).iter().map(|leg| leg.span.len()).sum::<Cycles>(),
                instance.span.len()
            );
        }
        count += chain.latency.count();

        let range = Span::new(Cycles(400_000), Cycles(800_000));
        let near =
            ask(trace.sink(), Chains::new(std::slice::from_ref(&chain.name), range, chain.widest));
        let spans = |chain: &Chain| -> Vec<_> {
            chain
                .listed_in(range)
                .filter(|it| range.contains(it.span.start) && it.latency.exact().is_some())
                .map(|it| it.span)
                .collect()
        };
        assert_eq!(spans(&near[0]), spans(&chain), "seed {seed}: a part of the trace has the same");
    }
    assert!(count > 10_000, "{count}");
}

#[test]
fn across_a_gap_no_bound_misses_the_truth() {
    let mut bounded = 0;
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let (mut words, deeds) = random_story(&mut rng);
        let (steps, name) = random_chain(&mut rng);
        for _ in 0..3 {
            let from = rng.usize(1..words.len() - 20);
            words.splice(from..from + rng.usize(1..12), ["overflow".into()]);
        }
        let chain = follow(&load_into(&itm(&words.join(" ")), names()), &name);
        for (start, truth) in naive(&deeds, &steps) {
            let Some(found) = chain.listed.iter().find(|it| it.span.start.0 == start) else {
                continue;
            };
            let Bounds { least, most } = found.latency;
            assert!(
                (least.0..=most.0).contains(&truth),
                "seed {seed}, {name}: {truth} for {:?} of {:?}",
                found.latency,
                found.links.iter().map(|link| (link.run.span, link.cause)).collect::<Vec<_>>()
            );
        }
        bounded += chain.bounded();
    }
    assert!(bounded > 1000, "{bounded}");
}

#[test]
fn a_break_leaves_no_upper_bound_and_a_step_that_never_comes_a_lower_one() {
    let start = "=0@10 >20@100 <20@200 =0@210";
    assert_eq!(
        instances(&format!("{start} >22@5000 <22@5100 =0@5110"), "t0,t1"),
        [(100, 5010, u64::MAX)]
    );
    assert_eq!(instances(&format!("{start} >21@300 <21~400 =0@410"), "t0,t1"), [(100, 200, 300)]);
    let broken = follow(
        &load_into(&itm(&format!("{start} junk =0@900 >21@1000 <21@1100 =0@1110")), names()),
        "t0,t1",
    );
    assert_eq!((broken.unknown, broken.latency.count(), broken.bounded()), (1, 0, 0));
}

#[test]
fn a_threads_step_lasts_until_it_blocks_and_not_until_it_is_preempted() {
    let words = "T12@100 T8@200 T4@300 T8@400 T12@500 T4@1000 T12@1100 T8@2000 T12@2100";
    let trace = load_with::<Pages>(&itm(words), |setup| {
        setup.thread_comparator = Some(Comparator(0));
        setup.names.kernel = swoscope_decoder::firmware::Kernel::with_symbols(&[
            ("pxCurrentTCB", Address(64), 4),
            ("pxReadyTasksLists", Address(128), 140),
        ]);
        for (handle, name, priority) in [(4, "high", 3), (8, "low", 2), (12, "lowest", 1)] {
            let mut thread = Thread::default();
            thread.handle = Address(handle);
            thread.name = Some(name.into());
            thread.priority = Some(priority);
            setup.threads.push(thread);
        }
    });
    let first = &follow(&trace, "low,high").listed[0];
    assert_eq!(
        (first.links[0].run.span.end, first.latency.exact()),
        (Cycles(500), Some(Cycles(900)))
    );
}

#[test]
fn on_the_simulated_board_every_instance_is_true_and_none_waits_for_a_name() {
    for (workload, plan, [first, second]) in [
        (Workload::Demo, Plan::Everything, ["adc", "control"]),
        (Workload::Freertos, Plan::Recorder, ["parser", "report"]),
    ] {
        let board = SimulatedBoard::unpaced_running(workload, 1, Duration::MAX);
        let mut options = ProbeOptions::default();
        options.board = Some(board.clone());
        options.plan = plan;
        let mut live = Live::new(Source::Probe(options));
        live.duration = Some(Duration::from_millis(500));
        let mut trace = Trace::<()>::default();
        trace.follow_chains(&[ChainName::parse(&format!("{first},{second}")).unwrap()]);
        for update in Capture::start(live) {
            trace.apply(update).unwrap();
        }
        let chain = &trace.chains[0];
        assert!(
            chain.unknown == 0 && chain.latency.count() >= 8,
            "{workload:?}: {} and {}",
            chain.unknown,
            chain.latency.count()
        );
        if workload == Workload::Demo {
            let runs = board.true_runs();
            let of = |name: &'static str| runs.iter().filter(move |run| run.task == name);
            let truth: Vec<_> = of(first)
                .filter_map(|run| {
                    Some(of(second).find(|next| next.ready > Some(run.start))?.end - run.start)
                })
                .collect();
            let found: Vec<_> = chain.listed.iter().map(|it| it.span.len()).take(400).collect();
            assert!(truth.windows(400).any(|window| window == found));
        }
    }
}

#[test]
fn memory_is_flat_and_the_worst_is_kept() {
    let run = |index: u64| {
        format!(
            " >20@{0} <20@{1} =0@{2} >21@{3} <21@{4} =0@{5}",
            index * 1000,
            index * 1000 + 100,
            index * 1000 + 110,
            index * 1000 + 200,
            index * 1000 + 300 + u64::from(index == 33_333) * 500,
            index * 1000 + 900
        )
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, itm(&(1..=70_000).map(run).collect::<String>())).unwrap();
    let mut trace = Trace::<()>::default();
    trace.follow_chains(&[ChainName::parse("IRQ 4, IRQ5").unwrap()]);
    for update in Capture::open(Input::File(file.path().into()), Overrides::default()) {
        trace.apply(update).unwrap();
    }
    let chain = &trace.chains[0];
    assert_eq!((chain.latency.count(), chain.stride, chain.listed.len()), (70_000, 4, 17_500));
    assert!(
        chain.listed.contains(chain.worst.as_ref().unwrap())
            && chain.longest() == Some(Figure::Exact(Cycles(800)))
    );
}
