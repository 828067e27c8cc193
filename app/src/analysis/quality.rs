//! How far a trace can be trusted, why, and what to change.

use serde::Serialize;
use swoscope_capture::FirmwareMatch;
use swoscope_decoder::etm::Version;
use swoscope_decoder::{Framing, GapCause, Prescaler, StreamId};

use super::cause_story;
use crate::text::{counted, grouped, percent, sentence};
use crate::timeline::MOST_TRACKS;
use crate::trace::Trace;

pub(crate) const MISMATCH: &str =
    "The target does not run the firmware that the ELF holds, so the names may be wrong.";
/// With less of the trace observed than this, its figures say little about the firmware.
const LEAST_USEFUL_SHARE: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Confidence {
    Low,
    Partial,
    High,
}

impl Confidence {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Partial => "partial",
            Self::High => "high",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Reason {
    /// The most confidence that it leaves. A mere note leaves `High`.
    #[serde(rename = "confidence")]
    pub(crate) limit: Confidence,
    pub(crate) text: String,
    pub(crate) advice: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Quality {
    pub(crate) confidence: Confidence,
    /// The gravest first.
    pub(crate) reasons: Vec<Reason>,
}

/// Whether it could be audited for silent losses, but is not.
pub(crate) fn lacks_sync_period<S>(trace: &Trace<S>) -> bool {
    trace.counts.syncs > 1 && trace.nesting.is_timed() && trace.setup.decoding.sync_period.is_none()
}

/// Why a trace has no instructions to show, if it has none.
pub(crate) fn why_no_windows<S>(trace: &Trace<S>) -> Option<&'static str> {
    match trace.windows.totals.version {
        _ if trace.windows.count() > 0 => None,
        Some(Version::V4) => Some(
            "its instruction trace is ETMv4, that of the Cortex-M7, M33 and later. Only ETMv3, that of the M3 and M4, is decoded",
        ),
        Some(_) => {
            Some("the ETM sent no window that could be read. Check that the traced function runs")
        }
        None => Some("the trace has no ETM windows. Record some with --etm FUNCTION"),
    }
}

impl Quality {
    pub(crate) fn of<S>(trace: &Trace<S>) -> Self {
        let mut quality = Self { confidence: Confidence::High, reasons: Vec::new() };
        quality.add_losses(trace);
        quality.add_firmware(trace);
        quality.add_notes(trace);
        quality.add_rtt(trace);
        quality.add_etm(trace);
        quality.reasons.sort_by_key(|reason| reason.limit);
        quality
    }

    /// The reasons that lower the confidence.
    pub(crate) fn doubts(&self) -> impl Iterator<Item = &Reason> {
        self.reasons.iter().filter(|reason| reason.limit != Confidence::High)
    }

    fn add(&mut self, limit: Confidence, text: String, advice: Option<&'static str>) {
        self.confidence = self.confidence.min(limit);
        self.reasons.push(Reason { limit, text, advice });
    }

    fn add_losses<S>(&mut self, trace: &Trace<S>) {
        let (counts, statistics) = (trace.counts, trace.statistics());
        if counts.is_noise() {
            let text = format!(
                "This looks like noise from a wrong baud rate: {} of {} bytes are malformed.",
                grouped(counts.malformed_bytes),
                grouped(counts.itm_bytes),
            );
            let advice =
                "Make the receiver's baud rate equal the core clock divided by the SWO prescaler.";
            self.add(Confidence::Low, text, Some(advice));
        } else if trace.nesting.events == 0
            && trace.windows.count() == 0
            && trace.nesting.extent().len().0 == 0
            && trace.is_finished
        {
            let advice = match trace.setup.decoding.is_rtt {
                true => {
                    "Check that the firmware calls swoscope_trace::rtt::start, and that a task has #[trace]."
                }
                false => "Check that the ITM and exception trace were switched on.",
            };
            self.add(Confidence::Low, "The trace holds no events.".into(), Some(advice));
        } else if statistics.observed_share() < LEAST_USEFUL_SHARE {
            let text =
                format!("Only {} of the trace was observed.", percent(statistics.observed_share()));
            self.add(Confidence::Low, text, None);
        }
        let unexplained = trace.nesting.contradictions - trace.nesting.restarts;
        if unexplained > 0 {
            let text = format!(
                "An entry or exit is missing in {} with no loss reported, so bytes may have been dropped.",
                counted(unexplained, "place")
            );
            self.add(Confidence::Partial, text, Some(cause_story(GapCause::ClockAudit).1));
        }
        for &(cause, count) in &statistics.gaps {
            let (what, advice) = cause_story(cause);
            let time = if cause.loses_time() {
                " An unknown amount of time is missing there."
            } else {
                ""
            };
            let text = format!("{} where {what}.{time}", counted(count, "gap"));
            self.add(Confidence::Partial, text, Some(advice));
        }
    }

