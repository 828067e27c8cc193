//! The window. Drawing reads the state and emits messages, which are applied afterwards.

mod actions;
mod analysis_files;
mod app;
mod banners;
mod command_palette;
mod commands;
mod connect;
mod describe;
mod devices;
mod explanation;
mod exports;
mod focus;
mod gantt;
mod help;
mod inspector;
mod jobs;

#[cfg(feature = "benchmarks")]
pub(crate) mod headless;
mod listing;
mod long_list;
mod message;
mod names;
mod open_trace;
mod quality;

mod sessions;
mod settings;
mod status;
mod tabs;
#[cfg(test)]
mod tests;
mod theme;
mod toolbar;
mod track_layout;
mod view;
mod viewport;
mod welcome;
mod widgets;

use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use eframe::egui::ViewportBuilder;
use swoscope_capture::{Overrides, SimulatedBoard};

use self::app::App;
use self::devices::Devices;
pub(crate) use self::exports::{Batch, Picture};
use self::settings::SettingsFile;
use crate::session::TraceOrigin;
use crate::session::sources::{DEMO_SEED, recordings_folder};

/// What the command line asked the window to start with.
#[derive(Debug, Default)]
pub(crate) struct Launch {
    pub(crate) origin: Option<TraceOrigin>,
    pub(crate) overrides: Overrides,
    pub(crate) files: crate::session::FirmwareFiles,
    pub(crate) budgets: Option<std::path::PathBuf>,
    pub(crate) memory_bytes: Option<u64>,
    pub(crate) picture: Option<Picture>,
}

/// What the window takes from the computer that it runs on.
struct Host {
    settings: SettingsFile,
    recordings: std::path::PathBuf,
    page_bytes: usize,
    scan: fn() -> Devices,
    board: Box<dyn Fn() -> SimulatedBoard>,
}

pub(crate) fn run(launch: Launch) -> anyhow::Result<()> {
    let icon = eframe::icon_data::from_png_bytes(include_bytes!("../../assets/swoscope.png"));
    let viewport = ViewportBuilder::default()
        .with_icon(icon.unwrap_or_default())
        .with_app_id("swoscope")
        .with_inner_size([1440.0, 900.0])
        .with_min_inner_size([940.0, 560.0])
        .with_drag_and_drop(true);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    let is_open = Arc::<AtomicBool>::default();
    let create = |creation: &eframe::CreationContext<'_>| {
        is_open.store(true, Ordering::Relaxed);
        let host = Host {
            settings: SettingsFile::of_user(),
            recordings: recordings_folder(),
            page_bytes: crate::storage::PAGE_BYTES,
            scan: Devices::attached,
            board: Box::new(|| SimulatedBoard::new(DEMO_SEED)),
        };
        let app = App::new(&creation.egui_ctx, host, launch);
        Ok(Box::new(app) as Box<dyn eframe::App>)
    };
    let run = || eframe::run_native("Swoscope", options, Box::new(create));
    before_the_window(&is_open, run).map_err(|cause| {
        anyhow::anyhow!(
            "cannot open a window, which needs a display, OpenGL and the system's window \
             libraries. `swoscope report TRACE` needs none of them. The cause: {cause}"
        )
    })
}

/// The windowing library panics where a system library is missing. Until the window `is_open`,
/// that is an error like any other.
fn before_the_window(
    is_open: &Arc<AtomicBool>,
    run: impl FnOnce() -> eframe::Result,
) -> Result<(), String> {
    let (usual, is_loud) = (panic::take_hook(), Arc::clone(is_open));
    panic::set_hook(Box::new(move |info| {
        if is_loud.load(Ordering::Relaxed) {
            usual(info)
        }
    }));
    let cause = match panic::catch_unwind(panic::AssertUnwindSafe(run)) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => error.to_string(),
        Err(payload) if is_open.load(Ordering::Relaxed) => panic::resume_unwind(payload),
        Err(payload) => match payload.downcast::<String>() {
            Ok(text) => *text,
            Err(payload) => payload.downcast_ref::<&str>().copied().unwrap_or("unknown").into(),
        },
    };
    // The part before the last colon is a place in the library's source.
    Err(cause.rsplit(": ").next().unwrap_or_default().into())
}
