//! Finds single runs and gaps anywhere in a trace, decoding a page or two at the most.

use swoscope_decoder::Cycles;

use super::{Lane, Pages};
use crate::timeline::{Gap, Row, Run, RunId, Span, Spans, TaskId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Back,
    Forward,
}

/// Of one lane's spans that ended in a page: the first start, the last, and the longest span.
#[derive(Clone, Copy, Debug)]
pub(super) struct Landmarks {
    first: Cycles,
    last: Cycles,
    longest: Span,
}

impl Landmarks {
    #[inline]
    pub(super) fn of(span: Span) -> Self {
        Self { first: span.start, last: span.start, longest: span }
    }

    #[inline]
    pub(super) fn add(&mut self, span: Span) {
        self.last = span.start;
        if span.len() > self.longest.len() {
            self.longest = span;
        }
    }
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
        let of_page = self.pages.get(page).map_or(&self.landmarks[..], |page| &page.landmarks);
        let mut found = of_page.get(lane.index()).copied().flatten();
        let open = self
            .open_runs
            .iter()
            .filter(|&&(task, _)| Lane::Task(task) == lane && page == self.pages.len());
        open.for_each(|&(_, span)| found.get_or_insert(Landmarks::of(span)).add(span));
        found
    }

    /// The first start of a run or a gap from `time` on, or the last one before it.
    pub(crate) fn start_beside(
        &mut self,
        lane: Lane,
        time: Cycles,
        direction: Direction,
    ) -> Option<Cycles> {
        let mut pages =
            (0..=self.pages.len()).filter_map(|page| Some((page, self.landmarks(page, lane)?)));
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
        self.fetch(span)
            .map(|store| store.longest(task, span))
            .unwrap_or_else(|| self.longest_of_pages(task, span))
    }

    /// The same, but only each page's longest run is considered.
    pub(crate) fn longest_of_pages(&self, task: TaskId, span: Span) -> Option<RunId> {
        let pages = self.tape.touching(span).start..=self.pages.len();
        let longest =
            pages.filter_map(|page| Some(self.landmarks(page, Lane::Task(task))?.longest));
        let touching =
            longest.take_while(|run| run.start < span.end).filter(|run| run.end >= span.start);
        let best = touching.reduce(|best, run| if run.len() > best.len() { run } else { best })?;
        Some(RunId { task, at: best.start })
    }
}
