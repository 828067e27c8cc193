//! What there is to draw, worked out once for each few dozen buckets and kept while panning.

mod builder;

use std::ops::Range;

use rustc_hash::FxHashMap;
use swoscope_decoder::Cycles;
use swoscope_decoder::firmware::ValueKind;

use self::builder::TileBuilder;
use super::load_stack::LoadBar;
use crate::analysis::Part;
use crate::model::{ByAspect, Run, SignalId, Span, TaskId};
use crate::storage::{DetailStore, Pages, ValueBand};
use crate::ui::scene::{Axis, Scene};

/// A tile has 64 buckets.
const TILE_SHIFT: u32 = 6;
/// A crowd with this many empty buckets on each side stands alone.
const ELBOW_BUCKETS: u64 = 8;
/// Shades come in few steps, so that neighbours can be drawn as one.
pub(super) const SOLID: u8 = 16;
/// Standing alone, a short run cannot be mistaken for a heavy load, and is drawn solid.
pub(super) const LONE: u8 = SOLID + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub(super) span: Span,
    pub(super) shade: u8,
}

impl Block {
    /// Shades go by the root of the share, so that the eye can tell a thousandth from a tenth.
    pub(super) fn shade_of(share: f32) -> u8 {
        ((share.sqrt() * f32::from(SOLID) + 0.5) as u8).clamp(1, SOLID)
    }

    /// From 0 to 1.
    pub(super) fn strength(self) -> f32 {
        f32::from(self.shade.min(SOLID)) / f32::from(SOLID)
    }

    /// Adds it to `blocks`, as a part of the last if it goes on from that. A step of one shade is
    /// mostly the chance of where a bucket ends.
    pub(super) fn join(self, blocks: &mut Vec<Self>) {
        let is_partial = |shade| (1..SOLID).contains(&shade);
        let is_like = |shade: u8| {
            shade == self.shade
                || (shade.abs_diff(self.shade) == 1 && is_partial(shade) && is_partial(self.shade))
        };
        match blocks.last_mut() {
            Some(last) if is_like(last.shade) && last.span.end >= self.span.start => {
                last.span.end = last.span.end.max(self.span.end);
            }
            _ => blocks.push(self),
        }
    }
}

#[derive(Default)]
pub(super) struct TileTrack {
    pub(super) blocks: Vec<Block>,
    /// The runs that are wide, or have an edge that is open or late, each with the free time around it.
    pub(super) runs: Vec<(Run, Span)>,
    /// The wide waits, each with its priority inversion.
    pub(super) waits: Vec<(Span, Option<Part>)>,
}

#[derive(Default)]
pub(super) struct Tile {
    pub(super) span: Span,
    pub(super) tracks: Vec<TileTrack>,
    pub(super) cpu: Vec<LoadBar>,
    pub(super) gaps: Vec<Block>,
    pub(super) untraced: ByAspect<Vec<Block>>,
    pub(super) breaks: Vec<Span>,
    pub(super) unknown: Vec<Span>,
    pub(super) bands: Vec<(SignalId, Vec<ValueBand>)>,
    /// It is made from a coarser summary than the zoom calls for.
    pub(super) is_rough: bool,
    validity: Validity,
}

/// For how long a tile may be kept.
#[derive(Clone, Copy, Default)]
enum Validity {
    #[default]
    Always,
    ForVersion(u64),
    /// Fine summaries come back a few pages at a time, and each batch concerns few of the tiles.
    WhileRoughPages(usize),
}

/// All that tiles depend on, besides the trace.
#[derive(Default, PartialEq)]
struct TileStyle {
    shift: u32,
    is_near: bool,
    cpu_height: u8,
    signals: Vec<(SignalId, ValueKind)>,
    generation: u64,
}

#[derive(Default)]
pub(super) struct TileCache {
    style: TileStyle,
    kept: FxHashMap<u64, Tile>,
}

/// The tiles in view, from left to right.
pub(super) struct TilesInView<'a> {
    pub(super) tiles: Vec<&'a Tile>,
    /// The detail, when the view is near enough for it and it is in memory.
    pub(super) store: Option<&'a DetailStore>,
}

impl TilesInView<'_> {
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
    let view = axis.viewport.visible();
    let shift = axis.bucket(1.0).0.ilog2().min(50);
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
pub(super) fn near_span(axis: &Axis, pages: &Pages) -> Option<Span> {
    let (tiles, shift) = numbers(axis);
    let span = with_elbow_room(span_of(tiles, shift), shift);
    (pages.has_detail(span) && pages.is_near(axis.viewport.visible(), shift)).then_some(span)
}

impl TileCache {
    pub(super) fn tiles_in_view<'a>(
        &'a mut self,
        scene: Scene<'a>,
        axis: &Axis,
        cpu_height: u8,
    ) -> TilesInView<'a> {
        let pages = scene.pages();
        let (in_view, shift) = numbers(axis);
        let near = near_span(axis, pages);
        let (settled, generation) = pages.settled();
        let store = near.and_then(|span| pages.detail(span));
        let signals = scene.plotted().map(|id| (id, scene.value_kind(id))).collect();
        let style = TileStyle { shift, is_near: near.is_some(), cpu_height, signals, generation };
        if self.style != style {
            self.style = style;
            self.kept = FxHashMap::default();
        }
        let nearby = in_view.start.saturating_sub(in_view.end - in_view.start)
            ..2 * in_view.end - in_view.start;
        self.kept.retain(|number, tile| {
            nearby.contains(number)
                && match tile.validity {
                    Validity::Always => true,
                    Validity::ForVersion(version) => version == pages.version(),
                    Validity::WhileRoughPages(count) => {
                        in_view.contains(number)
                            && count == pages.rough_pages(with_elbow_room(tile.span, shift), shift)
                    }
                }
        });

        let order = scene.trace.tasks().by_priority();
        for number in in_view.clone() {
            self.kept.entry(number).or_insert_with(|| {
                let builder = TileBuilder {
                    scene,
                    style: &self.style,
                    span: span_of(number..number + 1, shift),
                    order: &order,
                };
                let mut tile = builder.make(store);
                let is_open = |(run, _): &(Run, Span)| run.end.is_open();
                let may_grow = with_elbow_room(tile.span, shift).end > settled
                    || tile.tracks.iter().any(|track| track.runs.iter().any(is_open));
                let awaits_detail = near.is_some() && store.is_none();
                tile.is_rough |= awaits_detail;
                if awaits_detail || (may_grow && !scene.trace.is_finished()) {
                    tile.validity = Validity::ForVersion(pages.version());
                }
                tile
            });
        }
        TilesInView { tiles: in_view.filter_map(|number| self.kept.get(&number)).collect(), store }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_that_differ_tenfold_differ_in_shade_and_none_vanishes() {
        assert_eq!(
            [1e-9, 0.0016, 0.017, 0.1, 0.17, 1.0].map(Block::shade_of),
            [1, 1, 2, 5, 7, SOLID]
        );
    }
}
