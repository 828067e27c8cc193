//! Keeps a trace's ETM windows. Most repeat an earlier one, so each path is kept once.

use std::collections::HashMap;
use std::sync::Arc;

use swoscope_decoder::etm::{Totals, Window};

/// About 24 MB of them.
const MAX_PACKETS: usize = 1 << 21;
/// What a path takes besides its packets, in packets.
const PATH_OVERHEAD: usize = 12;
const MAX_LISTED: usize = 100_000;

#[derive(Debug, Default)]
pub(crate) struct EtmWindows {
    pub(crate) totals: Totals,
    /// The distinct windows, each with the number of times that it came.
    paths: Vec<(Arc<Window>, u64)>,
    places: HashMap<Arc<Window>, usize>,
    /// The paths of the first windows.
    listed: Vec<usize>,
    /// The last window of a live trace, which may go on.
    open: Option<Arc<Window>>,
    packets: usize,
    completed: u64,
    /// New paths that came when there was no more room.
    pub(crate) left_out: u64,
}

impl EtmWindows {
    /// Takes the windows that have been completed, and the one after them as far as it has come.
    pub(crate) fn take(&mut self, completed: Vec<Window>, open: Option<Window>, totals: Totals) {
        self.totals = totals;
        self.open = open.map(Arc::new);
        for window in completed {
            self.push(window);
        }
    }

    fn push(&mut self, window: Window) {
        self.completed += 1;
        let place = match self.places.get(&window) {
            Some(&place) => place,
            None if self.packets + window.packets.len() > MAX_PACKETS => {
                self.left_out += 1;
                return;
            }
            None => {
                self.packets += window.packets.len() + PATH_OVERHEAD;
                let window = Arc::new(window);
                self.places.insert(Arc::clone(&window), self.paths.len());
                self.paths.push((window, 0));
                self.paths.len() - 1
            }
        };
        self.paths[place].1 += 1;
        if self.listed.len() < MAX_LISTED && self.left_out == 0 {
            self.listed.push(place);
        }
    }

    pub(crate) fn count(&self) -> u64 {
        self.completed + u64::from(self.open.is_some())
    }

    /// How many, from the first, can be had one by one.
    pub(crate) fn listed(&self) -> usize {
        self.listed.len()
            + usize::from(self.open.is_some() && self.listed.len() as u64 == self.completed)
    }

    pub(crate) fn get(&self, index: usize) -> Option<&Arc<Window>> {
        match self.listed.get(index) {
            Some(&place) => Some(&self.paths[place].0),
            None if index as u64 == self.completed => self.open.as_ref(),
            None => None,
        }
    }

    /// Each distinct window, and how often it came.
    pub(crate) fn paths(&self) -> Vec<(Arc<Window>, u64)> {
        self.paths.iter().cloned().chain(self.open.clone().map(|open| (open, 1))).collect()
    }
}
