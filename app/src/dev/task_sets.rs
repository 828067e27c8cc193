//! Runs random sets of handlers on a model of the NVIC, and tells the truth of each run. Nothing
//! here uses the code under test.

use std::collections::VecDeque;

use fastrand::Rng;

/// For entering a handler, for leaving it, and for going from one to the next.
const STEP_CYCLES: u64 = 12;
pub(crate) const FIRST_EXCEPTION: u16 = 20;

#[derive(Clone, Debug)]
pub(crate) struct Handler {
    pub(crate) priority: u16,
    /// For a sporadic one, its shortest interval.
    pub(crate) period: u64,
    pub(crate) is_sporadic: bool,
    pub(crate) jitter: u64,
    pub(crate) execution: u64,
    /// Which resource it locks, and for how long.
    pub(crate) lock: Option<(usize, u64)>,
}

#[derive(Clone, Debug)]
pub(crate) struct TaskSet(pub(crate) Vec<Handler>);

pub(crate) struct Outcome {
    /// As [`super::testing::itm`] takes them. A lock's mark is its resource.
    pub(crate) words: String,
    /// Each handler's longest, from its release to its end.
    pub(crate) responses: Vec<u64>,
}

struct Job {
    handler: usize,
    release: u64,
    /// What is left of it, each part with the resource that is locked in it.
    parts: VecDeque<(u64, Option<usize>)>,
}

impl TaskSet {
    pub(crate) fn random(rng: &mut Rng) -> Self {
        let count = rng.u16(2..=6);
        let load = 0.2 + 0.7 * rng.f64();
        let handler = |_| {
            let period = rng.u64(4..40) * 1000;
            let execution = ((period as f64 * load / f64::from(count) * (0.3 + 1.2 * rng.f64()))
                as u64)
                .max(40);
            Handler {
                priority: rng.u16(1..=count),
                period,
                is_sporadic: rng.u8(..4) == 0,
                jitter: if rng.u8(..4) == 0 { rng.u64(..period / 4) } else { 0 },
                execution,
                lock: (rng.u8(..3) == 0).then(|| (rng.usize(..2), rng.u64(4..execution / 2))),
            }
        };
        Self((0..count).map(handler).collect())
    }

    pub(crate) fn ceiling(&self, resource: usize) -> u16 {
        let users =
            self.0.iter().filter(|handler| handler.lock.is_some_and(|lock| lock.0 == resource));
        users.map(|handler| handler.priority).max().unwrap_or(0)
    }

    fn jobs(&self, rng: &mut Rng, length: u64) -> VecDeque<Job> {
        let mut jobs = Vec::new();
        let is_together = rng.bool();
        for (place, handler) in self.0.iter().enumerate() {
            let mut due =
                1000 + if is_together { rng.u64(..50) } else { rng.u64(..handler.period) };
            while due < length {
                let locked = handler.lock.map_or(0, |lock| lock.1);
                let rest = if rng.bool() {
                    handler.execution - locked
                } else {
                    rng.u64(8..=handler.execution - locked)
                };
                let before = rng.u64(4..=rest - 4);
                let lock = handler.lock.map(|(resource, len)| (len, Some(resource)));
                let parts = [Some((before, None)), lock, Some((rest - before, None))]
                    .into_iter()
                    .flatten()
                    .collect();
                let jitter = if handler.is_sporadic { 0 } else { rng.u64(..=handler.jitter) };
                jobs.push(Job { handler: place, release: due + jitter, parts });
                due += handler.period
                    + if handler.is_sporadic && rng.bool() {
                        rng.u64(..3 * handler.period)
                    } else {
                        0
                    };
            }
        }
        jobs.sort_by_key(|job| job.release);
        jobs.into()
    }

    pub(crate) fn run(&self, rng: &mut Rng, length: u64) -> Outcome {
        let mut future = self.jobs(rng, length);
        let (mut pending, mut stack): (Vec<Job>, Vec<Job>) = Default::default();
        let mut outcome = Outcome { words: "=0@10".into(), responses: vec![0; self.0.len()] };
        let (mut now, mut has_left) = (10, false);
        let number = |job: &Job| FIRST_EXCEPTION + job.handler as u16;
        loop {
            pending.extend(std::iter::from_fn(|| future.pop_front_if(|job| job.release <= now)));
            let level = stack.last().map_or(0, |job| {
                job.parts[0]
                    .1
                    .map_or(self.0[job.handler].priority, |resource| self.ceiling(resource))
            });
            let urgent =
                (0..pending.len()).filter(|&place| self.0[pending[place].handler].priority > level);
            if let Some(place) = urgent.min_by_key(|&place| {
                (u16::MAX - self.0[pending[place].handler].priority, pending[place].handler)
            }) {
                now += if std::mem::take(&mut has_left) { 0 } else { STEP_CYCLES };
                outcome.words += &format!(" >{}@{now}", number(&pending[place]));
                stack.push(pending.remove(place));
                continue;
            }
            if std::mem::take(&mut has_left) {
                outcome.words += &format!(" ={}@{now}", stack.last().map_or(0, number));
            }
            let next = future.front().map_or(u64::MAX, |job| job.release);
            let Some(job) = stack.last_mut() else {
                if future.is_empty() {
                    return outcome;
                }
                now = next;
                continue;
            };
            let done = job.parts[0].0.min(next - now);
            now += done;
            job.parts[0].0 -= done;
            let Some((_, ended)) = job.parts.pop_front_if(|part| part.0 == 0) else { continue };
            match (ended, job.parts.front()) {
                (Some(resource), _) => outcome.words += &format!(" E{resource}@{now}"),
                (_, Some((_, Some(resource)))) => outcome.words += &format!(" B{resource}@{now}"),
                (_, Some(_)) => {}
                (_, None) => {
                    outcome.words += &format!(" <{}@{now}", number(job));
                    outcome.responses[job.handler] =
                        outcome.responses[job.handler].max(now - job.release);
                    stack.pop();
                    now += STEP_CYCLES;
                    has_left = true;
                }
            }
        }
    }
}
