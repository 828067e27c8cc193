//! For how long each task had a core: as stamped, at least and at most.

use swoscope_decoder::Cycles;

use crate::model::{Aspect, ByAspect, Ongoing, Span, TaskId, Unclear};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct TaskTime {
    pub(super) stamped: Cycles,
    /// The part of that which late timestamps leave in doubt.
    pub(super) unproved: Cycles,
    /// The unclear stretches that it was seen in.
    pub(super) unclear: Cycles,
    /// The part of those that can hide others too.
    hiding: Cycles,
}

impl TaskTime {
    pub(super) fn certain(self) -> Cycles {
        self.stamped - self.unproved
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CoreTime {
    tasks: Vec<TaskTime>,
    /// The unclear stretches in which anybody can have run.
    hiding: Cycles,
    /// On any core.
    pub(super) untraced: ByAspect<Cycles>,
    untraced_until: ByAspect<Cycles>,
}

impl CoreTime {
    #[inline]
    pub(super) fn task_mut(&mut self, task: TaskId) -> &mut TaskTime {
        task.slot(&mut self.tasks)
    }

    pub(super) fn task(&self, task: TaskId) -> TaskTime {
        self.tasks.get(task.index()).copied().unwrap_or_default()
    }

    /// The time in which the task was not seen, and can still have run.
    pub(super) fn hidden(&self, task: TaskId) -> Cycles {
        self.hiding - self.task(task).hiding
    }

    pub(super) fn add_unclear(&mut self, unclear: &Unclear, range: Span) {
        let len = unclear.span.within(range).len();
        let hiding = if unclear.may_hide_others { len } else { Cycles::ZERO };
        self.hiding += hiding;
        for &task in &unclear.seen {
            let time = self.task_mut(task);
            time.unclear += len;
            time.hiding += hiding;
        }
    }

    pub(super) fn add_untraced(&mut self, aspect: Aspect, span: Span, range: Span) {
        let new_part = span.within(Span::new(self.untraced_until[aspect], Cycles::MAX));
        self.untraced[aspect] += new_part.within(range).len();
        self.untraced_until[aspect] = self.untraced_until[aspect].max(span.end);
    }

    pub(super) fn add_ongoing(&mut self, ongoing: &Ongoing, range: Span) {
        self.add_unclear(&ongoing.unclear, range);
        for aspect in Aspect::ALL {
            self.add_untraced(aspect, ongoing.untraced[aspect].unwrap_or_default(), range);
        }
        if ongoing.is_in_gap {
            return;
        }
        let len = ongoing.span.within(range).len();
        for &task in ongoing.task.iter().chain(&ongoing.regions) {
            let time = self.task_mut(task);
            time.stamped += len;
            if !ongoing.is_certain {
                time.unproved += len;
            }
        }
    }
}
