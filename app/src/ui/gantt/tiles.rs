//! What there is to draw, worked out once for each few dozen buckets and kept while panning.

use std::ops::Range;

use rustc_hash::FxHashMap;
use swoscope_decoder::Cycles;
use swoscope_decoder::firmware::ValueKind;

use super::stack::{Slab, Stack};
use crate::analysis::{Part, explain_wait};
use crate::model::{Edge, Run, SignalId, Span, TaskId, TaskKind};
use crate::storage::{BusyStretch, DetailStore, Lane, Piece, Row, Spans, ValueBand};
use crate::ui::scene::{Axis, Scene};

/// A tile has 64 buckets.
const TILE_SHIFT: u32 = 6;
/// A crowd with this many empty buckets on each side stands alone.
const ELBOW_BUCKETS: u64 = 4;
/// Shades come in few steps, so that neighbours can be drawn as one.
pub(super) const SOLID: u8 = 16;
/// Standing alone, a short run cannot be mistaken for a heavy load, and is drawn solid.
pub(super) const LONE: u8 = SOLID + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub(super) span: Span,
    pub(super) shade: u8,
}

#[derive(Default)]
pub(super) struct TileTrack {
    pub(super) blocks: Vec<Block>,
    /// The runs that are wide or have an open edge, each with the free time around it.
    pub(super) runs: Vec<(Run, Span)>,
    /// The wide waits, each with its priority inversion.
    pub(super) waits: Vec<(Span, Option<Part>)>,
}

#[derive(Default)]
pub(super) struct Tile {
    pub(super) span: Span,
    pub(super) tracks: Vec<TileTrack>,
    pub(super) cpu: Vec<Slab>,
    pub(super) gaps: Vec<Span>,
    pub(super) breaks: Vec<Span>,
    pub(super) unknown: Vec<Span>,
    pub(super) bands: Vec<(SignalId, Vec<ValueBand>)>,
    /// It is made from a coarser summary than the zoom calls for.
    pub(super) is_rough: bool,
    holds: Holds,
}

/// For how long a tile may be kept.
#[derive(Clone, Copy, Default)]
enum Holds {
    #[default]
    Always,
    ForVersion(u64),
    /// Fine summaries come back a few pages at a time, and each batch concerns few of the tiles.
    WhileRoughPages(usize),
}

/// All that tiles depend on, besides the trace.
#[derive(Default, PartialEq)]
struct Style {
    shift: u32,
    is_near: bool,
    cpu_height: u8,
    signals: Vec<(SignalId, ValueKind)>,
    generation: u64,
}

#[derive(Default)]
pub(super) struct Tiles {
    style: Style,
    kept: FxHashMap<u64, Tile>,
}

/// The tiles in view, from left to right.
pub(super) struct Picture<'a> {
    pub(super) tiles: Vec<&'a Tile>,
    /// The detail, when the view is near enough for it and it is in memory.
    pub(super) store: Option<&'a DetailStore>,
}

impl Picture<'_> {
    /// Something that several tiles share is given once.
    pub(super) fn each_once<'a, T: 'a>(
        &'a self,
        task: TaskId,
        list: fn(&TileTrack) -> &[T],
        start: fn(&T) -> Cycles,
    ) -> impl Iterator<Item = &'a T> {
        self.tiles.iter().enumerate().flat_map(move |(index, tile)| {
            let items = tile.tracks.get(task.index()).map_or(&[][..], list).iter();
            items.filter(move |item| index == 0 || start(item) >= tile.span.start)
        })
    }
}

fn numbers(axis: &Axis) -> (Range<u64>, u32) {
    let (view, shift) = (axis.viewport.visible(), axis.bucket(1.0).0.ilog2().min(50));
    (view.start.0 >> (shift + TILE_SHIFT)..(view.end.0 >> (shift + TILE_SHIFT)) + 1, shift)
}

fn span_of(tiles: Range<u64>, shift: u32) -> Span {
    let time = |tile: u64| Cycles(tile << (shift + TILE_SHIFT));
    Span::new(time(tiles.start), time(tiles.end))
}

fn with_elbow_room(span: Span, shift: u32) -> Span {
    let room = Cycles((ELBOW_BUCKETS + 2) << shift);
    Span::new(span.start - room, span.end + room)
}

/// The span whose detail the tiles in view are made from, unless they are made from summaries.
pub(super) fn near_span(axis: &Axis, pages: &crate::storage::Pages) -> Option<Span> {
    let (tiles, shift) = numbers(axis);
    let span = with_elbow_room(span_of(tiles, shift), shift);
    (pages.has_detail(span) && pages.is_near(axis.viewport.visible(), shift)).then_some(span)
}

