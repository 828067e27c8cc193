//! One run of a software task, as each source sends it.

use swoscope_capture::Setup;
use swoscope_decoder::firmware::{Mark, MarkKind, ScopeMarks, Task, TaskKind};
use swoscope_decoder::{Decoder, Exception};

use crate::dev::testing::itm;
use crate::ingest::adapters::{Adapter, AnyAdapter};
use crate::ingest::vocabulary::Change;
use crate::model::{MarkCounts, MarkId};

const DISPATCHER: Exception = Exception(20);

fn setup() -> Setup {
    let mut task = Task::default();
    task.name = "job".into();
    task.kind = TaskKind::Software;
    task.exception = Some(DISPATCHER);
    let mut setup = Setup::default();
    setup.names.tasks.push(task);
    setup.names.marks.insert(7, Mark::new(MarkKind::Task, "job"));
    setup
}

#[track_caller]
fn check(setup: &Setup, bytes: &[u8]) {
    let mut decoder = Decoder::new(setup.decoding.clone());
    let events = [decoder.feed(bytes).to_vec(), decoder.finish().to_vec()].concat();
    let counts = &mut MarkCounts::default();
    let adapter = AnyAdapter::of(setup);
    let steps = events.iter().map(|event| {
        let mut steps = std::collections::VecDeque::new();
        match &adapter {
            AnyAdapter::Itm(adapter) => adapter.translate(event, counts, &mut steps),
            AnyAdapter::SystemView(adapter) => adapter.translate(event, counts, &mut steps),
            AnyAdapter::Ring(adapter) => adapter.translate(event, counts, &mut steps),
            AnyAdapter::Rtt(adapter) => adapter.translate(event, counts, &mut steps),
        }
        steps[0]
    });
    let expected = [
        Change::HandlerEntered(DISPATCHER),
        Change::TaskBegan(MarkId::Byte(7)),
        Change::TaskEnded(MarkId::Byte(7)),
        Change::HandlerLeft(DISPATCHER),
        Change::ThreadResumed,
    ];
    assert_eq!(steps.map(|step| step.change).collect::<Vec<_>>(), expected);
}

#[test]
fn exception_trace_with_marks_on_ports() {
    check(&setup(), &itm(">20@10 B7@20 E7@30 <20@40 =0@50"));
}

#[test]
fn exception_trace_with_rtic_scopes_marks() {
    let mut setup = setup();
    setup.names.scope = Some(ScopeMarks::default());
    let byte_written_to_comparators_1_and_2 = vec![0x9d, 7, 0xad, 7];
    check(
        &setup,
        &[itm(">20@10"), byte_written_to_comparators_1_and_2, itm("<20@40 =0@50")].concat(),
    );
}

#[test]
fn rtt_records() {
    let mut setup = setup();
    setup.decoding.is_rtt = true;
    let sync = *b"\xffSw\x20\0\0\0\0";
    let [begin, end] = [[0xfb, 7, 20, 0, 10, 0, 0, 0], [0xfc, 7, 20, 0, 30, 0, 0, 0]];
    check(&setup, &[sync, begin, end].concat());
}
