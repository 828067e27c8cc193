//! What an ST-LINK has been sent.

use swoscope_capture::Baud;

use super::Tally;
use super::command::Command;

#[derive(Debug, Default)]
pub(crate) struct Log {
    pub(crate) tally: Tally,
    /// The rate in each command that started the SWO receiver.
    pub(crate) bauds: Vec<Baud>,
    /// Commands that are unknown, malformed or out of turn.
    pub(crate) violations: Vec<String>,
}

impl Log {
    pub(super) fn note(&mut self, command: Command) {
        self.tally.count(command);
        if let Command::StartSwo(baud) = command {
            self.bauds.push(baud);
        }
    }
}
