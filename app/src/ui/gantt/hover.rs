//! What the pointer is on.

use eframe::egui::{Pos2, Ui};
use swoscope_capture::Plan;

use super::overlay::NARROWEST_GAP;
use super::rows::TrackRows;
use crate::analysis::aspect_key;
use crate::base::text::counted;
use crate::model::{
    Aspect, Gap, LogLine, RunId, Sample, SignalId, SignalOrigin, Span, TaskId, TaskKind, Track,
};
use crate::storage::DetailStore;
use crate::ui::panels::describe;
use crate::ui::scene::{Axis, Scene, Selection};
use crate::ui::widgets;

/// How near, in points, counts as on a run.
const HIT_RADIUS: f32 = 3.0;

pub(super) enum Hovered {
    /// A run, and how many are too close to it to tell apart, where that is known.
    Run(RunId, Option<usize>),
    Gap(Gap),
    Sample(SignalId, Sample),
    /// Those of one time.
    Lines(Vec<LogLine>),
    Unknown,
    Untraced(Aspect),
}

impl Hovered {
    /// `store` is the detail of the view, if it is drawn from that.
    pub(super) fn at(
        scene: Scene<'_>,
        store: Option<&DetailStore>,
        axis: &Axis,
        rows: &TrackRows,
        position: Pos2,
    ) -> Option<Self> {
        let near = axis.span_near(position.x, HIT_RADIUS);
        match store.or_else(|| scene.pages().detail(near)) {
            Some(store) => find_in_detail(scene, store, axis, rows, position),
            None if scene.pages().has_detail(near) => None,
            None => {
                let task = rows.at(position.y)?.task()?;
                Some(Self::Run(scene.pages().longest_of_pages(task, near)?, None))
            }
        }
    }

    /// What a click on it selects.
    pub(super) fn selection(&self) -> Option<Selection> {
        match *self {
            Self::Run(run, _) => Some(Selection::Run(run)),
            Self::Gap(gap) => Some(Selection::Gap(gap)),
            Self::Sample(_, sample) => {
                Some(Selection::Run(RunId { task: sample.task?, at: sample.at }))
            }
            Self::Lines(ref lines) => {
                Some(Selection::Run(RunId { task: lines.first()?.task?, at: lines.first()?.at }))
            }
            Self::Unknown | Self::Untraced(_) => None,
        }
    }

    pub(super) fn describe(&self, ui: &mut Ui, scene: Scene<'_>) {
        ui.set_width(250.0);
        match *self {
            Self::Run(id, crowd) => {
                widgets::title(ui, Some(scene.color(id.task)), &scene.task(id.task).name);
                match crowd {
                    Some(0 | 1) => {}
                    Some(crowd) => {
                        ui.weak(format!("The longest of {} here", counted(crowd as u64, "run")));
                    }
                    None => {
                        ui.weak("The longest run here");
                    }
                }
                let run = scene.pages().detail(Span::at(id.at)).and_then(|store| store.run(id));
                if let Some(run) = run {
                    describe::run(ui, scene, id, &run);
                }
            }
            Self::Gap(gap) => describe::gap(ui, scene, &gap),
            Self::Sample(id, sample) => describe::sample(ui, scene, id, &sample),
            Self::Lines(ref lines) => describe::lines(ui, scene, lines),
            Self::Untraced(aspect) => {
                widgets::title(ui, None, "Not traced");
                ui.label(format!("The plan had {} switched off here. Nothing was lost, and that is not the same as idle.", aspect_key(aspect)));
                if scene.trace.setup.plan == Plan::Sampled {
                    ui.weak("A tick is a poll that found the task running.");
                }
            }
            Self::Unknown => {
                widgets::title(ui, None, "Unknown context");
                ui.label(
                "The trace has not yet said who was running here. That is not the same as idle.",
            );
            }
        }
    }
}

fn find_in_detail(
    scene: Scene<'_>,
    store: &DetailStore,
    axis: &Axis,
    rows: &TrackRows,
    position: Pos2,
) -> Option<Hovered> {
    let row = rows.at(position.y)?;
    if let Some(Track::Signal(_)) = row.track() {
        let time = axis.time_from_x(position.x);
        let around = |id: SignalId| {
            let values = store.values.get(&id)?;
            let next = values.before(time);
            Some(
                (next.saturating_sub(1)..=next)
                    .filter_map(move |index| Some((id, values.get(index)?))),
            )
        };
        let samples = row.signals().into_iter().filter_map(around).flatten();
        let (id, nearest) = samples.min_by_key(|(_, sample)| sample.at.0.abs_diff(time.0))?;
        let SignalOrigin::Log(stream) = scene.trace.timeline().signals[id].origin else {
            return Some(Hovered::Sample(id, nearest));
        };
        let at = nearest.at;
        let lines = store.lines.iter().filter(|line| (line.stream, line.at) == (stream, at));
        return Some(lines.cloned().collect())
            .filter(|lines: &Vec<_>| !lines.is_empty())
            .map(Hovered::Lines);
    }
    let run_near = |task: TaskId, radius: f32| {
        let track = store.track(task);
        let span = axis.span_near(position.x, radius);
        let near = track.runs.touching(span);
        let awaited = || {
            Some(track.runs.starting_before(span.start))
                .filter(|&index| index < track.runs.len() && !track.waits.touching(span).is_empty())
        };
        let by_whisker = || {
            let mut beside = [near.start.checked_sub(1), Some(near.start)].into_iter().flatten();
            let reaches = |&index: &usize| {
                track.runs.get(index).is_some_and(|run| !run.widest_span().within(span).is_empty())
            };
            beside.find(reaches)
        };
        track.runs.longest(near.clone()).or_else(awaited).or_else(by_whisker).map(|index| {
            Hovered::Run(RunId { task, at: track.runs.span(index).start }, Some(near.len()))
        })
    };
    let is_task = |&task: &TaskId| scene.task(task).kind != TaskKind::Thread;
    let run = match row.task() {
        Some(task) => Some(task)
            .filter(is_task)
            .and_then(|task| run_near(task, 0.5).or(run_near(task, HIT_RADIUS))),
        None => [0.5, HIT_RADIUS].into_iter().find_map(|radius| {
            let busy = |&task: &TaskId| store.track(task).busy(axis.span_near(position.x, radius));
            let busiest = scene
                .trace
                .tasks()
                .ids()
                .filter(|&task| scene.task(task).kind.is_task())
                .filter(|&task| row.shown.is_none() || row.guests().contains(&Track::Task(task)))
                .max_by_key(busy);
            run_near(busiest.filter(|task| busy(task).0 > 0)?, radius)
        }),
    };
    let gaps = store.gaps();
    let is_unknown = || !store.unknown.touching(axis.span_near(position.x, 0.0)).is_empty();
    run.or_else(|| {
        gaps.longest(gaps.touching(axis.span_near(position.x, NARROWEST_GAP)))
            .and_then(|index| store.gap_at(index))
            .map(Hovered::Gap)
    })
    .or_else(|| is_unknown().then_some(Hovered::Unknown))
    .or_else(|| {
        let has_the_core =
            |&task: &TaskId| store.track(task).busy(axis.span_near(position.x, 0.5)).0 > 0;
        run_near(row.task().filter(has_the_core)?, 0.5)
    })
    .or_else(|| {
        let aspect = row
            .task()
            .map_or(Aspect::of_cpu(scene.trace.tasks()), |task| Aspect::of(scene.task(task).kind));
        let untraced = store.untraced[aspect].touching(axis.span_near(position.x, 0.0));
        (!untraced.is_empty()).then_some(Hovered::Untraced(aspect))
    })
}
