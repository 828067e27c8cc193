//! A passage gives the events that were first decoded, from memory and from any kind of file.

use std::path::Path;

use super::*;

const PASSAGE_BYTES: usize = 3000;

pub(super) fn replayed(passage: &Passage) -> Result<Vec<Event>, Error> {
    let mut events = Vec::new();
    passage.replay(|batch| events.extend_from_slice(batch)).map(|()| events)
}

#[track_caller]
fn check(outcome: &Outcome) {
    assert!(outcome.passages.len() > 8, "{}", outcome.passages.len());
    let mut from = 0;
    for (passage, to) in &outcome.passages {
        assert!(replayed(passage).unwrap() == outcome.events[from..*to]);
        passage.release();
        assert!(replayed(passage).unwrap() == outcome.events[from..*to]);
        let held = passage.memory_bytes();
        assert!(held < 6000, "a passage starts where few events are held, not {held} bytes");
        from = *to;
    }
}

fn open(path: &Path) -> Outcome {
    let input = Input::File(path.into());
    Outcome::of(Capture::open_in_passages(input, Overrides::default(), PASSAGE_BYTES)).ok()
}

#[test]
fn passages_come_back_from_a_live_recording_a_damaged_one_and_a_raw_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live.swo");
    let mut live = plan(&board_that(Board::reset), 3.0, |_| {});
    live.destination = Some(Destination::new(path.clone()));
    live.passage_bytes = Some(PASSAGE_BYTES);
    let outcome = Outcome::of(Capture::start(live)).ok();
    assert!(!outcome.breaks().is_empty() && outcome.events == Outcome::of_file(&path).events);
    check(&outcome);

    let raw = folder.path().join("raw.bin");
    copy_raw::<_, Box<dyn std::error::Error>>(&Input::File(path.clone()), || {
        Ok(std::fs::File::create(&raw)?)
    })
    .unwrap();
    check(&open(&raw));

    let mut bytes = std::fs::read(&path).unwrap();
    for at in (30_000..bytes.len()).step_by(21_000) {
        bytes[at] ^= 1;
    }
    std::fs::write(&path, bytes).unwrap();
    check(&open(&path));
}

#[test]
fn a_file_that_was_overwritten_gives_an_error_and_no_other_events() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bytes = |delta: u8| [0x0e, 15, 0x10, 0xc0, delta, 0x0e, 15, 0x20, 0xc0, 9].repeat(1000);
    std::fs::write(&file, bytes(50)).unwrap();
    let (passage, _) = &open(file.path()).passages[1];
    std::fs::write(&file, bytes(51)).unwrap();
    assert!(replayed(passage).is_ok());
    passage.release();
    assert!(matches!(replayed(passage), Err(Error::Gone)));
}

#[cfg(unix)]
#[test]
fn passages_of_a_pipe_come_back_from_a_copy() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let bytes = [0x0e, 15, 0x10, 0xc0, 50, 0x0e, 15, 0x20, 0xc0, 9].repeat(4000);
    std::io::Write::write_all(&mut writer, &bytes).unwrap();
    drop(writer);
    check(&open(format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader)).as_ref()));
}
