//! What a reader should know of the firmware's recorder, and of its log.

use swoscope_capture::{Diagnosis, FirmwareMatch, Plan};
use swoscope_decoder::firmware::KernelKind;

use super::{Confidence, Quality};
use crate::analysis::TraceFacts;
use crate::base::text::{counted, grouped, sentence};
use crate::model::TaskKind;

impl Quality {
    pub(super) fn judge_recorder(&mut self, facts: TraceFacts<'_>) {
        let TraceFacts { setup, timeline, .. } = facts;
        let Some(recorder) = setup.recorder else { return };
        if setup.plan != Plan::Recorder {
            let text = "The firmware has the recorder, which this capture did not read. Its marks go there.";
            return self.note(text, Some("Use the recorder plan."));
        }
        if recorder.has_lost_vectors {
            self.add(Confidence::Low, sentence(&Diagnosis::VectorsMoved.to_string()), None);
        }
        if recorder.has_junk {
            self.add(Confidence::Partial, sentence(&Diagnosis::RecorderJunk.to_string()), None);
        }
        if recorder.may_omit_sleep {
            let text = "The first part was recorded with no probe attached, when the cycle counter can stand still in sleep. Pauses between runs may have been longer there.";
            self.add(
                Confidence::Partial,
                text,
                Some("Time the recorder by a timer that runs in sleep."),
            );
        }
        if recorder.has_restarted {
            let text = "The trace starts with what led up to the board's last restart.";
            self.note(text, Some("Reset the board as you connect, for a trace without that."));
        }
        if timeline.value_losses > 0 {
            let places = counted(timeline.value_losses, "place");
            let text = format!(
                "Watched accesses or PC samples are missing in {places}. The runs are not."
            );
            self.add(Confidence::Partial, text, Some("Watch less, or sample less often."));
        }
        self.note_cost(facts, recorder.run_instructions);
        self.note_missing_hooks(facts);
    }

    fn note_cost(&mut self, facts: TraceFacts<'_>, instructions: Option<u32>) {
        let tasks = &facts.timeline.tasks;
        let handlers = tasks
            .ids()
            .filter(|&id| matches!(tasks[id].kind, TaskKind::Hardware | TaskKind::Dispatcher));
        let runs: u64 = handlers.map(|id| facts.statistics.task(id).measured_runs).sum();
        let Some(instructions) = instructions else {
            return self.note(
                "The recorder adds its own code and two readings of its timer to each run.",
                None,
            );
        };
        let observed =
            facts.statistics.duration().map(|it| it.0 as f64 * facts.statistics.observed_share());
        let Some((cycles, clock)) = observed.filter(|&cycles| cycles > 0.0).zip(facts.setup.clock)
        else {
            return;
        };
        let per_second = (runs * u64::from(instructions)) as f64 * clock.0 as f64 / cycles;
        let text = format!(
            "The recorder's wrapper took {} instructions a second. All but two of a run's {instructions} count towards what it preempts.",
            grouped(per_second as u64)
        );
        self.note(text, None);
    }

    fn note_missing_hooks(&mut self, facts: TraceFacts<'_>) {
        let tasks = &facts.timeline.tasks;
        let Some(kernel) = &facts.setup.names.kernel else { return };
        if tasks.has_threads() || tasks.ids().any(|id| tasks[id].kind == TaskKind::Software) {
            return;
        }
        let advice = match kernel.kind {
            KernelKind::FreeRtos => {
                "Include swoscope_freertos.h at the end of FreeRTOSConfig.h, or use the threads plan."
            }
            KernelKind::Embassy => {
                "Switch on the trace feature of embassy-executor and the embassy feature of swoscope-trace, or use the threads plan."
            }
            _ => "The threads plan shows them.",
        };
        self.note(
            format!("{} has told the recorder nothing of what it runs.", kernel.kind.title()),
            Some(advice),
        );
    }

    pub(super) fn judge_log(&mut self, facts: TraceFacts<'_>) {
        let frames = counted(facts.timeline.unread_frames, "defmt frame");
        let (text, advice) = match &facts.setup.names.log_table {
            _ if facts.timeline.unread_frames == 0 => return,
            None => (
                format!("The log has {frames}, and no table to read that by."),
                "Give the firmware's ELF.",
            ),
            Some(_) if facts.setup.firmware == FirmwareMatch::Mismatch => (
                format!("The ELF's table is another firmware's, which leaves {frames} unread."),
                "Give the ELF that the target was flashed with.",
            ),
            Some(_) => (
                format!("The ELF's table does not fit {frames}."),
                "If that is most of them, the ELF is another build's, or its defmt is newer than this program. Otherwise bytes were lost: give the log a larger buffer.",
            ),
        };
        self.note(text, Some(advice));
    }
}
