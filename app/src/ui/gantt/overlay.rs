//! What lies across all tracks: gaps, the selection, the measured range and notes.

use eframe::egui::{Painter, Rangef, Rect, Stroke, StrokeKind, Ui, pos2};
use swoscope_decoder::Cycles;

use super::paint::{self, Patterns, RectMesh, Tag, name_area};
use super::rows::TrackRows;
use super::tiles::{Block, TilesInView};
use crate::analysis::cause_label;
use crate::base::text::escape_controls;
use crate::model::{Span, Wording};
use crate::storage::Piece;
use crate::ui::scene::{Axis, Scene, Selection};
use crate::ui::widgets::{self, theme};

/// Neither a break nor the cap of a lone gap is drawn narrower, whatever the zoom.
pub(super) const NARROWEST_GAP: f32 = 3.0;
/// A gap with this many points to the next on each side stands alone.
const LONE_ROOM: f32 = 24.0;
/// Of a stretch that was lost altogether.
const HATCH_STRENGTH: f32 = 0.36;
const TAG_ROOM: f32 = 110.0;
const MAX_TAG_CHARS: usize = 24;

/// Where `spans` lie on screen, from left to right.
pub(super) fn columns<'a>(
    spans: impl Iterator<Item = &'a Span>,
    axis: &Axis,
    least_width: f32,
) -> Vec<Rangef> {
    paint::joined(spans.map(|&span| axis.xs_from_span(span, least_width)))
}

/// Hatches `y` as strongly as each block was lost, under a cap that shows even the least loss.
pub(super) fn hatch<'a>(
    painter: &Painter,
    scene: Scene<'_>,
    axis: &Axis,
    y: Rangef,
    patterns: &Patterns,
    gaps: impl Iterator<Item = &'a Block> + Clone,
) {
    // A spell is meant to go on until the FIFO is full.
    let color =
        if scene.trace.setup.has_spells { scene.palette.faint } else { scene.palette.warning };
    let stripes = gaps.clone().map(|gap| {
        (axis.xs_from_span(gap.span, 1.0), color.gamma_multiply(HATCH_STRENGTH * gap.strength()))
    });
    paint::pattern(painter, &patterns.hatch, stripes, y);
    let mut caps = RectMesh::default();
    let mut blocks = gaps.map(|gap| (axis.xs_from_span(gap.span, 1.0), gap.strength())).peekable();
    let mut last_end = f32::MIN;
    while let Some((x, strength)) = blocks.next() {
        let next_start = blocks.peek().map_or(f32::MAX, |(next, _)| next.min);
        let is_lone =
            x.span() < NARROWEST_GAP && (x.min - last_end).min(next_start - x.max) > LONE_ROOM;
        let (x, strength) = if is_lone {
            (Rangef::point(x.center()).expand(NARROWEST_GAP / 2.0), 1.0)
        } else {
            (x, strength)
        };
        caps.rect(x, Rangef::new(y.min, y.min + 3.0), color.gamma_multiply(0.15 + 0.85 * strength));
        last_end = x.max;
    }
    caps.paint(painter);
}

/// Dims what is drawn from too coarse a summary, and says why.
pub(super) fn veil(
    ui: &Ui,
    scene: Scene<'_>,
    axis: &Axis,
    canvas: Rect,
    in_view: &TilesInView<'_>,
) {
    let painter = ui.painter_at(canvas);
    let rough = in_view.tiles.iter().filter(|tile| tile.is_rough);
    for x in columns(rough.map(|tile| &tile.span), axis, 0.0)
        .into_iter()
        .filter(|x| x.intersects(axis.x))
    {
        let rect = Rect::from_x_y_ranges(x.intersection(axis.x), canvas.y_range());
        let is_gone = axis.time_from_x(rect.left()) < scene.pages().available_from();
        let text = if is_gone {
            "Only a summary: the recording no longer has this part"
        } else {
            "Loading the detail…"
        };
        painter.rect_filled(rect, 0.0, scene.palette.canvas.gamma_multiply(0.6));
        name_area(ui, rect, ui.scope_id().with(("veil", x.min as i32)), || text.into());
        if rect.width() > 7.0 * text.len() as f32 {
            Tag::new(&painter, rect.center(), text, scene.palette.raised, scene.palette.strong)
                .paint(&painter);
        }
    }
}

