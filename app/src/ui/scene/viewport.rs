//! The part of the time axis that is on screen.

use eframe::egui::Rangef;
use swoscope_decoder::Cycles;

use crate::model::Span;

/// The closest zoom.
const MIN_CYCLES: f64 = 8.0;
/// Off-screen coordinates are clamped to this many points beyond the edge.
const OVERSHOOT: f64 = 1e4;

/// The left edge is an integer and a fraction, so that single cycles stay sharp at any time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Viewport {
    origin: i64,
    fraction: f64,
    pub(crate) width_cycles: f64,
}

impl Default for Viewport {
    fn default() -> Self {
        Self { origin: 0, fraction: 0.0, width_cycles: 1000.0 }
    }
}

impl Viewport {
    /// Shows `span`, with `margin` times its length free on each side.
    pub(crate) fn around(span: Span, margin: f64) -> Self {
        let len = span.len().0 as f64;
        let width_cycles = (len * (1.0 + 2.0 * margin)).max(MIN_CYCLES);
        Self { origin: span.start.0 as i64, fraction: 0.0, width_cycles }
            .shifted((len - width_cycles) / 2.0)
    }

    fn shifted(self, cycles: f64) -> Self {
        let total = self.fraction + cycles;
        let origin = self.origin.saturating_add(total.floor() as i64);
        Self { origin, fraction: total - total.floor(), ..self }
    }

    /// Where `time` is: 0 at the left edge, 1 at the right.
    #[inline]
    pub(crate) fn position(self, time: Cycles) -> f64 {
        ((time.0.min(i64::MAX as u64) as i64).saturating_sub(self.origin) as f64 - self.fraction)
            / self.width_cycles
    }

    /// The cycle that `position` lies in.
    pub(crate) fn time(self, position: f64) -> Cycles {
        Cycles(self.panned(position).origin.max(0) as u64)
    }

    pub(crate) fn visible(self) -> Span {
        Span::new(self.time(0.0), self.time(1.0) + Cycles(1))
    }

    pub(crate) fn panned(self, widths: f64) -> Self {
        self.shifted(widths * self.width_cycles)
    }

    /// Moves `time` to `position`.
    pub(crate) fn placing(self, time: Cycles, position: f64) -> Self {
        Self { origin: time.0 as i64, fraction: 0.0, ..self }.panned(-position)
    }

    /// Zooms in by `factor`, keeping what is at `position` in place.
    pub(crate) fn zoomed(self, factor: f64, position: f64, widest_cycles: f64) -> Self {
        let widest = widest_cycles.max(self.width_cycles).max(MIN_CYCLES);
        let width_cycles = (self.width_cycles / factor).clamp(MIN_CYCLES, widest);
        Self { width_cycles, ..self }.shifted((self.width_cycles - width_cycles) * position)
    }

    /// Keeps some of `extent` on screen.
    pub(crate) fn tethered(self, extent: Span) -> Self {
        if self.position(extent.end) < 0.1 {
            self.placing(extent.end, 0.1)
        } else if self.position(extent.start) > 0.9 {
            self.placing(extent.start, 0.9)
        } else {
            self
        }
    }

    /// A step of `share` towards `target`, in which the zoom changes at an even pace.
    pub(crate) fn towards(self, target: Self, share: f64) -> Self {
        let width_cycles =
            self.width_cycles * (target.width_cycles / self.width_cycles).powf(share);
        let change = target.width_cycles - self.width_cycles;
        let zooms = change.abs() > 0.01 * self.width_cycles;
        let moved = if zooms { (width_cycles - self.width_cycles) / change } else { share };
        let distance = (target.origin - self.origin) as f64 + target.fraction - self.fraction;
        Self { width_cycles, ..self }.shifted(distance * moved)
    }
}

/// A viewport laid over some pixels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub(crate) viewport: Viewport,
    pub(crate) x: Rangef,
    pub(crate) pixels_per_point: f32,
}

impl Axis {
    /// Snapped to a pixel boundary.
    #[inline]
    pub(crate) fn x_from_time(&self, time: Cycles) -> f32 {
        let width = f64::from(self.x.span());
        let offset = (self.viewport.position(time) * width).clamp(-OVERSHOOT, width + OVERSHOOT);
        // Adding and taking away 1.5 × 2^23 rounds to a whole number, without a call to `round`.
        const ROUNDER: f32 = 12_582_912.0;
        ((self.x.min + offset as f32) * self.pixels_per_point + ROUNDER - ROUNDER)
            / self.pixels_per_point
    }

    /// At least `least_width` points wide, so that nothing vanishes.
    #[inline]
    pub(crate) fn xs_from_span(&self, span: Span, least_width: f32) -> Rangef {
        let left = self.x_from_time(span.start);
        Rangef::new(left, self.x_from_time(span.end).max(left + least_width))
    }

    pub(crate) fn position_from_x(&self, x: f32) -> f64 {
        f64::from((x - self.x.min) / self.x.span())
    }

    /// The nearest cycle boundary.
    pub(crate) fn time_from_x(&self, x: f32) -> Cycles {
        self.viewport.time(self.position_from_x(x) + 0.5 / self.viewport.width_cycles)
    }

    /// The cycles that lie within `radius` points of `x`.
    pub(crate) fn span_near(&self, x: f32, radius: f32) -> Span {
        let time = |x| self.viewport.time(self.position_from_x(x));
        Span::new(time(x - radius), time(x + radius) + Cycles(1))
    }

    pub(crate) fn cycles_per_point(&self) -> f64 {
        self.viewport.width_cycles / f64::from(self.x.span().max(1.0))
    }

    /// The smallest power of two of cycles that is at least `points` wide.
    pub(crate) fn bucket(&self, points: f64) -> Cycles {
        Cycles(
            ((self.cycles_per_point() * points).ceil() as u64)
                .clamp(1, 1 << 62)
                .next_power_of_two(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_cycles_are_evenly_spaced_ten_hours_into_a_fast_trace() {
        let late = 10 * 3600 * 480_000_000;
        let whole = Viewport::around(Span::new(Cycles(0), Cycles(late + 1000)), 0.0);
        let viewport = whole.zoomed(whole.width_cycles / 10.0, 0.5, 0.0).placing(Cycles(late), 0.0);
        let axis = Axis { viewport, x: Rangef::new(0.0, 1000.0), pixels_per_point: 1.0 };
        for cycle in 0..10 {
            assert_eq!(axis.x_from_time(Cycles(late + cycle)), cycle as f32 * 100.0);
            assert_eq!(axis.time_from_x(cycle as f32 * 100.0 + 30.0), Cycles(late + cycle));
        }
    }

    #[test]
    fn zooming_keeps_the_anchor_in_place() {
        let mut viewport = Viewport::around(Span::new(Cycles(0), Cycles(1 << 40)), 0.0);
        for _ in 0..200 {
            viewport = viewport.zoomed(1.3, 0.25, 0.0);
        }
        assert_eq!(viewport.width_cycles, MIN_CYCLES);
        assert!((viewport.position(Cycles(1 << 38)) - 0.25).abs() < 0.001);
    }
}
