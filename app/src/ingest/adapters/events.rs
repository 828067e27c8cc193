//! What the decoder's events mean in every protocol: their time, exceptions, values, kernels
//! and losses.

use swoscope_decoder::firmware::ThreadNews;
use swoscope_decoder::{
    Action, Address, Dating, Event, Exception, KernelEvent, Port, Watch, Width,
};

use crate::ingest::vocabulary::{Change, Context, Moment, Step, StepTaker, Value};
use crate::model::{CoreId, Edge, Gap, MarkId, SignalOrigin, Span};

#[inline(always)]
pub(super) fn step(event: &Event, change: Change) -> Step {
    let edge = match event.dating {
        Dating::Exact => Edge::EXACT,
        Dating::Late => Edge::Timed { slack: event.cycles - event.earliest() },
        Dating::Unsure if event.is_doubted() => Edge::Doubted,
        Dating::Unsure => Edge::Open,
        Dating::Ordinal => Edge::Untimed,
    };
    Step {
        core: CoreId(event.core()),
        when: Moment { at: event.cycles, edge },
        change,
        keeps_order: true,
    }
}

#[inline(always)]
pub(super) fn exception(
    event: &Event,
    number: Exception,
    action: Action,
    taker: &mut impl StepTaker,
) {
    match (number, action) {
        // Some chips report going back to thread mode as entering it.
        (Exception::THREAD, Action::Enter) => taker.take(step(event, Change::ThreadEntered)),
        (Exception::THREAD, Action::Return) => taker.take(step(event, Change::ThreadResumed)),
        (Exception::THREAD, Action::Exit) => {
            taker.take(step(event, Change::Mentioned(Context::Exception(number))));
        }
        (_, Action::Enter) => taker.take(step(event, Change::HandlerEntered(number))),
        (_, Action::Exit) => taker.take(step(event, Change::HandlerLeft(number))),
        (_, Action::Return) => taker.take(step(event, Change::HandlerResumed(number))),
    }
}

#[inline(always)]
pub(super) fn port_write(port: Port, width: Width, value: u32) -> Change {
    let bits = Some((width, value));
    Change::Value(Value { origin: SignalOrigin::Port(port), access: None, bits, pc: None })
}

pub(super) fn loss(event: &Event, gap: swoscope_decoder::Gap) -> Change {
    Change::Lost(Gap { span: Span::new(event.earliest(), gap.end()), cause: gap.cause })
}

#[inline(always)]
pub(super) fn access(watch: Watch) -> Change {
    let origin = SignalOrigin::Watch(watch.comparator);
    Change::Value(Value { origin, access: watch.access(), bits: watch.value(), pc: watch.pc() })
}

#[inline(always)]
pub(super) fn pc_sample(pc: Option<Address>) -> Change {
    Change::Value(Value { origin: SignalOrigin::Pc, access: None, bits: None, pc })
}

pub(super) fn kernel(event: KernelEvent) -> Change {
    match event {
        KernelEvent::Runs(thread) => Change::ThreadChosen(thread),
        KernelEvent::Ready(thread) => Change::Thread(thread, ThreadNews::Ready { priority: None }),
        KernelEvent::Unblocked(thread) => Change::Thread(thread, ThreadNews::Unblocked),
        KernelEvent::Blocked(thread) => Change::Thread(thread, ThreadNews::Blocked),
        KernelEvent::WaitsFor { thread, object } => {
            Change::Thread(thread, ThreadNews::WaitsFor(object))
        }
        KernelEvent::Priority { thread, priority } => {
            Change::Thread(thread, ThreadNews::Priority(priority))
        }
        KernelEvent::Ended(thread) => Change::ThreadEnded(thread),
        KernelEvent::TaskWoken(task) => Change::BecameReady(Context::Task(MarkId::At(task))),
        KernelEvent::PollBegan(task) => Change::TaskBegan(MarkId::At(task)),
        KernelEvent::PollEnded(task) => Change::TaskEnded(MarkId::At(task)),
        KernelEvent::MarkBegan(mark) => Change::RegionBegan(MarkId::Told(mark)),
        KernelEvent::MarkEnded(mark) => Change::RegionEnded(MarkId::Told(mark)),
        KernelEvent::NamePart(part) => Change::NamePart(part),
        KernelEvent::Named(named) => Change::Named(named),
        _ => Change::Nothing,
    }
}
