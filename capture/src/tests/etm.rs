//! Setting the ETM up, against a model that is strict about its registers.

use swoscope_decoder::Address;
use swoscope_decoder::etm::Packet;

use super::*;
use crate::sim::part::F411;

const START: Address = Address(0x0800_0400);

fn trace_function(board: &SimulatedBoard, exits: u32) -> Outcome {
    let stops = (1..=exits).map(|exit| Address(START.0 + 16 * exit)).collect();
    let function = Some(TracedFunction::new("filter", START, stops));
    Outcome::of(Capture::start(plan(board, 1.5, |options| options.function = function)))
}

#[test]
fn a_function_is_traced_beside_the_tasks_and_the_etm_is_put_back() {
    let board = board();
    let outcome = trace_function(&board, 3).ok();
    assert!((70..=75).contains(&outcome.windows.len()), "{}", outcome.windows.len());
    assert!(outcome.windows.iter().all(|window| window.packets[0] == Packet::Sync(START)));
    assert!(outcome.breaks().is_empty() && outcome.ticks_at_the_end() > 1200);
    assert!(board.lock().etm.as_ref().unwrap().is_as_after_reset() && board.halts() == 0);
    assert!(
        capture(&board, 0.3).ok().windows.is_empty(),
        "the comparators and the formatter are off"
    );
}

#[test]
fn it_goes_on_after_firmware_has_switched_trace_off() {
    let outcome = trace_function(&board_that(|board| board.write((0, 0xe004_1000), 0x400)), 1).ok();
    assert!(outcome.diagnoses().contains(&Diagnosis::TraceSwitchedOff { register: "ETMCR" }));
}

#[test]
fn what_cannot_be_traced_is_refused_by_name() {
    let too_many = Diagnosis::TooManyExits { name: "filter".into(), needed: 5, free: 4 };
    assert_eq!(trace_function(&board(), 4).refusal(), too_many);
    let without = board();
    without.lock().etm = None;
    assert_eq!(trace_function(&without, 1).refusal(), Diagnosis::NoEtm);
    assert!(
        !capture(&without, 0.1).ok().setups[0].has_etm && capture(&board(), 0.1).setups[0].has_etm
    );
    assert_eq!(
        trace_function(&board_of(Part { cpuid: 0x411f_c272, ..F411 }), 1).refusal(),
        Diagnosis::EtmV4
    );
}
