//! Keeps the findings up to date, without working them out in every frame.

use std::sync::Arc;
use std::time::{Duration, Instant};

use swoscope_decoder::Hz;

use crate::analysis::Finding;
use crate::analysis::budgets::{Budgets, FoundViolations};
use crate::analysis::chains::Chain;
use crate::base::jobs::Runner;
use crate::session::Trace;
use crate::storage::Pages;

/// A list that changes faster cannot be read.
const REFRESH_INTERVAL: Duration = Duration::from_millis(700);

#[derive(Default)]
pub(super) struct FindingCache {
    /// What the user has set, and what has come of the trace.
    settings: (Budgets, Option<Hz>),
    progress: (u64, u64),
    chains: Arc<[Chain]>,
    made_at: Option<Instant>,
    found: Arc<[Finding]>,
}

impl FindingCache {
    pub(super) fn get(
        &mut self,
        runner: &Runner,
        trace: &Trace<Pages>,
        budgets: &Budgets,
        violations: &FoundViolations,
    ) -> Arc<[Finding]> {
        let progress = (trace.sink().content_version(), violations.count);
        let is_set_anew = (&self.settings.0, self.settings.1) != (budgets, trace.setup.clock);
        let wait = self
            .made_at
            .map_or(Duration::ZERO, |made| REFRESH_INTERVAL.saturating_sub(made.elapsed()));
        let has_news = self.progress != progress || !Arc::ptr_eq(&self.chains, &trace.chains);
        if is_set_anew || (has_news && (wait.is_zero() || trace.is_finished())) {
            let found = trace.findings(budgets, violations).into();
            *self = Self {
                settings: (budgets.clone(), trace.setup.clock),
                progress,
                chains: Arc::clone(&trace.chains),
                made_at: Some(Instant::now()),
                found,
            };
        } else if has_news {
            runner.wake_within(wait);
        }
        Arc::clone(&self.found)
    }
}
