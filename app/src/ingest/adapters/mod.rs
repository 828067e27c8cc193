//! One adapter for each protocol. It says what its source can see, and puts its events into the
//! builder's vocabulary. Nothing else in the program asks which protocol a trace has.

mod events;
mod itm;
mod marks;
mod ring;
mod rtt;
mod sensors;
mod systemview;

use swoscope_capture::Setup;
use swoscope_decoder::{Event, Protocol};

use self::itm::ItmAdapter;
pub(crate) use self::marks::{SentMark, mark_in};
use self::ring::RingAdapter;
use self::rtt::RttAdapter;
use self::systemview::SystemViewAdapter;
use super::vocabulary::StepTaker;
use crate::model::{MarkCounts, SourceProfile};

/// The ways in which a probe can read a firmware that offers them all.
pub(crate) static PROBE_SOURCES: [(Protocol, &SourceProfile); 2] =
    [(Protocol::Itm, &itm::SOURCE), (Protocol::Rtt, &rtt::SOURCE)];

pub(super) trait Adapter {
    fn translate(&self, event: &Event, counts: &mut MarkCounts, taker: &mut impl StepTaker);
}

#[derive(Clone, Debug)]
pub(super) enum AnyAdapter {
    Itm(ItmAdapter),
    Ring(RingAdapter),
    Rtt(RttAdapter),
    SystemView(SystemViewAdapter),
}

impl AnyAdapter {
    pub(super) fn of(setup: &Setup) -> Self {
        match setup.decoding.protocol() {
            Protocol::Ring => Self::Ring(RingAdapter::new(setup)),
            Protocol::Rtt => Self::Rtt(RttAdapter::new(&setup.names)),
            Protocol::SystemView => Self::SystemView(SystemViewAdapter),
            _ => Self::Itm(ItmAdapter::new(setup)),
        }
    }

    pub(super) fn source(&self) -> &'static SourceProfile {
        match self {
            Self::Itm(_) => &itm::SOURCE,
            Self::Ring(adapter) => adapter.source,
            Self::Rtt(_) => &rtt::SOURCE,
            Self::SystemView(_) => &systemview::SOURCE,
        }
    }
}
