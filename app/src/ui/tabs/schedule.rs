//! Each task's bound beside the worst that was seen, with figures that can be edited.

use std::collections::BTreeMap;

use eframe::egui::{Align2, Label, Popup, Rect, RichText, ScrollArea, Sense, TextEdit, Ui, vec2};
use swoscope_decoder::Cycles;

use super::shared::{Needs, RangeUse, Shared, Tab, go_to, scope};
use crate::analysis::budgets::Verdict;
use crate::analysis::schedule::{Bound, Key, Observations, Prospect, Schedule, System, WhatIf};
use crate::base::text::sentence;
use crate::model::{Figure, Metric, Span, Wording};
use crate::session::Query;
use crate::ui::scene::{Outbox, Scene};
use crate::ui::widgets::{self, TableRow, focus, theme};

const TITLES: [&str; 9] = [
    "priority",
    "period",
    "execution",
    "deadline",
    "bound",
    "worst seen",
    "slack",
    "can grow to",
    "made of",
];
const SHARES: [f32; 9] = [0.62, 1.08, 0.95, 0.95, 1.0, 1.0, 0.95, 1.0, 1.45];

#[derive(Default)]
pub(super) struct ScheduleTab {
    observations: Query<Span, Observations>,
    /// As typed, by task.
    edits: BTreeMap<(String, Key), String>,
    /// Finding the margins takes too long for every frame.
    solved: Option<(System, Schedule)>,
}

impl Tab for ScheduleTab {
    fn title(&self) -> &'static str {
        "Schedule"
    }

    fn needs(&self) -> Needs {
        Needs::TimedTasks
    }

    fn range_use(&self) -> RangeUse {
        RangeUse::Scope
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, _: Shared<'_>, out: &mut Outbox) {
        self.observations
            .get(scene.runner, scene.trace, scope(scene), |&range| Observations::of_range(range));
        let Some(observations) = self.observations.latest() else {
            return scene.show_status(ui, self.observations.status());
        };
        let mut system = System::measured(scene.trace.facts(), observations, scene.budgets);
        let mut problem = None;
        for ((task, key), text) in &self.edits {
            let applied = WhatIf::new(task, *key, text)
                .and_then(|what_if| what_if.apply(&mut system, scene.trace.tasks(), scene.clock()));
            problem = problem.or(applied.err());
        }
        let known = self.solved.take().filter(|(solved, _)| *solved == system);
        let schedule = known
            .map_or_else(|| Schedule::of(&system, scene.trace.facts()), |(_, schedule)| schedule);

        let before = self.edits.clone();
        ui.horizontal(|ui| {
            self.heading(ui, scene, &schedule);
            match problem {
                Some(problem) => ui.add(
                    Label::new(
                        RichText::new(sentence(&problem.to_string())).color(scene.palette.warning),
                    )
                    .truncate(),
                ),
                None => ui.add(Label::new(schedule.summary()).truncate()),
            };
        });
        focus::scrolling(ScrollArea::both().auto_shrink(false), ui, |ui| {
            let mut header = TableRow::new(ui, TITLES.len(), false).with_shares(&SHARES);
            header.name(None, "");
            for title in TITLES {
                header.cell(|ui| ui.label(RichText::new(title).font(theme::bold(11.0)).weak()));
            }
            for prospect in &schedule.prospects {
                self.row(ui, scene, prospect, out);
                ui.add_space(2.0);
            }
            ui.add_space(4.0);
            for doubt in schedule.doubts() {
                ui.colored_label(scene.palette.warning, doubt);
            }
        });
        if self.edits != before {
            ui.ctx().request_repaint();
        }
        self.solved = Some((system, schedule));
    }
}

impl ScheduleTab {
    fn heading(&mut self, ui: &mut Ui, scene: Scene<'_>, schedule: &Schedule) {
        let word = match schedule.verdict() {
            Verdict::Held => "All meet",
            Verdict::Unsure => "Cannot tell",
            Verdict::Broken => "Can miss",
        };
        widgets::pill(ui, scene.palette.verdict(schedule.verdict()), word);
        Popup::menu(&ui.add(widgets::menu_button("Measured maxima are not proofs"))).show(|ui| {
            ui.set_max_width(460.0);
            for assumption in &schedule.assumptions {
                ui.add(Label::new(assumption).wrap());
                ui.add_space(4.0);
            }
        });
        if !self.edits.is_empty() && ui.button("As measured").clicked() {
            self.edits.clear();
        }
        scene.show_status(ui, self.observations.status());
    }

