//! What findings need beside the statistics, gathered as the runs go by.

use swoscope_decoder::{Cycles, Event, EventKind, Exception};

use crate::analysis::Witness;
use crate::analysis::explain::{ENTRY_CYCLES, keeps_out};
use crate::ingest::Sink;
use crate::model::{Aspect, Gap, Metric, Run, RunId, Span, TaskId, Tasks, Timeline};

/// Critical sections of a kernel or a HAL are shorter than this.
const LONG_BLOCKING: Cycles = Cycles(2000);

/// All the runs of one task that a lower one held up in one way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocking {
    pub(super) task: TaskId,
    pub(super) holder: TaskId,
    /// With none, the holder kept the core in some way that is not marked.
    pub(super) lock: Option<TaskId>,
    pub(super) count: u64,
    /// The least that the longest latency among them was.
    pub(super) worst: Witness,
}

#[derive(Clone, Copy, Debug, Default)]
struct Turns {
    last: Span,
    /// The longest between two of them in which it is known who had the core.
    longest_absence: Span,
}

/// The last turn of another task or of a lock, within a run's wait. A lower task gets no further
/// turn until that run has ended.
#[derive(Clone, Copy, Debug)]
struct Overlap {
    run: RunId,
    latency: Cycles,
    /// What is certain of the wait.
    wait: Span,
    other: TaskId,
    turn: Span,
}

#[derive(Debug)]
pub(crate) struct Symptoms {
    /// Only what starts in here is counted.
    range: Span,
    /// Those in the range, unless that is everything.
    pub(crate) events: u64,
    turns: Vec<Turns>,
    /// The end of the last stretch in which anybody can have run.
    blind_until: Cycles,
    /// They wait for the tasks' priorities.
    overlaps: Vec<Overlap>,
    pub(super) blockings: Vec<Blocking>,
    pub(super) longest_gap: Option<Gap>,
}

impl Default for Symptoms {
    fn default() -> Self {
        Self {
            range: Span::ALL,
            events: 0,
            turns: Vec::new(),
            blind_until: Cycles::ZERO,
            overlaps: Vec::new(),
            blockings: Vec::new(),
            longest_gap: None,
        }
    }
}

impl Symptoms {
    /// The longest that others have kept the core from `task`, which may be until now.
    pub(super) fn longest_absence(&self, task: TaskId, timeline: &Timeline) -> Span {
        let turns = self.turns.get(task.index()).copied().unwrap_or_default();
        let now = timeline.ongoing.get(timeline.tasks[task].core.index());
        let is_absent = now.is_some_and(|now| {
            let is_traced = Aspect::ALL.iter().all(|&aspect| now.untraced[aspect].is_none());
            is_traced && !now.is_in_gap && now.task.is_some_and(|running| running != task)
        });
        let latest = self.absence(turns, timeline.extent.end);
        if is_absent && latest.len() > turns.longest_absence.len() {
            latest
        } else {
            turns.longest_absence
        }
    }

    fn absence(&self, turns: Turns, until: Cycles) -> Span {
        let since =
            if turns.last.is_empty() { until } else { turns.last.end.max(self.blind_until) };
        Span::new(since, until).within(self.range)
    }

    #[cold]
    fn note_absence(&mut self, task: TaskId, until: Cycles) {
        let absence = self.absence(self.turns[task.index()], until);
        let longest = &mut self.turns[task.index()].longest_absence;
        if absence.len() > longest.len() {
            *longest = absence;
        }
    }

    #[inline(never)]
    fn note_wait(&mut self, task: TaskId, run: &Run) {
        let Some(latency) = run.measure(Metric::Latency, None).map(|bounds| bounds.least) else {
            return;
        };
        let Span { start: ready, .. } = run.with_wait();
        let wait = Span::new(ready, ready + latency);
        let run = RunId { task, at: run.span.start };
        if !self.range.contains(run.at) {
            return;
        }
        for (other, turns) in (0..).map(TaskId).zip(&self.turns) {
            if turns.last.end > wait.start + ENTRY_CYCLES && turns.last.start < wait.end {
                self.overlaps.push(Overlap {
                    run,
                    latency,
                    wait,
                    other,
                    turn: turns.last.within(wait),
                });
            }
        }
    }

    fn add_blocking(&mut self, overlaps: &[Overlap], tasks: &Tasks) {
        let Overlap { run, latency, wait, .. } = overlaps[0];
        let locked = overlaps.iter().find_map(|overlap| {
            let holder = tasks[overlap.other].host?;
            let is_long = overlap.turn.end > wait.start + ENTRY_CYCLES;
            (is_long && keeps_out(tasks, overlap.other, run.task))
                .then_some((holder, Some(overlap.other)))
        });
        let is_masking = |overlap: &&Overlap| {
            let other = &tasks[overlap.other];
            overlap.turn.len() > LONG_BLOCKING
                && !other.kind.is_region()
                && other.core == tasks[run.task].core
                && tasks.is_less_urgent(overlap.other, run.task)
                && tasks.handler_beneath(run.task) != Some(Exception::THREAD)
        };
        let masked = || overlaps.iter().find(is_masking).map(|overlap| (overlap.other, None));
        let Some((holder, lock)) = locked.or_else(masked) else { return };
        let worst = Witness { value: latency, at: run.at };
        let is_like = |known: &&mut Blocking| {
            (known.task, known.holder, known.lock) == (run.task, holder, lock)
        };
        match self.blockings.iter_mut().find(is_like) {
            Some(known) => {
                known.count += 1;
                known.worst = known.worst.max(worst);
            }
            None => self.blockings.push(Blocking { task: run.task, holder, lock, count: 1, worst }),
        }
    }
}

impl Sink for Symptoms {
    fn restrict(&mut self, range: Span) {
        self.range = range;
    }

    fn events(&mut self, events: &[Event]) {
        if self.range != Span::ALL {
            let counts =
                |event: &&Event| self.range.contains(event.cycles) && event.kind != EventKind::Tick;
            self.events += events.iter().filter(counts).count() as u64;
        }
    }

    #[inline]
    fn busy(&mut self, task: TaskId, span: Span) {
        let turns = task.slot(&mut self.turns);
        if span.start - turns.last.end > turns.longest_absence.len() {
            self.note_absence(task, span.start);
        }
        self.turns[task.index()].last = span;
    }

    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        if run.ready.is_some_and(|ready| run.span.start - ready.at > ENTRY_CYCLES) {
            self.note_wait(task, run);
        }
    }

    fn gap(&mut self, gap: &Gap) {
        self.unknown(gap.span);
        let is_longer = self.longest_gap.is_none_or(|longest| longest.span.len() < gap.span.len());
        if is_longer
            && (self.range.contains(gap.span.start) || !gap.span.within(self.range).is_empty())
        {
            self.longest_gap = Some(*gap);
        }
    }

    fn untraced(&mut self, _: Aspect, span: Span) {
        self.unknown(span);
    }

    fn unknown(&mut self, span: Span) {
        self.blind_until = self.blind_until.max(span.end);
    }

    fn settle(&mut self, timeline: &Timeline) {
        let overlaps = std::mem::take(&mut self.overlaps);
        for of_one_run in overlaps.chunk_by(|a, b| a.run == b.run) {
            self.add_blocking(of_one_run, &timeline.tasks);
        }
    }
}
