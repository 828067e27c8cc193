//! Keeps the answer to a question up to date, in the background.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use swoscope_decoder::Cycles;

use super::Trace;
use crate::base::jobs::{Job, Runner, take_finished};
use crate::storage::{Answer, Pages, Question, QuestionPass};

/// A growing trace is caught up with no more often than this.
const REFRESH_INTERVAL: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum QueryStatus {
    Working {
        percent: u8,
    },
    /// What came before this time is no longer in the recording, and is left out of the answer.
    Since(Cycles),
    Complete,
}

/// How far a trace had come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct TraceState {
    events: u64,
    is_finished: bool,
}

/// `None` for a pass that was called off.
type Outcome<Q> = Option<(QuestionPass<Q>, Answer<<Q as Question>::Value>)>;

/// The answer to the question that a key `K` stands for.
pub(crate) struct Query<K, Q: Question> {
    key: Option<K>,
    job: Option<Job<Outcome<Q>>>,
    /// What the latest job was given.
    asked_of: TraceState,
    /// Where the last job for this key got to, and when.
    pass: Option<(QuestionPass<Q>, Instant)>,
    answer: Option<Answer<Q::Value>>,
    /// Whether the answer is for this key.
    is_current: bool,
}

impl<K, Q: Question> Default for Query<K, Q> {
    fn default() -> Self {
        let asked_of = TraceState::default();
        Self { key: None, job: None, asked_of, pass: None, answer: None, is_current: false }
    }
}

impl<K: PartialEq, Q: Question> Query<K, Q> {
    /// `None` until the answer for this key is there. On a growing trace it may be a little old.
    pub(crate) fn get(
        &mut self,
        runner: &Runner,
        trace: &Trace<Pages>,
        key: K,
        question: impl FnOnce(&K) -> Q,
    ) -> Option<&Q::Value> {
        if let Some(Ok(Some((pass, answer)))) = take_finished(&mut self.job) {
            self.pass = Some((pass, Instant::now()));
            self.answer = Some(answer);
            self.is_current = true;
        }
        let state =
            TraceState { events: trace.timeline().events, is_finished: trace.is_finished() };
        if self.key.as_ref() != Some(&key) {
            self.start(runner, trace, state, QuestionPass::new(question(&key)));
            self.key = Some(key);
            self.is_current = false;
        } else if state != self.asked_of
            && let Some((pass, answered)) = self.pass.take()
        {
            let wait = REFRESH_INTERVAL.saturating_sub(answered.elapsed());
            if wait.is_zero() {
                self.start(runner, trace, state, pass);
            } else {
                self.pass = Some((pass, answered));
                runner.wake_within(wait);
            }
        }
        self.current()
    }

    fn start(
        &mut self,
        runner: &Runner,
        trace: &Trace<Pages>,
        state: TraceState,
        mut pass: QuestionPass<Q>,
    ) {
        let log = trace.sink().replay_log().clone();
        self.asked_of = state;
        self.pass = None;
        self.job = Some(runner.start("going through the trace", move |worker| {
            let answer = pass.run(&log, |share| {
                worker.set_progress(share);
                if worker.is_cancelled() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
            Some((pass, answer))
        }));
    }
}

impl<K, Q: Question> Query<K, Q> {
    pub(crate) fn current(&self) -> Option<&Q::Value> {
        if self.is_current { self.latest() } else { None }
    }

    /// The latest answer, for whatever key.
    pub(crate) fn latest(&self) -> Option<&Q::Value> {
        self.answer.as_ref().map(|answer| &answer.value)
    }

    pub(crate) fn status(&self) -> QueryStatus {
        let since = self.answer.as_ref().and_then(|answer| answer.since);
        match (self.is_current, &self.job, since) {
            (false, Some(job), _) => QueryStatus::Working { percent: job.percent() },
            (true, _, Some(since)) => QueryStatus::Since(since),
            _ => QueryStatus::Complete,
        }
    }
}
