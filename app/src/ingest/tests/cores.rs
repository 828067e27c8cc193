//! The builder alone, with steps of two cores.

use swoscope_decoder::{Cycles, Exception};

use crate::ingest::vocabulary::{Change, Moment, Step};
use crate::ingest::{Ingest, Sink};
use crate::model::{CoreId, Edge, Run, TaskId};

#[derive(Default)]
struct Runs(Vec<(TaskId, Run)>);

impl Sink for Runs {
    fn run(&mut self, task: TaskId, run: &Run) {
        self.0.push((task, *run));
    }
}

#[test]
fn each_core_has_its_own_handlers_over_its_own_thread() {
    const TICK: Exception = Exception(15);
    let mut builder = Ingest::default().builder;
    let mut runs = Runs::default();
    for (core, at, change) in [
        (0, 10, Change::ThreadResumed),
        (1, 20, Change::ThreadResumed),
        (0, 100, Change::HandlerEntered(TICK)),
        (1, 150, Change::HandlerEntered(TICK)),
        (0, 200, Change::HandlerLeft(TICK)),
        (0, 210, Change::ThreadResumed),
    ] {
        let when = Moment { at: Cycles(at), edge: Edge::EXACT };
        builder.take(Step { core: CoreId(core), when, change, keeps_order: true }, &mut runs);
    }
    builder.settle(&mut runs);

    let timeline = &builder.timeline;
    let track = |core, number| timeline.tasks.handler(CoreId(core), number).unwrap();
    let [(task, run)] = runs.0[..] else { panic!("{:?}", runs.0) };
    assert_eq!((task, run.span.len(), run.preempted), (track(0, TICK), Cycles(100), Cycles::ZERO));
    let running: Vec<_> = timeline.ongoing.iter().map(|core| core.task).collect();
    assert_eq!(running, [Some(track(0, Exception::THREAD)), Some(track(1, TICK))]);
    assert_ne!(track(0, TICK), track(1, TICK));
    assert_eq!((timeline.open_runs.len(), timeline.contradictions), (3, 0));
}
