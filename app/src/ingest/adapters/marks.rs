//! Marks: the marker crate's, on stimulus ports or in records, and RTIC Scope's, which come
//! through two comparators. This is the one place that recognises them.

use std::sync::Arc;

use swoscope_decoder::firmware::{Mark, MarkAction, MarkKind, Names, TaskKind};
use swoscope_decoder::{Event, Exception, Width};

use crate::ingest::vocabulary::{Change, Context, Value};
use crate::model::{MarkCounts, MarkId, SignalOrigin, has_run_marks, tasks_served_by};

/// A mark that the firmware's names have, for those who show events one by one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SentMark<'a> {
    pub(crate) id: MarkId,
    pub(crate) kind: MarkKind,
    pub(crate) name: &'a str,
    pub(crate) action: MarkAction,
}

pub(crate) fn mark_in<'a>(names: &'a Names, event: &Event) -> Option<SentMark<'a>> {
    let (byte, action) = names.mark_in(event)?;
    let mark = names.marks.get(&byte)?;
    Some(SentMark { id: MarkId::Byte(byte), kind: mark.kind, name: &mark.name, action })
}

/// What a mark's byte refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    /// A task whose starts and ends are its handler's, so that only its ready marks say anything.
    Handler(Exception),
    SoftwareTask,
    Region,
    /// A task that has no track to put the mark on.
    Trackless,
}

impl Subject {
    fn of(mark: &Mark, names: &Names) -> Self {
        let task = match mark.kind {
            MarkKind::Task | MarkKind::Ready => names.task(&mark.name),
            _ => None,
        };
        let Some(task) = task else {
            return if mark.kind == MarkKind::Ready { Self::Trackless } else { Self::Region };
        };
        if task.kind == TaskKind::Software && has_run_marks(names, &mark.name) {
            return Self::SoftwareTask;
        }
        match task.exception {
            Some(number) if task.kind == TaskKind::Hardware => Self::Handler(number),
            Some(number) if tasks_served_by(names, number).count() == 1 => Self::Handler(number),
            _ => Self::Trackless,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct MarkTranslator {
    names: Arc<Names>,
    /// By byte. `None` for one that the names do not have.
    subjects: Arc<[Option<Subject>; 256]>,
}

impl MarkTranslator {
    pub(super) fn new(names: &Names) -> Self {
        let mut subjects = [None; 256];
        for (&byte, mark) in &names.marks {
            subjects[usize::from(byte)] = Some(Subject::of(mark, names));
        }
        Self { names: Arc::new(names.clone()), subjects: Arc::new(subjects) }
    }

    /// `None` for an event that is no mark.
    #[inline]
    pub(super) fn translate(&self, event: &Event, counts: &mut MarkCounts) -> Option<Change> {
        let Some((byte, action)) = self.names.mark_in(event) else {
            let (id, value) = self.names.value_in(event)?;
            let bits = value.map(|value| (Width::Word, value.cast_unsigned()));
            return Some(Change::Value(Value {
                origin: SignalOrigin::Mark(id),
                access: None,
                bits,
                pc: None,
            }));
        };
        counts.all += 1;
        let Some(subject) = self.subjects[usize::from(byte)] else {
            counts.unknown += 1;
            return Some(Change::Nothing);
        };
        let id = MarkId::Byte(byte);
        Some(match (subject, action) {
            (Subject::Handler(number), MarkAction::Ready) => {
                Change::BecameReady(Context::Exception(number))
            }
            (Subject::Handler(number), _) => Change::Mentioned(Context::Exception(number)),
            (Subject::SoftwareTask, MarkAction::Ready) => Change::BecameReady(Context::Task(id)),
            (Subject::SoftwareTask, MarkAction::Begin) => Change::TaskBegan(id),
            (Subject::SoftwareTask, MarkAction::End) => Change::TaskEnded(id),
            (Subject::Region, MarkAction::Begin) => Change::RegionBegan(id),
            (Subject::Region, MarkAction::End) => Change::RegionEnded(id),
            _ => Change::Nothing,
        })
    }
}
