//! What probe-rs's errors mean to a user.

use std::error::Error;
use std::io::ErrorKind;

use crate::Diagnosis;

pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string().trim_end_matches('.').into()
}

/// Some drivers pass the system's or the probe's error on only as text.
fn says(error: &dyn Error, words: &str) -> bool {
    root_cause(error).to_lowercase().contains(words)
}

fn io_kind(error: &(dyn Error + 'static)) -> Option<ErrorKind> {
    std::iter::successors(Some(error), |&error| error.source())
        .find_map(|cause| cause.downcast_ref::<std::io::Error>())
        .map(std::io::Error::kind)
}

/// Whether the target asked for more time, as one does whose bus has no clock.
pub(super) fn is_wait(error: &dyn Error) -> bool {
    says(error, "wait")
}

pub(super) fn why_unanswered(error: &(dyn Error + 'static)) -> Diagnosis {
    match io_kind(error) {
        Some(ErrorKind::ConnectionAborted | ErrorKind::NotConnected) => Diagnosis::Unplugged,
        _ => Diagnosis::NoAnswer { cause: root_cause(error) },
    }
}

pub(super) fn why_not_open(error: &(dyn Error + 'static)) -> Diagnosis {
    match io_kind(error) {
        Some(ErrorKind::PermissionDenied) => Diagnosis::NoPermission,
        Some(ErrorKind::ResourceBusy) => Diagnosis::ProbeBusy,
        _ if says(error, "permission denied") || says(error, "errno 13") => Diagnosis::NoPermission,
        _ if says(error, "busy") || says(error, "errno 16") => Diagnosis::ProbeBusy,
        Some(ErrorKind::NotFound) => Diagnosis::NoProbe,
        _ => Diagnosis::ProbeFailed { cause: root_cause(error) },
    }
}