pub(super) fn losses(
    painter: &Painter,
    scene: Scene<'_>,
    axis: &Axis,
    y: Rangef,
    patterns: &Patterns,
    in_view: &TilesInView<'_>,
) {
    let tiles = in_view.tiles.iter();
    let palette = scene.palette;
    // A trace of values alone says nothing of who ran, and no track suggests that it does.
    let has_tasks = scene.trace.tasks().ids().next().is_some();
    let unknown = if has_tasks {
        columns(tiles.clone().flat_map(|tile| &tile.unknown), axis, 0.0)
    } else {
        Vec::new()
    };
    let dots = palette.faint.gamma_multiply(0.7);
    paint::pattern(painter, &patterns.dots, unknown.iter().map(|&x| (x, dots)), y);
    let caption = |x: Rangef, text: &str, color| {
        let x = x.intersection(axis.x).shrink(6.0);
        if x.span() > 56.0 {
            widgets::paint_label(painter, x, y.min + 13.0, text, theme::bold(11.0), color);
        }
    };

    let gaps = columns(tiles.clone().flat_map(|tile| &tile.gaps).map(|gap| &gap.span), axis, 1.0);
    let is_clear =
        |x: &&Rangef| x.span() > 56.0 && gaps.iter().all(|gap| !gap.intersects(x.shrink(6.0)));
    for &x in unknown.iter().filter(is_clear) {
        caption(x, "unknown", palette.text);
    }
    hatch(painter, scene, axis, y, patterns, tiles.clone().flat_map(|tile| &tile.gaps));
    let breaks = columns(tiles.flat_map(|tile| &tile.breaks), axis, NARROWEST_GAP);
    let has_spells = scene.trace.setup.has_spells;
    let narrow = breaks.into_iter().filter(|x| has_spells || x.span() <= NARROWEST_GAP);
    paint::pattern(
        painter,
        &patterns.hatch,
        narrow.map(|x| (x, palette.warning.gamma_multiply(HATCH_STRENGTH))),
        y,
    );
    let Some(store) = in_view.store else { return };
    for piece in store.gaps().pieces(axis.viewport.visible(), axis.bucket(64.0)) {
        if let Piece::Wide(index) = piece
            && let Some(gap) = store.gap_at(index)
        {
            caption(axis.xs_from_span(gap.span, 0.0), cause_label(gap.cause), palette.strong);
        }
    }
}

pub(super) fn annotations(
    ui: &Ui,
    scene: Scene<'_>,
    axis: &Axis,
    rows: &TrackRows,
    ruler: Rect,
    pointer: Option<Cycles>,
) {
    let palette = scene.palette;
    let area = ruler.with_max_y(ui.max_rect().bottom());
    let painter = ui.painter_at(area);
    let below_ruler = Rangef::new(ruler.bottom(), area.bottom());
    selection(ui, scene, axis, rows);
    trigger_markers(&painter, scene, axis, ruler);

    if let Some(time) = pointer {
        let x = axis.x_from_time(time) + 0.5;
        painter.vline(x, below_ruler, Stroke::new(1.0, palette.faint.gamma_multiply(0.6)));
    }
    for note in &scene.view.notes {
        let x = axis.xs_from_span(note.span, 0.0);
        let strength = if note.span.is_empty() { 1.0 } else { 0.5 };
        for edge in [x.min + 0.5, x.max + 0.5] {
            painter.vline(
                edge,
                Rangef::new(ruler.center().y, area.bottom()),
                Stroke::new(1.0, palette.strong.gamma_multiply(strength)),
            );
        }
        painter.rect_filled(
            Rect::from_x_y_ranges(x, ruler.bottom() - 3.0..=ruler.bottom()),
            0.0,
            palette.strong,
        );
    }
    if let Some(span) = scene.view.range {
        let x = axis.xs_from_span(span, 1.0);
        painter.rect_filled(
            Rect::from_x_y_ranges(x, area.y_range()),
            0.0,
            palette.accent.gamma_multiply(0.13),
        );
        for edge in [x.min + 0.5, x.max + 0.5] {
            painter.vline(edge, area.y_range(), Stroke::new(1.0, palette.accent));
        }
    }
}

