//! Brings detail back for the pages that are being looked at, off the caller's thread.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::summary::{GRAIN_STEP, Grain, Tally};
use super::tape::{Step, Tape};
use super::{BUCKETS, Pages};
use crate::timeline::{Nesting, Span, Store};

/// No detail is given for a span of more pages.
const MOST_PAGES: usize = 8;
/// An excerpt that grows with the trace is dropped at this size, by when there is a successor.
const MOST_FOLLOWED_PAGES: usize = 2 * MOST_PAGES;
const MOST_EXCERPTS: usize = 5;
const MOST_JOBS: usize = 2;
const PAGES_PER_REFINEMENT: usize = 8;

/// What was asked for since the last [`Pages::serve`].
#[derive(Debug, Default)]
pub(super) struct Wants {
    detail: Vec<Range<usize>>,
    pub(super) fine: BTreeSet<usize>,
}

#[derive(Debug)]
struct Excerpt {
    pages: Range<usize>,
    store: Store,
    /// One that reaches the tail takes in what follows, and has had this many of the tail's steps.
    follower: Option<(Nesting, usize)>,
}

impl Excerpt {
    /// The error is the first page after those that could not be read.
    fn load(tape: &Tape, pages: Range<usize>) -> Result<Self, usize> {
        let start = tape.checkpoint(pages.start);
        let (mut store, mut follower) = (Store::after(&start.pasts, &start.held), None);
        for page in pages.clone() {
            let nesting = tape.replay(page, &mut store).map_err(|_| page + 1)?;
            follower = (page == tape.tail_page()).then_some((nesting, tape.tail.steps.len()));
        }
        tape.overhang(pages.end - 1, &mut store);
        Ok(Self { pages, store, follower })
    }
}

