//! The marker crate's RTT records, and the text of other RTT channels.
//!
//! The decoder hands out a marked handler's records as exception events, and the others as marks.

use swoscope_decoder::firmware::Names;
use swoscope_decoder::{Event, EventKind, Port};

use super::marks::MarkTranslator;
use super::{Adapter, events};
use crate::ingest::vocabulary::{Change, StepTaker};
use crate::model::{MarkCounts, Remark, Sight, SourceProfile};

pub(super) static SOURCE: SourceProfile = SourceProfile {
    sees: Sight { every_handler: false, values: false, every_loss: true, every_switch: false },
    name: "RTT",
    strength: "what the firmware records, with room for bursts",
    badge: Some("RTT"),
    log_stream: "channel",
    advice_if_empty: "Check that the firmware calls swoscope_trace::rtt::start, and that a task has #[trace].",
    caveat: Some(
        "These are marks sent over RTT. The time of a dispatcher itself, and of a handler without #[trace], counts towards what it preempts.",
    ),
    if_untimed: Remark {
        text: "RTT carried only text, which has no times.",
        advice: "For tasks, call swoscope_trace::rtt::start in the firmware.",
    },
};

#[derive(Clone, Debug)]
pub(in crate::ingest) struct RttAdapter {
    marks: MarkTranslator,
}

impl RttAdapter {
    pub(super) fn new(names: &Names) -> Self {
        Self { marks: MarkTranslator::new(names) }
    }
}

impl Adapter for RttAdapter {
    #[inline(always)]
    fn translate(&self, event: &Event, counts: &mut MarkCounts, taker: &mut impl StepTaker) {
        let change = match event.kind {
            EventKind::Exception { number, action } => {
                return events::exception(event, number, action, taker);
            }
            EventKind::Gap(gap) => events::loss(event, gap),
            EventKind::Text { channel, bytes } => Change::Text { stream: Port(channel), bytes },
            EventKind::Log(bytes) => Change::Log(bytes),
            _ if let Some(change) = self.marks.translate(event, counts) => change,
            // Without the firmware's names, a mark is only a byte.
            EventKind::Stimulus { port, width, value } => events::port_write(port, width, value),
            _ => Change::Nothing,
        };
        taker.take(events::step(event, change));
    }
}
