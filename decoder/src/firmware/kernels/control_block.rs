//! Reads a thread's control block from the RAM of a running chip, and believes only what adds up.

use serde::{Deserialize, Serialize};

use super::embassy::ExecutorLayout;
use super::object::ObjectLayout;
use super::sensor::priority_of;
use super::{Kernel, Member, ThreadField, plus};
use crate::Address;

/// A longer name is cut off.
const MAX_NAME_BYTES: u32 = 32;
/// A guard word or a canary can come before the pattern.
const MAX_GUARD_WORDS: usize = 1;
/// More room than this is reported as this much.
const MAX_FREE_BYTES: u32 = 64 * 1024;
const STACK_READ_BYTES: u32 = 256;

/// A chip's memory.
pub trait Memory {
    /// `None` unless all `len` bytes are known to be there, and were read.
    fn bytes(&mut self, address: Address, len: u32) -> Option<Vec<u8>>;
}

/// A thread of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Thread {
    /// The address of its control block.
    pub handle: Address,
    /// What the firmware calls it.
    pub name: Option<String>,
    /// As its kernel counts.
    pub priority: Option<i16>,
    /// Whether it is the one that runs when no other can.
    pub is_idle: bool,
    /// `None` where its stack has no fill pattern.
    pub stack: Option<StackUse>,
    /// The value of the kernel's [census](Kernel::census) from which on the handle is this
    /// thread's. It is 0 for the first that was found there.
    pub since: u32,
}

impl Thread {
    pub(super) fn called(name: &str, handle: Address) -> Self {
        Self { handle, name: Some(name.into()), ..Self::default() }
    }

    pub(super) fn idle(name: &str, handle: Address) -> Self {
        Self { is_idle: true, ..Self::called(name, handle) }
    }
}

/// How much of a thread's stack has ever been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StackUse {
    /// What still has the kernel's fill pattern.
    pub free_bytes: u32,
    /// The whole, where the control block has it.
    pub size_bytes: Option<u32>,
}

/// What tells a control block from other memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Signature {
    #[default]
    None,
    Constant(Member, u32),
    OwnAddress(Member),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameField {
    Inline(Member),
    Pointer(Member),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StackEnd {
    Size(Member),
    /// The address of its highest word.
    Top(Member),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StackLayout {
    pub(super) bottom: Member,
    pub(super) end: Option<StackEnd>,
    pub(super) fill: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Layout {
    pub(super) signature: Signature,
    pub(super) name: Option<NameField>,
    pub(super) priority: Option<Member>,
    pub(super) stack: Option<StackLayout>,
    /// The word that has the idle thread's handle.
    pub(super) idle_word: Option<Address>,
    pub(super) census: Option<Address>,
    /// What is watched of a thread that is followed.
    pub(super) fields: Vec<(Member, ThreadField)>,
    pub(super) objects: ObjectLayout,
    pub(super) executors: Option<ExecutorLayout>,
}

impl Kernel {
    /// The thread at `handle`, without its stack. `None` if no control block is there.
    pub fn read_thread(&self, handle: Address, memory: &mut impl Memory) -> Option<Thread> {
        let layout = &self.layout;
        if !self.has_block_at(handle, memory) {
            return None;
        }
        let declared = self.threads.iter().find(|thread| thread.handle == handle);
        let name = match layout.name {
            Some(NameField::Inline(field)) => text(plus(handle, field.offset), field.size, memory),
            Some(NameField::Pointer(field)) => match number(handle, field, memory)? {
                0 => None,
                address => text(Address(address), MAX_NAME_BYTES, memory),
            },
            None => None,
        };
        let priority = layout
            .priority
            .and_then(|field| priority_of(number(handle, field, memory)?, field.size));
        let idle = layout.idle_word.and_then(|word| word_at(word, memory));
        let is_idle = match idle {
            Some(idle) => idle == handle.0,
            None => {
                declared.is_some_and(|thread| thread.is_idle) || name.as_deref() == Some("IDLE")
            }
        };
        let name = name.or_else(|| declared?.name.clone());
        // The thread can have ended between the reads.
        let thread = Thread { handle, name, priority, is_idle, stack: None, since: 0 };
        self.has_block_at(handle, memory).then_some(thread)
    }

    /// `None` where the stack has no fill pattern, or has used all of it up.
    pub fn read_stack(&self, handle: Address, memory: &mut impl Memory) -> Option<StackUse> {
        let layout = self.layout.stack?;
        let bottom = Address(number(handle, layout.bottom, memory)?);
        let size_bytes = match layout.end {
            Some(StackEnd::Size(field)) => Some(number(handle, field, memory)?),
            Some(StackEnd::Top(field)) => {
                Some(number(handle, field, memory)?.checked_sub(bottom.0)?.checked_add(4)?)
            }
            None => None,
        };
        let limit = size_bytes.unwrap_or(u32::MAX).min(MAX_FREE_BYTES);
        let mut free_bytes = 0;
        let mut offset = 0;
        while offset < limit {
            let len = STACK_READ_BYTES.min(limit - offset);
            let bytes = memory.bytes(plus(bottom, offset), len)?;
            let is_fill = |word: &&[u8]| *word == [layout.fill; 4];
            let guards = if offset == 0 { MAX_GUARD_WORDS } else { 0 };
            let guards = bytes.chunks(4).take(guards).take_while(|word| !is_fill(word)).count();
            let filled = bytes.chunks(4).skip(guards).take_while(is_fill).count();
            free_bytes += 4 * filled as u32;
            if 4 * (guards + filled) < bytes.len() {
                break;
            }
            offset += len;
        }
        (free_bytes > 0 && self.has_block_at(handle, memory))
            .then_some(StackUse { free_bytes, size_bytes })
    }

    fn has_block_at(&self, handle: Address, memory: &mut impl Memory) -> bool {
        let is_possible = handle.0 != 0 && handle.0.is_multiple_of(4);
        is_possible
            && match self.layout.signature {
                Signature::None => word_at(handle, memory).is_some(),
                Signature::Constant(field, value) => number(handle, field, memory) == Some(value),
                Signature::OwnAddress(field) => number(handle, field, memory) == Some(handle.0),
            }
    }
}

pub(super) fn word_at(address: Address, memory: &mut impl Memory) -> Option<u32> {
    number(address, Member::word(0), memory)
}

fn number(base: Address, field: Member, memory: &mut impl Memory) -> Option<u32> {
    let bytes = memory.bytes(plus(base, field.offset), field.size.min(4))?;
    Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte)))
}

/// `None` for an empty name, and for bytes that are no name.
fn text(address: Address, room: u32, memory: &mut impl Memory) -> Option<String> {
    let bytes = memory.bytes(address, room.min(MAX_NAME_BYTES))?;
    let name = std::str::from_utf8(bytes.split(|&byte| byte == 0).next()?).ok()?;
    (!name.trim().is_empty() && !name.contains(char::is_control)).then(|| name.into())
}