fn covers(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[derive(Debug)]
enum Loaded {
    Excerpt(Box<Excerpt>),
    Fine(Vec<(usize, [Grain; 2])>),
}

#[derive(Debug)]
struct Job {
    /// `None` for a refinement.
    pages: Option<Range<usize>>,
    result: Receiver<Result<Loaded, usize>>,
}

#[derive(Debug, Default)]
pub(super) struct Excerpts {
    /// The one that was last used comes last.
    loaded: Vec<Excerpt>,
    jobs: Vec<Job>,
    /// The pages whose fine grains were last asked for.
    in_sight: BTreeSet<usize>,
    /// How many excerpts have come back, and how many batches of fine grains.
    pub(super) installed: u64,
    pub(super) refinements: u64,
}

impl Excerpts {
    pub(super) fn is_in_sight(&self, page: usize) -> bool {
        self.in_sight.contains(&page)
    }

    pub(super) fn follow(&mut self, step: &Step) {
        for Excerpt { store, follower, .. } in &mut self.loaded {
            follower.iter_mut().for_each(|(nesting, _)| step.apply(nesting, store));
        }
    }

    pub(super) fn turn_page(&mut self) {
        self.loaded.retain_mut(|excerpt| {
            excerpt.pages.end += usize::from(excerpt.follower.is_some());
            excerpt.pages.len() <= MOST_FOLLOWED_PAGES
        });
    }

    /// Something has become known that reaches back into `page`.
    pub(super) fn outdate(&mut self, page: usize) {
        self.loaded.retain(|excerpt| excerpt.follower.is_some() || excerpt.pages.end <= page);
    }

    fn find(&self, pages: &Range<usize>) -> Option<usize> {
        self.loaded.iter().rposition(|excerpt| covers(&excerpt.pages, pages))
    }

    fn is_coming(&self, pages: &Range<usize>) -> bool {
        self.jobs.iter().filter_map(|job| job.pages.as_ref()).any(|coming| covers(coming, pages))
    }
}

impl Pages {
    fn detail_pages(&self, span: Span) -> Option<Range<usize>> {
        let pages = self.tape.touching(span);
        (pages.len() <= MOST_PAGES && pages.start >= self.first_available).then_some(pages)
    }

    /// Whether [`Self::detail`] can ever be had for `span`.
    pub(crate) fn has_detail(&self, span: Span) -> bool {
        self.detail_pages(span).is_some()
    }

    /// Every run, gap and sample that touches `span`, if they happen to be in memory.
    pub(crate) fn peek(&self, span: Span) -> Option<&Store> {
        Some(&self.excerpts.loaded[self.excerpts.find(&self.detail_pages(span)?)?].store)
    }

    /// Like [`Self::peek`], and has the next [`Self::serve`] fetch them if they are not.
    pub(crate) fn detail(&self, span: Span) -> Option<&Store> {
        let (pages, wants) = (self.detail_pages(span)?, &mut self.wants.borrow_mut().detail);
        if !wants.contains(&pages) {
            wants.push(pages);
        }
        self.peek(span)
    }

    /// Like [`Self::peek`], but fetches them now.
    pub(super) fn fetch(&mut self, span: Span) -> Option<&Store> {
        self.fetch_pages(self.detail_pages(span)?)
    }

    pub(super) fn fetch_pages(&mut self, pages: Range<usize>) -> Option<&Store> {
        if self.excerpts.find(&pages).is_none() {
            self.install(
                Excerpt::load(&self.tape, pages.clone())
                    .map(|excerpt| Loaded::Excerpt(excerpt.into())),
            );
        }
        Some(&self.excerpts.loaded[self.excerpts.find(&pages)?].store)
    }

    /// Whether something was asked for that [`Self::serve`] has yet to start on.
    pub(crate) fn is_wanting(&self) -> bool {
        let (wants, excerpts) = (self.wants.borrow(), &self.excerpts);
        excerpts.jobs.is_empty()
            && (wants.detail.iter().any(|pages| excerpts.find(pages).is_none())
                || wants.fine.iter().any(|&page| self.lacks_fine(page)))
    }

    fn lacks_fine(&self, page: usize) -> bool {
        page >= self.first_available && self.pages[page].fine.is_none()
    }

    /// Takes in what has been fetched, and starts on what was asked for, on the detail of `view`
    /// and on the pages around it. New detail is waited for with `patience`, and `wake` is called
    /// when more has come.
    pub(crate) fn serve(
        &mut self,
        view: Option<Span>,
        patience: Duration,
        wake: impl Fn() + Clone + Send + 'static,
    ) {
        let (Wants { mut detail, fine }, view) =
            (self.wants.take(), view.and_then(|view| self.detail_pages(view)));
        detail.extend(view.clone());
        // A frame that is drawn from its tiles asks for nothing, and still looks at the same pages.
        if !fine.is_empty() {
            self.excerpts.in_sight = fine;
        }
        for pages in &detail {
            if let Some(index) = self.excerpts.find(pages) {
                self.excerpts.loaded[index..].rotate_left(1);
            }
        }
        self.collect(0, Instant::now());
        let urgent_from = self.excerpts.jobs.len();
        for pages in detail.iter().rev() {
            if self.excerpts.find(pages).is_none() {
                self.start_excerpt(pages.clone(), wake.clone());
            }
        }
        self.collect(urgent_from, Instant::now() + patience);
        if !self.excerpts.jobs.is_empty() {
            return;
        }
        let lacking = self.excerpts.in_sight.iter().copied().filter(|&page| self.lacks_fine(page));
        let lacking: Vec<_> = lacking.take(PAGES_PER_REFINEMENT).collect();
        if !lacking.is_empty() {
            return self.start_refinement(lacking, wake);
        }
        if let Some(pages) = view {
            let around = |margin: usize| {
                pages.start.saturating_sub(margin).max(self.first_available)
                    ..(pages.end + margin).min(self.tape.tail_page() + 1)
            };
            let found = self.excerpts.find(&around(1)).map(|index| &self.excerpts.loaded[index]);
            if found.is_none_or(|excerpt| excerpt.pages.len() + 2 > MOST_FOLLOWED_PAGES) {
                self.start_excerpt(around(2), wake);
            }
        }
    }

    fn start_excerpt(&mut self, pages: Range<usize>, wake: impl Fn() + Send + 'static) {
        if self.excerpts.jobs.len() < MOST_JOBS && !self.excerpts.is_coming(&pages) {
            self.start(Some(pages.clone()), wake, |tape| {
                Ok(Loaded::Excerpt(Excerpt::load(tape, pages)?.into()))
            });
        }
    }

    fn start_refinement(&mut self, pages: Vec<usize>, wake: impl Fn() + Send + 'static) {
        let shifts: Vec<_> =
            pages.iter().map(|&page| self.pages[page].coarse[0].shift - 2 * GRAIN_STEP).collect();
        self.start(None, wake, move |tape| {
            let refined = pages.into_iter().zip(shifts).map(|(page, shift)| {
                let mut tally =
                    Tally::new(tape.start_of(page), BUCKETS, shift, &tape.checkpoint(page).held);
                tape.replay(page, &mut tally).map(|_| (page, tally.grains())).map_err(|_| page + 1)
            });
            refined.collect::<Result<_, _>>().map(Loaded::Fine)
        });
    }

    fn start(
        &mut self,
        pages: Option<Range<usize>>,
        wake: impl Fn() + Send + 'static,
        work: impl FnOnce(&Tape) -> Result<Loaded, usize> + Send + 'static,
    ) {
        let ((sender, result), tape) = (crossbeam_channel::bounded(1), self.tape.clone());
        self.excerpts.jobs.push(Job { pages, result });
        std::thread::spawn(move || sender.send(work(&tape)).map(|()| wake()).is_ok());
    }

    /// Takes in the results of the jobs from number `first` on that come by `deadline`.
    fn collect(&mut self, first: usize, deadline: Instant) {
        for job in self.excerpts.jobs.split_off(first) {
            match job.result.recv_deadline(deadline) {
                Ok(loaded) => self.install(loaded),
                Err(RecvTimeoutError::Timeout) => self.excerpts.jobs.push(job),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
    }

    fn install(&mut self, loaded: Result<Loaded, usize>) {
        match loaded {
            Err(first_available) => {
                self.first_available = self.first_available.max(first_available)
            }
            Ok(Loaded::Fine(pages)) => {
                pages.into_iter().for_each(|(page, fine)| self.refine(page, fine));
                self.keep_to_cap();
                self.excerpts.refinements += 1;
            }
            Ok(Loaded::Excerpt(mut excerpt)) => {
                if let Some((nesting, done)) = &mut excerpt.follower {
                    // The steps that it has missed went with their page.
                    let Some(missed) = self
                        .tape
                        .tail
                        .steps
                        .get(*done..)
                        .filter(|_| excerpt.pages.end > self.tape.tail_page())
                    else {
                        return;
                    };
                    missed.iter().for_each(|step| step.apply(nesting, &mut excerpt.store));
                }
                let loaded = &mut self.excerpts.loaded;
                loaded.retain(|older| !covers(&excerpt.pages, &older.pages));
                loaded.drain(..(loaded.len() + 1).saturating_sub(MOST_EXCERPTS));
                loaded.push(*excerpt);
                self.excerpts.installed += 1;
            }
        }
        self.version += 1;
    }
}
