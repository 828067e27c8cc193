//! Empties the probe's SWO buffer, and notices the losses that the probe does not report.

use std::time::Duration;

use probe_rs::architecture::arm::SwoConfig;
use swoscope_decoder::TransportLoss;

use super::failure::root_cause;
use super::link::ProbeFacts;
use super::list::ProbeKind;
use super::port::DebugPort;
use super::rates::BaudSetting;
use crate::Diagnosis;
use crate::host_clock::HostClock;
use crate::recording::Record;

/// Failed reads in a row after which the probe counts as gone.
const MAX_FAILURES: u32 = 5;
/// A read this close to the buffer's size may have been cut off by it.
const FULL_MARGIN_BYTES: usize = 4;
/// What a probe that does not say is taken to hold.
const USUAL_BUFFER_BYTES: usize = 1024;
/// With more than this found, the next read follows at once.
const PLENTY_BYTES: usize = 256;
const REST_TIME: Duration = Duration::from_millis(1);

pub(super) struct ProbeBuffer {
    host: HostClock,
    kind: ProbeKind,
    bytes: usize,
    /// The rate that the probe listens for, while it does.
    rate: Option<BaudSetting>,
    /// When the last read began, and when it ended.
    last_asked_at: Duration,
    last_drain: Duration,
    last_found_bytes: usize,
    /// The most that has been found at once.
    pub(super) max_found_bytes: usize,
    failures: u32,
    found: Vec<Record>,
}

impl ProbeBuffer {
    pub(super) fn new(probe: &ProbeFacts, host: HostClock) -> Self {
        Self {
            host,
            kind: probe.kind,
            bytes: probe.buffer_bytes.unwrap_or(USUAL_BUFFER_BYTES),
            rate: None,
            last_asked_at: Duration::ZERO,
            last_drain: Duration::ZERO,
            last_found_bytes: 0,
            max_found_bytes: 0,
            failures: 0,
            found: Vec::new(),
        }
    }

    pub(super) fn listen(
        &mut self,
        port: &mut DebugPort,
        rate: BaudSetting,
    ) -> Result<(), Diagnosis> {
        self.found.clear();
        self.start(port, rate)?;
        self.rate = Some(rate);
        Ok(())
    }

    /// A probe is stopped before it is started, since another tool may have left it listening.
    fn start(&mut self, port: &mut DebugPort, rate: BaudSetting) -> Result<(), Diagnosis> {
        let clock = rate.baud.0.saturating_mul(rate.divisor);
        let config = SwoConfig::new(clock).set_baud(rate.listen_at.0);
        let started = port.with_interface(|probe| {
            let _ = probe.disable_swo();
            probe.enable_swo(&config)
        });
        self.last_drain = self.host.now();
        self.last_asked_at = self.last_drain;
        started.map_err(|error| Diagnosis::ProbeFailed { cause: root_cause(&error) })
    }

    pub(super) fn stop(&mut self, port: &mut DebugPort) {
        if self.rate.take().is_some() {
            // It fails on a probe that has gone, which has then stopped too.
            let _ = port.with_interface(|probe| probe.disable_swo());
        }
    }

    /// How long a full link takes to fill the buffer.
    fn fill_time(&self) -> Duration {
        let seconds = |rate: BaudSetting| self.bytes as f64 / rate.baud.bytes_per_second().max(1.0);
        self.rate.map(seconds).map_or(Duration::MAX, Duration::from_secs_f64)
    }

    /// How long the probe can be given other work.
    pub(super) fn spare_time(&self) -> Duration {
        self.fill_time() / 4
    }

    pub(super) fn is_due(&self) -> bool {
        self.host.now() - self.last_drain > self.spare_time() / 2
    }

    /// Whether it is filling, and so small that other work would cost bytes.
    pub(super) fn is_pressed(&self) -> bool {
        self.rate.is_some() && self.spare_time() < REST_TIME / 2 && self.last_found_bytes > 0
    }

    pub(super) fn rest_time(&self) -> Option<Duration> {
        let time = self.spare_time().min(REST_TIME);
        (self.last_found_bytes < PLENTY_BYTES && time >= REST_TIME / 2).then_some(time)
    }

    pub(super) fn drain(&mut self, port: &mut DebugPort) {
        let Some(rate) = self.rate else { return };
        // probe-rs's J-Link driver panics on a read unless the last command was a start.
        if self.failures > 0 && self.start(port, rate).is_err() {
            self.failures += 1;
            return;
        }
        let mut bytes = Vec::new();
        let mut is_late = false;
        let mut is_full = false;
        let mut has_more = true;
        while has_more && bytes.len() < self.bytes {
            let timeout = self.kind.read_timeout();
            let asked_at = self.host.now();
            let Ok(read) = port.with_interface(|probe| probe.read_swo_timeout(timeout)) else {
                self.failures += 1;
                bytes.clear();
                break;
            };
            // The host can stall on either side of the moment at which the probe answers.
            is_late |= self.host.now() - self.last_asked_at > self.fill_time();
            self.last_asked_at = asked_at;
            self.last_drain = self.host.now();
            is_full |= read.len() + FULL_MARGIN_BYTES >= self.bytes;
            has_more = self.kind.packet_bytes().is_some_and(|packet| read.len() >= packet);
            self.failures = 0;
            bytes.extend(read);
        }
        self.last_found_bytes = bytes.len();
        self.max_found_bytes = self.max_found_bytes.max(bytes.len());
        // Whether a probe drops its newest or its oldest bytes is not known, so all are in doubt.
        self.found.extend(match bytes.len() {
            _ if self.failures == 1 => Some(Record::Loss(TransportLoss::MissedRead)),
            0 => None,
            _ if is_full => Some(Record::Doubtful(TransportLoss::BufferFull, bytes)),
            len if is_late && 4 * len >= 3 * self.bytes => {
                Some(Record::Doubtful(TransportLoss::MissedRead, bytes))
            }
            _ => Some(Record::Bytes(bytes)),
        });
    }

    pub(super) fn take(&mut self, records: &mut Vec<Record>) -> Result<(), Diagnosis> {
        records.append(&mut self.found);
        if self.failures < MAX_FAILURES { Ok(()) } else { Err(Diagnosis::Unplugged) }
    }
}
