//! The window. Drawing reads the state and emits messages, which are applied afterwards.

mod app;
mod commands;
mod describe;
mod dialogs;
mod gantt;
mod help;
mod inspector;
mod message;
mod quality;
mod session;
mod settings;
mod status;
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
use swoscope_capture::{Input, Overrides};

use self::app::App;
use self::settings::SettingsFile;

/// What the command line asked the window to start with.
#[derive(Debug, Default)]
pub(crate) struct Launch {
    pub(crate) input: Option<Input>,
    pub(crate) overrides: Overrides,
}

pub(crate) fn run(launch: Launch) -> anyhow::Result<()> {
    let viewport = ViewportBuilder::default()
        .with_app_id("swoscope")
        .with_inner_size([1440.0, 900.0])
        .with_min_inner_size([900.0, 520.0])
        .with_drag_and_drop(true);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    let create = |creation: &eframe::CreationContext<'_>| {
        let app = App::new(&creation.egui_ctx, SettingsFile::of_user(), launch);
        Ok(Box::new(app) as Box<dyn eframe::App>)
    };
    eframe::run_native("Swoscope", options, Box::new(create)).map_err(|error| {
        anyhow::anyhow!(
            "cannot open a window, which needs a display and OpenGL. \
             `swoscope report TRACE` needs neither. The cause: {error}"
        )
    })
}
