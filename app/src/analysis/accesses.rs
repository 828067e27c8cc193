//! Who reads and writes each watched variable, and where an update was lost.

use std::collections::BTreeMap;

use swoscope_decoder::{Access, Cycles};

use crate::model::{Sample, TaskId};

const MAX_LISTED_RACES: usize = 10_000;

/// A task read the variable and wrote it back, and another task's write between the two was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LostUpdate {
    pub(crate) task: TaskId,
    pub(crate) read_at: Cycles,
    pub(crate) written_at: Cycles,
    pub(crate) lost_task: TaskId,
    pub(crate) lost_at: Cycles,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AccessSummary {
    /// By task; `None` is an unknown context.
    pub(crate) writers: BTreeMap<Option<TaskId>, u64>,
    pub(crate) readers: BTreeMap<Option<TaskId>, u64>,
    pub(crate) lost_update_count: u64,
    pub(crate) lost_updates: Vec<LostUpdate>,
    has_losses: bool,
    /// Each running task's latest read, and the first write by another since.
    open_reads: BTreeMap<TaskId, (Cycles, Option<(TaskId, Cycles)>)>,
}

impl AccessSummary {
    pub(super) fn add(&mut self, sample: &Sample) {
        if *sample == Sample::blank(sample.at) {
            self.has_losses = true;
            self.open_reads.clear();
        }
        let Some(access) = sample.access else { return };
        let counts = if access == Access::Write { &mut self.writers } else { &mut self.readers };
        *counts.entry(sample.task).or_default() += 1;
        let Some(task) = sample.task else {
            // It may have been a reader's own, which ends or renews its update.
            return self.open_reads.clear();
        };
        if access == Access::Read {
            self.open_reads.insert(task, (sample.at, None));
            return;
        }
        if let Some((read_at, Some((lost_task, lost_at)))) = self.open_reads.remove(&task) {
            self.lost_update_count += 1;
            let race = LostUpdate { task, read_at, written_at: sample.at, lost_task, lost_at };
            if self.lost_updates.len() < MAX_LISTED_RACES {
                self.lost_updates.push(race);
            }
        }
        for (_, intruder) in self.open_reads.values_mut() {
            intruder.get_or_insert((task, sample.at));
        }
    }

    pub(super) fn may_hide_races(&self) -> bool {
        self.has_losses || self.writers.contains_key(&None) || self.readers.contains_key(&None)
    }

    /// A read is not carried into the task's next run, or across a gap.
    pub(super) fn end_run(&mut self, task: TaskId) {
        self.open_reads.remove(&task);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `r1` is a read by task 1, `w1` a write, and `e1` the end of its run.
    fn races(words: &str) -> Vec<(u16, u16)> {
        let mut summary = AccessSummary::default();
        for word in words.split(' ') {
            let task = TaskId(word[1..].parse().unwrap());
            let access = if word.starts_with('r') { Access::Read } else { Access::Write };
            let sample = Sample {
                at: Cycles::ZERO,
                task: Some(task),
                access: Some(access),
                value: None,
                pc: None,
            };
            if word.starts_with('e') { summary.end_run(task) } else { summary.add(&sample) }
        }
        summary.lost_updates.iter().map(|race| (race.task.0, race.lost_task.0)).collect()
    }

    #[test]
    fn only_a_write_between_a_read_and_its_write_is_lost() {
        assert_eq!(races("r1 r2 w2 e2 w1"), [(1, 2)]);
        for no_race in ["r1 w1 r2 w2", "r1 r2 e2 w1", "r1 w2 r1 w1", "r1 e1 w2 w1", "w1 w2 w1"] {
            assert_eq!(races(no_race), [], "{no_race}");
        }
    }
}
