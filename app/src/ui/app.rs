//! The window's state, its frame, and where messages go.

use std::path::Path;

use eframe::egui::{
    CentralPanel, Context, Frame, Margin, Panel, Popup, ThemePreference, Ui, ViewportCommand,
};
use swoscope_capture::{Input, Overrides};

use super::commands::{self, Command};
use super::dialogs::Dialogs;
use super::gantt::Gantt;
use super::message::{Message, Outbox, Scene, SettingsMessage, SourceMessage};
use super::session::Session;
use super::settings::{Settings, SettingsFile, ThemeChoice};
use super::theme::{self, Palette};
use super::toolbar::Toolbar;
use super::view::{Direction, ViewMessage};
use super::{Launch, help, inspector, status, welcome};
use crate::text::sentence;
use crate::units::Scale;

/// How fast a held key moves the view.
const ZOOM_DOUBLINGS_PER_SECOND: f64 = 4.5;
const PAN_WIDTHS_PER_SECOND: f64 = 1.1;

pub(super) struct App {
    settings_file: SettingsFile,
    pub(super) settings: Settings,
    pub(super) session: Option<Session>,
    /// A source that has yet to prove itself. Until it does, the open trace stays.
    pub(super) opening: Option<Session>,
    notices: Vec<String>,
    shows_help: bool,
    /// Whether a text field had the keys last frame: Esc takes its focus before a frame begins.
    was_typing: bool,
    dialogs: Dialogs,
    toolbar: Toolbar,
    gantt: Gantt,
}

impl App {
    pub(super) fn new(ctx: &Context, settings_file: SettingsFile, launch: Launch) -> Self {
        theme::install(ctx);
        let loaded = settings_file.load();
        let mut app = Self {
            settings_file,
            notices: loaded.clone().err().into_iter().collect(),
            settings: loaded.unwrap_or_default(),
            session: None,
            opening: None,
            shows_help: false,
            was_typing: false,
            dialogs: Dialogs::default(),
            toolbar: Toolbar::default(),
            gantt: Gantt::new(ctx),
        };
        if let Some(input) = launch.input {
            app.open(ctx, input, launch.overrides);
        }
        app
    }

    fn open(&mut self, ctx: &Context, mut input: Input, mut overrides: Overrides) {
        if let Input::File(path) = &mut input {
            *path = std::path::absolute(&path).unwrap_or(path.clone());
            overrides.clock = overrides.clock.or(self.settings.clock_for(path));
        }
        self.opening = Some(Session::open(ctx, input, overrides));
    }

    /// Collects errors, and swaps in the source being opened once it has something to show.
    fn poll_sessions(&mut self, ctx: &Context) {
        if let Some(opening) = self.opening.take() {
            // An error is posted under the same lock as the end of the trace.
            let trace = opening.trace();
            let (has_events, is_finished) = (trace.nesting.events > 0, trace.is_finished);
            drop(trace);
            let error = opening.take_error();
            if has_events || (is_finished && error.is_none()) {
                ctx.send_viewport_cmd(ViewportCommand::Title(format!(
                    "{} – Swoscope",
                    opening.title()
                )));
                self.notices.clear();
                self.session = Some(opening);
                self.remember_session();
            } else if error.is_none() {
                self.opening = Some(opening);
            }
            self.notices.extend(error.map(|error| sentence(&error.to_string())));
        }
        let error = self.session.as_ref().and_then(Session::take_error);
        self.notices.extend(error.map(|error| sentence(&error.to_string())));
    }

    fn remember_session(&mut self) {
        if let Some(Session { input: Input::File(path), view, .. }) = &self.session {
            self.settings.remember(path, view.clock);
            self.save_settings();
        }
    }

    fn save_settings(&mut self) {
        if let Err(notice) = self.settings_file.save(&self.settings) {
            self.notify(notice);
        }
    }

