//! Questions that the pages' summaries answer, at any distance and without decoding anything.

use swoscope_decoder::Cycles;
use swoscope_decoder::firmware::ValueKind;

use super::page_summary::SealedSummary;
use super::summary_level::{LEVEL_STEP_LOG2, SummaryLevel, add_shares};
use super::{Lane, Pages};
use crate::model::{SignalId, Span, TaskId};
use crate::storage::{DetailStore, ValueBand};

/// A view with fewer events than this is drawn run by run, even where a summary would do.
const FEW_EVENTS: f64 = 50_000.0;
/// The buckets that a span has to cover, for the two that it cuts not to matter.
const ENOUGH_BUCKETS_LOG2: u32 = 5;

/// Each lane's share of each of some buckets.
pub(crate) struct BucketShares {
    lanes: usize,
    shares: Vec<f32>,
    /// As [`Pages::rough_pages`] counts them.
    pub(crate) rough_pages: usize,
}

impl BucketShares {
    /// Bucket by bucket.
    pub(crate) fn of(&self, lane: Lane) -> impl Iterator<Item = f32> {
        let buckets = self.shares.chunks_exact(self.lanes);
        buckets.filter_map(move |shares| Some(shares.get(lane.index())?.min(1.0)))
    }
}

#[derive(Debug)]
pub(super) struct CachedOccupancy {
    span: Span,
    version: u64,
    cycles: Vec<f64>,
}

/// The time that each lane takes in a span.
pub(crate) enum Occupancy<'a> {
    Exact(&'a DetailStore, Span),
    /// Its ends are shared out from the buckets that they cut.
    Approximate(Vec<f64>),
}

impl Occupancy<'_> {
    pub(crate) fn of(&self, lane: Lane) -> Cycles {
        match (self, lane) {
            (Self::Approximate(cycles), _) => {
                Cycles(cycles.get(lane.index()).map_or(0, |sum| sum.ceil() as u64))
            }
            (&Self::Exact(store, span), Lane::Task(task)) => {
                store.track(task).busy(span) + store.track(task).polls.covered(span)
            }
            (&Self::Exact(store, span), Lane::Untraced(aspect)) => {
                store.untraced[aspect].covered(span)
            }
            (&Self::Exact(store, span), Lane::Gap) => store.gaps().covered(span),
            (&Self::Exact(store, span), Lane::Break) => store.breaks.covered(span),
            (&Self::Exact(store, span), Lane::Unknown) => store.unknown.covered(span),
        }
    }

    pub(crate) fn busy(&self, task: TaskId) -> Cycles {
        self.of(Lane::Task(task))
    }

    /// Without the doubtful runs that are drawn inside breaks. Summaries never have those.
    pub(crate) fn trusted_busy(&self, task: TaskId) -> Cycles {
        let &Self::Exact(store, span) = self else { return self.busy(task) };
        let breaks = store.breaks.rows(store.breaks.touching(span));
        self.busy(task) - breaks.map(|gap| store.track(task).busy(gap.within(span))).sum()
    }

    pub(crate) fn has_gap(&self) -> bool {
        match self {
            &Self::Exact(store, span) => !store.gaps().touching(span).is_empty(),
            _ => self.of(Lane::Gap).0 > 0,
        }
    }

    pub(crate) fn has_break(&self) -> bool {
        match self {
            &Self::Exact(store, span) => store.has_break(span),
            _ => self.of(Lane::Break).0 > 0,
        }
    }
}

impl Pages {
    fn finest_shift(&self, page: usize) -> u32 {
        self.sealed.get(page).map_or(self.open.summarizer.shift(), SealedSummary::finest_shift)
    }

    fn span_of(&self, page: usize) -> Span {
        Span::new(
            self.replay_log.start_of(page),
            self.replay_log.sealed.get(page).map_or(self.open.end, |page| page.end),
        )
    }

    /// A page's coarsest level with buckets no longer than `1 << shift`, or else the finest at hand.
    fn level(&self, page: usize, shift: u32) -> &SummaryLevel {
        let step =
            (shift.saturating_sub(self.finest_shift(page)) / LEVEL_STEP_LOG2).min(3) as usize;
        let Some(summary) = self.sealed.get(page) else {
            return &self.open.levels()[step];
        };
        if step >= 2 {
            return &summary.coarse[step - 2];
        }
        self.loader.request_fine_levels(page);
        summary.fine.as_ref().map_or(&summary.coarse[0], |fine| &fine[step])
    }

    /// Whether `view`, in buckets of `1 << shift` cycles, is better drawn from its detail.
    pub(crate) fn is_near(&self, view: Span, shift: u32) -> bool {
        let pages = self.replay_log.touching(view);
        let events_in_view = |page: usize| {
            let span = self.span_of(page);
            let events = match self.replay_log.sealed.get(page) {
                Some(sealed) => sealed.events,
                None => {
                    self.open.trace_events - self.replay_log.open.start.ingest.timeline().events
                }
            };
            events as f64 * span.within(view).len().0 as f64 / span.len().0.max(1) as f64
        };
        self.has_detail(view)
            && (pages.clone().any(|page| self.finest_shift(page) > shift)
                || pages.map(events_in_view).sum::<f64>() < FEW_EVENTS)
    }

