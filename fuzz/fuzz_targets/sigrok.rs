//! A sigrok session's metadata and samples, in an archive whose checksums are right.

#![no_main]

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in ["metadata", "logic-1-1"].into_iter().zip(input.splitn(2, |&b| b == 0)) {
        zip.start_file(name, options).expect("it is in memory");
        zip.write_all(bytes).expect("it is in memory");
    }
    swoscope::fuzzing::file(zip.finish().expect("it is in memory").get_ref());
});
