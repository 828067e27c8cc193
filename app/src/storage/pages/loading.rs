//! Brings detail and fine summaries back for the pages that are being looked at, in the background.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::Pages;
use super::excerpts::{Excerpt, MAX_FOLLOWED_PAGES, MAX_PAGES, covers};
use super::page_summary::FineLevels;
use super::replay_log::{PageGone, ReplayLog};
use super::summarizer::PageSummarizer;
use crate::base::jobs::{Job, Runner};
use crate::model::Span;
use crate::storage::DetailStore;

const MAX_LOADS: usize = 2;
const FINE_PAGES_PER_LOAD: usize = 8;

/// What was asked for since the last [`Pages::serve`].
#[derive(Debug, Default)]
struct Requests {
    detail: Vec<Range<usize>>,
    fine: BTreeSet<usize>,
}

#[derive(Debug)]
enum Loaded {
    Excerpt(Box<Excerpt>),
    Fine(Vec<(usize, FineLevels)>),
}

#[derive(Debug)]
struct Load {
    /// `None` for fine summaries.
    excerpt_of: Option<Range<usize>>,
    job: Job<Result<Loaded, PageGone>>,
}

#[derive(Debug, Default)]
pub(super) struct Loader {
    requests: RefCell<Requests>,
    loads: Vec<Load>,
    /// The pages whose fine levels were last asked for.
    in_sight: BTreeSet<usize>,
    /// The pages before this one cannot be decoded again.
    pub(super) first_available: usize,
}

impl Loader {
    pub(super) fn request_fine_levels(&self, page: usize) {
        self.requests.borrow_mut().fine.insert(page);
    }

    pub(super) fn is_in_sight(&self, page: usize) -> bool {
        self.in_sight.contains(&page)
    }

    fn is_coming(&self, pages: &Range<usize>) -> bool {
        let mut coming = self.loads.iter().filter_map(|load| load.excerpt_of.as_ref());
        coming.any(|coming| covers(coming, pages))
    }
}

fn load_excerpt(log: &ReplayLog, pages: Range<usize>) -> Result<Loaded, PageGone> {
    Ok(Loaded::Excerpt(Box::new(Excerpt::load(log, pages)?)))
}

/// Each page comes with the shift of its finest level.
fn load_fine_levels(log: &ReplayLog, pages: Vec<(usize, u32)>) -> Result<Loaded, PageGone> {
    let mut loaded = Vec::new();
    for (page, shift) in pages {
        let mut summarizer =
            PageSummarizer::new(log.start_of(page), shift, &log.checkpoint(page).held);
        log.replay(page, &mut summarizer)?;
        loaded.push((page, summarizer.levels()));
    }
    Ok(Loaded::Fine(loaded))
}

impl Pages {
    fn detail_pages(&self, span: Span) -> Option<Range<usize>> {
        let pages = self.replay_log.touching(span);
        (pages.len() <= MAX_PAGES && pages.start >= self.loader.first_available).then_some(pages)
    }

    /// Whether [`Self::detail`] can ever be had for `span`.
    pub(crate) fn has_detail(&self, span: Span) -> bool {
        self.detail_pages(span).is_some()
    }

    /// Every run, gap and sample that touches `span`, if they happen to be in memory.
    pub(crate) fn peek(&self, span: Span) -> Option<&DetailStore> {
        Some(&self.excerpts.covering(&self.detail_pages(span)?)?.store)
    }

    /// Like [`Self::peek`], and has the next [`Self::serve`] fetch them if they are not.
    pub(crate) fn detail(&self, span: Span) -> Option<&DetailStore> {
        let pages = self.detail_pages(span)?;
        let requested = &mut self.loader.requests.borrow_mut().detail;
        if !requested.contains(&pages) {
            requested.push(pages);
        }
        self.peek(span)
    }

    /// Like [`Self::peek`], but fetches them now.
    pub(crate) fn fetch(&mut self, span: Span) -> Option<&DetailStore> {
        self.fetch_pages(self.detail_pages(span)?)
    }

    pub(super) fn fetch_pages(&mut self, pages: Range<usize>) -> Option<&DetailStore> {
        if self.excerpts.covering(&pages).is_none() {
            self.install(load_excerpt(&self.replay_log, pages.clone()));
        }
        Some(&self.excerpts.covering(&pages)?.store)
    }

