//! An RTT control block and its channels, in a target's RAM.

#![no_main]

libfuzzer_sys::fuzz_target!(|ram: &[u8]| swoscope_capture::fuzzing::rtt_block(ram));
