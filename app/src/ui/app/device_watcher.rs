//! Keeps the lists of probes and serial ports up to date, off the window's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::base::jobs::{Job, Runner};
use crate::ui::scene::Devices;

const SCAN_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Shared {
    devices: Mutex<Devices>,
    is_paused: AtomicBool,
}

pub(super) struct DeviceWatcher {
    shared: Arc<Shared>,
    _scanning: Job<()>,
}

impl DeviceWatcher {
    pub(super) fn new(runner: &Runner, scan: impl Fn() -> Devices + Send + 'static) -> Self {
        let shared = Arc::new(Shared::default());
        let watched = Arc::clone(&shared);
        let scanning = runner.start("looking for probes", move |worker| {
            while !worker.is_cancelled() {
                if !watched.is_paused.load(Ordering::Relaxed) {
                    let devices = scan();
                    if std::mem::replace(&mut *watched.devices.lock(), devices.clone()) != devices {
                        worker.wake_within(Duration::ZERO);
                    }
                }
                std::thread::sleep(SCAN_INTERVAL);
            }
        });
        Self { shared, _scanning: scanning }
    }

    pub(super) fn devices(&self) -> Devices {
        self.shared.devices.lock().clone()
    }

    /// Scanning opens USB devices, which must not get in the way of a capture.
    pub(super) fn pause(&self, is_paused: bool) {
        self.shared.is_paused.store(is_paused, Ordering::Relaxed);
    }
}
