//! Works out one tile, from the detail or else from summaries.

use swoscope_decoder::Cycles;
use swoscope_decoder::firmware::ValueKind;

use super::{
    Block, ELBOW_BUCKETS, LONE, SOLID, Tile, TileStyle, TileTrack, Validity, with_elbow_room,
};
use crate::analysis::{Part, explain_wait};
use crate::model::{Aspect, Run, SignalId, Span, TaskId, TaskKind};
use crate::storage::{BusyStretch, DetailStore, Lane, MAX_WHISKERED_CROWD, Piece, Row, Spans};
use crate::ui::gantt::load_stack::LoadStack;
use crate::ui::scene::Scene;

pub(super) struct TileBuilder<'a> {
    pub(super) scene: Scene<'a>,
    pub(super) style: &'a TileStyle,
    pub(super) span: Span,
    pub(super) order: &'a [TaskId],
}

impl TileBuilder<'_> {
    fn bucket(&self) -> Cycles {
        Cycles(1 << self.style.shift)
    }

    pub(super) fn make(&self, store: Option<&DetailStore>) -> Tile {
        let pages = self.scene.pages();
        let shift = self.style.shift;
        let span = self.span;
        let wider = with_elbow_room(span, shift);
        let bucket = self.bucket();
        let mut tile = Tile { span, ..Tile::default() };
        let shades = store.is_none().then(|| pages.shades(wider, shift));
        let filled = |lane: Lane, least: f32| {
            let buckets = (wider.start.0 >> shift..)
                .map(move |index| Span::new(Cycles(index << shift), Cycles((index + 1) << shift)));
            buckets
                .zip(shades.iter().flat_map(move |shades| shades.of(lane)))
                .filter(move |&(_, share)| share > least)
        };

        let cores = self.scene.trace.tasks().cores();
        let mut stacks: Vec<_> =
            cores.map(|_| LoadStack::new(span, shift, self.order.len())).collect();
        let mut stretches = Vec::new();
        tile.tracks.resize_with(self.order.len(), TileTrack::default);
        for &task in self.order {
            stretches.clear();
            stretches.extend(filled(Lane::Task(task), 0.0).map(|(span, share)| {
                let busy = Cycles(((share * bucket.0 as f32) as u64).max(1));
                BusyStretch { span, busy, bucket: Some(span) }
            }));
            let kind = self.scene.task(task).kind;
            let track = &mut tile.tracks[task.index()];
            if let Some(store) = store {
                store.track(task).stretches(wider, bucket, |stretch| stretches.push(stretch));
                store
                    .track(task)
                    .polled_stretches(wider, bucket, |stretch| stretches.push(stretch));
                stretches.sort_by_key(|stretch| stretch.span.start);
                if kind != TaskKind::Thread {
                    track.runs = self.runs(store, task);
                    track.waits = self.waits(store, task);
                }
            }
            track.blocks = self.blocks(&stretches, kind.is_background());
            if kind.is_task() {
                for stretch in &stretches {
                    stacks[self.scene.task(task).core.index()].add(task, stretch);
                }
            }
        }
        // Each core has a band of the CPU's track, the first at the top.
        let height = self.style.cpu_height / stacks.len() as u8;
        for (band, stack) in (0..).zip(stacks.iter().rev()) {
            let bars = stack.load_bars(self.order, f32::from(height), 1.0, 2);
            tile.cpu.extend(bars.into_iter().map(|bar| bar.raised_by(band * height)));
        }

        let far = |lane, least| {
            filled(lane, least)
                .map(|(bucket, _)| bucket)
                .filter(|bucket| span.contains(bucket.start))
                .collect()
        };
        [tile.breaks, tile.unknown] = match store {
            Some(store) => [self.hulls(&store.breaks), self.hulls(&store.unknown)],
            None => [far(Lane::Break, 0.0), far(Lane::Unknown, 0.5)],
        };
        let shaded = |lane| {
            let mut blocks = Vec::new();
            for (bucket, share) in
                filled(lane, 0.0).filter(|(bucket, _)| span.contains(bucket.start))
            {
                Block { span: bucket, shade: Block::shade_of(share) }.join(&mut blocks);
            }
            blocks
        };
        tile.gaps = store.map_or_else(|| shaded(Lane::Gap), |store| self.shaded(store.gaps()));
        for aspect in Aspect::ALL {
            tile.untraced[aspect] = store.map_or_else(
                || shaded(Lane::Untraced(aspect)),
                |store| self.shaded(&store.untraced[aspect]),
            );
        }
        let bands = |(id, kind): &(SignalId, ValueKind)| match store {
            Some(store) => (*id, store.bands(*id, kind, span, shift)),
            None => (*id, pages.bands(*id, kind, span, shift)),
        };
        tile.bands = self.style.signals.iter().map(bands).collect();
        if let Some(count @ 1..) = shades.as_ref().map(|shades| shades.rough_pages) {
            tile.is_rough = true;
            tile.validity = Validity::WhileRoughPages(count);
        }
        tile
    }

    fn hulls<R: Row<N>, const N: usize>(&self, spans: &Spans<R, N>) -> Vec<Span> {
        spans.pieces(self.span, self.bucket()).map(|piece| spans.hull(&piece)).collect()
    }

    /// Spans that are shorter than a bucket shade it by their share.
    fn shaded<R: Row<N>, const N: usize>(&self, spans: &Spans<R, N>) -> Vec<Block> {
        let mut blocks = Vec::new();
        for piece in spans.pieces(self.span, self.bucket()) {
            let block = match piece {
                Piece::Wide(index) => {
                    Block { span: spans.span(index).within(self.span), shade: SOLID }
                }
                Piece::Crowd { bucket, .. } if !self.span.contains(bucket.start) => continue,
                Piece::Crowd { bucket, indexes } => {
                    let share = spans.total(indexes).0 as f32 / bucket.len().0 as f32;
                    Block { span: bucket, shade: Block::shade_of(share) }
                }
            };
            block.join(&mut blocks);
        }
        blocks
    }

    fn blocks(&self, stretches: &[BusyStretch], is_thread: bool) -> Vec<Block> {
        let bucket = self.bucket();
        let mut blocks = Vec::<Block>::new();
        let elbow_room = Cycles(ELBOW_BUCKETS * bucket.0);
        for (index, stretch) in stretches.iter().enumerate() {
            let is_clear = |before: &BusyStretch, after: &BusyStretch| {
                before.span.end + elbow_room < after.span.start
            };
            let is_lone = || {
                (index == 0 || is_clear(&stretches[index - 1], stretch))
                    && stretches.get(index + 1).is_none_or(|next| is_clear(stretch, next))
            };
            let shade = if stretch.busy.0 == 0 && is_thread {
                0
            } else {
                Block::shade_of(stretch.busy.0 as f32 / bucket.0 as f32)
            };
            let block = match stretch.bucket {
                Some(bucket) if !self.span.contains(bucket.start) => continue,
                Some(_) if is_thread => Block { span: stretch.span, shade },
                Some(_) if is_lone() => Block { span: stretch.span, shade: LONE },
                // A crowd fills its bucket, or the pixels between two would look like a pause.
                Some(span) => Block { span, shade },
                None if stretch.span.within(self.span).len().0 == 0 => continue,
                None => Block {
                    span: stretch.span.within(self.span),
                    shade: if is_thread { shade } else { SOLID },
                },
            };
            block.join(&mut blocks);
        }
        blocks
    }

    fn runs(&self, store: &DetailStore, task: TaskId) -> Vec<(Run, Span)> {
        let runs = &store.track(task).runs;
        // The whiskers of those just outside can reach in.
        let inside = runs.touching(self.span);
        let neighbours = [inside.start.checked_sub(1), Some(inside.end)].into_iter().flatten();
        let mut indexes: Vec<_> =
            neighbours.filter(|&index| index < runs.len() && !runs.is_sharp(index)).collect();
        for piece in runs.pieces(self.span, self.bucket()) {
            match piece {
                Piece::Wide(index) => indexes.push(index),
                Piece::Crowd { indexes: crowd, .. } if crowd.len() <= MAX_WHISKERED_CROWD => {
                    indexes.extend(crowd.filter(|&index| !runs.is_sharp(index)));
                }
                Piece::Crowd { .. } => {}
            }
        }
        let notable = |index: usize| {
            let run = runs.get(index)?;
            let widest = run.widest_span();
            let shows = widest.len() >= self.bucket() || run.start.is_open() || run.end.is_open();
            let touches = widest.start < self.span.end && widest.end >= self.span.start;
            let before = index.checked_sub(1).map_or(Cycles::ZERO, |index| runs.span(index).end);
            let after =
                if index + 1 < runs.len() { runs.span(index + 1).start } else { Cycles::MAX };
            (shows && touches).then_some((run, Span::new(before, after)))
        };
        indexes.into_iter().filter_map(notable).collect()
    }

    fn waits(&self, store: &DetailStore, task: TaskId) -> Vec<(Span, Option<Part>)> {
        let waits = &store.track(task).waits;
        let wide = |piece| {
            let Piece::Wide(index) = piece else { return None };
            let wait = waits.span(index);
            let tasks = self.scene.trace.tasks();
            if wait.len().0 < 4 * self.bucket().0 {
                return Some((wait, None));
            }
            let parts = explain_wait(store, tasks, task, wait);
            Some((wait, parts.into_iter().find(Part::is_inversion)))
        };
        waits.pieces(self.span, self.bucket()).filter_map(wide).collect()
    }
}
