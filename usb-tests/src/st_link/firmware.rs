//! What an ST-LINK does for each command, and what it replies.

use swoscope_capture::Baud;
use swoscope_capture::stand_in::Target;

use super::Generation;
use super::command::{Block, Command, Khz, Nrst};
use super::swd::{Status, Swd};

/// A V3's SWD speeds.
const V3_SPEEDS: [Khz; 7] =
    [Khz(24_000), Khz(8000), Khz(3300), Khz(1000), Khz(200), Khz(50), Khz(5)];
/// A V2-1 divides about this by one more than it is given: 1 makes 1.8 MHz, and 3 about 0.95.
const V2_CLOCK: Khz = Khz(3600);
const SPEED_LIST_BYTES: usize = 52;
/// The ADC's readings of its 1.2 V reference, and of half of a target's 3.3 V.
const VOLTAGE_READINGS: [u32; 2] = [1489, 2047];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Dfu = 0,
    MassStorage = 1,
    Debug = 2,
}

pub(super) struct Firmware {
    generation: Generation,
    target: Target,
    swd: Swd,
    mode: Mode,
    /// A memory command has no status in its reply. That takes another command.
    memory_status: Status,
    is_receiving: bool,
    /// The SWO bytes that the host has been told of. It can read no others.
    pub(super) counted_swo: Vec<u8>,
}

impl Firmware {
    pub(super) fn new(generation: Generation, target: Target) -> Self {
        let speed = match generation {
            Generation::V2_1 => Khz(1800),
            Generation::V3 => Khz(3300),
        };
        Self {
            generation,
            swd: Swd::new(target.clone(), speed),
            target,
            mode: Mode::Dfu,
            memory_status: Status::Ok,
            is_receiving: false,
            counted_swo: Vec::new(),
        }
    }

    /// Carries `command` out, with the `data` that followed it. Gives the reply, or why no driver
    /// should have sent it.
    pub(super) fn run(&mut self, command: Command, data: &[u8]) -> Result<Vec<u8>, &'static str> {
        if command.needs_swd() && self.mode != Mode::Debug {
            return Err("it has not entered SWD mode");
        }
        Ok(match command {
            Command::Version => self.generation.version(),
            Command::ExtendedVersion => self.generation.extended_version(),
            Command::Mode => vec![self.mode as u8, 0],
            Command::Voltage => words(VOLTAGE_READINGS),
            Command::LeaveDfu | Command::LeaveDebug => {
                self.mode = Mode::MassStorage;
                Vec::new()
            }
            Command::EnterSwd => self.enter_swd()?,
            Command::SetSwdDivisor(divisor) => {
                self.swd.speed = Khz((V2_CLOCK.0 / (u32::from(divisor) + 1)).max(1));
                short_reply(Status::Ok)
            }
            Command::SetSwdSpeed(speed) => self.set_speed(speed)?,
            Command::ListSpeeds => self.list_speeds(),
            Command::DriveNrst(level) => self.drive_nrst(level),
            Command::InitAp(port) => {
                self.swd.open(port);
                short_reply(Status::Ok)
            }
            Command::ReadRegister(register) => {
                let value = self.swd.read(register);
                words([Status::of(value) as u32, value.unwrap_or(0)])
            }
            Command::WriteRegister(register, value) => {
                short_reply(Status::of(self.swd.write(register, value)))
            }
            Command::ReadMemory(block) => self.read_memory(block),
            Command::WriteMemory(block) => self.write_memory(block, data),
            Command::MemoryStatus => words([self.memory_status as u32, 0, 0]),
            Command::StartSwo(baud) => self.start_swo(baud)?,
            Command::StopSwo => self.stop_swo(),
            Command::CountSwo => self.count_swo(),
        })
    }

    fn enter_swd(&mut self) -> Result<Vec<u8>, &'static str> {
        if self.mode == Mode::Dfu {
            return Err("it is still in its bootloader's mode");
        }
        self.mode = Mode::Debug;
        Ok(short_reply(Status::of(self.swd.connect())))
    }

    fn set_speed(&mut self, speed: Khz) -> Result<Vec<u8>, &'static str> {
        if !V3_SPEEDS.contains(&speed) {
            return Err("that is not one of the speeds that it lists");
        }
        self.swd.speed = speed;
        Ok(words([Status::Ok as u32, speed.0]))
    }

    fn list_speeds(&self) -> Vec<u8> {
        let mut reply = words([Status::Ok as u32, self.swd.speed.0, V3_SPEEDS.len() as u32]);
        reply.extend(words(V3_SPEEDS.map(|speed| speed.0)));
        reply.resize(SPEED_LIST_BYTES, 0);
        reply
    }

    fn drive_nrst(&self, level: Nrst) -> Vec<u8> {
        if let Nrst::Low | Nrst::Pulse = level {
            self.target.hold_reset(true);
        }
        if let Nrst::High | Nrst::Pulse = level {
            self.target.hold_reset(false);
        }
        short_reply(Status::Ok)
    }

    /// The reply has its full length even if the read fails.
    fn read_memory(&mut self, block: Block) -> Vec<u8> {
        // A single byte comes with one of padding.
        let mut reply = vec![0; block.bytes.max(2)];
        self.memory_status = Status::of(self.swd.read_memory(block, &mut reply[..block.bytes]));
        self.swd.spend_time_on(block);
        reply
    }

    fn write_memory(&mut self, block: Block, data: &[u8]) -> Vec<u8> {
        self.memory_status = Status::of(self.swd.write_memory(block, data));
        self.swd.spend_time_on(block);
        Vec::new()
    }

    fn start_swo(&mut self, baud: Baud) -> Result<Vec<u8>, &'static str> {
        if self.is_receiving {
            return Err("it is receiving already, and other drivers stop it first");
        }
        self.is_receiving = true;
        self.target.listen(Some(baud.0));
        Ok(short_reply(Status::Ok))
    }

    fn stop_swo(&mut self) -> Vec<u8> {
        self.is_receiving = false;
        self.counted_swo.clear();
        self.target.listen(None);
        short_reply(Status::Ok)
    }

    fn count_swo(&mut self) -> Vec<u8> {
        // Bytes that were counted and not read must not make the buffer any larger.
        if self.counted_swo.is_empty() {
            self.counted_swo = self.target.take_swo();
        }
        (self.counted_swo.len() as u16).to_le_bytes().into()
    }
}

/// Without power it neither receives nor holds the target in reset.
impl Drop for Firmware {
    fn drop(&mut self) {
        self.target.listen(None);
        self.target.hold_reset(false);
    }
}

fn short_reply(status: Status) -> Vec<u8> {
    vec![status as u8, 0]
}

fn words<const N: usize>(words: [u32; N]) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
