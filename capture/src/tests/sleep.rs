//! Chips that do not answer in sleep, or answer with zeros, and what other tools leave behind.

use std::sync::Arc;

use swoscope_decoder::firmware::{Elf, Firmware};

use super::*;
use crate::sim::part::{F411, H743};

const DHCSR: (u8, u32) = (0, 0xe000_edf0);
const DEMCR: (u8, u32) = (0, 0xe000_edfc);

fn awake_for(part: Part, cycles_in_100_000: u64) -> SimulatedBoard {
    let board = board_of(part);
    board.lock().waking_cycles = Some(cycles_in_100_000);
    board
}

#[test]
fn firmware_that_sleeps_nearly_always_is_reached_twice_in_a_row() {
    for part in [F411, H743] {
        let board = awake_for(part, 1000);
        let before = board.lock().settings();
        for _ in 0..2 {
            assert!(capture(&board, 0.3).ok().ticks_at_the_end() > 200);
            assert_eq!(board.lock().settings(), before);
        }
        assert_eq!((board.halts(), board.lock().resets), (0, 0));
    }
}

#[test]
fn firmware_that_never_wakes_is_named_and_is_reached_under_reset() {
    for part in [Part { dma_clock: None, ..F411 }, H743] {
        let board = awake_for(part, 0);
        let refusal = capture(&board, 0.3).refusal();
        assert!(refusal.to_string().contains("sleeps deeply"), "{refusal}");
        assert!(board.clock().now() < Duration::from_secs(4));
        let outcome = capture_with(&board, 0.3, |options| options.reset = true).ok();
        assert!(outcome.ticks_at_the_end() > 200 && board.halts() == 0);
    }
}

#[test]
fn a_reset_catch_that_another_tool_left_halts_nothing_and_is_put_back() {
    for has_debug_on in [0, 1] {
        let board = board_that(Board::reset);
        board.lock().write(DEMCR, 0x401);
        board.lock().write(DHCSR, 0xa05f_0000 | has_debug_on);
        assert!(capture(&board, 2.0).ok().ticks_at_the_end() > 900);
        assert_eq!((board.halts(), board.lock().stored(DEMCR) & 0xfff), (0, 0x401));
    }
}

fn verdicts(
    board: &SimulatedBoard,
    firmware: &Arc<Firmware>,
    leave: &[Change],
) -> Vec<FirmwareMatch> {
    let mut live = plan(board, 0.5, |options| options.leave.extend(leave));
    live.overrides.firmware = Some(firmware.clone());
    let mut verdicts: Vec<_> =
        Outcome::of(Capture::start(live)).ok().setups.iter().map(|setup| setup.firmware).collect();
    verdicts.dedup();
    verdicts
}

#[test]
fn zeros_from_a_sleeping_chip_are_no_mismatch_and_another_image_is() {
    use FirmwareMatch::{Match, Mismatch, Unknown};
    let firmware = Arc::new(test_firmware());
    let image = firmware.elf.as_ref().unwrap().image();
    let flashed = |waking_cycles| {
        let board = awake_for(F411, waking_cycles);
        board.load_flash(image);
        board
    };
    assert_eq!(verdicts(&flashed(5000), &firmware, &[]), [Unknown, Match]);
    assert!(!verdicts(&flashed(5000), &firmware, &[Change::DmaClock]).contains(&Mismatch));

    let board = flashed(30_000);
    let place = (0, image[0].address.0 + 8);
    board.lock().registers.insert(place, 0x0bad_f00d);
    assert_eq!(verdicts(&board, &firmware, &[Change::DmaClock]), [Unknown, Mismatch]);
}

#[test]
fn an_elf_for_memory_that_is_not_there_leaves_no_fault_standing() {
    let board = board_of(Part { flash: 0x0040_0000, ..F411 });
    assert_eq!(verdicts(&board, &Arc::new(test_firmware()), &[]), [FirmwareMatch::Unknown]);
    assert_eq!(board.lock().bus_faults, 1);
}

#[test]
fn rtt_from_a_sleeping_chip_is_whole_with_or_without_the_dma_s_clock() {
    for leave in [None, Some(Change::DmaClock)] {
        let board = board_of(Part { clock_hz: 8_000_000, ..F411 });
        board.lock().waking_cycles = Some(60_000);
        let outcome = capture_with(&board, 3.0, |options| {
            options.rtt = true;
            options.leave.extend(leave);
        })
        .ok();
        let is_gap = |event: &&Event| matches!(event.kind, EventKind::Gap(_));
        assert_eq!(outcome.events.iter().find(is_gap), None, "{leave:?}");
        assert!(outcome.ticks_at_the_end() > 200, "{leave:?}");
    }
}

#[test]
fn firmware_that_stops_the_dma_s_clock_is_not_taken_to_have_reset() {
    let board = board_that(|board| board.write((0, 0x4002_3830), 0x7));
    let outcome = capture_with(&board, 2.0, |options| options.rtt = true).ok();
    assert_eq!(
        outcome.breaks(),
        [GapCause::Transport(swoscope_decoder::TransportLoss::MissedRead)]
    );
    assert!(outcome.ticks_at_the_end() > 1000);
}

#[test]
fn a_hard_fault_that_follows_connecting_names_the_erratum() {
    let crash = |board: &mut Board| board.write((0, 0xe000_ed04), 3);
    assert_eq!(capture(&board_that(crash), 2.0).ok().diagnoses(), [Diagnosis::FaultAfterConnect]);
    let board = board();
    crash(&mut board.lock());
    assert_eq!(capture(&board, 2.0).ok().diagnoses(), []);
}

/// An ELF of 2 kB of flash, with no symbols.
fn test_firmware() -> Firmware {
    const CODE_BYTES: u32 = 2048;
    let halves =
        |values: &[u16]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let words =
        |values: &[u32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let bytes = [
        b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        halves(&[2, 40]),
        words(&[1, 0x0800_0101, 52, 84 + CODE_BYTES, 0x0500_0000]),
        halves(&[52, 32, 1, 40, 3, 2]),
        words(&[1, 84, 0x0800_0000, 0x0800_0000, CODE_BYTES, CODE_BYTES, 5, 4]),
        words(&[0x2002_0000]),
        words(&vec![0x0800_0101; CODE_BYTES as usize / 4 - 1]),
        // No section, the code's, and that of their empty names.
        words(&[0; 10]),
        words(&[0, 1, 6, 0x0800_0000, 84, CODE_BYTES, 0, 0, 4, 0]),
        words(&[0, 3, 0, 0, 8, 1, 0, 0, 1, 0]),
    ];
    let mut firmware = Firmware::default();
    firmware.elf = Some(Elf::parse(&bytes.concat()).unwrap());
    firmware
}
