//! The few stretches of pages whose every run is in memory.

use std::ops::Range;

use super::replay_log::{PageGone, ReplayLog, ReplayStep};
use crate::ingest::Ingest;
use crate::storage::DetailStore;

/// No detail is given for a span of more pages.
pub(super) const MAX_PAGES: usize = 8;
/// An excerpt that grows with the trace is dropped at this size, by when there is a successor.
pub(super) const MAX_FOLLOWED_PAGES: usize = 2 * MAX_PAGES;
const MAX_EXCERPTS: usize = 5;

/// Keeps an excerpt that reaches the open page up to date.
#[derive(Debug)]
struct Follower {
    ingest: Ingest,
    /// How many of the open page's steps there were when it was loaded.
    steps_at_load: usize,
}

#[derive(Debug)]
pub(super) struct Excerpt {
    pub(super) pages: Range<usize>,
    pub(super) store: DetailStore,
    follower: Option<Follower>,
}

impl Excerpt {
    pub(super) fn load(log: &ReplayLog, pages: Range<usize>) -> Result<Self, PageGone> {
        let start = log.checkpoint(pages.start);
        let mut store = DetailStore::after(&start.previous_runs, &start.held);
        let mut follower = None;
        for page in pages.clone() {
            let ingest = log.replay(page, &mut store)?;
            if page == log.open_page() {
                follower = Some(Follower { ingest, steps_at_load: log.open.steps.len() });
            }
        }
        log.replay_late_items(pages.end - 1, &mut store);
        Ok(Self { pages, store, follower })
    }
}

pub(super) fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[derive(Debug, Default)]
pub(super) struct Excerpts {
    /// The one that was last used comes last.
    loaded: Vec<Excerpt>,
}

impl Excerpts {
    pub(super) fn covering(&self, pages: &Range<usize>) -> Option<&Excerpt> {
        self.loaded.iter().rfind(|excerpt| covers(&excerpt.pages, pages))
    }

    pub(super) fn mark_used(&mut self, pages: &Range<usize>) {
        if let Some(index) = self.loaded.iter().rposition(|excerpt| covers(&excerpt.pages, pages)) {
            self.loaded[index..].rotate_left(1);
        }
    }

    /// Catches `excerpt` up with `log` and keeps it. Returns false if it came too late for that.
    pub(super) fn insert(&mut self, mut excerpt: Excerpt, log: &ReplayLog) -> bool {
        if let Some(follower) = &mut excerpt.follower {
            // The steps that it has missed went with their page.
            if excerpt.pages.end <= log.open_page() {
                return false;
            }
            for step in &log.open.steps[follower.steps_at_load..] {
                step.apply(&mut follower.ingest, &mut excerpt.store);
            }
        }
        self.loaded.retain(|older| !covers(&excerpt.pages, &older.pages));
        self.loaded.drain(..(self.loaded.len() + 1).saturating_sub(MAX_EXCERPTS));
        self.loaded.push(excerpt);
        true
    }

    pub(super) fn follow(&mut self, step: &ReplayStep) {
        for excerpt in &mut self.loaded {
            if let Some(follower) = &mut excerpt.follower {
                step.apply(&mut follower.ingest, &mut excerpt.store);
            }
        }
    }

    pub(super) fn turn_page(&mut self) {
        for excerpt in &mut self.loaded {
            if excerpt.follower.is_some() {
                excerpt.pages.end += 1;
            }
        }
        self.loaded.retain(|excerpt| excerpt.pages.len() <= MAX_FOLLOWED_PAGES);
    }

    /// Something has become known that reaches back into `page`.
    pub(super) fn outdate(&mut self, page: usize) {
        self.loaded.retain(|excerpt| excerpt.follower.is_some() || excerpt.pages.end <= page);
    }
}
