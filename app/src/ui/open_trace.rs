//! A session, and how it is being looked at.

use parking_lot::MutexGuard;

use super::view::View;
use crate::session::{BackgroundSession, Trace};
use crate::storage::Pages;

pub(super) struct OpenTrace {
    pub(super) session: BackgroundSession,
    pub(super) view: View,
}

impl OpenTrace {
    pub(super) fn new(session: BackgroundSession) -> Self {
        let mut view = View::default();
        if session.is_live() {
            view.start_following();
        }
        Self { session, view }
    }

    pub(super) fn trace(&self) -> MutexGuard<'_, Trace<Pages>> {
        self.session.trace()
    }

    pub(super) fn trace_and_view(&mut self) -> (MutexGuard<'_, Trace<Pages>>, &mut View) {
        (self.session.trace(), &mut self.view)
    }
}
