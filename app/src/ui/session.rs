//! One open trace. A thread of its own fills the timeline, so a stalled window holds nothing up.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::Receiver;
use eframe::egui::Context;
use parking_lot::{Mutex, MutexGuard};
use swoscope_capture::{
    Capture, Control, Destination, Error, Input, LinkStatus, Live, Overrides, Source, Update,
};

use super::Host;
use super::view::View;
use crate::text::harmless;
use crate::timeline::Pages;
use crate::trace::Trace;
use crate::tripwire::{Keeping, Tripwire};

/// How often arriving data repaints the window.
const REPAINT_INTERVAL: Duration = Duration::from_millis(30);

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Saved(Input),
    Live(Source),
}

pub(super) struct Session {
    pub(super) origin: Origin,
    /// The file that holds the trace: the one that was opened, or the one being recorded.
    pub(super) path: Option<PathBuf>,
    overrides: Overrides,
    pub(super) view: View,
    pub(super) control: Control,
    trace: Arc<Mutex<Trace<Pages>>>,
    /// It is locked only while the trace is.
    tripwire: Arc<Mutex<Tripwire>>,
    errors: Receiver<Error>,
    thread: Option<JoinHandle<()>>,
}

impl Session {
    /// A live source is recorded to a new file.
    pub(super) fn open(
        ctx: &Context,
        origin: Origin,
        mut overrides: Overrides,
        host: &Host,
        cap_bytes: usize,
    ) -> Self {
        let mut view = View::default();
        let (capture, path) = match &origin {
            Origin::Saved(input) => {
                // The window applies the user's clock, so that clearing it brings the trace's back.
                view.clock = overrides.clock.take();
                let path = if let Input::File(path) = input { Some(path.clone()) } else { None };
                (Capture::open_in_passages(input.clone(), overrides.clone(), host.page_bytes), path)
            }
            Origin::Live(source) => {
                view.start_following();
                let (mut live, path) = (Live::new(source.clone()), new_recording(&host.recordings));
                live.passage_bytes = Some(host.page_bytes);
                (live.overrides, live.reconnectable) = (overrides.clone(), true);
                live.destination = Some(Destination::new(path.clone()));
                (Capture::start(live), Some(path))
            }
        };
        let control = capture.control();
        let trace = Arc::new(Mutex::new(Trace::<Pages>::default()));
        let (error_sender, errors) = crossbeam_channel::unbounded();
        trace.lock().sink_mut().set_cap(cap_bytes);
        let tripwire = Arc::<Mutex<Tripwire>>::default();
        let (wire, steering) = (Arc::clone(&tripwire), control.clone());
        let (shared, ctx) = (Arc::clone(&trace), ctx.clone());
        let thread = std::thread::spawn(move || {
            for update in capture {
                let mut trace = shared.lock();
                let is_news = is_news(&update, &trace);
                if let Err(error) = trace.apply(update) {
                    // Nobody is left to tell once the session is closed.
                    let _ = error_sender.send(error);
                }
                wire.lock().observe(&trace, &steering);
                // Otherwise this thread would take the lock again before the window can.
                MutexGuard::unlock_fair(trace);
                if is_news {
                    ctx.request_repaint_after(REPAINT_INTERVAL);
                }
            }
        });
        Self {
            origin,
            path,
            overrides,
            view,
            control,
            trace,
            tripwire,
            errors,
            thread: Some(thread),
        }
    }

    pub(super) fn trace(&self) -> MutexGuard<'_, Trace<Pages>> {
        self.trace.lock()
    }

    pub(super) fn trace_and_view(&mut self) -> (MutexGuard<'_, Trace<Pages>>, &mut View) {
        (self.trace.lock(), &mut self.view)
    }

    pub(super) fn tripwire(&self) -> Tripwire {
        *self.tripwire.lock()
    }

    /// Sets a live capture's triggers, and what it keeps.
    pub(super) fn arm(&mut self, triggers: Vec<String>, keeping: Keeping) {
        let trace = self.trace.lock();
        *self.tripwire.lock() = Tripwire::arm(keeping, &trace, &self.control);
        self.control.set_triggers(triggers.clone());
        self.overrides.triggers = Some(triggers);
    }

    pub(super) fn take_error(&self) -> Option<Error> {
        self.errors.try_recv().ok()
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self.origin, Origin::Live(_))
    }

    /// All that the user has said about this trace.
    pub(super) fn overrides(&self) -> Overrides {
        let mut overrides = self.overrides.clone();
        overrides.clock = self.view.clock.or(overrides.clock);
        overrides
    }

    pub(super) fn title(&self) -> String {
        harmless(&match &self.origin {
            Origin::Saved(Input::File(path)) => {
                path.file_name().unwrap_or_default().to_string_lossy().into_owned()
            }
            Origin::Saved(other) => other.name(),
            Origin::Live(source) => source.name(),
        })
    }

    /// Stops reading, and waits until a probe is free again.
    pub(super) fn finish(&mut self) {
        self.control.stop();
        // The target has to be put back and the recording closed before the program may end. A
        // source that has not connected yet has neither, and may be waiting on the network.
        let has_work_left = match self.origin {
            Origin::Live(Source::Probe(_)) => true,
            _ => self.is_live() && self.trace().setup.source.is_some(),
        };
        if let Some(thread) = self.thread.take().filter(|_| has_work_left) {
            let _ = thread.join();
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.finish();
    }
}

/// A silent link says so a few times a second, which changes nothing on screen.
fn is_news(update: &Update, trace: &Trace<Pages>) -> bool {
    let shown =
        |link: &LinkStatus| (link.state.clone(), link.bytes_per_second, link.diagnosis.clone());
    !matches!(update, Update::Link(link) if trace.link.as_ref().map(shown) == Some(shown(link)))
}

/// A name for a new recording. A folder that cannot be written must not keep anyone from tracing.
fn new_recording(folder: &Path) -> PathBuf {
    let is_writable =
        std::fs::create_dir_all(folder).is_ok() && tempfile::tempfile_in(folder).is_ok();
    let folder = if is_writable { folder.into() } else { std::env::temp_dir() };
    let stem = jiff::Zoned::now().strftime("%F_%H-%M-%S").to_string();
    let name =
        |count: u32| if count == 1 { format!("{stem}.swo") } else { format!("{stem}_{count}.swo") };
    (1..).map(|count| folder.join(name(count))).find(|path| !path.exists()).unwrap_or_default()
}
