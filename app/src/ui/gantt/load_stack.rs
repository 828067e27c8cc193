//! Stacks the tasks that share a bucket by their busy time, in whole points.

use swoscope_decoder::Cycles;

use crate::model::{Span, TaskId};
use crate::storage::BusyStretch;

/// A rectangle of one task's colour. Its heights count up from the bottom of the bar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LoadBar {
    pub(super) span: Span,
    pub(super) task: TaskId,
    pub(super) heights: (u8, u8),
}

impl LoadBar {
    pub(super) fn raised_by(self, height: u8) -> Self {
        let (bottom, top) = self.heights;
        Self { heights: (bottom + height, top.saturating_add(height)), ..self }
    }
}

pub(super) struct LoadStack {
    span: Span,
    shift: u32,
    tasks: usize,
    /// Bucket by bucket, each task's share of it.
    shares: Vec<f32>,
    /// Where one task has the core for a bucket or more.
    solid: Vec<(TaskId, Span)>,
}

impl LoadStack {
    /// `span` is whole buckets of `1 << shift` cycles.
    pub(super) fn new(span: Span, shift: u32, tasks: usize) -> Self {
        let shares = vec![0.0; tasks * (span.len().0 >> shift) as usize];
        Self { span, shift, tasks, shares, solid: Vec::new() }
    }

    pub(super) fn add_share(&mut self, task: TaskId, bucket: usize, share: f32) {
        self.shares[bucket * self.tasks + task.index()] += share;
    }

    pub(super) fn add(&mut self, task: TaskId, stretch: &BusyStretch) {
        let bucket = 1u64 << self.shift;
        let inside = stretch.span.within(self.span);
        if stretch.bucket.is_none() && stretch.busy.0 >= bucket {
            if inside.len().0 > 0 {
                self.solid.push((task, inside));
            }
        } else if self.span.contains(stretch.span.start) {
            let index = ((stretch.span.start - self.span.start).0 >> self.shift) as usize;
            self.add_share(task, index, stretch.busy.0.max(1) as f32 / bucket as f32);
        }
    }

    /// The fullest bucket's share.
    pub(super) fn peak(&self) -> f32 {
        self.shares.chunks(self.tasks.max(1)).map(|bucket| bucket.iter().sum()).fold(0.0, f32::max)
    }

    /// A bucket whose shares add up to `full` is `height` points high, and one with anything in it
    /// `least`.
    pub(super) fn load_bars(
        &self,
        order: &[TaskId],
        height: f32,
        full: f32,
        least: u8,
    ) -> Vec<LoadBar> {
        let scale = height / full.max(f32::EPSILON);
        let mut load_bars = Vec::<LoadBar>::new();
        let mut latest = vec![usize::MAX; self.tasks];
        for (index, shares) in (0..).zip(self.shares.chunks(self.tasks.max(1))) {
            let start = self.span.start + Cycles(index << self.shift);
            let span = Span::new(start, start + Cycles(1 << self.shift));
            let mut place = |task: TaskId, heights| match load_bars.get_mut(latest[task.index()]) {
                Some(load_bar) if (load_bar.span.end, load_bar.heights) == (start, heights) => {
                    load_bar.span.end = span.end
                }
                _ => {
                    latest[task.index()] = load_bars.len();
                    load_bars.push(LoadBar { span, task, heights });
                }
            };
            let total: f32 = shares.iter().sum();
            if total * scale >= f32::from(least) {
                let mut sum = 0.0_f32;
                let mut bottom = 0;
                for &task in order {
                    sum += shares[task.index()];
                    let top = ((sum * scale).min(height) + 0.5) as u8;
                    if top > bottom {
                        place(task, (bottom, top));
                        bottom = top;
                    }
                }
            } else if total > 0.0 {
                let busiest =
                    order.iter().max_by(|a, b| shares[a.index()].total_cmp(&shares[b.index()]));
                if let Some(&task) = busiest {
                    place(task, (0, least));
                }
            }
        }
        load_bars.extend(self.solid.iter().map(|&(task, span)| LoadBar {
            span,
            task,
            heights: (0, height as u8),
        }));
        load_bars
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_light_tasks_stack_as_high_as_their_load_and_a_spike_still_shows() {
        let order: Vec<_> = (0..30).map(TaskId).collect();
        let mut stack = LoadStack::new(Span::new(Cycles(0), Cycles(2048)), 10, order.len());
        for &task in &order {
            stack.add_share(task, 0, 0.01);
        }
        stack.add_share(TaskId(7), 1, 1e-6);
        let load_bars = stack.load_bars(&order, 20.0, 1.0, 2);
        let top = |start| {
            load_bars
                .iter()
                .filter(|load_bar| load_bar.span.start.0 == start)
                .map(|load_bar| load_bar.heights.1)
                .max()
        };
        assert_eq!([0, 1024].map(top), [Some(6), Some(2)]);
    }
}
