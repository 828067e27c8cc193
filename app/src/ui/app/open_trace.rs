//! A session, and how it is being looked at.

use parking_lot::MutexGuard;

use crate::session::{BackgroundSession, Trace};
use crate::storage::Pages;
use crate::ui::scene::View;

pub(crate) struct OpenTrace {
    pub(crate) session: BackgroundSession,
    pub(crate) view: View,
}

impl OpenTrace {
    pub(super) fn new(session: BackgroundSession) -> Self {
        let mut view = View::default();
        if session.is_live() {
            view.start_following();
        }
        Self { session, view }
    }

    pub(crate) fn trace(&self) -> MutexGuard<'_, Trace<Pages>> {
        self.session.trace()
    }

    pub(crate) fn trace_and_view(&mut self) -> (MutexGuard<'_, Trace<Pages>>, &mut View) {
        (self.session.trace(), &mut self.view)
    }
}
