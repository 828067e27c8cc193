//! Steps that can be taken back, and then taken again.

const MAX_STEPS: usize = 200;

#[derive(Clone, Debug)]
pub(super) struct History<T> {
    before: Vec<T>,
    after: Vec<T>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self { before: Vec::new(), after: Vec::new() }
    }
}

impl<T> History<T> {
    /// `state` is being left.
    pub(super) fn push(&mut self, state: T) {
        self.before.drain(..self.before.len().saturating_sub(MAX_STEPS));
        self.before.push(state);
        self.after.clear();
    }

    pub(super) fn can_step(&self, is_back: bool) -> bool {
        !if is_back { &self.before } else { &self.after }.is_empty()
    }

    /// Returns the state to go to from `now`.
    pub(super) fn step(&mut self, is_back: bool, now: T) -> Option<T> {
        let (from, to) = if is_back {
            (&mut self.before, &mut self.after)
        } else {
            (&mut self.after, &mut self.before)
        };
        let state = from.pop()?;
        to.push(now);
        Some(state)
    }
}