impl Tiles {
    pub(super) fn picture<'a>(
        &'a mut self,
        scene: Scene<'a>,
        axis: &Axis,
        cpu_height: u8,
    ) -> Picture<'a> {
        let (pages, (in_view, shift)) = (scene.pages(), numbers(axis));
        let (near, (settled, generation)) = (near_span(axis, pages), pages.settled());
        let store = near.and_then(|span| pages.detail(span));
        let signals = scene.plotted().map(|id| (id, scene.value_kind(id))).collect();
        let style = Style { shift, is_near: near.is_some(), cpu_height, signals, generation };
        if self.style != style {
            (self.style, self.kept) = (style, FxHashMap::default());
        }
        let nearby = in_view.start.saturating_sub(in_view.end - in_view.start)
            ..2 * in_view.end - in_view.start;
        self.kept.retain(|number, tile| {
            nearby.contains(number)
                && match tile.holds {
                    Holds::Always => true,
                    Holds::ForVersion(version) => version == pages.version(),
                    Holds::WhileRoughPages(count) => {
                        in_view.contains(number)
                            && count == pages.rough_pages(with_elbow_room(tile.span, shift), shift)
                    }
                }
        });

        let order = scene.trace.tasks().by_priority();
        for number in in_view.clone() {
            self.kept.entry(number).or_insert_with(|| {
                let maker = Maker {
                    scene,
                    style: &self.style,
                    span: span_of(number..number + 1, shift),
                    order: &order,
                };
                let mut tile = maker.make(store);
                let is_open = |(run, _): &(Run, Span)| run.end == Edge::Open;
                let may_grow = with_elbow_room(tile.span, shift).end > settled
                    || tile.tracks.iter().any(|track| track.runs.iter().any(is_open));
                let awaits_detail = near.is_some() && store.is_none();
                tile.is_rough |= awaits_detail;
                if awaits_detail || (may_grow && !scene.trace.is_finished()) {
                    tile.holds = Holds::ForVersion(pages.version());
                }
                tile
            });
        }
        Picture { tiles: in_view.filter_map(|number| self.kept.get(&number)).collect(), store }
    }
}

struct Maker<'a> {
    scene: Scene<'a>,
    style: &'a Style,
    span: Span,
    order: &'a [TaskId],
}

impl Maker<'_> {
    fn bucket(&self) -> Cycles {
        Cycles(1 << self.style.shift)
    }

    fn make(&self, store: Option<&DetailStore>) -> Tile {
        let (pages, shift, span) = (self.scene.pages(), self.style.shift, self.span);
        let (wider, bucket) = (with_elbow_room(span, shift), self.bucket());
        let mut tile = Tile { span, ..Tile::default() };
        let shades = store.is_none().then(|| pages.shades(wider, shift));
        let filled = |lane: Lane, least: f32| {
            let buckets = (wider.start.0 >> shift..)
                .map(move |index| Span::new(Cycles(index << shift), Cycles((index + 1) << shift)));
            buckets
                .zip(shades.iter().flat_map(move |shades| shades.of(lane)))
                .filter(move |&(_, share)| share > least)
        };

        let (mut stack, mut stretches) = (Stack::new(span, shift, self.order.len()), Vec::new());
        tile.tracks.resize_with(self.order.len(), TileTrack::default);
        for &task in self.order {
            stretches.clear();
            stretches.extend(filled(Lane::Task(task), 0.0).map(|(span, share)| {
                let busy = Cycles(((share * bucket.0 as f32) as u64).max(1));
                BusyStretch { span, busy, bucket: Some(span) }
            }));
            let (kind, track) = (self.scene.task(task).kind, &mut tile.tracks[task.index()]);
            if let Some(store) = store {
                store.track(task).stretches(wider, bucket, |stretch| stretches.push(stretch));
                if kind != TaskKind::Thread {
                    (track.runs, track.waits) = (self.runs(store, task), self.waits(store, task));
                }
            }
            track.blocks = self.blocks(&stretches, kind == TaskKind::Thread);
            if kind.is_task() {
                stretches.iter().for_each(|stretch| stack.add(task, stretch));
            }
        }
        tile.cpu = stack.slabs(self.order, f32::from(self.style.cpu_height), 1.0, 2);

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
            (tile.is_rough, tile.holds) = (true, Holds::WhileRoughPages(count));
        }
        tile
    }

    fn hulls<R: Row<N>, const N: usize>(&self, spans: &Spans<R, N>) -> Vec<Span> {
        spans.pieces(self.span, self.bucket()).map(|piece| spans.hull(&piece)).collect()
    }

    fn blocks(&self, stretches: &[BusyStretch], is_thread: bool) -> Vec<Block> {
        let (bucket, mut blocks) = (self.bucket(), Vec::<Block>::new());
        let (elbow_room, steps_per_cycle) =
            (Cycles(ELBOW_BUCKETS * bucket.0), f32::from(SOLID) / bucket.0 as f32);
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
                // A crowd fills its bucket, or the pixels between two crowds would look like a pause.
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
            let (wait, tasks) = (waits.span(index), self.scene.trace.tasks());
            let parts = (wait.len().0 >= 4 * self.bucket().0)
                .then(|| explain_wait(store, tasks, task, wait));
            Some((wait, parts.into_iter().flatten().find(Part::is_inversion)))
        };
        waits.pieces(self.span, self.bucket()).filter_map(wide).collect()
    }
}
