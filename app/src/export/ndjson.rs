//! One JSON object a line for each event.

use std::io::{self, Write};

use serde::Serialize;
use swoscope_decoder::firmware::{MarkAction, MarkKind};
use swoscope_decoder::{
    Access, Action, Address, Comparator, Cycles, Dating, Event, EventKind, Exception, KernelEvent,
    Port, ProbeNote, Width,
};

use super::{ExportedTrace, FormatWriter};
use crate::analysis::cause_key;
use crate::ingest::{SentMark, mark_in};
use crate::model::Tasks;

#[derive(Serialize)]
struct Line<'a> {
    cycles: Option<Cycles>,
    #[serde(flatten)]
    what: What<'a>,
    /// Only where `cycles` is not exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    timing: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    earliest_cycles: Option<Cycles>,
    /// Only where it is not the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    core: Option<u8>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum What<'a> {
    Task {
        name: &'a str,
        action: MarkAction,
    },
    Span {
        name: &'a str,
        action: MarkAction,
    },
    Lock {
        name: &'a str,
        action: MarkAction,
    },
    Exception {
        number: Exception,
        action: Action,
    },
    Watch {
        comparator: Comparator,
        access: Option<Access>,
        value: Option<u32>,
        pc: Option<Address>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pc_low: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        address_low: Option<u32>,
    },
    PcSample {
        pc: Option<Address>,
    },
    Stimulus {
        port: Port,
        size: usize,
        value: u32,
    },
    Counter {
        wrapped: Vec<String>,
    },
    Text {
        channel: u8,
        bytes: Vec<u8>,
    },
    Defmt {
        channel: u8,
        bytes: Vec<u8>,
    },
    Value {
        id: u8,
        name: Option<&'a str>,
        value: Option<i32>,
    },
    Register {
        name: &'static str,
        value: u32,
    },
    ValuesLost,
    Poll {
        handle: Address,
        name: String,
        action: MarkAction,
    },
    Thread {
        handle: Address,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<&'a str>,
        action: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        object: Option<Address>,
        #[serde(skip_serializing_if = "Option::is_none")]
        priority: Option<i16>,
    },
    Mark {
        id: u32,
        action: MarkAction,
    },
    Call {
        id: u32,
    },
    Probe {
        interrupts_off: bool,
        marks_off: bool,
        active: Option<Exception>,
    },
    Gap {
        cause: &'static str,
        start_cycles: Option<Cycles>,
        end_cycles: Option<Cycles>,
    },
}

pub(super) struct Ndjson;

impl FormatWriter for Ndjson {
    fn takes_events(&self) -> bool {
        true
    }

    fn events(
        &mut self,
        trace: ExportedTrace<'_>,
        events: &[Event],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut lines = Vec::new();
        for event in events {
            write(&mut lines, event, trace)?;
        }
        out.write_all(&lines)
    }
}

