//! Summarises any number of times in bounded memory.

use serde::Serialize;
use swoscope_decoder::Cycles;

use super::Witness;

/// Each doubling is cut into 2^7 buckets, so a percentile is off by less than 0.8%.
const PRECISION_BITS: u32 = 7;

/// Values are sorted into their buckets in groups, so that the cache misses overlap.
const GROUP: usize = 32;
/// The means of up to so many stretches show whether values come in phases.
const MAX_BLOCKS: u64 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Bucket {
    count: u64,
    /// Percentiles quote this, so that they are times that really occurred.
    largest: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Distribution {
    /// The buckets from number `first` to the highest in use.
    buckets: Vec<Bucket>,
    first: usize,
    /// The last `count % GROUP` values, which are in no bucket yet.
    unsorted: [u64; GROUP],
    count: u64,
    sum: u128,
    /// The sums of its values in their order, each of `1 << doublings` groups. The last may be short.
    blocks: Vec<u128>,
    doublings: u32,
    min: Witness,
    max: Witness,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Figures {
    pub(crate) min: Cycles,
    pub(crate) mean: f64,
    pub(crate) p50: Cycles,
    pub(crate) p99: Cycles,
    pub(crate) max: Cycles,
}

impl Figures {
    pub(crate) fn rounded_mean(&self) -> Cycles {
        Cycles(self.mean.round() as u64)
    }

    /// In the order of [`Self::NAMES`].
    pub(crate) fn in_order(&self) -> [Cycles; 5] {
        [self.min, self.rounded_mean(), self.p50, self.p99, self.max]
    }

    pub(crate) const NAMES: [&str; 5] = ["min", "mean", "p50", "p99", "max"];
}

#[inline]
fn bucket_of(value: u64) -> usize {
    let shift = (value | 1).ilog2().saturating_sub(PRECISION_BITS);
    ((shift as usize) << PRECISION_BITS) + (value >> shift) as usize
}

impl Distribution {
    #[inline]
    pub(crate) fn add(&mut self, value: Cycles, at: Cycles) {
        if self.count == 0 || value < self.min.value || value > self.max.value {
            self.widen(Witness { value, at });
        }
        self.max.at = if value == self.max.value { at } else { self.max.at };
        self.unsorted[self.count as usize % GROUP] = value.0;
        self.count += 1;
        if (self.count as usize).is_multiple_of(GROUP) {
            self.sort_group();
        }
    }

    #[inline(never)]
    fn sort_group(&mut self) {
        for value in self.unsorted {
            let bucket = &mut self.buckets[bucket_of(value) - self.first];
            bucket.count += 1;
            bucket.largest = bucket.largest.max(value);
        }
        let sum: u128 = self.unsorted.into_iter().map(u128::from).sum();
        self.sum += sum;
        let groups_before = self.count / GROUP as u64 - 1;
        if groups_before >> self.doublings == MAX_BLOCKS {
            self.blocks = self.blocks.chunks(2).map(|pair| pair.iter().sum()).collect();
            self.doublings += 1;
        }
        self.blocks.resize((groups_before >> self.doublings) as usize + 1, 0);
        self.blocks[(groups_before >> self.doublings) as usize] += sum;
    }

    #[cold]
    fn widen(&mut self, value: Witness) {
        if self.count == 0 {
            self.min = value;
            self.max = value;
            self.first = bucket_of(value.value.0);
        }
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        let first = bucket_of(self.min.value.0);
        let last = bucket_of(self.max.value.0);
        if (first, last + 1 - first) == (self.first, self.buckets.len()) {
            return;
        }
        self.buckets.splice(..0, std::iter::repeat_n(Bucket::default(), self.first - first));
        self.buckets.resize(last + 1 - first, Bucket::default());
        self.first = first;
    }

    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// The values in each bucket that has any, from the least up, with the largest among them.
    pub(crate) fn buckets(&self) -> Vec<(Cycles, u64)> {
        let mut buckets = self.buckets.clone();
        for &value in &self.unsorted[..self.count as usize % GROUP] {
            let bucket = &mut buckets[bucket_of(value) - self.first];
            bucket.count += 1;
            bucket.largest = bucket.largest.max(value);
        }
        buckets.iter().filter(|it| it.count > 0).map(|it| (Cycles(it.largest), it.count)).collect()
    }

    /// How many values are over `limit`, which is taken up to 0.8% higher.
    pub(crate) fn count_over(&self, limit: Cycles) -> u64 {
        if self.max.value <= limit {
            return 0;
        }
        let is_over = |(largest, _): &(Cycles, u64)| bucket_of(largest.0) > bucket_of(limit.0);
        self.buckets().into_iter().filter(is_over).map(|(_, count)| count).sum()
    }

    /// How many values are surely over `limit`, and how many may be.
    pub(crate) fn counts_over(&self, limit: Cycles) -> [u64; 2] {
        if self.min.value > limit {
            return [self.count; 2];
        }
        let over = self.buckets().into_iter().filter(|(largest, _)| *largest > limit);
        let maybe = over.map(|(_, count)| count).sum();
        let surely = self.count_over(limit);
        // The largest of the bucket that the limit lies in is over it too.
        [(surely + 1).min(maybe), maybe]
    }

    /// The means of stretches of equally many values, in their order.
    pub(crate) fn block_means(&self) -> Vec<f64> {
        let len = (GROUP as u64) << self.doublings;
        self.blocks
            .iter()
            .take((self.count / len) as usize)
            .map(|&sum| sum as f64 / len as f64)
            .collect()
    }

    /// The minimum and the maximum.
    pub(crate) fn extremes(&self) -> Option<[Witness; 2]> {
        (self.count > 0).then_some([self.min, self.max])
    }

    pub(crate) fn figures(&self) -> Option<Figures> {
        let mut unsorted = self.unsorted;
        let len = self.count as usize % GROUP;
        let unsorted = &mut unsorted[..len];
        unsorted.sort_unstable();
        let sum = self.sum + unsorted.iter().map(|&value| u128::from(value)).sum::<u128>();
        (self.count > 0).then(|| Figures {
            min: self.min.value,
            mean: sum as f64 / self.count as f64,
            p50: self.percentile(50, unsorted),
            p99: self.percentile(99, unsorted),
            max: self.max.value,
        })
    }

    /// By the nearest rank. `rest` is the values that are in no bucket, in order.
    fn percentile(&self, percent: u64, rest: &[u64]) -> Cycles {
        let rank = (self.count * percent).div_ceil(100);
        let mut seen = 0;
        let mut rest = rest.iter().map(|&value| (bucket_of(value), value)).peekable();
        for (number, &Bucket { count, mut largest }) in (self.first..).zip(&self.buckets) {
            seen += count;
            while let Some((_, value)) = rest.next_if(|&(bucket, _)| bucket == number) {
                seen += 1;
                largest = largest.max(value);
            }
            if seen >= rank {
                return Cycles(largest);
            }
        }
        self.max.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extremes_are_exact_and_percentiles_within_a_percent() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let bits = rng.u32(1..50);
            let mut values: Vec<_> = (0..rng.usize(1..500)).map(|_| rng.u64(..1 << bits)).collect();
            let mut distribution = Distribution::default();
            for &value in &values {
                distribution.add(Cycles(value), Cycles::ZERO);
            }
            values.sort_unstable();
            let figures = distribution.figures().unwrap();
            assert_eq!((figures.min.0, figures.max.0), (values[0], values[values.len() - 1]));
            assert_eq!(figures.mean, values.iter().sum::<u64>() as f64 / values.len() as f64);
            for (found, percent) in [(figures.p50.0, 50), (figures.p99.0, 99)] {
                let wanted = values[(values.len() * percent).div_ceil(100) - 1];
                assert!((wanted..=wanted + wanted / 100).contains(&found), "{found} for {wanted}");
            }
        }
    }
}