    fn row(&mut self, ui: &mut Ui, scene: Scene<'_>, prospect: &Prospect, out: &mut Outbox) {
        let Prospect { task, margins, .. } = prospect;
        let length = |cycles: Option<Cycles>| cycles.map(|cycles| scene.scale.length(cycles));
        let mut row = TableRow::new(ui, TITLES.len(), false).with_shares(&SHARES);
        if !row.is_visible() {
            return;
        }
        row.name(task.id.map(|id| scene.color(id)), &task.name);
        let figures = [
            task.priority.map(|priority| priority.to_string()),
            Some(task.pattern.in_words(Wording::Signs, scene.scale)),
            length(task.execution),
            length(task.deadline()),
        ];
        for (key, figure) in Key::ALL.into_iter().zip(figures) {
            row.cell(|ui| self.field(ui, scene, &task.name, key, figure));
        }
        let color = scene.palette.verdict(prospect.verdict);
        let bound = row.tinted(&prospect.response_in_words(Wording::Signs, scene.scale), color);
        bound.on_hover_text(
            prospect
                .doubt
                .clone()
                .unwrap_or_else(|| format!("It {} its deadline.", prospect.verdict_in_words())),
        );
        match task.id.zip(task.seen) {
            Some((id, (metric, worst))) => {
                let text = Figure::seen(worst.value, metric != Metric::Response)
                    .length(Wording::Signs, scene.scale);
                if row
                    .cell(|ui| {
                        ui.link(text).accessible_name(format!("Worst seen of {}", task.name))
                    })
                    .clicked()
                {
                    go_to(id, worst, out);
                }
            }
            None => row.text(None),
        }
        row.tinted(&prospect.slack_in_words(scene.scale).unwrap_or("–".into()), color);
        let growth = row
            .tinted(&length(margins.longest_execution).unwrap_or("–".into()), scene.palette.text);
        growth.on_hover_text(format!(
            "With the others as they are, it and all beneath it meet their deadlines up to this execution{}.",
            length(margins.shortest_period)
                .map(|period| format!(", or down to a period of {period}"))
                .unwrap_or_default()
        ));
        if let Some(bound) = &prospect.bound {
            row.cell(|ui| terms(ui, scene, prospect, bound));
        } else if let Some(overload) = &prospect.overload {
            row.cell(|ui| ui.weak(overload));
        }
    }

    fn field(
        &mut self,
        ui: &mut Ui,
        scene: Scene<'_>,
        task: &str,
        key: Key,
        figure: Option<String>,
    ) {
        let place = (task.to_owned(), key);
        let mut text = self.edits.get(&place).cloned().unwrap_or_default();
        let hint = RichText::new(figure.unwrap_or("?".into())).color(scene.palette.text);
        let field = TextEdit::singleline(&mut text)
            .hint_text(hint)
            .text_color(scene.palette.accent)
            .align(Align2::RIGHT_CENTER);
        let field = ui
            .add(field.margin([4, 1]).desired_width(f32::INFINITY))
            .accessible_name(format!("{} of {task}", key.name()));
        if field.on_hover_text("Type another, to see what would happen").changed() {
            self.edits.insert(place, text);
            self.edits.retain(|_, text| !text.is_empty());
        }
    }
}

/// A bar as long as the deadline, with a line at the worst that was seen.
fn terms(ui: &mut Ui, scene: Scene<'_>, prospect: &Prospect, bound: &Bound) {
    let (bar, response) =
        ui.allocate_exact_size(vec2(ui.available_width() - 8.0, 9.0), Sense::hover());
    let whole = prospect.task.deadline().unwrap_or_default().max(bound.response).0.max(1) as f32;
    let busy = (bound.response + bound.head_start).0.max(1) as f32;
    ui.painter().rect_filled(bar, 2.0, scene.palette.canvas);
    let mut left = bar.left();
    for term in &bound.terms {
        let width = bar.width() * term.cycles.0 as f32 / busy * bound.response.0 as f32 / whole;
        let color = term.task.map_or(scene.palette.faint, |task| scene.color(task));
        ui.painter().rect_filled(
            Rect::from_x_y_ranges(left..=left + width, bar.y_range()),
            0.0,
            color,
        );
        left += width;
    }
    if let Some((_, seen)) = prospect.task.seen {
        let x = bar.left() + bar.width() * (seen.value.0 as f32 / whole).min(1.0);
        ui.painter().vline(x, bar.y_range().expand(2.0), (1.0, scene.palette.strong));
    }
    response
        .accessible_name(format!("What makes up the bound of {}", prospect.task.name))
        .on_hover_ui(|ui| {
            ui.set_width(280.0);
            for term in &bound.terms {
                widgets::fact(ui, &term.label, &scene.scale.length(term.cycles));
            }
            if bound.head_start.0 > 0 {
                widgets::fact(
                    ui,
                    "Less, before it was ready",
                    &scene.scale.length(bound.head_start),
                );
            }
            ui.weak("The bar is as long as the deadline, and the line is the worst that was seen.");
        });
}
