//! What a page looks like from afar: how much of each bucket each lane fills, and signals' bands.

use swoscope_decoder::Cycles;
use swoscope_decoder::firmware::ValueKind;

use crate::timeline::{
    Band, Edge, Gap, Nesting, Origin, Run, Sample, SignalId, Sink, Span, TaskId,
};

/// The ways in which bits are ordered. A port can be plotted in any of them.
const ORDERS: [ValueKind; 3] = [ValueKind::Unsigned, ValueKind::Signed, ValueKind::Float];
/// Each grain's buckets are 8 of the grain before.
pub(super) const GRAIN_STEP: u32 = 3;
const FULL: f32 = u16::MAX as f32;

/// Something that takes up time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Gap,
    /// A gap in which time went missing too.
    Break,
    Unknown,
    Task(TaskId),
}

impl Lane {
    #[inline]
    pub(super) fn index(self) -> usize {
        match self {
            Self::Gap => 0,
            Self::Break => 1,
            Self::Unknown => 2,
            Self::Task(task) => 3 + task.index(),
        }
    }
}

fn order_of(kind: &ValueKind) -> usize {
    ORDERS.iter().position(|order| order == kind).unwrap_or(0)
}

/// A page in buckets of `1 << shift` cycles, which are aligned to absolute time.
#[derive(Clone, Debug)]
pub(super) struct Grain {
    pub(super) shift: u32,
    first_bucket: u64,
    lanes: usize,
    /// Bucket by bucket, each lane's share of it. Nothing is rounded down to 0.
    shares: Box<[u16]>,
    bands: Box<[[Box<[Band]>; ORDERS.len()]]>,
}

impl Grain {
    /// Its buckets that touch `range`, each with its lanes' shares.
    pub(super) fn buckets(&self, range: Span) -> impl Iterator<Item = (Span, &[u16])> {
        let skipped = (range.start.0 >> self.shift).saturating_sub(self.first_bucket);
        let span = |bucket: u64| {
            Span::new(Cycles(bucket << self.shift), Cycles((bucket + 1) << self.shift))
        };
        let rows = self.shares.chunks_exact(self.lanes).skip(skipped as usize);
        (self.first_bucket + skipped..)
            .map(span)
            .zip(rows)
            .take_while(move |(span, _)| span.start < range.end)
    }

    pub(super) fn bands(&self, signal: SignalId, kind: &ValueKind) -> &[Band] {
        self.bands.get(signal.0).map_or(&[], |orders| &orders[order_of(kind)])
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let bands = self.bands.iter().flatten().map(|bands| size_of_val(&**bands) + 32);
        size_of::<Self>() + size_of_val(&*self.shares) + bands.sum::<usize>()
    }
}

/// Adds `shares`, times `weight`, to `sums`.
#[inline]
pub(super) fn add_shares(sums: &mut [f32], shares: &[u16], weight: f32) {
    let weight = weight / FULL;
    sums.iter_mut().zip(shares).for_each(|(sum, &share)| *sum += f32::from(share) * weight);
}

/// Sums up a page as it comes. Its buckets double whenever there would be too many.
#[derive(Clone, Debug)]
pub(super) struct Tally {
    start: Cycles,
    most_buckets: u64,
    pub(super) shift: u32,
    lanes: Vec<Vec<u64>>,
    bands: Vec<[Vec<Band>; ORDERS.len()]>,
    /// Each signal's last sample, unless a gap has come since.
    pub(super) held: Vec<Option<Sample>>,
    /// A port's bands are kept in every order, and any other signal's in its own.
    orders: Vec<Option<usize>>,
    gap_end: Cycles,
    /// Up to here the time has been given to whoever seemed to have the core.
    accounted: Cycles,
}

impl Tally {
    pub(super) fn new(
        start: Cycles,
        most_buckets: u64,
        shift: u32,
        held: &[Option<Sample>],
    ) -> Self {
        let (lanes, bands, orders) = (vec![Vec::new()], Vec::new(), Vec::new());
        let (gap_end, accounted) = (Cycles::ZERO, start);
        let mut tally = Self {
            start,
            most_buckets,
            shift,
            lanes,
            bands,
            held: Vec::new(),
            orders,
            gap_end,
            accounted,
        };
        for (index, sample) in held.iter().enumerate() {
            sample.iter().for_each(|sample| tally.add_sample(SignalId(index), sample));
        }
        tally
    }

    /// The finest grain, and each coarser one in turn.
    pub(super) fn grains<const N: usize>(&self) -> [Grain; N] {
        let mut tally = self.clone();
        std::array::from_fn(|step| {
            tally.coarsen(self.shift + step as u32 * GRAIN_STEP);
            tally.grain()
        })
    }

