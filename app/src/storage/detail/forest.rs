//! An append-only summary tree, kept as an implicit in-order forest.
//!
//! Leaf `i` is node `2i`. An odd node with `k` trailing ones sums up the `2^k` leaves around it,
//! and is filled in when the last of them arrives.

use std::ops::Range;

pub(super) trait Summary: Copy {
    /// The summary of `self` followed by `later`.
    fn merge(self, later: Self) -> Self;
}

#[derive(Clone, Debug)]
pub(super) struct Forest<S> {
    nodes: Vec<S>,
}

impl<S> Default for Forest<S> {
    fn default() -> Self {
        Self { nodes: Vec::new() }
    }
}

impl<S: Summary> Forest<S> {
    pub(super) fn push(&mut self, leaf: S) {
        let leaves = self.nodes.len() / 2 + 1;
        self.nodes.extend([leaf, leaf]);
        for height in 1..=leaves.trailing_zeros() {
            let node = 2 * leaves - 1 - (1 << height);
            let reach = 1 << (height - 1);
            self.nodes[node] = self.nodes[node - reach].merge(self.nodes[node + reach]);
        }
    }

    pub(super) fn query(&self, leaves: Range<usize>) -> Option<S> {
        let mut at = leaves.start;
        let mut summary: Option<S> = None;
        while at < leaves.end {
            let size = 1 << at.trailing_zeros().min((leaves.end - at).ilog2());
            let tree = self.nodes[2 * at + size - 1];
            summary = Some(summary.map_or(tree, |summary| summary.merge(tree)));
            at += size;
        }
        summary
    }
}