/// Where the triggers in view lie. Of crowded ones, only some have a number.
fn trigger_places(scene: Scene<'_>, axis: &Axis) -> impl Iterator<Item = (f32, Option<usize>)> {
    let hits = &scene.trace.triggers().hits;
    let view = axis.viewport.visible();
    let mut tagged = f32::MIN;
    let [first, end] = [view.start, view.end].map(|time| hits.partition_point(|hit| hit.at < time));
    (first..end).map(move |index| {
        let x = axis.x_from_time(hits[index].at) + 0.5;
        let has_room = x >= tagged + TAG_ROOM;
        if has_room {
            tagged = x;
        }
        (x, has_room.then_some(index + 1))
    })
}

fn trigger_markers(painter: &Painter, scene: Scene<'_>, axis: &Axis, ruler: Rect) {
    let mut lined = f32::MIN;
    for (x, number) in trigger_places(scene, axis) {
        let bottom = if number.is_some() { painter.clip_rect().bottom() } else { ruler.bottom() };
        if std::mem::replace(&mut lined, x) < x {
            painter.vline(
                x,
                Rangef::new(ruler.bottom() - 5.0, bottom),
                Stroke::new(1.0, scene.palette.fault),
            );
        }
    }
}

/// The tags of triggers, notes, the range and the pointer. Each gives way to those after it.
pub(super) fn ruler_tags(
    ui: &Ui,
    scene: Scene<'_>,
    axis: &Axis,
    ruler: Rect,
    pointer: Option<Cycles>,
) -> Vec<Tag> {
    let painter = ui.painter_at(ruler);
    let palette = scene.palette;
    let mut tags = Vec::new();
    let mut add = |x: f32, text: String, fill, ink| {
        if axis.x.contains(x) {
            tags.push(Tag::new(&painter, pos2(x, ruler.center().y), &text, fill, ink));
        }
    };
    for (x, number) in trigger_places(scene, axis) {
        if let Some(number) = number {
            add(x, format!("T{number}"), palette.fault, palette.canvas);
        }
    }
    for note in &scene.view.notes {
        let text = format!("{} {}", note.name(), shortened(&escape_controls(&note.text)));
        let x = axis.xs_from_span(note.span, 0.0);
        if x.intersects(axis.x) {
            add(
                x.intersection(axis.x).center() + 0.5,
                text.trim_end().into(),
                palette.strong,
                palette.canvas,
            );
        }
    }
    if let Some(span) = scene.view.range {
        let x = axis.xs_from_span(span, 1.0);
        if x.intersects(axis.x) {
            add(
                x.intersection(axis.x).center(),
                range_label(scene, span),
                palette.accent,
                palette.canvas,
            );
        }
    }
    if let Some(time) = pointer {
        add(
            axis.x_from_time(time) + 0.5,
            scene.scale.instant(time),
            palette.raised,
            palette.strong,
        );
    }
    let mut clear: Vec<Tag> = Vec::new();
    for tag in tags.into_iter().rev() {
        if clear.iter().all(|above| !above.rect.expand(1.0).intersects(tag.rect)) {
            clear.push(tag);
        }
    }
    clear
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_TAG_CHARS) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.into(),
    }
}

fn range_label(scene: Scene<'_>, span: Span) -> String {
    scene.length_of(span).text(Wording::Signs, |len| scene.scale.exact_length(len))
}

fn selection(ui: &Ui, scene: Scene<'_>, axis: &Axis, rows: &TrackRows) {
    let Some(span) = scene.view.selected_span() else { return };
    let (y, clip) = match scene.view.selection {
        Some(Selection::Run(run)) => match rows.of(run.task) {
            Some(row) => (row.bar(), row.visible),
            None => return,
        },
        _ => (rows.used().shrink(2.0), rows.used()),
    };
    let clip = Rect::from_x_y_ranges(axis.x, clip);
    let rect = Rect::from_x_y_ranges(axis.xs_from_span(span, 1.0), y);
    ui.painter_at(clip).rect_stroke(
        rect.expand(1.0),
        2.0,
        Stroke::new(1.5, scene.palette.strong),
        StrokeKind::Outside,
    );
    if rect.intersects(clip) {
        name_area(ui, rect.intersect(clip), ui.scope_id().with("selection"), || "Selection".into());
    }
}
