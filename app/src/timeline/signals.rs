//! The sources of data in a trace: watched variables, stimulus ports, counters and PC samples.

use swoscope_capture::{Accesses, Setup};
use swoscope_decoder::firmware::{ValueKind, Variable};
use swoscope_decoder::{Access, Address, Comparator, Cycles, Event, EventKind, Port, Width};

use super::{Span, TaskId};
use crate::text::harmless;

/// A DWT event counter wraps after this many events.
const COUNTER_WRAP: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SignalId(pub(crate) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Watch(Comparator),
    Port(Port),
    Counter(&'static str),
    Pc,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signal {
    pub(crate) origin: Origin,
    pub(crate) variable: Option<Variable>,
    total: u32,
    /// Where its writes were not watched. The last has no end while that lasts.
    blind: Vec<Span>,
}

impl Signal {
    fn new(origin: Origin, variable: Option<Variable>) -> Self {
        Self { origin, variable, total: 0, blind: Vec::new() }
    }

    /// The first time from `at` on when a write would have gone unreported.
    pub(crate) fn blind_from(&self, at: Cycles) -> Option<Cycles> {
        self.blind.iter().find(|span| span.end > at).map(|span| span.start.max(at))
    }

    pub(crate) fn name(&self) -> String {
        match (&self.variable, self.origin) {
            (Some(variable), _) => harmless(&variable.name),
            (_, Origin::Watch(comparator)) => format!("Comparator {}", comparator.0),
            (_, Origin::Port(port)) => format!("Port {}", port.0),
            (_, Origin::Counter(name)) => format!("{} count", name.to_uppercase()),
            (_, Origin::Pc) => "PC".into(),
        }
    }

    pub(crate) fn kind(&self) -> ValueKind {
        self.variable.as_ref().map(|variable| variable.kind.clone()).unwrap_or_default()
    }
}

/// One access, write to a port, counter wrap or PC sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sample {
    pub(crate) at: Cycles,
    /// Who had the core, where the stream says.
    pub(crate) task: Option<TaskId>,
    pub(crate) access: Option<Access>,
    pub(crate) value: Option<(Width, u32)>,
    pub(crate) pc: Option<Address>,
}

impl Sample {
    /// Its value, if that is finite.
    pub(crate) fn number(&self, kind: &ValueKind) -> Option<f64> {
        self.value.map(|(width, bits)| kind.number(width, bits)).filter(|value| value.is_finite())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Signals {
    signals: Vec<Signal>,
    /// Each origin's latest signal. There are few, and PC samples are the most common by far.
    current: Vec<(Origin, SignalId)>,
}

impl Signals {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (SignalId, &Signal)> {
        self.signals.iter().enumerate().map(|(index, signal)| (SignalId(index), signal))
    }

    #[inline(always)]
    fn current(&self, origin: Origin) -> Option<SignalId> {
        self.current.iter().find(|(known, _)| *known == origin).map(|&(_, id)| id)
    }

    #[cold]
    fn add(&mut self, origin: Origin, variable: Option<Variable>) -> SignalId {
        let id = SignalId(self.signals.len());
        self.signals.push(Signal::new(origin, variable));
        self.current.retain(|(known, _)| *known != origin);
        self.current
            .insert(if origin == Origin::Pc { 0 } else { self.current.len() }, (origin, id));
        id
    }

    /// A comparator that is given another variable starts another signal.
    pub(super) fn describe(&mut self, setup: &Setup, now: Cycles) {
        for (&comparator, watch) in &setup.comparators {
            let (origin, variable) = (Origin::Watch(comparator), Some(watch.variable.clone()));
            if self.current(origin).is_none_or(|id| self[id].variable != variable) {
                self.add(origin, variable);
            }
        }
        for (index, signal) in self.signals.iter_mut().enumerate() {
            let (Origin::Watch(comparator), Some(_)) = (signal.origin, &signal.variable) else {
                continue;
            };
            let sees_writes = self.current.contains(&(signal.origin, SignalId(index)))
                && setup.comparators.get(&comparator).is_some_and(|watch| {
                    watch.accesses != Accesses::Reads && setup.instruments.watches.contains(watch)
                });
            match signal.blind.last_mut().filter(|span| span.end == Cycles::MAX) {
                Some(open) if sees_writes => open.end = now.max(open.start),
                None if !sees_writes => signal.blind.push(Span::new(now, Cycles::MAX)),
                _ => {}
            }
        }
    }

    #[inline]
    pub(super) fn samples(
        &mut self,
        event: &Event,
        task: Option<TaskId>,
        mut emit: impl FnMut(SignalId, Origin, &Sample),
    ) {
        let blank = Sample { at: event.cycles, task, access: None, value: None, pc: None };
        let mut send = |origin: Origin, mut sample: Sample| {
            let id = self.current(origin).unwrap_or_else(|| self.add(origin, None));
            if let Origin::Counter(_) = origin {
                let total = &mut self.signals[id.0].total;
                *total = total.wrapping_add(COUNTER_WRAP);
                sample.value = Some((Width::Word, *total));
            }
            emit(id, origin, &sample);
        };
        match event.kind {
            EventKind::PcSample(pc) => send(Origin::Pc, Sample { pc, ..blank }),
            EventKind::Stimulus { port, width, value } => {
                send(Origin::Port(port), Sample { value: Some((width, value)), ..blank })
            }
            EventKind::Text { channel, bytes } => {
                let value = Some((Width::Word, u32::from_le_bytes(bytes)));
                send(Origin::Port(Port(channel)), Sample { value, task: None, ..blank })
            }
            EventKind::Counter(counters) => {
                counters.names().for_each(|name| send(Origin::Counter(name), blank))
            }
            EventKind::Watch(watch) => {
                send(
                    Origin::Watch(watch.comparator),
                    Sample {
                        access: watch.access(),
                        value: watch.value(),
                        pc: watch.pc(),
                        ..blank
                    },
                );
            }
            _ => {}
        }
    }
}

impl std::ops::Index<SignalId> for Signals {
    type Output = Signal;

    fn index(&self, id: SignalId) -> &Signal {
        &self.signals[id.0]
    }
}

#[cfg(test)]
mod tests {
    use swoscope_capture::Watchpoint;

    use super::*;

    #[test]
    fn a_value_is_not_held_through_time_in_which_writes_were_not_watched() {
        let mut signals = Signals::default();
        let changes = [Some(Accesses::Writes), None, Some(Accesses::Both), Some(Accesses::Reads)];
        for (step, accesses) in (0..).zip(changes) {
            let mut setup = Setup::default();
            let watch =
                accesses.map(|accesses| Watchpoint::new(Variable::default(), accesses, false));
            // A comparator keeps its description after its watch is removed.
            setup.comparators.insert(Comparator(0), watch.clone().unwrap_or_default());
            setup.instruments.watches.extend(watch);
            signals.describe(&setup, Cycles(step * 100));
        }
        let ends = [50, 250, 350].map(|at| signals[SignalId(0)].blind_from(Cycles(at)));
        assert_eq!(ends, [100, 300, 350].map(|end| Some(Cycles(end))));
    }
}
