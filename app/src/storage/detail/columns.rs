//! Append-only columns of numbers in fixed-size chunks.
//!
//! A full chunk keeps each column as offsets from its minimum, in as few bits as they need. A
//! column that does not vary costs nothing, and any cell is still one read away.

use std::sync::Arc;

const CHUNK_ROWS: usize = 256;

#[derive(Debug)]
struct Chunk<const N: usize> {
    minima: [u64; N],
    bits: [u8; N],
    first_words: [u16; N],
    words: Box<[u64]>,
}

impl<const N: usize> Chunk<N> {
    fn pack(rows: &[[u64; N]]) -> Self {
        let (mut minima, mut bits, mut first_words) = ([0; N], [0; N], [0; N]);
        let mut len = 0;
        for column in 0..N {
            let cells = rows.iter().map(|row| row[column]);
            let (min, max) = cells.fold((u64::MAX, 0), |(min, max), n| (min.min(n), max.max(n)));
            let width = (u64::BITS - (max - min).leading_zeros()) as usize;
            minima[column] = min;
            bits[column] = width as u8;
            first_words[column] = len as u16;
            len += width * CHUNK_ROWS / 64;
        }
        // A cell is read as two words, and an empty last column starts at the end.
        let mut words = vec![0; len + 2].into_boxed_slice();
        for column in (0..N).filter(|&column| bits[column] > 0) {
            for (index, row) in rows.iter().enumerate() {
                let bit = index * usize::from(bits[column]);
                let word = usize::from(first_words[column]) + bit / 64;
                let shifted = u128::from(row[column] - minima[column]) << (bit % 64);
                words[word] |= shifted as u64;
                words[word + 1] |= (shifted >> 64) as u64;
            }
        }
        Self { minima, bits, first_words, words }
    }

    #[inline]
    fn cell(&self, row: usize, column: usize) -> u64 {
        let width = usize::from(self.bits[column]);
        let bit = row * width;
        let word = usize::from(self.first_words[column]) + bit / 64;
        let pair = u128::from(self.words[word]) | u128::from(self.words[word + 1]) << 64;
        self.minima[column] + (pair >> (bit % 64) & ((1 << width) - 1)) as u64
    }
}

/// Clones share their full chunks.
#[derive(Clone, Debug, Default)]
pub(super) struct Columns<const N: usize> {
    chunks: Vec<Arc<Chunk<N>>>,
    tail: Vec<[u64; N]>,
}

impl<const N: usize> Columns<N> {
    pub(super) fn len(&self) -> usize {
        self.chunks.len() * CHUNK_ROWS + self.tail.len()
    }

    pub(super) fn push(&mut self, row: [u64; N]) {
        self.tail.push(row);
        if self.tail.len() == CHUNK_ROWS {
            self.chunks.push(Arc::new(Chunk::pack(&self.tail)));
            self.tail.clear();
        }
    }

    #[inline]
    pub(super) fn cell(&self, row: usize, column: usize) -> u64 {
        match self.chunks.get(row / CHUNK_ROWS) {
            Some(chunk) => chunk.cell(row % CHUNK_ROWS, column),
            None => self.tail[row - self.chunks.len() * CHUNK_ROWS][column],
        }
    }

    /// How many rows have less than `limit` in their first column, which has to be sorted.
    pub(super) fn below(&self, limit: u64) -> usize {
        let mut low = 0;
        let mut high = self.len();
        while low < high {
            let middle = low.midpoint(high);
            if self.cell(middle, 0) < limit { low = middle + 1 } else { high = middle }
        }
        low
    }

    pub(super) fn row(&self, row: usize) -> [u64; N] {
        std::array::from_fn(|column| self.cell(row, column))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_of_every_width_come_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in 0..=64 {
            let mask = ((1u128 << bits) - 1) as u64;
            let row = |_| [rng.u64(..) & mask, u64::MAX - (rng.u64(..) & mask), 7];
            let rows: Vec<_> = (0..600).map(row).collect();
            let mut columns = Columns::default();
            for &row in &rows {
                columns.push(row);
            }
            assert_eq!((0..columns.len()).map(|row| columns.row(row)).collect::<Vec<_>>(), rows);
        }
    }
}