    fn notify(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    fn apply_theme(&self, ctx: &Context) {
        ctx.set_theme(match self.settings.theme {
            ThemeChoice::Dark => ThemePreference::Dark,
            ThemeChoice::Light => ThemePreference::Light,
            ThemeChoice::System => ThemePreference::System,
        });
    }

    fn draw(&mut self, ui: &mut Ui, out: &mut Outbox) {
        let palette = Palette::of(ui);
        let bar = |x, y| Frame::new().fill(palette.panel).inner_margin(Margin::symmetric(x, y));
        let canvas = CentralPanel::default().frame(Frame::new().fill(palette.canvas));
        if let Some(session) = &mut self.session {
            let (trace, view) = session.trace_and_view();
            if view.advance(&trace, ui.input(|input| input.stable_dt.min(0.1))) {
                ui.ctx().request_repaint();
            }
        }
        let trace = self.session.as_ref().map(Session::trace);
        let open = self.session.as_ref().zip(trace.as_deref()).map(|(session, trace)| {
            let clock =
                session.view.clock.or(trace.setup.clock).filter(|_| !self.settings.prefer_cycles);
            let scale = Scale::new(trace.nesting.is_timed(), clock);
            (session, Scene { trace, view: &session.view, scale, palette })
        });

        Panel::top("toolbar").frame(bar(12, 0)).exact_size(42.0).show(ui, |ui| {
            self.toolbar.show(ui, open, &self.settings, out);
        });
        status::notices(ui, &self.notices, out);
        Panel::bottom("status").frame(bar(12, 0)).exact_size(26.0).show(ui, |ui| {
            status::show(ui, open, self.opening.as_ref(), out);
        });
        match open {
            Some((_, scene)) => {
                let panel = Panel::right("inspector").frame(bar(0, 0)).default_size(300.0);
                panel.size_range(240.0..=520.0).show(ui, |ui| inspector::show(ui, scene, out));
                canvas.show(ui, |ui| self.gantt.show(ui, scene, out));
            }
            None => drop(canvas.show(ui, |ui| welcome::show(ui, &self.settings, out))),
        }
        welcome::drop_hint(ui);
        if self.shows_help {
            help::show(ui.ctx(), out);
        }
    }

    fn apply(&mut self, ctx: &Context, message: Message) {
        match message {
            Message::Command(command) => self.run(ctx, command, 0.2),
            Message::Source(message) => self.apply_source(ctx, message),
            Message::Settings(message) => self.apply_settings(message),
            Message::Notify(notice) => self.notify(notice),
            Message::DismissNotice(index) => drop(self.notices.remove(index)),
            Message::View(message) => {
                let sets_clock = matches!(message, ViewMessage::SetClock(_));
                if let Some((trace, view)) = self.session.as_mut().map(Session::trace_and_view) {
                    view.apply(message, &trace);
                }
                if sets_clock {
                    self.remember_session();
                }
            }
            Message::Tracks(message) => {
                if let Some((trace, view)) = self.session.as_mut().map(Session::trace_and_view) {
                    view.tracks.apply(message, trace.tasks());
                }
            }
        }
    }

    fn apply_source(&mut self, ctx: &Context, message: SourceMessage) {
        match message {
            SourceMessage::Open(path) => self.open(ctx, Input::File(path), Overrides::default()),
            SourceMessage::ChooseStream(stream) => {
                let Some(session) = &self.session else { return };
                let mut overrides = session.overrides.clone();
                (overrides.stream, overrides.clock) = (Some(stream), session.view.clock);
                self.open(ctx, session.input.clone(), overrides);
            }
            SourceMessage::Stop => {
                if self.opening.take().is_none() {
                    self.session.iter().for_each(Session::stop);
                }
            }
        }
    }

    fn apply_settings(&mut self, message: SettingsMessage) {
        match message {
            SettingsMessage::Theme(theme) => self.settings.theme = theme,
            SettingsMessage::PreferCycles(prefer) => self.settings.prefer_cycles = prefer,
            SettingsMessage::ForgetRecent => self.settings.recent.clear(),
        }
        self.save_settings();
    }

    /// Carries out a command. One that moves the view does so for `seconds`.
    fn run(&mut self, ctx: &Context, command: Command, seconds: f32) {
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
            Command::PreviousGap => ViewMessage::StepGap(Direction::Back),
            Command::NextGap => ViewMessage::StepGap(Direction::Forward),
            Command::Mark => ViewMessage::ToggleMarker(self.gantt.pointer_time()),
            Command::Clear => ViewMessage::Clear,
            Command::Search => return self.gantt.focus_filter(ctx),
            Command::Help => return self.shows_help = !self.shows_help,
            Command::Open => {
                return self
                    .dialogs
                    .open_file(ctx, "Open a trace", |path| SourceMessage::Open(path).into());
            }
            Command::Close => {
                (self.session, self.opening) = (None, None);
                return ctx.send_viewport_cmd(ViewportCommand::Title("Swoscope".into()));
            }
        };
        self.apply(ctx, message.into());
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let ctx = ui.ctx().clone();
        self.apply_theme(&ctx);
        self.poll_sessions(&ctx);
        let keys_are_free = !(self.was_typing || self.shows_help || Popup::is_any_open(&ctx));
        let commands = commands::from_keyboard(&ctx, keys_are_free);

        let mut out = Outbox::default();
        self.draw(ui, &mut out);
        self.was_typing = ctx.text_edit_focused();
        out.0.extend(self.dialogs.take_answer());
        let dropped = ctx.input(|input| input.raw.dropped_files.clone());
        dropped.iter().for_each(|file| out.send(SourceMessage::Open(Path::to_owned(file.path()))));

        if !(out.0.is_empty() && commands.is_empty()) {
            ctx.request_repaint();
        }
        out.0.into_iter().for_each(|message| self.apply(&ctx, message));
        commands.into_iter().for_each(|(command, seconds)| self.run(&ctx, command, seconds));
    }
}
