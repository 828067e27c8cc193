//! Numbers the events or lines of a whole trace, and decodes only the pages whose rows are shown.

use std::ops::Range;

use eframe::egui::Ui;
use swoscope_decoder::{Cycles, Event};

use super::message::Scene;
use crate::ingest::Sink;
use crate::model::LogLine;
use crate::session::Query;
use crate::storage::{Pages, Question, SealedPage};

const CACHED_PAGES: usize = 2;

/// Picks rows out of a trace.
pub(super) trait Filter: Clone + Send + 'static {
    type Row: Clone + Send + 'static;
    const WANTS_LINES: bool = false;

    fn events(&mut self, _events: &[Event], _rows: &mut Vec<Self::Row>) {}
    fn line(&mut self, _line: &LogLine, _rows: &mut Vec<Self::Row>) {}
    /// A page's number of rows, if that is known without decoding it.
    fn count(&self, page: &SealedPage) -> Option<u64>;
    fn time(row: &Self::Row) -> Cycles;
}

#[derive(Clone)]
pub(super) struct Index<F: Filter> {
    filter: F,
    /// Each page that has rows, with their numbers.
    pages: Vec<(usize, Range<usize>)>,
    /// The rows after those of the pages.
    rest: Vec<F::Row>,
    skimmed: usize,
}

impl<F: Filter> Index<F> {
    fn new(filter: F) -> Self {
        Self { filter, pages: Vec::new(), rest: Vec::new(), skimmed: 0 }
    }

    fn rows_in_pages(&self) -> usize {
        self.pages.last().map_or(0, |(_, rows)| rows.end)
    }
}

impl<F: Filter> Sink for Index<F> {
    fn events(&mut self, events: &[Event]) {
        self.filter.events(events, &mut self.rest);
    }

    fn wants_lines(&self) -> bool {
        F::WANTS_LINES
    }

    fn line(&mut self, line: &LogLine) {
        self.filter.line(line, &mut self.rest);
    }
}

impl<F: Filter> Question for Index<F> {
    type Value = Self;

    fn skims(&mut self, page: &SealedPage) -> bool {
        self.filter.count(page).map(|count| self.skimmed = count as usize).is_some()
    }

    fn end_page(&mut self, page: usize) {
        let (first, count) =
            (self.rows_in_pages(), std::mem::take(&mut self.skimmed) + self.rest.len());
        self.pages.extend((count > 0).then_some((page, first..first + count)));
        self.rest.clear();
    }

    fn answer(self) -> Self {
        self
    }
}

pub(super) struct Listing<K, F: Filter> {
    index: Query<K, Index<F>>,
    /// A page that cannot be read has no rows here.
    cached: Vec<(usize, Vec<F::Row>)>,
}

impl<K, F: Filter> Default for Listing<K, F> {
    fn default() -> Self {
        Self { index: Query::default(), cached: Vec::new() }
    }
}

impl<K: PartialEq, F: Filter> Listing<K, F> {
    /// The number of rows, once it is known.
    pub(super) fn refresh(
        &mut self,

        scene: Scene<'_>,
        key: K,
        filter: impl FnOnce(&K) -> F,
    ) -> Option<usize> {
        let index = self.index.get(scene.runner, scene.trace, key, |key| {
            self.cached.clear();
            Index::new(filter(key))
        })?;
        Some(index.rows_in_pages() + index.rest.len())
    }

    pub(super) fn status(&self, ui: &mut Ui, scene: Scene<'_>) {
        scene.show_status(ui, self.index.status());
    }

    /// The rows of the page that is at `place` in the index, and the first one's number.
    fn rows(&mut self, pages: &Pages, place: usize) -> Option<(usize, &[F::Row])> {
        let index = self.index.current()?;
        let Some((page, numbers)) = index.pages.get(place) else {
            return Some((index.rows_in_pages(), &index.rest));
        };
        let found =
            self.cached.iter().position(|(cached, _)| cached == page).unwrap_or_else(|| {
                let mut read = Index::new(index.filter.clone());
                let is_there = pages.replay_log().replay(*page, &mut read).is_ok();
                self.cached.truncate(CACHED_PAGES - 1);
                self.cached.insert(0, (*page, if is_there { read.rest } else { Vec::new() }));
                0
            });
        Some((numbers.start, &self.cached[found].1))
    }

    /// `None` for a row that is no longer in the recording.
    pub(super) fn row(&mut self, pages: &Pages, number: usize) -> Option<F::Row> {
        let place =
            self.index.current()?.pages.partition_point(|(_, numbers)| numbers.end <= number);
        let (first, rows) = self.rows(pages, place)?;
        rows.get(number - first).cloned()
    }

    /// How many rows lie before `time`.
    pub(super) fn before(&mut self, pages: &Pages, time: Cycles) -> Option<usize> {
        let page = pages.replay_log().page_at(time);
        let place = self.index.current()?.pages.partition_point(|&(listed, _)| listed < page);
        let (first, rows) = self.rows(pages, place)?;
        Some(first + rows.partition_point(|row| F::time(row) < time))
    }
}
