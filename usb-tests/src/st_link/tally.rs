//! Counts of USB commands, by kind.

use std::ops::Sub;

use super::command::{Command, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    /// Asks how many SWO bytes wait.
    SwoPoll,
    MemoryRead,
    MemoryWrite,
    /// Asks how the last read or write of memory went.
    MemoryStatus,
    ApRegister,
    DpRegister,
    /// Versions, modes, speeds, NRST, and starting and stopping SWO.
    Other,
}

impl CommandKind {
    pub const ALL: [Self; 7] = [
        Self::SwoPoll,
        Self::MemoryRead,
        Self::MemoryWrite,
        Self::MemoryStatus,
        Self::ApRegister,
        Self::DpRegister,
        Self::Other,
    ];

    fn of(command: Command) -> Self {
        match command {
            Command::CountSwo => Self::SwoPoll,
            Command::ReadMemory(_) => Self::MemoryRead,
            Command::WriteMemory(_) => Self::MemoryWrite,
            Command::MemoryStatus => Self::MemoryStatus,
            Command::ReadRegister(register) | Command::WriteRegister(register, _) => match register
            {
                Register::Ap(..) => Self::ApRegister,
                Register::Dp(_) => Self::DpRegister,
            },
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    commands: [u32; CommandKind::ALL.len()],
    /// Transfers from the SWO endpoint. They follow a poll, and are not commands.
    pub swo_reads: u32,
}

impl Tally {
    pub fn of(&self, kind: CommandKind) -> u32 {
        self.commands[kind as usize]
    }

    pub fn commands(&self) -> u32 {
        self.commands.iter().sum()
    }

    /// Reads and writes of a register or a block of memory.
    pub fn memory_accesses(&self) -> u32 {
        self.of(CommandKind::MemoryRead) + self.of(CommandKind::MemoryWrite)
    }

    pub(super) fn count(&mut self, command: Command) {
        self.commands[CommandKind::of(command) as usize] += 1;
    }
}

impl Sub for Tally {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            commands: CommandKind::ALL.map(|kind| self.of(kind) - earlier.of(kind)),
            swo_reads: self.swo_reads - earlier.swo_reads,
        }
    }
}
