//! Real-time kernels, one file for each: the word that says which thread runs, and where a thread's
//! control block keeps its name, its priority and its stack.
//!
//! A kernel is recognised from symbols alone. This module knows nothing of ELF files or of probes.

mod control_block;
mod freertos;
mod rtx;
#[cfg(test)]
mod tests;
mod threadx;
mod zephyr;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::control_block::Layout;
pub use self::control_block::{Memory, StackUse, Thread};
use crate::Address;

/// The C types whose members are looked for in debug info.
pub(super) const TYPES: [&str; 6] = [
    freertos::CONTROL_BLOCK,
    rtx::CONTROL_BLOCK,
    threadx::CONTROL_BLOCK,
    zephyr::CONTROL_BLOCK,
    zephyr::KERNEL_STATE,
    freertos::STATIC_BLOCK,
];

/// Which kernel it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum KernelKind {
    FreeRtos,
    Zephyr,
    ThreadX,
    Rtx,
}

impl KernelKind {
    /// As its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Self::FreeRtos => "FreeRTOS",
            Self::Zephyr => "Zephyr",
            Self::ThreadX => "ThreadX",
            Self::Rtx => "RTX5",
        }
    }

    /// A number that is the greater, the more urgent a thread of this `priority` is.
    pub fn urgency(self, priority: i16) -> i32 {
        match self {
            Self::FreeRtos | Self::Rtx => priority.into(),
            Self::Zephyr | Self::ThreadX => -i32::from(priority),
        }
    }
}

/// The kernel that a firmware is built on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// Which one.
    pub kind: KernelKind,
    /// The word to which it writes the handle of each thread that it switches to.
    pub switch_word: Address,
    /// The threads whose control blocks have symbols.
    pub threads: Vec<Thread>,
    /// Only a capture from the chip needs it, so it is not recorded.
    #[serde(skip)]
    layout: Layout,
}

impl Kernel {
    /// The kernel that has these data symbols, with the layout of its usual build.
    pub fn with_symbols(symbols: &[(&str, Address)]) -> Option<Self> {
        let symbols = symbols.iter().map(|&(name, address)| (name.to_owned(), address)).collect();
        let found = Declarations { symbols, ..Declarations::default() }.kernels();
        <[Self; 1]>::try_from(found).ok().map(|[only]| only)
    }

    fn new(kind: KernelKind, switch_word: Address, threads: Vec<Thread>, layout: Layout) -> Self {
        let mut by_handle = BTreeMap::new();
        for thread in threads {
            by_handle.entry(thread.handle).or_insert(thread);
        }
        Self { kind, switch_word, threads: by_handle.into_values().collect(), layout }
    }
}

/// A member of a C type, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) offset: u32,
    pub(super) size: u32,
}

impl Member {
    const fn word(offset: u32) -> Self {
        Self { offset, size: 4 }
    }

    const fn byte(offset: u32) -> Self {
        Self { offset, size: 1 }
    }
}

/// What debug info says of the [`TYPES`].
#[derive(Clone, Debug, Default)]
pub(super) struct KernelTypes {
    /// By type, and then by a path such as `base.prio`.
    pub(super) members: BTreeMap<&'static str, BTreeMap<String, Member>>,
    /// The statics of each.
    pub(super) statics: Vec<(&'static str, String, Address)>,
}

/// What a firmware declares, as far as it tells of a kernel.
#[derive(Default)]
pub(super) struct Declarations {
    pub(super) symbols: BTreeMap<String, Address>,
    pub(super) types: KernelTypes,
}

impl Declarations {
    /// Each kernel whose symbols are there.
    pub(super) fn kernels(&self) -> Vec<Kernel> {
        let finders = [freertos::find, zephyr::find, threadx::find, rtx::find];
        finders.into_iter().filter_map(|find| find(self)).collect()
    }

    /// The first of `names` that is there.
    fn symbol(&self, names: &[&str]) -> Option<Address> {
        names.iter().find_map(|&name| self.symbols.get(name).copied())
    }

    fn member(&self, type_name: &str, path: &str) -> Option<Member> {
        self.types.members.get(type_name)?.get(path).copied()
    }

    fn statics_of(&self, type_name: &str) -> impl Iterator<Item = Thread> {
        let statics = self.types.statics.iter().filter(move |(of, ..)| *of == type_name);
        statics.map(|(_, name, handle)| Thread::called(name, *handle))
    }
}

fn plus(address: Address, offset: u32) -> Address {
    Address(address.0.wrapping_add(offset))
}
