//! The recorder's runs, marks, kernel hooks and faults, and what came over SWO beside them.

use swoscope_capture::Setup;
use swoscope_decoder::ring::ALIGNMENT;
use swoscope_decoder::{Action, Event, EventKind};

use super::marks::MarkTranslator;
use super::{Adapter, events};
use crate::ingest::vocabulary::{Change, StepTaker};
use crate::model::{MarkCounts, Remark, Sight, SourceProfile};

const WRAPPING: SourceProfile = SourceProfile {
    sees: Sight { every_handler: true, values: true, every_loss: true, every_switch: true },
    name: "Recorder",
    strength: "every run, exactly",
    badge: Some("Recorder"),
    log_stream: "port",
    advice_if_empty: "Check that the firmware takes an interrupt or makes a mark after it starts the recorder.",
    caveat: Some("PendSV, SVC and NMI are not recorded, and count towards what they preempt."),
    if_untimed: Remark {
        text: "Only the log was read, which has no times of its own.",
        advice: "Check that the firmware takes an interrupt after it starts the recorder.",
    },
};
static SOURCE: SourceProfile = WRAPPING;
static WITHOUT_VECTORS: SourceProfile = SourceProfile {
    sees: Sight { every_handler: false, ..WRAPPING.sees },
    caveat: Some(
        "The recorder has not wrapped the vector table, so a handler that is not marked counts towards what it preempts.",
    ),
    ..WRAPPING
};

#[derive(Clone, Debug)]
pub(in crate::ingest) struct RingAdapter {
    marks: MarkTranslator,
    pub(super) source: &'static SourceProfile,
}

impl RingAdapter {
    pub(super) fn new(setup: &Setup) -> Self {
        let wraps_vectors = setup.recorder.is_none_or(|recorder| recorder.wraps_vectors);
        let source = if wraps_vectors { &SOURCE } else { &WITHOUT_VECTORS };
        Self { marks: MarkTranslator::new(&setup.names), source }
    }
}

impl Adapter for RingAdapter {
    fn translate(&self, event: &Event, counts: &mut MarkCounts, taker: &mut impl StepTaker) {
        let change = match event.kind {
            EventKind::Exception { number, action: Action::Enter } if number.is_fault() => {
                Change::Faulted(number)
            }
            EventKind::Exception { number, action } => {
                return events::exception(event, number, action, taker);
            }
            EventKind::Gap(gap) => events::loss(event, gap),
            EventKind::Kernel(event) => events::kernel(event),
            EventKind::Register { register, value } => Change::Register(register, value),
            EventKind::Log(bytes) => Change::Log(bytes),
            EventKind::ValuesLost => Change::ValuesLost,
            EventKind::PcSample(pc) => events::pc_sample(pc),
            EventKind::Watch(watch) => events::access(watch),
            _ if let Some(change) = self.marks.translate(event, counts) => change,
            EventKind::Stimulus { port, width, value } => events::port_write(port, width, value),
            _ => Change::Nothing,
        };
        let mut step = events::step(event, change);
        // What came late over SWO has only its time to place it among the runs.
        step.keeps_order = event.cycles - event.earliest() <= ALIGNMENT;
        taker.take(step);
    }
}
