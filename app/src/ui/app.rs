//! The window's state, its frame, and where messages go.

use std::path::Path;
use std::time::Duration;

use eframe::egui::{
    CentralPanel, Context, Frame, Margin, Panel, Popup, ThemePreference, Ui, UiBuilder,
};

use super::analysis_files::AnalysisMessage;
use super::banners::{self, Notice};
use super::command_palette::CommandPalette;
use super::commands::{self, Keys};
use super::connect::ConnectForm;
use super::devices::DeviceWatcher;
use super::exports::Picture;
use super::focus::Focus;
use super::gantt::Gantt;
use super::jobs::Jobs;
use super::message::{Message, Outbox, Scene, SettingsMessage, SourceMessage};
use super::names::{Loaded, NameFiles};
use super::open_trace::OpenTrace;
use super::sessions::Channels;
use super::settings::{Settings, ThemeChoice};
use super::tabs::Tabs;
use super::theme::{self, Palette};
use super::toolbar::Toolbar;
use crate::base::jobs::Runner;

use super::{Host, Launch, help, inspector, status, welcome};
use crate::base::text::{escape_controls, sentence};
use crate::base::units::Scale;

/// What the cap on memory leaves for the window itself, and for the detail that is in view.
const RESERVED_BYTES: u64 = 150_000_000;
/// The least that the pages get, however low the cap is.
const MIN_CAP_BYTES: u64 = 50_000_000;
/// After a jump, a frame waits this long for detail before it goes on with the summary.
const PATIENCE: Duration = Duration::from_millis(12);

pub(super) struct App {
    pub(super) host: Host,
    pub(super) settings: Settings,
    pub(super) runner: Runner,
    pub(super) shown: Option<OpenTrace>,
    /// A source that has yet to prove itself. Until it does, the open trace stays.
    pub(super) opening: Option<OpenTrace>,
    pub(super) notices: Vec<Notice>,
    pub(super) devices: DeviceWatcher,
    pub(super) form: ConnectForm,
    pub(super) jobs: Jobs,
    pub(super) names: NameFiles,
    pub(super) tabs: Tabs,
    /// The command line's cap on memory, which counts for more than the setting.
    memory_bytes: Option<u64>,
    pub(super) shows_help: bool,
    pub(super) command_palette: Option<CommandPalette>,
    pub(super) picture: Option<Picture>,
    pub(super) channels: Option<Channels>,
    /// Esc takes the focus away before a frame begins, so this is of the frame before.
    keys: Keys,
    focus: Focus,
    toolbar: Toolbar,
    pub(super) gantt: Gantt,
}

impl App {
    pub(super) fn new(ctx: &Context, host: Host, launch: Launch) -> Self {
        theme::install(ctx);
        let loaded = host.settings.load();
        let waker = ctx.clone();
        let runner = Runner::new(move |delay| waker.request_repaint_after(delay));
        let mut app = Self {
            settings: loaded.clone().unwrap_or_default(),
            shown: None,
            opening: None,
            notices: Vec::new(),
            devices: DeviceWatcher::new(&runner, host.scan),
            form: ConnectForm::default(),
            jobs: Jobs::new(runner.clone()),
            names: NameFiles::default(),
            tabs: Tabs::default(),
            memory_bytes: launch.memory_bytes,
            shows_help: false,
            command_palette: None,
            picture: launch.picture,
            channels: None,
            keys: Keys::Free,
            focus: Focus::default(),
            toolbar: Toolbar::default(),
            gantt: Gantt::new(ctx),
            host,
            runner,
        };
        app.form.address.clone_from(&app.settings.address);
        app.form.device.clone_from(&app.settings.device);
        loaded.err().into_iter().for_each(|problem| app.notify(problem));
        let names = Loaded::from(launch.files).map_err(|error| sentence(&format!("{error:#}")));
        app.use_names(names.clone().unwrap_or_default());
        names.err().into_iter().for_each(|problem| app.notify(problem));
        launch
            .budgets
            .into_iter()
            .for_each(|path| app.apply_analysis(AnalysisMessage::LoadBudgets(path)));
        if let Some(origin) = launch.origin {
            app.open(origin, launch.overrides);
        }
        app
    }

