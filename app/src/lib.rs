//! Swoscope: events in; runs, indexes and statistics out; and two thin faces on them.
//!
//! Each folder is a room, and uses only those before it: `base`, `model`, `ingest`, `storage`,
//! `analysis`, `export`, `session`, and then `ui` and `cli`. The library exists for the package's
//! own binaries: build on `swoscope-decoder` and `swoscope-capture` instead.

// The headless build shares modules with the window, and leaves parts of them unused.
#![cfg_attr(not(feature = "gui"), allow(dead_code, unused_imports))]

mod analysis;
mod base;
mod cli;
mod dev;
mod export;
mod ingest;
mod model;
mod session;
mod storage;
#[cfg(feature = "gui")]
mod ui;

#[cfg(feature = "gui")]
#[doc(hidden)]
pub use cli::cargo_main;
#[doc(hidden)]
pub use cli::main;
#[cfg(feature = "benchmarks")]
#[doc(hidden)]
pub use dev::benchmarks::main as benchmarks;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use dev::fuzzing;

/// A night's capture frees large summaries from between small ones that stay. The system's
/// allocator leaves holes there that it cannot use again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
