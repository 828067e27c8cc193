//! An ELF, an SVD file or RTIC source, and the names that come of it.

#![no_main]

use swoscope_decoder::firmware::{Elf, Firmware, Names, Program, RticApp, Svd};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut firmware = Firmware::default();
    firmware.elf = Elf::parse(bytes).ok();
    firmware.elf.iter().for_each(|elf| drop(Program::of(elf)));
    if let Ok(text) = std::str::from_utf8(bytes) {
        firmware.svd = Svd::parse(text).ok();
        firmware.app = Some(RticApp::parse(text, "main.rs", None));
    }
    firmware.names(&Names::default());
    // Otherwise this thread keeps every source that it has parsed.
    proc_macro2::extra::invalidate_current_thread_spans();
});
