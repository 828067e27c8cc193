//! Finds single runs and gaps anywhere in a trace, decoding a page or two at the most.

use swoscope_decoder::Cycles;

use super::page_summary::Landmarks;
use super::{Lane, Pages};
use crate::model::{Gap, Run, RunId, Span, TaskId};
use crate::storage::{Row, Spans};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Back,
    Forward,
}

/// The first start from `time` on, or the last one before it.
fn start_beside<R: Row<N>, const N: usize>(
    spans: &Spans<R, N>,
    time: Cycles,
    direction: Direction,
) -> Option<Cycles> {
    let index =
        spans.starting_before(time).checked_sub(usize::from(direction == Direction::Back))?;
    (index < spans.len()).then(|| spans.span(index).start)
}

impl Pages {
    fn landmarks(&self, page: usize, lane: Lane) -> Option<Landmarks> {
        match self.sealed.get(page) {
            Some(summary) => summary.landmarks(lane),
            None => self.open.landmarks(lane),
        }
    }

    /// The first start of a run or a gap from `time` on, or the last one before it.
    pub(crate) fn start_beside(
        &mut self,
        lane: Lane,
        time: Cycles,
        direction: Direction,
    ) -> Option<Cycles> {
        let mut pages =
            (0..=self.sealed.len()).filter_map(|page| Some((page, self.landmarks(page, lane)?)));
        let (page, Landmarks { first, last, .. }) = match direction {
            Direction::Forward => pages.find(|(_, marks)| marks.last >= time)?,
            Direction::Back => pages.rfind(|(_, marks)| marks.first < time)?,
        };
        if time <= first || time > last {
            return Some(time.clamp(first, last));
        }
        let store = self.fetch_pages(page..page + 1)?;
        match lane {
            Lane::Task(task) => start_beside(&store.track(task).runs, time, direction),
            _ => start_beside(store.gaps(), time, direction),
        }
    }

    /// `None` also where the detail is no longer in the recording.
    pub(crate) fn fetch_run(&mut self, id: RunId) -> Option<Run> {
        self.fetch(Span::at(id.at))?.run(id)
    }

    pub(crate) fn fetch_gap(&mut self, start: Cycles) -> Option<Gap> {
        let store = self.fetch(Span::at(start))?;
        store.gap_at(store.gaps().starting_before(start + Cycles(1)).checked_sub(1)?)
    }

    /// The longest run that touches `span`.
    pub(crate) fn fetch_longest(&mut self, task: TaskId, span: Span) -> Option<RunId> {
        match self.fetch(span) {
            Some(store) => store.longest(task, span),
            None => self.longest_of_pages(task, span),
        }
    }

    /// The same, but only each page's longest run is considered.
    pub(crate) fn longest_of_pages(&self, task: TaskId, span: Span) -> Option<RunId> {
        let pages = self.replay_log.touching(span).start..=self.sealed.len();
        let longest =
            pages.filter_map(|page| Some(self.landmarks(page, Lane::Task(task))?.longest));
        let touching =
            longest.take_while(|run| run.start < span.end).filter(|run| run.end >= span.start);
        let best = touching.reduce(|best, run| if run.len() > best.len() { run } else { best })?;
        Some(RunId { task, at: best.start })
    }
}
