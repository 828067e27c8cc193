//! The one way to do work in the background: on a named thread, with progress and cancelling.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

/// Starts jobs, and wakes whoever looks after them when they have news.
#[derive(Clone)]
pub(crate) struct Runner {
    wake_within: Arc<dyn Fn(Duration) + Send + Sync>,
}

/// For an owner that waits for its jobs, and needs no waking.
impl Default for Runner {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Runner {
    /// `wake_within` is told how soon the owner should look at its jobs again.
    pub(crate) fn new(wake_within: impl Fn(Duration) + Send + Sync + 'static) -> Self {
        Self { wake_within: Arc::new(wake_within) }
    }

    pub(crate) fn wake_within(&self, delay: Duration) {
        (self.wake_within)(delay);
    }

    /// `name` says what the job does, as in "loading names". It is also its thread's name.
    pub(crate) fn start<T: Send + 'static>(
        &self,
        name: &'static str,
        work: impl FnOnce(&Worker) -> T + Send + 'static,
    ) -> Job<T> {
        let (sender, result) = crossbeam_channel::bounded(1);
        let shared = Arc::<Shared>::default();
        let worker = Worker { shared: Arc::clone(&shared), runner: self.clone() };
        // If no thread can be had, the sender goes with the closure, and the job has failed.
        let _ = std::thread::Builder::new().name(name.into()).spawn(move || {
            // Locals are dropped last first, so the owner is woken once it can see the end.
            let worker = worker;
            let sender = sender;
            // An owner that has dropped the job does not want its result.
            let _ = sender.send(work(&worker));
        });
        Job { name, result, shared }
    }
}

#[derive(Debug, Default)]
struct Shared {
    is_cancelled: AtomicBool,
    percent: AtomicU8,
}

/// A job as its own thread sees it.
pub(crate) struct Worker {
    shared: Arc<Shared>,
    runner: Runner,
}

impl Worker {
    /// Whether nobody wants the result any more. Long work asks now and then.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.shared.is_cancelled.load(Ordering::Relaxed)
    }

    pub(crate) fn set_progress(&self, share: f32) {
        self.shared.percent.store((share * 100.0) as u8, Ordering::Relaxed);
    }

    /// For a job that has news before it ends.
    pub(crate) fn wake_within(&self, delay: Duration) {
        self.runner.wake_within(delay);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if !self.is_cancelled() {
            self.wake_within(Duration::ZERO);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} failed, which is a fault in Swoscope. Try again, and report it if it stays")]
pub(crate) struct JobFailed(&'static str);

/// Work that is going on. Dropping it cancels that.
#[derive(Debug)]
pub(crate) struct Job<T> {
    name: &'static str,
    result: Receiver<T>,
    shared: Arc<Shared>,
}

impl<T> Job<T> {
    pub(crate) fn percent(&self) -> u8 {
        self.shared.percent.load(Ordering::Relaxed)
    }

    /// `None` while it is going on. Its result can be taken once.
    pub(crate) fn poll(&self) -> Option<Result<T, JobFailed>> {
        self.wait_until(Instant::now())
    }

    pub(crate) fn wait_until(&self, deadline: Instant) -> Option<Result<T, JobFailed>> {
        match self.result.recv_deadline(deadline) {
            Ok(value) => Some(Ok(value)),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(JobFailed(self.name))),
        }
    }

    /// For work that has to tidy up before its owner goes on.
    pub(crate) fn cancel_and_wait(self) {
        self.shared.is_cancelled.store(true, Ordering::Relaxed);
        let _ = self.wait();
    }

    pub(crate) fn wait(self) -> Result<T, JobFailed> {
        self.result.recv().or(Err(JobFailed(self.name)))
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.shared.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// Empties `slot` if its job has ended, and returns what came of that.
pub(crate) fn take_finished<T>(slot: &mut Option<Job<T>>) -> Option<Result<T, JobFailed>> {
    let result = slot.as_ref()?.poll()?;
    *slot = None;
    Some(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runner_and_wakes() -> (Runner, Receiver<Duration>) {
        let (sender, wakes) = crossbeam_channel::unbounded();
        (Runner::new(move |delay| _ = sender.send(delay)), wakes)
    }

    #[test]
    fn the_result_is_there_by_the_time_that_the_owner_is_woken() {
        let (runner, wakes) = runner_and_wakes();
        let job = runner.start("naming", |_| std::thread::current().name().map(String::from));
        wakes.recv().unwrap();
        assert_eq!(job.poll(), Some(Ok(Some("naming".into()))));
    }

    #[test]
    fn a_job_that_panics_wakes_its_owner_and_is_named() {
        let (runner, wakes) = runner_and_wakes();
        let job = runner.start::<()>("loading names", |_| panic!("on purpose"));
        wakes.recv().unwrap();
        assert!(job.poll().unwrap().unwrap_err().to_string().starts_with("loading names failed"));
    }

    #[test]
    fn a_job_shows_its_progress_and_learns_that_it_was_dropped() {
        let (runner, wakes) = runner_and_wakes();
        let (sender, cancelled) = crossbeam_channel::bounded(1);
        let job = runner.start("waiting", move |worker| {
            worker.set_progress(0.25);
            worker.wake_within(Duration::ZERO);
            while !worker.is_cancelled() {
                std::thread::yield_now();
            }
            sender.send(()).unwrap();
        });
        wakes.recv().unwrap();
        assert_eq!((job.percent(), job.poll()), (25, None));
        drop(job);
        cancelled.recv().unwrap();
    }
}
