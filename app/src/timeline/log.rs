//! Puts what is written to stimulus ports together into lines.

use std::collections::BTreeMap;

use swoscope_decoder::{Cycles, Port};

use super::{Sample, Sink, TaskId};
use crate::text::harmless;

/// Text with no line ends is broken after this many bytes.
const LONGEST_LINE: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    /// When its first byte was written, and by whom.
    pub(crate) at: Cycles,
    pub(crate) task: Option<TaskId>,
    pub(crate) port: Port,
    pub(crate) text: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    unfinished: BTreeMap<Port, (Sample, Vec<u8>)>,
}

impl Log {
    pub(super) fn push(&mut self, port: Port, sample: &Sample, sink: &mut impl Sink) {
        let Some((width, value)) = sample.value else { return };
        // A word that holds less than four characters is padded with zeros.
        for byte in value
            .to_le_bytes()
            .into_iter()
            .take(width.bytes())
            .filter(|byte| ![0, b'\r'].contains(byte))
        {
            let is_inside_character = byte & 0xc0 == 0x80;
            if self.unfinished.get(&port).is_some_and(|(_, bytes)| {
                bytes.len() >= LONGEST_LINE + if is_inside_character { 3 } else { 0 }
            }) {
                self.end_line(port, "", sink);
            }
            let (_, bytes) = self.unfinished.entry(port).or_insert_with(|| (*sample, Vec::new()));
            if byte == b'\n' { self.end_line(port, "", sink) } else { bytes.push(byte) }
        }
    }

    /// Ends every line with `suffix`: text from after a gap must not be joined on.
    pub(super) fn end_lines(&mut self, suffix: &str, sink: &mut impl Sink) {
        while let Some(&port) = self.unfinished.keys().next() {
            self.end_line(port, suffix, sink);
        }
    }

    fn end_line(&mut self, port: Port, suffix: &str, sink: &mut impl Sink) {
        if let Some((first, bytes)) = self.unfinished.remove(&port) {
            let text = harmless(&String::from_utf8_lossy(&bytes).replace('\t', "    ")) + suffix;
            sink.line(&Line { at: first.at, task: first.task, port, text });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{Lines, load_into};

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
