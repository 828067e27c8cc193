//! Puts what is written to stimulus ports together into lines.

use std::collections::BTreeMap;

use swoscope_decoder::Port;

use crate::base::text::escape_controls;
use crate::ingest::Sink;
use crate::model::{LogLine, Sample};

/// Text with no line ends is broken after this many bytes.
const MAX_LINE_BYTES: usize = 400;
/// It is broken between characters, which have at most this many bytes after their first.
const MAX_CONTINUATION_BYTES: usize = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct LineAssembler {
    /// Each port's bytes since its last line end, and the sample that had the first of them.
    unfinished: BTreeMap<Port, (Sample, Vec<u8>)>,
}

impl LineAssembler {
    pub(super) fn push(&mut self, port: Port, sample: &Sample, sink: &mut impl Sink) {
        let Some((width, value)) = sample.value else { return };
        for &byte in &value.to_le_bytes()[..width.bytes()] {
            // A word that holds less than four characters is padded with zeros.
            if byte == 0 || byte == b'\r' {
                continue;
            }
            let is_inside_character = byte & 0xc0 == 0x80;
            let limit =
                MAX_LINE_BYTES + if is_inside_character { MAX_CONTINUATION_BYTES } else { 0 };
            if self.unfinished.get(&port).is_some_and(|(_, bytes)| bytes.len() >= limit) {
                self.end(port, "", sink);
            }
            let (_, bytes) = self.unfinished.entry(port).or_insert_with(|| (*sample, Vec::new()));
            if byte == b'\n' { self.end(port, "", sink) } else { bytes.push(byte) }
        }
    }

    /// Ends every line with `suffix`: text from after a gap must not be joined on.
    pub(super) fn end_all(&mut self, suffix: &str, sink: &mut impl Sink) {
        while let Some(&port) = self.unfinished.keys().next() {
            self.end(port, suffix, sink);
        }
    }

    fn end(&mut self, port: Port, suffix: &str, sink: &mut impl Sink) {
        if let Some((first, bytes)) = self.unfinished.remove(&port) {
            let text = escape_controls(&String::from_utf8_lossy(&bytes).replace('\t', "    "));
            sink.line(&LogLine { at: first.at, task: first.task, port, text: text + suffix });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::dev::testing::{Lines, load_into};

    #[test]
    fn lines_are_joined_for_each_port_and_never_across_a_gap() {
        let write = |port: u8, text: &[u8]| {
            text.iter().flat_map(|&byte| [port << 3 | 1, byte]).collect::<Vec<_>>()
        };
        let parts = [
            write(0, b"gr\xc3"),
            write(1, b"other\r\n"),
            write(0, b"\xbcn\x1b[2J\ncut"),
            vec![0x70, 0x03, b'o', b'k', 0, 0],
        ];
        let trace = load_into::<Lines>(&parts.concat(), Default::default());
        let lines: Vec<_> =
            trace.sink().0.iter().map(|line| (line.port.0, line.text.as_str())).collect();
        assert_eq!(lines, [(1, "other"), (0, "grün\\u{1b}[2J"), (0, "cut [gap]"), (0, "ok")]);
    }
}