    fn add_firmware<S>(&mut self, trace: &Trace<S>) {
        const CURE: Option<&str> =
            Some("Give the ELF that the target was flashed with, or flash this one.");
        if trace.setup.firmware == FirmwareMatch::Mismatch {
            self.add(Confidence::Low, MISMATCH.into(), CURE);
        }
        let nesting = &trace.nesting;
        if nesting.tasks.is_overfull {
            let text = format!(
                "The trace needs over {} tracks, so further marked tasks, spans and locks are left out.",
                grouped(MOST_TRACKS as u64)
            );
            self.add(
                Confidence::Partial,
                text,
                Some("Mark fewer functions. Each has a track in every task that calls it."),
            );
        }
        // Junk makes the odd stray mark, and only another firmware's names make this many.
        let marks_leave = if nesting.unknown_marks * 10 > nesting.marks {
            Confidence::Low
        } else {
            Confidence::Partial
        };
        for (count, what, limit) in [
            (nesting.foreign_addresses, "sampled instruction", Confidence::Partial),
            (nesting.unknown_marks, "mark", marks_leave),
        ] {
            if count > 0 {
                self.add(
                    limit,
                    format!("The ELF does not account for {}.", counted(count, what)),
                    CURE,
                );
            }
        }
        trace
            .setup
            .names
            .notes
            .iter()
            .for_each(|note| self.add(Confidence::High, note.clone(), None));
    }

    fn add_rtt<S>(&mut self, trace: &Trace<S>) {
        let counts = trace.counts;
        if trace.setup.decoding.is_rtt && trace.nesting.events > 0 {
            let (text, advice) = match trace.nesting.is_timed() {
                true => (
                    "These are marks sent over RTT. The time of a dispatcher itself, and of a handler without #[trace], counts towards what it preempts.",
                    None,
                ),
                false => (
                    "RTT carried only text, which has no times.",
                    Some("For tasks, call swoscope_trace::rtt::start in the firmware."),
                ),
            };
            self.add(Confidence::High, text.into(), advice);
        }
        if counts.dropped_records > 0 {
            let text = format!(
                "The firmware had no room for {}.",
                counted(counts.dropped_records, "record")
            );
            self.add(Confidence::Partial, text, None);
        }
        if counts.stray_marks > 0 {
            let text = format!(
                "Left out {} from a handler that is not traced.",
                counted(counts.stray_marks, "span or lock mark")
            );
            self.add(Confidence::Partial, text, Some("Add #[trace] to every handler."));
        }
    }

    /// A loss in the ETM's own stream cuts a window, and leaves the timeline as it is.
    fn add_etm<S>(&mut self, trace: &Trace<S>) {
        let (totals, count) = (trace.windows.totals, trace.windows.count());
        let mut note = |text: String, advice| self.add(Confidence::High, text, advice);
        if count > 0 {
            let advice =
                "See them with the ELF, in the Instructions tab or with `swoscope coverage`.";
            note(
                format!("The trace has {} of instructions.", counted(count, "ETM window")),
                Some(advice),
            );
        } else if let Some(why) = totals.version.and(why_no_windows(trace)) {
            note(sentence(why), None);
        }
        if totals.overflows > 0 {
            let text =
                format!("The ETM's FIFO overflowed in {}.", counted(totals.overflows, "place"));
            note(text, Some("Trace a shorter function, or raise the baud rate."));
        }
        if totals.losses > 0 {
            note(format!("ETM bytes were lost in {}.", counted(totals.losses, "place")), None);
        }
    }

