//! A session, and how it is being looked at.

use std::time::SystemTime;

use parking_lot::MutexGuard;

use crate::session::{BackgroundSession, FirmwareFiles, LoadedFirmware, Remembered, Trace};
use crate::storage::Pages;
use crate::ui::scene::View;

pub(crate) struct OpenTrace {
    pub(crate) session: BackgroundSession,
    pub(crate) view: View,
    /// The files that name it, and when their ELF was built.
    pub(super) names: FirmwareFiles,
    pub(super) built: Option<SystemTime>,
    /// Until it has begun, what was remembered of it, if it is to be as it was left.
    pub(super) to_restore: Option<Option<Remembered>>,
    /// What the session folder has of it.
    pub(super) kept: Option<Remembered>,
}

impl OpenTrace {
    pub(super) fn new(session: BackgroundSession, names: &LoadedFirmware) -> Self {
        let mut view = View::default();
        if session.is_live() {
            view.start_following();
        }
        Self {
            session,
            view,
            names: names.files.to_remember(),
            built: names.built,
            to_restore: None,
            kept: None,
        }
    }

    pub(crate) fn trace(&self) -> MutexGuard<'_, Trace<Pages>> {
        self.session.trace()
    }

    pub(crate) fn trace_and_view(&mut self) -> (MutexGuard<'_, Trace<Pages>>, &mut View) {
        (self.session.trace(), &mut self.view)
    }
}
