//! Keeps the window's chains up to date.

use std::sync::Arc;

use swoscope_decoder::Cycles;

use crate::analysis::chains::{Chain, ChainName, Chains};
use crate::base::jobs::Runner;
use crate::model::Span;
use crate::session::{Query, QueryStatus, Trace};
use crate::storage::Pages;

/// A view of less than one part in so many of a long trace gets each of its instances.
const NEAR_PART: u64 = 16;

#[derive(Default)]
pub(super) struct FollowedChains {
    whole: Query<Vec<ChainName>, Chains>,
    near: Query<(Vec<ChainName>, Span), Chains>,
    /// Those around the view, where the trace's own list only some.
    pub(super) near_view: Option<Arc<[Chain]>>,
}

impl FollowedChains {
    pub(super) fn update(
        &mut self,
        runner: &Runner,
        trace: &mut Trace<Pages>,
        names: Vec<ChainName>,
        view: Span,
    ) {
        let range = trace.statistics().range;
        if names.is_empty() {
            *self = Self::default();
        } else if let Some(chains) = self
            .whole
            .get(runner, trace, names.clone(), |names| Chains::new(names, range, Cycles::MAX))
        {
            trace.chains = Arc::clone(chains);
        }
        if trace.chains.iter().any(|chain| !names.contains(&chain.name)) {
            trace.chains =
                trace.chains.iter().filter(|chain| names.contains(&chain.name)).cloned().collect();
        }
        let is_near = view.len().0 < trace.timeline().extent.len().0 / NEAR_PART;
        self.near_view = None;
        if is_near && trace.is_finished() && trace.chains.iter().any(|chain| chain.stride > 1) {
            let reach = trace.chains.iter().map(|chain| chain.widest).max().unwrap_or_default();
            // The same span serves while the view moves a little.
            let cell = view.len().max(reach).0.max(1).next_power_of_two();
            let start = Cycles(view.start.0 / cell * cell);
            let around =
                Span::new(start - Cycles(cell), start + Cycles(cell) + Cycles(cell)).within(range);
            self.near_view = self
                .near
                .get(runner, trace, (names, around), |(names, span)| {
                    Chains::new(names, *span, reach)
                })
                .cloned();
        }
    }

    pub(super) fn status(&self) -> QueryStatus {
        self.whole.status()
    }
}
