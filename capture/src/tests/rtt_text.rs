//! Which RTT channels are read as text.

use swoscope_decoder::Address;

use super::*;
use crate::source::probe::rtt_channels::{ControlBlockSearch, Memory};

const RAM_START: u32 = 0x2000_0000;
/// Offsets in RAM: of the only channel's write offset, and of its buffer.
const WRITE_OFFSET: u32 = 36;
const BUFFER: u32 = 48;
const BUFFER_BYTES: u32 = 1024;

struct Ram(Vec<u8>);

impl Memory for Ram {
    fn read_bytes(&mut self, address: Address, len: u32) -> Result<Vec<u8>, Diagnosis> {
        Ok(self.0[(address.0 - RAM_START) as usize..][..len as usize].into())
    }

    fn write_word(&mut self, address: Address, value: u32) -> Result<(), Diagnosis> {
        self.0[(address.0 - RAM_START) as usize..][..4].copy_from_slice(&value.to_le_bytes());
        Ok(())
    }
}

/// Firmware makes these `writes` to a channel, and the host polls after each.
#[track_caller]
fn check(writes: &[&[u8]], expected: &str) {
    let mut ram = Ram(b"SEGGER RTT\0\0\0\0\0\0".to_vec());
    for word in [1, 0, 0, RAM_START + BUFFER, BUFFER_BYTES, 0, 0, 0] {
        ram.0.extend(word.to_le_bytes());
    }
    ram.0.resize((BUFFER + BUFFER_BYTES) as usize, 0);
    let mut search = ControlBlockSearch::at(Address(RAM_START));
    let mut channels = search.step(&mut ram, 4).unwrap();
    let mut text = Vec::new();
    let mut written = 0;
    for bytes in writes {
        ram.0[(BUFFER + written) as usize..][..bytes.len()].copy_from_slice(bytes);
        written += bytes.len() as u32;
        ram.write_word(Address(RAM_START + WRITE_OFFSET), written).unwrap();
        for record in channels.poll(&mut ram).unwrap().unwrap().text.chunks(8) {
            text.extend(record[4..].iter().take_while(|&&byte| byte != 0));
        }
    }
    assert_eq!(String::from_utf8_lossy(&text), expected);
}

#[test]
fn a_read_with_a_nul_does_not_silence_a_channel() {
    check(&[b"boot\n", b"ok\n\0", b"speed 3000\n"], "boot\nok\nspeed 3000\n");
    check(&[b"boot\n", b"\0", b"speed 3000\n"], "boot\nspeed 3000\n");
    check(&[b"\0", b"boot\n"], "boot\n");
    check(&[b"one\0", b"two\0", b"six\0"], "onetwosix");
    check(&[b"boot\n", &[0; 200], b"ok\n"], "boot\nok\n");
}

#[test]
fn nor_does_any_other_stray_byte() {
    let line = "the motor has reached its speed\n";
    check(&[b"\x01", line.as_bytes()], &format!("\x01{line}"));
    let lines = line.repeat(2);
    check(&[lines.as_bytes(), &[2; 99], b"ok\n"], &format!("{lines}{}ok\n", "\x02".repeat(99)));
}

#[test]
fn a_binary_channel_is_left_alone() {
    // As defmt frames a message that has no arguments.
    let frame: &[u8] = &[0x02, 0x7e, 0x00];
    check(&[frame; 100], "");
    check(&[b"A~\0".as_slice(); 100], "");
    check(&[&frame.repeat(40), &[b'a'; 800]], "");
}
