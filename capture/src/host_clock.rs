//! The host's time, which a simulation can run faster than the wall's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

#[derive(Clone, Debug)]
pub(crate) enum HostClock {
    Real(Instant),
    /// Time passes only by sleeping, which returns at once until `hurry` is over.
    Virtual {
        nanos: Arc<AtomicU64>,
        hurry: Duration,
    },
}

impl HostClock {
    pub(crate) fn real() -> Self {
        Self::Real(Instant::now())
    }

    pub(crate) fn hurrying_for(hurry: Duration) -> Self {
        Self::Virtual { nanos: Arc::default(), hurry }
    }

    pub(crate) fn now(&self) -> Duration {
        match self {
            Self::Real(start) => start.elapsed(),
            Self::Virtual { nanos, .. } => Duration::from_nanos(nanos.load(Ordering::Relaxed)),
        }
    }

    pub(crate) fn sleep(&self, time: Duration) {
        self.spend(time);
        if !matches!(self, Self::Virtual { hurry, .. } if self.now() < *hurry) {
            std::thread::sleep(time);
        }
    }

    /// Takes as long as simulated work would, where time is not simulated.
    pub(crate) fn wait_if_real(&self, time: Duration) {
        if let Self::Real(_) = self {
            std::thread::sleep(time);
        }
    }

    /// Accounts for work that takes time by itself on a real clock.
    pub(crate) fn spend(&self, time: Duration) {
        if let Self::Virtual { nanos, .. } = self {
            nanos.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
        }
    }
}
