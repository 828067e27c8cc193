//! The window. Drawing reads the state and emits messages, which are applied afterwards.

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
mod gantt;
mod help;
mod inspector;
mod jobs;
mod lazy;
mod listing;
mod long_list;
mod message;
mod names;
mod quality;
#[cfg(feature = "benchmarks")]
pub(crate) mod rig;
mod session;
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

use eframe::egui::ViewportBuilder;
use swoscope_capture::{Overrides, SimulatedBoard};

use self::app::App;
use self::devices::Devices;
pub(crate) use self::exports::{Batch, Picture};
pub(crate) use self::session::Origin;
use self::settings::SettingsFile;
use crate::sources::{DEMO_SEED, recordings_folder};

/// What the command line asked the window to start with.
#[derive(Debug, Default)]
pub(crate) struct Launch {
    pub(crate) origin: Option<Origin>,
    pub(crate) overrides: Overrides,
    pub(crate) files: crate::firmware::FirmwareFiles,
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
    let create = |creation: &eframe::CreationContext<'_>| {
        let host = Host {
            settings: SettingsFile::of_user(),
            recordings: recordings_folder(),
            page_bytes: crate::timeline::PAGE_BYTES,
            scan: Devices::attached,
            board: Box::new(|| SimulatedBoard::new(DEMO_SEED)),
        };
        let app = App::new(&creation.egui_ctx, host, launch);
        Ok(Box::new(app) as Box<dyn eframe::App>)
    };
    eframe::run_native("Swoscope", options, Box::new(create)).map_err(|error| {
        // The part before the last colon is a place in the windowing library's source.
        let error = error.to_string();
        let error = error.rsplit(": ").next().unwrap_or_default();
        anyhow::anyhow!(
            "cannot open a window, which needs a display and OpenGL. \
             `swoscope report TRACE` needs neither. The cause: {error}"
        )
    })
}
