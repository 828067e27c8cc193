//! The 16-byte commands that probe-rs 0.32 sends to an ST-LINK for SWD. Numbers are little-endian.

use swoscope_capture::Baud;

use super::Generation;

const COMMAND_BYTES: usize = 16;
/// The first byte of the commands for debugging. The second says which.
const DEBUG: u8 = 0xf2;
/// In the place of an access port's number.
const DEBUG_PORT: u16 = 0xffff;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AccessPort(pub(super) u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Khz(pub(super) u32);

/// A register of the debug port or of an access port, by its offset.
#[derive(Clone, Copy, Debug)]
pub(super) enum Register {
    Dp(u8),
    Ap(AccessPort, u8),
}

/// The size of each access on the target's bus.
#[derive(Clone, Copy, Debug)]
pub(super) enum Width {
    Byte = 1,
    HalfWord = 2,
    Word = 4,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub(super) port: AccessPort,
    pub(super) address: u32,
    pub(super) bytes: usize,
    pub(super) width: Width,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Nrst {
    Low,
    High,
    Pulse,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Version,
    ExtendedVersion,
    Mode,
    Voltage,
    LeaveDfu,
    EnterSwd,
    LeaveDebug,
    SetSwdDivisor(u16),
    SetSwdSpeed(Khz),
    ListSpeeds,
    DriveNrst(Nrst),
    InitAp(AccessPort),
    ReadRegister(Register),
    WriteRegister(Register, u32),
    ReadMemory(Block),
    /// The data follows in transfers of its own.
    WriteMemory(Block),
    MemoryStatus,
    StartSwo(Baud),
    StopSwo,
    CountSwo,
}

impl Command {
    /// Gives `None` for a command that is malformed, or that this generation does not have.
    pub(super) fn parse(bytes: &[u8], generation: Generation) -> Option<Self> {
        let packet = Packet(bytes.try_into().ok()?);
        let is_v3 = generation == Generation::V3;
        Some(match packet.0 {
            [0xf1, ..] => Self::Version,
            [0xf3, 0x07, ..] => Self::LeaveDfu,
            [0xf5, ..] => Self::Mode,
            [0xf7, ..] => Self::Voltage,
            [0xfb, ..] if is_v3 => Self::ExtendedVersion,
            [DEBUG, 0x07, ..] => Self::ReadMemory(packet.block(Width::Word)?),
            [DEBUG, 0x08, ..] => Self::WriteMemory(packet.block(Width::Word)?),
            [DEBUG, 0x0c, ..] => Self::ReadMemory(packet.block(Width::Byte)?),
            [DEBUG, 0x0d, ..] => Self::WriteMemory(packet.block(Width::Byte)?),
            [DEBUG, 0x21, ..] => Self::LeaveDebug,
            [DEBUG, 0x30, 0xa3, ..] => Self::EnterSwd,
            [DEBUG, 0x3c, 0, ..] => Self::DriveNrst(Nrst::Low),
            [DEBUG, 0x3c, 1, ..] => Self::DriveNrst(Nrst::High),
            [DEBUG, 0x3c, 2, ..] => Self::DriveNrst(Nrst::Pulse),
            [DEBUG, 0x3e, ..] => Self::MemoryStatus,
            // Bytes 2 and 3 ask for a size of buffer. The receiver has its own.
            [DEBUG, 0x40, ..] => Self::StartSwo(Baud(packet.word(4))),
            [DEBUG, 0x41, ..] => Self::StopSwo,
            [DEBUG, 0x42, ..] => Self::CountSwo,
            [DEBUG, 0x43, ..] if !is_v3 => Self::SetSwdDivisor(packet.half_word(2)),
            [DEBUG, 0x45, ..] => Self::ReadRegister(packet.register()?),
            [DEBUG, 0x46, ..] => Self::WriteRegister(packet.register()?, packet.word(6)),
            [DEBUG, 0x47, ..] => Self::ReadMemory(packet.block(Width::HalfWord)?),
            [DEBUG, 0x48, ..] => Self::WriteMemory(packet.block(Width::HalfWord)?),
            [DEBUG, 0x4b, port, ..] => Self::InitAp(AccessPort(port)),
            [DEBUG, 0x61, 0, ..] if is_v3 => Self::SetSwdSpeed(Khz(packet.word(4))),
            [DEBUG, 0x62, ..] if is_v3 => Self::ListSpeeds,
            _ => return None,
        })
    }

    /// Whether it reaches the target's debug port, which takes [`Self::EnterSwd`] first.
    pub(super) fn needs_swd(&self) -> bool {
        matches!(
            self,
            Self::InitAp(_)
                | Self::ReadRegister(_)
                | Self::WriteRegister(..)
                | Self::ReadMemory(_)
                | Self::WriteMemory(_)
        )
    }
}

struct Packet([u8; COMMAND_BYTES]);

impl Packet {
    fn half_word(&self, at: usize) -> u16 {
        u16::from_le_bytes([self.0[at], self.0[at + 1]])
    }

    fn word(&self, at: usize) -> u32 {
        u32::from(self.half_word(at)) | u32::from(self.half_word(at + 2)) << 16
    }

    fn register(&self) -> Option<Register> {
        let offset = self.0[4];
        Some(match self.half_word(2) {
            DEBUG_PORT => Register::Dp(offset),
            port => Register::Ap(AccessPort(port.try_into().ok()?), offset),
        })
    }

    fn block(&self, width: Width) -> Option<Block> {
        let address = self.word(2);
        let bytes = usize::from(self.half_word(6));
        let is_aligned =
            address.is_multiple_of(width as u32) && bytes.is_multiple_of(width as usize);
        let port = AccessPort(self.0[8]);
        (is_aligned && bytes > 0).then_some(Block { port, address, bytes, width })
    }
}
