//! What a fault's registers say.

use swoscope_capture::Setup;
use swoscope_decoder::firmware::Place;
use swoscope_decoder::{Address, FaultRegister};

use crate::base::text::{self, sentence};
use crate::model::{Fault, Tasks};

/// By bit of CFSR, as the ARMv7-M and ARMv8-M manuals have them.
const CAUSES: [(u32, &str); 18] = [
    (0, "it jumped to memory that may not be executed"),
    (1, "it made an access that the MPU forbids"),
    (3, "the MPU forbade taking a frame off the stack"),
    (4, "the MPU forbade putting a frame on the stack, as in a stack overflow"),
    (5, "the MPU forbade saving the FPU's registers"),
    (8, "an instruction could not be fetched"),
    (9, "the bus refused an access"),
    (10, "the bus refused a store, a few instructions before this one"),
    (11, "the bus refused to give a frame from the stack"),
    (12, "the bus refused to take a frame on the stack, as in a stack overflow"),
    (13, "the bus refused to take the FPU's registers"),
    (16, "it met an undefined instruction"),
    (17, "it jumped to an even address, as through a null pointer"),
    (18, "it returned from an exception with a bad EXC_RETURN"),
    (19, "it used the FPU or a coprocessor, which is off"),
    (20, "it went past its stack's limit"),
    (24, "it made an unaligned access"),
    (25, "it divided by zero"),
];
/// By bit of HFSR.
const HARD_CAUSES: [(u32, &str); 2] =
    [(1, "a vector could not be read"), (31, "it met a breakpoint with no debugger")];

pub(crate) struct FaultStory {
    /// Where the PC was, and where its function would have returned to unless it has called another.
    pub(crate) place: Option<Place>,
    pub(crate) caller: Option<Place>,
    pub(crate) causes: Vec<&'static str>,
    /// What was accessed.
    pub(crate) address: Option<Address>,
}

impl FaultStory {
    pub(crate) fn of(fault: &Fault, setup: &Setup) -> Self {
        let place = |address: Address| {
            let Place { function, location } = setup.names.places.place(address)?;
            Some(Place {
                function,
                location: location.or(setup.fault_lines.get(&address).cloned()),
            })
        };
        let causes = |register, known: &'static [(u32, &'static str)]| {
            let bits = fault.register(register).unwrap_or(0);
            known.iter().filter(move |(bit, _)| bits >> bit & 1 == 1).map(|&(_, cause)| cause)
        };
        Self {
            place: fault.register(FaultRegister::Pc).and_then(|pc| place(Address(pc))),
            // A return address is odd, and comes after the call.
            caller: fault
                .register(FaultRegister::Lr)
                .and_then(|lr| place(Address(lr.wrapping_sub(2)))),
            causes: causes(FaultRegister::Cfsr, &CAUSES)
                .chain(causes(FaultRegister::Hfsr, &HARD_CAUSES))
                .collect(),
            address: fault
                .register(FaultRegister::Bfar)
                .or(fault.register(FaultRegister::Mmfar))
                .map(Address),
        }
    }

    /// All of it, in a sentence or two.
    pub(crate) fn in_words(fault: &Fault, setup: &Setup, tasks: &Tasks) -> String {
        let story = Self::of(fault, setup);
        let mut words = tasks[fault.task].name.clone();
        if let Some(victim) = fault.victim {
            words += &format!(" in {}", tasks[victim].name);
        }
        match (&story.place, fault.register(FaultRegister::Pc)) {
            (Some(Place { function, location: Some(at) }), _)
                if fault.victim.is_some_and(|victim| tasks[victim].name == *function) =>
            {
                words += &format!(", at {}.", text::source_line(at));
            }
            (Some(place), _) => words += &format!(", at {}.", text::place(place)),
            (None, Some(pc)) => {
                let caller = story
                    .caller
                    .as_ref()
                    .map(|place| format!(", called from {}", text::place(place)));
                words += &format!(", at {}{}.", Address(pc), caller.unwrap_or_default());
            }
            (None, None) => words += ".",
        }
        if !story.causes.is_empty() {
            let address = story.address.map(|address| format!(" (address {address})"));
            let causes = story.causes.join(", and ") + &address.unwrap_or_default();
            words += &format!(" {}", sentence(&causes));
        }
        words
    }
}
