//! What drawing can ask for, and what it gets to see.

use std::path::PathBuf;

use eframe::egui::{Color32, Ui};
use swoscope_decoder::firmware::ValueKind;
use swoscope_decoder::{Hz, Protocol, StreamId};

use super::analysis_files::AnalysisMessage;
use super::commands::Command;
use super::connect::Choice;
use super::exports::ExportMessage;
use super::names::NamesMessage;
use super::settings::ThemeChoice;
use super::tabs::Tab;
use super::theme::Palette;
use super::track_layout::TrackMessage;
use super::view::{View, ViewMessage};
use crate::analysis::budgets::FoundViolations;
use crate::base::jobs::Runner;
use crate::base::units::Scale;
use crate::model::{SignalId, SignalOrigin, Task, TaskId};
use crate::session::KeepPolicy;
use crate::session::{QueryStatus, Trace};
use crate::storage::Pages;

#[derive(Clone, Debug)]
pub(super) enum Message {
    Analysis(AnalysisMessage),
    Command(Command),
    Export(ExportMessage),
    ShowTab(Tab),
    Source(SourceMessage),
    Names(NamesMessage),
    View(ViewMessage),
    Tracks(TrackMessage),
    Settings(SettingsMessage),
    Notify(String),
    DismissNotice(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum SourceMessage {
    Open(PathBuf),
    Connect(Choice),
    Reconnect,
    SetInstruments(swoscope_capture::Instruments),
    SetTriggers(Vec<String>, KeepPolicy),
    /// `None` brings the trace's own back.
    SetClock(Option<Hz>),
    ChooseStream(StreamId),
    SetSyncPeriod(swoscope_decoder::Cycles),
    /// Starts a new capture from the same probe, of this protocol.
    UseProtocol(Protocol),
    /// Starts a new capture from the same probe, with the ETM set to this.
    TraceFunction(Option<swoscope_capture::TracedFunction>),
    /// Opens the file that could not be opened for want of it. `None` gives that file up.
    ChooseChannel(Option<String>),
    SaveAs(PathBuf),
    Saved(PathBuf),
    /// Stops reading, and keeps what has been read.
    Stop,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum SettingsMessage {
    Theme(ThemeChoice),
    PreferCycles(bool),
    Memory(u64),
    ForgetRecent,
}

macro_rules! into_message {
    ($($variant:ident($type:ty)),*) => {$(
        impl From<$type> for Message {
            fn from(message: $type) -> Self {
                Self::$variant(message)
            }
        }
    )*};
}

into_message! {
    Export(ExportMessage),
    Analysis(AnalysisMessage),
    Command(Command),
    Source(SourceMessage),
    Names(NamesMessage),
    View(ViewMessage),
    Tracks(TrackMessage),
    Settings(SettingsMessage)
}

#[derive(Debug, Default)]
pub(super) struct Outbox(pub(super) Vec<Message>);

impl Outbox {
    pub(super) fn send(&mut self, message: impl Into<Message>) {
        self.0.push(message.into());
    }
}

/// An open trace as one frame sees it.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub(super) trace: &'a Trace<Pages>,
    pub(super) view: &'a View,
    pub(super) scale: Scale,
    pub(super) palette: &'static Palette,
    pub(super) violations: &'a FoundViolations,
    pub(super) runner: &'a Runner,
}

impl<'a> Scene<'a> {
    pub(super) fn pages(&self) -> &'a Pages {
        self.trace.sink()
    }

    /// The core clock, whether or not times are shown in seconds.
    pub(super) fn clock(&self) -> Option<Hz> {
        self.trace.setup.clock
    }

    pub(super) fn is_capturing(&self) -> bool {
        self.trace.link.is_some() && !self.trace.is_finished()
    }

    /// Whether a probe is capturing from a source that sees values, so that
    /// watches and sampling can be changed.
    pub(super) fn has_probe(&self) -> bool {
        self.is_capturing()
            && self.trace.setup.chip.is_some()
            && self.trace.timeline().source.sees.values
    }

    pub(super) fn has_only_instructions(&self) -> bool {
        self.trace.is_finished()
            && self.trace.timeline().events == 0
            && self.trace.windows.count() > 0
    }

    /// The signals that get a track.
    pub(super) fn plotted(&self) -> impl Iterator<Item = SignalId> {
        let signals =
            self.trace.timeline().signals.iter().filter(|(_, signal)| match signal.origin {
                SignalOrigin::Port(port) => self.view.plotted_ports.contains_key(&port),
                origin => origin != SignalOrigin::Pc,
            });
        signals.map(|(id, _)| id)
    }

    pub(super) fn value_kind(&self, id: SignalId) -> ValueKind {
        let signal = &self.trace.timeline().signals[id];
        if let SignalOrigin::Port(port) = signal.origin {
            self.view.plotted_ports.get(&port).cloned().unwrap_or_default()
        } else {
            signal.kind()
        }
    }

    /// Says how far a query has got, or what its answer is missing.
    pub(super) fn show_status(&self, ui: &mut Ui, status: QueryStatus) {
        match status {
            QueryStatus::Working { percent } => {
                ui.weak(format!("Working… {percent}%"));
                ui.ctx().request_repaint_after(std::time::Duration::from_millis(100));
            }
            QueryStatus::Since(since) => {
                let text = format!("From {} on", self.scale.length(since));
                super::widgets::pill(ui, self.palette.warning, &text)
                    .on_hover_text("What came before is no longer in the recording.");
            }
            QueryStatus::Complete => {}
        }
    }

    pub(super) fn task(&self, id: TaskId) -> &'a Task {
        &self.trace.tasks()[id]
    }

    pub(super) fn color(&self, id: TaskId) -> Color32 {
        self.palette.task(self.trace.tasks(), id)
    }
}
