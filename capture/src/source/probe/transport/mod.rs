//! The ways of reading trace through a probe, one file for each.
//!
//! A transport sets the target up, reads it, and sends records to the feed. It knows nothing of
//! the other transports, of when the capture ends, or of putting the target back.

mod rtt;
mod swo;
mod swo_line;

use std::time::Duration;

use self::rtt::RttTransport;
use self::swo::SwoTransport;
use super::ProbeOptions;
use super::connection::Connection;
use crate::Diagnosis;

/// Chooses a transport, which sets the target up and sends the first set-up. With `reset`, it also
/// resets the target, to see it start.
pub(super) fn start(
    connection: &mut Connection<'_>,
    options: &ProbeOptions,
    reset: bool,
) -> Result<Box<dyn Transport>, Diagnosis> {
    if options.rtt || connection.target.chip.lack_of_swo().is_some() {
        return Ok(Box::new(RttTransport::start(connection, options, reset)?));
    }
    Ok(Box::new(SwoTransport::start(connection, options, reset)?))
}

/// Each turn of the session's loop calls `read`, and then `check` if that is due, or else `idle`.
pub(super) trait Transport {
    /// Takes the trace that is waiting, and returns the host's time up to which it has been taken.
    fn read(&mut self, connection: &mut Connection<'_>) -> Result<Duration, Diagnosis>;

    /// There is nothing else to do until the next read.
    fn idle(&self, _connection: &Connection<'_>) {}

    fn check_interval(&self) -> Duration;

    /// Looks for resets, halts and other changes, and passes on what they leave in no doubt.
    fn check(&mut self, connection: &mut Connection<'_>) -> Result<(), Diagnosis>;

    /// The target did not answer `read` or `check`, and is given more time.
    fn missed_answer(&mut self, _connection: &mut Connection<'_>) {}

    /// What is wrong, if anything.
    fn diagnosis(&self, now: Duration) -> Option<&Diagnosis>;

    /// Passes on all that it still holds, since the capture is ending.
    fn stop(&mut self, connection: &mut Connection<'_>, failure: Option<&Diagnosis>);
}
