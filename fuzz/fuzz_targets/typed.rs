//! What users type: budgets, triggers, watches, and numbers with units.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| swoscope::fuzzing::typed(text));
