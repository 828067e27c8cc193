//! Cheap, pixel-sharp shapes: thousands of rectangles go into one mesh.

use std::sync::Arc;

use eframe::egui::{
    Color32, ColorImage, Context, Galley, Id, Mesh, Painter, Pos2, Rangef, Rect, Role, Sense,
    TextureHandle, TextureOptions, Ui, WidgetInfo, pos2, vec2,
};
use eframe::epaint::{Vertex, WHITE_UV};

use super::load_stack::LoadBar;
use crate::ui::scene::Axis;
use crate::ui::widgets::theme;

const PATTERN_SIZE: usize = 8;

/// Repeating textures, so that what is missing is told by more than colour.
pub(super) struct Patterns {
    pub(super) hatch: TextureHandle,
    pub(super) dots: TextureHandle,
}

impl Patterns {
    pub(super) fn new(ctx: &Context) -> Self {
        let texture = |name: &str, alpha: fn(usize, usize) -> u8| {
            let pixel = |index| {
                Color32::from_white_alpha(alpha(index % PATTERN_SIZE, index / PATTERN_SIZE))
            };
            let pixels = (0..PATTERN_SIZE * PATTERN_SIZE).map(pixel).collect();
            ctx.load_texture(
                name,
                ColorImage::new([PATTERN_SIZE; 2], pixels),
                TextureOptions::LINEAR_REPEAT,
            )
        };
        Self {
            hatch: texture("hatch", |x, y| {
                [255, 110, 30, 30, 30, 30, 30, 110][(x + y) % PATTERN_SIZE]
            }),
            dots: texture(
                "dots",
                |x, y| if x % 4 == 0 && (x + y) % PATTERN_SIZE == 0 { 255 } else { 0 },
            ),
        }
    }
}

/// Fills the column `y` with a pattern, in each range with its own colour.
pub(super) fn pattern(
    painter: &Painter,
    texture: &TextureHandle,
    xs: impl IntoIterator<Item = (Rangef, Color32)>,
    y: Rangef,
) {
    let mut mesh = Mesh::with_texture(texture.id());
    for (x, color) in xs {
        let rect = Rect::from_x_y_ranges(x, y);
        mesh.add_rect_with_uv(rect, rect / PATTERN_SIZE as f32, color);
    }
    painter.add(mesh);
}

/// Joins ranges, given from left to right, that touch or overlap.
pub(super) fn joined(ranges: impl Iterator<Item = Rangef>) -> Vec<Rangef> {
    let mut joined: Vec<Rangef> = Vec::new();
    for range in ranges {
        match joined.last_mut() {
            Some(last) if range.min <= last.max => last.max = last.max.max(range.max),
            _ => joined.push(range),
        }
    }
    joined
}

pub(super) struct ColoredRect {
    pub(super) x: Rangef,
    pub(super) y: Rangef,
    pub(super) color: Color32,
}

#[derive(Default)]
pub(super) struct RectMesh(Mesh);

impl RectMesh {
    pub(super) fn rect(&mut self, x: Rangef, y: Rangef, color: Color32) {
        self.0.add_colored_rect(Rect::from_x_y_ranges(x, y), color);
    }

    pub(super) fn reserve(&mut self, rects: usize) {
        self.0.reserve_vertices(4 * rects);
        self.0.reserve_triangles(2 * rects);
    }

    /// The same as [`Self::rect`] for each, but quicker.
    pub(super) fn rects(&mut self, rects: impl ExactSizeIterator<Item = ColoredRect>) {
        let first = self.0.vertices.len() as u32;
        let count = rects.len() as u32;
        self.reserve(rects.len());
        for first in (0..count).map(|rect| first + 4 * rect) {
            self.0.indices.extend([0, 1, 2, 2, 1, 3].map(|corner| first + corner));
        }
        for ColoredRect { x, y, color } in rects {
            let corner = |x, y| Vertex { pos: pos2(x, y), uv: WHITE_UV, color };
            self.0.vertices.extend([
                corner(x.min, y.min),
                corner(x.max, y.min),
                corner(x.min, y.max),
                corner(x.max, y.max),
            ]);
        }
    }

    /// `colors` are by task.
    pub(super) fn load_bars(
        &mut self,
        load_bars: &[LoadBar],
        axis: &Axis,
        bottom: f32,
        colors: &[Color32],
    ) {
        self.rects(load_bars.iter().map(|&LoadBar { span, task, heights: (from, to) }| {
            let y = Rangef::new(bottom - f32::from(to), bottom - f32::from(from));
            ColoredRect { x: axis.xs_from_span(span, 1.0), y, color: colors[task.index()] }
        }));
    }

    /// Fades from `color` at `solid_x` to nothing at `clear_x`.
    pub(super) fn fade(&mut self, solid_x: f32, clear_x: f32, y: Rangef, color: Color32) {
        let first = self.0.vertices.len() as u32;
        for (x, color) in [(solid_x, color), (clear_x, Color32::TRANSPARENT)] {
            self.0.colored_vertex(pos2(x, y.min), color);
            self.0.colored_vertex(pos2(x, y.max), color);
        }
        self.0.add_triangle(first, first + 1, first + 2);
        self.0.add_triangle(first + 1, first + 2, first + 3);
    }

    pub(super) fn paint(self, painter: &Painter) {
        painter.add(self.0);
    }
}

/// A short text on a pill.
pub(super) struct Tag {
    pub(super) rect: Rect,
    text: Arc<Galley>,
    fill: Color32,
}

impl Tag {
    /// It is kept inside the painter's area.
    pub(super) fn new(
        painter: &Painter,
        center: Pos2,
        text: &str,
        fill: Color32,
        ink: Color32,
    ) -> Self {
        let text = painter.layout_no_wrap(text.into(), theme::bold(11.0), ink);
        let clip = painter.clip_rect();
        let rect = Rect::from_center_size(center, text.size() + vec2(12.0, 5.0));
        let shift = (clip.left() - rect.left()).max(0.0) + (clip.right() - rect.right()).min(0.0);
        Self { rect: rect.translate(vec2(shift, 0.0)), text, fill }
    }

    pub(super) fn paint(self, painter: &Painter) {
        painter.rect_filled(self.rect, 4.0, self.fill);
        painter.galley((self.rect.center() - self.text.size() / 2.0).round(), self.text, self.fill);
    }
}

/// Gives something that is only painted a node for screen readers and tests.
pub(super) fn name_area(ui: &Ui, rect: Rect, id: Id, name: impl Fn() -> String) {
    ui.interact(rect, id, Sense::hover())
        .widget_info(|| WidgetInfo::labeled(Role::Image, true, name()));
}
