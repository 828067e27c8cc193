//! Results that take a pass over the whole trace, worked out off the window's thread.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};
use eframe::egui::Context;

use crate::timeline::Store;
use crate::trace::Trace;

/// A growing trace is gone through again no more often than this.
const REFRESH_INTERVAL: Duration = Duration::from_millis(400);

/// The answer to the question `K`. One job runs at a time, on a snapshot of the trace.
pub(super) struct Lazy<K, V> {
    answer: Option<(K, V)>,
    job: Option<Receiver<(K, V)>>,
    /// The state of the trace that the latest job was given, and when its answer came.
    version: (u64, bool),
    answered: Instant,
}

impl<K, V> Default for Lazy<K, V> {
    fn default() -> Self {
        Self { answer: None, job: None, version: (0, false), answered: Instant::now() }
    }
}

impl<K: PartialEq + Clone + Send + 'static, V: Send + 'static> Lazy<K, V> {
    /// `None` until the answer to this question is there. On a growing trace it may be a little old.
    pub(super) fn get(
        &mut self,
        ctx: &Context,
        trace: &Trace<Store>,
        question: &K,
        work: fn(&Trace<Store>, &K) -> V,
    ) -> Option<&V> {
        match self.job.as_ref().map(Receiver::try_recv) {
            Some(Ok(answer)) => {
                (self.answer, self.job, self.answered) = (Some(answer), None, Instant::now())
            }
            Some(Err(TryRecvError::Disconnected)) => self.job = None,
            _ => {}
        }
        let version = (trace.nesting.events, trace.is_finished);
        let is_answered = self.answer.as_ref().is_some_and(|(asked, _)| asked == question);
        if self.job.is_none() && !(is_answered && version == self.version) {
            let wait = REFRESH_INTERVAL.saturating_sub(self.answered.elapsed());
            if is_answered && !wait.is_zero() {
                ctx.request_repaint_after(wait);
            } else {
                let (sender, receiver) = crossbeam_channel::bounded(1);
                let (snapshot, question, ctx) = (trace.clone(), question.clone(), ctx.clone());
                (self.job, self.version) = (Some(receiver), version);
                std::thread::spawn(move || {
                    let answer = work(&snapshot, &question);
                    // The tab that asked may be gone.
                    let _ = sender.send((question, answer));
                    ctx.request_repaint();
                });
            }
        }
        self.answer.as_ref().filter(|_| is_answered).map(|(_, answer)| answer)
    }

    /// The latest answer, to whatever question.
    pub(super) fn latest(&self) -> Option<&V> {
        self.answer.as_ref().map(|(_, answer)| answer)
    }
}
