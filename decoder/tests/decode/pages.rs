//! Stimulus pages, and the stray bytes that pass for them.

use std::collections::BTreeMap;

use fastrand::Rng;
use swoscope_decoder::{EventKind, Options};

use crate::support::*;

fn log(text: &str) -> Vec<u8> {
    text.bytes().flat_map(|byte| [0x01, byte]).collect()
}

/// The writes on each port, and the number of gaps.
fn writes(bytes: &[u8]) -> (Vec<(u8, usize)>, usize) {
    let events = decode_chunked(bytes, Options::default(), &mut Rng::with_seed(1));
    let mut ports = BTreeMap::new();
    for event in &events {
        if let EventKind::Stimulus { port, .. } = event.kind {
            *ports.entry(port.0).or_default() += 1;
        }
    }
    (ports.into_iter().collect(), gaps(&events).len())
}

#[test]
fn a_capture_may_start_on_a_letter() {
    assert_eq!(writes(&log(&"Heat on\n".repeat(20))[1..]), (vec![(0, 159)], 0));
}

#[test]
fn a_lost_header_moves_no_write() {
    let mut bytes = log(&"Heat on\n".repeat(20));
    bytes.remove(160);
    assert_eq!(writes(&bytes), (vec![(0, 159)], 1));
    bytes.remove(191);
    assert_eq!(writes(&bytes), (vec![(0, 158)], 2));

    let run = ">44 +901 f1 18 +21 f9 18 +51 <44 +21 =0 +10 ";
    let torn = run.replacen("f1 ", "", 1);
    let words = [run.repeat(10), torn, run.repeat(9)].concat();
    assert_eq!(writes(&stream(&words)), (vec![(30, 19), (31, 20)], 1));
}

#[test]
fn no_stray_byte_moves_later_writes_in_silence() {
    let untimed = log(&"X axis (8 Hz)\n".repeat(20));
    let timed = stream(&">15 +900 01 78 +30 <15 +20 =0 +8 ".repeat(40));
    for bytes in [untimed, timed] {
        for at in 0..200 {
            let mut copies = vec![bytes[at..].to_vec(), [&bytes[..at], &bytes[at + 1..]].concat()];
            // Just before a port's very first write, it is what a real page packet would be.
            if at != 6 {
                copies.push([&bytes[..at], &[0x48], &bytes[at..]].concat());
            }
            for copy in copies {
                let ports = writes(&copy).0;
                assert!(ports.iter().all(|&(port, _)| port < 32), "at {at}: {ports:?}");
            }
        }
    }
}

#[test]
fn firmware_that_uses_pages_still_can() {
    let line = log("a line of a log that is rather long\n");
    let turns = [&line[..], &[0x18], &line, &[0x08]].concat().repeat(5);
    assert_eq!(writes(&turns), (vec![(0, 180), (32, 180)], 0));
    assert_eq!(writes(&[&SYNC[..], &[0x28], &line].concat()), (vec![(64, 36)], 0));
    assert_eq!(writes(&[line, stream("28 09 42")].concat()), (vec![(0, 36), (65, 1)], 0));
}