fn write(out: &mut impl Write, event: &Event, trace: ExportedTrace<'_>) -> io::Result<()> {
    let timed = |cycles: Cycles| (event.dating != Dating::Ordinal).then_some(cycles);
    let mark =
        mark_in(&trace.setup.names, event).map(|SentMark { kind, name, action, .. }| match kind {
            MarkKind::Span => What::Span { name, action },
            MarkKind::Lock => What::Lock { name, action },
            _ => What::Task { name, action },
        });
    let what = match event.kind {
        _ if let Some(mark) = mark => mark,
        _ if let Some((id, value)) = trace.setup.names.value_in(event) => What::Value {
            id,
            name: trace.setup.names.marks.get(&id).map(|it| it.name.as_str()),
            value,
        },
        EventKind::Log(log) if log.is_defmt => {
            What::Defmt { channel: log.channel, bytes: log.bytes().into() }
        }
        EventKind::Log(log) => What::Text { channel: log.channel, bytes: log.bytes().into() },
        EventKind::Register { register, value } => What::Register { name: register.name(), value },
        EventKind::ValuesLost => What::ValuesLost,
        EventKind::Exception { number, action } => What::Exception { number, action },
        EventKind::Watch(watch) => What::Watch {
            comparator: watch.comparator,
            access: watch.access(),
            value: watch.value().map(|(_, value)| value),
            pc: watch.pc(),
            pc_low: watch
                .pc_bits()
                .filter(|&(width, _)| width != Width::Word)
                .map(|(_, bits)| bits),
            address_low: watch.address_bits().map(|(_, bits)| bits),
        },
        EventKind::PcSample(pc) => What::PcSample { pc },
        EventKind::Stimulus { port, width, value } => {
            What::Stimulus { port, size: width.bytes(), value }
        }
        EventKind::Text { channel, bytes } => {
            What::Text { channel, bytes: bytes.into_iter().filter(|&byte| byte != 0).collect() }
        }
        EventKind::Counter(counters) => {
            What::Counter { wrapped: counters.names().map(Into::into).collect() }
        }
        EventKind::PmuOverflow(bits) => {
            let counters = (0..8).filter(|counter| bits >> counter & 1 == 1);
            What::Counter { wrapped: counters.map(|counter| format!("pmu{counter}")).collect() }
        }
        EventKind::Note(ProbeNote { exceptions_off, marks_off, active, .. }) => {
            What::Probe { interrupts_off: exceptions_off, marks_off, active }
        }
        EventKind::Kernel(event) if let Some(what) = of_kernel(event, &trace.timeline.tasks) => {
            what
        }
        EventKind::Gap(gap) => What::Gap {
            cause: cause_key(gap.cause),
            start_cycles: timed(event.earliest()),
            end_cycles: timed(gap.end()),
        },
        _ => return Ok(()),
    };
    let timing = match event.dating {
        Dating::Late => Some("late"),
        Dating::Unsure if !matches!(what, What::Gap { .. }) => Some("unsure"),
        _ => None,
    };
    let earliest_cycles = (event.dating == Dating::Late).then(|| event.earliest());
    serde_json::to_writer(
        &mut *out,
        &Line {
            cycles: timed(event.cycles),
            what,
            timing,
            earliest_cycles,
            core: Some(event.core()).filter(|&core| core > 0),
        },
    )?;
    out.write_all(b"\n")
}

/// `None` for a name, which the other lines carry.
fn of_kernel(event: KernelEvent, tasks: &Tasks) -> Option<What<'_>> {
    let poll =
        |handle, action| Some(What::Poll { handle, name: tasks.async_task_name(handle), action });
    let (handle, action, object, priority) = match event {
        KernelEvent::Runs(handle) => (handle, "run", None, None),
        KernelEvent::Ready(handle) | KernelEvent::Unblocked(handle) => {
            (handle, "ready", None, None)
        }
        KernelEvent::Blocked(handle) => (handle, "block", None, None),
        KernelEvent::WaitsFor { thread, object } => (thread, "block", Some(object), None),
        KernelEvent::Priority { thread, priority } => (thread, "priority", None, Some(priority)),
        KernelEvent::Ended(handle) => (handle, "end", None, None),
        KernelEvent::TaskWoken(task) => return poll(task, MarkAction::Ready),
        KernelEvent::PollBegan(task) => return poll(task, MarkAction::Begin),
        KernelEvent::PollEnded(task) => return poll(task, MarkAction::End),
        KernelEvent::MarkBegan(id) => return Some(What::Mark { id, action: MarkAction::Begin }),
        KernelEvent::MarkEnded(id) => return Some(What::Mark { id, action: MarkAction::End }),
        KernelEvent::Call(id) => return Some(What::Call { id }),
        _ => return None,
    };
    let name = tasks.sole_thread_at(handle).map(|id| tasks[id].name.as_str());
    Some(What::Thread { handle, name, action, object, priority })
}
