//! What each command does.

use std::path::Path;

use eframe::egui::Context;

use super::analysis_files::AnalysisMessage;
use super::app::App;
use super::command_palette::CommandPalette;
use super::commands::Command;
use super::connect;
use super::message::SourceMessage;
use super::names::NamesMessage;
use super::track_layout::TrackMessage;
use super::view::ViewMessage;
use crate::model::TaskId;
use crate::storage::Direction;

/// How fast a held key moves the view.
const ZOOM_DOUBLINGS_PER_SECOND: f64 = 4.5;
const PAN_WIDTHS_PER_SECOND: f64 = 1.1;

impl App {
    fn arrange_track(&mut self, ctx: &Context, message: fn(TaskId) -> TrackMessage) {
        if let Some((run, _)) = self.shown.as_ref().and_then(|session| session.view.selected_run())
        {
            self.apply(ctx, message(run.task).into());
        }
    }

    /// Carries out a command. One that moves the view does so for `seconds`.
    pub(super) fn run(&mut self, ctx: &Context, command: Command, seconds: f32) {
        let seconds = f64::from(seconds);
        let zoom = |sign: f64| ViewMessage::Zoom {
            factor: (sign * ZOOM_DOUBLINGS_PER_SECOND * seconds).exp2(),
            position: self.gantt.zoom_anchor(),
        };
        let message = match command {
            Command::ZoomIn => zoom(1.0),
            Command::ZoomOut => zoom(-1.0),
            Command::PanLeft => ViewMessage::Pan(-PAN_WIDTHS_PER_SECOND * seconds),
            Command::PanRight => ViewMessage::Pan(PAN_WIDTHS_PER_SECOND * seconds),
            Command::Fit => ViewMessage::Fit,
            Command::FitAll => ViewMessage::FitAll,
            Command::ToggleFollow => ViewMessage::ToggleFollow,
            Command::Follow => ViewMessage::Follow,
            Command::PreviousRun => ViewMessage::Step(Direction::Back),
            Command::NextRun => ViewMessage::Step(Direction::Forward),
            Command::TrackAbove => ViewMessage::StepTrack(Direction::Back),
            Command::TrackBelow => ViewMessage::StepTrack(Direction::Forward),
            Command::WorstRun => ViewMessage::Worst,
            Command::Measure => ViewMessage::MeasureSelection,
            Command::Pin => return self.arrange_track(ctx, TrackMessage::TogglePin),
            Command::Hide => return self.arrange_track(ctx, TrackMessage::Hide),
            Command::PreviousTab => return self.tabs.step = Some(Direction::Back),
            Command::NextTab => return self.tabs.step = Some(Direction::Forward),
            Command::PreviousGap => ViewMessage::StepGap(Direction::Back),
            Command::NextGap => ViewMessage::StepGap(Direction::Forward),
            Command::Mark => ViewMessage::ToggleMarker(self.gantt.pointer_time()),
            Command::Clear => ViewMessage::Clear,
            Command::Search => return self.gantt.focus_filter(ctx),
            Command::Help => return self.shows_help = !self.shows_help,
            Command::Connect if self.is_capturing() => {
                return self.apply_source(ctx, SourceMessage::Stop);
            }
            Command::Connect => {
                return self.apply(ctx, connect::one_click(&self.devices.devices()));
            }
            Command::ChooseSource => return self.form.is_open = true,
            Command::Open => {
                return self
                    .jobs
                    .ask_to_open("Open a trace", |path| SourceMessage::Open(path).into());
            }
            Command::LoadNames => {
                return self.jobs.ask_to_open("Load an ELF, RTIC source or an SVD", |path| {
                    NamesMessage::Add(path).into()
                });
            }
            Command::SaveAs => {
                let Some(path) = self.session().and_then(|session| session.path.as_ref()) else {
                    return;
                };
                let name = Path::new(path.file_name().unwrap_or_default()).with_extension("swo");
                return self.jobs.ask_to_save(&name.to_string_lossy(), |path| {
                    SourceMessage::SaveAs(path).into()
                });
            }
            Command::LoadBudgets => {
                return self
                    .jobs
                    .ask_to_open("Load budgets", |path| AnalysisMessage::LoadBudgets(path).into());
            }
            Command::SaveBudgets => {
                return self
                    .jobs
                    .ask_to_save("budgets.ron", |path| AnalysisMessage::SaveBudgets(path).into());
            }
            Command::ChooseBaseline => {
                return self.jobs.ask_to_open("Compare with", |path| {
                    AnalysisMessage::LoadBaseline(path).into()
                });
            }
            Command::Export(format) => return self.ask_to_export(Some(format)),
            Command::Picture => return self.ask_to_export(None),
            Command::Palette => {
                return self.command_palette =
                    self.command_palette.is_none().then(CommandPalette::default);
            }
            Command::Close => return self.close(ctx),
        };
        self.apply(ctx, message.into());
    }
}
