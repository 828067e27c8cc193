//! One open trace. A thread of its own fills the timeline, so a stalled window holds nothing up.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;
use eframe::egui::Context;
use parking_lot::{Mutex, MutexGuard};
use swoscope_capture::{Capture, Error, Input, Overrides, Stopper};

use super::view::View;
use crate::timeline::Store;
use crate::trace::Trace;

/// How often arriving data repaints the window.
const REPAINT_INTERVAL: Duration = Duration::from_millis(30);

pub(super) struct Session {
    pub(super) input: Input,
    pub(super) overrides: Overrides,
    pub(super) view: View,
    trace: Arc<Mutex<Trace<Store>>>,
    errors: Receiver<Error>,
    stopper: Stopper,
}

impl Session {
    pub(super) fn open(ctx: &Context, input: Input, overrides: Overrides) -> Self {
        let mut view = View::default();
        view.clock = overrides.clock;
        // The window applies the user's clock itself, so that clearing it brings the trace's back.
        let mut decoding = overrides.clone();
        decoding.clock = None;
        let capture = Capture::open(input.clone(), decoding);
        let stopper = capture.stopper();
        let trace = Arc::new(Mutex::new(Trace::<Store>::default()));
        let (error_sender, errors) = crossbeam_channel::unbounded();
        let (shared, ctx) = (Arc::clone(&trace), ctx.clone());
        std::thread::spawn(move || {
            for update in capture {
                let mut trace = shared.lock();
                if let Err(error) = trace.apply(update) {
                    // Nobody is left to tell once the session is closed.
                    let _ = error_sender.send(error);
                }
                // Otherwise this thread would take the lock again before the window can.
                MutexGuard::unlock_fair(trace);
                ctx.request_repaint_after(REPAINT_INTERVAL);
            }
        });
        Self { input, overrides, view, trace, errors, stopper }
    }

    pub(super) fn trace(&self) -> MutexGuard<'_, Trace<Store>> {
        self.trace.lock()
    }

    pub(super) fn trace_and_view(&mut self) -> (MutexGuard<'_, Trace<Store>>, &mut View) {
        (self.trace.lock(), &mut self.view)
    }

    pub(super) fn take_error(&self) -> Option<Error> {
        self.errors.try_recv().ok()
    }

    /// Stops reading, and keeps what has been read.
    pub(super) fn stop(&self) {
        self.stopper.stop();
    }

    pub(super) fn was_stopped(&self) -> bool {
        self.stopper.is_stopped()
    }

    pub(super) fn title(&self) -> String {
        crate::text::harmless(&match &self.input {
            Input::File(path) => {
                path.file_name().unwrap_or_default().to_string_lossy().into_owned()
            }
            other => other.name(),
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.stop();
    }
}
