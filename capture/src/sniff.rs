//! Tells files that are plainly something else from traces, which have no signature.

const OPEN_A_CAPTURE: &str = "Open the raw bytes that came from the SWO pin";
const UNPACK: &str = "Unpack it, and open the raw SWO bytes inside";

const SIGNATURES: [(&[u8], &str, &str); 14] = [
    (b"\x7fELF", "an ELF program", OPEN_A_CAPTURE),
    (b"MZ\x90\x00", "a Windows program", OPEN_A_CAPTURE),
    (b"\xcf\xfa\xed\xfe", "a macOS program", OPEN_A_CAPTURE),
    (b"\x89PNG\r\n", "a PNG picture", OPEN_A_CAPTURE),
    (b"\xff\xd8\xff", "a JPEG picture", OPEN_A_CAPTURE),
    (b"GIF8", "a GIF picture", OPEN_A_CAPTURE),
    (b"RIFF", "a media file", OPEN_A_CAPTURE),
    (b"%PDF-", "a PDF document", OPEN_A_CAPTURE),
    (b"SQLite format", "a database", OPEN_A_CAPTURE),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"\x1f\x8b\x08", "a gzip archive", UNPACK),
    (b"\xfd7zXZ\x00", "an xz archive", UNPACK),
    (b"\x28\xb5\x2f\xfd", "a zstd archive", UNPACK),
    (b"7z\xbc\xaf", "a 7z archive", UNPACK),
];

/// What the file that starts with `head` is instead of a trace, and what to do about it.
pub(crate) fn other_format(head: &[u8]) -> Option<(&'static str, &'static str)> {
    if let Some(&(_, what, cure)) = SIGNATURES.iter().find(|(magic, ..)| head.starts_with(magic)) {
        return Some((what, cure));
    }
    (is_text(head) && !is_one_port(head)).then_some(("text", OPEN_A_CAPTURE))
}

fn is_text(head: &[u8]) -> bool {
    let utf16 = |body: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = body.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        // Most 16-bit values are letters of some script, so only Latin ones count as evidence.
        let latin = units.iter().filter(|unit| matches!(unit, 9..=13 | 0x20..0x250)).count();
        latin * 10 >= units.len() * 9
    };
    match head {
        [0xff, 0xfe, body @ ..] => utf16(body, u16::from_le_bytes),
        [0xfe, 0xff, body @ ..] => utf16(body, u16::from_be_bytes),
        _ => {
            let text = String::from_utf8_lossy(head);
            let is_control = |c: char| c.is_ascii_control() && !"\t\n\r\x0c\x1b".contains(c);
            // Accents in an older encoding are few, while a trace is full of high bytes.
            !text.contains(is_control) && text.matches('\u{fffd}').count() * 20 <= head.len()
        }
    }
}

/// The header of some stimulus ports is itself printable, so their text looks like prose.
fn is_one_port(head: &[u8]) -> bool {
    let (header, mut every_other) = (head[0], head.iter().step_by(2));
    head.len() >= 4 && header & 7 == 1 && every_other.all(|&byte| byte == header)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(head: &[u8], expected: Option<&str>) {
        assert_eq!(other_format(head).map(|(what, _)| what), expected, "{head:02x?}");
    }

    #[test]
    fn other_files_are_named() {
        check(b"\x7fELF\x01\x01", Some("an ELF program"));
        check(b"Dear reader,\r\nthis is prose.\n", Some("text"));
        check("Grüße, 世界\n".as_bytes(), Some("text"));
        check(b"Ein Gru\xdf aus einer alten Kodierung", Some("text"));
        check(b"\xff\xfeH\0i\0", Some("text"));
    }

    #[test]
    fn traces_are_let_through() {
        check(b"\x01H\x01i\x01\n", None);
        check(b"\tH\ti\t\n", None);
        check(&[0x0e, 0x16, 0x10, 0xc0, 0x1e], None);
        check(&[0xff, 0xfe, 0x0e, 0x16, 0x10, 0xc0, 0x1e, 0x70], None);
    }
}
