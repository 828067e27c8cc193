//! What the window and the command line agree on about live sources.

use std::path::PathBuf;

use swoscope_capture::Baud;

pub(crate) const DEMO_SEED: u64 = 1;
/// A serial adapter cannot say what the chip sends at. This is what most tools set up.
pub(crate) const SERIAL_BAUD: Baud = Baud(2_000_000);

/// Where the window records to.
pub(crate) fn recordings_folder() -> PathBuf {
    dirs::data_local_dir().unwrap_or_else(std::env::temp_dir).join("swoscope").join("recordings")
}

/// Where it keeps what it remembers of each trace.
pub(crate) fn session_folder() -> super::SessionFolder {
    super::SessionFolder(recordings_folder().with_file_name("sessions"))
}
