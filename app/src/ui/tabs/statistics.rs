//! The table of each task's figures.

use eframe::egui::{Align, Label, Layout, RichText, ScrollArea, Sense, Ui};
use swoscope_decoder::Cycles;

use super::shared::{Needs, RangeUse, Shared, Subject, Tab, go_to, why_none};
use crate::analysis::{Figures, Quantity, Statistics, Witness, link_advice};
use crate::base::text::{counted, grouped};
use crate::model::{Figure, Metric, Share, TaskId, Wording};
use crate::ui::scene::{Outbox, Scene, Selection};
use crate::ui::widgets::{TableRow, focus, theme};

const COUNTS: [&str; 3] = ["Runs", "Unmeasured", "Preempted"];
/// Of the columns' widths. A load can be two bounds.
const SHARES: [f32; 9] = [0.8, 0.95, 0.9, 1.55, 0.9, 0.9, 0.9, 0.9, 1.2];

#[derive(Default)]
pub(super) struct StatisticsTab {
    /// The column to sort by, and whether the least comes first. Otherwise rows go by priority.
    sorting: Option<(usize, bool)>,
}

struct TaskLine {
    id: TaskId,
    load: Option<Figure<Share>>,
    measured: Option<Measured>,
    /// The counts and then the figures, as numbers.
    keys: Vec<Option<f64>>,
}

#[derive(Clone, Copy)]
struct Measured {
    figures: Figures,
    /// The runs with the least and the greatest value.
    extremes: [Witness; 2],
    /// How many runs the figures are of.
    count: u64,
}

impl Tab for StatisticsTab {
    fn title(&self) -> &'static str {
        "Statistics"
    }

    fn range_use(&self) -> RangeUse {
        RangeUse::Statistics
    }

    fn needs(&self) -> Needs {
        Needs::Tasks
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, shared: Shared<'_>, out: &mut Outbox) {
        let Shared { statistics, subject, .. } = shared;
        let lines = self.lines(scene, statistics, subject.quantity);
        ui.horizontal(|ui| {
            subject.quantity_picker(ui);
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                if ui.button("Copy").on_hover_text("Copy this table, for a spreadsheet").clicked() {
                    ui.ctx().copy_text(as_text(scene, statistics, subject.quantity, &lines));
                }
            });
        });
        ScrollArea::horizontal().auto_shrink(false).show(ui, |ui| {
            self.header(ui, statistics);
            focus::scrolling(ScrollArea::vertical().auto_shrink(false), ui, |ui| {
                for line in &lines {
                    row(ui, scene, statistics, subject.quantity, line, out);
                }
                if let Quantity::Of(metric) = subject.quantity {
                    doubtful(ui, scene, statistics, metric, out);
                }
            });
        });
    }
}

impl StatisticsTab {
    fn lines(
        &self,
        scene: Scene<'_>,
        statistics: &Statistics,
        quantity: Quantity,
    ) -> Vec<TaskLine> {
        let line = |id| {
            let numbers = statistics.task(id);
            let distribution = quantity.distribution(statistics.task(id));
            let counts = [numbers.measured_runs, numbers.unmeasured_runs, numbers.preemptions()]
                .map(|count| Some(count as f64));
            let figures = distribution.figures().zip(distribution.extremes());
            let times = figures.map_or([None; 5], |(figures, _)| {
                figures.in_order().map(|value| Some(value.0 as f64))
            });
            let load = statistics.load(id);
            TaskLine {
                id,
                load,
                measured: figures.map(|(figures, extremes)| Measured {
                    figures,
                    extremes,
                    count: distribution.count(),
                }),
                keys: [&counts[..], &[load.map(|load| load.size().0)], &times].concat(),
            }
        };
        let ids = scene
            .trace
            .tasks()
            .by_priority()
            .into_iter()
            .filter(|&id| quantity.applies_to(scene.task(id).kind));
        let mut lines: Vec<_> = ids.map(line).collect();
        if let Some((column, is_ascending)) = self.sorting {
            let key = |line: &TaskLine| {
                line.keys[column].map_or(f64::MAX, |key| if is_ascending { key } else { -key })
            };
            lines.sort_by(|a, b| key(a).total_cmp(&key(b)));
        }
        lines
    }

