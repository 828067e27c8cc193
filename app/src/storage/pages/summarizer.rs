//! Makes a page's summary levels as its runs and samples go by.

use swoscope_decoder::Cycles;

use super::summary_level::{FULL, LEVEL_STEP_LOG2, Lane, ORDERS, SummaryLevel, order_of};
use crate::ingest::Sink;
use crate::model::{
    Aspect, ByAspect, Gap, Run, Sample, SignalId, SignalOrigin, Span, TaskId, Timeline,
};
use crate::storage::ValueBand;

/// A page's finest level has between half this many buckets and this many.
const MAX_BUCKETS: u64 = 2048;

/// Sums up a page as it comes. Its buckets double whenever there would be too many.
#[derive(Clone, Debug)]
pub(super) struct PageSummarizer {
    start: Cycles,
    shift: u32,
    lanes: Vec<Vec<u64>>,
    bands: Vec<[Vec<ValueBand>; ORDERS.len()]>,
    /// Each signal's last sample, unless a gap has come since.
    held: Vec<Option<Sample>>,
    /// A port's bands are kept in every order, and any other signal's in its own.
    orders: Vec<Option<usize>>,
    gap_end: Cycles,
    /// Up to here the time has been given to whoever seemed to have the core.
    accounted: Cycles,
    untraced_until: ByAspect<Cycles>,
}

impl PageSummarizer {
    pub(super) fn new(start: Cycles, shift: u32, held: &[Option<Sample>]) -> Self {
        let mut summarizer = Self {
            start,
            shift,
            lanes: vec![Vec::new()],
            bands: Vec::new(),
            held: Vec::new(),
            orders: Vec::new(),
            gap_end: Cycles::ZERO,
            accounted: start,
            untraced_until: ByAspect::from_fn(|_| start),
        };
        for (index, sample) in held.iter().enumerate() {
            if let Some(sample) = sample {
                summarizer.add_sample(SignalId(index), sample);
            }
        }
        summarizer
    }

    pub(super) fn shift(&self) -> u32 {
        self.shift
    }

    pub(super) fn held(&self) -> &[Option<Sample>] {
        &self.held
    }

    /// The finest level, and each coarser one in turn.
    pub(super) fn levels<const N: usize>(&self) -> [SummaryLevel; N] {
        let mut summarizer = self.clone();
        std::array::from_fn(|step| {
            summarizer.coarsen(self.shift + step as u32 * LEVEL_STEP_LOG2);
            summarizer.level()
        })
    }

    fn level(&self) -> SummaryLevel {
        let lanes = self.lanes.len();
        let scale = FULL / (1u64 << self.shift) as f32;
        let mut shares = vec![0; lanes * self.lanes.iter().map(Vec::len).max().unwrap_or(0)];
        for (lane, buckets) in self.lanes.iter().enumerate() {
            for (row, &cycles) in shares.chunks_exact_mut(lanes).zip(buckets) {
                row[lane] =
                    ((cycles as i64 as f32 * scale + 0.5) as u16).max(u16::from(cycles > 0));
            }
        }
        let bands = self.bands.iter().map(|orders| orders.each_ref().map(|bands| bands[..].into()));
        let first_bucket = self.start.0 >> self.shift;
        SummaryLevel {
            shift: self.shift,
            first_bucket,
            lanes,
            shares: shares.into(),
            bands: bands.collect(),
        }
    }

    #[inline]
    fn reach(&mut self, time: Cycles) {
        while (time.0 >> self.shift) - (self.start.0 >> self.shift) >= MAX_BUCKETS {
            self.coarsen(self.shift + 1);
        }
    }

    #[cold]
    fn coarsen(&mut self, shift: u32) {
        if shift == self.shift {
            return;
        }
        let steps = shift - self.shift;
        let first = self.start.0 >> self.shift;
        let place = |index: usize| (((first + index as u64) >> steps) - (first >> steps)) as usize;
        for buckets in self.lanes.iter_mut().filter(|buckets| !buckets.is_empty()) {
            for index in 1..buckets.len() {
                let cycles = std::mem::take(&mut buckets[index]);
                buckets[place(index)] += cycles;
            }
            buckets.truncate(place(buckets.len() - 1) + 1);
        }
        for bands in self.bands.iter_mut().flatten() {
            for band in std::mem::take(bands) {
                band.join(bands, self.start, shift);
            }
        }
        self.shift = shift;
    }

