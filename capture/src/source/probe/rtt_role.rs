//! Tells from what an RTT channel holds whether it is text. One odd read never settles that.

use swoscope_decoder::rtt::Timer;

/// It takes this many bytes to show for good what a channel is.
const PROOF_BYTES: usize = 64;
/// Text has at least this many bytes for each run of NULs. The shortest frames of defmt have two.
const MIN_STRING_BYTES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It has had nothing in it.
    Unknown,
    Marks(Timer),
    Text {
        seen_bytes: usize,
    },
    /// What waits in it is no text so far, and stays there to be judged again when it has grown.
    Doubtful {
        waiting_bytes: usize,
    },
    Defmt,
    /// Something else that is binary. It is left for its own reader.
    Foreign,
}

impl Role {
    /// Whether to read a channel in which this many bytes wait.
    pub(super) fn wants(self, waiting: usize) -> bool {
        match self {
            Self::Foreign => false,
            Self::Doubtful { waiting_bytes } => waiting > 0 && waiting != waiting_bytes,
            Self::Unknown | Self::Marks(_) | Self::Text { .. } | Self::Defmt => waiting > 0,
        }
    }

    /// The role of a channel in which `bytes` were found waiting.
    pub(super) fn after(self, bytes: &[u8]) -> Self {
        let seen_bytes = match self {
            Self::Marks(_) | Self::Defmt | Self::Foreign => return self,
            Self::Text { seen_bytes } => seen_bytes,
            Self::Unknown | Self::Doubtful { .. } => 0,
        };
        if seen_bytes >= PROOF_BYTES || is_text(bytes) || is_c_strings(bytes) {
            Self::Text { seen_bytes: seen_bytes.saturating_add(bytes.len()) }
        } else if without_nuls(bytes).len() < PROOF_BYTES {
            Self::Doubtful { waiting_bytes: bytes.len() }
        } else {
            Self::Foreign
        }
    }
}

pub(super) fn without_nuls(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().filter(|&byte| byte != 0).collect()
}

/// A piece of text may start or end inside a character. SEGGER's terminal switch is `0xff` and a digit.
fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().filter(|&&byte| is_binary(byte)).count() * 20 <= bytes.len()
}

/// Whether it is flawless text that was written with its terminators, or with padding.
fn is_c_strings(bytes: &[u8]) -> bool {
    let text = without_nuls(bytes);
    let nul_runs = bytes.chunk_by(|a, b| a == b).filter(|run| run[0] == 0).count();
    text.len() >= MIN_STRING_BYTES * nul_runs
        && !text.iter().any(|&byte| is_binary(byte))
        && str::from_utf8(&text).is_ok()
}

fn is_binary(byte: u8) -> bool {
    matches!(byte, 0..=0x06 | 0x0e..=0x1a | 0x1c..=0x1f | 0xf5..=0xfe)
}
