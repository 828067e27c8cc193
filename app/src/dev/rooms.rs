//! Keeps the folders true to the design: each uses only those before it.

use std::fs;
use std::path::{Path, PathBuf};

const ROOMS: [&str; 9] =
    ["base", "model", "ingest", "storage", "analysis", "export", "session", "ui", "cli"];

const WINDOW_PARTS: [&str; 6] = ["widgets", "scene", "panels", "gantt", "tabs", "app"];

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
    if module.extension().is_some_and(|extension| extension != "rs") {
        return Vec::new();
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

/// The first names of each path that goes on from `prefix`, as `a` and `b` of `prefix{a, b::C}`.
fn names_after<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let is_name = |character: char| character.is_alphanumeric() || character == '_';
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        let paths = match rest.strip_prefix('{') {
            Some(group) => group.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        };
        names.extend(paths.iter().filter_map(|path| path.trim().split(|c| !is_name(c)).next()));
    }
    names
}

#[test]
fn a_part_of_the_window_uses_only_those_before_it() {
    assert!(!users("ui/tabs", "crate::ui::scene").is_empty(), "the search finds what is there");
    for (place, part) in WINDOW_PARTS.iter().enumerate() {
        let folder = source_folder().join("ui").join(part);
        for (file, code) in product_code(&folder) {
            for used in names_after(&code, "crate::ui::") {
                assert!(WINDOW_PARTS[..=place].contains(&used), "{file:?} must not use ui::{used}");
            }
            // Another part is named as `crate::ui::part`, or the search above would miss it.
            let depth = file.strip_prefix(&folder).unwrap().iter().count();
            let way_out = "super::".repeat(depth + usize::from(!file.ends_with("mod.rs")));
            assert!(!code.contains(&way_out), "{file:?} leaves its part by {way_out}");
        }
    }
}

#[test]
fn the_window_has_nothing_beside_its_parts() {
    for entry in fs::read_dir(source_folder().join("ui")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let mut known = WINDOW_PARTS.iter().chain(&["mod.rs", "dev", "tests"]);
        assert!(name.starts_with('.') || known.any(|&known| known == name), "ui/{name}");
    }
}

#[test]
fn no_files_of_one_folder_of_the_window_use_each_other_in_a_circle() {
    let mut files = product_code(&source_folder().join("ui"));
    files.retain(|(file, _)| !file.ends_with("mod.rs"));
    // Whatever uses no sibling that is left is taken away, until only circles are.
    let is_free = |(file, code): &(PathBuf, String), left: &[(PathBuf, String)]| {
        let mut used = names_after(code, "super::")
            .into_iter()
            .map(|name| file.with_file_name(format!("{name}.rs")));
        used.all(|used| left.iter().all(|(other, _)| *other != used))
    };
    while let Some(index) = files.iter().position(|file| is_free(file, &files)) {
        files.remove(index);
    }
    let circle: Vec<_> = files.into_iter().map(|(file, _)| file).collect();
    assert_eq!(circle, [] as [PathBuf; 0]);
}

#[test]
fn the_window_knows_nothing_of_packets() {
    for word in ["EventKind", "Packet", "mark_in"] {
        assert_unused("ui", word);
    }
}