    pub(super) fn cap_bytes(&self) -> usize {
        let cap = self.memory_bytes.unwrap_or(self.settings.memory_bytes);
        // The allocator holds on to about a third more than is in use.
        let usable = cap.saturating_sub(RESERVED_BYTES) / 4 * 3;
        usable.max(MIN_CAP_BYTES).try_into().unwrap_or(usize::MAX)
    }

    pub(super) fn save_settings(&mut self) {
        if let Err(problem) = self.host.settings.save(&self.settings) {
            self.notify(problem);
        }
    }

    pub(super) fn notify(&mut self, text: String) {
        self.notices.retain(|notice| notice.text != text);
        self.notices.push(Notice { text, is_warning: true, is_about_source: false });
    }

    pub(super) fn inform(&mut self, text: String) {
        self.notices.retain(|notice| notice.is_warning);
        self.notices.push(Notice { text, is_warning: false, is_about_source: false });
    }

    pub(super) fn tell_saved(&mut self, path: &Path) {
        self.inform(format!("Saved as {}.", escape_controls(&path.to_string_lossy())));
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
        let (devices, is_capturing) = (self.devices.devices(), self.is_capturing());
        if let Some((mut trace, view)) = self.shown.as_mut().map(OpenTrace::trace_and_view) {
            if view.advance(&trace, ui.input(|input| input.unstable_dt)) {
                ui.ctx().request_repaint();
            }
            let near = self.gantt.near_span(view.viewport, trace.sink());
            trace.sink_mut().serve(near, PATIENCE, &self.runner);
        }
        let trace = self.shown.as_ref().map(OpenTrace::trace);
        let open = self.shown.as_ref().zip(trace.as_deref());
        let runner = &self.runner;
        let violations =
            open.map(|(_, trace)| self.tabs.budgets.violations(runner, trace)).unwrap_or_default();
        let open = open.map(|(OpenTrace { session, view }, trace)| {
            let clock = if self.settings.prefer_cycles { None } else { trace.setup.clock };
            let scale = Scale::new(trace.timeline().is_timed, clock);
            (session, Scene { trace, view, scale, palette, violations: &violations, runner })
        });

        Panel::top("toolbar").frame(bar(12, 0)).exact_size(42.0).show(ui, |ui| {
            self.toolbar.show(ui, open, is_capturing, &self.settings, &self.names.loaded, out);
        });
        banners::notices(ui, &self.notices, out);
        self.channels.iter().for_each(|channels| banners::channels(ui, &channels.names, out));
        open.iter().for_each(|&(_, scene)| banners::link(ui, scene, out));
        open.iter().for_each(|&(_, scene)| banners::unflagged(ui, scene));
        banners::firmware(ui, open.map(|(_, scene)| scene), &self.names.loaded, out);
        // With IDs of its own, a banner that comes or goes costs no click and no focus below it.
        let body = UiBuilder::new().scope_id(ui.scope_id().with("body"));
        let ui = &mut ui.new_child(body.max_rect(ui.available_rect_before_wrap()));
        Panel::bottom("status").frame(bar(12, 0)).exact_size(26.0).show(ui, |ui| {
            status::show(ui, open, self.opening.as_ref().map(|opening| &opening.session), out);
        });
        match open {
            // There is nothing to put on a timeline, or to inspect.
            Some((session, scene)) if scene.has_only_instructions() => {
                canvas.frame(bar(10, 6)).show(ui, |ui| {
                    self.tabs.show(ui, scene, &session.title(), &self.names.loaded, out)
                });
            }
            Some((session, scene)) => {
                let panel = Panel::right("inspector").frame(bar(0, 0)).default_size(310.0);
                panel.size_range(240.0..=520.0).show(ui, |ui| inspector::show(ui, scene, out));
                let height = ui.available_height();
                let panel = Panel::bottom("tabs")
                    .frame(bar(10, 6))
                    .resizable(true)
                    .default_size(height * 0.38);
                panel.size_range(36.0..=(height - 140.0).max(36.0)).show(ui, |ui| {
                    self.tabs.show(ui, scene, &session.title(), &self.names.loaded, out)
                });
                canvas.show(ui, |ui| self.gantt.show(ui, scene, out));
            }
            None => drop(canvas.show(ui, |ui| welcome::show(ui, &self.settings, &devices, out))),
        }
        if trace.as_ref().is_some_and(|trace| trace.sink().has_requests()) {
            ui.ctx().request_repaint();
        }
        welcome::drop_hint(ui);
        if self.form.is_open {
            self.form.show(ui.ctx(), &devices, out);
        }
        self.command_palette.take_if(|palette| {
            !palette.show(ui.ctx(), open.map(|(_, scene)| scene), &self.settings, &devices, out)
        });
        if self.shows_help {
            help::show(ui.ctx(), out);
        }
    }

