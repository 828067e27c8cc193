//! What differs between probes, and the UART and buffer with which one receives SWO.

use std::collections::VecDeque;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ProbeModel {
    /// As a list of USB devices has it.
    pub(crate) name: &'static str,
    /// What its driver calls it, which need not be fit to show.
    pub(crate) driver_name: &'static str,
    /// The least that a USB command takes. It can take half as long again.
    pub(crate) command_time: Duration,
    /// The SWD speeds that it has, slowest first, and the one that it starts with.
    pub(crate) swd_khz: &'static [u32],
    pub(crate) first_swd_khz: u32,
    /// Its UART divides this by a whole number, of at least `min_divisor`.
    pub(crate) uart_hz: u32,
    pub(crate) min_divisor: u32,
    pub(crate) buffer_bytes: usize,
    /// The most that one read of SWO returns.
    pub(crate) read_bytes: usize,
    /// An ST-LINK runs SWD itself: it finds the target as it attaches, keeps SELECT to itself,
    /// has no multidrop, leaves a fault standing, and does not say how large its buffer is.
    pub(crate) is_st_link: bool,
    /// Whether it reaches memory behind any access port but the first.
    pub(crate) reaches_all_ports: bool,
    /// Whether a read of SWO that is switched off panics, as in probe-rs's J-Link driver.
    pub(crate) panics_when_not_listening: bool,
}

pub(crate) const ST_LINK_V2: ProbeModel = ProbeModel {
    name: super::PROBE_NAME,
    driver_name: super::PROBE_NAME,
    command_time: Duration::from_micros(200),
    swd_khz: &[5, 15, 25, 50, 100, 125, 240, 480, 950, 1200, 1800, 4600],
    first_swd_khz: 1800,
    uart_hz: 72_000_000,
    min_divisor: 32,
    buffer_bytes: 2048,
    read_bytes: 2048,
    is_st_link: true,
    reaches_all_ports: true,
    panics_when_not_listening: false,
};

#[cfg(any(test, feature = "stand-in", feature = "script"))]
pub(crate) const ST_LINK_V3: ProbeModel = ProbeModel {
    name: "Simulated STLink V3",
    driver_name: "ST-Link V3",
    command_time: Duration::from_micros(125),
    swd_khz: &[5, 50, 200, 1000, 3300, 8000, 24_000],
    first_swd_khz: 1000,
    uart_hz: 192_000_000,
    min_divisor: 16,
    ..ST_LINK_V2
};

/// At full speed, with a streaming endpoint.
#[cfg(test)]
pub(crate) const CMSIS_DAP: ProbeModel = ProbeModel {
    name: "Simulated CMSIS-DAP",
    driver_name: "CMSIS-DAP V2 { handle: Interface { number: 0 }, max_packet_size: 64 }",
    command_time: Duration::from_micros(150),
    swd_khz: &[50, 200, 1000, 4000, 10_000],
    first_swd_khz: 1000,
    uart_hz: 12_000_000,
    min_divisor: 2,
    buffer_bytes: 4096,
    read_bytes: 64,
    is_st_link: false,
    reaches_all_ports: true,
    panics_when_not_listening: false,
};

/// At high speed. It keeps to the 128 bytes of buffer that probe-rs asks for.
#[cfg(test)]
pub(crate) const J_LINK: ProbeModel = ProbeModel {
    name: "Simulated J-Link",
    driver_name: "J-Link",
    command_time: Duration::from_micros(125),
    swd_khz: &[50, 200, 400, 1000, 4000],
    first_swd_khz: 400,
    uart_hz: 60_000_000,
    min_divisor: 8,
    buffer_bytes: 128,
    read_bytes: 128,
    is_st_link: false,
    reaches_all_ports: true,
    panics_when_not_listening: true,
};

#[derive(Debug)]
pub(crate) struct SwoReceiver {
    pub(crate) model: ProbeModel,
    /// The rate that its UART really runs at, while it listens.
    baud: Option<f64>,
    buffer: VecDeque<u8>,
    /// The bytes that came while the buffer was full.
    pub(crate) dropped_bytes: usize,
    /// It fails every read until it is told to listen again.
    pub(crate) is_locked_up: bool,
}

impl SwoReceiver {
    pub(super) fn new(model: ProbeModel) -> Self {
        Self { model, baud: None, buffer: VecDeque::new(), dropped_bytes: 0, is_locked_up: false }
    }

    pub(super) fn listen(&mut self, asked: Option<u32>) {
        let uart_hz = f64::from(self.model.uart_hz);
        let divisor =
            |asked| (uart_hz / f64::from(asked)).round().max(self.model.min_divisor.into());
        self.baud = asked.map(|asked| uart_hz / divisor(asked));
        self.buffer.clear();
        self.is_locked_up = false;
    }

    pub(super) fn is_listening(&self) -> bool {
        self.baud.is_some()
    }

    pub(super) fn receive(&mut self, mut bytes: Vec<u8>, baud: f64, noise: &mut fastrand::Rng) {
        let Some(own_baud) = self.baud else { return };
        if (baud / own_baud - 1.0).abs() > 0.03 {
            noise.fill(&mut bytes);
        }
        let room = self.model.buffer_bytes - self.buffer.len();
        self.dropped_bytes += bytes.len().saturating_sub(room);
        self.buffer.extend(bytes.into_iter().take(room));
    }

    pub(super) fn take(&mut self) -> Vec<u8> {
        self.buffer.drain(..self.buffer.len().min(self.model.read_bytes)).collect()
    }
}
