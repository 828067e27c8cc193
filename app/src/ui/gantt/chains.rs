//! A chain's track: a bar for each instance, as tall as it is long.

use eframe::egui::{Pos2, Rangef, Rect, Ui};
use swoscope_decoder::Cycles;

use super::paint::RectMesh;
use super::rows::{TrackRow, TrackRows};
use crate::analysis::budgets::{Rule, RunLimit};
use crate::analysis::chains::{Chain, Instance};
use crate::model::{ChainId, Figure, Metric, Track, Wording};
use crate::ui::scene::{Axis, Scene};
use crate::ui::widgets::{self, theme};

const LEAST_HEIGHT_SHARE: f32 = 0.25;
const NARROWEST_LABEL: f32 = 50.0;
const HIT_RADIUS: f32 = 2.0;

fn in_view<'a>(scene: Scene<'a>, id: ChainId) -> Option<&'a Chain> {
    let whole = scene.trace.chains.get(id.0)?;
    Some(scene.chains_in_view.iter().find(|chain| chain.name == whole.name).unwrap_or(whole))
}

fn limit(scene: Scene<'_>, chain: &Chain) -> Option<Cycles> {
    let budget =
        scene.budgets.list.iter().find(|budget| {
            budget.is_on(&chain.name) && budget.rule == Rule::Max(Metric::Latency)
        })?;
    RunLimit::cycles_of(budget, scene.clock()).ok()
}

pub(super) fn show(ui: &Ui, scene: Scene<'_>, axis: &Axis, row: &TrackRow, id: ChainId) {
    let Some(chain) = in_view(scene, id) else { return };
    let painter = ui.painter_at(Rect::from_x_y_ranges(axis.x, row.visible));
    // Of those that start and end in the same points, only the longest is drawn.
    let mut bars: Vec<(Rangef, &Instance)> = Vec::new();
    for instance in chain.listed_in(axis.viewport.visible()) {
        let x = axis.xs_from_span(instance.span, 1.0);
        match bars.last_mut() {
            Some((last, longest)) if x.min - last.min < 1.0 => {
                if instance.latency.least > longest.latency.least {
                    last.max = x.max;
                    *longest = instance;
                }
            }
            _ => bars.push((x, instance)),
        }
    }
    let tallest = bars.iter().map(|(_, instance)| instance.latency.least).max().unwrap_or_default();
    let (bar, limit) = (row.bar(), limit(scene, chain).unwrap_or(Cycles::MAX));
    let y_of = |instance: &Instance| {
        let share =
            (instance.latency.least.0 as f32 / tallest.0.max(1) as f32).max(LEAST_HEIGHT_SHARE);
        Rangef::new(bar.max - share * bar.span(), bar.max)
    };
    let mut mesh = RectMesh::default();
    for &(x, instance) in &bars {
        let color =
            if instance.latency.least > limit { scene.palette.fault } else { scene.palette.accent };
        let strength = if instance.latency.exact().is_some() { 0.7 } else { 0.3 };
        mesh.rect(x, y_of(instance), color.gamma_multiply(strength));
        if x.span() < NARROWEST_LABEL {
            continue;
        }
        for link in &instance.links {
            let at = axis.x_from_time(link.run.span.start);
            mesh.rect(Rangef::new(at, at + 1.0), y_of(instance), scene.palette.canvas);
        }
    }
    mesh.paint(&painter);
    for (place, &(x, instance)) in bars.iter().enumerate() {
        let until = bars.get(place + 1).map_or(x.max, |(next, _)| next.min.min(x.max));
        let x = Rangef::new(x.min, until).intersection(axis.x).shrink(5.0);
        if x.span() >= NARROWEST_LABEL {
            let text = Figure::from(instance.latency).length(Wording::Signs, scene.scale);
            widgets::paint_label(
                &painter,
                x,
                bar.center(),
                &text,
                theme::SMALL,
                scene.palette.strong,
            );
        }
    }
}

/// The longest under the pointer.
pub(super) fn instance_at<'a>(
    scene: Scene<'a>,
    axis: &Axis,
    rows: &TrackRows,
    position: Pos2,
) -> Option<(&'a Chain, &'a Instance)> {
    let Track::Chain(id) = rows.at(position.y)?.track()? else { return None };
    let chain = in_view(scene, id)?;
    let near = chain.listed_in(axis.span_near(position.x, HIT_RADIUS));
    Some((chain, near.max_by_key(|instance| instance.latency.least)?))
}
