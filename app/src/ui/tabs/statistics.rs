//! The table of each task's figures.

use eframe::egui::{Align, Label, Layout, RichText, ScrollArea, Sense, Ui};
use swoscope_decoder::Cycles;

use super::shared::{Needs, RangeUse, Shared, Subject, Tab, go_to, why_none};
use crate::analysis::{Figures, Quantity, Statistics, Witness, link_advice};
use crate::base::text::{counted, grouped};
use crate::model::{Figure, Metric, TaskId, Wording};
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

#[derive(Clone, Copy)]
struct Measured {
    figures: Figures,
    /// The runs with the least and the greatest value.
    extremes: [Witness; 2],
    /// How many runs the figures are of.
    count: u64,
}

impl Measured {
    /// It takes a pass through the distribution, so it is left out for the rows that are not in sight.
    fn of(statistics: &Statistics, quantity: Quantity, task: TaskId) -> Option<Self> {
        let distribution = quantity.distribution(statistics.task(task));
        Some(Self {
            figures: distribution.figures()?,
            extremes: distribution.extremes()?,
            count: distribution.count(),
        })
    }
}

/// The number in a column: the counts, the load, and then the figures.
fn sort_key(
    statistics: &Statistics,
    quantity: Quantity,
    task: TaskId,
    column: usize,
) -> Option<f64> {
    let numbers = statistics.task(task);
    match column.checked_sub(COUNTS.len()) {
        None => Some(
            [numbers.measured_runs, numbers.unmeasured_runs, numbers.preemptions()][column] as f64,
        ),
        Some(0) => statistics.load(task).map(|load| load.size().0),
        Some(place) => {
            Some(Measured::of(statistics, quantity, task)?.figures.in_order()[place - 1].0 as f64)
        }
    }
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
                for &task in &lines {
                    row(ui, scene, statistics, subject.quantity, task, out);
                }
                if let Quantity::Of(metric) = subject.quantity {
                    doubtful(ui, scene, statistics, metric, out);
                }
            });
        });
    }
}

impl StatisticsTab {
    fn lines(&self, scene: Scene<'_>, statistics: &Statistics, quantity: Quantity) -> Vec<TaskId> {
        let mut lines = scene.trace.tasks().by_priority();
        lines.retain(|&id| quantity.applies_to(scene.task(id).kind));
        if let Some((column, is_ascending)) = self.sorting {
            let key = |task| {
                sort_key(statistics, quantity, task, column)
                    .map_or(f64::MAX, |key| if is_ascending { key } else { -key })
            };
            let mut keyed: Vec<_> = lines.into_iter().map(|task| (key(task), task)).collect();
            keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
            lines = keyed.into_iter().map(|(_, task)| task).collect();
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
    task: TaskId,
    out: &mut Outbox,
) {
    let numbers = statistics.task(task);
    let is_selected = matches!(scene.view.selection, Some(Selection::Run(run)) if run.task == task);
    let mut row = TableRow::new(ui, SHARES.len(), is_selected).with_shares(&SHARES);
    if !row.is_visible() {
        return;
    }
    row.name(Some(scene.color(task)), &scene.trace.tasks().full_name(task));
    let load = statistics.load(task).map(|load| load.percent(Wording::Signs));
    if !statistics.counts_runs(task) {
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
    row.text(statistics.preemptions(task).map(grouped));
    row.text(load);

    if let Some(measured) = Measured::of(statistics, quantity, task) {
        figure_cells(&mut row, scene, statistics, quantity, task, measured, out);
    } else if let Quantity::Of(metric) = quantity
        && let Some(longest) = numbers.evidence(metric).max_at_most
    {
        let text = format!("bounds only: each run seen ≤ {}", scene.scale.length(longest.value));
        let link = row.wide_cell(Figures::NAMES.len(), |ui| ui.link(text));
        if link.on_hover_text(link_advice(&scene.trace.setup)).clicked() {
            go_to(task, longest, out);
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
    lines: &[TaskId],
) -> String {
    let figures = Figures::NAMES.map(|name| format!("{} {name} (cycles)", quantity.label()));
    let title = if scene.trace.setup.simulated { "Task (simulated)" } else { "Task" };
    let load = statistics.load_title();
    let mut text =
        format!("{title}\t{}\t{load}, at least\t{}", COUNTS.join("\t"), figures.join("\t"));
    text += &format!("\t{load}, at most\tMay hide worse\n");
    for &task in lines {
        let name = scene.trace.tasks().full_name(task);
        // A spreadsheet would take such a name for a formula.
        text += if name.starts_with(['=', '+', '-', '@', '"']) { "'" } else { "" };
        let most = statistics.load(task).and_then(Figure::most).map(|share| share.0);
        let numbers = (0..SHARES.len())
            .map(|column| sort_key(statistics, quantity, task, column))
            .chain([most]);
        let cells: Vec<_> =
            numbers.map(|key| key.map(|key| key.to_string()).unwrap_or_default()).collect();
        let may_hide_worse = if statistics.may_hide_worse(task) { "yes" } else { "no" };
        text += &format!("{name}\t{}\t{may_hide_worse}\n", cells.join("\t"));
    }
    text
}