    fn header(&mut self, ui: &mut Ui, statistics: &Statistics) {
        let title = |ui: &mut Ui, text: String| {
            ui.add(
                Label::new(RichText::new(text).font(theme::bold(11.0)).weak())
                    .sense(Sense::click()),
            )
        };
        let mut row = TableRow::new(ui, SHARES.len(), false).with_shares(&SHARES);
        if row.first(|ui| title(ui, "Task".into())).clicked() {
            self.sorting = None;
        }
        let load = statistics.load_title();
        let names = COUNTS.into_iter().chain([load.as_str()]).chain(Figures::NAMES);
        for (column, name) in names.enumerate() {
            let direction = self
                .sorting
                .filter(|&(sorted, _)| sorted == column)
                .map(|(_, is_ascending)| is_ascending);
            let arrow = direction.map_or("", |is_ascending| if is_ascending { "↑ " } else { "↓ " });
            if row.cell(|ui| title(ui, format!("{arrow}{name}"))).clicked() {
                self.sorting = Some((column, direction == Some(false)));
            }
        }
    }
}

fn row(
    ui: &mut Ui,
    scene: Scene<'_>,
    statistics: &Statistics,
    quantity: Quantity,
    line: &TaskLine,
    out: &mut Outbox,
) {
    let numbers = statistics.task(line.id);
    let name = scene.trace.tasks().full_name(line.id);
    let is_selected =
        matches!(scene.view.selection, Some(Selection::Run(run)) if run.task == line.id);
    let mut row = TableRow::new(ui, SHARES.len(), is_selected).with_shares(&SHARES);
    if !row.is_visible() {
        return;
    }
    row.name(Some(scene.color(line.id)), &name);
    let load = line.load.map(|load| load.percent(Wording::Signs));
    if !statistics.counts_runs(line.id) {
        row.wide_cell(COUNTS.len(), |ui| ui.weak("runs are not traced"));
        row.text(load);
        return;
    }
    row.text(Some(grouped(numbers.measured_runs)));
    let color =
        if numbers.unmeasured_runs > 0 { scene.palette.warning } else { scene.palette.faint };
    row.tinted(&grouped(numbers.unmeasured_runs), color).on_hover_ui(|ui| {
        ui.label(format!("{} with bounds, from a full FIFO", counted(numbers.bounded_runs, "run")));
    });
    row.text(statistics.preemptions(line.id).map(grouped));
    row.text(load);

    if let Some(measured) = line.measured {
        figure_cells(&mut row, scene, statistics, quantity, line.id, measured, out);
    } else if let Quantity::Of(metric) = quantity
        && let Some(longest) = numbers.evidence(metric).max_at_most
    {
        let text = format!("bounds only: each run seen ≤ {}", scene.scale.length(longest.value));
        let link = row.wide_cell(Figures::NAMES.len(), |ui| ui.link(text));
        if link.on_hover_text(link_advice(&scene.trace.setup)).clicked() {
            go_to(line.id, longest, out);
        }
    } else {
        let is_timed = scene.trace.timeline().is_timed;
        let why =
            why_none(scene, if is_timed { quantity } else { Subject::default().quantity }, numbers);
        row.wide_cell(Figures::NAMES.len(), |ui| ui.weak(why.reason).on_hover_text(why.advice));
    }
}

