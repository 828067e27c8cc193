use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use swoscope_decoder::{Hz, TransportLoss};
use tempfile::TempDir;

use super::*;

fn record_to(path: &Path, board: &SimulatedBoard, seconds: f64) -> Outcome {
    let destination = Some(Destination::new(path.into()));
    Outcome::of(Capture::start(Live { destination, ..plan(board, seconds, |_| {}) }))
}

fn recorded(board: &SimulatedBoard, seconds: f64) -> (TempDir, PathBuf, Outcome) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("capture.swo");
    let outcome = record_to(&path, board, seconds).ok();
    (folder, path, outcome)
}

#[test]
fn reopening_gives_the_same_events_and_setups_as_live() {
    let board = board_that(Board::reset);
    board
        .lock()
        .incidents
        .push_back((Duration::from_secs(2), Box::new(|board| board.clock_hz = 84_000_000)));
    let (_folder, path, live) = recorded(&board, 3.0);
    let replayed = Outcome::of_file(&path).ok();
    assert_eq!((live.breaks().len(), replayed.was_cut_short), (2, false));
    assert!(replayed.events == live.events);
    assert_eq!(replayed.setups, live.setups);
}

#[test]
fn a_file_that_is_cut_anywhere_opens_up_to_the_cut() {
    let (_folder, path, live) = recorded(&board(), 0.5);
    let whole = std::fs::read(&path).unwrap();
    let setups = 2 * live.setups.len() * ron::to_string(&live.setups[0]).unwrap().len();
    for len in (20..whole.len()).step_by(397) {
        std::fs::write(&path, &whole[..len]).unwrap();
        let outcome = Outcome::of_file(&path).ok();
        assert!(outcome.was_cut_short && outcome.breaks().is_empty());
        let sure = outcome.events.len().saturating_sub(4);
        assert!(outcome.events[..sure] == live.events[..sure]);
        // The cut costs the chunk that it is in.
        assert!(
            sure + 1300 > live.events.len() * len.saturating_sub(setups) / (whole.len() - setups),
            "{sure} events in {len} bytes"
        );
    }
}

#[test]
fn a_damaged_chunk_costs_only_itself() {
    let (_folder, path, live) = recorded(&board(), 0.5);
    let whole = std::fs::read(&path).unwrap();
    let mut gaps = 0;
    for at in (0..whole.len() - 40).step_by(211).chain(0..24) {
        let mut damaged = whole.clone();
        if at % 2 == 0 {
            damaged[at] ^= 0x10;
        } else {
            damaged.remove(at);
        }
        std::fs::write(&path, damaged).unwrap();
        let outcome = Outcome::of_file(&path).ok();
        assert_eq!(outcome.setups, live.setups, "at {at}");
        if outcome.events != live.events {
            assert_eq!(
                outcome.breaks(),
                [GapCause::Transport(TransportLoss::DamagedFile)],
                "at {at}"
            );
            // A chunk holds about 30 ms.
            assert!(outcome.events.len() * 10 > live.events.len() * 9, "at {at}");
            gaps += 1;
        }
    }
    assert!(gaps > 100);
}

#[test]
fn a_full_disk_is_an_error_that_keeps_what_was_written() {
    struct SmallDisk(Arc<Mutex<Vec<u8>>>);
    impl Write for SmallDisk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let mut disk = self.0.lock();
            let len = bytes.len().min(50_000 - disk.len());
            disk.extend(&bytes[..len]);
            if len == 0 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(len) }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let disk = Arc::new(Mutex::new(Vec::new()));
    let small_disk = SmallDisk(Arc::clone(&disk));
    let endless = Live::new(Source::simulated(board()));
    let outcome = Outcome::of(Capture::spawn(move |updates, control, commands| {
        let record = |entries: crossbeam_channel::Receiver<recording::SharedEntry>| {
            let written = recording::RecordingWriter::new(small_disk).and_then(|mut writer| {
                entries.iter().try_for_each(|(entry, _)| writer.write(&entry))
            });
            written.map_err(|cause| Error::Write { name: "x.swo".into(), cause })
        };
        let decode = |messages| live::decode(&endless, messages, updates);
        live::run_stages(&endless, control, commands, record, decode)
    }));
    assert!(outcome.error.unwrap().to_string().contains("the disk is full"));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &*disk.lock()).unwrap();
    assert!(Outcome::of_file(file.path()).ok().ticks_at_the_end() > 200);
}

#[test]
fn nothing_is_overwritten_unasked_or_for_nothing() {
    let (folder, path, _) = recorded(&board(), 0.1);
    let before = std::fs::read(&path).unwrap();
    assert!(matches!(record_to(&path, &board(), 0.2).error, Some(Error::Exists { .. })));

    let absent = board();
    absent.set_plugged(false);
    let destination = Some(Destination { replace: true, ..Destination::new(path.clone()) });
    let failed = Outcome::of(Capture::start(Live {
        destination: destination.clone(),
        ..plan(&absent, 0.2, |_| {})
    }));
    assert_eq!(
        (failed.refusal(), std::fs::read(&path).unwrap() == before),
        (Diagnosis::NoProbe, true)
    );
    Outcome::of(Capture::start(Live { destination, ..plan(&board(), 0.2, |_| {}) })).ok();
    assert!(std::fs::read(&path).unwrap().len() > before.len());

    let nowhere = folder.path().join("no/such/folder.swo");
    assert!(matches!(record_to(&nowhere, &board(), 0.2).error, Some(Error::Write { .. })));
}

#[test]
fn save_as_keeps_the_events_and_adds_the_users_settings() {
    let (folder, path, live) = recorded(&board(), 0.3);
    let raw = folder.path().join("raw.bin");
    let copy = folder.path().join("copy.swo");
    let create = || std::fs::File::create(&raw).map_err(Box::<dyn std::error::Error>::from);
    assert_eq!(copy_raw(&Input::File(path.clone()), create).unwrap(), 0);
    let overrides = Overrides { clock: Some(Hz(42_000_000)), ..Default::default() };
    for original in [&raw, &path, &copy] {
        save_as(&Input::File(original.clone()), &overrides, &copy).unwrap();
        let saved = Outcome::of_file(&copy).ok();
        assert!(saved.events == live.events);
        assert_eq!(saved.setups[0].clock, overrides.clock);
    }
    let listed = recordings(folder.path()).unwrap();
    assert_eq!(
        listed.iter().map(|info| info.duration.as_millis() / 100).collect::<Vec<_>>(),
        [3, 3]
    );
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let mut header = b"\x89SWOSCOPE\r\n\x1a\x02\0\0\0".to_vec();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, header).unwrap();
    assert!(matches!(
        Outcome::of_file(file.path()).error,
        Some(Error::NewerRecording { version: 2, .. })
    ));
}

#[test]
fn a_clock_or_a_baud_rate_of_zero_counts_as_not_known() {
    use crate::recording::{Entry, Record, RecordingWriter};
    let file = tempfile::NamedTempFile::new().unwrap();
    let setup = Setup { clock: Some(Hz(0)), baud: Some(crate::Baud(0)), ..Setup::default() };
    let entry = Entry { host_time: Duration::ZERO, record: Record::Setup(setup.into()) };
    RecordingWriter::new(&file).unwrap().write(&entry).unwrap();
    assert_eq!(Outcome::of_file(file.path()).ok().setups, [Setup::default()]);
}
