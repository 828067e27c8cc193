//! The part of a trace that the user asks about.

use swoscope_decoder::{Cycles, Hz};

use super::Trace;
use crate::base::units::Time;
use crate::model::Span;

/// From and to on the trace's clock, as they were typed. By default, all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimeRange {
    pub(crate) from: Option<Time>,
    pub(crate) to: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RangeError {
    #[error("a range in seconds needs the core clock")]
    NeedsClock,
    #[error("the range ends before it starts")]
    Backwards,
    #[error("the trace has no timestamps, so a range cannot apply")]
    Untimed,
    #[error("the range is outside the trace, which runs from {start} to {end}")]
    Outside { start: String, end: String },
}

impl From<Span> for TimeRange {
    fn from(span: Span) -> Self {
        Self { from: Some(Time::Cycles(span.start)), to: Some(Time::Cycles(span.end)) }
    }
}

impl TimeRange {
    pub(crate) fn is_whole(self) -> bool {
        self == Self::default()
    }

    pub(super) fn span(self, clock: Option<Hz>) -> Result<Span, RangeError> {
        let cycles = |time: Option<Time>, open: Cycles| match time {
            Some(time) => time.in_cycles(clock, false).ok_or(RangeError::NeedsClock),
            None => Ok(open),
        };
        let span = Span::new(cycles(self.from, Cycles::ZERO)?, cycles(self.to, Cycles::MAX)?);
        if span.is_empty() { Err(RangeError::Backwards) } else { Ok(span) }
    }

    /// Where it lies in a trace that has been read.
    pub(crate) fn span_in<S>(self, trace: &Trace<S>) -> Result<Span, RangeError> {
        let span = self.span(trace.setup.clock)?;
        check_inside(span, trace)?;
        Ok(span)
    }
}

pub(super) fn check_inside<S>(span: Span, trace: &Trace<S>) -> Result<(), RangeError> {
    let extent = trace.timeline().extent;
    if span == Span::ALL {
        Ok(())
    } else if !trace.timeline().is_timed {
        Err(RangeError::Untimed)
    } else if span.within(extent).is_empty() {
        let [start, end] = [extent.start, extent.end].map(|time| trace.scale().instant(time));
        Err(RangeError::Outside { start, end })
    } else {
        Ok(())
    }
}
