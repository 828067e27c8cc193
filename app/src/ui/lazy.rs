//! Questions that take a pass through the trace, answered off the window's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};
use eframe::egui::{Context, Ui};
use swoscope_decoder::Cycles;

use super::message::Scene;
use crate::timeline::{Answer, Pages, Pass, Question};
use crate::trace::Trace;

/// A growing trace is caught up with no more often than this.
const REFRESH_INTERVAL: Duration = Duration::from_millis(300);

/// Dropping it calls its work off.
struct Job<Q: Question> {
    percent: Arc<AtomicU32>,
    result: Receiver<(Pass<Q>, Answer<Q::Value>)>,
}

/// The answer to the question that a key `K` stands for.
pub(super) struct Lazy<K, Q: Question> {
    key: Option<K>,
    job: Option<Job<Q>>,
    /// Where the last job for this key got to.
    pass: Option<Pass<Q>>,
    answer: Option<Answer<Q::Value>>,
    is_current: bool,
    /// The state of the trace that the latest job was given, and when its answer came.
    version: (u64, bool),
    answered: Instant,
}

impl<K, Q: Question> Default for Lazy<K, Q> {
    fn default() -> Self {
        let (version, answered) = ((0, false), Instant::now());
        Self {
            key: None,
            job: None,
            pass: None,
            answer: None,
            is_current: false,
            version,
            answered,
        }
    }
}

impl<K: PartialEq, Q: Question> Lazy<K, Q> {
    /// `None` until the answer for this key is there. On a growing trace it may be a little old.
    pub(super) fn get(
        &mut self,
        ctx: &Context,
        trace: &Trace<Pages>,
        key: K,
        question: impl FnOnce(&K) -> Q,
    ) -> Option<&Q::Value> {
        match self.job.as_ref().map(|job| job.result.try_recv()) {
            Some(Ok((pass, answer))) => {
                (self.pass, self.answer, self.job) = (Some(pass), Some(answer), None);
                (self.is_current, self.answered) = (true, Instant::now());
            }
            Some(Err(TryRecvError::Disconnected)) => self.job = None,
            _ => {}
        }
        let version = (trace.nesting.events, trace.is_finished);
        if self.key.as_ref() != Some(&key) {
            self.start(ctx, trace, Pass::new(question(&key)));
            (self.key, self.is_current, self.version) = (Some(key), false, version);
        } else if version != self.version && self.job.is_none() {
            let wait = REFRESH_INTERVAL.saturating_sub(self.answered.elapsed());
            match self.pass.take_if(|_| wait.is_zero()) {
                Some(pass) => {
                    self.start(ctx, trace, pass);
                    self.version = version;
                }
                None if self.pass.is_some() => ctx.request_repaint_after(wait),
                None => {}
            }
        }
        self.current()
    }

    fn start(&mut self, ctx: &Context, trace: &Trace<Pages>, mut pass: Pass<Q>) {
        let ((sender, result), percent) = (crossbeam_channel::bounded(1), Arc::default());
        let (progress, tape, ctx) =
            (Arc::downgrade(&percent), trace.sink().tape().clone(), ctx.clone());
        (self.job, self.pass) = (Some(Job { percent, result }), None);
        std::thread::spawn(move || {
            let tell = |percent: Arc<AtomicU32>, share: f32| {
                percent.store((share * 100.0) as u32, Ordering::Relaxed)
            };
            let answer = pass.run(&tape, |share| {
                progress.upgrade().map(|percent| tell(percent, share)).is_some()
            });
            if answer.is_some_and(|answer| sender.send((pass, answer)).is_ok()) {
                ctx.request_repaint();
            }
        });
    }
}

impl<K, Q: Question> Lazy<K, Q> {
    pub(super) fn current(&self) -> Option<&Q::Value> {
        self.latest().filter(|_| self.is_current)
    }

    /// The latest answer, for whatever key.
    pub(super) fn latest(&self) -> Option<&Q::Value> {
        self.answer.as_ref().map(|answer| &answer.value)
    }

    /// What the answer leaves out, because the recording no longer has it.
    fn since(&self) -> Option<Cycles> {
        self.answer.as_ref().filter(|_| self.is_current)?.since
    }

    /// Says how far the work has got, or what the answer is missing.
    pub(super) fn status(&self, ui: &mut Ui, scene: Scene<'_>) {
        if let Some(job) = self.job.as_ref().filter(|_| !self.is_current) {
            ui.weak(format!("Working… {}%", job.percent.load(Ordering::Relaxed)));
            ui.ctx().request_repaint_after(Duration::from_millis(100));
        } else if let Some(since) = self.since() {
            let text = format!("From {} on", scene.scale.length(since));
            super::widgets::pill(ui, scene.palette.warning, &text)
                .on_hover_text("What came before is no longer in the recording.");
        }
    }
}
