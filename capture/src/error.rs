use std::io;

use swoscope_decoder::StreamId;

/// Why a source cannot be used. Each message names the cause and, where there is one, the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {name}: {}", describe(.cause))]
    Read { name: String, cause: io::Error },

    #[error("{name} is empty. Check that the capture ran and that SWO was switched on")]
    Empty { name: String },

    #[error("{name} is {what}, not a trace. {cure}")]
    NotATrace { name: String, what: &'static str, cure: &'static str },

    #[error("{name} holds formatter frames, but none of its streams is ITM")]
    NoItm { name: String },

    #[error("{name} has no ITM stream {}. It has: {}", .asked.0, list(.found))]
    NoSuchStream { name: String, asked: StreamId, found: Vec<StreamId> },
}

fn list(streams: &[StreamId]) -> String {
    let ids: Vec<_> = streams.iter().map(|id| id.0.to_string()).collect();
    if ids.is_empty() { "none".into() } else { ids.join(", ") }
}

/// An I/O error in plain words.
fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "no such file or folder. Check the path".into(),
        io::ErrorKind::PermissionDenied => "permission denied. Check its owner and mode".into(),
        io::ErrorKind::IsADirectory => "it is a folder. Name a file inside it".into(),
        _ => error.to_string(),
    }
}
