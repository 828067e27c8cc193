//! What each command does.

use std::path::{Path, PathBuf};

use eframe::egui::Context;

use crate::export::Format;
use crate::model::{Span, Track};
use crate::session::checkup;
use crate::storage::Direction;
use crate::ui::app::App;
use crate::ui::panels::{CommandPalette, connect};
use crate::ui::scene::{
    AnalysisMessage, Command, ExportMessage, NamesMessage, NoteMessage, SourceMessage,
    TrackMessage, ViewMessage,
};

/// How fast a held key moves the view.
const ZOOM_DOUBLINGS_PER_SECOND: f64 = 4.5;
const PAN_WIDTHS_PER_SECOND: f64 = 1.1;

impl App {
    /// One that moves the view does so for `seconds`.
    pub(in crate::ui::app) fn apply_command(
        &mut self,
        ctx: &Context,
        command: Command,
        seconds: f32,
    ) {
        let seconds = f64::from(seconds);
        match command {
            Command::ZoomIn => self.zoom(ZOOM_DOUBLINGS_PER_SECOND * seconds),
            Command::ZoomOut => self.zoom(-ZOOM_DOUBLINGS_PER_SECOND * seconds),
            Command::PanLeft => self.apply_view(ViewMessage::Pan(-PAN_WIDTHS_PER_SECOND * seconds)),
            Command::PanRight => self.apply_view(ViewMessage::Pan(PAN_WIDTHS_PER_SECOND * seconds)),
            Command::Fit => self.apply_view(ViewMessage::Fit),
            Command::FitAll => self.apply_view(ViewMessage::FitAll),
            Command::ToggleFollow => self.apply_view(ViewMessage::ToggleFollow),
            Command::Follow => self.apply_view(ViewMessage::Follow),
            Command::PreviousRun => self.apply_view(ViewMessage::Step(Direction::Back)),
            Command::NextRun => self.apply_view(ViewMessage::Step(Direction::Forward)),
            Command::TrackAbove => self.apply_view(ViewMessage::StepTrack(Direction::Back)),
            Command::TrackBelow => self.apply_view(ViewMessage::StepTrack(Direction::Forward)),
            Command::WorstRun => self.apply_view(ViewMessage::Worst),
            Command::Measure => self.apply_view(ViewMessage::MeasureSelection),
            Command::PreviousGap => self.apply_view(ViewMessage::StepGap(Direction::Back)),
            Command::NextGap => self.apply_view(ViewMessage::StepGap(Direction::Forward)),
            Command::GoTo if self.shown.is_none() => {}
            Command::GoTo => self.command_palette = Some(CommandPalette::for_places()),
            Command::Back => self.apply_view(ViewMessage::Retrace(Direction::Back)),
            Command::Forward => self.apply_view(ViewMessage::Retrace(Direction::Forward)),
            Command::Mark => self.apply_notes(NoteMessage::ToggleMarker(self.gantt.pointer_time())),
            Command::Note => self.apply_notes(NoteMessage::Write(self.gantt.pointer_time())),
            Command::Undo => self.apply_notes(NoteMessage::Undo(Direction::Back)),
            Command::Redo => self.apply_notes(NoteMessage::Undo(Direction::Forward)),
            Command::Collapse => self.arrange_selected_track(TrackMessage::ToggleCollapse),
            Command::ToggleInspector => self.layout.is_inspector_collapsed ^= true,
            Command::ToggleTabs => self.tabs.is_collapsed ^= true,
            Command::SaveRange => self.ask_to_save_range(),
            Command::Export(Format::Raw) if self.range().is_some() => self.notices.warn(
                "Raw bytes have no times to cut them by. Save the measured range as a recording, or clear it with Esc.".into(),
            ),
            Command::Clear => self.apply_view(ViewMessage::Clear),
            Command::Pin => self.arrange_selected_track(TrackMessage::TogglePin),
            Command::Hide => self.arrange_selected_track(TrackMessage::Hide),
            Command::PreviousTab => self.tabs.step(Direction::Back),
            Command::NextTab => self.tabs.step(Direction::Forward),
            Command::Search => self.gantt.focus_filter(ctx),
            Command::Help => self.shows_help = !self.shows_help,
            Command::Connect if self.is_capturing() => self.apply_source(ctx, SourceMessage::Stop),
            Command::Connect => self.apply(ctx, connect::one_click(&self.devices.devices())),
            Command::ChooseSource => self.connect_form.is_open = true,
            Command::Doctor => self.doctor = Some(self.doctor.take().unwrap_or_default()),
            Command::SaveCheckup => self
                .jobs
                .ask_to_save(checkup::FILE_NAME, |path| SourceMessage::SaveCheckup(path).into()),
            Command::Open => {
                self.jobs.ask_to_open("Open a trace", |path| SourceMessage::Open(path).into())
            }
            Command::LoadNames => {
                let title = "Load an ELF, RTIC source or an SVD";
                self.jobs.ask_to_open(title, |path| NamesMessage::Add(path).into());
            }
            Command::SaveAs => self.ask_to_save_as(),
            Command::LoadBudgets => self
                .jobs
                .ask_to_open("Load budgets", |path| AnalysisMessage::LoadBudgets(path).into()),
            Command::SaveBudgets => self
                .jobs
                .ask_to_save("budgets.ron", |path| AnalysisMessage::SaveBudgets(path).into()),
            Command::ChooseBaseline => self
                .jobs
                .ask_to_open("Compare with", |path| AnalysisMessage::LoadBaseline(path).into()),
            Command::Export(format) => self
                .ask_to_export(format.extension(), move |path| ExportMessage::Write(format, path)),
            Command::Picture => self.ask_to_export("png", ExportMessage::Picture),
            Command::Palette if self.command_palette.is_some() => self.command_palette = None,
            Command::Palette => self.command_palette = Some(CommandPalette::default()),
            Command::Close => self.close(ctx),
        }
    }

    fn zoom(&mut self, doublings: f64) {
        let position = self.gantt.zoom_anchor();
        self.apply_view(ViewMessage::Zoom { factor: doublings.exp2(), position });
    }

    fn arrange_selected_track(&mut self, message: fn(Track) -> TrackMessage) {
        if let Some((run, _)) = self.shown.as_ref().and_then(|shown| shown.view.selected_run()) {
            self.apply_tracks(message(Track::Task(run.task)));
        }
    }

    fn ask_to_save_as(&mut self) {
        let Some(path) = self.session().and_then(|session| session.path.as_ref()) else { return };
        let name = format!("{}-copy.swo", path.file_stem().unwrap_or_default().display());
        self.jobs.ask_to_save(&name, |path| SourceMessage::SaveAs(path).into());
    }

    fn range(&self) -> Option<Span> {
        self.shown.as_ref()?.view.range
    }

    fn ask_to_save_range(&mut self) {
        let Some(path) = self.session().and_then(|session| session.path.clone()) else { return };
        let Some(range) = self.range() else {
            return self
                .notices
                .inform("Drag across the tracks first, to measure the range to save.".into());
        };
        let name = format!("{}-cut.swo", path.file_stem().unwrap_or_default().display());
        self.jobs.ask_to_save(&name, move |path| SourceMessage::SaveRange(range, path).into());
    }

    fn ask_to_export(
        &mut self,
        extension: &str,
        then: impl FnOnce(PathBuf) -> ExportMessage + 'static,
    ) {
        let Some(session) = self.session() else { return };
        let stem = session.path.as_deref().and_then(Path::file_stem).unwrap_or("trace".as_ref());
        let name = format!("{}.{extension}", stem.display());
        self.jobs.ask_to_save(&name, |path| then(path).into());
    }
}
