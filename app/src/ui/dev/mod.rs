//! What only the benchmarks use. It is inside `ui` so that the app can stay private.

mod headless;

pub(crate) use self::headless::HeadlessWindow;
