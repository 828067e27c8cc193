//! Keeps the lists of probes and serial ports up to date, off the window's thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use eframe::egui::Context;
use parking_lot::Mutex;
use swoscope_capture::ProbeInfo;

const SCAN_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Devices {
    pub(super) probes: Vec<ProbeInfo>,
    pub(super) serial_ports: Vec<String>,
}

impl Devices {
    pub(super) fn attached() -> Self {
        Self { probes: swoscope_capture::probes(), serial_ports: swoscope_capture::serial_ports() }
    }
}

#[derive(Default)]
struct Shared {
    devices: Mutex<Devices>,
    is_paused: AtomicBool,
}

pub(super) struct DeviceWatcher(Arc<Shared>);

impl DeviceWatcher {
    pub(super) fn new(ctx: &Context, scan: impl Fn() -> Devices + Send + 'static) -> Self {
        let shared = Arc::new(Shared::default());
        let (watched, ctx) = (Arc::downgrade(&shared), ctx.clone());
        std::thread::spawn(move || {
            while let Some(shared) = Weak::upgrade(&watched) {
                if !shared.is_paused.load(Ordering::Relaxed) {
                    let devices = scan();
                    if std::mem::replace(&mut *shared.devices.lock(), devices.clone()) != devices {
                        ctx.request_repaint();
                    }
                }
                drop(shared);
                std::thread::sleep(SCAN_INTERVAL);
            }
        });
        Self(shared)
    }

    pub(super) fn devices(&self) -> Devices {
        self.0.devices.lock().clone()
    }

    /// Scanning opens USB devices, which must not get in the way of a capture.
    pub(super) fn pause(&self, is_paused: bool) {
        self.0.is_paused.store(is_paused, Ordering::Relaxed);
    }
}