    #[inline]
    fn add(&mut self, lane: Lane, start: Cycles, end: Cycles) {
        if start >= end {
            return;
        }
        self.reach(end - Cycles(1));
        let shift = self.shift;
        let first = self.start.0 >> shift;
        if self.lanes.len() <= lane.index() {
            self.lanes.resize_with(lane.index() + 1, Vec::new);
        }
        let buckets = &mut self.lanes[lane.index()];
        let last = (end.0 - 1) >> shift;
        if buckets.len() <= (last - first) as usize {
            buckets.resize((last - first) as usize + 1, 0);
        }
        let mut from = start.0;
        for bucket in start.0 >> shift..last + 1 {
            let until = end.0.min((bucket + 1) << shift);
            buckets[(bucket - first) as usize] += until - from;
            from = until;
        }
    }

    /// What has no length still has to show.
    fn add_visibly(&mut self, lane: Lane, span: Span) {
        let start = span.start.max(self.start);
        self.add(lane, start, span.end.max(start + Cycles(1)));
    }

    fn add_sample(&mut self, signal: SignalId, sample: &Sample) {
        self.reach(sample.at.max(self.start));
        if self.held.len() <= signal.0 {
            self.held.resize(signal.0 + 1, None);
            self.bands.resize_with(signal.0 + 1, Default::default);
        }
        let holds = sample.at >= self.gap_end;
        let only = self.orders.get(signal.0).copied().flatten();
        self.held[signal.0] = holds.then_some(*sample);
        for (order, bands) in self.bands[signal.0].iter_mut().enumerate() {
            if only.is_none_or(|only| only == order) {
                ValueBand::of(sample, &ORDERS[order], holds).join(bands, self.start, self.shift);
            }
        }
    }
}

impl Sink for PageSummarizer {
    #[inline]
    fn sample(&mut self, signal: SignalId, origin: SignalOrigin, sample: &Sample) {
        if origin != SignalOrigin::Pc {
            self.add_sample(signal, sample);
        }
    }

    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        // A run inside a gap has no busy time.
        if (run.start.is_open() || run.span.is_empty()) && run.span.start >= self.start {
            self.add_visibly(Lane::Task(task), Span::at(run.span.start));
        }
    }

    #[inline]
    fn busy(&mut self, task: TaskId, span: Span) {
        self.add(Lane::Task(task), span.start.max(self.accounted), span.end);
    }

    fn gap(&mut self, gap: &Gap) {
        self.add_visibly(Lane::Gap, gap.span);
        if gap.cause.loses_time() {
            self.add_visibly(Lane::Break, gap.span);
        }
        self.gap_end = gap.span.end;
        for (held, orders) in self.held.iter_mut().zip(&mut self.bands) {
            if held.take().is_none() {
                continue;
            }
            for bands in orders.iter_mut().filter(|bands| !bands.is_empty()) {
                ValueBand::cut(gap.span.start.max(self.start)).join(bands, self.start, self.shift);
            }
        }
    }

    fn untraced(&mut self, aspect: Aspect, span: Span) {
        let from = self.untraced_until[aspect];
        self.add(Lane::Untraced(aspect), span.start.max(from), span.end);
        self.untraced_until[aspect] = span.end.max(from);
    }

    fn polled(&mut self, task: TaskId, span: Span) {
        self.add(Lane::Task(task), span.start.max(self.start), span.end);
    }

    fn unknown(&mut self, span: Span) {
        self.add(Lane::Unknown, span.start.max(self.accounted), span.end);
    }

    fn settle(&mut self, timeline: &Timeline) {
        for ongoing in &timeline.ongoing {
            match ongoing.task {
                Some(_) if ongoing.is_in_gap => {}
                Some(task) => {
                    self.busy(task, ongoing.span);
                    for &region in &ongoing.regions {
                        self.busy(region, ongoing.span);
                    }
                }
                None if ongoing.is_unknown() => self.unknown(ongoing.span),
                None => {}
            }
            for aspect in Aspect::ALL {
                self.untraced(aspect, ongoing.untraced[aspect].unwrap_or_default());
            }
        }
        self.accounted = self.accounted.max(timeline.extent.end);
        self.reach(self.accounted);
        for (id, signal) in timeline.signals.iter().skip(self.orders.len()) {
            if matches!(signal.origin, SignalOrigin::Port(_)) {
                self.orders.push(None);
                continue;
            }
            let only = order_of(&signal.kind());
            self.orders.push(Some(only));
            for (order, bands) in self.bands.get_mut(id.0).into_iter().flatten().enumerate() {
                if order != only {
                    bands.clear();
                }
            }
        }
    }
}
