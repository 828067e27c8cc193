//! Follows a window through the firmware's code.

use super::frames::{self, ContextChange, Frame};
use super::{Packet, Window};
use crate::Address;
use crate::firmware::{Flow, Program};

/// One instruction that the core came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// Its place in [`Program::instructions`].
    pub instruction: usize,
    /// Whether it failed its condition. For a branch, that means that it was not taken.
    pub is_skipped: bool,
    /// Its call frame's place in [`Walk::frames`].
    pub frame: usize,
}

/// Why a window cannot have come from a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Contradiction {
    #[error("the trace runs at {0}, where the ELF has no instruction")]
    NoInstruction(Address),
    #[error("the trace skips the instruction at {0}, which has no condition in the ELF")]
    NotConditional(Address),
    #[error("the trace goes to {found}, where the ELF goes to {expected}")]
    WrongTarget { expected: Address, found: Address },
    #[error("the trace runs on after {0}, which is an indirect branch in the ELF")]
    NoTarget(Address),
}

/// The instructions of a window, in the order in which they ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Walk {
    /// The instructions.
    pub steps: Vec<Step>,
    /// The calls that they ran in.
    pub frames: Vec<Frame>,
}

impl Walk {
    /// Nothing is carried from one window to another.
    ///
    /// # Errors
    ///
    /// If the window and the program disagree anywhere, since what came before may be wrong too.
    pub fn of(window: &Window, program: &Program) -> Result<Self, Contradiction> {
        let mut steps = Vec::<Step>::new();
        let mut changes = Vec::new();
        // Where the next instruction is, or the indirect branch that has yet to say.
        let mut next: Result<Address, Address> = Err(Address(0));
        let mut before = None;
        for &packet in window.packets.iter().filter(|&&packet| packet != Packet::Trigger) {
            match packet {
                Packet::Atoms { count, skipped } => {
                    for is_skipped in (0..count).map(|atom| skipped >> atom & 1 == 1) {
                        let address = next.map_err(Contradiction::NoTarget)?;
                        let index = program
                            .index_of(address)
                            .ok_or(Contradiction::NoInstruction(address))?;
                        let instruction = &program.instructions()[index];
                        next = match instruction.flow {
                            _ if is_skipped && !instruction.is_conditional => {
                                return Err(Contradiction::NotConditional(address));
                            }
                            Flow::Jump(target) | Flow::Call(target) if !is_skipped => Ok(target),
                            flow if is_skipped || flow == Flow::Next => Ok(instruction.end()),
                            _ => Err(address),
                        };
                        steps.push(Step { instruction: index, is_skipped, frame: 0 });
                    }
                }
                Packet::Sync(found) | Packet::Branch(found) => {
                    // Of several branch packets in a row, the last counts.
                    let is_repeat =
                        matches!((before, packet), (Some(Packet::Branch(_)), Packet::Branch(_)));
                    if let Ok(expected) = next
                        && expected != found
                        && !is_repeat
                    {
                        return Err(Contradiction::WrongTarget { expected, found });
                    }
                    next = Ok(found);
                }
                Packet::Exception { number, handler, cancels } => {
                    // After a return, what is cancelled is the unstacking and not an instruction.
                    if cancels && changes.last().is_none_or(|&(place, _)| place < steps.len()) {
                        steps.pop();
                    }
                    changes.push((steps.len(), ContextChange::Exception(number)));
                    next = Ok(handler);
                }
                Packet::ExceptionReturn => {
                    changes.push((steps.len(), ContextChange::ExceptionReturn));
                    next = Err(next.unwrap_or_else(|branch| branch));
                }
                Packet::Trigger => {}
            }
            before = Some(packet);
        }
        let frames = frames::assign(&mut steps, &changes, program);
        Ok(Self { steps, frames })
    }
}