    /// Whether something was asked for that [`Self::serve`] has yet to start on.
    pub(crate) fn has_requests(&self) -> bool {
        let requests = self.loader.requests.borrow();
        self.loader.loads.is_empty()
            && (requests.detail.iter().any(|pages| self.excerpts.covering(pages).is_none())
                || requests.fine.iter().any(|&page| self.lacks_fine_levels(page)))
    }

    fn lacks_fine_levels(&self, page: usize) -> bool {
        page >= self.loader.first_available && self.sealed[page].fine.is_none()
    }

    /// Takes in what has been fetched, and starts on what was asked for, on the detail of `view`
    /// and on the pages around it. New detail is waited for with `patience`.
    pub(crate) fn serve(&mut self, view: Option<Span>, patience: Duration, runner: &Runner) {
        let Requests { mut detail, fine } = self.loader.requests.take();
        let view = view.and_then(|view| self.detail_pages(view));
        detail.extend(view.clone());
        // A frame that is drawn from its tiles asks for nothing, and still looks at the same pages.
        if !fine.is_empty() {
            self.loader.in_sight = fine;
        }
        for pages in &detail {
            self.excerpts.mark_used(pages);
        }
        self.collect(0, Instant::now());
        let first_urgent = self.loader.loads.len();
        for pages in detail.into_iter().rev() {
            if self.excerpts.covering(&pages).is_none() {
                self.start_excerpt(pages, runner);
            }
        }
        self.collect(first_urgent, Instant::now() + patience);
        if self.loader.loads.is_empty() {
            self.start_fine_levels(runner);
        }
        if self.loader.loads.is_empty()
            && let Some(view) = view
        {
            self.start_surroundings(view, runner);
        }
    }

    fn start_excerpt(&mut self, pages: Range<usize>, runner: &Runner) {
        if self.loader.loads.len() >= MAX_LOADS || self.loader.is_coming(&pages) {
            return;
        }
        let log = self.replay_log.clone();
        let excerpt_of = Some(pages.clone());
        let job = runner.start("loading detail", move |_| load_excerpt(&log, pages));
        self.loader.loads.push(Load { excerpt_of, job });
    }

    fn start_fine_levels(&mut self, runner: &Runner) {
        let lacking = self.loader.in_sight.iter().filter(|&&page| self.lacks_fine_levels(page));
        let with_shift = |&page: &usize| (page, self.sealed[page].finest_shift());
        let pages: Vec<_> = lacking.take(FINE_PAGES_PER_LOAD).map(with_shift).collect();
        if !pages.is_empty() {
            let log = self.replay_log.clone();
            let job = runner.start("loading summaries", move |_| load_fine_levels(&log, pages));
            self.loader.loads.push(Load { excerpt_of: None, job });
        }
    }

    /// Fetches the pages beside `view` before a pan reaches them.
    fn start_surroundings(&mut self, view: Range<usize>, runner: &Runner) {
        let around = |margin: usize| {
            let start = view.start.saturating_sub(margin).max(self.loader.first_available);
            start..(view.end + margin).min(self.replay_log.open_page() + 1)
        };
        let at_hand = self.excerpts.covering(&around(1));
        if at_hand.is_none_or(|excerpt| excerpt.pages.len() + 2 > MAX_FOLLOWED_PAGES) {
            self.start_excerpt(around(2), runner);
        }
    }

    /// Takes in the results of the loads from number `first` on that come by `deadline`.
    fn collect(&mut self, first: usize, deadline: Instant) {
        for load in self.loader.loads.split_off(first) {
            match load.job.wait_until(deadline) {
                None => self.loader.loads.push(load),
                Some(Ok(loaded)) => self.install(loaded),
                // The summary is drawn in its place.
                Some(Err(_)) => {}
            }
        }
    }

    fn install(&mut self, loaded: Result<Loaded, PageGone>) {
        match loaded {
            Ok(Loaded::Excerpt(excerpt)) => {
                if self.excerpts.insert(*excerpt, &self.replay_log) {
                    self.versions.excerpts_loaded += 1;
                }
            }
            Ok(Loaded::Fine(pages)) => {
                for (page, fine) in pages {
                    self.keep_fine_levels(page, fine);
                }
                self.keep_to_cap();
                self.versions.summaries_loaded += 1;
            }
            Err(PageGone(page)) => {
                self.loader.first_available = self.loader.first_available.max(page + 1);
                self.versions.trace += 1;
            }
        }
    }
}
