//! The packets of firmware that is instrumented for SystemView, from its RTT channel.

use std::time::Duration;

use swoscope_decoder::{Decoder, Protocol, TransportLoss};

use super::Transport;
use super::rtt::{CHECK_INTERVAL, PLENTY_BYTES, REST_TIME, find_channels, wait_for_boot};
use crate::Diagnosis;
use crate::recording::Record;
use crate::source::probe::connection::{Connection, PATIENCE};
use crate::source::probe::registers::debug;
use crate::source::probe::systemview_channel::{Command, SystemViewChannel};

pub(super) struct SystemViewTransport {
    channel: SystemViewChannel,
    /// Bytes that wait for the next check, which may find that the target was reset.
    pending: Vec<u8>,
    /// Only to tell whether the bytes since the last command to start make sense.
    decoder: Decoder,
    /// `None` where it has to be asked again.
    asked_at: Option<Duration>,
    /// The firmware had started its recorder itself, so that is left running.
    was_recording: bool,
    condition: Option<Diagnosis>,
}

impl SystemViewTransport {
    pub(super) fn start(
        connection: &mut Connection<'_>,
        channel: SystemViewChannel,
        reset: bool,
    ) -> Result<Self, Diagnosis> {
        connection.setup.decoding.set_protocol(Protocol::SystemView);
        connection.setup.has_rtt = true;
        let backlog = channel.read(&mut connection.target.link)?;
        let mut transport = Self {
            channel,
            pending: Vec::new(),
            decoder: Decoder::new(connection.setup.decoding.clone()),
            asked_at: None,
            was_recording: backlog.is_some_and(|bytes| !bytes.is_empty()),
            condition: None,
        };
        if reset {
            connection.target.reset()?;
            transport.find_again(connection)?;
        }
        connection.send_setup();
        transport.ask_to_start(connection)?;
        Ok(transport)
    }

    /// Only a start says where packets begin, and names the threads. Some builds take one only
    /// after a stop.
    fn ask_to_start(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        self.decoder = Decoder::new(connection.setup.decoding.clone());
        self.asked_at = Some(connection.now());
        let link = &mut connection.target.link;
        // What has been waiting is old, and leaves no room for the answer.
        self.channel.read(link)?;
        self.channel.send(Command::Stop, link)?;
        self.channel.send(Command::Start, link)
    }

    fn find_again(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        wait_for_boot(connection)?;
        connection.restart_flash_check();
        let deadline = connection.now() + PATIENCE;
        while connection.now() < deadline && !connection.feed.should_stop() {
            let channels = find_channels(connection);
            if let Some(channel) =
                channels.and_then(|it| it.system_view(&mut connection.target.link))
            {
                self.channel = channel;
                return Ok(());
            }
            connection.sleep(CHECK_INTERVAL);
        }
        if connection.feed.should_stop() { Ok(()) } else { Err(Diagnosis::NoRtt) }
    }

    fn flush(&mut self, connection: &mut Connection<'_>) {
        if !self.pending.is_empty() {
            connection.feed.send(Record::Bytes(std::mem::take(&mut self.pending)));
        }
    }

    fn lose(&mut self, connection: &mut Connection<'_>, loss: TransportLoss) {
        connection.feed.send(Record::Doubtful(loss, std::mem::take(&mut self.pending)));
        self.decoder = Decoder::new(connection.setup.decoding.clone());
        self.asked_at = None;
    }
}

impl Transport for SystemViewTransport {
    fn read(&mut self, connection: &mut Connection<'_>) -> Result<Duration, Diagnosis> {
        let began = connection.now();
        let bytes = self.channel.read(&mut connection.target.link)?.unwrap_or_default();
        self.decoder.feed(&bytes);
        self.pending.extend(&bytes);
        if bytes.len() < PLENTY_BYTES {
            connection.sleep(REST_TIME);
        }
        Ok(began)
    }

    fn check_interval(&self) -> Duration {
        CHECK_INTERVAL
    }

    fn check(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis> {
        let status = connection.target.link.read(debug::DHCSR)?;
        if status & debug::S_RESET_ST != 0 {
            self.lose(connection, TransportLoss::TargetReset);
            self.find_again(connection)?;
        }
        self.flush(connection);
        connection.check_flash();
        let counts = self.decoder.counts();
        let is_overdue = self.asked_at.is_some_and(|asked| connection.now() > asked + PATIENCE);
        let is_silent = counts.packets == 0 && is_overdue;
        if status & debug::S_HALT != 0 {
            self.condition = Some(Diagnosis::CoreHalted);
            return Ok(());
        }
        if is_silent || counts.packets > 0 {
            self.condition = is_silent.then_some(Diagnosis::SystemViewSilent);
        }
        if is_silent || counts.resyncs > 0 || self.asked_at.is_none() {
            connection.target.keep_awake()?;
            connection.target.clock_dma()?;
            connection.feed.send(Record::Loss(TransportLoss::MissedRead));
            self.ask_to_start(connection)?;
        }
        Ok(())
    }

    /// It is not known whether a failed read had freed what it took.
    fn missed_answer(&mut self, connection: &mut Connection<'_>) {
        self.flush(connection);
        self.lose(connection, TransportLoss::MissedRead);
        connection.sleep(CHECK_INTERVAL);
    }

    fn diagnosis(&self, _: Duration) -> Option<&Diagnosis> {
        self.condition.as_ref()
    }

    fn stop(&mut self, connection: &mut Connection<'_>, failure: Option<&Diagnosis>) {
        self.flush(connection);
        if failure.is_none() && !self.was_recording {
            // A recorder that goes on only fills its buffer.
            let _ = self.channel.send(Command::Stop, &mut connection.target.link);
        }
    }
}