    pub(super) fn apply(&mut self, ctx: &Context, message: Message) {
        match message {
            Message::Command(command) => self.run(ctx, command, 0.2),
            Message::Source(message) => self.apply_source(ctx, message),
            Message::Analysis(message) => self.apply_analysis(message),
            Message::Names(message) => self.apply_names(message),
            Message::Settings(message) => self.apply_settings(message),
            Message::Export(message) => self.apply_export(message),
            Message::ShowTab(tab) => self.tabs.current = tab,
            Message::Notify(notice) => self.notify(notice),
            Message::DismissNotice(index) => drop(self.notices.remove(index)),
            Message::View(message) => {
                if let Some((mut trace, view)) = self.shown.as_mut().map(OpenTrace::trace_and_view)
                {
                    view.apply(message, &mut trace);
                }
            }
            Message::Tracks(message) => {
                if let Some((trace, view)) = self.shown.as_mut().map(OpenTrace::trace_and_view) {
                    view.tracks.apply(message, trace.tasks());
                }
            }
        }
    }

    fn apply_settings(&mut self, message: SettingsMessage) {
        match message {
            SettingsMessage::Theme(theme) => self.settings.theme = theme,
            SettingsMessage::PreferCycles(prefer) => self.settings.prefer_cycles = prefer,
            SettingsMessage::Memory(bytes) => {
                (self.settings.memory_bytes, self.memory_bytes) = (bytes, None);
                let sessions = [&self.shown, &self.opening].into_iter().flatten();
                sessions.for_each(|session| session.trace().sink_mut().set_cap(self.cap_bytes()));
            }
            SettingsMessage::ForgetRecent => self.settings.recent.clear(),
        }
        self.save_settings();
    }
}

impl eframe::App for App {
    /// A picture shows nothing of where the pointer happens to be.
    fn raw_input_hook(&mut self, _: &Context, input: &mut eframe::egui::RawInput) {
        if self.picture.is_some() {
            input.events.push(eframe::egui::Event::PointerGone);
        }
    }

    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.frame(ui);
    }
}

impl App {
    pub(super) fn frame(&mut self, ui: &mut Ui) {
        let ctx = ui.ctx().clone();
        self.apply_theme(&ctx);
        self.poll_sessions(&ctx);
        self.take_picture(&ctx);
        let is_covered = self.shows_help
            || self.command_palette.is_some()
            || self.form.is_open
            || Popup::is_any_open(&ctx);
        let commands =
            commands::from_keyboard(&ctx, if is_covered { Keys::Taken } else { self.keys });
        self.focus
            .begin_frame(&ctx, self.tabs.title.filter(|_| self.shown.is_some() && !is_covered));
        let mut out = Outbox::default();
        self.draw(ui, &mut out);
        self.focus.end_frame(ui);
        self.keys = Keys::of(&ctx);
        out.0.extend(self.jobs.take_messages());
        self.names.notice_rebuild(&ctx);
        let dropped = ctx.input(|input| input.raw.dropped_files.clone());
        dropped.iter().for_each(|file| out.send(SourceMessage::Open(Path::to_owned(file.path()))));

        if !(out.0.is_empty() && commands.is_empty()) {
            ctx.request_repaint();
        }
        out.0.into_iter().for_each(|message| self.apply(&ctx, message));
        commands.into_iter().for_each(|(command, seconds)| self.run(&ctx, command, seconds));
    }
}