    /// The pages in `span` whose shades are spread out from buckets longer than `1 << shift`, for
    /// want of what has left memory. The next [`Self::serve`] starts to fetch it.
    pub(crate) fn rough_pages(&self, span: Span, shift: u32) -> usize {
        let is_rough = |&page: &usize| self.is_rough(page, self.level(page, shift), shift);
        self.replay_log.touching(span).filter(is_rough).count()
    }

    fn is_rough(&self, page: usize, level: &SummaryLevel, shift: u32) -> bool {
        level.shift > shift
            && (level.shift > self.finest_shift(page) || page < self.loader.first_available)
    }

    /// The buckets of `1 << shift` cycles in `span`, whose ends are those of buckets.
    pub(crate) fn shades(&self, span: Span, shift: u32) -> BucketShares {
        let lanes = self.open.lanes;
        let first = span.start.0 >> shift;
        let shares = vec![0.0; lanes * (span.len().0 >> shift) as usize];
        let mut shades = BucketShares { lanes, shares, rough_pages: 0 };
        for page in self.replay_log.touching(span) {
            let level = self.level(page, shift);
            let own = self.span_of(page);
            shades.rough_pages += usize::from(self.is_rough(page, level, shift));
            for (bucket, shares) in level.buckets(span) {
                // A long bucket at a page's end holds only what lies inside the page.
                let filled = if level.shift > shift {
                    bucket.within(Span::new(own.start, own.end + Cycles(1)))
                } else {
                    bucket
                };
                let weight = bucket.len().0 as f32 / filled.len().0.max(1 << shift) as f32;
                let filled = filled.within(span);
                for index in filled.start.0 >> shift
                    ..filled.end.0.div_ceil(1 << shift).min(span.end.0 >> shift)
                {
                    add_shares(
                        &mut shades.shares[(index - first) as usize * lanes..][..lanes],
                        shares,
                        weight,
                    );
                }
            }
        }
        for retracted in self.losses.retracted.iter().map(|retracted| retracted.within(span)) {
            for index in retracted.start.0.div_ceil(1 << shift)..retracted.end.0 >> shift {
                let bucket = &mut shades.shares[(index - first) as usize * lanes..][..lanes];
                bucket.fill(0.0);
                bucket[Lane::Unknown.index()] = 1.0;
            }
        }
        shades
    }

    /// A signal's steps in `span`, in buckets of `1 << shift` cycles or longer.
    pub(crate) fn bands(
        &self,
        id: SignalId,
        kind: &ValueKind,
        span: Span,
        shift: u32,
    ) -> Vec<ValueBand> {
        let mut joined = Vec::new();
        for page in self.replay_log.touching(span) {
            let bands = self.level(page, shift).bands(id, kind);
            let first = bands.partition_point(|band| band.at < span.start).saturating_sub(1);
            for band in bands[first..].iter().take_while(|band| band.at < span.end) {
                band.join(&mut joined, span.start, shift);
            }
        }
        joined
    }

    /// Exact if `store` is given, which has to hold all of `span`.
    pub(crate) fn occupancy<'a>(
        &self,
        span: Span,
        store: Option<&'a DetailStore>,
    ) -> Occupancy<'a> {
        if let Some(store) = store {
            return Occupancy::Exact(store, span);
        }
        let version = self.outline_version();
        let mut last = self.last_occupancy.borrow_mut();
        last.take_if(|cached| cached.span != span || cached.version != version);
        let cached = last.get_or_insert_with(|| CachedOccupancy {
            span,
            version,
            cycles: self.cycles_in(span),
        });
        Occupancy::Approximate(cached.cycles.clone())
    }

    fn cycles_in(&self, span: Span) -> Vec<f64> {
        let shift = span.len().0.max(1).ilog2().saturating_sub(ENOUGH_BUCKETS_LOG2);
        let mut cycles = vec![0.0; self.open.lanes];
        let mut of_page = vec![0.0; self.open.lanes];
        for page in self.replay_log.touching(span) {
            let own = self.span_of(page);
            let own = Span::new(own.start, own.end + Cycles(1));
            let is_cut = own.within(span) != own;
            // An end of the span is placed as well as it can be without fetching anything.
            let has_fine = self.sealed.get(page).is_none_or(|page| page.fine.is_some());
            let finest = self.finest_shift(page) + if has_fine { 0 } else { 2 * LEVEL_STEP_LOG2 };
            let shift = if is_cut { shift.min(finest) } else { u32::MAX };
            for (bucket, shares) in self.level(page, shift).buckets(span) {
                let filled = bucket.within(own);
                let inside = filled.within(span).len().0 as f32 / filled.len().0.max(1) as f32;
                add_shares(&mut of_page, shares, inside * bucket.len().0 as f32);
            }
            for (sum, part) in cycles.iter_mut().zip(&mut of_page) {
                *sum += f64::from(std::mem::take(part));
            }
        }
        cycles
    }

    /// Whether more time passed in `span` than the axis shows. A break just outside may count.
    pub(crate) fn has_break(&self, span: Span) -> bool {
        self.losses.has_breaks && self.occupancy(span, self.peek(span)).has_break()
    }
}
