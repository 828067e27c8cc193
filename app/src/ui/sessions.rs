//! Opening, connecting, saving and closing.

use std::path::PathBuf;

use eframe::egui::{Context, ViewportCommand};
use swoscope_capture::{Error, Input, Overrides, ProbeOptions, Source};

use super::analysis_files::{AnalysisMessage, is_budget_file};
use super::app::App;
use super::connect::Choice;
use super::message::{Message, SourceMessage};
use super::names::{NameFiles, NamesMessage};
use super::session::{Origin, Session};
use crate::firmware::FileKind;
use crate::text::sentence;

/// A logic analyser's file that waits for the user to say which channel has SWO.
pub(super) struct Channels {
    pub(super) names: Vec<String>,
    origin: Origin,
    overrides: Overrides,
}

impl App {
    pub(super) fn open(&mut self, ctx: &Context, mut origin: Origin, mut overrides: Overrides) {
        self.channels = None;
        if let Origin::Saved(Input::File(path)) = &mut origin {
            *path = path.canonicalize().unwrap_or(path.clone());
            overrides.clock = overrides.clock.or(self.settings.clock_for(path));
        }
        if self.names.are_in_use && self.shows_another(&origin) {
            self.names = NameFiles::default();
        }
        overrides.firmware.clone_from(&self.names.loaded.firmware);
        self.opening = Some(Session::open(ctx, origin, overrides, &self.host, self.cap_bytes()));
    }

    /// Reads the trace's file again, and keeps the view. Standard input has none.
    pub(super) fn read_again(&mut self, ctx: &Context, overrides: Overrides) {
        let session = self.opening.as_ref().or(self.session.as_ref());
        let Some((session, path)) =
            session.and_then(|session| Some((session, session.path.clone()?)))
        else {
            return;
        };
        let view = self.opening.is_none().then(|| session.view.for_same_trace());
        self.open(ctx, Origin::Saved(Input::File(path)), overrides);
        self.opening.iter_mut().zip(view).for_each(|(opening, view)| opening.view = view);
    }

    /// Whether `origin` is a file other than the open one, and so may be of other firmware.
    fn shows_another(&self, origin: &Origin) -> bool {
        let open =
            self.session.as_ref().and_then(|session| session.path.as_ref()?.canonicalize().ok());
        matches!(origin, Origin::Saved(Input::File(path)) if Some(path) != open.as_ref())
    }

    pub(super) fn close(&mut self, ctx: &Context) {
        (self.session, self.opening) = (None, None);
        ctx.send_viewport_cmd(ViewportCommand::Title("Swoscope".into()));
    }

