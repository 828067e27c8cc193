//! Writes to the words of a kernel or an executor, which comparators report.

use std::collections::BTreeMap;
use std::sync::Arc;

use swoscope_capture::Setup;
use swoscope_decoder::firmware::{Meaning, TaskKind, ThreadField};
use swoscope_decoder::{Access, Address, Comparator, Exception, Watch, Width};

use crate::ingest::vocabulary::{Change, Context, Poll};
use crate::model::{MarkCounts, MarkId, polled_tasks};

#[derive(Clone, Copy, Debug)]
enum Reading {
    Switch,
    Census,
    Thread(Address, ThreadField),
    Flag { task: MarkId, sees_next: bool },
    RunQueue(Exception),
}

#[derive(Clone, Debug)]
pub(super) struct SensorTranslator {
    /// By comparator.
    readings: [Option<Reading>; 4],
    /// By handle, each with whether its flag is watched.
    queued_tasks: Arc<BTreeMap<Address, (MarkId, bool)>>,
}

impl SensorTranslator {
    pub(super) fn new(setup: &Setup) -> Self {
        let polled = polled_tasks(setup);
        let id_of = |name: &String| Some(MarkId::Polled(polled.binary_search(name).ok()? as u32));
        let reading = |comparator: Comparator| {
            if setup.thread_comparator == Some(comparator) {
                return Some(Reading::Switch);
            }
            match &setup.sensors.get(&comparator)?.meaning {
                Meaning::Census => Some(Reading::Census),
                &Meaning::Thread(handle, field) => Some(Reading::Thread(handle, field)),
                Meaning::Pending { task } => {
                    let sees_next = sees_all_beside(task, &polled, setup);
                    Some(Reading::Flag { task: id_of(task)?, sees_next })
                }
                &Meaning::RunQueue { host } => Some(Reading::RunQueue(host)),
                _ => None,
            }
        };
        let declared = setup.names.kernel.iter().flat_map(|kernel| &kernel.threads);
        let queued_tasks = declared.chain(&setup.threads).filter_map(|task| {
            let name = task.name.as_ref()?;
            let flag = Meaning::Pending { task: name.clone() };
            let is_followed = setup.sensors.values().any(|sensor| sensor.meaning == flag);
            Some((task.handle, (id_of(name)?, is_followed)))
        });
        Self {
            readings: [0, 1, 2, 3].map(Comparator).map(reading),
            queued_tasks: Arc::new(queued_tasks.collect()),
        }
    }

    /// `None` for a comparator that watches a variable.
    #[inline]
    pub(super) fn translate(&self, watch: Watch, counts: &mut MarkCounts) -> Option<Change> {
        let reading = (*self.readings.get(usize::from(watch.comparator.0))?)?;
        if let Reading::Switch = reading {
            return watch.word_written().map(|handle| Change::ThreadChosen(Address(handle)));
        }
        let written = watch.value().filter(|_| watch.access() == Some(Access::Write));
        let change = written.and_then(|(width, value)| self.read(reading, width, value, counts));
        Some(change.unwrap_or(Change::Nothing))
    }

    /// A store of another width is one that clears or copies a whole block.
    #[inline(never)]
    fn read(
        &self,
        reading: Reading,
        width: Width,
        value: u32,
        counts: &mut MarkCounts,
    ) -> Option<Change> {
        Some(match (reading, width) {
            (Reading::Census, Width::Word) => Change::Census(value),
            (Reading::Thread(handle, field), _) => {
                Change::Thread(handle, field.read(value, width.bytes() as u32)?)
            }
            (Reading::Flag { task, sees_next }, Width::Byte) if value == 0 => {
                Change::Poll(Poll::Began { task, sees_next })
            }
            (Reading::Flag { task, .. }, Width::Byte) => Change::BecameReady(Context::Task(task)),
            (Reading::RunQueue(host), Width::Word) if value == 0 => {
                Change::Poll(Poll::BatchTaken { host })
            }
            (Reading::RunQueue(host), Width::Word) => {
                let known = self.queued_tasks.get(&Address(value));
                counts.all += 1;
                counts.unknown += u64::from(known.is_none());
                let is_followed = known.is_some_and(|&(_, is_followed)| is_followed);
                Change::Poll(Poll::Queued { host, task: known.map(|&(task, _)| task), is_followed })
            }
            _ => return None,
        })
    }
}

/// Whether all the tasks that may share an executor with `task` are seen.
fn sees_all_beside(task: &str, polled: &[String], setup: &Setup) -> bool {
    let own = setup.names.task(task).and_then(|task| task.priority);
    let mut software = setup.names.tasks.iter().filter(|other| other.kind == TaskKind::Software);
    software.all(|other| {
        polled.contains(&other.name) || own.zip(other.priority).is_some_and(|(own, its)| own != its)
    })
}
