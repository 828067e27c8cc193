//! What firmware can notice is said, can be declined, and is put back.

use super::*;
use crate::sim::part::F411;

const DBGMCU_CR: (u8, u32) = (0, 0xe004_2004);
const RCC_AHB1ENR: (u8, u32) = (0, 0x4002_3830);
const DMA1_S0CR: (u8, u32) = (0, 0x4002_6010);
const GPIOB_MODER: (u8, u32) = (0, 0x4002_0400);
const DMA1EN: u32 = 1 << 21;

fn said(outcome: &Outcome) -> Vec<Change> {
    outcome.setups.last().unwrap().changes.iter().copied().collect()
}

fn with_pin_mode(mode: u32) -> SimulatedBoard {
    let board = board();
    board.lock().write(GPIOB_MODER, 0x200 | mode << 6);
    board
}

#[test]
fn only_what_the_firmware_has_not_done_itself_is_said() {
    use Change::*;
    assert_eq!(said(&capture(&board(), 0.1).ok()), [Sleep, Stop, DmaClock]);
    let board = board();
    board.lock().write(DBGMCU_CR, 1);
    board.lock().write(RCC_AHB1ENR, DMA1EN | 7);
    assert_eq!(said(&capture(&board, 0.1).ok()), [Stop]);
}

#[test]
fn what_is_declined_is_not_done() {
    let board = board_of(Part { sleep_bit: 0, ..F411 });
    board.lock().write(GPIOB_MODER, 0x2c0);
    at_second(&board, 1.5, |board| {
        let found = [DBGMCU_CR, RCC_AHB1ENR, GPIOB_MODER].map(|place| board.stored(place));
        assert_eq!(found, [0x20, 7, 0x2c0]);
    });
    let outcome = capture_with(&board, 2.0, |options| options.leave.extend(Change::ALL)).ok();
    assert_eq!((said(&outcome), outcome.diagnoses()), (vec![], vec![Diagnosis::PinReassigned]));
    assert!(board.lock().incidents.is_empty());
}

#[test]
fn a_parked_pin_is_taken_and_a_used_one_only_when_the_user_says() {
    const OUTPUT: u32 = 1;
    const ANALOG: u32 = 3;
    assert_eq!(capture(&with_pin_mode(OUTPUT), 2.0).ok().diagnoses(), [Diagnosis::PinReassigned]);
    for mode in [ANALOG, OUTPUT] {
        let board = with_pin_mode(mode);
        let before = board.lock().settings();
        let outcome = capture_with(&board, 0.3, |options| options.take_pin = mode == OUTPUT).ok();
        assert!(said(&outcome).contains(&Change::SwoPin) && outcome.ticks_at_the_end() > 200);
        assert_eq!(board.lock().settings(), before);
    }
}

#[test]
fn a_pin_that_is_parked_later_or_behind_a_stopped_clock_is_taken_too() {
    for clocks in [7, 5] {
        let board = board_that(move |board| {
            board.write(GPIOB_MODER, 0x2c0);
            board.write(RCC_AHB1ENR, DMA1EN | clocks);
        });
        let outcome = capture(&board, 4.0).ok();
        assert!(said(&outcome).contains(&Change::SwoPin) && outcome.ticks_at_the_end() > 1000);
        assert_eq!(
            [GPIOB_MODER, RCC_AHB1ENR].map(|place| board.lock().stored(place)),
            [0x2c0, clocks]
        );
    }
}

#[test]
fn a_clock_that_firmware_has_come_to_use_stays_on() {
    let board = board_that(|board| board.write(DMA1_S0CR, 1));
    capture(&board, 1.5).ok();
    assert_eq!(board.lock().stored(RCC_AHB1ENR), DMA1EN | 7);
}

#[test]
fn the_dma_is_clocked_again_after_a_reset() {
    let board = board_that(Board::reset);
    at_second(&board, 1.4, |board| assert_eq!(board.stored(RCC_AHB1ENR), DMA1EN | 7));
    capture(&board, 1.5).ok();
    assert!(board.lock().incidents.is_empty());
    assert_eq!(board.lock().stored(RCC_AHB1ENR), 7);
}
