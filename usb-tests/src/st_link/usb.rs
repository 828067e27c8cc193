//! An ST-LINK's bulk endpoints: a command, then any data for it, then any reply.

use std::sync::Arc;
use std::{mem, thread};

use nusb::bus::{EndpointAddress, Peripheral};
use nusb::transfer::TransferError;
use parking_lot::Mutex;
use swoscope_capture::stand_in::Target;

use super::command::Command;
use super::firmware::Firmware;
use super::generation::{REPLY_ENDPOINT, SWO_ENDPOINT};
use super::{Generation, Log};

enum Phase {
    Idle,
    /// A write to memory, whose data has not all come.
    Gathering {
        command: Command,
        data: Vec<u8>,
        wanted_bytes: usize,
    },
    Replying(Vec<u8>),
}

pub(crate) struct StLink {
    generation: Generation,
    firmware: Firmware,
    phase: Phase,
    log: Arc<Mutex<Log>>,
}

impl StLink {
    pub(crate) fn new(generation: Generation, target: Target, log: Arc<Mutex<Log>>) -> Self {
        Self { generation, firmware: Firmware::new(generation, target), phase: Phase::Idle, log }
    }

    fn next_phase(&mut self, bytes: &[u8]) -> Result<Phase, &'static str> {
        match mem::replace(&mut self.phase, Phase::Idle) {
            Phase::Idle => self.begin(bytes),
            Phase::Gathering { command, mut data, wanted_bytes } => {
                data.extend(bytes);
                if data.len() < wanted_bytes {
                    Ok(Phase::Gathering { command, data, wanted_bytes })
                } else if data.len() == wanted_bytes {
                    self.run(command, &data)
                } else {
                    Err("that is more data than the command announced")
                }
            }
            Phase::Replying(_) => Err("the last reply has not been read"),
        }
    }

    fn begin(&mut self, bytes: &[u8]) -> Result<Phase, &'static str> {
        let command = Command::parse(bytes, self.generation).ok_or("unknown command")?;
        self.log.lock().note(command);
        thread::sleep(self.generation.command_time());
        match command {
            Command::WriteMemory(block) => {
                Ok(Phase::Gathering { command, data: Vec::new(), wanted_bytes: block.bytes })
            }
            _ => self.run(command, &[]),
        }
    }

    fn run(&mut self, command: Command, data: &[u8]) -> Result<Phase, &'static str> {
        let reply = self.firmware.run(command, data)?;
        Ok(if reply.is_empty() { Phase::Idle } else { Phase::Replying(reply) })
    }

    fn send_reply(&mut self, max_bytes: usize) -> Option<Vec<u8>> {
        let Phase::Replying(reply) = &mut self.phase else { return None };
        let sent = take_front(reply, max_bytes);
        if reply.is_empty() {
            self.phase = Phase::Idle;
        }
        sent
    }

    fn send_swo(&mut self, max_bytes: usize) -> Option<Vec<u8>> {
        let sent = take_front(&mut self.firmware.counted_swo, max_bytes)?;
        self.log.lock().tally.swo_reads += 1;
        thread::sleep(self.generation.swo_read_time(sent.len()));
        Some(sent)
    }
}

impl Peripheral for StLink {
    fn receive(&mut self, _: EndpointAddress, bytes: &[u8]) -> Result<(), TransferError> {
        self.phase = self.next_phase(bytes).map_err(|why| {
            self.log.lock().violations.push(format!("{bytes:02x?}: {why}"));
            TransferError::Stall
        })?;
        Ok(())
    }

    fn send(&mut self, endpoint: EndpointAddress, max_bytes: usize) -> Option<Vec<u8>> {
        match endpoint {
            REPLY_ENDPOINT => self.send_reply(max_bytes),
            SWO_ENDPOINT => self.send_swo(max_bytes),
            _ => None,
        }
    }
}

fn take_front(bytes: &mut Vec<u8>, max_bytes: usize) -> Option<Vec<u8>> {
    let count = bytes.len().min(max_bytes);
    (count > 0).then(|| bytes.drain(..count).collect())
}