    /// Collects errors, and swaps in the source being opened once it has something to show.
    pub(super) fn poll_sessions(&mut self, ctx: &Context) {
        if let Some(opening) = self.opening.take() {
            // An error is posted under the same lock as the end of the trace.
            let trace = opening.trace();
            let has_begun =
                trace.nesting.events > 0 || (opening.is_live() && trace.setup.source.is_some());
            let is_finished = trace.is_finished;
            drop(trace);
            let error = opening.take_error();
            if let Some(Error::WhichChannel { channels, .. }) = &error
                && opening.path.is_some()
                && self.picture.is_none()
            {
                let (origin, overrides) = (opening.origin.clone(), opening.overrides());
                return self.channels =
                    Some(Channels { names: channels.clone(), origin, overrides });
            }
            if has_begun || (is_finished && error.is_none()) {
                ctx.send_viewport_cmd(ViewportCommand::Title(format!(
                    "{} – Swoscope",
                    opening.title()
                )));
                // What went wrong at start-up, or with the names, has not been put right by this.
                self.notices.retain(|notice| {
                    notice.is_warning && self.session.is_none() && !notice.is_about_source
                });
                self.names.are_in_use = true;
                self.tabs.begin(&opening.trace());
                self.gantt.forget_trace();
                self.session = Some(opening);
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
        if let Some(error) = self.session.as_ref().and_then(Session::take_error) {
            self.notify(sentence(&error.to_string()));
        }
        self.devices.pause(self.is_capturing());
    }

    pub(super) fn is_capturing(&self) -> bool {
        [&self.session, &self.opening]
            .into_iter()
            .flatten()
            .any(|session| session.is_live() && !session.trace().is_finished)
    }

    pub(super) fn remember_session(&mut self) {
        if let Some(Session { path: Some(path), view, .. }) = &self.session {
            self.settings.remember(path, view.clock);
            self.save_settings();
        }
    }

    pub(super) fn apply_source(&mut self, ctx: &Context, message: SourceMessage) {
        match message {
            SourceMessage::Open(path) if FileKind::of(&path).is_some() => {
                self.apply_names(ctx, NamesMessage::Add(path))
            }
            SourceMessage::Open(path) if is_budget_file(&path) => {
                self.apply_analysis(ctx, AnalysisMessage::LoadBudgets(path))
            }
            SourceMessage::Open(path) => {
                self.open(ctx, Origin::Saved(Input::File(path)), Overrides::default())
            }
            SourceMessage::Connect(choice) => self.connect(ctx, choice),
            SourceMessage::Reconnect => {
                self.session.iter().for_each(|session| session.control.reconnect())
            }
            SourceMessage::SetInstruments(instruments) => self
                .session
                .iter()
                .for_each(|session| session.control.set_instruments(instruments.clone())),
            SourceMessage::SetTriggers(triggers, keeping) => {
                let is_capturing = self.is_capturing();
                let Some(session) = &mut self.session else { return };
                if is_capturing {
                    return session.arm(triggers, keeping);
                }
                let mut overrides = session.overrides();
                overrides.triggers = Some(triggers);
                self.read_again(ctx, overrides);
            }
            SourceMessage::ChooseStream(stream) => {
                let Some(session) = &self.session else { return };
                let mut overrides = session.overrides();
                overrides.stream = Some(stream);
                self.open(ctx, session.origin.clone(), overrides);
            }
            SourceMessage::SetSyncPeriod(period) => {
                let Some(mut overrides) = self.session.as_ref().map(Session::overrides) else {
                    return;
                };
                overrides.sync_period = Some(period);
                self.read_again(ctx, overrides);
            }
            SourceMessage::UseRtt(rtt) => {
                self.connect_anew(ctx, |options| (options.rtt, options.function) = (rtt, None))
            }
            SourceMessage::TraceFunction(function) => {
                self.connect_anew(ctx, |options| options.function = function)
            }
            SourceMessage::ChooseChannel(name) => {
                if let Some((Channels { origin, mut overrides, .. }, name)) =
                    self.channels.take().zip(name)
                {
                    overrides.channel = Some(name);
                    self.open(ctx, origin, overrides);
                }
            }
            SourceMessage::SaveAs(path) => self.save_as(ctx, path),
            SourceMessage::Saved(path) => {
                self.settings.remember(&path, None);
                self.save_settings();
                self.tell_saved(&path);
            }
            SourceMessage::Stop => {
                if self.opening.take().is_none() {
                    self.session.iter().for_each(|session| session.control.stop());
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
                self.open(ctx, Origin::Live(source), overrides);
                if self.names.loaded.is_stale {
                    self.apply_names(ctx, NamesMessage::Reload);
                }
            }
            Err(_) => self.form.is_open = true,
        }
    }

    fn connect_anew(&mut self, ctx: &Context, change: impl FnOnce(&mut ProbeOptions)) {
        let Some(session) = &self.session else { return };
        let Origin::Live(Source::Probe(mut options)) = session.origin.clone() else { return };
        let overrides = session.overrides();
        options.reset = false;
        options.instruments = session.trace().setup.instruments.clone();
        change(&mut options);
        if options.rtt {
            options.instruments = Default::default();
        }
        // The capture so far stays on screen if the new one is refused.
        self.session.iter_mut().for_each(Session::finish);
        self.open(ctx, Origin::Live(Source::Probe(options)), overrides);
    }

    fn save_as(&mut self, ctx: &Context, path: PathBuf) {
        let Some(session @ Session { path: Some(original), .. }) = &self.session else { return };
        if session.is_live() && crate::files::is_same_file(&path, original) {
            return self.inform("The capture is already saved there.".into());
        }
        let (input, mut overrides) = (Input::File(original.clone()), session.overrides());
        overrides.firmware.clone_from(&self.names.loaded.firmware);
        self.jobs.spawn(ctx, move || {
            Some(match swoscope_capture::save_as(&input, &overrides, &path) {
                Ok(()) => SourceMessage::Saved(path).into(),
                Err(error) => Message::Notify(sentence(&error.to_string())),
            })
        });
    }
}
