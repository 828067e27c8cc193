//! What is around the chart and the tabs: the bars, the banners, the inspector and the dialogs.
//!
//! They read the scene and send messages. They know nothing of the chart, the tabs or the app.

pub(crate) mod banners;
mod command_palette;
pub(crate) mod connect;
pub(crate) mod describe;
mod doctor;
pub(crate) mod explanation;
mod findings;
pub(crate) mod help;
pub(crate) mod inspector;
pub(crate) mod instance;
mod notes;
mod path_prompt;
pub(crate) mod status;
mod toolbar;
pub(crate) mod welcome;

pub(crate) use self::banners::Notice;
pub(crate) use self::command_palette::{CommandPalette, PaletteSources};
pub(crate) use self::connect::ConnectForm;
pub(crate) use self::doctor::DoctorDialog;
pub(crate) use self::path_prompt::{PathPrompt, PromptState};
pub(crate) use self::toolbar::Toolbar;
