//! Any file, through its importer and the timeline to every export.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| swoscope::fuzzing::file(bytes));
