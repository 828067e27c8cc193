//! Finds a task's worst runs, or all that exceed a limit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use eframe::egui::{TextEdit, Ui};
use swoscope_decoder::Cycles;

use super::{Subject, go_to, scope, why_none, working};
use crate::analysis::{Quantity, Witness};
use crate::text::{counted, grouped, sentence};
use crate::timeline::{Span, Store, TaskId};
use crate::trace::Trace;
use crate::ui::lazy::Lazy;
use crate::ui::long_list::{LongList, Row};
use crate::ui::message::{Outbox, Scene};
use crate::units::parse_time;

const MOST_LISTED: usize = 10_000;

type Question = (TaskId, Quantity, Span, Option<Cycles>);

#[derive(Default)]
pub(super) struct RunsTab {
    limit: String,
    /// The worst of the runs that match, and how many do.
    found: Lazy<Question, (Vec<Witness>, u64)>,
    list: LongList,
}

fn find(trace: &Trace<Store>, &(task, quantity, range, limit): &Question) -> (Vec<Witness>, u64) {
    let (mut worst, mut count) = (BinaryHeap::new(), 0);
    quantity.each(trace.sink(), task, range, |run| {
        if Some(run.value) > limit {
            count += 1;
            worst.push(Reverse(run));
            if worst.len() > MOST_LISTED {
                worst.pop();
            }
        }
    });
    (worst.into_sorted_vec().into_iter().map(|Reverse(run)| run).collect(), count)
}

impl RunsTab {
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        scene: Scene<'_>,
        subject: &mut Subject,
        out: &mut Outbox,
    ) {
        let Some(task) = ui.horizontal(|ui| subject.pickers(ui, scene)).inner else { return };
        let in_cycles = |text| {
            parse_time(text)?
                .in_cycles(scene.clock(), false)
                .ok_or("type the clock, or a limit in cycles like 3400cy".to_owned())
        };
        let limit =
            Some(self.limit.trim()).filter(|text| !text.is_empty()).map(in_cycles).transpose();
        let question =
            limit.clone().ok().map(|limit| (task, subject.quantity, scope(scene), limit));
        let found =
            question.and_then(|question| self.found.get(ui.ctx(), scene.trace, &question, find));
        ui.horizontal(|ui| {
            let label = ui.label("Longer than");
            ui.add(
                TextEdit::singleline(&mut self.limit).hint_text("e.g. 40us").desired_width(90.0),
            )
            .labelled_by(label.id);
            match (&limit, found) {
                (Err(advice), _) => drop(ui.colored_label(scene.palette.warning, sentence(advice))),
                (_, None) => working(ui),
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
        });
        let Some((runs, _)) = found else { return };
        let selected = scene.view.selected_span(scene.store()).map(|span| span.start);
        let row = |index: usize| {
            let run = runs.get(index)?;
            let cells = vec![
                (190.0, scene.scale.exact_length(run.value)),
                (0.0, format!("at {}", scene.scale.instant(run.at))),
            ];
            Some(Row {
                cells,
                color: Some(scene.color(task)),
                is_selected: selected == Some(run.at),
            })
        };
        if let Some(index) = self.list.show(ui, runs.len(), row) {
            go_to(scene, task, runs[index], out);
        }
    }
}
