//! What firmware reports to SystemView: threads, interrupts, marks and messages, with their names.

use swoscope_decoder::{Event, EventKind, Port};

use super::{Adapter, events};
use crate::ingest::vocabulary::{Change, StepTaker};
use crate::model::{MarkCounts, Remark, Sight, SourceProfile};

pub(super) static SOURCE: SourceProfile = SourceProfile {
    sees: Sight { every_handler: false, values: false, every_loss: true, every_switch: true },
    name: "SystemView",
    strength: "what the firmware records",
    badge: Some("SystemView"),
    log_stream: "channel",
    advice_if_empty: "Check that the recorder was started, and that the file has its first packets.",
    caveat: Some(
        "These are SystemView's events. A handler that does not report itself counts towards what it preempts, and a cycle here is a tick of the recorder's timer.",
    ),
    if_untimed: Remark {
        text: "SystemView sent nothing that has a time.",
        advice: "Check that the recorder was started.",
    },
};

#[derive(Clone, Debug)]
pub(in crate::ingest) struct SystemViewAdapter;

impl Adapter for SystemViewAdapter {
    fn translate(&self, event: &Event, _: &mut MarkCounts, taker: &mut impl StepTaker) {
        let change = match event.kind {
            EventKind::Exception { number, action } => {
                return events::exception(event, number, action, taker);
            }
            EventKind::Gap(gap) => events::loss(event, gap),
            EventKind::Text { channel, bytes } => Change::Text { stream: Port(channel), bytes },
            EventKind::Kernel(event) => events::kernel(event),
            _ => Change::Nothing,
        };
        taker.take(events::step(event, change));
    }
}
