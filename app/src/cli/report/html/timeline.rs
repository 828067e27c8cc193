//! A stretch of the timeline as SVG, with the window's signs for what is not known.

use swoscope_decoder::{Access, Cycles};

use super::{color, escaped};
use crate::analysis::{Case, cause_label};
use crate::base::text::{counted, elided};
use crate::base::units::Scale;
use crate::model::{Aspect, SignalId, Span, TaskId, Timeline};
use crate::storage::{DetailStore, Piece, Row, Spans};

const WIDTH: f64 = 1000.0;
const LEFT: f64 = 170.0;
const TOP: f64 = 22.0;
const ROW: f64 = 22.0;
const MAX_ROWS: usize = 16;
/// With more runs or accesses than this in a row, they are too close for details.
const MAX_DETAILED: usize = 200;

pub(super) struct Drawing<'a> {
    pub(super) store: &'a DetailStore,
    pub(super) timeline: &'a Timeline,
    pub(super) scale: Scale,
    pub(super) view: Span,
}

impl Drawing<'_> {
    /// `span` is pointed out.
    pub(super) fn svg(&self, span: Span, case: Option<Case>) -> String {
        let (subject, signal) = match case {
            Some(Case::Run(run)) => (Some(run.task), None),
            Some(Case::Absence(task, _)) => (Some(task), None),
            Some(Case::Race(signal, race)) => (Some(race.task), Some(signal)),
            _ => (None, None),
        };
        let (tasks, left_out) = self.busiest(subject);
        let rows = tasks.len() + usize::from(signal.is_some());
        let bottom = TOP + ROW * rows.max(1) as f64;
        let mut out = format!(
            r#"<svg class="timeline" viewBox="0 0 {WIDTH} {}" role="img" aria-label="Timeline"><defs><pattern id="gap" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect width="2" height="6" fill="var(--warning)" opacity="0.5"/></pattern><pattern id="unknown" width="6" height="6" patternUnits="userSpaceOnUse"><rect width="1.5" height="1.5" fill="var(--faint)"/></pattern></defs>"#,
            bottom + 18.0
        );
        out += &self.rect(self.view, TOP, bottom, r#"fill="var(--ground)""#);
        out += &self.rect(span, TOP, bottom, r#"fill="var(--accent)" opacity="0.13""#);
        if span.is_empty() {
            out += &self.rect(span, TOP, bottom, r#"fill="var(--accent)" stroke="var(--accent)""#);
        }
        out += &self.ruler(bottom);
        for (row, &task) in tasks.iter().enumerate() {
            out += &self.track(task, TOP + ROW * row as f64);
        }
        out.extend(signal.map(|signal| self.accesses(signal, bottom - ROW)));
        out += &self.spans(&self.store.unknown, TOP, bottom, r#"fill="url(#unknown)""#);
        out += &self.spans(self.store.gaps(), TOP, bottom, r#"fill="url(#gap)""#);
        out += &format!(
            r#"<text class="faint" x="{LEFT}" y="{}">{}</text></svg>"#,
            bottom + 14.0,
            self.legend(left_out)
        );
        out
    }

    /// In the order of their priorities, and how many more ran.
    fn busiest(&self, subject: Option<TaskId>) -> (Vec<TaskId>, usize) {
        let mut shown = self.timeline.tasks.by_priority();
        shown.retain(|&id| {
            Some(id) == subject || !self.store.track(id).runs.touching(self.view).is_empty()
        });
        let mut ranked = shown.clone();
        let rank = |id: TaskId| {
            (
                Some(id) == subject,
                !self.timeline.tasks[id].kind.is_condition(),
                self.store.track(id).busy(self.view),
            )
        };
        ranked.sort_by_key(|&id| std::cmp::Reverse(rank(id)));
        let left_out = ranked.split_off(ranked.len().min(MAX_ROWS));
        shown.retain(|id| !left_out.contains(id));
        (shown, left_out.len())
    }

    fn legend(&self, left_out: usize) -> String {
        let mut text =
            String::from("Hollow: ready and waiting. Pale: preempted. Whisker: an edge in doubt.");
        let gaps = self.store.gaps().touching(self.view);
        if let Some(gap) = gaps.clone().next().and_then(|index| self.store.gap_at(index)) {
            let missing = if self.store.has_break(self.view) { ", with time missing" } else { "" };
            text += &format!(" Hatched: a gap ({}){missing}.", cause_label(gap.cause));
        }
        if !self.store.unknown.touching(self.view).is_empty() {
            text += " Dotted: not known.";
        }
        if Aspect::ALL
            .iter()
            .any(|&aspect| !self.store.untraced[aspect].touching(self.view).is_empty())
        {
            text += " Veiled: not traced.";
        }
        if left_out > 0 {
            text += &format!(" Left out: {}.", counted(left_out as u64, "track"));
        }
        text
    }

    fn bucket(&self) -> Cycles {
        Cycles((self.view.len().0 / (WIDTH - LEFT) as u64).max(1).next_power_of_two())
    }

    fn x(&self, time: Cycles) -> f64 {
        LEFT + (WIDTH - LEFT) * (time.min(self.view.end) - self.view.start).0 as f64
            / self.view.len().0 as f64
    }

    fn rect(&self, span: Span, top: f64, bottom: f64, style: &str) -> String {
        let x = self.x(span.start);
        let width = (self.x(span.end) - x).max(1.0);
        format!(
            r#"<rect x="{x:.1}" y="{top}" width="{width:.1}" height="{}" {style}/>"#,
            bottom - top
        )
    }

    fn spans<R: Row<N>, const N: usize>(
        &self,
        spans: &Spans<R, N>,
        top: f64,
        bottom: f64,
        style: &str,
    ) -> String {
        let rect = |piece: Piece| self.rect(spans.hull(&piece), top, bottom, style);
        spans.pieces(self.view, self.bucket()).map(rect).collect()
    }

    fn ruler(&self, bottom: f64) -> String {
        let mut out = format!(
            r#"<text class="faint" x="{LEFT}" y="14">{}</text>"#,
            self.scale.instant(self.view.start)
        );
        for quarter in 1..=4 {
            let offset = Cycles(self.view.len().0 / 4 * quarter);
            let (x, text) = (self.x(self.view.start + offset), self.scale.length(offset));
            out += &format!(
                r#"<path d="M{x:.1} 5V{bottom}" stroke="var(--line)"/><text class="faint" x="{:.1}" y="14" text-anchor="end">+{text}</text>"#,
                x - 4.0
            );
        }
        out
    }

    fn label(name: &str, indent: u8, top: f64) -> String {
        format!(r#"<text x="{indent}" y="{}">{}</text>"#, top + 15.0, escaped(&elided(name, 25)))
    }

    fn track(&self, id: TaskId, top: f64) -> String {
        let (task, track) = (&self.timeline.tasks[id], self.store.track(id));
        let color = color(&self.timeline.tasks, id);
        let inset = if task.kind.is_region() { 7.0 } else { 4.0 };
        let (high, low, middle) = (top + inset, top + ROW - inset, top + ROW / 2.0);
        let fill = |opacity: f64| format!(r#"fill="{color}" opacity="{opacity:.2}""#);
        let mut out = Self::label(&task.name, if task.kind.is_region() { 12 } else { 0 }, top);
        out += &self.spans(
            &self.store.untraced[Aspect::of(task.kind)],
            top,
            top + ROW,
            r#"fill="var(--faint)" opacity="0.15""#,
        );
        out += &self.spans(
            &track.waits,
            high + 1.0,
            low - 1.0,
            &format!(r#"fill="none" stroke="{color}""#),
        );
        let runs = track.runs.touching(self.view);
        if runs.len() <= MAX_DETAILED && !task.kind.is_background() {
            for run in track.runs.rows(runs) {
                if run.preempted.0 > 0 {
                    out += &self.rect(run.span, high, low, &fill(0.2));
                }
                let doubts = [run.start_bounds(), run.end_bounds()].into_iter().flatten();
                for doubt in doubts.filter(|bounds| bounds.exact().is_none()) {
                    out += &self.rect(
                        Span::new(doubt.least, doubt.most),
                        middle - 1.0,
                        middle + 1.0,
                        &fill(0.8),
                    );
                }
            }
        }
        track.stretches(self.view, self.bucket(), |stretch| {
            let share = stretch.busy.0 as f64 / stretch.span.len().0.max(1) as f64;
            out += &self.rect(stretch.span, high, low, &fill(share.sqrt().clamp(0.25, 1.0)));
        });
        out
    }

    /// A ring for a read and a dot for a write, in the colour of who made it.
    fn accesses(&self, id: SignalId, top: f64) -> String {
        let signal = &self.timeline.signals[id];
        let mut out = Self::label(&signal.name(), 0, top);
        let Some(values) = self.store.values.get(&id) else { return out };
        let mut free_from = LEFT;
        for sample in
            values.within(self.view).take(MAX_DETAILED).filter_map(|index| values.get(index))
        {
            let color =
                sample.task.map_or("var(--faint)".into(), |task| color(&self.timeline.tasks, task));
            let (verb, fill) = if sample.access == Some(Access::Read) {
                ("read", "none")
            } else {
                ("wrote", &*color)
            };
            let x = self.x(sample.at);
            out += &format!(
                r#"<circle cx="{x:.1}" cy="{}" r="3.5" fill="{fill}" stroke="{color}"/>"#,
                top + ROW / 2.0
            );
            if let Some((width, bits)) = sample.value
                && x >= free_from
            {
                let text = format!("{verb} {}", signal.kind().text(width, bits));
                free_from = x + 14.0 + 6.5 * text.len() as f64;
                out += &format!(
                    r#"<text class="faint" x="{:.1}" y="{}">{}</text>"#,
                    x + 7.0,
                    top + 15.0,
                    escaped(&text)
                );
            }
        }
        out
    }
}
