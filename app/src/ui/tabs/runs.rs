//! Finds a task's worst runs, or all that exceed a limit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use eframe::egui::{TextEdit, Ui};
use swoscope_decoder::Cycles;

use super::shared::{Needs, RangeUse, Shared, Tab, go_to, scope, why_none};
use crate::analysis::{Collector, Measurements, Quantity, Witness};
use crate::base::text::{counted, grouped, sentence};
use crate::base::units::{optional, parse_time};
use crate::model::{Span, TaskId};
use crate::session::Query;
use crate::ui::scene::{Outbox, Scene};
use crate::ui::widgets::{ListRow, LongList};

const MAX_LISTED: usize = 10_000;

#[derive(Default)]
pub(super) struct RunsTab {
    limit: String,
    found: Query<(TaskId, Quantity, Span, Option<Cycles>), Measurements<Worst>>,
    list: LongList,
}

/// The worst of the runs that exceed a limit, and how many do.
#[derive(Clone, Default)]
struct Worst {
    limit: Option<Cycles>,
    runs: BinaryHeap<Reverse<Witness>>,
    count: u64,
}

impl Collector for Worst {
    type Value = (Vec<Witness>, u64);

    fn add(&mut self, run: Witness) {
        if Some(run.value) > self.limit {
            self.count += 1;
            if self.runs.len() < MAX_LISTED {
                self.runs.push(Reverse(run));
            } else if let Some(mut least) = self.runs.peek_mut().filter(|least| least.0 < run) {
                *least = Reverse(run);
            }
        }
    }

    fn collected(self) -> Self::Value {
        (self.runs.into_sorted_vec().into_iter().map(|Reverse(run)| run).collect(), self.count)
    }
}

impl Tab for RunsTab {
    fn title(&self) -> &'static str {
        "Find runs"
    }

    fn range_use(&self) -> RangeUse {
        RangeUse::Scope
    }

    fn needs(&self) -> Needs {
        Needs::TimedTasks
    }

    fn show(&mut self, ui: &mut Ui, scene: Scene<'_>, shared: Shared<'_>, out: &mut Outbox) {
        let subject = shared.subject;
        let Some(task) = ui.horizontal(|ui| subject.pickers(ui, scene)).inner else { return };
        let in_cycles = |text: &str| {
            parse_time(text)
                .map_err(|error| error.to_string())?
                .in_cycles(scene.clock(), false)
                .ok_or("type the clock, or a limit in cycles like 3400cy".to_owned())
        };
        let limit = optional(&self.limit, in_cycles);
        if let Ok(limit) = limit {
            self.found.get(
                scene.runner,
                scene.trace,
                (task, subject.quantity, scope(scene), limit),
                |&(task, quantity, range, limit)| {
                    Measurements::new(task, quantity, range, Worst { limit, ..Worst::default() })
                },
            );
        }
        let found = self.found.current().filter(|_| limit.is_ok());
        ui.horizontal(|ui| {
            let label = ui.label("Longer than");
            ui.add(
                TextEdit::singleline(&mut self.limit).hint_text("e.g. 40us").desired_width(90.0),
            )
            .labelled_by(label.id);
            match (&limit, found) {
                (Err(advice), _) => drop(ui.colored_label(scene.palette.warning, sentence(advice))),
                (_, None) => {}
                (Ok(None), Some((_, 0))) => drop(ui.weak(why_none(subject.quantity).1)),
                (_, Some((runs, count))) => {
                    let cut = if runs.len() < *count as usize {
                        format!(" The worst {} are listed.", grouped(runs.len() as u64))
                    } else {
                        String::new()
                    };
                    let unmeasured = scene.trace.statistics().task(task).unmeasured_runs;
                    let caveat = if unmeasured > 0 {
                        format!(" {} cannot be judged.", counted(unmeasured, "unmeasured run"))
                    } else {
                        String::new()
                    };
                    ui.weak(format!("{}, the worst first.{cut}{caveat}", counted(*count, "run")));
                }
            }
            scene.show_status(ui, self.found.status());
        });
        let Some((runs, _)) = found else { return };
        let selected = scene.view.selected_span().map(|span| span.start);
        let row = |index: usize| {
            let run = runs.get(index)?;
            let cells = vec![
                (190.0, scene.scale.exact_length(run.value)),
                (0.0, format!("at {}", scene.scale.instant(run.at))),
            ];
            Some(ListRow {
                cells,
                color: Some(scene.color(task)),
                is_selected: selected == Some(run.at),
            })
        };
        if let Some(index) = self.list.show(ui, runs.len(), row) {
            go_to(task, runs[index], out);
        }
    }
}
