//! Opening, connecting, saving and closing.

use std::path::PathBuf;

use eframe::egui::{Context, ViewportCommand};
use swoscope_capture::{Error, Input, Overrides, ProbeOptions, Source};

use super::analysis_files::AnalysisMessage;
use super::app::App;
use super::connect::Choice;
use super::message::{Message, SourceMessage};
use super::names::{NameFiles, NamesMessage};
use super::open_trace::OpenTrace;
use crate::base::text::sentence;
use crate::session::FileKind;
use crate::session::{Applied, BackgroundSession, ReadError, Storage, TraceOrigin, budget_files};
use swoscope_decoder::Protocol;

/// A logic analyser's file that waits for the user to say which channel has SWO.
pub(super) struct Channels {
    pub(super) names: Vec<String>,
    origin: TraceOrigin,
    overrides: Overrides,
}

impl App {
    pub(super) fn open(&mut self, mut origin: TraceOrigin, mut overrides: Overrides) {
        self.channels = None;
        if let TraceOrigin::Saved(Input::File(path)) = &mut origin {
            *path = path.canonicalize().unwrap_or(path.clone());
            overrides.clock = overrides.clock.or(self.settings.clock_for(path));
        }
        if self.names.are_in_use && self.shows_another(&origin) {
            self.names = NameFiles::default();
        }
        overrides.firmware.clone_from(&self.names.loaded.firmware);
        let storage = Storage {
            recordings: &self.host.recordings,
            page_bytes: self.host.page_bytes,
            cap_bytes: self.cap_bytes(),
        };
        let session = BackgroundSession::open(origin, overrides, storage, &self.runner);
        self.opening = Some(OpenTrace::new(session));
    }

    /// That of the trace that is shown.
    pub(super) fn session(&self) -> Option<&BackgroundSession> {
        self.shown.as_ref().map(|shown| &shown.session)
    }

    /// Reads the trace's file again, and keeps the view. Standard input has none.
    pub(super) fn read_again(&mut self, overrides: Overrides) {
        let Some(open) = self.opening.as_ref().or(self.shown.as_ref()) else { return };
        let Some(path) = open.session.path.clone() else { return };
        let view = open.view.for_same_trace();
        self.open(TraceOrigin::Saved(Input::File(path)), overrides);
        if let Some(opening) = &mut self.opening {
            opening.view = view;
        }
    }

    /// Tells the session that is shown something new, and reads its file again if that takes it.
    fn tell_session(&mut self, tell: impl FnOnce(&mut BackgroundSession) -> Applied) {
        let Some(OpenTrace { session, .. }) = &mut self.shown else { return };
        let applied = tell(session);
        let overrides = session.overrides();
        // The clock is remembered first, since opening the file looks it up.
        self.remember_session();
        if applied == Applied::NeedsReadingAgain {
            self.read_again(overrides);
        }
    }

    /// Whether `origin` is a file other than the open one, and so may be of other firmware.
    fn shows_another(&self, origin: &TraceOrigin) -> bool {
        let open = self.session().and_then(|session| session.path.as_ref()?.canonicalize().ok());
        matches!(origin, TraceOrigin::Saved(Input::File(path)) if Some(path) != open.as_ref())
    }

    pub(super) fn close(&mut self, ctx: &Context) {
        (self.shown, self.opening) = (None, None);
        ctx.send_viewport_cmd(ViewportCommand::Title("Swoscope".into()));
    }

    /// Collects errors, and swaps in the source being opened once it has something to show.
    pub(super) fn poll_sessions(&mut self, ctx: &Context) {
        if let Some(mut opening) = self.opening.take() {
            // An error is posted under the same lock as the end of the trace.
            let trace = opening.trace();
            let has_begun = trace.timeline().events > 0
                || (opening.session.is_live() && trace.setup.source.is_some());
            let is_finished = trace.is_finished();
            drop(trace);
            let error = opening.session.take_error();
            if let Some(ReadError::Capture(Error::WhichChannel { channels, .. })) = &error
                && opening.session.path.is_some()
                && self.picture.is_none()
            {
                let (origin, overrides) =
                    (opening.session.origin.clone(), opening.session.overrides());
                return self.channels =
                    Some(Channels { names: channels.clone(), origin, overrides });
            }
            if has_begun || (is_finished && error.is_none()) {
                ctx.send_viewport_cmd(ViewportCommand::Title(format!(
                    "{} – Swoscope",
                    opening.session.title()
                )));
                // What went wrong at start-up, or with the names, has not been put right by this.
                self.notices.retain(|notice| {
                    notice.is_warning && self.shown.is_none() && !notice.is_about_source
                });
                self.names.are_in_use = true;
                self.tabs.begin(&opening.trace());
                self.gantt.forget_trace();
                self.shown = Some(opening);
                self.remember_session();
            } else if error.is_none() {
                self.opening = Some(opening);
            }
            if let Some(error) = error {
                self.notify(sentence(&error.to_string()));
                self.notices
                    .last_mut()
                    .into_iter()
                    .for_each(|notice| notice.is_about_source = true);
            }
        }
        if let Some(error) = self.shown.as_mut().and_then(|shown| shown.session.take_error()) {
            self.notify(sentence(&error.to_string()));
        }
        self.devices.pause(self.is_capturing());
    }

