//! Works out one tile, from the detail or else from summaries.

use swoscope_decoder::Cycles;
use swoscope_decoder::firmware::ValueKind;

use super::{
    Block, ELBOW_BUCKETS, LONE, SOLID, Tile, TileStyle, TileTrack, Validity, with_elbow_room,
};
use crate::analysis::{Part, explain_wait};
use crate::model::{Run, SignalId, Span, TaskId, TaskKind};
use crate::storage::{BusyStretch, DetailStore, Lane, Piece, Row, Spans};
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

        let mut stack = LoadStack::new(span, shift, self.order.len());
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
                if kind != TaskKind::Thread {
                    track.runs = self.runs(store, task);
                    track.waits = self.waits(store, task);
                }
            }
            track.blocks = self.blocks(&stretches, kind == TaskKind::Thread);
            if kind.is_task() {
                for stretch in &stretches {
                    stack.add(task, stretch);
                }
            }
        }
        tile.cpu = stack.load_bars(self.order, f32::from(self.style.cpu_height), 1.0, 2);

        let far = |lane, least| {
            filled(lane, least)
                .map(|(bucket, _)| bucket)
                .filter(|bucket| span.contains(bucket.start))
                .collect()
        };
        [tile.gaps, tile.breaks, tile.unknown] = match store {
            Some(store) => {
                [self.hulls(store.gaps()), self.hulls(&store.breaks), self.hulls(&store.unknown)]
            }
            None => [far(Lane::Gap, 0.0), far(Lane::Break, 0.0), far(Lane::Unknown, 0.5)],
        };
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

    fn blocks(&self, stretches: &[BusyStretch], is_thread: bool) -> Vec<Block> {
        let bucket = self.bucket();
        let mut blocks = Vec::<Block>::new();
        let elbow_room = Cycles(ELBOW_BUCKETS * bucket.0);
        let steps_per_cycle = f32::from(SOLID) / bucket.0 as f32;
        for (index, stretch) in stretches.iter().enumerate() {
            let is_clear = |before: &BusyStretch, after: &BusyStretch| {
                before.span.end + elbow_room < after.span.start
            };
            let is_lone = || {
                (index == 0 || is_clear(&stretches[index - 1], stretch))
                    && stretches.get(index + 1).is_none_or(|next| is_clear(stretch, next))
            };
            let shade = ((stretch.busy.0 as f32 * steps_per_cycle + 0.5) as u8).min(SOLID);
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
            match blocks.last_mut() {
                Some(last) if last.shade == block.shade && last.span.end >= block.span.start => {
                    last.span.end = last.span.end.max(block.span.end);
                }
                _ => blocks.push(block),
            }
        }
        blocks
    }

    fn runs(&self, store: &DetailStore, task: TaskId) -> Vec<(Run, Span)> {
        let runs = &store.track(task).runs;
        let notable = |piece| {
            let index = match piece {
                Piece::Wide(index) => index,
                Piece::Crowd { indexes, .. }
                    if indexes.len() == 1 && runs.is_open(indexes.start) =>
                {
                    indexes.start
                }
                Piece::Crowd { .. } => return None,
            };
            let before = index.checked_sub(1).map_or(Cycles::ZERO, |index| runs.span(index).end);
            let after =
                if index + 1 < runs.len() { runs.span(index + 1).start } else { Cycles::MAX };
            Some((runs.get(index)?, Span::new(before, after)))
        };
        runs.pieces(self.span, self.bucket()).filter_map(notable).collect()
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
