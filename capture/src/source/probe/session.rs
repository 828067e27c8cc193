//! The one loop that every probe capture runs: set up, read and check, and put everything back.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use swoscope_decoder::TransportLoss;

use super::ProbeOptions;
use super::connection::{Connection, PATIENCE};
use super::transport::{self, Successor, Transport};
use crate::recording::Record;
use crate::source::Feed;
use crate::{Diagnosis, Error};

pub(crate) fn capture(options: &ProbeOptions, reset: bool, feed: &mut Feed) -> Result<(), Error> {
    let mut connection = Connection::open(options, reset, feed)?;
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| trace(&mut connection, options, reset)));
    // Even after a panic. A `Drop` would abort the program if the driver panicked again.
    let restored = connection.target.restore();
    match outcome {
        Ok(result) => result.and(restored)?,
        Err(payload) => panic::resume_unwind(payload),
    }
    Ok(())
}

fn trace(
    connection: &mut Connection<'_>,
    options: &ProbeOptions,
    reset: bool,
) -> Result<(), Diagnosis> {
    let mut transport = transport::start(connection, options, reset)?;
    let result = loop {
        let result = stream(&mut *transport, connection);
        transport.stop(connection, result.as_ref().err());
        let Ok(Some(successor)) = result else { break result.map(drop) };
        connection.feed.send(Record::Loss(TransportLoss::PlanChange));
        transport = successor.start(connection, options)?;
    };
    // A short capture can end before the comparison has.
    while result.is_ok() && connection.check_flash() {}
    result
}

/// Runs until the capture ends, or another transport is to take over.
fn stream(
    transport: &mut dyn Transport,
    connection: &mut Connection<'_>,
) -> Result<Option<Successor>, Diagnosis> {
    let mut next_check = Duration::ZERO;
    let mut last_answer = connection.now();
    while !connection.feed.should_stop() {
        let is_patient = connection.now() < last_answer + PATIENCE;
        let mut turn = || {
            let read_until = transport.read(connection)?;
            if read_until < next_check {
                return transport.idle(connection);
            }
            next_check = read_until + transport.check_interval();
            transport.check(connection)?;
            last_answer = connection.now();
            Ok(())
        };
        match turn() {
            Ok(()) => {}
            Err(Diagnosis::NoAnswer { .. }) if is_patient => transport.missed_answer(connection),
            Err(diagnosis) => return Err(diagnosis),
        }
        let now = connection.now();
        connection.feed.heartbeat(transport.diagnosis(now));
        if let Some(successor) = transport.successor(connection) {
            return Ok(Some(successor));
        }
    }
    Ok(None)
}