    fn add_notes<S>(&mut self, trace: &Trace<S>) {
        let (counts, nesting) = (trace.counts, &trace.nesting);
        let mut note = |text: String, advice| self.add(Confidence::High, text, advice);
        if trace.setup.simulated {
            note("This trace is simulated. It does not come from a real chip.".into(), None);
        }
        trace.setup.notes.iter().for_each(|text| note(text.clone(), None));
        if trace.is_cut_short {
            note(
                "The file was not closed, or was cut off, so its last moments may be missing."
                    .into(),
                None,
            );
        }
        if !nesting.is_timed() && nesting.events > 0 && !trace.setup.decoding.is_rtt {
            note(
                "The trace has no timestamps, so it is shown in event order and has no durations."
                    .into(),
                Some("Switch on local timestamps (TSENA in ITM_TCR) when capturing."),
            );
        }
        let bounded: u64 =
            nesting.tasks.ids().map(|id| trace.statistics().task(id).bounded_runs).sum();
        if bounded > 0 {
            note(
                format!(
                    "Late timestamps leave {} with bounds instead of exact times.",
                    counted(bounded, "run")
                ),
                Some("A faster baud rate makes them rarer."),
            );
        }
        if nesting.restarts > 0 {
            let count = counted(nesting.restarts, "place");
            note(
                format!(
                    "Thread mode starts anew in {count} with a handler still active, as after a reset."
                ),
                None,
            );
        }
        for id in nesting
            .tasks
            .ids()
            .filter(|&id| nesting.tasks[id].exception.is_some_and(|number| number.is_fault()))
        {
            note(format!("The firmware faulted: {} ran.", nesting.tasks[id].name), None);
        }
        if lacks_sync_period(trace) {
            let advice = "Give the period, usually --sync-period 16777216, to have that checked.";
            note("The sync period is not known, so bytes that a probe dropped silently may have gone unnoticed.".into(), Some(advice));
        }
        if trace.setup.decoding.stream.is_some()
            && trace.streams.is_none()
            && trace.is_finished
            && trace.setup.decoding.framing != Some(Framing::Formatted)
        {
            note("The trace has no formatter frames, so --stream has no effect.".into(), None);
        }
        if counts.malformed_bytes > 0 && counts.resyncs == 0 && !counts.is_noise() {
            note(
                format!(
                    "Skipped {} that began no packet.",
                    counted(counts.malformed_bytes, "byte")
                ),
                None,
            );
        }
        if counts.reserved_packets > 0 {
            note(
                format!(
                    "Skipped {} of a reserved kind.",
                    counted(counts.reserved_packets, "packet")
                ),
                None,
            );
        }
        let prescaler = trace.setup.decoding.prescaler;
        if prescaler != Prescaler::By1 {
            note(
                format!(
                    "Timestamps are prescaled, so times are good to {} cycles.",
                    prescaler.divisor()
                ),
                None,
            );
        }
        if let Some(streams) = &trace.streams
            && let Some(chosen) =
                streams.chosen.filter(|_| streams.itm.len() + streams.other.len() > 1)
        {
            let itm = streams.itm.iter().filter(|&&id| id != chosen).map(|id| (id, "ITM"));
            let is_etm = streams.other.len() == 1 && trace.windows.totals.version.is_some();
            let others = itm
                .chain(streams.other.iter().map(|id| (id, if is_etm { "ETM" } else { "not ITM" })));
            let others: Vec<_> =
                others.map(|(StreamId(id), kind)| format!("stream {id} ({kind})")).collect();
            note(
                format!(
                    "This is formatter stream {}. The trace also has {}.",
                    chosen.0,
                    others.join(", ")
                ),
                (streams.itm.len() > 1)
                    .then_some("Choose another with --stream, or in the window's toolbar."),
            );
        }
    }
}