/// Lists the runs that would be a minimum or a maximum if they could be believed.
fn doubtful(
    ui: &mut Ui,
    scene: Scene<'_>,
    statistics: &Statistics,
    metric: Metric,
    out: &mut Outbox,
) {
    let mut runs = Vec::new();
    for task in scene.trace.tasks().by_priority() {
        let extremes = statistics.task(task).doubtful_extremes(metric);
        runs.extend(extremes.into_iter().flatten().map(|witness| (task, witness)));
    }
    if runs.is_empty() {
        return;
    }
    ui.add_space(8.0);
    ui.horizontal_wrapped(|ui| {
        ui.colored_label(scene.palette.warning, "Doubtful, and left out:")
            .on_hover_text("These runs lie in a stretch that the link may have damaged.");
        for (task, witness) in runs {
            let name = scene.trace.tasks().full_name(task);
            if ui.link(format!("{name} {}", scene.scale.length(witness.value))).clicked() {
                go_to(task, witness, out);
            }
        }
    });
}

/// The least and the greatest are links to their runs.
fn figure_cells(
    row: &mut TableRow<'_>,
    scene: Scene<'_>,
    statistics: &Statistics,
    quantity: Quantity,
    task: TaskId,
    measured: Measured,
    out: &mut Outbox,
) {
    let Measured { figures, extremes: [min, max], count } = measured;
    let lateness =
        if quantity == Quantity::Lateness { statistics.task(task).lateness() } else { None };
    let grid = lateness.map(|lateness| {
        let period = scene.scale.length(Cycles(lateness.period_cycles().round() as u64));
        format!(
            " It is inferred from a grid of {period}, with {}.",
            counted(lateness.missed_releases, "missed release")
        )
    });
    let name = scene.trace.tasks().full_name(task);
    let witnesses = [Some(min), None, None, None, Some(max)];
    for ((figure, value), witness) in
        Figures::NAMES.into_iter().zip(figures.in_order()).zip(witnesses)
    {
        let Some(witness) = witness else {
            row.text(Some(scene.scale.length(value)));
            continue;
        };
        let is_floor = figure == "max" && statistics.may_hide_worse(task);
        let value = if is_floor { statistics.worst(task, value) } else { Figure::Exact(value) };
        let text = value.length(Wording::Signs, scene.scale);
        let caveat = if is_floor { " A worse one may be among what was lost." } else { "" };
        let hint = |ui: &mut Ui| {
            ui.label(format!(
                "Go to this run, one of {}.{caveat}{}",
                grouped(count),
                grid.as_deref().unwrap_or("")
            ));
        };
        let link =
            row.cell(|ui| ui.link(&text)).accessible_name(format!("{figure} of {name}: {text}"));
        if link.on_hover_ui(hint).clicked() {
            go_to(task, witness, out);
        }
    }
}

/// Tab-separated, with times in cycles. Its last columns say how well the figures are known.
fn as_text(
    scene: Scene<'_>,
    statistics: &Statistics,
    quantity: Quantity,
    lines: &[TaskLine],
) -> String {
    let figures = Figures::NAMES.map(|name| format!("{} {name} (cycles)", quantity.label()));
    let title = if scene.trace.setup.simulated { "Task (simulated)" } else { "Task" };
    let load = statistics.load_title();
    let mut text =
        format!("{title}\t{}\t{load}, at least\t{}", COUNTS.join("\t"), figures.join("\t"));
    text += &format!("\t{load}, at most\tMay hide worse\n");
    for line in lines {
        let name = scene.trace.tasks().full_name(line.id);
        // A spreadsheet would take such a name for a formula.
        text += if name.starts_with(['=', '+', '-', '@', '"']) { "'" } else { "" };
        let most = line.load.and_then(Figure::most).map(|share| share.0);
        let numbers = line.keys.iter().chain([&most]);
        let cells: Vec<_> =
            numbers.map(|key| key.map(|key| key.to_string()).unwrap_or_default()).collect();
        let may_hide_worse = if statistics.may_hide_worse(line.id) { "yes" } else { "no" };
        text += &format!("{name}\t{}\t{may_hide_worse}\n", cells.join("\t"));
    }
    text
}
