//! What to add to the firmware, in the language that it is written in.

use swoscope_decoder::firmware::{KernelKind, Names, Task};

use super::Statistics;
use crate::model::{Share, Timeline};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    Rust,
    C,
}

impl Language {
    pub(crate) fn of(names: &Names) -> Self {
        let is_c = |task: &Task| match &task.location {
            Some(location) => !location.file.ends_with(".rs"),
            None => ["_Handler", "_IRQHandler", "_isr"].iter().any(|end| task.name.ends_with(end)),
        };
        let has_rust = names.rtic.is_some()
            || names
                .tasks
                .iter()
                .flat_map(|task| &task.location)
                .any(|at| at.file.ends_with(".rs"));
        let has_c_kernel = names.kernel.as_ref().is_some_and(|it| it.kind != KernelKind::Embassy);
        if !has_rust && (has_c_kernel || names.tasks.iter().any(is_c)) {
            Self::C
        } else {
            Self::Rust
        }
    }

    pub(crate) fn how_to_mark_ready(self) -> &'static str {
        match self {
            Self::Rust => {
                "Latency needs a ready mark, because exception trace does not say when an interrupt became pending. Add #[trace] to an async task, or ready!(task) before a pend or a spawn. An async task of RTIC 2 or Embassy can also be followed, with the ELF alone."
            }
            Self::C => {
                "Latency needs a ready mark, because nothing else says when an interrupt became pending. Include swoscope.h, and put SWOSCOPE_READY(its_handler) before the code that pends it. A kernel's thread can be followed, with the ELF alone."
            }
        }
    }

    pub(super) fn no_ready_mark(self) -> &'static str {
        match self {
            Self::Rust => {
                "no run has a ready mark: add #[trace] or ready!() to the firmware, or record with --follow"
            }
            Self::C => {
                "no run has a ready mark: add SWOSCOPE_READY() to the firmware, or record with --follow"
            }
        }
    }

    pub(crate) fn how_to_start_recorder(self) -> &'static str {
        match self {
            Self::Rust => {
                "Call swoscope_trace::record!() at start-up, with that crate's recorder feature."
            }
            Self::C => "Include swoscope.h, and call swoscope_start() at the top of main.",
        }
    }
}

/// What to say wherever a latency is not known.
pub(crate) fn how_to_get_latency(statistics: &Statistics, timeline: &Timeline) -> &'static str {
    if statistics.has_only_threads() {
        return "Latency needs the time at which a thread became ready, which its kernel's switches do not tell. Follow the thread: right-click its track, or record with --follow.";
    }
    if statistics.untraced().marks < Share::ALL {
        return Language::of(timeline.tasks.names()).how_to_mark_ready();
    }
    "Latency needs ready marks, which this plan does not trace. The tasks plan does, if the firmware has any."
}

#[cfg(test)]
mod tests {
    use swoscope_capture::{SimulatedBoard, Workload};

    use super::*;

    #[test]
    fn advice_is_in_the_firmware_s_language() {
        let advice = |workload| {
            Language::of(&SimulatedBoard::running(workload, 1).names()).how_to_mark_ready()
        };
        assert!(advice(Workload::Freertos).contains("SWOSCOPE_READY"));
        assert!(
            [Workload::Rtic, Workload::Embassy]
                .iter()
                .all(|&it| advice(it).contains("ready!(task)"))
        );
    }
}
