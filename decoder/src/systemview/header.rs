//! The lines of text before a file's streams. Each starts with a semicolon.

/// A header that goes on for longer is taken to have ended.
const MAX_BYTES: usize = 64 * 1024;
const MAX_CORES: usize = 16;

/// Whether a file that starts with `head` is one of SystemView's.
pub fn has_header(head: &[u8]) -> bool {
    let has = |wanted: &[u8]| head.windows(wanted.len()).any(|bytes| bytes == wanted);
    (head.starts_with(b";\n;") || head.starts_with(b";\r\n;"))
        && (has(b"SystemView") || has(super::packet::SYNC))
}

#[derive(Debug)]
pub(super) struct Header {
    pub(super) len: usize,
    /// Where each core's stream starts after it, in order.
    pub(super) offsets: Vec<u64>,
}

impl Header {
    /// The header at the front of `bytes`, which may be empty. `None` if it may go on.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut header = Self { len: 0, offsets: vec![0] };
        while header.len < MAX_BYTES && *bytes.get(header.len)? == b';' {
            let rest = &bytes[header.len..];
            let Some(end) = rest.iter().position(|&byte| byte == b'\n' || byte == 0) else {
                return (rest.len() >= MAX_BYTES).then_some(header);
            };
            header.offsets.extend(offset_in(&String::from_utf8_lossy(&rest[1..end])));
            header.len += end + usize::from(rest[end] == b'\n');
        }
        header.offsets.sort_unstable();
        header.offsets.dedup();
        header.offsets.truncate(MAX_CORES);
        Some(header)
    }
}

/// Of a line such as `Offset Core1 12262`.
fn offset_in(line: &str) -> Option<u64> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["Offset", core, offset] if core.starts_with("Core") => offset.parse().ok(),
        _ => None,
    }
}
