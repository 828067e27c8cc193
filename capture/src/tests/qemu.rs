//! Firmware in QEMU, whose RAM is read and written through the GDB stub.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use swoscope_decoder::Address;
use swoscope_decoder::firmware::{Elf, Program};

use crate::Diagnosis;
use crate::source::probe::rtt_channels::Memory;

pub(super) struct Qemu(Child, BufReader<ChildStdout>);

impl Qemu {
    pub(super) fn start(elf: &Path) -> Self {
        let flags = "-M netduinoplus2 -display none -monitor none -serial none -icount shift=3,sleep=off -S -gdb stdio -kernel";
        let mut command = Command::new("qemu-system-arm");
        let mut child = command
            .args(flags.split(' '))
            .arg(elf)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn ask(&mut self, packet: &str) -> String {
        let sum = packet.bytes().fold(0u8, u8::wrapping_add);
        self.0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("+${packet}#{sum:02x}").as_bytes())
            .unwrap();
        let mut answer = Vec::new();
        self.1.skip_until(b'$').and_then(|_| self.1.read_until(b'#', &mut answer)).unwrap();
        assert_eq!(answer.pop(), Some(b'#'), "QEMU has ended");
        String::from_utf8(answer).unwrap()
    }

    pub(super) fn break_at(&mut self, elf: &Elf, function: &str) {
        let program = Program::of(elf);
        let found = program.functions().iter().find(|it| it.name == function).unwrap();
        self.ask(&format!("Z0,{:x},2", found.code.start.0));
    }

    /// Runs to the breakpoint so many times.
    pub(super) fn run(&mut self, times: usize) {
        for _ in 0..times {
            self.ask("s");
            self.ask("c");
        }
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

impl Memory for Qemu {
    fn read_bytes(&mut self, address: Address, len: u32) -> Result<Vec<u8>, Diagnosis> {
        let part = |offset: u32| {
            self.ask(&format!("m{:x},{:x}", address.0 + offset, (len - offset).min(1024)))
        };
        let hex: String = (0..len).step_by(1024).map(part).collect();
        let byte = |at: usize| u8::from_str_radix(hex.get(2 * at..2 * at + 2)?, 16).ok();
        (0..len as usize)
            .map(byte)
            .collect::<Option<_>>()
            .ok_or(Diagnosis::NoAnswer { cause: hex.clone() })
    }

    fn write_word(&mut self, address: Address, value: u32) -> Result<(), Diagnosis> {
        assert_eq!(self.ask(&format!("M{:x},4:{:08x}", address.0, value.swap_bytes())), "OK");
        Ok(())
    }
}
