//! The probes and serial ports that there are to choose from.

use swoscope_capture::ProbeInfo;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Devices {
    pub(crate) probes: Vec<ProbeInfo>,
    pub(crate) serial_ports: Vec<String>,
}

impl Devices {
    pub(crate) fn attached() -> Self {
        Self { probes: swoscope_capture::probes(), serial_ports: swoscope_capture::serial_ports() }
    }
}
