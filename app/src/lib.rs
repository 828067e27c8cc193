//! Swoscope: events in; runs, indexes and statistics out; and two thin faces on them.
//!
//! `timeline` and `analysis` know nothing of windows or probes. `cli` and `ui` know nothing of
//! packets or registers, and only `ui` uses egui. The library exists for the package's own
//! binaries: build on `swoscope-decoder` and `swoscope-capture` instead.

// The headless build shares modules with the window, and leaves parts of them unused.
#![cfg_attr(not(feature = "gui"), allow(dead_code, unused_imports))]

mod analysis;
#[cfg(feature = "benchmarks")]
mod benchmarks;
#[cfg(any(test, feature = "benchmarks"))]
#[cfg_attr(not(feature = "benchmarks"), allow(dead_code))]
mod busy_firmware;
mod cli;
mod export;
mod files;
mod firmware;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod sources;
#[cfg(test)]
mod testing;
mod text;
mod timeline;
mod trace;
mod traced_function;
mod tripwire;
#[cfg(feature = "gui")]
mod ui;
mod units;
mod watch_spec;

#[cfg(feature = "benchmarks")]
#[doc(hidden)]
pub use benchmarks::main as benchmarks;
#[cfg(feature = "gui")]
#[doc(hidden)]
pub use cli::cargo_main;
#[doc(hidden)]
pub use cli::main;

/// A night's capture frees large summaries from between small ones that stay. The system's
/// allocator leaves holes there that it cannot use again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
