//! A probe that sets up and a serial adapter that receives, with a pseudo-terminal for the adapter.

#![cfg(unix)]

use std::io::Write;

use serialport::{SerialPort, TTYPort};

use super::*;
use crate::sim::Trouble;
use crate::sim::part::F411;

/// A board at 96 MHz whose pin goes only to an adapter that can take up to `max_baud`.
fn wired(max_baud: u32) -> (SimulatedBoard, String) {
    let (mut line, device) = TTYPort::pair().unwrap();
    let name = device.name().unwrap();
    let part = Part { clock_hz: 96_000_000, ..F411 };
    // Its time passes no faster than the terminal's.
    let mut board = Board::new(part, ST_LINK_V2, 1, HostClock::hurrying_for(Duration::ZERO));
    board.trouble = Some(Trouble::SolderBridgeOpen);
    board.pin_tap = Some(Box::new(move |baud, bytes| {
        let own_baud = device.baud_rate().unwrap().min(max_baud);
        let is_in_step = (baud / f64::from(own_baud) - 1.0).abs() < 0.03;
        let received: Vec<u8> =
            bytes.iter().map(|&byte| if is_in_step { byte } else { byte | 0xf0 }).collect();
        let _ = line.write_all(&received);
    }));
    (SimulatedBoard::with(board), name)
}

fn capture_through(board: &SimulatedBoard, device: &str, seconds: f64) -> Outcome {
    capture_with(board, seconds, |options| options.serial = Some(device.into()))
}

#[test]
fn the_adapter_receives_at_twelve_megabaud_what_the_probe_has_set_up() {
    let (board, device) = wired(12_000_000);
    let before = board.lock().settings();
    let outcome = capture_through(&board, &device, 0.5).ok();
    let setup = &outcome.setups[0];
    assert_eq!((setup.baud, setup.chip.as_deref()), (Some(Baud(12_000_000)), Some("STM32F411")));
    assert!(setup.source.as_ref().unwrap().ends_with(&device));
    assert!(outcome.ticks_at_the_end() > 300 && outcome.breaks().is_empty());
    assert_eq!(board.lock().settings(), before);
}

#[test]
fn a_slower_adapter_is_stepped_down_to() {
    let (board, device) = wired(3_000_000);
    let outcome = capture_through(&board, &device, 0.5).ok();
    let stepped = Diagnosis::SteppedDown { from: Baud(12_000_000), to: Baud(3_000_000) };
    assert_eq!(outcome.diagnoses(), [stepped]);
    assert!(outcome.ticks_at_the_end() > 300);
}

#[test]
fn an_adapter_that_is_missing_unwired_or_pulled_out_is_named() {
    let board = board();
    let refusal = capture_through(&board, "/no/such/adapter", 1.0).refusal();
    assert!(matches!(refusal, Diagnosis::AdapterFailed { .. }) && board.lock().usb_commands == 0);

    let (_line, unwired) = TTYPort::pair().unwrap();
    let device = unwired.name().unwrap();
    let diagnoses = capture_through(&board, &device, 2.0).ok().diagnoses();
    assert_eq!(diagnoses, [Diagnosis::AdapterSilent { device }]);

    let (board, device) = wired(12_000_000);
    let before = board.lock().settings();
    at_second(&board, 1.0, |board| board.pin_tap = None);
    let outcome = capture_through(&board, &device, 60.0);
    assert!(outcome.events.len() > 1000 && board.lock().settings() == before);
    assert!(matches!(outcome.refusal(), Diagnosis::AdapterFailed { .. }));
}
