use swoscope_decoder::firmware::{ValueKind, Variable};
use swoscope_decoder::{Access, Address, Comparator, Cycles};

use super::*;
use crate::sim::part::F411;

fn odometer(accesses: Accesses, with_pc: bool) -> Watchpoint {
    let variables = board().names().variables;
    Watchpoint::new(
        variables.iter().find(|variable| variable.name == "ODOMETER").unwrap().clone(),
        accesses,
        with_pc,
    )
}

fn watching(board: &SimulatedBoard, watches: Vec<Watchpoint>) -> Outcome {
    Outcome::of(Capture::start(plan(board, 0.1, |options| options.instruments.watches = watches)))
}

#[test]
fn each_kind_of_watch_gives_just_its_accesses_on_both_architectures() {
    let armv8 = Part {
        cpuid: 0x410f_d214,
        idcode: None,
        pin_bits: 0,
        sleep_bit: 0,
        preset: &[(0xe000_1fbc, 0x4770_1a02)],
        ..F411
    };
    for (part, with_pc) in [(F411, false), (F411, true), (armv8, false), (armv8, true)] {
        for (accesses, expected) in [
            (Accesses::Writes, [false, true]),
            (Accesses::Reads, [true, false]),
            (Accesses::Both, [true, true]),
        ] {
            let board = board_of(part);
            let events = watching(&board, vec![odometer(accesses, with_pc)]).ok().events;
            let seen: Vec<_> = events
                .iter()
                .filter_map(
                    |e| if let EventKind::Watch(watch) = e.kind { Some(watch) } else { None },
                )
                .collect();
            assert_eq!(
                [Access::Read, Access::Write]
                    .map(|access| seen.iter().any(|watch| watch.access() == Some(access))),
                expected
            );
            assert!(seen.iter().all(|watch| watch.pc().is_some() == with_pc));
            assert_eq!(
                (board.halts(), board.lock().stored((0, 0xe000_1028))),
                (0, 0),
                "it is switched off afterwards"
            );
        }
    }
}

#[test]
fn a_watch_that_cannot_be_had_says_why() {
    let at = |address, size| {
        Watchpoint::new(
            Variable::new("x", Address(address), size, ValueKind::Unsigned),
            Accesses::Writes,
            false,
        )
    };
    let name = || "x".to_owned();
    assert_eq!(
        watching(&board(), vec![at(0x2000_0000, 8)]).refusal(),
        Diagnosis::VariableTooWide { name: name(), size: 8 }
    );
    assert_eq!(
        watching(&board(), vec![at(0x2000_0002, 4)]).refusal(),
        Diagnosis::VariableMisaligned { name: name(), size: 4 }
    );
    let words = |count: u32| (0..count).map(|index| at(0x2000_0100 + 4 * index, 4)).collect();
    assert_eq!(
        watching(&board(), words(5)).refusal(),
        Diagnosis::NoFreeComparator { name: name(), count: 4 }
    );

    let firmware_has_one = board();
    firmware_has_one.lock().registers.insert((0, 0xe000_1028), 0xd);
    assert_eq!(
        watching(&firmware_has_one, words(1)).ok().setups.last().unwrap().comparators.keys().next(),
        Some(&Comparator(1))
    );
}

#[test]
fn samples_come_at_the_nearest_interval_that_the_chip_can_do() {
    let live =
        plan(&board(), 0.1, |options| options.instruments.sample_interval = Some(Cycles(15_000)));
    let outcome = Outcome::of(Capture::start(live)).ok();
    let exact = outcome
        .events
        .iter()
        .filter(|e| matches!(e.kind, EventKind::PcSample(_)) && e.dating == Dating::Exact);
    let times: Vec<_> = exact.map(|event| event.cycles.0).collect();
    assert_eq!(outcome.setups.last().unwrap().instruments.sample_interval, Some(Cycles(15_360)));
    assert!(
        times.len() > 300
            && times.windows(2).all(|pair| (pair[1] - pair[0]).is_multiple_of(15_360))
    );
}