    fn grain(&self) -> Grain {
        let (lanes, scale) = (self.lanes.len(), FULL / (1u64 << self.shift) as f32);
        let mut shares = vec![0; lanes * self.lanes.iter().map(Vec::len).max().unwrap_or(0)];
        for (lane, buckets) in self.lanes.iter().enumerate() {
            for (row, &cycles) in shares.chunks_exact_mut(lanes).zip(buckets) {
                row[lane] =
                    ((cycles as i64 as f32 * scale + 0.5) as u16).max(u16::from(cycles > 0));
            }
        }
        let bands = self.bands.iter().map(|orders| orders.each_ref().map(|bands| bands[..].into()));
        let first_bucket = self.start.0 >> self.shift;
        Grain {
            shift: self.shift,
            first_bucket,
            lanes,
            shares: shares.into(),
            bands: bands.collect(),
        }
    }

    #[inline]
    fn reach(&mut self, time: Cycles) {
        while (time.0 >> self.shift) - (self.start.0 >> self.shift) >= self.most_buckets {
            self.coarsen(self.shift + 1);
        }
    }

    #[cold]
    fn coarsen(&mut self, shift: u32) {
        let (steps, first) = (shift - self.shift, self.start.0 >> self.shift);
        let place = |index: usize| (((first + index as u64) >> steps) - (first >> steps)) as usize;
        for buckets in self.lanes.iter_mut().filter(|buckets| !buckets.is_empty() && steps > 0) {
            for index in 1..buckets.len() {
                let cycles = std::mem::take(&mut buckets[index]);
                buckets[place(index)] += cycles;
            }
            buckets.truncate(place(buckets.len() - 1) + 1);
        }
        for bands in self.bands.iter_mut().flatten().filter(|_| steps > 0) {
            std::mem::take(bands).into_iter().for_each(|band| band.join(bands, self.start, shift));
        }
        self.shift = shift;
    }

    #[inline]
    fn add(&mut self, lane: Lane, start: Cycles, end: Cycles) {
        if start >= end {
            return;
        }
        self.reach(end - Cycles(1));
        let (shift, first) = (self.shift, self.start.0 >> self.shift);
        if self.lanes.len() <= lane.index() {
            self.lanes.resize_with(lane.index() + 1, Vec::new);
        }
        let (buckets, last) = (&mut self.lanes[lane.index()], (end.0 - 1) >> shift);
        if buckets.len() <= (last - first) as usize {
            buckets.resize((last - first) as usize + 1, 0);
        }
        let mut from = start.0;
        for bucket in start.0 >> shift..last + 1 {
            let until = end.0.min((bucket + 1) << shift);
            buckets[(bucket - first) as usize] += until - std::mem::replace(&mut from, until);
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
        let (holds, only) =
            (sample.at >= self.gap_end, self.orders.get(signal.0).copied().flatten());
        self.held[signal.0] = holds.then_some(*sample);
        for (order, bands) in self.bands[signal.0].iter_mut().enumerate() {
            if only.is_none_or(|only| only == order) {
                Band::of(sample, &ORDERS[order], holds).join(bands, self.start, self.shift);
            }
        }
    }
}

impl Sink for Tally {
    #[inline]
    fn sample(&mut self, signal: SignalId, origin: Origin, sample: &Sample) {
        if origin != Origin::Pc {
            self.add_sample(signal, sample);
        }
    }

    #[inline]
    fn run(&mut self, task: TaskId, run: &Run) {
        // A run inside a gap has no busy time.
        if (run.start == Edge::Open || run.span.len().0 == 0) && run.span.start >= self.start {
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
            let is_held = held.take().is_some();
            for bands in orders.iter_mut().filter(|bands| is_held && !bands.is_empty()) {
                Band::cut(gap.span.start.max(self.start)).join(bands, self.start, self.shift);
            }
        }
    }

    fn unknown(&mut self, span: Span) {
        self.add(Lane::Unknown, span.start.max(self.accounted), span.end);
    }

    fn settle(&mut self, nesting: &Nesting) {
        nesting.account(nesting.extent().end, self);
        self.accounted = self.accounted.max(nesting.extent().end);
        self.reach(self.accounted);
        for (id, signal) in nesting.signals.iter().skip(self.orders.len()) {
            let only =
                (!matches!(signal.origin, Origin::Port(_))).then(|| order_of(&signal.kind()));
            self.orders.push(only);
            let orders = self.bands.get_mut(id.0).into_iter().flatten().enumerate();
            orders
                .filter(|(order, _)| only.is_some_and(|only| only != *order))
                .for_each(|(_, bands)| bands.clear());
        }
    }
}