    pub(super) fn is_capturing(&self) -> bool {
        [&self.shown, &self.opening].into_iter().flatten().any(|open| open.session.is_capturing())
    }

    pub(super) fn remember_session(&mut self) {
        if let Some(OpenTrace { session, .. }) = &self.shown
            && let Some(path) = &session.path
        {
            self.settings.remember(path, session.given_clock());
            self.save_settings();
        }
    }

    pub(super) fn apply_source(&mut self, ctx: &Context, message: SourceMessage) {
        match message {
            SourceMessage::Open(path) if FileKind::of(&path).is_some() => {
                self.apply_names(NamesMessage::Add(path))
            }
            SourceMessage::Open(path) if budget_files::is_meant_as_budgets(&path) => {
                self.apply_analysis(AnalysisMessage::LoadBudgets(path))
            }
            SourceMessage::Open(path) => {
                self.open(TraceOrigin::Saved(Input::File(path)), Overrides::default())
            }
            SourceMessage::Connect(choice) => self.connect(ctx, choice),
            SourceMessage::Reconnect => {
                if let Some(session) = self.session() {
                    session.control.reconnect();
                }
            }
            SourceMessage::SetInstruments(instruments) => {
                if let Some(session) = self.session() {
                    session.control.set_instruments(instruments);
                }
            }
            SourceMessage::SetTriggers(triggers, policy) => {
                self.tell_session(|session| session.set_triggers(triggers, policy))
            }
            SourceMessage::SetClock(clock) => self.tell_session(|session| session.set_clock(clock)),
            SourceMessage::ChooseStream(stream) => {
                let Some(session) = self.session() else { return };
                let mut overrides = session.overrides();
                overrides.stream = Some(stream);
                self.open(session.origin.clone(), overrides);
            }
            SourceMessage::SetSyncPeriod(period) => {
                let Some(mut overrides) = self.session().map(BackgroundSession::overrides) else {
                    return;
                };
                overrides.sync_period = Some(period);
                self.read_again(overrides);
            }
            SourceMessage::UseProtocol(protocol) => self.connect_anew(|options| {
                options.rtt = protocol == Protocol::Rtt;
                options.function = None;
            }),
            SourceMessage::TraceFunction(function) => {
                self.connect_anew(|options| options.function = function)
            }
            SourceMessage::ChooseChannel(name) => {
                if let Some((Channels { origin, mut overrides, .. }, name)) =
                    self.channels.take().zip(name)
                {
                    overrides.channel = Some(name);
                    self.open(origin, overrides);
                }
            }
            SourceMessage::SaveAs(path) => self.save_as(path),
            SourceMessage::Saved(path) => {
                self.settings.remember(&path, None);
                self.save_settings();
                self.tell_saved(&path);
            }
            SourceMessage::Stop => {
                if self.opening.take().is_none()
                    && let Some(session) = self.session()
                {
                    session.control.stop();
                }
            }
        }
    }

    fn connect(&mut self, ctx: &Context, choice: Choice) {
        match self.form.plan(choice, &self.host.board) {
            Ok((source, overrides)) => {
                // A probe serves one capture at a time.
                if self.is_capturing() {
                    self.close(ctx);
                }
                self.settings.address.clone_from(&self.form.address);
                self.settings.device.clone_from(&self.form.device);
                self.open(TraceOrigin::Live(source), overrides);
                if self.names.loaded.is_stale {
                    self.apply_names(NamesMessage::Reload);
                }
            }
            Err(_) => self.form.is_open = true,
        }
    }

    fn connect_anew(&mut self, change: impl FnOnce(&mut ProbeOptions)) {
        let Some(session) = self.session() else { return };
        let TraceOrigin::Live(Source::Probe(mut options)) = session.origin.clone() else { return };
        let overrides = session.overrides();
        options.reset = false;
        options.instruments = session.trace().setup.instruments.clone();
        change(&mut options);
        if options.rtt {
            options.instruments = Default::default();
        }
        // The capture so far stays on screen if the new one is refused.
        if let Some(shown) = &mut self.shown {
            shown.session.finish();
        }
        self.open(TraceOrigin::Live(Source::Probe(options)), overrides);
    }

    fn save_as(&mut self, path: PathBuf) {
        let Some(session) = self.session() else { return };
        let Some(original) = &session.path else { return };
        if session.is_live() && crate::base::files::is_same_file(&path, original) {
            return self.inform("The capture is already saved there.".into());
        }
        let input = Input::File(original.clone());
        let overrides = session.overrides();
        self.jobs.start("saving", move || {
            match swoscope_capture::save_as(&input, &overrides, &path) {
                Ok(()) => SourceMessage::Saved(path).into(),
                Err(error) => Message::Notify(sentence(&error.to_string())),
            }
        });
    }
}
