//! Keeps the folders true to the design: each uses only those before it.

use std::fs;
use std::path::{Path, PathBuf};

const ROOMS: [&str; 9] =
    ["base", "model", "ingest", "storage", "analysis", "export", "session", "ui", "cli"];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file of a module, with its code up to its tests.
fn product_code(module: &Path) -> Vec<(PathBuf, String)> {
    if module.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    }
    if module.is_dir() {
        let entries = fs::read_dir(module).unwrap();
        return entries.flat_map(|entry| product_code(&entry.unwrap().path())).collect();
    }
    let file = module.with_extension("rs");
    let text = fs::read_to_string(&file).unwrap().replace("\r\n", "\n");
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    vec![(file, code.into())]
}

/// The files of `module` that have `word` as a whole.
fn users(module: &str, word: &str) -> Vec<PathBuf> {
    let has_it = |code: &str| {
        let mut ends = code.match_indices(word).map(|(start, _)| &code[start + word.len()..]);
        ends.any(|rest| !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
    };
    let files = product_code(&source_folder().join(module));
    files.into_iter().filter(|(_, code)| has_it(code)).map(|(file, _)| file).collect()
}

#[track_caller]
fn assert_unused(module: &str, word: &str) {
    assert_eq!(users(module, word), [] as [PathBuf; 0], "{module} must not use {word}");
}

#[test]
fn a_room_uses_only_those_before_it() {
    assert!(!users("session", "crate::analysis").is_empty(), "the search finds what is there");
    for (place, room) in ROOMS.iter().enumerate() {
        for later in ROOMS[place + 1..].iter().chain(&["dev"]) {
            assert_unused(room, &format!("crate::{later}"));
        }
    }
}

#[test]
fn only_the_window_knows_egui() {
    for room in ROOMS.iter().filter(|&&room| room != "ui") {
        assert_unused(room, "eframe");
    }
}

#[test]
fn only_the_adapters_know_which_protocol_a_trace_has() {
    for module in ROOMS.iter().filter(|&&room| room != "ingest").chain(&["ingest/builder"]) {
        for word in ["is_rtt", ".protocol()", ".mark_in"] {
            assert_unused(module, word);
        }
    }
}
